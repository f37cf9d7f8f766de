"""The patterns that ONNX Runtime's optimisers and ours look for, other than those on images."""

import math

import numpy as np

from asyncgraph import ops
from tests.support.onnx.subjects import FLOATS, NUMBERS

EXTREMES = (1, 1, 1e-12, 1e12)


def _cube(s):
    """With all sizes alike, a wrong axis still broadcasts."""
    side = s.pick(5, 8, 19)
    return (side,) * s.pick(2, 3), side


def _per_feature(s, side):
    return s.weights(s.array(s.vary((side,), (), (1,), (side, 1), (side, side), (1, 1, 1, side))))


def _mean(s, x):
    axes = s.vary([s.pick(-1, len(x.shape) - 1)], [0], [-2], [-2, -1])
    return s.seen(ops.reduce_mean(x, axes, keep_dims=s.vary(True, False)))


def _square(s, x):
    forms = (lambda: x * x, lambda: ops.pow(x, s.number(s.pick(2, 4))), lambda: ops.abs(x))
    return s.vary(lambda: ops.square(x), *forms)()


def layer_norm(s):
    s.use_dtype(FLOATS)
    shape, side = _cube(s)
    x = s.input(shape, known=s.vary([-1], []), scales=(1, 1, 1e-3, 1e6))
    if s.chance(0.3):  # the skip form
        x = s.either(ops.add, x, s.fed(s.array(s.pick(shape, shape[1:], (1, side))), [-1]))
    mean = _mean(s, x)
    centred = s.seen(s.vary(lambda: x - mean, lambda: mean - x, lambda: x + mean, lambda: x)())
    squares = s.pick(
        lambda: _square(s, centred), lambda: ops.squared_difference(x, ops.stop_gradient(mean))
    )()
    total = s.either(ops.add, _mean(s, squares), s.number(s.vary(s.pick(1e-3, 0.5), 0)))
    gamma, beta = _per_feature(s, side), _per_feature(s, side)
    root, inverse_root = s.vary((ops.sqrt, ops.rsqrt), (ops.rsqrt, ops.sqrt))
    form = s.pick("divided", "multiplied", "multiplied out")
    if form == "divided":
        scaled = s.either(ops.mul, s.seen(centred / root(total)), gamma)
    elif form == "multiplied":
        scaled = s.either(ops.mul, centred, s.either(ops.mul, inverse_root(total), gamma))
    else:
        inverse = s.either(ops.mul, inverse_root(total), gamma)
        shift = s.either(ops.mul, mean, inverse)
        scaled = s.either(ops.mul, x, inverse)
        beta = s.vary(lambda: beta - shift, lambda: shift - beta, lambda: beta + shift)()
    return s.either(s.vary(ops.add, ops.sub), scaled, beta)


def rms_norm(s):
    s.use_dtype(FLOATS)
    shape, side = _cube(s)
    x = s.input(shape, known=s.vary([-1], []), scales=EXTREMES)
    if s.chance(0.3):
        x = s.either(ops.add, x, s.fed(s.array(shape), [-1]))
    total = s.either(ops.add, _mean(s, _square(s, x)), s.number(s.vary(1e-3, 0, 2)))
    other = s.vary(x, -x)
    plain = s.vary(
        lambda: s.either(ops.mul, other, ops.rsqrt(total)), lambda: other / ops.sqrt(total)
    )()
    return s.either(ops.mul, plain, _per_feature(s, side))


def gelu(s):
    s.use_dtype(FLOATS)
    shape, side = _cube(s)
    x = s.input(shape, scales=(1, 4, 1e-12, 1e6))
    if s.chance(0.3):
        x = s.either(ops.add, x, s.weights(s.array((side,))))
    inner, root = s.vary(x, -x), s.vary(2**0.5, 1.4, 1.414, -(2**0.5))
    form = s.pick("erf", "erfc", "tanh")
    if form == "tanh":
        cubed = s.vary(
            lambda: ops.pow(inner, s.number(s.vary(3, 2, 5))), lambda: inner * inner * inner
        )()
        cubic = s.either(ops.mul, s.number(s.vary(0.044715, 0.0447, 0.4)), cubed)
        slope = s.number(s.vary(math.sqrt(2 / math.pi), 0.797, 1))
        curve = ops.tanh(s.either(ops.mul, slope, s.either(ops.add, x, cubic)))
    else:
        z = -inner if form == "erfc" else inner
        z = s.pick(lambda: z / s.number(root), lambda: s.either(ops.mul, z, s.number(1 / root)))()
        curve = ops.erfc(z) if form == "erfc" else ops.erf(z)
    if form != "erfc":
        curve = s.either(ops.add, curve, s.number(s.vary(1, 1.001, 2)))
    first, second, third = s.random.sample([x, curve, s.number(s.vary(0.5, 0.501, 1))], 3)
    return s.either(ops.mul, s.either(ops.mul, first, second), third)


