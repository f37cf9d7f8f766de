"""`ops.call`, `ag.op` and the blocking session."""

import asyncio
import contextvars
import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import anyio
import numpy as np
import pytest

import asyncgraph as ag
from asyncgraph import ops
from tests.support.probes import PATIENCE, Blocker, Waiter, other_tasks, turns, until
from tests.support.stopping import by_task_cancel, every_way_to_stop

SCALAR = {"dtype": "int32", "shape": []}


async def run(graph, optimize, *arguments, **keywords):
    async with ag.Session(graph, optimize=optimize) as session:
        return await session.run(*arguments, **keywords)


def as_async(function):
    async def wrapper(*arguments):
        await asyncio.sleep(0)
        return function(*arguments)

    return wrapper


both_kinds = pytest.mark.parametrize(
    "kind", [as_async, lambda function: function], ids=["async", "def"]
)


@both_kinds
async def test_tensors_and_python_objects_pass_between_functions(optimize, kind):
    with ag.Graph() as graph:
        user = ops.placeholder("string", [])
        record = ops.call(kind(lambda name: {"name": name, "scores": [1, 2]}), user)
        scores, nothing = ops.call(
            kind(lambda record: (record["scores"], None)),
            record,
            dtype=["float32", None],
            shape=[[2], []],
        )
    assert scores.shape == (2,)
    got = await run(graph, optimize, [record, scores * 2, nothing], {user: "ada"})
    assert got[0] == {"name": b"ada", "scores": [1, 2]}
    assert (got[1].dtype, got[1].tolist(), got[2]) == (np.float32, [2, 4], None)


async def test_an_async_function_has_its_own_task_from_its_first_line(optimize):
    caller = asyncio.current_task()

    async def lookup():
        assert asyncio.current_task() is not caller
        with anyio.move_on_after(0):
            await asyncio.Event().wait()
        with pytest.raises(TimeoutError):
            async with asyncio.timeout(0):
                await asyncio.Event().wait()
        return 1

    with ag.Graph() as graph:
        y = ops.call(lookup, **SCALAR)
    assert await run(graph, optimize, y) == 1


@both_kinds
async def test_a_function_sees_the_callers_context_and_numpy_settings(optimize, kind):
    user = contextvars.ContextVar("user")
    with ag.Graph() as graph:
        y = ops.call(
            kind(lambda _: (user.get(), np.geterr()["over"])),
            ops.call(kind(lambda: user.set("other"))),
        )
    user.set("ada")
    with np.errstate(over="raise"):
        assert await run(graph, optimize, y) == ("ada", "raise")


@both_kinds
async def test_a_function_can_change_neither_its_inputs_nor_what_it_has_returned(optimize, kind):
    buffer = np.zeros(2, np.float32)

    def reuse(x):
        assert not x.flags.writeable
        buffer[:] = x + 1
        return buffer

    with ag.Graph() as graph:
        x = ops.placeholder("float32")
        first = ops.call(kind(reuse), x * 1, dtype="float32")
        second = ops.call(kind(reuse), first, dtype="float32")
    assert np.array(await run(graph, optimize, [first, second], {x: [0, 0]})).tolist() == [
        [1, 1],
        [2, 2],
    ]


@both_kinds
@pytest.mark.parametrize(
    ("error", "expected"),
    [
        (KeyError("boom"), ag.errors.UnknownError),
        (TimeoutError("its own"), ag.errors.UnknownError),
        (SystemExit(3), ag.errors.UnknownError),
        (asyncio.CancelledError(), ag.errors.UnknownError),
        (ag.errors.OutOfRangeError("no more"), ag.errors.OutOfRangeError),
        (ag.errors.NotFoundError("from another run", node="elsewhere"), ag.errors.NotFoundError),
    ],
    ids=repr,
)
async def test_the_users_exception_is_the_cause_and_stops_the_siblings(
    optimize, kind, error, expected
):
    waiter = Waiter()

    def fail(_):
        raise error

    with ag.Graph() as graph:
        fetches = [
            ops.call(waiter, 1),
            ops.call(kind(fail), ops.call(waiter.started.wait), timeout=PATIENCE, name="f"),
        ]
    with pytest.raises(expected) as raised:
        await run(graph, optimize, fetches)
    assert raised.value.node == "f"
    assert raised.value.__cause__ is error or isinstance(error, asyncio.CancelledError)
    assert waiter.cleaned_up


@pytest.mark.parametrize(
    ("options", "result", "cause"),
    [
        (SCALAR, [1], r"not int32\[\]: it has shape \[1\]"),
        (SCALAR, 1.5, "1.5 does not fit"),
        (SCALAR, None, "None is not a number"),
        ({"dtype": ["int32", "int32"]}, 1, "tuple of 2"),
    ],
)
async def test_a_result_that_is_not_as_declared_is_refused(options, result, cause):
    with ag.Graph() as graph:
        y = ops.call(lambda: result, name="f", **options)
    with pytest.raises(ag.errors.InvalidArgumentError, match=f"'f' .*{cause}"):
        await run(graph, True, y)


