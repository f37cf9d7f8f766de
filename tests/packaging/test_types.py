"""What a user's strict mypy makes of the installed package."""

import sys

from tests.packaging.conftest import output_of

# Strict mypy reports an ignore that is not needed, so each of those asserts an error.
PROGRAM = """
from typing import Any, TypeAlias, assert_type

import numpy as np
from numpy.typing import NDArray

import asyncgraph as ag

Result: TypeAlias = NDArray[Any] | Any

with ag.Graph() as graph:
    x = ag.ops.placeholder("float32", [None], name="x")
    y = ag.ops.relu(x * 2 + np.ones(3))
    assert_type(y, ag.Tensor)
    ag.ops.relu(x, axis=1)  # type: ignore[call-arg]


async def main(feeds: dict[str, NDArray[np.float32]]) -> None:
    async with ag.Session(graph) as session:
        assert_type(await session.run(y, {x: [1, 2, 3]}, timeout=1), Result)
        assert_type(await session.run(y.node, feeds), None)
        assert_type(await session.run([x, y], {x: 1, "y:0": 2}), list[Result])
        assert_type(await session.run((x, "y:0")), tuple[Result, ...])
        assert_type(await session.run({"y": y}), dict[str, Result])
        (await session.run(y)).argmox()  # type: ignore[union-attr]
        await session.run(3)  # type: ignore[call-overload]
        await session.run(y, timeuot=1)  # type: ignore[call-overload]

    async with ag.SavedModel("versions/1", backend="process") as model:
        assert_type(await model.run(feeds), dict[str, Result])
        assert_type(await ag.Batcher(model.run).run(feeds), dict[str, Result])

    with ag.BlockingSession(graph, threads=1) as blocking:
        assert_type(blocking.run([x, y]), list[Result])

    ag.SavedModel("versions/1", bakend="process")  # type: ignore[call-arg]
    ag.BlockingSession(graph, threads="1")  # type: ignore[arg-type]
"""


def test_strict_mypy_sees_real_types(core):
    (core.folder / "typed.py").write_text(PROGRAM)
    options = ["--strict", "--python-executable", core.environment / "bin/python"]
    output = output_of(sys.executable, "-m", "mypy", *options, "typed.py", folder=core.folder)
    assert output.startswith("Success")
