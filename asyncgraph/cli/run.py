"""`asyncgraph run`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from asyncgraph.cli.inputs import read_feeds
from asyncgraph.cli.loop import run_to_end
from asyncgraph.cli.models import ModelArgument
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
from asyncgraph.models import loading
from asyncgraph.models.calls import naming_input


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
    chosen = ModelArgument.open(model, parse_limits(limit), tags, signature, readable)
    feeds, wanted = read_feeds(chosen, inputs or []), chosen.outputs(fetches)
    if output is not None:
        check_destination(output, len(wanted))

    async def compute() -> Any:
        options = {"optimize": optimize, "backend": backend, "readable": readable or ()}
        async with loading.loaded(chosen.model, timeout, **options) as session:
            for name in init_ops or ():
                await session.run(Port.parse(name).node, timeout=timeout)
            fills = loading.unlisted_initializers(
                chosen.model, wanted.values(), feeds, init_ops or ()
            )
            if fills:
                await session.run(fills, feeds, timeout=timeout)
            if show_source:
                print(await session.source(wanted, feeds))
            return await session.run(wanted, feeds, timeout=timeout)

    try:
        results = run_to_end(compute())
    except InvalidArgumentError as error:
        raise naming_input(error, chosen.signature(), feeds) from None
    if output is None:
        print_results(results)
    else:
        save_results(results, output)
