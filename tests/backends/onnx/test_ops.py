"""The rows of `ops/cases` on the `onnxruntime` backend, and the corners where ONNX differs."""

import math
from dataclasses import replace

import numpy as np
import pytest

import asyncgraph as ag
from asyncgraph.backends.onnx.table import TRANSLATIONS
from asyncgraph.graph.registry import OPS
from tests.ops.cases import (
    all_cases,
    assert_same,
    build_case,
    by_op,
    case,
    naming,
    run_case,
    sample,
)
from tests.support.onnx.runs import Watched, registered, run_watched
from tests.support.sweeps import sampled

pytestmark = pytest.mark.one_loop

KNOWLEDGE = ("shapes", "batch", "ranks")
NAN, INF = math.nan, math.inf
ODD = np.array([NAN, INF, -INF, 0, -0.0, 1, -1, 0.5, -2.5, 1e-9, -1e-9, 30, -30, 200], np.float32)
# Padding and strides in every relation to the window, and enough channels for blocked kernels.
IMAGES = sample((2, 7, 10, 16))
WINDOWS = [
    {"strides": (1, *steps, 1), "padding": padding}
    for steps in [(1, 1), (2, 3), (4, 4)]
    for padding in ("SAME", "VALID")
]


def flat(inputs):
    return [each for given in inputs for each in (given if isinstance(given, list) else [given])]


def takes_any_dtype(row):
    return OPS[row.op].elements.name == "MOVED" or "Space" in row.op


def as_float32(row):
    """Many rows move integers about, which not all of ONNX Runtime's kernels take."""
    first = OPS[row.op].outputs[0].type_attr

    def converted(value):
        return [converted(each) for each in value] if isinstance(value, list) else np.float32(value)

    pairs = zip(OPS[row.op].inputs, row.inputs, strict=True)
    inputs = [converted(value) if arg.type_attr == first else value for arg, value in pairs]
    return replace(row, inputs=inputs, expect=None)


def transposed(filter_shape, channels, **attrs):
    """The gradient for an input of `IMAGES`' size, with so many channels."""
    with ag.Graph():
        images = ag.ops.placeholder("float32", (2, 7, 10, channels))
        shape = ag.ops.conv2d(images, sample(filter_shape), **attrs).shape
    sizes = list(images.shape)
    return case("Conv2DBackpropInput", sizes, sample(filter_shape), sample(shape), **attrs)


