"""Fused recurrent cells."""

from typing import NamedTuple

import numpy as np

from asyncgraph import dtypes
from asyncgraph.errors import InvalidArgumentError
from asyncgraph.graph.batch_facts import BatchFact, require_shared
from asyncgraph.graph.signature import FLOAT, only
from asyncgraph.graph.spec import TensorSpec
from asyncgraph.ops._batch.axes import Outputs, along_first_axis, follow
from asyncgraph.ops._define import op
from asyncgraph.ops._numerics import narrowed, widened
from asyncgraph.ops._rules import with_rank, with_shape
from asyncgraph.shapes import Dim, Dims, Shape, element_count
from asyncgraph.values import Value

_LSTM = (
    "x: T, cs_prev: T, h_prev: T, w: T, wci: T, wcf: T, wco: T, b: T"
    " -> i: T, cs: T, f: T, o: T, ci: T, co: T, h: T"
)
_BLOCK_LSTM = f"seq_len_max: int64, {_LSTM}"

_NS_PER_STEP = 30_000
_NS_PER_MULTIPLY_ADD = 0.1  # more than in a large product, as the batch is often one row


class _Cell(NamedTuple):
    """The settings of an LSTM cell."""

    gate_order: str  # of the columns of the weights: input, cell input, forget and output
    forget_bias: float
    clip: float
    peepholes: list[Value] | None

    def step(self, gates: Value, cs_prev: Value) -> list[Value]:
        """The op's seven outputs, from the products with the weights."""
        by_gate = gates.reshape(len(gates), 4, cs_prev.shape[1])
        i, ci, f, o = (by_gate[:, self.gate_order.index(gate)] for gate in "icfo")
        f = f + self.forget_bias
        if self.peepholes:
            i, f = i + cs_prev * self.peepholes[0], f + cs_prev * self.peepholes[1]
        i, f, ci = _sigmoid(i), _sigmoid(f), np.tanh(ci)
        cs = i * ci + f * cs_prev
        if self.clip > 0:
            cs = cs.clip(-self.clip, self.clip)
        if self.peepholes:
            o = o + cs * self.peepholes[2]
        o, co = _sigmoid(o), np.tanh(cs)
        return [i, cs, f, o, ci, co, o * co]


def _sigmoid(x: Value) -> Value:
    return 1 / (1 + np.exp(-x))


def _check_weights(w: TensorSpec, b: TensorSpec, inputs: Dim, units: Dim, gates: int) -> None:
    rows = None if inputs is None or units is None else inputs + units
    _, columns = with_shape(w, (rows, element_count((gates, units))), "weights")
    with_shape(b, (columns,), "biases")


def _state_shape(
    x: Dims, cs_prev: TensorSpec, h_prev: TensorSpec, w: TensorSpec, *vectors: TensorSpec
) -> Dims:
    batch, units = with_shape(h_prev, with_shape(cs_prev, (x[-2], None), "cs_prev"), "h_prev")
    *peepholes, b = vectors
    for name, peephole in zip(("wci", "wcf", "wco"), peepholes, strict=True):
        (units,) = with_shape(peephole, (units,), name)
    _check_weights(w, b, x[-1], units, gates=4)
    return (*x[:-2], batch, units)


def _cell_shape(x: TensorSpec, *others: TensorSpec) -> Shape:
    return _state_shape(with_rank(x, 2, "x"), *others)


def _cell_cost(x: TensorSpec, *others: TensorSpec) -> float:
    assert x.shape is not None
    steps, rows = element_count(x.shape[:-2]) or 0, element_count(x.shape[:-1]) or 0
    weights = sum(element_count(each.shape) or 0 for each in others if each.shape)
    return _NS_PER_STEP * steps + _NS_PER_MULTIPLY_ADD * rows * weights


@op("LSTMBlockCell", _LSTM, T=FLOAT, shape=_cell_shape, cost=_cell_cost, batch=along_first_axis(3))
def lstm_block_cell(
    x: Value,
    cs_prev: Value,
    h_prev: Value,
    w: Value,
    wci: Value,
    wcf: Value,
    wco: Value,
    b: Value,
    *,
    forget_bias: float = 1.0,
    cell_clip: float = 3.0,
    use_peephole: bool = False,
) -> list[Value]:
    """One step of an LSTM, whose weights are for the input, cell, forget and output gates in turn.

    The new state `cs` is the second of the seven outputs, and `h` is the last.
    """
    cell = _Cell("icfo", forget_bias, cell_clip, [wci, wcf, wco] if use_peephole else None)
    gates = widened(np.concatenate([x, h_prev], 1)) @ widened(w) + widened(b)
    return [narrowed(each, x) for each in cell.step(gates, widened(cs_prev))]


