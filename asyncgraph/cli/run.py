"""`asyncgraph run`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from asyncgraph.cli import options
from asyncgraph.cli.inputs import read_feeds
from asyncgraph.cli.models import ModelArgument
from asyncgraph.cli.outputs import check_destination, print_results, save_results
from asyncgraph.cli.terminal import run_to_end
from asyncgraph.errors import InvalidArgumentError
from asyncgraph.graph.backend import DEFAULT_BACKEND
from asyncgraph.graph.node import Port
from asyncgraph.models import loading
from asyncgraph.models.calls import naming_input


def run(
    model: options.Model,
    inputs: options.Inputs = None,
    fetches: options.Fetches = None,
    signature: options.Signature = None,
    tags: options.Tags = None,
    init_ops: options.InitOps = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="Save to a .npy, .npz or .json file; do not print."),
    ] = None,
    timeout: Annotated[float | None, typer.Option(help="Give up after this many seconds.")] = None,
    optimize: options.Optimize = True,
    backend: options.BackendName = DEFAULT_BACKEND,
    show_source: Annotated[
        bool, typer.Option("--show-source", help="Print the generated code first.")
    ] = False,
    readable: options.Readable = None,
    limit: options.LimitSettings = None,
) -> None:
    """Run a model once, and print or save its outputs."""
    chosen = ModelArgument(model, tags, signature, readable, limit, timeout)
    feeds, wanted = read_feeds(chosen, inputs or []), chosen.outputs(fetches)
    if output is not None:
        check_destination(output, len(wanted))

    async def compute() -> Any:
        settings = {"optimize": optimize, "backend": backend, "readable": chosen.readable}
        async with loading.loaded(chosen.model, timeout, **settings) as session:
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
        raise naming_input(error, chosen.signature, feeds) from None
    if output is None:
        print_results(results)
    else:
        save_results(results, output)
