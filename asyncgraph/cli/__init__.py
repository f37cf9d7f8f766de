"""The `asyncgraph` command."""

import sys

import typer

from asyncgraph.cli.inspect import inspect
from asyncgraph.cli.optimize import optimize
from asyncgraph.cli.profile import profile
from asyncgraph.cli.run import run
from asyncgraph.cli.serve import ServeCommand, serve
from asyncgraph.cli.terminal import printable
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


def main() -> None:
    try:
        app(prog_name="asyncgraph")
    except (GraphError, MemoryError) as error:
        message = "\n".join(map(printable, str(error).split("\n")))
        sys.exit(f"{type(error).__name__}: {message}")