def _block_shape(seq_len_max: TensorSpec, x: TensorSpec, *others: TensorSpec) -> Shape:
    with_rank(seq_len_max, 0, "seq_len_max")
    return _state_shape(with_rank(x, 3, "x"), *others)


def _block_cost(seq_len_max: TensorSpec, *others: TensorSpec) -> float:
    return _cell_cost(*others)


def _unroll(
    cell: _Cell, steps: Value, x: Value, cs: Value, h: Value, w: Value, b: Value
) -> list[Value]:
    if not 0 <= steps <= len(x):
        raise InvalidArgumentError(f"cannot take {steps} steps through a sequence of {len(x)}")
    cs, h, w = widened(cs), widened(h), widened(w)
    outputs = np.zeros((7, len(x), *h.shape), h.dtype)
    if outputs.size:
        _, batch, inputs = x.shape
        from_inputs = widened(x[:steps]).reshape(steps * batch, inputs) @ w[:inputs] + widened(b)
        for time, gates in enumerate(from_inputs.reshape(steps, batch, len(b))):
            results = cell.step(gates + h @ w[inputs:], cs)
            outputs[:, time] = results
            cs, h = results[1], results[-1]
    return list(narrowed(outputs, x))


def _block_lstm_batch(
    seq_len_max: BatchFact,
    x: BatchFact,
    cs_prev: BatchFact,
    h_prev: BatchFact,
    *weights: BatchFact,
    outputs: Outputs,
) -> BatchFact:
    require_shared(seq_len_max, *weights)
    return follow(
        outputs[0].shape, (x, (0, 1, None)), (cs_prev, (1, 2)), (h_prev, (1, 2)), mixed={0, 2}
    )


@op(
    "BlockLSTM", _BLOCK_LSTM, T=FLOAT, shape=_block_shape, cost=_block_cost, batch=_block_lstm_batch
)
def _block_lstm_v1(
    seq_len_max: Value,
    x: Value,
    cs_prev: Value,
    h_prev: Value,
    w: Value,
    wci: Value,
    wcf: Value,
    wco: Value,
    b: Value,
    *,
    forget_bias: float = 1.0,
    cell_clip: float = 3.0,
    use_peephole: bool = False,
) -> list[Value]:
    cell = _Cell("icfo", forget_bias, cell_clip, [wci, wcf, wco] if use_peephole else None)
    return _unroll(cell, seq_len_max, x, cs_prev, h_prev, w, b)


@op(
    "BlockLSTMV2",
    _BLOCK_LSTM,
    T=FLOAT,
    shape=_block_shape,
    cost=_block_cost,
    batch=_block_lstm_batch,
)
def block_lstm(
    seq_len_max: Value,
    x: Value,
    cs_prev: Value,
    h_prev: Value,
    w: Value,
    wci: Value,
    wcf: Value,
    wco: Value,
    b: Value,
    *,
    cell_clip: float = 0.0,
    use_peephole: bool = False,
) -> list[Value]:
    """An LSTM over the first `seq_len_max` steps of `x`, which is `[time, batch, inputs]`.

    It gives what `lstm_block_cell` does for each step, but has the forget gate's weights second.
    """
    cell = _Cell("ifco", 0, cell_clip, [wci, wcf, wco] if use_peephole else None)
    return _unroll(cell, seq_len_max, x, cs_prev, h_prev, w, b)


def _gru_shape(
    x: TensorSpec,
    h_prev: TensorSpec,
    w_ru: TensorSpec,
    w_c: TensorSpec,
    b_ru: TensorSpec,
    b_c: TensorSpec,
) -> Shape:
    batch, inputs = with_rank(x, 2, "x")
    batch, units = with_shape(h_prev, (batch, None), "h_prev")
    (units,) = with_shape(b_c, (units,), "b_c")
    _check_weights(w_ru, b_ru, inputs, units, gates=2)
    _check_weights(w_c, b_c, inputs, units, gates=1)
    return (batch, units)


@op(
    "GRUBlockCell",
    "x: T, h_prev: T, w_ru: T, w_c: T, b_ru: T, b_c: T -> r: T, u: T, c: T, h: T",
    T=only(dtypes.float32),
    shape=_gru_shape,
    cost=_cell_cost,
    batch=along_first_axis(2),
)
def gru_block_cell(
    x: Value, h_prev: Value, w_ru: Value, w_c: Value, b_ru: Value, b_c: Value
) -> list[Value]:
    """One step of a GRU: the reset gate, the update gate, the candidate and the new state."""
    gates = _sigmoid(np.concatenate([x, h_prev], 1) @ w_ru + b_ru)
    reset, update = gates[:, : len(b_c)], gates[:, len(b_c) :]
    candidate = np.tanh(np.concatenate([x, h_prev * reset], 1) @ w_c + b_c)
    return [reset, update, candidate, update * (h_prev - candidate) + candidate]