@pytest.mark.parametrize(
    ("function", "options"),
    [
        (3, {}),
        (asyncio.sleep, {"pool": "thread"}),
        (len, {"pool": "gpu"}),
        (len, {"limit": 0}),
        (len, {"timeout": -1}),
    ],
)
def test_bad_options_are_refused_as_the_node_is_built(function, options):
    with ag.Graph(), pytest.raises(ag.errors.InvalidArgumentError):
        ops.call(function, **options)


async def test_a_node_starts_as_soon_as_its_own_input_is_there(optimize):
    c_started = asyncio.Event()

    async def c(x):
        c_started.set()
        return x

    async def b():
        await c_started.wait()
        return 10

    with ag.Graph() as graph:
        a = ops.call(as_async(lambda: 1), **SCALAR)
        total = ops.call(b, **SCALAR) * 2 + ops.call(c, a * 2, **SCALAR)
    assert await run(graph, optimize, total, timeout=PATIENCE) == 22


@every_way_to_stop
async def test_a_stopped_run_cancels_async_functions_and_abandons_threads(optimize, stop):
    waiter, blocker = Waiter(), Blocker()
    with ag.Graph() as graph:
        variable = ops.variable("int32", [])
        init, other = ops.assign(variable, 0), ops.call(lambda: 5)
        fetches = [ops.call(waiter, 1), ops.assign(variable, ops.call(blocker, 1, **SCALAR))]
    async with ag.Session(graph, optimize=optimize, threads=1) as session:
        await session.run(init)
        await stop(session, fetches, blocker.started)
        assert waiter.cleaned_up
        assert not other_tasks()
        assert await session.run(other) == 5
        blocker.release.set()
        await until(lambda: session._resources.function_threads.is_idle)
        assert await session.run(variable) == 0


async def test_a_nodes_own_timeout(optimize):
    waiter = Waiter()
    with ag.Graph() as graph:
        y = ops.call(waiter, 1, timeout=0.01, name="slow")
    with pytest.raises(ag.errors.DeadlineExceededError, match=r"'slow' did not end within 0\.01 s"):
        await run(graph, optimize, y)
    assert waiter.cleaned_up


@pytest.mark.parametrize("in_lambda", [False, True])
async def test_the_limit_holds_across_runs(optimize, in_lambda):
    running = 0
    full, go_on = asyncio.Event(), asyncio.Event()

    async def lookup():
        nonlocal running
        running += 1
        try:
            assert running <= 3
            if running == 3:
                full.set()
            await go_on.wait()
        finally:
            running -= 1

    with ag.Graph() as graph:
        y = ops.call((lambda: lookup()) if in_lambda else lookup, limit=3)
    async with ag.Session(graph, optimize=optimize) as session, asyncio.timeout(PATIENCE):
        for _ in range(2):  # The second round shows that cancelling lost no place and made up none.
            runs = [asyncio.create_task(session.run(y)) for _ in range(30)]
            await full.wait()
            for each in runs[::2]:
                each.cancel()
                await turns(3)
            go_on.set()
            await asyncio.gather(*runs[1::2])
            await asyncio.wait(runs)
            go_on.clear()
            full.clear()


async def test_an_abandoned_thread_still_counts_against_the_limit():
    blocker = Blocker()
    with ag.Graph() as graph:
        y = ops.call(blocker, 1, limit=1)
    async with ag.Session(graph, threads=4) as session:
        await by_task_cancel(session, y, blocker.started)
        with pytest.raises(TimeoutError, match="waits for one of its 1 concurrent calls"):
            await session.run(y, timeout=0.05)
        blocker.release.set()
        assert await session.run(y) == 1


@pytest.mark.one_loop
async def test_a_closure_runs_in_a_process_and_a_crash_fails_only_its_run():
    offset = 2
    with ag.Graph() as graph:
        x = ops.placeholder("float32")
        y, pid = ops.call(
            lambda x: (x + offset, os.getpid()), x, dtype=["float32", None], pool="process"
        )
        crash = ops.call(lambda: os._exit(3), pool="process", name="crash")
    async with ag.Session(graph) as session:
        feeds = {x: np.ones(1_000_000)}
        results = await asyncio.gather(
            session.run(crash), session.run([y, pid], feeds), return_exceptions=True
        )
    assert isinstance(results[0], ag.errors.UnavailableError)
    assert results[0].node == "crash"
    assert (results[1][0] == 3).all()
    assert results[1][1] != os.getpid()


