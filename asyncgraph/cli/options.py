"""The arguments that several commands take."""

import dataclasses
import re
from pathlib import Path
from typing import Annotated

import typer

import asyncgraph
from asyncgraph.errors import InvalidArgumentError
from asyncgraph.limits import DEFAULT_LIMITS, Limits

Model = Annotated[
    Path,
    typer.Argument(
        metavar="MODEL",
        help="A SavedModel's folder, a folder of numbered versions, an ONNX file, a GraphDef "
        "or a .meta file.",
    ),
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
LimitSettings = Annotated[
    list[str] | None,
    typer.Option("--limit", metavar="NAME=NUMBER", help="Such as max_nodes=1000. Repeatable."),
]
Inputs = Annotated[
    list[str] | None,
    typer.Option(
        "--input",
        "-i",
        metavar="NAME=SOURCE",
        help="A .npy, .npz, .json or .csv file, or JSON text. Leave out NAME= if the source names "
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
BackendName = Annotated[str, typer.Option(metavar="NAME", help="What runs the fused regions.")]
Optimize = Annotated[bool, typer.Option(help="Simplify and fuse the graph.")]


def _show_version(is_asked: bool) -> None:
    if is_asked:
        print(f"asyncgraph {asyncgraph.__version__}")
        raise typer.Exit


Version = Annotated[
    bool, typer.Option("--version", callback=_show_version, help="Show the version.")
]


def parse_limits(settings: list[str] | None, others: Limits = DEFAULT_LIMITS) -> Limits:
    names, numbers = [each.name for each in dataclasses.fields(Limits)], {}
    for setting in settings or ():
        name, _, number = setting.partition("=")
        if name not in names or not re.fullmatch("[0-9]{1,20}", number):
            raise InvalidArgumentError(f"--limit takes NAME=NUMBER, for one of {', '.join(names)}")
        numbers[name] = int(number)
    return dataclasses.replace(others, **numbers)


def split_tags(tags: str | None) -> list[str] | None:
    return None if tags is None else [tag.strip() for tag in tags.split(",") if tag.strip()]