def swish(s):
    s.use_dtype(FLOATS)
    x = s.input(_cube(s)[0], scales=(1, 10, 1e-12, 1e12))
    inner = s.vary(x, -x, x + s.number(1))
    if s.chance(0.5):
        inner = s.either(ops.mul, inner, s.number(s.vary(1.702, -1, 0, 100, 1e-3)))
    return s.either(s.vary(ops.mul, ops.add), x, s.seen(s.vary(ops.sigmoid, ops.tanh)(inner)))


def hard_sigmoid(s):
    s.use_dtype(FLOATS)
    x = s.input(_cube(s)[0], scales=(1, 4, 1e12))
    shifted = s.either(s.vary(ops.add, ops.sub), x, s.number(s.vary(3, 2, 3.001)))
    clipped, six = s.seen(s.vary(ops.relu6, ops.relu)(shifted)), s.vary(6, 6.01, -6)
    return s.pick(lambda: clipped / s.number(six), lambda: clipped * s.number(1 / six))()


def neutral_elements(s):
    """What is left of them shows only once `x` has been taken away."""
    s.use_dtype(("float32", "float64", "int32", "int64"))
    is_float = "float" in s.dtype
    x = s.input(s.pick((3, 4), (1, 4), (4,)), scales=(1, 1e-30, 1e30))
    near = s.pick(0, 1e-50, 1e-8, 1e-30) if is_float else 0
    op, value = s.pick((ops.mul, 1), (ops.div, 1), (ops.add, 0), (ops.sub, 0), (ops.mul, 0))
    other = np.full(s.pick((), (1,), (1, 1, 1), (4,), (3, 4)), value + near, s.dtype)
    y = op(x, other) if op is ops.div and not is_float else s.either(op, x, ops.constant(other))
    return y - x


def reciprocal_product(s):
    s.use_dtype(NUMBERS)
    x, y = s.fed(s.positive((3, 4))), s.input(s.pick((3, 4), (4,), ()))
    return s.either(ops.mul, s.seen(ops.div(s.number(s.vary(1, 2, -1)), x)), y)


def negated_choice(s):
    s.use_dtype(NUMBERS)
    x, y = (s.input(s.pick((4, 4), (4,), (4, 1), ())) for _ in range(2))
    is_less = s.pick(ops.less, ops.greater_equal, ops.equal)(x, s.pick(y, s.number(0)))
    condition = ops.logical_not(is_less)
    if s.chance(0.3):
        s.fetches.append(condition)
    return ops.select(condition, s.pick(x, s.number(3)), s.pick(y, s.number(-2)))


def clips(s):
    s.use_dtype(NUMBERS)
    x = s.input((5, 7), scales=(1, 10, 1e30))
    for _ in range(s.pick(2, 3)):
        low, high = (np.array(s.pick(-2, -1, 0, 1, 6)).astype(x.dtype.dtype) for _ in range(2))
        steps = [(ops.relu,), (ops.relu6,), (ops.maximum, low), (ops.minimum, high)]
        op, *bounds = s.pick(*steps, (ops.clip_by_value, low, high))
        x = s.seen(op(x, *bounds))
    return x


def dense(s):
    s.use_dtype(FLOATS)
    side = s.pick(1, 4, 9)
    rows = s.vary(side, 1)
    swap_a, swap_b = s.vary(False, True), s.chance(0.3)
    batch = s.vary((), (2,), (side, 1))
    x = s.input((*batch, *(rows, side)[:: -1 if swap_a else 1]), scales=EXTREMES)
    w = s.weights(s.array((*s.vary((), (1,), (2,), (1, 1, 1)), side, side)))

    def scaled(x):
        extremes = () if s.is_half else (1e-9, 1e9)
        factor = s.number(s.pick(0.25, 3, -2, 1, *extremes))
        return s.pick(lambda: s.either(ops.mul, x, factor), lambda: x / factor)()

    x = s.vary(lambda: x, lambda: scaled(x))()
    if swap_b and s.chance(0.5):
        rank = len(w.shape)
        w, swap_b = ops.transpose(w, [*range(rank - 2), rank - 1, rank - 2]), False
    y = s.seen(ops.batch_matmul(x, w, adj_x=swap_a, adj_y=swap_b))
    y = s.vary(lambda: y, lambda: scaled(y), lambda: scaled(scaled(y)))()
    bias = _per_feature(s, side)
    if tail := s.vary(None, [1, side], [1, 1], [side, 1]):
        y = s.seen(ops.reshape(y, [-1, *tail]))
    y = s.either(s.vary(ops.add, ops.sub), y, bias)
    return s.vary(lambda: y, lambda: ops.relu(y), lambda: ops.relu(scaled(y)))()