SHARED = [row for row in all_cases() if row.op in TRANSLATIONS]
OWN = [
    *(case("Conv2D", IMAGES, sample((3, 2, 16, 16)) / 9, **window) for window in WINDOWS),
    *(case("Conv2D", IMAGES, sample((1, 1, 16, 32)) / 9, **window) for window in WINDOWS),
    *(case("DepthwiseConv2dNative", IMAGES, sample((3, 2, 16, 1)), **each) for each in WINDOWS),
    *(case(op, IMAGES, ksize=(1, 3, 2, 1), **w) for op in ("MaxPool", "AvgPool") for w in WINDOWS),
    *(transposed((3, 2, 3, 2), 3, **window) for window in WINDOWS),
    *(transposed((2, 2, 2, 4), 4, **window) for window in WINDOWS),
    *(
        case(op, IMAGES, size, **{option: True} if option else {})
        for op in ("ResizeBilinear", "ResizeNearestNeighbor")
        for size in ([14, 40], [21, 3], [1, 1])
        for option in (None, "align_corners", "half_pixel_centers")
    ),
    case("Einsum", [sample((2, 3, 4)), sample((4, 5, 6))], equation="abc,cde->abde"),
    case("Einsum", [sample((2, 3, 4, 5)), sample((4, 5, 6))], equation="abcd,cde->abe"),
    case("Einsum", [sample((2, 3, 4, 5)), sample((2, 6, 4, 5))], equation="btnh,bsnh->bnts"),
    case("Einsum", [sample((1, 3, 4, 5)), sample((2, 5))], equation="...ijk,...k->...ji"),
    case("Einsum", [sample((2, 3, 4, 5)), sample((1, 5))], equation="...ijk,...k->...ij"),
    case("Einsum", [sample((2, 3, 4))], equation="abc->ca"),
    case("BatchMatMulV3", sample((2, 3, 4)), sample((4, 2)), Tout="float32"),
    case("ShapeN", [sample((2, 3)), sample((4,))]),
    *(case(op, sample((2, 3))) for op in ("Sinh", "Cosh")),
    *(case(op, [7, -7, 6, -(2**31)], [2, 2, 3, 3]) for op in ("FloorMod", "TruncateMod")),
    *(case(op, [7, -7, 6, -(2**31)], [2, 2, 3, 3]) for op in ("FloorDiv", "TruncateDiv")),
    case("Add", sample((2, 3)), sample((3,))),
    *(
        as_float32(row)
        for row in SHARED
        if takes_any_dtype(row) and not row.fails and flat(row.inputs)[-1].dtype.kind in "iu"
        if all(value.dtype.kind in "iu" for value in flat(row.inputs))
    ),
]
UNARY = [
    op
    for op in TRANSLATIONS
    if len(OPS[op].inputs) == 1
    and any(row.op == op and not row.attrs for row in SHARED)
    and op not in ("LogicalNot", "LRN")
    and not OPS[op].takes_lists
]
BINARY = "AddV2 Sub Mul RealDiv Pow Maximum Minimum FloorDiv DivNoNan MulNoNan Less Equal NotEqual"
ODD_IMAGES = np.resize(ODD, (1, 6, 5, 16))
CORNERS = [
    *(case(op, np.resize(ODD, (5, len(ODD)))) for op in UNARY),
    *(case(op, ODD[:, None], ODD) for op in BINARY.split()),
    *(case(op, ODD, np.float32(y)) for op in BINARY.split() for y in (NAN, 0, 1.5, 2, 3)),
    *(case(op, np.float32(x), ODD) for op in BINARY.split() for x in (NAN, 0)),
    case("ClipByValue", ODD, -1.0, 1.0),
    case("SelectV2", ODD > 0, ODD, ODD[::-1]),
    *(
        case(op, np.float32(row), 0)
        for op in ("Max", "Min", "ArgMax", "ArgMin", "Sum", "Mean", "Prod")
        for row in ([1, NAN, 3], [NAN, 1], [1, NAN], [-INF, -INF], [INF, INF], [NAN, NAN], [2, 2])
    ),
    *(
        case(op, np.float32([[-INF, 0, 1], [-INF] * 3, [-200, 0, 0]]))
        for op in ("Softmax", "LogSoftmax")
    ),
    *(case(op, ODD_IMAGES, ksize=(1, 2, 2, 1), **WINDOWS[0]) for op in ("MaxPool", "AvgPool")),
    case("MaxPool", np.full((1, 2, 2, 1), -INF, np.float32), ksize=(1, 2, 2, 1), **WINDOWS[1]),
    case("ResizeBilinear", ODD_IMAGES, [12, 10]),
    *(case("Cast", ODD, DstT=dtype) for dtype in ("bool", "float64", "int32", "uint8")),
    case("Cast", [300, -1, 2**31 - 1], DstT="uint8"),
    *(case(op, [2**31 - 1, 5], 0) for op in ("Sum", "Prod", "Cumsum")),
    *(case(op, np.int64([2**60 + 1, 2]), 0) for op in ("Sum", "Prod", "Max", "Min", "ArgMax")),
    *(
        case(op, np.int64([2**60 + 1, 2**31, -(2**40)]), np.int64(7))
        for op in ("Maximum", "Minimum")
    ),
    *(case(op, np.int64([2**60 + 1, -(2**31) - 1]), np.int64(7)) for op in ("FloorMod", "Div")),
    *(case(op, [7, -7, -(2**31)], [-2, -2, -1]) for op in ("Div", "FloorDiv", "Mod", "FloorMod")),
    case("Range", np.int64(2**60), np.int64(2**60 + 3), np.int64(1)),
    case("OneHot", [-1, 0, 3], 3, 1.0, 0.0),
    case("Reshape", np.zeros((2, 0), np.float32), [0, 2]),
]


async def check(row, knowledge, reference):
    results, backend = await run_watched(*build_case(row, knowledge))
    for got, want in zip(results, reference, strict=True):
        assert_same(got, want)
    return backend


def is_a_corner(row, reference):
    """Whether it has values that the manual says are left to NumPy."""
    values = [np.asarray(value) for value in (*flat(row.inputs), *reference)]
    if any(not value.size for value in values):
        return True
    if row.op in ("Div", "TruncateDiv", "FloorDiv", "Mod", "TruncateMod", "FloorMod"):
        return values[1].dtype.kind == "i" and (values[1] <= 0).any()
    if row.op in ("Sum", "Prod"):
        return values[0].dtype.kind == "i" and abs(values[0].astype(float)).sum() >= 2**31
    if row.op == "Range":
        return max(abs(int(each)) for each in values[:2]) >= 2**52
    if row.op in ("Max", "Min", "MaxPool", "MaxPool3D", "ResizeBilinear"):
        return not np.isfinite(values[0]).all()
    return False


def hides_its_groups(row, knowledge):
    """A convolution is taken to have one group if nothing tells how many channels it gets."""
    return knowledge == "ranks" and row.op.startswith("Conv")


