"""`asyncgraph serve`, in this process or in one of its own."""

import asyncio
import contextlib
import os
import shlex
import sys
from unittest import mock

import grpc

from asyncgraph.cli import app
from asyncgraph.cli.serve import process
from asyncgraph.cli.serve.configuration import Configuration
from tests.support.paths import ROOT
from tests.support.ports import free_port
from tests.support.probes import PATIENCE
from tests.support.serving import NO_PROXY, Client, http_client

# The tests may run under `nohup`. A `preexec_fn` would run gRPC's fork handlers, which can abort
# the child if an earlier test has left gRPC's threads running.
_HEEDING_SIGHUP = """
import runpy, signal
signal.signal(signal.SIGHUP, signal.SIG_DFL)
runpy.run_module("asyncgraph", run_name="__main__")
"""


def parsed(arguments):
    """The flags, and what else was read from the command line."""
    with mock.patch.object(process, "serve") as serve:
        app(["serve", *shlex.split(arguments)], standalone_mode=False)
    return serve.call_args.args


def configured(arguments):
    """The server that the arguments ask for, not yet started, and its configuration."""
    flags, read = parsed(arguments)
    configuration = Configuration(flags, read.given)
    return configuration.server(configuration.app(None)), configuration


@contextlib.asynccontextmanager
async def started(arguments):
    """In this process, on free ports. The client also has the `configuration`."""
    server, configuration = configured(
        f"--port={free_port()} --rest_api_port={free_port()} {arguments}"
    )
    async with (
        asyncio.timeout(2 * PATIENCE),
        server,
        http_client(server.rest_port) as http,
        grpc.aio.insecure_channel(server.address(server.grpc_port), NO_PROXY) as channel,
    ):
        client = Client(server, server._app, http, channel)
        client.configuration = configuration
        yield client


class Command:
    def __init__(self, process, rest_port, grpc_port):
        self.process, self.rest_port, self.grpc_port = process, rest_port, grpc_port
        self.log = ""

    async def until_logged(self, text, times=1):
        while self.log.count(text) < times:
            line = await self.process.stderr.readline()
            assert line, self.log
            self.log += line.decode()

    async def exit_status(self):
        self.log += (await self.process.stderr.read()).decode()
        return await self.process.wait()


@contextlib.asynccontextmanager
async def in_a_process(arguments, folder, **variables):
    rest_port, grpc_port = free_port(), free_port()
    words = f"--port={grpc_port}", f"--rest_api_port={rest_port}", *shlex.split(arguments)
    child = await asyncio.create_subprocess_exec(
        *(sys.executable, "-c", _HEEDING_SIGHUP, "serve", *words),
        stderr=asyncio.subprocess.PIPE,
        cwd=folder,
        env={**os.environ, "PYTHONPATH": str(ROOT), **variables},
    )
    try:
        async with asyncio.timeout(2 * PATIENCE):
            yield Command(child, rest_port, grpc_port)
    finally:
        if child.returncode is None:
            child.kill()  # Any workers then notice that they are alone.
        await child.communicate()
