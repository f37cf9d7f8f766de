"""Processes end promptly and quietly: on Ctrl-C, and with a kernel still at work."""

import os
import signal
import subprocess
import sys

import numpy as np
import pytest

import asyncgraph as ag
from asyncgraph import ops
from tests.support.paths import ROOT
from tests.support.probes import PATIENCE

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it uses POSIX signals and glibc")


# Each prints a line at the moment to press Ctrl-C.
WHILE_IMPORTING = """
class Stalls:
    def find_spec(name, *_):
        if name == "numpy":
            print("now", flush=True)
            signal.pause()
sys.meta_path.insert(0, Stalls)
"""
WHILE_READING = """
sys.addaudithook(lambda event, args: event == "open" and str(args[0]) == "pipe" and print("now"))
"""
WHILE_RUNNING = """
import asyncio, asyncgraph
run = asyncgraph.Session.run
def announcing(*args, **options):
    asyncio.get_running_loop().call_later(0, print, "now")
    return run(*args, **options)
asyncgraph.Session.run = announcing
"""


def start(code, *arguments, folder):
    return subprocess.Popen(
        [sys.executable, "-u", "-c", code, *arguments],
        cwd=folder,
        env={**os.environ, "PYTHONPATH": str(ROOT)},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    )


def ending(process):
    try:
        complaint = process.communicate(timeout=PATIENCE)[1]
    finally:
        process.kill()
    return process.returncode, complaint


@pytest.mark.parametrize(
    ("moment", "arguments", "status"),
    [
        (WHILE_IMPORTING, "--help", -signal.SIGINT),
        (WHILE_READING, "inspect pipe", 130),
        (WHILE_READING, "optimize pipe out.pb", 130),
        (WHILE_RUNNING, "run spins.pb -o out.npy", 130),
        (WHILE_RUNNING, "run spins.pb --backend process", 130),
        (WHILE_RUNNING, "profile spins.pb --html out.html", 130),
    ],
    ids=["importing", "inspect", "optimize", "run", "run in a worker", "profile"],
)
@pytest.mark.sample(2)
def test_ctrl_c_ends_a_command_with_no_traceback_or_file(tmp_path, moment, arguments, status):
    os.mkfifo(tmp_path / "pipe")
    with ag.Graph() as graph:
        ops.while_loop(lambda x: x > 0, lambda x: x + 1, [np.int64(1)])
    graph.save(tmp_path / "spins.pb")
    code = f"""
import signal, sys
signal.signal(signal.SIGINT, signal.default_int_handler)  # The tests may be run with it ignored.
{moment}
import asyncgraph_command
asyncgraph_command.main()
"""
    with start(code, *arguments.split(), folder=tmp_path) as process:
        assert "now\n" in process.stdout
        os.killpg(process.pid, signal.SIGINT)
        assert ending(process) == (status, "")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["pipe", "spins.pb"]


def test_a_process_ends_with_its_own_status_while_a_kernel_is_inside_blas(tmp_path):
    code = """
import asyncio, sys, numpy as np, asyncgraph as ag

async def main():
    loop, begun = asyncio.get_running_loop(), asyncio.Event()

    def multiply():
        matrix = np.ones((9000, 9000), np.float32)
        loop.call_soon_threadsafe(begun.set)
        while True:
            matrix @ matrix

    with ag.Graph() as graph:
        never = ag.ops.call(multiply)
    session = ag.Session(graph)
    run = asyncio.create_task(session.run(never))
    await begun.wait()
    await session.close(timeout=0.1)
    await asyncio.gather(run, return_exceptions=True)

asyncio.run(main())
sys.exit(3)
"""
    with start(code, folder=tmp_path) as process:
        assert ending(process) == (3, "")


def test_a_process_ends_though_a_thread_enters_blas_during_the_last_exit_hook(tmp_path):
    code = """
import atexit, threading
is_exiting, has_woken = threading.Event(), threading.Event()
atexit.register(lambda: (is_exiting.set(), has_woken.wait()))
import asyncio, numpy as np, asyncgraph as ag

async def main():
    loop, begun = asyncio.get_running_loop(), asyncio.Event()

    def work():
        matrix = np.ones((2000, 2000))
        loop.call_soon_threadsafe(begun.set)
        is_exiting.wait()
        has_woken.set()
        matrix @ matrix

    with ag.Graph() as graph:
        abandoned = ag.ops.call(work)
    run = asyncio.create_task(ag.Session(graph).run(abandoned))
    await begun.wait()

asyncio.run(main())
"""
    with start(code, folder=tmp_path) as process:
        assert ending(process) == (0, "")


@pytest.mark.parametrize(
    "work",
    [
        "threading.Event().wait()",
        "while True: pass",
        "np.ones((1500, 1500)) @ np.ones((1500, 500))",
    ],
    ids=["sleeping", "running Python", "about to leave BLAS"],
)
@pytest.mark.sample(1)
def test_other_libraries_exit_handlers_run_beside_an_abandoned_thread(tmp_path, work):
    code = f"""
import asyncio, ctypes, threading, numpy as np, asyncgraph as ag

libc = ctypes.CDLL(None)
libc.strdup.restype = ctypes.c_void_p
libc["__cxa_atexit"](libc["perror"], ctypes.c_void_p(libc.strdup(b"the handler ran")), None)

async def main():
    loop, begun = asyncio.get_running_loop(), asyncio.Event()

    def work():
        loop.call_soon_threadsafe(begun.set)
        {work}

    with ag.Graph() as graph:
        abandoned = ag.ops.call(work)
    run = asyncio.create_task(ag.Session(graph).run(abandoned))
    await begun.wait()

asyncio.run(main())
"""
    with start(code, folder=tmp_path) as process:
        status, complaint = ending(process)
    assert (status, complaint.partition(":")[0]) == (0, "the handler ran")