def einsum_dense(s):
    s.use_dtype(FLOATS)
    equation = s.pick("abc,cde->abde", "abcd,cde->abe", "abc,cd->abd", "abc,dc->adb", "ab,cb->ac")
    side = s.pick(2, 3)
    left, right, result = map(len, equation.replace("->", ",").split(","))
    y = s.seen(ops.einsum([s.input((side,) * left), s.weights(s.array((side,) * right))], equation))
    bias = s.array([s.pick(side, side, 1) for _ in range(s.random.randint(0, result + 1))])
    return s.pick(ops.relu, ops.identity)(s.either(ops.add, y, s.weights(bias)))


def biased_softmax(s):
    s.use_dtype(FLOATS)
    shape, side = _cube(s)
    bias = s.array(s.pick(shape, (side,), (side, 1), (2, *[1] * len(shape))))
    if s.chance(0.5):
        bias[bias < -0.5] = -np.inf if s.is_half else s.pick(-np.inf, -1e3)
    total = s.either(ops.add, s.input(shape, scales=(1, 30, 1e30)), s.weights(bias))
    return s.pick(ops.softmax, ops.log_softmax)(total)


def parts_of_a_split(s):
    s.use_dtype(NUMBERS)
    x, axis = s.input((3, 3, 3)), s.pick(0, 1, 2)
    parts = []
    for place in s.vary((0, 1, 2), (2, 0, 1), (0, 0, 2), (0, 1)):
        along = s.vary(axis, 0, 2)
        begin, size = np.eye(3, dtype=np.int32)[along] * [[place], [s.vary(2, 0)]] - [[0], [1]]
        forms = [(ops.gather, place, along), (ops.gather, [place], along - 3)]
        op, *arguments = s.pick(*forms, (ops.slice, begin.tolist(), size.tolist()))
        parts.append(op(x, *arguments))
    s.fetches += parts[1:]
    return parts[0]


def casts(s):
    s.use_dtype(("float32", "float64", "int32", "int64"))
    large = [2**24 + 1, 70000, -300] if s.chance(0.5) else []
    x = s.fed(np.array([0, 1, 2.7, 100.123456789, 0.3, *large]).astype(s.dtype))
    for _ in range(s.pick(2, 3, 4)):
        x = ops.cast(x, s.pick(*NUMBERS[4:], s.dtype, "bool", "uint8", "int8", "int16"))
        if s.chance(0.2):
            s.fetches.append(x)
    return x


def rearrangements(s):
    s.use_dtype(NUMBERS)
    shape = s.pick((2, 3, 4), (2, 2, 2, 3), (1, 6, 1, 4), (2, 2, 2, 2))
    x = s.input(shape)
    for _ in range(s.pick(2, 4, 6)):
        rank, step = len(shape), s.pick("transpose", "transpose", "reshape", "add", "pad", "join")
        if step == "transpose":
            order = s.pick([0, *range(2, rank), 1], s.random.sample(range(rank), rank))
            x, shape = ops.transpose(x, order), [shape[axis] for axis in order]
        elif step == "reshape":
            sizes = s.random.sample(list(shape), rank)
            shape = s.pick(sizes, [*sizes, 1], [sizes[0], math.prod(sizes[1:])], shape)
            free = s.random.randrange(len(shape) + 1)
            x = ops.reshape(x, [-1 if axis == free else size for axis, size in enumerate(shape)])
        elif step == "add":
            other = s.array([s.pick(size, 1) for size in shape[s.random.randint(0, rank) :]])
            x = s.either(s.pick(ops.add, ops.maximum), x, s.pick(s.fed, ops.constant)(other))
        elif step == "pad":
            margins = [[s.pick(0, 0, 1), s.pick(0, 0, 2)] for _ in shape]
            x, shape = ops.pad(x, margins, s.array(())), (shape + np.sum(margins, 1)).tolist()
        else:
            axis = s.random.randrange(-rank, rank)
            other = s.pick(x, ops.constant(s.array(shape)), s.fed(s.array(shape)))
            x, shape = ops.concat([x, other], axis), list(shape)
            shape[axis] *= 2
        x = s.seen(x)
    return x


