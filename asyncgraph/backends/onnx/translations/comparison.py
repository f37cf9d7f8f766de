"""Comparisons, logic, and choosing between two tensors."""

import numpy as np

from asyncgraph import dtypes
from asyncgraph.backends.onnx.emitter import Emitter, Operand, Tensor, integers
from asyncgraph.backends.onnx.table import (
    BOOL,
    MOVABLE,
    UntranslatableError,
    translate_directly,
    translates,
)

translate_directly("Less", "Less", MOVABLE)
translate_directly("LessEqual", "LessOrEqual", MOVABLE)
translate_directly("Greater", "Greater", MOVABLE)
translate_directly("GreaterEqual", "GreaterOrEqual", MOVABLE)
translate_directly("LogicalAnd", "And", BOOL)
translate_directly("LogicalOr", "Or", BOOL)
translate_directly("LogicalNot", "Not", BOOL)


@translates("Equal", dtypes=MOVABLE)
def _equal(x: Operand, y: Operand, *, emit: Emitter, incompatible_shape_error: bool) -> Tensor:
    if not incompatible_shape_error and x.rank and y.rank:
        raise UntranslatableError("may compare shapes that do not broadcast")
    return emit("Equal", x, y)


@translates("NotEqual", dtypes=MOVABLE)
def _not_equal(x: Operand, y: Operand, *, emit: Emitter, incompatible_shape_error: bool) -> Tensor:
    return emit("Not", _equal(x, y, emit=emit, incompatible_shape_error=incompatible_shape_error))


@translates("SelectV2", dtypes=MOVABLE)
def select(
    condition: Tensor, then: Operand, otherwise: Operand | np.ndarray, *, emit: Emitter
) -> Tensor:
    if then.dtype is dtypes.bool_:  # for which Where has no kernel
        rest = emit("And", emit("Not", condition), otherwise)
        return emit("Or", emit("And", condition, then), rest)
    if then.dtype.kind != "float" or _is_safe_first(then):
        return emit("Where", condition, then, otherwise)
    opposite, one = emit("Not", condition), then.number(1)
    if _is_safe_first(otherwise):
        return emit("Where", opposite, otherwise, then)
    return emit("Mul", emit("Where", opposite, one, then), emit("Where", condition, one, otherwise))


def _is_safe_first(choice: Operand | np.ndarray) -> bool:
    """Where keeps the sign of a zero only in its second choice, and if the first is one number."""
    value = choice.value if isinstance(choice, Operand) else choice
    return value is not None and value.size == 1 and not (value == 0 and np.signbit(value))


@translates("Select", dtypes=MOVABLE)
def _select_rows(condition: Operand, then: Operand, otherwise: Operand, *, emit: Emitter) -> Tensor:
    chosen: Tensor = condition
    if condition.rank == 1 and then.rank > 1:
        chosen = emit("Unsqueeze", condition, integers(range(1, then.rank)))
    return select(chosen, then, otherwise, emit=emit)
