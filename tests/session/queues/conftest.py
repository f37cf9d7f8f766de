import pytest

import asyncgraph as ag


@pytest.fixture
async def session(optimize):
    async with ag.Session(ag.Graph(), optimize=optimize) as session:
        yield session
