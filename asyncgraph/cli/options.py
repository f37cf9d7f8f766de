"""The arguments that several commands take."""

from pathlib import Path
from typing import Annotated

import typer

from asyncgraph.limits import Limits

Model = Annotated[Path, typer.Argument(metavar="MODEL", help="A GraphDef file, binary or text.")]
MaxConstantBytes = Annotated[int, typer.Option(min=0, help="Refuse a constant larger than this.")]

DEFAULT_LIMITS = Limits()
