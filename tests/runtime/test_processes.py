import asyncio
import contextlib
import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

from asyncgraph import errors
from asyncgraph.runtime.executor import eager
from asyncgraph.runtime.pools.processes import ProcessPool
from asyncgraph.runtime.pools.shared_arrays import BLOCK_NAME
from tests.support.paths import ROOT
from tests.support.probes import PATIENCE, Signal, turns

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="looks at /proc")
one_loop = pytest.mark.one_loop


def call(pool, function, *arguments, on_start=lambda: None):
    """A task for the call, begun as the executor begins it."""
    return asyncio.ensure_future(eager.start(pool.call(function, arguments, on_start)))


def open_blocks():
    """The sizes of the blocks of shared memory that this process has open."""
    sizes = []
    for link in Path("/proc/self/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            if BLOCK_NAME in os.readlink(link):
                sizes.append(link.stat().st_size)
    return sizes


def exists(pid):
    return Path(f"/proc/{pid}").exists()


def script(source):
    return [sys.executable, "-c", f"import asyncio, os, sys\n{source}"]


class Gate:
    """`hold` is for a worker: it reports its process id and waits until it is released."""

    def __init__(self, connections, address):
        self._connections = connections

        def hold(*_):
            import socket

            with socket.socket(socket.AF_UNIX) as connection:
                connection.connect(address)
                connection.sendall(b"%d\n" % os.getpid())
                connection.recv(1)
            return os.getpid()

        self.hold = hold

    async def arrival(self):
        """The process id, a function that releases it, and one that awaits its going."""
        reader, writer = await asyncio.wait_for(self._connections.get(), PATIENCE)
        pid = int(await reader.readline())
        return pid, writer.close, lambda: asyncio.wait_for(reader.read(), PATIENCE)


@contextlib.asynccontextmanager
async def opened_gate(folder):
    connections, writers = asyncio.Queue(), []

    def accept(reader, writer):
        writers.append(writer)
        connections.put_nowait((reader, writer))

    address = str(folder / "gate")
    async with await asyncio.start_unix_server(accept, address):
        try:
            yield Gate(connections, address)
        finally:
            for writer in writers:
                writer.close()


@pytest.fixture
async def gate(tmp_path):
    async with opened_gate(tmp_path) as gate:
        yield gate


@pytest.fixture
def make_pool():
    pools, blocks_before = [], len(open_blocks())

    def make(size):
        pools.append(ProcessPool(size))
        return pools[-1]

    yield make
    for pool in pools:
        pool.close().result(PATIENCE)
    assert len(open_blocks()) <= blocks_before


@pytest.fixture(scope="module")
def pool():
    """One worker, shared by tests on different event loops because it is slow to start."""
    pool = ProcessPool(1)
    yield pool
    pool.close().result(PATIENCE)


async def test_closures_run_in_one_reused_worker(pool):
    offset = 5
    assert await call(pool, lambda x: x + offset, 2) == 7
    assert await call(pool, os.getpid) == await call(pool, os.getpid) != os.getpid()


@one_loop
@pytest.mark.parametrize(
    "array",
    [
        np.arange(100_000.0),
        np.arange(200_000)[::-2],
        np.arange(90_000).reshape(300, 300).T,
        np.broadcast_to(np.arange(300), (300, 300)),
        np.arange(100_000).astype(ml_dtypes.bfloat16),
        np.array([b"%d" % i for i in range(10_000)], object),
        np.zeros((0, 3)),
        np.arange(3),
    ],
    ids=["plain", "strided", "fortran", "broadcast", "bfloat16", "strings", "empty", "small"],
)
async def test_nested_arrays_make_the_round_trip(pool, array):
    result = await call(pool, lambda tree: [{"y": tree["x"]}], {"x": (array, array)})
    first, second = result[0]["y"]
    np.testing.assert_array_equal(first, array, strict=True)
    assert first is second


@one_loop
async def test_arrays_pass_through_shared_memory_that_is_given_back(pool):
    array, during = np.ones(1 << 20), []
    result = await call(pool, np.negative, array, on_start=lambda: during.extend(open_blocks()))
    assert max(during) >= array.nbytes
    assert not any(open_blocks())
    await call(pool, np.square, array)
    result += 1
    assert not result.any()


@one_loop
async def test_lack_of_room_is_an_error(make_pool):
    def outgrow_a_limit():
        import resource

        resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, 1 << 20))
        return np.ones(1 << 20)

    pool = make_pool(1)
    with pytest.raises(errors.ResourceExhaustedError, match=r"^has no room to pass a result"):
        await call(pool, outgrow_a_limit)
    assert await call(pool, abs, -1) == 1


