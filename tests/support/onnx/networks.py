"""Random convolutional networks, with the layers that optimisers fuse and their near misses."""

import math

import numpy as np

from asyncgraph import ops
from asyncgraph.graph.builder import build

# Below, at and between the multiples of both widths of a block, which are 8 and 16.
CHANNELS = (1, 3, 4, 8, 12, 16, 16, 18, 24, 32, 32, 40)


def network(s):
    s.use_dtype(("float32",))
    net = _Network(s)
    net.convolve()
    layers = [net.convolve, net.depthwise, net.activate, net.shift_or_scale, net.add_shortcut] * 2
    layers += [net.normalize, net.pool, net.pad, net.resize, net.join, net.excite, net.transposed]
    layers += [net.thin_out] * 2
    for _ in range(s.pick(2, 5, 9)):
        s.pick(*layers)()
    if s.chance(0.2):
        return ops.reduce_mean(net.x, net.ordered(0, 1, 1, 0).nonzero()[0], keep_dims=s.chance(0.5))
    return net.x


class _Network:
    """Each method adds a layer to `x`, and follows the sizes that the graph may not know."""

    def __init__(self, s):
        self.s = s
        self.layout = s.pick("NHWC", "NHWC", "NCHW")
        self.axis = self.layout.index("C")
        self.batch, self.channels = s.pick(1, 2), s.pick(*CHANNELS)
        self.size = s.pick(1, 5, 8, 13), s.pick(2, 7, 12)
        self.x = s.input(self.shape, known=[self.axis - 4], scales=(1, 4))
        self.earlier = [(self.x, self.shape)]

    @property
    def shape(self):
        return self.ordered(self.batch, *self.size, self.channels).tolist()

    def ordered(self, *in_nhwc):
        return np.array([in_nhwc["NHWC".index(letter)] for letter in self.layout])

    def _set(self, x):
        self.x = self.s.seen(x)
        self.earlier.append((x, self.shape))

    def _spatial(self, pair):
        return tuple(self.ordered(1, *pair, 1).tolist())

    def _slide(self, reach, strides, can_be_explicit):
        """The attributes for a window, having moved on to the size of its result."""
        s = self.s
        padding = s.pick("SAME", "SAME", "VALID", "EXPLICIT" if can_be_explicit else "SAME")
        margins = [[s.pick(0, 1, 3) * (padding == "EXPLICIT") for _ in "ab"] for _ in "hw"]
        room = np.add(self.size, np.sum(margins, 1)) - reach + 1
        if padding == "SAME" or room.min() < 1:
            padding, room = "SAME", self.size
        self.size = tuple(math.ceil(a / b) for a, b in zip(room, strides, strict=True))
        attrs = {"strides": self._spatial(strides), "padding": padding, "data_format": self.layout}
        if padding == "EXPLICIT":
            attrs["explicit_paddings"] = self.ordered([0, 0], *margins, [0, 0]).ravel().tolist()
        return attrs

    def _convolve(self, op, inputs, outputs):
        s = self.s
        window = s.pick((1, 1), (1, 1), (3, 3), (3, 3), (2, 3), (5, 1))
        strides, gaps = s.pick(*[((1, 1), (1, 1))] * 3, ((2, 2), (1, 1)), ((1, 1), (2, 3)))
        attrs = self._slide((np.array(window) - 1) * gaps + 1, strides, True)
        terms = math.prod(window) * (inputs if op is ops.conv2d else 1)
        weights = s.weights(s.array((*window, inputs, outputs), terms**-0.5))
        self._set(op(self.x, weights, dilations=self._spatial(gaps), **attrs))
        for layer in (self.shift_or_scale, self.activate):
            if s.chance(0.5):
                layer()

    def convolve(self):
        groups = self.s.pick(1, 1, 1, *(n for n in (2, 4) if self.channels % n == 0))
        inputs, outputs = self.channels // groups, self.s.pick(*CHANNELS, self.channels)
        self.channels = outputs * groups if outputs % groups else outputs
        self._convolve(ops.conv2d, inputs, self.channels)

    def depthwise(self):
        inputs, multiplier = self.channels, self.s.pick(1, 1, 1, 2)
        self.channels *= multiplier
        self._convolve(ops.depthwise_conv2d, inputs, multiplier)

    def thin_out(self):
        """As between the stages of a ResNet: a shortcut, and then two readers that skip pixels."""
        s, whole = self.s, self.x

        def convolved(x, window, strides):
            shape = (*window, self.channels, self.channels)
            weights = s.array(shape, math.prod(shape[:3]) ** -0.5)
            attrs = {"strides": self._spatial(strides), "data_format": self.layout}
            return ops.conv2d(x, weights, padding="SAME", **attrs)

        for window in s.pick([(1, 1)], [(3, 3), (1, 1)], [(1, 1), (2, 3)]):
            self.x = s.seen(ops.relu(convolved(self.x, window, (1, 1))))
        total = ops.relu(convolved(self.x, (1, 1), (1, 1)) + whole)
        strides = s.pick((2, 2), (2, 2), (3, 2), (1, 2))
        self.size = tuple(math.ceil(a / b) for a, b in zip(self.size, strides, strict=True))
        other = s.vary((1, 1), (3, 3))
        self._set(convolved(total, (1, 1), strides) * convolved(total, other, strides))

    def transposed(self):
        inputs, self.channels = self.channels, self.s.pick(*CHANNELS)
        self.size = tuple(2 * size - self.s.pick(0, 1) for size in self.size)
        weights = self.s.array((3, 2, self.channels, inputs), inputs**-0.5)
        attrs = {"strides": self._spatial((2, 2)), "padding": "SAME", "data_format": self.layout}
        self._set(ops.conv2d_backprop_input(self.shape, weights, self.x, **attrs))

    def activate(self):
        plain = [ops.relu, ops.relu, ops.relu6, ops.tanh, ops.sigmoid, ops.leaky_relu, ops.elu]
        slopes = self.s.array(self.ordered(1, 1, 1, self.channels))
        written_out = [
            lambda x: x * ops.sigmoid(x),
            lambda x: ops.relu6(x + 3.0) / 6.0,
            lambda x: x * (ops.relu6(x + 3.0) * (1 / 6)),
            lambda x: ops.leaky_relu(x, alpha=-1.5),
            lambda x: ops.log(ops.abs(x) + 1.0),
            lambda x: ops.maximum(x, 0.25),
            lambda x: ops.select(x > self.s.vary(0.0, 0.5), x, slopes * self.s.vary(x, -x)),
            lambda x: ops.relu(x) + slopes * (x - ops.abs(x)) * 0.5,
        ]
        self._set(self.s.pick(*plain, *written_out)(self.x))

    def shift_or_scale(self):
        s = self.s
        if s.chance(0.3):
            bias = s.weights(s.array((self.channels,)))
            return self._set(ops.bias_add(self.x, bias, data_format=self.layout))
        per_channel = self.ordered(1, 1, 1, self.channels)[s.pick(0, 1) :]
        shape = s.vary(per_channel, (), self.shape[-1:], self.shape[1:], (self.shape[-2], 1))
        op = s.pick(ops.add, ops.add, ops.mul, ops.mul, ops.sub)
        return self._set(s.either(op, self.x, s.weights(s.array(shape))))

    def normalize(self):
        s, shape = self.s, (self.channels,)
        vectors = map(s.weights, (*(s.array(shape) for _ in range(3)), s.positive(shape)))
        attrs = {"data_format": self.layout, "is_training": False}
        self._set(ops.fused_batch_norm(self.x, *vectors, **attrs)[0])

    def add_shortcut(self):
        s = self.s
        others = [x for x, shape in self.earlier if shape == self.shape]
        if s.chance(0.3):  # Its sizes may be unknown, and then turn out to be 1.
            shape = self.ordered(
                *(s.pick(n, n, 1) for n in (self.batch, *self.size)), self.channels
            )
            other = s.fed(s.array(shape), known=[self.axis - 4])
            weights = s.array((1, 1, self.channels, self.channels), self.channels**-0.5)
            attrs = {"strides": (1, 1, 1, 1), "padding": "VALID", "data_format": self.layout}
            others = [other, ops.conv2d(other, weights, **attrs)]
        op = s.pick(ops.add, ops.add, ops.add, ops.mul, ops.maximum)
        self._set(s.either(op, self.x, s.pick(*others)))

    def pool(self):
        window, strides = self.s.pick((2, 2), (3, 3), (1, 3)), self.s.pick((1, 1), (2, 2), (3, 1))
        op = self.s.pick(ops.max_pool, ops.avg_pool)
        self._set(op(self.x, ksize=self._spatial(window), **self._slide(window, strides, False)))

    def pad(self):
        s = self.s
        if s.chance(0.5):
            self._set(ops.relu(self.x))
        margins = [[s.pick(0, 1, 1, 2) for _ in "ab"] for _ in "hw"]
        extra = s.vary([0, 0], [1, 3])
        self.size = tuple((self.size + np.sum(margins, 1)).tolist())
        self.channels += sum(extra)
        paddings = self.ordered([0, 0], *margins, extra).astype(np.int32)
        filler = s.pick(None, None, 0.0, 1.5)
        self._set(
            build("Pad", [self.x, paddings], {})
            if filler is None
            else ops.pad(self.x, paddings, filler)
        )
        s.pick(self.pool, self.pool, self.convolve, self.depthwise)()

    def resize(self):
        s = self.s
        if self.layout == "NHWC" and math.prod(self.size) < 200:
            self.size = tuple(s.pick(2 * size, 2 * size, size, 3) for size in self.size)
            option = s.pick({}, {"align_corners": True}, {"half_pixel_centers": True})
            op = s.pick(ops.resize_bilinear, ops.resize_nearest_neighbor)
            self._set(op(self.x, self.size, **option))

    def join(self):
        def rest(shape):
            return np.delete(shape, self.axis).tolist()

        other, shape = self.s.pick(*(e for e in self.earlier if rest(e[1]) == rest(self.shape)))
        self.channels += shape[self.axis]
        self._set(ops.concat(self.s.pick([self.x, other], [other, self.x]), self.axis))

    def excite(self):
        means = ops.reduce_mean(self.x, self.ordered(0, 1, 1, 0).nonzero()[0], keep_dims=True)
        weights = self.s.array((1, 1, self.channels, self.channels), self.channels**-0.5)
        attrs = {"strides": (1, 1, 1, 1), "padding": "SAME", "data_format": self.layout}
        self._set(self.s.either(ops.mul, self.x, ops.sigmoid(ops.conv2d(means, weights, **attrs))))
        self.convolve()
