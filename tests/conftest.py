import asyncio
import sys

import pytest

LOOPS = {"asyncio": asyncio.new_event_loop}
if sys.platform != "win32":
    import uvloop

    LOOPS["uvloop"] = uvloop.new_event_loop


def pytest_addoption(parser):
    parser.addoption("--long", action="store_true", help="try far more seeds of the fault tests")


def pytest_generate_tests(metafunc):
    if "fault_seed" in metafunc.fixturenames:
        metafunc.parametrize("fault_seed", range(100 if metafunc.config.getoption("long") else 2))


def pytest_configure(config):
    config.addinivalue_line("markers", "one_loop: about values, so one event loop is enough")


def pytest_asyncio_loop_factories(config, item):
    """Every async test runs on both event loops, unless it is marked `one_loop`."""
    return {"asyncio": LOOPS["asyncio"]} if item.get_closest_marker("one_loop") else LOOPS


@pytest.fixture(params=[True, False], ids=["fused", "unfused"])
def optimize(request):
    return request.param