@one_loop
async def test_exceptions_come_back_as_themselves(pool):
    class RefusedError(Exception):
        def __init__(self, user, *, reason):
            super().__init__(f"{user}: {reason}")
            self.user = user

    def refuse():
        raise RefusedError("ann", reason="late")

    worker = await call(pool, os.getpid)
    with pytest.raises(RefusedError, match=r"^ann: late$") as caught:
        await call(pool, refuse)
    assert caught.value.user == "ann"
    assert "in refuse" in str(caught.value.__cause__)
    with pytest.raises(SystemExit, match="4"):
        await pool.call(sys.exit, [4], lambda: None)
    with pytest.raises(RuntimeError, match="StopIteration"):
        await call(pool, next, iter(()))
    assert await call(pool, os.getpid) == worker


@one_loop
async def test_what_cannot_be_pickled_fails_only_its_call(pool):
    class Unloadable:
        def __reduce__(self):
            return int, ("not a number",)

    def raise_a_lock():
        raise ValueError(threading.Lock())

    lock = threading.Lock()
    worker = await call(pool, os.getpid)
    for request, message in [
        ((lambda: lock,), "a function or argument that cannot be pickled"),
        ((id, lock), "a function or argument that cannot be pickled"),
        ((id, Unloadable()), "a function or argument that cannot be unpickled"),
        ((lambda: threading.Lock(),), "a result that cannot be pickled"),
        ((Unloadable,), "a result that cannot be unpickled"),
    ]:
        with pytest.raises(errors.InvalidArgumentError, match=f"^has {message}"):
            await call(pool, *request)
    with pytest.raises(errors.UnknownError, match=r"cannot be pickled \(ValueError") as caught:
        await call(pool, raise_a_lock)
    assert "in raise_a_lock" in str(caught.value.__cause__)
    assert await call(pool, os.getpid) == worker


@one_loop
async def test_on_start_runs_on_the_loop_and_can_prevent_the_call(pool, tmp_path):
    def refuse():
        raise LookupError(asyncio.get_running_loop())

    worker = await call(pool, os.getpid)
    with pytest.raises(LookupError) as caught:
        await call(pool, (tmp_path / "called").touch, on_start=refuse)
    assert caught.value.args == (asyncio.get_running_loop(),)
    assert await call(pool, os.getpid) == worker
    assert not (tmp_path / "called").exists()


@one_loop
async def test_the_loop_runs_during_pickling_and_a_cancellation_then_spares_the_worker(pool):
    pickling, release, started = Signal(), threading.Event(), []

    class Slow:
        def __reduce__(self):
            pickling.set()
            assert release.wait(PATIENCE)
            return int, ()

    worker = await call(pool, os.getpid)
    task = call(pool, id, [Slow(), np.ones(1 << 17)], on_start=lambda: started.append(True))
    await pickling.wait()
    task.cancel()
    await asyncio.wait([task])
    release.set()
    assert await call(pool, os.getpid) == worker
    assert task.cancelled()
    assert not started


@one_loop
async def test_calls_beyond_the_size_wait_their_turn(pool, gate):
    started = []
    first = call(pool, gate.hold)
    _, release, _ = await gate.arrival()
    rest = [call(pool, abs, -i, on_start=lambda i=i: started.append(i)) for i in range(3)]
    await turns()
    rest.pop(1).cancel()
    assert not started
    release()
    await first
    assert await asyncio.gather(*rest) == started == [0, 2]


@one_loop
async def test_two_event_loops_can_call_at_once(pool):
    async def squares():
        return await asyncio.gather(*(call(pool, pow, i, 2) for i in range(20)))

    here, there = await asyncio.gather(squares(), asyncio.to_thread(asyncio.run, squares()))
    assert here == there == [i * i for i in range(20)]


async def test_cancelling_kills_that_worker_alone(make_pool, gate):
    pool = make_pool(2)
    doomed = call(pool, gate.hold, np.ones(1 << 17))
    _, _, gone = await gate.arrival()
    spared = call(pool, gate.hold)
    pid, release, _ = await gate.arrival()
    doomed.cancel()
    await turns(2)
    assert doomed.cancelled()
    await gone()
    release()
    assert await spared == pid


@one_loop
async def test_cancelling_at_any_turn_leaves_the_pool_working(pool):
    array = np.ones(1 << 18)
    for count in (0, 1, 10, 100, 300, 1000):
        task = call(pool, np.negative, array)
        await turns(count)
        task.cancel()
        assert await call(pool, np.sum, array) == array.size
        assert open_blocks() == [0]


