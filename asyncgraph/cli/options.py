"""The arguments that several commands take."""

from pathlib import Path
from typing import Annotated

import typer

from asyncgraph.limits import Limits

Model = Annotated[
    Path,
    typer.Argument(metavar="MODEL", help="A GraphDef file, a SavedModel's folder or a .meta file."),
]
Tags = Annotated[
    str | None, typer.Option(metavar="A,B", help="Which graph of a SavedModel. By default: serve.")
]
Signature = Annotated[
    str | None, typer.Option(metavar="NAME", help="By default: serving_default, or the only one.")
]
InitOps = Annotated[
    list[str] | None,
    typer.Option("--init", metavar="NODE", help="A node to run once, first. Repeatable."),
]
MaxConstantBytes = Annotated[int, typer.Option(min=0, help="Refuse a constant larger than this.")]
Inputs = Annotated[
    list[str] | None,
    typer.Option(
        "--input",
        "-i",
        metavar="NAME=SOURCE",
        help="A .npy, .npz or .json file, or JSON text. Leave out NAME= if the source names "
        "its values or the model has one input. Repeatable.",
    ),
]
Fetches = Annotated[
    list[str] | None,
    typer.Option(
        "--fetch",
        "-f",
        metavar="TENSOR",
        help="A tensor to compute. Repeatable. By default, the outputs that inspect shows.",
    ),
]
Readable = Annotated[
    list[Path] | None,
    typer.Option(metavar="PATH", help="Let the model read this folder or file too. Repeatable."),
]
Optimize = Annotated[bool, typer.Option(help="Simplify and fuse the graph.")]

DEFAULT_LIMITS = Limits()


def split_tags(tags: str | None) -> list[str] | None:
    return None if tags is None else [tag.strip() for tag in tags.split(",") if tag.strip()]
