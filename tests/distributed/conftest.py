import asyncio
import gc

import dask
import pytest
from distributed import Client, LocalCluster

from tests.support.probes import PATIENCE
from tests.support.workers import LOOPBACK

WORKERS = 3

# Dask's watching of itself takes a fifth of a core, and each worker would import it afresh.
LEAN_DASK = {
    "distributed.admin.system-monitor.gil.enabled": False,
    "distributed.admin.system-monitor.interval": "10s",
    "distributed.admin.tick.interval": "1s",
    "distributed.worker.multiprocessing-method": "forkserver",
    "distributed.worker.profile.enabled": False,
}


@pytest.fixture(scope="package", autouse=True)
def _lean_dask():
    with dask.config.set(LEAN_DASK):
        yield


@pytest.fixture(scope="package")
def cluster():
    with LocalCluster(
        n_workers=WORKERS, threads_per_worker=1, memory_limit=0, **LOOPBACK
    ) as cluster:
        with Client(cluster, set_as_default=False) as client:
            client.run(gc.freeze)  # so that looking for leaks need not go through all of Dask
        yield cluster


@pytest.fixture
async def client(cluster):
    async with Client(cluster.scheduler_address, asynchronous=True, set_as_default=False) as client:
        await asyncio.wait_for(client.wait_for_workers(WORKERS), 2 * PATIENCE)
        yield client