@one_loop
async def test_a_dead_worker_fails_its_call_and_is_replaced(pool, gate):
    def exit_leaving_a_child():
        if os.fork() == 0:
            signal.pause()
        os._exit(3)

    with pytest.raises(errors.UnavailableError) as caught:
        await asyncio.wait_for(call(pool, exit_leaving_a_child), PATIENCE)
    assert str(caught.value) == "lost its worker process, which exited with status 3"

    task = call(pool, gate.hold)
    pid, _, _ = await gate.arrival()
    os.kill(pid, signal.SIGTERM)
    with pytest.raises(errors.UnavailableError, match="was killed by signal 15"):
        await task

    idle = await call(pool, os.getpid)
    os.kill(idle, signal.SIGKILL)
    assert await call(pool, os.getpid) != idle
    assert not exists(idle)


@one_loop
async def test_a_worker_that_cannot_start_fails_the_call(make_pool, monkeypatch, tmp_path):
    monkeypatch.setattr(sys, "executable", str(tmp_path / "missing"))
    with pytest.raises(errors.UnavailableError, match=r"^could not start a worker process"):
        await call(make_pool(1), abs, 1)


@one_loop
async def test_close_ends_everything(make_pool, gate):
    threads_before = set(threading.enumerate())
    pool = make_pool(2)
    calls = [call(pool, gate.hold)]
    pid, _, _ = await gate.arrival()
    calls += [call(pool, gate.hold), call(pool, gate.hold)]  # one starting, one waiting
    threads = set(threading.enumerate()) - threads_before

    ended = pool.close()
    assert pool.close() is ended
    assert not ended.cancel()
    for task in calls:
        with pytest.raises(errors.CancelledError):
            await task
    await asyncio.wrap_future(ended)
    assert not exists(pid)
    for thread in threads:
        thread.join(PATIENCE)
        assert not thread.is_alive()
    with pytest.raises(errors.FailedPreconditionError):
        await pool.call(abs, [1], lambda: None)


def test_an_unused_pool_imports_and_starts_nothing():
    source = """
import threading
from asyncgraph.runtime.pools.processes import ProcessPool
pool = ProcessPool(4)
assert not {"cloudpickle", "multiprocessing"} & sys.modules.keys()
assert threading.active_count() == 1
assert pool.close().done()
"""
    subprocess.run(script(source), cwd=ROOT, check=True, timeout=PATIENCE)


def test_a_script_needs_no_main_guard_and_a_fork_leaves_its_workers_alone(tmp_path):
    path = tmp_path / "main.py"
    path.write_text(f"""
import asyncio, os, sys
sys.path.insert(0, {str(ROOT)!r})
from asyncgraph.errors import FailedPreconditionError
from asyncgraph.runtime.pools.processes import ProcessPool

print("main", flush=True)
pool = ProcessPool(1)
run = lambda function: asyncio.run(pool.call(function, [], lambda: None))
worker = run(os.getpid)
if os.fork() == 0:
    try:
        run(os.getpid)
    except FailedPreconditionError:
        print("refused", pool.close().done(), flush=True)
    os._exit(0)
os.wait()
run(lambda: print("same", os.getpid() == worker))
""")
    command = [sys.executable, "-W", "ignore::DeprecationWarning", path]
    done = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE)
    assert (done.stdout, done.stderr) == ("main\nrefused True\nsame True\n", "")


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT], ids=["killed", "ctrl-c"])
@pytest.mark.sample(1)
def test_a_busy_worker_ends_silently_with_its_parent(number):
    source = """
from asyncgraph.runtime.pools.processes import ProcessPool
import signal
signal.signal(signal.SIGINT, signal.default_int_handler)

def hold_the_gil():
    import ctypes
    print("busy")
    ctypes.PyDLL(None).sleep(60)

async def main():
    # Without any handler of its own, a loop can sleep through a signal that comes as it goes idle.
    asyncio.get_running_loop().add_signal_handler(signal.SIGUSR1, print)
    await ProcessPool(1).call(hold_the_gil, [], lambda: None)

try:
    asyncio.run(main())
except KeyboardInterrupt:
    pass
"""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(script(source), cwd=ROOT, start_new_session=True, **pipes) as parent:
        assert parent.stdout.readline() == b"busy\n"
        os.killpg(parent.pid, number)
        # The pipes stay open for as long as the worker lives.
        assert parent.communicate(timeout=PATIENCE) == (b"", b"")