def indexing(s):
    s.use_dtype(NUMBERS)
    shape = [s.pick(1, 3, 5) for _ in range(s.pick(2, 3, 4))]
    x, rank = s.input(shape), len(shape)

    def given(values):
        return s.pick(s.fed, ops.constant)(np.asarray(values, index_type))

    def places(sizes, limits):
        return (
            np.reshape([s.random.random() for _ in range(math.prod(sizes))], sizes) * limits
        ) // 1

    index_type = s.pick(np.int32, np.int64)
    starts = [s.random.randint(-2, 6) for _ in shape]
    sizes = [s.random.randint(1, size) for size in shape]
    axis = s.random.randrange(rank)
    batch_dims = s.pick(0, axis, axis // 2)
    indices = places([*shape[:batch_dims], *s.pick([], [2], [2, 3])], shape[axis])
    band = [s.random.randint(-2, size) for size in shape[-2:]]
    return s.pick(
        lambda: ops.gather(x, given(indices), s.pick(axis, axis - rank), batch_dims=batch_dims),
        lambda: ops.gather_nd(x, given(places([*s.pick([], [4]), axis + 1], shape[: axis + 1]))),
        lambda: ops.matrix_band_part(x, *map(given, band)),
        lambda: ops.xla_dynamic_slice(x, given(starts), given(sizes)),
        lambda: ops.xla_dynamic_update_slice(x, s.fed(s.array(sizes)), given(starts)),
        lambda: ops.top_k(ops.maximum(x, s.array(())), sizes[-1])[s.pick(0, 1)],
    )()


def attention(s):
    s.use_dtype(FLOATS)
    batch, heads, depth = s.pick(1, 2, 3), s.pick(1, 2, 3), s.pick(1, 3, 8)
    queries = s.pick(1, 3, 20)
    keys = s.pick(queries, 1, 3, 17)

    def heads_first(length, order=(0, 2, 1, 3), depth=depth):
        shape = s.vary(batch, 1), length, s.vary(heads, 1), depth
        x = s.input(shape, known=[-4, -2, -1] if is_batch_known else s.vary([-2, -1], []))
        return s.seen(ops.transpose(x, order))

    def scaled(x):
        factor = s.number(s.vary(depth**-0.5, -1, 0, 2))
        return s.pick(lambda: s.either(ops.mul, x, factor), lambda: x / s.number(2))()

    is_batch_known = s.chance(0.5)
    q, v = heads_first(s.vary(queries, 1)), heads_first(keys, depth=s.vary(depth, 2))
    if is_scaled_first := s.chance(0.3):
        q = scaled(q)
    if s.chance(0.5):
        scores = ops.batch_matmul(q, heads_first(keys), adj_y=True)
    else:
        scores = ops.batch_matmul(q, heads_first(keys, (0, 2, 3, 1)))
    scores = s.seen(scores if is_scaled_first else scaled(scores))
    for _ in range(s.pick(0, 1, 1, 2)):
        sizes = [s.pick(size, 1) for size in (batch, heads, queries, keys)][
            s.pick(0, 0, 1, 2, 3, 4) :
        ]
        mask = s.array(s.vary(sizes, [2, 1, 1, 1, 1]))
        if s.chance(0.6) and not s.is_half:  # In those a large mask would round the scores.
            mask = np.where(mask < 0, s.pick(-np.inf, -1e12, np.finfo("f").min), 0).astype(s.dtype)
        scores = s.either(ops.add, scores, s.pick(s.fed, ops.constant)(mask))
    s.is_hit &= heads > 1 and not s.hides  # Unknown sizes may broadcast.
    return ops.batch_matmul(s.seen(s.vary(ops.softmax, ops.sigmoid)(scores)), v)


FUSED = {  # with the kernel that a hit must take
    layer_norm: "LayerNormalization",
    rms_norm: "SimplifiedLayerNormalization",
    gelu: "Gelu",
    swish: "QuickGelu",
    hard_sigmoid: "HardSigmoid",
    dense: "Gemm",
    attention: "MultiHeadAttention",
}
FAMILIES = [
    *FUSED,
    neutral_elements,
    reciprocal_product,
    negated_choice,
    clips,
    einsum_dense,
    biased_softmax,
    parts_of_a_split,
    casts,
    rearrangements,
    indexing,
]
