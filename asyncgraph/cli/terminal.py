"""What a command runs in: its event loop, and a terminal whose streams may be closed or full."""

import io
import os
import sys
from collections.abc import Iterable, Sequence

import typer
from rich.console import Console
from rich.table import Table
from rich.text import Text

from asyncgraph.reports.display import printable

if sys.platform == "win32":
    from asyncio import run as _run
else:
    from uvloop import run as _run

run_to_end = _run


def printable_lines(text: str) -> str:
    """Text that came from a file may hold anything."""
    return "\n".join(map(printable, text.split("\n")))


def show_line(console: Console, text: str) -> None:
    console.print(Text(printable(text)), soft_wrap=True)


def show_note(subject: object, note: object) -> None:
    """On standard error, apart from the results."""
    typer.echo(printable_lines(f"{subject}: {note}"), err=True)


def show_table(
    console: Console,
    title: str,
    rows: Iterable[Sequence[str]],
    headings: Sequence[str] = (),
    text_columns: int = 2,
) -> None:
    """Columns after the first `text_columns` hold figures, which are never wrapped."""
    table = Table(box=None, show_header=bool(headings), header_style="dim", padding=(0, 0, 0, 2))
    for index, heading in enumerate(headings or [""] * text_columns):
        if index < text_columns:
            table.add_column(heading, overflow="fold")
        else:
            table.add_column(heading, justify="right", no_wrap=True)
    for row in rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    console.print(Text(f"\n{title}", style="bold"))
    console.print(table if table.row_count else "  none")


def prepare_streams() -> None:
    # A closed one's number would go to the event loop, which aborts on closing such a number.
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(descriptor, True)
    os.close(descriptor)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


def flush_output() -> None:
    """A failure is raised here and once, not again by Python as it exits."""
    if sys.stdout is None:
        return
    try:
        sys.stdout.flush()
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if not isinstance(error, BrokenPipeError):  # Its reader has seen enough.
            raise
