"""`asyncgraph run`."""

import asyncio
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from asyncgraph.analysis.interface import likely_outputs
from asyncgraph.cli.inputs import read_feeds
from asyncgraph.cli.options import DEFAULT_LIMITS, MaxConstantBytes, Model
from asyncgraph.cli.outputs import check_destination, print_results, save_results
from asyncgraph.errors import InvalidArgumentError
from asyncgraph.formats.files import load_graph
from asyncgraph.graph.node import Port
from asyncgraph.limits import Limits
from asyncgraph.session import Session

if sys.platform == "win32":
    from asyncio import new_event_loop
else:
    from uvloop import new_event_loop


def run(
    model: Model,
    inputs: Annotated[
        list[str] | None,
        typer.Option(
            "--input",
            "-i",
            metavar="NAME=SOURCE",
            help="A .npy, .npz or .json file, or JSON text. Leave out NAME= if the source names "
            "its values or the model has one input. Repeatable.",
        ),
    ] = None,
    fetches: Annotated[
        list[str] | None,
        typer.Option(
            "--fetch",
            "-f",
            metavar="TENSOR",
            help="A tensor to compute. Repeatable. By default, the outputs that inspect shows.",
        ),
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="Save to a .npy, .npz or .json file; do not print."),
    ] = None,
    timeout: Annotated[float | None, typer.Option(help="Give up after this many seconds.")] = None,
    optimize: Annotated[bool, typer.Option(help="Simplify and fuse the graph.")] = True,
    show_source: Annotated[
        bool, typer.Option("--show-source", help="Print the generated code first.")
    ] = False,
    max_constant_bytes: MaxConstantBytes = DEFAULT_LIMITS.max_constant_bytes,
) -> None:
    """Run a model once, and print or save its outputs."""
    graph = load_graph(model, limits=Limits(max_constant_bytes=max_constant_bytes))
    feeds = read_feeds(graph, inputs or [])
    ports = [Port.parse(name) for name in fetches] if fetches else likely_outputs(graph)
    if not ports:
        raise InvalidArgumentError("the model has no obvious output: name one with --fetch")
    wanted = {str(port): str(port) for port in ports}
    if output is not None:
        check_destination(output, len(wanted))

    async def compute() -> Any:
        session = Session(graph, optimize=optimize)
        try:
            if show_source:
                print(await session.source(wanted, feeds))
            return await session.run(wanted, feeds, timeout=timeout)
        finally:
            await session.close(timeout=0)  # The process is ending; a busy kernel can end with it.

    with asyncio.Runner(loop_factory=new_event_loop) as runner:
        results = runner.run(compute())
    if output is None:
        print_results(results)
    else:
        save_results(results, output)
