import asyncio

import pytest
from distributed import Client, LocalCluster

from tests.distributed.watching import LOOPBACK
from tests.probes import PATIENCE

WORKERS = 3


@pytest.fixture(scope="package")
def cluster():
    with LocalCluster(
        n_workers=WORKERS, threads_per_worker=1, memory_limit=0, **LOOPBACK
    ) as cluster:
        yield cluster


@pytest.fixture
async def client(cluster):
    async with Client(cluster.scheduler_address, asynchronous=True, set_as_default=False) as client:
        await asyncio.wait_for(client.wait_for_workers(WORKERS), 2 * PATIENCE)
        yield client
