"""What the rows of `ops/cases` cannot show: relative accuracy, messages, and what is logged."""

import logging
import math

import numpy as np
import pytest

import asyncgraph as ag
from asyncgraph import ops
from tests.ops.cases import case, run_case, sample

pytestmark = pytest.mark.one_loop


async def result_of(op, *inputs, **attrs):
    _, (value,) = await run_case(case(op, *inputs, **attrs))
    return value


@pytest.mark.parametrize(("dtype", "end"), [("float32", 9), ("float64", 26)])
async def test_erf_and_erfc_keep_their_digits_near_zero_and_in_the_tail(dtype, end):
    x = np.concatenate([np.linspace(-end, end, 50_001), np.geomspace(1e-30, 1, 99)]).astype(dtype)
    eps = np.finfo(dtype).eps
    # Rounding `x` itself moves `erfc` by about `x * x` times as much.
    for op, exact, ulps in (("Erf", math.erf, 4), ("Erfc", math.erfc, 8 + x * x)):
        want = np.array([exact(each) for each in x.tolist()])
        assert (np.abs(await result_of(op, x) - want) <= ulps * eps * np.abs(want)).all(), op


@pytest.mark.parametrize("dtype", ["float32", "float64"])
async def test_erf_reaches_one_and_never_passes_it(dtype):
    values = await result_of("Erf", np.append(np.linspace(0, 7, 10_000), np.inf).astype(dtype))
    assert values.max() == values[-1] == 1


async def test_zeta_far_below_zero_does_not_add_up_every_term():
    value = await result_of("Zeta", np.float64(2), np.float64(0.5 - 2**50))
    assert value == pytest.approx(math.pi**2)


@pytest.mark.parametrize("op", ["TruncateDiv", "TruncateMod"])
async def test_truncating_division_by_zero_fails_like_the_others(op):
    with pytest.raises(ag.errors.InvalidArgumentError, match="divides an integer by zero"):
        await result_of(op, [1, 2], [1, 0])


async def test_einsum_refuses_a_label_that_no_input_has():
    with pytest.raises(ag.errors.InvalidArgumentError, match="has 'j' in the output"):
        await result_of("Einsum", [[1, 2]], equation="i->j")


async def test_least_squares_without_equations_gives_zeros():
    solution = await result_of("MatrixSolveLs", np.ones((0, 2)), np.ones((0, 1)), np.float64(0))
    assert solution.tolist() == [[0], [0]]


async def test_next_after_moves_by_one_bit():
    moved = await result_of("NextAfter", 1.0, [2.0, 0.0])
    assert moved.tolist() == [1 + 2**-23, 1 - 2**-24]


def test_a_part_of_a_complex_number_is_not_narrowed_by_default():
    with ag.Graph(), pytest.raises(ag.errors.InvalidArgumentError, match="float64 as 'Tout'"):
        ops.real(np.complex128(1))


async def test_check_numerics_says_what_it_found():
    with pytest.raises(ag.errors.InvalidArgumentError, match="found -Inf and NaN: the loss"):
        await result_of("CheckNumerics", [np.nan, 1, -np.inf], message="the loss")


def test_einsum_knows_the_sizes_that_either_input_shows():
    with ag.Graph():
        unknown, weights = ops.placeholder("float32", None), ops.placeholder("float32", (None, 5))
        batch = ops.placeholder("float32", (7, None, 3))
        assert ops.einsum([unknown, weights], equation="abc,cd->abd").shape == (None, None, 5)
        assert ops.einsum([unknown, weights], equation="...c,cd->...d").shape is None
        assert ops.einsum([batch, weights], equation="...c,cd->c...d").shape == (3, 7, None, 5)


async def test_print_logs_its_first_few_runs(caplog, optimize):
    with ag.Graph() as graph:
        x = ops.placeholder("int32", (None,))
        y = ops.print_(x, [x, "%s"], message="x: ", first_n=2, summarize=2)
    async with ag.Session(graph, optimize=optimize) as session:
        for start in range(3):
            assert (await session.run(y, {x: [start, 5, 6]})).tolist() == [start, 5, 6]
    assert caplog.messages == ["x: [0 5...][%s]", "x: [1 5...][%s]"]


async def test_print_string_logs_harmless_text_and_writes_no_file(caplog, optimize, tmp_path):
    with ag.Graph() as graph:
        to_file = ops.print_string(b"a\n\x1b[2J\xff", output_stream=f"file://{tmp_path}/out")
        as_error = ops.print_string("b", output_stream="log(error)", end="!")
        with pytest.raises(ag.errors.InvalidArgumentError, match="has no stream 'printer'"):
            ops.print_string("c", output_stream="printer")
    async with ag.Session(graph, optimize=optimize) as session:
        await session.run(to_file)
        await session.run(as_error)
    assert caplog.record_tuples == [
        ("asyncgraph.print", logging.WARNING, "a\n\N{REPLACEMENT CHARACTER}[2J\\xff"),
        ("asyncgraph.print", logging.ERROR, "b!"),
    ]
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize("knowledge", ["shapes", "values"])
async def test_a_half_power_of_minus_zero_is_plus_zero(knowledge):
    _, (roots,) = await run_case(case("Pow", [-0.0, -0.0], 0.5), knowledge)
    assert not np.signbit(roots).any()


async def test_a_constant_half_power_is_no_square_root_in_generated_code():
    with ag.Graph() as graph:
        x = ops.placeholder("float32", [2])
        roots = x**0.5
    async with ag.Session(graph) as session:
        assert (await session.run(roots, {x: [-np.inf, 4]})).tolist() == [np.inf, 2]


TERMS = 200_003
TENTHS = np.full((TERMS, 2), 0.1, np.float32)
ONE_SEGMENT = np.zeros(TERMS, np.int32)
WHOLE_IMAGE = {"ksize": [1, TERMS, 1, 1], "strides": [1, 1, 1, 1], "padding": "VALID"}


@pytest.mark.parametrize(
    ("row", "want"),
    [
        (case("Sum", TENTHS, 0), TERMS / 10),
        (case("Sum", TENTHS.T, -1), TERMS / 10),
        (case("Sum", TENTHS.astype(np.complex64), 0), TERMS / 10),
        (case("Mean", TENTHS[None, :, None], [1, 2]), 0.1),
        (case("EuclideanNorm", TENTHS, 0), math.sqrt(TERMS) / 10),
        (case("Einsum", [TENTHS], equation="ij->j"), TERMS / 10),
        (case("BiasAddGrad", TENTHS), TERMS / 10),
        (case("AvgPool", TENTHS[None, :, None], **WHOLE_IMAGE), 0.1),
        (case("SegmentSum", TENTHS, ONE_SEGMENT), TERMS / 10),
        (case("SparseSegmentMean", TENTHS[:1], ONE_SEGMENT, ONE_SEGMENT), 0.1),
    ],
    ids=str,
)
async def test_long_sums_do_not_drift(row, want):
    _, (value,) = await run_case(row, optimize=False)
    np.testing.assert_allclose(value, want, rtol=5e-6)


@pytest.mark.parametrize("keep_dims", [False, True])
@pytest.mark.parametrize("axes", [(1,), (0, 1), (-2, 2), (2, 0, 1)])
async def test_a_sum_in_parts_counts_each_term_once(axes, keep_dims):
    whole_numbers = sample((2, 40_001, 3), "int32").astype(np.float32)[:, ::-1]
    value = await result_of("Sum", whole_numbers, axes, keep_dims=keep_dims)
    np.testing.assert_array_equal(value, whole_numbers.sum(axes, keepdims=keep_dims), strict=True)
