"""`max_run_bytes`, and runs that share a budget."""

import asyncio
import contextlib
import gc
import io
import tracemalloc

import numpy as np
import pytest
from PIL import Image

import asyncgraph as ag
from asyncgraph import errors, ops
from asyncgraph.runtime.memory_budget import MemoryBudget
from asyncgraph.session.session import resources_of
from tests.support.memory_models import MIB, growing, ones, total
from tests.support.probes import Blocker, call_heavy, until

pytestmark = pytest.mark.one_loop


def graph_of(build):
    with ag.Graph() as graph:
        ops.identity(build(ops.placeholder("int32", [], name="n")), name="y")
    return graph


def run(session, n, **options):
    return asyncio.create_task(session.run("y:0", {"n:0": n}, **options))


def too_large(limit):
    return pytest.raises(errors.ResourceExhaustedError, match=rf"is {limit} MiB \(max_run_bytes\)")


@contextlib.contextmanager
def traced():
    tracemalloc.start()
    try:
        yield tracemalloc.get_traced_memory
    finally:
        tracemalloc.stop()


def pair(n):
    return ops.pack([n, n])


def attention(n):
    x = ops.fill(ops.pack([n, 16]), 0.5)
    return ops.softmax(ops.matmul(x, x, transpose_b=True)) @ x


def padded_rows(n):
    """One long row, and many empty ones."""
    splits = ops.minimum(ops.range(0, n * n, n), n)
    values = ops.fill(ops.reshape(n, [1]), 1.0)
    return ops.ragged_tensor_to_tensor(-1, values, 0.0, [splits], ["ROW_SPLITS"])


def stacked_list(n):
    shape = ops.reshape(n, [1])
    return ops.tensor_list_stack(ops.tensor_list_reserve(shape, n, "float32"), -1, "float32")


