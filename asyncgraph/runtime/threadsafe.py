"""Reaching an event loop from any thread."""

import asyncio
from collections.abc import Callable
from typing import Any


def call_soon_if_open(
    loop: asyncio.AbstractEventLoop, callback: Callable[..., object], *arguments: Any
) -> None:
    """A loop that has closed has nobody left to tell."""
    try:  # noqa: SIM105 (`suppress` takes longer, and this is on the path of every thread hop)
        loop.call_soon_threadsafe(callback, *arguments)
    except RuntimeError:
        pass
