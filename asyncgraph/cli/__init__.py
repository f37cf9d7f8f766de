"""The `asyncgraph` command.

Each command has a module: `inspect`, `run`, `profile`, `optimize` and `serve`. Read `run` first.
They share `options` (the flags), `models` (the MODEL argument), `inputs` (with `csv_tables`),
`outputs` and `terminal`. `profile_tables` and `backend_report` print tables.
"""

import sys

import typer

from asyncgraph.cli.inspect import inspect
from asyncgraph.cli.optimize import optimize
from asyncgraph.cli.options import Version
from asyncgraph.cli.profile import profile
from asyncgraph.cli.run import run
from asyncgraph.cli.serve import ServeCommand
from asyncgraph.cli.serve.flags import Flags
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
app.command("serve", cls=ServeCommand)(Flags)


@app.callback()
def _options(version: Version = False) -> None:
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
