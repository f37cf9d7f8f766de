"""Recurrent layers, as ONNX's LSTM, GRU and RNN.

ONNX has no masks, only a length for each row. So the steps that a row takes are moved to the
front, and their outputs are spread out again.
"""

from typing import NamedTuple

import numpy as np

from asyncgraph import dtypes
from asyncgraph.backends.onnx.emitter import Emitter, Operand, ShapeOf, Size, Tensor, integers
from asyncgraph.backends.onnx.table import BOOL, FLOAT32, UntranslatableError, translates
from asyncgraph.formats.onnx import Attribute
from asyncgraph.ops.nn._cells import Cell, GruCell, LstmCell, SimpleCell
from asyncgraph.ops.nn.recurrent_layers import RECURRENCE_OP, RecurrentLayer

_OPS: dict[type[Cell], str] = {LstmCell: "LSTM", GruCell: "GRU", SimpleCell: "RNN"}

# ONNX Runtime clips what goes into a gate, which turns NaN and infinities into numbers. Sums that
# stay below this cannot become either.
_FINITE = 1e30
# Its sigmoid is wrong by up to 1e-7 however near to 0 it is, so what a gate multiplies must not be
# large. Up to here the error is that of rounding such a value.
_MODERATE = 1e3
_MAX_CANDIDATE = 1e4  # as a bound on a sum, which is seldom within a tenth of it


@translates(RECURRENCE_OP, dtypes=FLOAT32 | BOOL)
def _recurrence(
    steps: Operand,
    inputs: Operand,
    states: list[Operand],
    mask: list[Operand],
    filler: Operand,
    *,
    emit: Emitter,
    layer: RecurrentLayer,
) -> list[Tensor]:
    cell = layer.cell
    emit.count_turns(inputs.port, 0)
    _assume_full_batch(emit, inputs, states, mask)
    count, batch = _count(emit, steps, inputs), emit.size(inputs, 1)
    x = _cut(emit, inputs, count)
    _require_in_range(emit, x, _input_limit(cell))
    state_shape = emit.vector([1, batch, cell.units])
    initial = [emit("Expand", each, state_shape) for each in states]
    for each in states:
        _require_in_range(emit, each, _MODERATE)

    if not mask:
        sequence, *finals = _run(emit, cell, x, "", initial)
        outputs = emit("Squeeze", sequence, integers([1])) if layer.gives_all else finals[0]
        return [outputs, *(emit("Squeeze", each, integers([0])) for each in finals)]

    compaction = _Compaction.of(emit, _cut(emit, mask[0], count), count, batch)
    lengths = emit("Squeeze", _last(emit, compaction.ranks), integers([0]))
    x = compaction.gathered(emit, x, compaction.order, cell.depth)
    sequence, *finals = _run(emit, cell, x, emit.cast(lengths, dtypes.int32), initial)
    # ONNX Runtime gives zeros, not the initial states, for a row that takes no step.
    has_steps = _is_positive(emit, lengths)
    pairs = zip(finals, initial, strict=True)
    finals = [emit("Squeeze", emit("Where", has_steps, *pair), integers([0])) for pair in pairs]
    return [_spread(emit, sequence, compaction, filler, layer), *finals]


def _assume_full_batch(
    emit: Emitter, inputs: Operand, states: list[Operand], mask: list[Operand]
) -> None:
    """Only states are broadcast here. A single row of the inputs or the mask is left to NumPy."""

    def holds(shape_of: ShapeOf) -> bool:
        sizes = shape_of(inputs.port)[:2]
        rows = (shape_of(each.port)[0] for each in states if each.rank == 2)
        return max(rows) <= sizes[1] and all(shape_of(each.port)[:2] == sizes for each in mask)

    emit.assume(holds)


def _count(emit: Emitter, steps: Operand, inputs: Operand) -> Size:
    if steps.value is None:
        length = emit.size(inputs, 0)
        emit.require(emit("Equal", emit.indices(steps), emit.vector([length])))
        return length
    if not steps.value:
        raise UntranslatableError("takes no steps")
    return int(steps.value)


def _cut(emit: Emitter, sequence: Operand, count: Size) -> Tensor:
    """With just the steps that are taken."""
    if isinstance(count, int) and sequence.shape[0] != count:
        return emit("Slice", sequence, integers([0]), integers([count]))
    return sequence


def _require_in_range(emit: Emitter, x: Tensor, limit: float) -> None:
    emit.require(emit("Less", emit("Abs", x), np.array(limit, np.float32)))


