"""`asyncgraph run`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from asyncgraph.cli.inputs import read_feeds
from asyncgraph.cli.loop import run_to_end
from asyncgraph.cli.models import ModelFile
from asyncgraph.cli.options import (
    BackendName,
    Fetches,
    InitOps,
    Inputs,
    LimitSettings,
    Model,
    Optimize,
    Readable,
    Signature,
    Tags,
    parse_limits,
)
from asyncgraph.cli.outputs import check_destination, print_results, save_results
from asyncgraph.errors import InvalidArgumentError
from asyncgraph.graph.backend import DEFAULT_BACKEND
from asyncgraph.graph.node import Port


def run(
    model: Model,
    inputs: Inputs = None,
    fetches: Fetches = None,
    signature: Signature = None,
    tags: Tags = None,
    init_ops: InitOps = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="Save to a .npy, .npz or .json file; do not print."),
    ] = None,
    timeout: Annotated[float | None, typer.Option(help="Give up after this many seconds.")] = None,
    optimize: Optimize = True,
    backend: BackendName = DEFAULT_BACKEND,
    show_source: Annotated[
        bool, typer.Option("--show-source", help="Print the generated code first.")
    ] = False,
    readable: Readable = None,
    limit: LimitSettings = None,
) -> None:
    """Run a model once, and print or save its outputs."""
    loaded = ModelFile.load(model, parse_limits(limit), tags, signature)
    feeds, wanted = read_feeds(loaded, inputs or []), loaded.outputs(fetches)
    if output is not None:
        check_destination(output, len(wanted))

    async def compute() -> Any:
        options = {"optimize": optimize, "backend": backend, "readable": readable or ()}
        async with loaded.session(timeout, **options) as session:
            for name in init_ops or ():
                await session.run(Port.parse(name).node, timeout=timeout)
            if fills := loaded.table_initializers(wanted.values(), feeds, init_ops or ()):
                await session.run(fills, feeds, timeout=timeout)
            if show_source:
                print(await session.source(wanted, feeds))
            return await session.run(wanted, feeds, timeout=timeout)

    try:
        results = run_to_end(compute())
    except InvalidArgumentError as error:
        raise loaded.naming_input(error, feeds) from None
    if output is None:
        print_results(results)
    else:
        save_results(results, output)