SAMPLE = [
    row for rows in by_op(it for it in SHARED if not it.fails).values() for row in sampled(rows, 8)
]
GOOD = by_op([*SAMPLE, *OWN])
BAD = by_op(row for row in SHARED if row.fails)
# They are bypassed or folded when they stand alone.
ONLY_IN_GRAPHS = {"Identity", "IdentityN", "StopGradient", "NoOp", "Rank", "_Recurrence"}


@pytest.mark.parametrize("op", sorted(TRANSLATIONS.keys() - ONLY_IN_GRAPHS))
async def test_what_it_accepts_runs_there_and_gives_the_same(op):
    runs_there = 0
    for turn, row in enumerate(GOOD[op]):
        _, reference = await run_case(row, "shapes", optimize=False)
        for knowledge in sampled(KNOWLEDGE, 1, turn) if runs_there else KNOWLEDGE:
            with naming(row, knowledge):
                backend = await check(row, knowledge, reference)
                runs_there += backend.ran_all
                if backend.used_numpy:
                    assert is_a_corner(row, reference) or hides_its_groups(row, knowledge)
    assert runs_there


@pytest.mark.parametrize("op", BAD)
async def test_bad_input_is_refused_in_our_words(op):
    for turn, row in enumerate(BAD[op]):
        for knowledge in sampled(KNOWLEDGE, 1, turn):
            with naming(row, knowledge), pytest.raises(row.expect, match=op):
                await run_watched(*build_case(row, knowledge))


@pytest.mark.parametrize("op", by_op(CORNERS))
async def test_corners_are_as_on_numpy(op):
    for turn, row in enumerate(by_op(CORNERS)[op]):
        _, reference = await run_case(row, "shapes", optimize=False)
        for knowledge in sampled(("batch", "shapes"), 1, turn):
            with naming(row, knowledge):
                await check(row, knowledge, reference)


@pytest.mark.parametrize(
    ("op", "values", "exact"),
    [
        ("Sigmoid", np.linspace(-80, 10, 50), lambda x: 1 / (1 + math.exp(-x))),
        ("Erfc", np.linspace(-4, 9, 200), math.erfc),
        ("Log1p", np.logspace(-30, 3, 100), math.log1p),
        ("Expm1", -np.logspace(-30, 1, 100), math.expm1),
    ],
)
async def test_small_results_keep_their_digits(op, values, exact):
    values = values.astype(np.float32)
    (got,), backend = await run_watched(*build_case(case(op, values), "batch"))
    assert backend.ran_all
    np.testing.assert_allclose(got, list(map(exact, values.tolist())), rtol=1e-5)


async def test_ops_that_pass_tensors_on_do_not_split_a_region():
    with ag.Graph() as graph:
        x = ag.ops.placeholder("float32", [None], name="x")
        passed, _ = ag.ops.identity_n([ag.ops.stop_gradient(ag.ops.identity(-x)), x])
        ag.ops.add(passed, ag.ops.cast(ag.ops.rank(x), DstT="float32"), name="y")
    fused = ag.passes.fuse_for_backend(graph, "onnxruntime", inputs=["x"], outputs=["y"])
    with registered(Watched()) as backend:
        async with ag.Session(fused) as session:
            assert (await session.run("y:0", {"x:0": [1, 2]})).tolist() == [0, -1]
    assert list(fused.nodes) == ["x", "fused/0", "y"]
    assert len(backend.callees) == 1
    assert not backend.used_numpy


async def on_onnx(build, value):
    with ag.Graph() as graph:
        x = ag.ops.placeholder(value.dtype, value.shape)
        y = build(x)
    result, backend = await run_watched(graph, y, {x: value})
    return result, backend.ran_all


@pytest.mark.parametrize(("op", "expected"), [("reduce_mean", 0.1), ("reduce_sum", 0.1 * 2**20)])
async def test_a_long_sum_does_not_drift(op, expected):
    value = np.full((1, 1024, 1024, 1), 0.1, np.float32)
    result, ran_all = await on_onnx(lambda x: getattr(ag.ops, op)(x, [1, 2]), value)
    assert ran_all
    np.testing.assert_allclose(result, [[expected]], 1e-6)


async def test_a_product_of_small_probabilities_keeps_its_digits():
    def build(x):
        return ag.ops.log(ag.ops.sigmoid(x) * ag.ops.sigmoid(-x))

    result, ran_all = await on_onnx(build, np.float32([-20, -15]))
    assert ran_all
    np.testing.assert_allclose(result, [-20, -15], 1e-6)


async def test_log_softmax_keeps_a_nan_in_float64():
    result, _ = await on_onnx(ag.ops.log_softmax, np.array([[NAN, 1.0, 2.0]]))
    assert np.isnan(result).all()


async def test_two_clips_in_float64_do_not_lose_the_region():
    result, ran_all = await on_onnx(lambda x: ag.ops.relu6(ag.ops.relu(x)), np.array([-1.0, 7.0]))
    assert ran_all
    assert result.tolist() == [0, 6]