def _largest_sum(weights: np.ndarray) -> float:
    """The most that a product with these can be, for operands up to 1."""
    return float(np.abs(weights).sum(axis=0, dtype=np.float64).max())


def _input_limit(cell: Cell) -> float:
    """The size of input up to which ONNX Runtime computes the cell as TensorFlow does."""
    is_gated = not isinstance(cell, SimpleCell)
    if is_gated and cell.activations[0] != "Sigmoid":
        raise UntranslatableError("has gates that are not sigmoids")
    weights = [part for gate in cell.gates for part in gate]
    if isinstance(cell, GruCell) and cell.reset_bias is not None:
        weights.append(cell.reset_bias)
    if not all(_largest_sum(part) < _FINITE / _MODERATE for part in weights):
        raise UntranslatableError("has weights that are huge or not finite")
    limit = _FINITE / max(1.0, *(_largest_sum(gate.input_weights) for gate in cell.gates))
    if is_gated and cell.activations[1] == "Relu":
        return min(limit, _MAX_CANDIDATE / max(1.0, _largest_sum(cell.gates[-1].input_weights)))
    return limit


def _run(emit: Emitter, cell: Cell, x: Tensor, lengths: Tensor, initial: list[str]) -> list[str]:
    """The outputs as `[step, 1, batch, unit]`, and the final states as `[1, batch, unit]`."""
    attrs: dict[str, Attribute] = {"hidden_size": cell.units, "activations": cell.activations}
    input_weights, state_weights, bias = (
        np.concatenate([part.T for part in parts])[None] for parts in zip(*cell.gates, strict=True)
    )
    state_bias = np.zeros_like(bias)
    if isinstance(cell, GruCell) and cell.reset_bias is not None:
        attrs["linear_before_reset"] = 1
        state_bias[0, -cell.units :] = cell.reset_bias
    weights = (input_weights, state_weights, np.concatenate([bias, state_bias], axis=1))
    operands = (x, *(np.ascontiguousarray(each) for each in weights), lengths, *initial)
    results = emit.several(1 + len(initial), _OPS[type(cell)], *operands, **attrs)
    if "Relu" in cell.activations:  # Nothing else bounds the states.
        _require_in_range(emit, results[0], _MODERATE)
    return results


class _Compaction(NamedTuple):
    """What a mask says of the steps. The tensors are `[step, batch]`, of integers."""

    taken: Tensor  # 1 or 0
    ranks: Tensor  # how many steps the row has taken, up to and with this one
    order: Tensor  # the steps that the row takes, and then the others
    batch: Tensor

    @classmethod
    def of(cls, emit: Emitter, mask: Tensor, count: Size, batch: Size) -> "_Compaction":
        taken = emit.cast(emit("Squeeze", mask, integers([2])), dtypes.int64)
        # Among equal values, TopK keeps the order.
        _, order = emit.several(2, "TopK", taken, emit.vector([count]), axis=0)
        rows = emit("Squeeze", emit.vector([batch]), integers([0]))
        return cls(taken, emit("CumSum", taken, integers(0)), order, rows)

    def gathered(self, emit: Emitter, sequence: Tensor, steps: Tensor, width: int) -> str:
        """For each place in `steps`, that step of the same row. -1 is the last."""
        rows = emit("Range", integers(0), self.batch, integers(1))
        places = emit("Add", emit("Mul", steps, self.batch), rows)
        return emit("Gather", emit.reshape(sequence, [-1, width]), places)


def _spread(
    emit: Emitter, sequence: Tensor, compaction: _Compaction, filler: Operand, layer: RecurrentLayer
) -> Tensor:
    """The outputs at the steps that they belong to."""
    ranks = compaction.ranks
    if not layer.holds_output:
        ranks = emit("Mul", ranks, compaction.taken)
    if not layer.gives_all:
        ranks = _last(emit, ranks)
    # A rank of 0 picks the last step. That is past the row's length, where ONNX gives zeros.
    steps = emit("Sub", ranks, integers(1))
    outputs = compaction.gathered(emit, sequence, steps, layer.cell.units)
    if filler.value is not None and not filler.rank and filler.value.tobytes() == bytes(4):
        return outputs
    return emit("Where", _is_positive(emit, ranks), outputs, filler)


def _last(emit: Emitter, x: Tensor) -> str:
    return emit("Gather", x, integers([-1]))


def _is_positive(emit: Emitter, x: Tensor) -> str:
    """With an axis added for the units."""
    return emit("Unsqueeze", emit("Greater", x, integers(0)), integers([-1]))