@pytest.mark.skipif(sys.platform == "win32", reason="needs a named pipe")
@pytest.mark.one_loop
async def test_a_cancelled_process_is_killed(tmp_path):
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)

    def hold_pipe_open():
        with open(pipe, "w"):
            threading.Event().wait()

    with ag.Graph() as graph:
        y = ops.call(hold_pipe_open, pool="process")
    async with ag.Session(graph) as session:
        running = asyncio.create_task(session.run(y))
        with await asyncio.to_thread(open, pipe) as reader:
            running.cancel()
            assert await asyncio.wait_for(asyncio.to_thread(reader.read), PATIENCE) == ""
        await asyncio.wait([running])


async def test_a_saved_graph_refers_to_a_registered_op_by_name(tmp_path, optimize):
    @ag.op("TestScale", dtype="float32", shape=[])
    async def scale(x, *, factor=1.0):
        return x * factor

    with ag.Graph() as graph:
        ops.add(scale(2.0, factor=3.0), scale(2.0), name="y")
        with pytest.raises(ag.errors.InvalidArgumentError, match="factr"):
            scale(1.0, factr=2.0)
    graph.save(tmp_path / "graph.pbtxt")
    assert await run(ag.load_graph(tmp_path / "graph.pbtxt"), optimize, "y:0") == 8


async def test_a_shape_with_no_dtype_and_a_forgotten_await_are_refused(optimize):
    async def forgetful():
        return asyncio.sleep(0)

    with ag.Graph() as graph:
        ops.call(forgetful, name="y")
        with pytest.raises(ag.errors.InvalidArgumentError, match="`shape` needs a `dtype`"):
            ops.call(len, shape=[2])
    with pytest.raises(ag.errors.InvalidArgumentError, match="`await` missing"):
        await run(graph, optimize, "y:0")


def test_no_file_holds_code_and_no_op_replaces_a_built_in_one(tmp_path):
    with ag.Graph() as graph:
        ops.call(len, name="f")
    with pytest.raises(ag.errors.UnimplementedError, match=r"'f' .* `ag\.op`"):
        graph.save(tmp_path / "graph.pb")
    with pytest.raises(ag.errors.AlreadyExistsError):
        ag.op("MatMul")(len)


def test_a_blocking_session_serves_threads():
    user = contextvars.ContextVar("user")
    with ag.Graph() as graph:
        x = ops.placeholder("int32", [])
        y = ops.call(as_async(lambda x: x + user.get()), x, **SCALAR)
        stuck = ops.call(asyncio.sleep, PATIENCE)

    def work(number):
        user.set(100 * number)
        return session.run(y, {x: number})

    before = set(threading.enumerate())
    with ag.BlockingSession(graph) as session, ThreadPoolExecutor(4) as threads:
        assert list(threads.map(work, range(8))) == [101 * number for number in range(8)]
        with pytest.raises(ag.errors.DeadlineExceededError):
            session.run(stuck, timeout=0.01)
    assert set(threading.enumerate()) <= before
    with pytest.raises(ag.errors.FailedPreconditionError, match="closed"):
        session.run(y, {x: 1})


def test_a_node_that_waits_for_its_own_blocking_session_fails_rather_than_hangs():
    async def reenter():
        return session.run(one)

    with ag.Graph() as graph:
        one, y = ops.constant(1), ops.call(reenter)
    with ag.BlockingSession(graph) as session, pytest.raises(ag.errors.FailedPreconditionError):
        session.run(y)


def test_a_stream_ends_with_its_queue_and_not_with_a_functions_error():
    def check(item):
        if item == 1:
            raise ag.errors.OutOfRangeError("is out of range")
        return item

    with ag.Graph() as graph:
        queue = ops.fifo_queue("int32", [])
        with graph.control_dependencies([ops.enqueue_many(queue, [0, 1, 2])]):
            fill = ops.queue_close(queue)
        y = ops.call(check, ops.dequeue(queue))
    with ag.BlockingSession(graph) as session:
        session.run(fill)
        with pytest.raises(ag.errors.OutOfRangeError):
            list(session.stream(y))
        assert list(session.stream(y)) == [2]


async def test_an_error_class_with_arguments_of_its_own_fails_the_run():
    class NoSuchUserError(ag.errors.NotFoundError):
        def __init__(self, user):
            super().__init__(f"no user {user}")

    async def look_up():
        raise NoSuchUserError(7)

    with ag.Graph() as graph:
        found = ag.ops.call(look_up)
    async with ag.Session(graph) as session:
        with pytest.raises(ag.errors.NotFoundError, match="no user 7") as raised:
            await session.run(found, timeout=30)
    assert type(raised.value.__cause__) is NoSuchUserError
