"""Comparisons, logic, and choosing between two tensors."""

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
def select(condition: Tensor, then: Operand, otherwise: Operand, *, emit: Emitter) -> Tensor:
    if then.dtype is dtypes.bool_:  # for which Where has no kernel
        rest = emit("And", emit("Not", condition), otherwise)
        return emit("Or", emit("And", condition, then), rest)
    return emit("Where", condition, then, otherwise)


@translates("Select", dtypes=MOVABLE)
def _select_rows(condition: Operand, then: Operand, otherwise: Operand, *, emit: Emitter) -> Tensor:
    chosen: Tensor = condition
    if condition.rank == 1 and then.rank > 1:
        chosen = emit("Unsqueeze", condition, integers(range(1, then.rank)))
    return select(chosen, then, otherwise, emit=emit)
