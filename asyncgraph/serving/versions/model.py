"""A model's name, and what stays with it when the configuration gives it other versions."""

import asyncio

from asyncgraph.serving.admission import Admission, RequestCounter
from asyncgraph.serving.versions.version_set import VersionSet


class Model:
    def __init__(self, versions: VersionSet, max_pending: int) -> None:
        self.name = versions.name
        self.versions = versions
        self.requests = RequestCounter()  # with those that are still being uploaded
        self.admission = Admission(self.name, max_pending)
        self.updating = asyncio.Lock()  # held by whoever loads versions for it

    async def refresh(self) -> None:
        async with self.updating:
            await self.versions.refresh()
