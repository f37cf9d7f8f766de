"""`asyncgraph run`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from asyncgraph.cli.inputs import read_feeds
from asyncgraph.cli.loop import run_to_end
from asyncgraph.cli.options import (
    DEFAULT_LIMITS,
    Fetches,
    Inputs,
    MaxConstantBytes,
    Model,
    Optimize,
    chosen_outputs,
)
from asyncgraph.cli.outputs import check_destination, print_results, save_results
from asyncgraph.formats.files import load_graph
from asyncgraph.limits import Limits
from asyncgraph.session import Session


def run(
    model: Model,
    inputs: Inputs = None,
    fetches: Fetches = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="Save to a .npy, .npz or .json file; do not print."),
    ] = None,
    timeout: Annotated[float | None, typer.Option(help="Give up after this many seconds.")] = None,
    optimize: Optimize = True,
    show_source: Annotated[
        bool, typer.Option("--show-source", help="Print the generated code first.")
    ] = False,
    max_constant_bytes: MaxConstantBytes = DEFAULT_LIMITS.max_constant_bytes,
) -> None:
    """Run a model once, and print or save its outputs."""
    graph = load_graph(model, limits=Limits(max_constant_bytes=max_constant_bytes))
    feeds = read_feeds(graph, inputs or [])
    wanted = {name: name for name in chosen_outputs(graph, fetches)}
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

    results = run_to_end(compute())
    if output is None:
        print_results(results)
    else:
        save_results(results, output)