def in_a_loop(n):
    turn = lambda i, x: (i + 1, x + total(ones(n // 100 * i)))  # noqa: E731
    return ops.while_loop(lambda i, x: i < 2, turn, (ops.constant(0), ops.constant(0.0)))[1]


@pytest.mark.parametrize("options", [{"optimize": False}, {"backend": "python"}, {}], ids=str)
@pytest.mark.parametrize(
    "build",
    [
        lambda n: ops.fill(pair(n), 1.0),
        lambda n: ops.tile([[1.0]], pair(n)),
        lambda n: ops.one_hot(ops.range(0, n, 1), n, 1.0, 0.0),
        lambda n: ops.range(0, n * n, 1),
        lambda n: ops.resize_bilinear(np.ones((1, 2, 2, 1), np.float32), pair(n)),
        attention,
        in_a_loop,
        lambda n: ops.segment_sum([1.0], ops.reshape(n * n, [1])),
        lambda n: ops.ragged_range(0, n * n // 4, 1)[1],
        padded_rows,
        stacked_list,
    ],
)
async def test_a_run_is_refused_before_it_allocates(build, options):
    async with ag.Session(graph_of(build), max_run_bytes=16 * MIB, **options) as session:
        await run(session, 600)
        with traced() as memory, too_large(16) as raised:
            try:
                await run(session, 5000)
            finally:
                _, peak = memory()
        assert peak < 8 * MIB
        assert raised.value.node is not None


@pytest.mark.parametrize("rows", [None, 2000], ids=["open", "static"])
@pytest.mark.parametrize("backend", ["python", "onnxruntime"])
async def test_the_sizes_of_inputs_count_on_each_engine(backend, rows):
    with ag.Graph() as graph:
        x = ops.placeholder("float32", [rows, 16])
        y = ops.softmax(ops.matmul(x, x, transpose_b=True)) @ x
    feeds = {x: np.ones((2000, 16))}
    async with ag.Session(graph, backend=backend, max_run_bytes=16 * MIB) as session:
        with too_large(16):
            await session.run(y, feeds)
    async with ag.Session(graph, backend=backend, max_run_bytes=64 * MIB) as session:
        np.testing.assert_allclose(await session.run(y, feeds), 1, 1e-4)


async def test_an_image_counts_for_the_size_that_it_declares(optimize):
    file = io.BytesIO()
    Image.new("1", (2000, 2000)).save(file, "PNG")
    with ag.Graph() as graph:
        data = ops.placeholder("string", [])
        image = ops.decode_png(data, channels=3)
    async with ag.Session(graph, optimize=optimize, max_run_bytes=8 * MIB) as session:
        with too_large(8):
            await session.run(image, {data: file.getvalue()})


async def test_the_peak_counts_and_not_the_sum(optimize):
    def chain(n):
        x = ones(n)
        for _ in range(10):
            x = ops.cumsum(x, 0) * 0.0
        return total(x)

    options = {"optimize": optimize, "backend": "python", "max_run_bytes": 5 * MIB}
    async with ag.Session(graph_of(chain), **options) as session:
        assert await run(session, 2) == 0
        with too_large(5):
            await run(session, 3)


@pytest.mark.parametrize("pause", [ops.identity, lambda x: ops.call(abs, x, dtype="float32")])
async def test_tensors_that_earlier_work_left_count_too(optimize, pause):
    graph = graph_of(lambda n: growing(pause, n, n))
    async with ag.Session(graph, optimize=optimize, max_run_bytes=9 * MIB) as session:
        assert await run(session, 4) == MIB + 1
        with too_large(9):
            await run(session, 5)


async def test_a_loop_counts_what_its_turns_have_left(optimize):
    def collect(n):
        def turn(i, items):
            return i + 1, ops.tensor_list_push_back(items, ones(n) + ops.cast(i, "float32"))

        empty = ops.empty_tensor_list(-1, -1, element_dtype="float32")
        return ops.tensor_list_length(ops.while_loop(lambda i, _: i < 8, turn, (0, empty))[1])

    async with ag.Session(graph_of(collect), optimize=optimize, max_run_bytes=20 * MIB) as session:
        assert await run(session, 1) == 8
        with too_large(20):
            await run(session, 3)


async def test_a_refused_run_frees_its_tensors_without_the_garbage_collector(optimize):
    graph = graph_of(lambda n: growing(ops.identity, n, n))
    async with ag.Session(graph, optimize=optimize, max_run_bytes=20 * MIB) as session:
        await run(session, 1)
        gc.disable()
        try:
            with traced() as memory:
                with too_large(20):
                    await run(session, 16)
                await until(lambda: memory()[0] < MIB)
        finally:
            gc.enable()


def test_a_blocking_session_takes_the_limit_and_has_none_by_default():
    graph = graph_of(lambda n: total(ones(n)))
    with ag.BlockingSession(graph, max_run_bytes=2 * MIB) as session, too_large(2):
        session.run("y:0", {"n:0": 4})
    with ag.BlockingSession(graph) as session:
        assert session.run("y:0", {"n:0": 4}) == MIB
    with pytest.raises(errors.InvalidArgumentError, match="max_run_bytes"):
        ag.Session(graph, max_run_bytes=0)


@pytest.fixture
def budget():
    """Another run holds 10 MiB of the 14 that large ones may have."""
    budget = MemoryBudget(16 * MIB)
    assert budget.take("other", 10 * MIB)
    return budget


def sharing(budget, build, **options):
    session = ag.Session(graph_of(build), **options)
    resources_of(session).bound_memory(None, budget)
    return session


async def test_a_run_that_holds_nothing_waits_its_turn(budget, optimize):
    async with sharing(budget, lambda n: total(ones(n)), optimize=optimize) as session:
        waiting = run(session, 8)
        await until(lambda: budget.waiting)
        with too_large(14):
            await run(session, 15)
        budget.leave("other")
        assert await waiting == 2 * MIB
    assert budget.held == 0


async def test_a_wait_for_memory_ends_with_the_run(budget, optimize):
    async with sharing(budget, lambda n: total(ones(n)), optimize=optimize) as session:
        await run(session, 1)
        with pytest.raises(errors.DeadlineExceededError, match="waits for 8 MiB of memory"):
            await run(session, 8, timeout=0.05)
        waiting = run(session, 8)
        await until(lambda: budget.waiting)
        waiting.cancel()
        await asyncio.wait([waiting])
        assert (budget.held, budget.waiting) == (10 * MIB, 0)


async def test_a_run_with_effects_that_holds_memory_is_refused_more(budget, optimize):
    calls = []

    def pause(x):
        return ops.call(lambda x: calls.append(x) or x, x, dtype="float32")

    async with sharing(budget, lambda n: growing(pause, n, 2 * n), optimize=optimize) as session:
        with pytest.raises(errors.ResourceExhaustedError, match="which other runs hold"):
            await run(session, 2)
    assert (len(calls), budget.held) == (1, 10 * MIB)


def after_testing_a_variable(x):
    is_set = ops.var_is_initialized_op(ops.var_handle_op(dtype="float32", shape=[]))
    with x.graph.control_dependencies([is_set]):
        return ops.identity(x)


@pytest.mark.parametrize("pause", [ops.identity, after_testing_a_variable])
async def test_a_run_without_effects_gives_back_what_it_holds_and_starts_over(
    budget, optimize, pause
):
    build = lambda n: growing(pause, n, 2 * n)  # noqa: E731
    async with sharing(budget, build, optimize=optimize) as session:
        waiting = run(session, 2)
        await until(lambda: budget.waiting)
        assert budget.held == 10 * MIB
        budget.leave("other")
        assert await waiting == MIB + 1
    assert budget.held == 0


async def test_an_abandoned_kernel_holds_its_memory_until_it_ends(optimize):
    budget, blocker = MemoryBudget(16 * MIB), Blocker()
    build = lambda n: call_heavy(blocker, ones(n))  # noqa: E731
    async with sharing(budget, build, optimize=optimize) as session:
        running = run(session, 2)
        await blocker.started.wait()
        running.cancel()
        await asyncio.wait([running])
        assert budget.held >= 2 * MIB
        blocker.release.set()
        await until(lambda: not budget.held)
