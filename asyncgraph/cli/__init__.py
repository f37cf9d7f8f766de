"""The `asyncgraph` command.

Each command has a module: `inspect`, `run`, `profile`, `optimize` and `serve`. Read `run` first.
They share `options` (the flags), `models` (the MODEL argument), `inputs` (with `csv_tables`),
`outputs` and `terminal`. `profile_tables` and `backend_report` print tables.
"""

import sys
from typing import Annotated

import typer

import asyncgraph
from asyncgraph.cli.inspect import inspect
from asyncgraph.cli.optimize import optimize
from asyncgraph.cli.profile import profile
from asyncgraph.cli.run import run
from asyncgraph.cli.serve import ServeCommand, serve
from asyncgraph.cli.terminal import flush_output, prepare_streams, printable_lines
from asyncgraph.errors import GraphError

app = typer.Typer(
    help="Run TensorFlow graph files without TensorFlow.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command()(inspect)
app.command()(run)
app.command()(profile)
app.command()(optimize)
app.command(cls=ServeCommand)(serve)


def _show_version(is_asked: bool) -> None:
    if is_asked:
        print(f"asyncgraph {asyncgraph.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Those that come before a command."""


def main() -> None:
    prepare_streams()
    try:
        try:
            app(prog_name="asyncgraph")
        finally:
            flush_output()
    except (GraphError, MemoryError, OSError) as error:
        sys.exit(f"{type(error).__name__}: {printable_lines(str(error))}")
