import asyncio
import gc
import itertools
import os
import sys
import zlib

# Idle OpenBLAS threads would spin for 2**26 cycles, on the cores that the other tests need.
os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "16")

import pytest

from tests.support import sweeps
from tests.support.verifier import checking_passes

LOOPS = {"asyncio": asyncio.new_event_loop}
if sys.platform != "win32":
    import uvloop

    LOOPS["uvloop"] = uvloop.new_event_loop


def pytest_addoption(parser):
    parser.addoption("--long", action="store_true", help="run all of what a plain run samples")


def pytest_configure(config):
    sweeps.LONG = config.getoption("long")
    config.addinivalue_line("markers", "one_loop: about values, so one event loop is enough")
    config.addinivalue_line("markers", "sample(count): only so many cases run without --long")


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """What is collected stays to the end, so the garbage collector need never look at it."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.collect()
        gc.freeze()
        gc.set_threshold(20_000)  # A test that needs a collection asks for one.
        gc.enable()


def pytest_collection_modifyitems(config, items):
    kept = set()
    for _, cases in itertools.groupby(items, lambda item: item.nodeid.partition("[")[0]):
        kept.update(sweeps.sampled_cases(list(cases)))
    config.hook.pytest_deselected(items=[item for item in items if item not in kept])
    items[:] = [item for item in items if item in kept]


def pytest_asyncio_loop_factories(config, item):
    """An async test's name picks its event loop. With `--long` it runs on both."""
    if item.get_closest_marker("one_loop"):
        return {"asyncio": LOOPS["asyncio"]}
    return dict(sweeps.sampled(LOOPS.items(), 1, turn=zlib.crc32(item.name.encode())))


@pytest.fixture(params=[True, False], ids=["fused", "unfused"])
def optimize(request):
    return request.param


@pytest.fixture
def checked_passes(request):
    """Verifies the graph after each pass. It gives the names of the passes that have run."""
    with checking_passes(request.module) as names:
        yield names
