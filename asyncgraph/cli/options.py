"""The arguments that several commands take."""

from pathlib import Path
from typing import Annotated

import typer

from asyncgraph.analysis.interface import likely_outputs
from asyncgraph.errors import InvalidArgumentError
from asyncgraph.graph.graph import Graph
from asyncgraph.graph.node import Port
from asyncgraph.limits import Limits

Model = Annotated[Path, typer.Argument(metavar="MODEL", help="A GraphDef file, binary or text.")]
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
Optimize = Annotated[bool, typer.Option(help="Simplify and fuse the graph.")]

DEFAULT_LIMITS = Limits()


def chosen_outputs(graph: Graph, fetches: list[str] | None) -> list[str]:
    ports = [Port.parse(name) for name in fetches] if fetches else likely_outputs(graph)
    if not ports:
        raise InvalidArgumentError("the model has no obvious output: name one with --fetch")
    return list(map(str, ports))
