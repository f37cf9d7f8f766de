import asyncio
import types

import pytest


@pytest.fixture(autouse=True)
def _uvicorn_polls_often(monkeypatch):
    """It looks for the signal to stop ten times a second, which would be most of each test."""
    hurried = {**vars(asyncio), "sleep": lambda seconds: asyncio.sleep(seconds / 10)}
    monkeypatch.setattr("uvicorn.server.asyncio", types.SimpleNamespace(**hurried))
