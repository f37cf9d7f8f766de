"""The digits, the ranges and the special values of the kernels that we have ONNX Runtime run."""

import itertools
import math

import numpy as np
import pytest

from asyncgraph import dtypes, ops
from asyncgraph.backends.onnx import loaded_region
from tests.ops.cases import sample
from tests.support.onnx.subjects import run_both

pytestmark = pytest.mark.one_loop

HALVES = [dtypes.float16, dtypes.bfloat16]
WINDOW = {"strides": (1, 1, 1, 1), "padding": "SAME"}


def magnitudes(dtype):
    """From the least normal number to the largest, of both signs, and closely around 1."""
    limits = np.finfo(dtype)
    positive = [*np.geomspace(limits.tiny, limits.max / 2, 500), *np.linspace(0, 80, 500)]
    return np.array([*positive, *np.negative(positive), np.inf, -np.inf, np.nan], dtype)


async def on_onnx(function, *values):
    """The result, and the reference's."""
    got, want, backend = await run_both(function, *values)
    assert backend.ran_all
    return got, want


def assert_identical(got, want):
    np.testing.assert_array_equal(np.float64(got), np.float64(want), strict=True)
    np.testing.assert_array_equal(np.signbit(got)[want == 0], np.signbit(want)[want == 0])


@pytest.mark.parametrize(
    ("name", "dtype"),
    [
        *itertools.product(["tanh", "sigmoid", "exp", "log", "rsqrt"], [np.float32, np.float64]),
        *itertools.product(["erf", "softplus", "softsign", "sin", "cos", "expm1"], [np.float32]),
    ],
)
async def test_relative_errors_are_small_at_every_magnitude(name, dtype):
    got, want = await on_onnx(getattr(ops, name), magnitudes(dtype))
    limits = np.finfo(dtype)
    np.testing.assert_allclose(got, want, rtol=8 * limits.eps, atol=limits.tiny)


@pytest.mark.parametrize(
    ("function", "exact"),
    [
        (ops.elu, lambda x: x if x > 0 else math.expm1(x)),
        (lambda x: x * ops.sigmoid(x), lambda x: x * (1 + math.tanh(x / 2)) / 2),
        (lambda x: 0.5 * x * ops.erfc(-x * 0.5**0.5), lambda x: x * math.erfc(-x * 0.5**0.5) / 2),
    ],
)
async def test_activations_are_exact_to_a_part_of_their_argument(function, exact):
    values = np.linspace(-30, 30, 6001, dtype=np.float32)
    got, _ = await on_onnx(function, values)
    errors = abs(got - list(map(exact, values.tolist())))
    assert (errors <= 3e-7 * np.maximum(abs(values), 1)).all()


async def test_tanh_never_passes_1():
    values = np.linspace(-12, 12, 20_001, dtype=np.float32)
    got, _ = await on_onnx(lambda x: ops.sqrt(1.0 - ops.square(ops.tanh(x))), values)
    assert not np.isnan(got).any()


@pytest.mark.parametrize(("op", "zero"), [(ops.sin, math.pi), (ops.cos, math.pi / 2)])
async def test_sines_keep_their_digits_near_a_zero_in_float64(op, zero):
    got, want, _ = await run_both(op, np.full(16, zero))
    assert want.all()
    np.testing.assert_allclose(got, want, rtol=1e-15)


@pytest.mark.parametrize("op", [ops.softmax, ops.log_softmax])
async def test_small_probabilities_keep_their_digits(op):
    got, want = await on_onnx(op, np.float32([[0, -each] for each in range(80)]))
    np.testing.assert_allclose(got[:, 1], want[:, 1], rtol=1e-6)


@pytest.mark.parametrize(("mean", "deviation"), [(1e3, 1), (1e6, 1e3), (0, 1e17), (0, 1e-30)])
async def test_layer_normalization_loses_no_more_than_its_input_has(mean, deviation):
    def normalized(x):
        centred = x - ops.reduce_mean(x, [-1], keep_dims=True)
        variance = ops.reduce_mean(ops.square(centred), [-1], keep_dims=True)
        return centred * ops.rsqrt(variance + 1e-12)

    values = np.float32(mean + deviation * sample((3, 300), "float64"))
    got, _, backend = await run_both(normalized, values)
    assert backend.kernels == ["LayerNormalization"]
    centred = values - values.mean(-1, np.float64, keepdims=True)
    exact = centred / np.sqrt(centred.var(-1, keepdims=True) + 1e-12)
    np.testing.assert_allclose(got, exact, atol=3e-7 * (1 + mean / deviation) * exact.max())


