"""Servers in processes of their own, on loopback ports."""

import asyncio
import contextlib
import json
import subprocess
import sys

from benchmarks import load
from benchmarks.processes import ROOT, peak_megabytes, resident_megabytes
from tests.support.ports import free_port

PREDICT = "/v1/models/m:predict"


class Process:
    def __init__(self, process, port):
        self.port, self._pid = port, process.pid

    def megabytes(self):
        return resident_megabytes(self._pid)

    def peak_megabytes(self):
        return peak_megabytes(self._pid)


@contextlib.asynccontextmanager
async def started(*arguments, **options):
    """The last argument takes the port."""
    port = free_port()
    command = [sys.executable, "-m", *map(str, arguments), str(port)]
    process = await asyncio.create_subprocess_exec(
        *command, cwd=ROOT, stderr=subprocess.DEVNULL, **options
    )
    try:
        async with asyncio.timeout(120):
            while True:
                with contextlib.suppress(ConnectionError):
                    probe = load.closed_loop(port, load.request_for("/readyz"), 1, load.after(0.1))
                    if any(each.status in (200, 404) for each in await probe):  # The peer has none.
                        break
                await asyncio.sleep(0.1)
        yield Process(process, port)
    finally:
        process.terminate()
        await process.wait()


def ours(model, *flags, grpc_port=0, **options):
    flags = "--model_name=m", f"--port={grpc_port}", *flags, "--rest_api_port"
    return started("asyncgraph", "serve", model, *flags, **options)


def predict_request(rows):
    return load.request_for(PREDICT, json.dumps({"instances": rows.tolist()}).encode())
