"""Recurrent layers written as loops over tensor lists, in the ways that libraries write them."""

from dataclasses import dataclass

import numpy as np

import asyncgraph as ag
from asyncgraph import ops

DEPTH, UNITS = 5, 4


def normal(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).normal(size=shape).astype(np.float32) / 2


def depth_of(x):
    return x.shape[1] if x.shape else DEPTH


def dense(x, h, gates, seed=0):
    total = ops.matmul(x, normal(depth_of(x), gates * UNITS, seed=seed))
    total += ops.matmul(h, normal(UNITS, gates * UNITS, seed=seed + 1))
    return ops.bias_add(total, normal(gates * UNITS, seed=seed))


def parts(x, count):
    return ops.split(1, x, num_split=count)


def simple(x, h, activation=ops.tanh):
    return [activation(dense(x, h, 1))]


def lstm(x, h, c, activation=ops.tanh, gate=ops.sigmoid):
    i, f, g, o = parts(dense(x, h, 4), 4)
    c = gate(f) * c + gate(i) * activation(g)
    return [gate(o) * activation(c), c]


def joined_lstm(x, h, c):
    """One product, another order of gates, a forget bias, and no other bias."""
    i, g, f, o = parts(ops.matmul(ops.concat([x, h], 1), normal(DEPTH + UNITS, 4 * UNITS)), 4)
    c = ops.tanh(g) * ops.sigmoid(i) + c * ops.sigmoid(f + 1.0)
    return [ops.tanh(c) * ops.sigmoid(o), c]


def separate_lstm(x, h, c):
    """A product for each gate, with weights that are cut up in the body, and idle dropout."""
    weights = ops.constant(normal(4 * UNITS, UNITS))
    x, h = x * ops.ones_like(x), h * 1.0

    def gate(k):
        rows = weights[k * UNITS : (k + 1) * UNITS]
        return ops.matmul(h, rows, transpose_b=True) - ops.matmul(x, normal(DEPTH, UNITS, seed=k))

    def memory():
        return ops.sigmoid(gate(0)) * c + ops.sigmoid(0.5 * gate(1)) * ops.tanh(gate(2))

    return [ops.sigmoid(gate(3)) * ops.sigmoid(memory()), memory()]


def gru(x, h, activation=ops.tanh, blend=lambda z, h, n: z * h + (1.0 - z) * n):
    xz, xr, xn = parts(ops.matmul(x, normal(depth_of(x), 3 * UNITS)) + normal(3 * UNITS), 3)
    inner = ops.matmul(h, normal(UNITS, 3 * UNITS, seed=1)) + normal(3 * UNITS, seed=1)
    z, r = ops.sigmoid(xz + inner[:, :UNITS]), ops.sigmoid(xr + inner[:, UNITS : 2 * UNITS])
    return [blend(z, h, activation(xn + r * inner[:, 2 * UNITS :]))]


def reset_first_gru(x, h):
    """Both gates come from one sigmoid, and the update gate is the share of the candidate."""
    r, z = parts(ops.sigmoid(dense(x, h, 2)), 2)
    return [ops.tanh(dense(x, h * r, 1, seed=2)) * z + h * (1.0 - z)]


def lstm_under_gru(x, h, c, upper):
    h, c = lstm(x, h, c)
    return [h, c, *gru(h, upper)]


@dataclass
class Layer:
    """`masked` says what a masked step gives: "held", "zeros", "state" or "ones"."""

    cell: object = lstm
    states: int = 2
    masked: str | None = None
    gives_all: bool = True
    output: int = 0  # which state
    backwards: bool = False
    first: int = 0
    stride: int = 1
    spare: int = 0  # places in the list beyond those that are written
    masks_states: bool = True

    def __call__(self, x, initial, mask=None):
        """The outputs, and then the final states."""
        if self.backwards:
            x, mask = (None if each is None else ops.reverse(each, [0]) for each in (x, mask))
        count = ops.shape(x)[0]
        rows = ops.tensor_list_from_tensor(x, [-1, DEPTH])
        size = (count + self.spare if self.spare else count) if self.gives_all else 1
        written = ops.tensor_list_reserve([-1, UNITS], size, element_dtype="float32")
        before = initial[self.output]
        if self.masked:
            flags = ops.tensor_list_from_tensor(mask, [-1, 1])
            before = ops.zeros_like(self.cell(x[0], *initial)[self.output])
        fillers = {"zeros": before, "ones": np.ones(UNITS, np.float32)}

        def body(step, written, previous, *states):
            row = ops.tensor_list_get_item(rows, step, [-1, DEPTH], element_dtype="float32")
            new = self.cell(row, *states)
            output = new[self.output]
            if self.masked:
                flag = ops.tensor_list_get_item(flags, step, [-1, 1], element_dtype="bool")
                filler = {"held": previous, "state": states[self.output], **fillers}[self.masked]
                output = ops.select(ops.tile(flag, [1, UNITS]), output, filler)
                if self.masks_states:
                    new = [ops.select(flag, *pair) for pair in zip(new, states, strict=True)]
            written = ops.tensor_list_set_item(written, step if self.gives_all else 0, output)
            return step + self.stride, written, output, *new

        start = [self.first, written, before, *initial]
        shapes = [(), (), *[(None, UNITS)] * (1 + len(initial))]
        _, written, _, *finals = ops.while_loop(
            lambda step, *_: step < count, body, start, shape_invariants=shapes, name="layer"
        )
        return [ops.tensor_list_stack(written, [-1, UNITS], element_dtype="float32"), *finals]


# Each column is a row of the batch: whole, with holes, padded on either side, and with no step.
MASK = np.array([[1, 1, 1, 1, 1, 1], [1, 0, 0, 1, 0, 1], [0, 0, 1, 1, 1, 1], [1, 1, 0, 0, 0, 0]])
MASK = np.vstack([MASK, np.zeros(6)]).T[..., None].astype(bool)


def build(layer, *, is_static=False, around=lambda make: make()):
    """A graph with the layer in it, its results, and feeds by name."""
    steps, batch, _ = MASK.shape if is_static else (None,) * 3
    with ag.Graph() as graph:
        x = ops.placeholder("float32", [steps, batch, DEPTH], name="x")
        mask = ops.placeholder("bool", [steps, batch, 1], name="mask")
        names = [f"state{k}" for k in range(layer.states)]
        initial = [ops.placeholder("float32", [batch, UNITS], name=name) for name in names]
        results = list(around(lambda: layer(x, initial, mask)))
    feeds = {name: normal(MASK.shape[1], UNITS, seed=k) for k, name in enumerate(names)}
    return graph, results, {"x": normal(*MASK.shape[:2], DEPTH), "mask": MASK, **feeds}
