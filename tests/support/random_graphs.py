"""Seeded random graphs."""

import asyncio
import random

import numpy as np

import asyncgraph as ag
from asyncgraph import ops
from tests.support.probes import call_async, call_heavy


async def later(x):
    await asyncio.sleep(0)
    return x


class RandomGraph:
    """Tensors are scalars, rows or 3 x 3 matrices of float32, so any two broadcast.

    Its results do not depend on the schedule: a Merge never has two live inputs, and the uses of
    its variable are chained by control edges.
    """

    def __init__(self, seed, size, with_probes=True):
        self.with_probes = with_probes  # ops of the tests' own, which files cannot hold
        self.random = random.Random(seed)
        self.numbers = np.random.default_rng(seed)
        with ag.Graph() as self.graph:
            self.inputs = {
                ops.placeholder("float32", self.random.choice([shape, None])): shape
                for shape in [(), (3,), (3, 3)]
            }
            self.variable = ops.variable("float32", [])
            with self.graph.control_dependencies([ops.assign(self.variable, 0.0, name="init")]):
                self.last_use = self.read = ops.identity(self.variable)
            self.tensors = list(self.inputs)
            self.grow(self.tensors, size, depth=0)

    def feeds(self):
        return {tensor: self.numbers.normal(size=shape) for tensor, shape in self.inputs.items()}

    def grow(self, tensors, count, depth):
        for _ in range(count):
            a, b = self.random.choice(tensors[-6:]), self.random.choice(tensors)
            after = self.random.sample(tensors, 1) if self.random.random() < 0.15 else []
            kind = self.random.random()
            if kind < 0.08 and depth < 2:
                tensors.append(self.branch(tensors, a, b, depth))
            elif kind < 0.12 and depth < 2:
                tensors.append(self.loop(tensors, a, b, depth))
            elif kind < 0.18 and depth == 0:
                tensors.append(self.use_variable(a))
            else:
                with self.graph.control_dependencies(after):
                    tensors.append(self.plain_node(a, b))

    def plain_node(self, a, b):
        def matrix(x):
            return ops.broadcast_to(x, [3, 3])

        return self.random.choice(
            [
                lambda: a + b,
                lambda: a - b,
                lambda: ops.tanh(a * b),
                lambda: -a + -a,
                lambda: ops.maximum(a, b),
                lambda: ops.relu(a),
                lambda: ops.identity(a),
                lambda: ops.identity_n([a, b])[1],
                lambda: ops.constant(self.random.choice([0.0, -0.0, 1.0, [1.0, 2.0, 3.0]])),
                lambda: ops.select(a < b, a, b * 0.5),
                lambda: ops.sigmoid(matrix(a) @ matrix(b)),
                lambda: ops.add_n(ops.unpack(matrix(a), num=3)[1:]),
                lambda: ops.reduce_mean(matrix(a), self.random.choice([[0], [1], [0, 1]])),
                lambda: ops.reshape(ops.reshape(a, [-1]), ops.shape(a)),
                lambda: ops.concat([matrix(a)[:1], matrix(b)[1:]], 0),
                lambda: call_async(later, a) if self.with_probes else a,
                lambda: call_heavy(lambda x: x, a) if self.with_probes else a,
            ]
        )()

    def branch(self, tensors, a, b, depth):
        pred = ops.reduce_sum(ops.reshape(a - b, [-1]), 0) > 0
        if depth or self.random.random() < 0.5:
            return ops.cond(
                pred, lambda: self.inner(tensors, [], depth), lambda: self.inner(tensors, [], depth)
            )
        results = []
        for side in ops.switch(a, pred):
            pivot = ops.identity(side)
            result = self.inner(tensors, [pivot], depth)
            with self.graph.control_dependencies([pivot]):
                results.append(ops.identity(result))
        value, index = ops.merge(results)
        return value + ops.cast(index, DstT="float32")

    def loop(self, tensors, a, b, depth):
        turns = self.random.randint(0, 3)
        _, *results = ops.while_loop(
            lambda count, a, b: count < turns,
            lambda count, a, b: (count + 1, self.inner(tensors, [a, b], depth), a),
            [0, a, b],
            shape_invariants=[(), None, None],
            parallel_iterations=self.random.choice([1, 10]),
        )
        return self.random.choice(results)

    def inner(self, tensors, more, depth):
        inner = [*tensors, *more]
        self.grow(inner, self.random.randint(1, 5), depth + 1)
        return inner[-1]

    def use_variable(self, a):
        number = ops.reshape(a, [-1])[0]
        with self.graph.control_dependencies([self.last_use]):
            self.last_use = ops.tanh(self.updated(number, depth=0))
        return self.last_use

    def updated(self, number, depth):
        """Updates the variable in a straight line, a branch or a loop, and then reads it."""
        kind = self.random.random() if depth < 2 else 1
        if kind < 0.25:
            turns = self.random.randint(0, 3)
            _, done = ops.while_loop(
                lambda count, _: count < turns,
                lambda count, last: (count + 1, self.updated(number + last, depth + 1)),
                [0, ops.tanh(number)],
                shape_invariants=[(), None],
            )
        elif kind < 0.5:
            done = ops.cond(number > 0, lambda: self.updated(number, depth + 1), lambda: number)
        else:
            update = self.random.choice([ops.assign, ops.assign_add, ops.assign_sub])
            with self.graph.control_dependencies([number]):
                done = update(self.variable, ops.tanh(self.current()) + ops.tanh(number))
        with self.graph.control_dependencies([done]):
            return ops.tanh(self.current())

    def current(self):
        """The variable, or a tensor that shares its buffer in TensorFlow."""
        return self.random.choice(
            [
                lambda: self.variable,
                lambda: self.read,
                lambda: self.read,
                lambda: ops.stop_gradient(self.read),
                lambda: ops.identity_n([self.read, self.read])[1],
            ]
        )()
