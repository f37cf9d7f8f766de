"""Runs silence NumPy's warnings however NumPy stores that setting."""

import contextvars
import subprocess
import sys

import pytest

from asyncgraph.runtime.executor import numpy_errors

PROGRAM = """
import asyncio, contextvars, sys
import numpy as np

original, extra = np.errstate, contextvars.ContextVar("extra")

class Changed(original):
    def __enter__(self):
        super().__enter__()
        self.token = extra.set("more")

    def __exit__(self, *details):
        extra.reset(self.token)
        super().__exit__(*details)

if sys.argv[1] == "a second variable":
    np.errstate = Changed
    seterr = np.seterr
    np.seterr = lambda **settings: (extra.set("more"), seterr(**settings))[1]
else:
    copy_context = contextvars.copy_context
    def copy_without_numpy():
        is_probe = sys._getframe(1).f_globals["__name__"].endswith("numpy_errors")
        return contextvars.Context() if is_probe else copy_context()
    contextvars.copy_context = copy_without_numpy
    from asyncgraph.runtime.executor import numpy_errors
    contextvars.copy_context = copy_context
    assert not isinstance(numpy_errors.ERROR_STATE, contextvars.ContextVar)

import asyncgraph as ag

async def main(optimize):
    started, seen = asyncio.Event(), asyncio.Event()

    async def pause(x):
        started.set()
        await seen.wait()
        return x

    async def bystander():
        await started.wait()
        print(np.geterr()["divide"])
        seen.set()

    with ag.Graph() as graph:
        x = ag.ops.placeholder("float32", [None])
        y = 1.0 / ag.ops.call(pause, x, dtype="float32", shape=[None])
    async with ag.Session(graph, optimize=optimize, backend="python") as session:
        other = asyncio.create_task(bystander())
        with np.errstate(all="raise"):
            for size in (1, 4_000_000):  # on the loop, and on a thread
                print((await session.run(y, {x: np.zeros(size, np.float32)}))[0])
            print(np.geterr()["divide"])
        await other

for optimize in (False, True):
    asyncio.run(main(optimize))
"""


@pytest.mark.parametrize("change", ["a second variable", "no variable to be found"])
@pytest.mark.sample(1)
def test_a_numpy_that_keeps_its_error_state_differently(change):
    command = [sys.executable, "-W", "error", "-c", PROGRAM, change]
    output = subprocess.check_output(command, text=True, timeout=120)
    assert output.split() == ["warn", "inf", "inf", "raise"] * 2


def test_the_quick_way_is_found_in_the_installed_numpy():
    assert isinstance(numpy_errors.ERROR_STATE, contextvars.ContextVar)
