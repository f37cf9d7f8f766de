"""Arguments that are one number, which old graphs often wrap in a vector or a matrix."""

from typing import Any

from asyncgraph.errors import InvalidArgumentError
from asyncgraph.graph.spec import TensorSpec
from asyncgraph.shapes import MAX_RANK, compatible, format_shape


def require_single(spec: TensorSpec, name: str, *, max_rank: int = MAX_RANK) -> None:
    shape = spec.shape
    if shape is not None and (len(shape) > max_rank or not compatible(shape, (1,) * len(shape))):
        raise InvalidArgumentError(
            f"needs a single value as {name!r}, not a tensor of shape {format_shape(shape)}"
        )


def single_value(spec: TensorSpec, name: str, *, max_rank: int = MAX_RANK) -> Any:
    """For a rule: the number in a `host` argument, or `None` if that is not known yet."""
    require_single(spec, name, max_rank=max_rank)
    return None if spec.value is None else spec.value.item()


def single_number(argument: Any) -> Any:
    """For a kernel: the number in a `host` argument."""
    while type(argument) is list:
        (argument,) = argument
    return argument