@pytest.mark.parametrize("is_constant", [True, False])
async def test_batch_normalization_subtracts_a_large_mean_first(is_constant):
    means, ones = 1e4 + sample((16,)), np.ones(16, np.float32)

    def normalized(x, fed_means):
        vectors = ones * 1.3, ones, means if is_constant else fed_means, ones * 0.7
        return ops.fused_batch_norm(x, *vectors, is_training=False)[0]

    got, want = await on_onnx(normalized, means + sample((1, 4, 4, 16)), means)
    np.testing.assert_allclose(got, want, atol=2e-6)


@pytest.mark.parametrize("dtype", [dtypes.float32, dtypes.bfloat16], ids=str)
@pytest.mark.parametrize("shape", [(), (2, 1), (2, 3)], ids=str)
async def test_a_choice_keeps_the_sign_of_a_zero(dtype, shape):
    zeros = np.array([[-0.0, 0.0, -0.0]] * 2, dtype.dtype)
    constants = [np.array(each, dtype.dtype) for each in (-0.0, 0.0, 2, [1, 2, 3])]

    def choices(condition, x, y):
        pairs = [(x, y), *((x, each) for each in constants), *((each, x) for each in constants)]
        return ops.pack([ops.select(condition, *pair) for pair in pairs])

    for first in (False, True):
        condition = np.resize([first, not first], shape)
        assert_identical(*await on_onnx(choices, condition, zeros, -zeros))


@pytest.mark.parametrize("op", [ops.expm1, ops.log1p, lambda x: ops.matrix_band_part(x, 0, -1)])
async def test_functions_that_choose_keep_the_sign_of_a_zero(op):
    assert_identical(*await on_onnx(op, np.float32([[-0.0, 0.0], [-0.0, -0.0]])))


@pytest.mark.parametrize("half", HALVES, ids=str)
async def test_a_cast_to_a_half_type_rounds_exactly(half):
    ties = [1 + 2**-11, 1 + 3 * 2**-11, 1 + 2**-8, 1 + 3 * 2**-8, 2**-25, 3 * 2**-25, 65519, 65520]
    values = np.float32([*magnitudes(np.float32), *ties, 1e-40])
    assert_identical(*await on_onnx(lambda x: ops.cast(ops.cast(x, half), "float32"), values))


@pytest.mark.parametrize("half", HALVES, ids=str)
@pytest.mark.parametrize(
    "function",
    [
        ops.floor_div,
        lambda x, y: ops.floor(x / y),
        lambda x, y: ops.cast(x / y, "int32"),
        lambda x, y: ops.equal(x + y, x),
        lambda x, y: x * x,  # which overflows in float16
    ],
)
async def test_half_types_are_rounded_where_a_result_jumps(half, function):
    x, y = sample((2000,), half, 1, 400), sample((2000,), half, 0.05, 2)
    assert_identical(*await on_onnx(function, x, y))


@pytest.fixture(params=["blocked", "plain"])
def layout(request, monkeypatch):
    if request.param == "plain":
        monkeypatch.setattr(loaded_region, "block_size", lambda: 1)


@pytest.mark.usefixtures("layout")
@pytest.mark.parametrize(
    "activation",
    [ops.relu, ops.relu6, ops.leaky_relu, ops.tanh, lambda x: ops.relu6(x + 3.0) / 6.0],
)
async def test_a_fused_activation_keeps_nan_and_infinities(activation):
    def layers(x):
        convolved = ops.conv2d(x, sample((1, 1, 16, 32)), **WINDOW)
        product = ops.reshape(x, [-1, 16]) @ sample((16, 32)) + sample((32,))
        return ops.pack([ops.reshape(activation(convolved), [-1, 32]), activation(product)])

    images = sample((1, 3, 5, 16))
    images[0, :, 2, 7] = np.nan, np.inf, -np.inf
    np.testing.assert_allclose(*await on_onnx(layers, images), rtol=1e-5, atol=1e-5)


async def test_an_infinity_within_a_network_does_not_spread_through_a_blocks_filling():
    def network(x):
        x = ops.exp(ops.conv2d(x, np.ones((1, 1, 16, 16), np.float32), **WINDOW))
        x = ops.relu6(ops.conv2d(x, np.ones((1, 1, 16, 20), np.float32), **WINDOW))
        return ops.conv2d(x, np.ones((1, 1, 20, 16), np.float32), **WINDOW)

    got, _, _ = await run_both(network, np.full((1, 2, 2, 16), 10, np.float32))
    assert (got == 6 * 20).all()
