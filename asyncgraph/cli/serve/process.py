"""The server as a process, or as several: its start, its signals and its end."""

import asyncio
import contextlib
import functools
import gc
import logging
import signal
import sys
import time
from collections.abc import Callable

from asyncgraph.cli.serve.arguments import Arguments
from asyncgraph.cli.serve.configuration import Configuration
from asyncgraph.cli.serve.flags import Flags, LogFormat
from asyncgraph.cli.serve.logs import start_logging
from asyncgraph.cli.terminal import run_to_end
from asyncgraph.errors import AbortedError, GraphError, UnimplementedError
from asyncgraph.serving import App, Server, sockets
from asyncgraph.serving.app import service_of
from asyncgraph.serving.workers.duties import Duties
from asyncgraph.serving.workers.group import WorkerGroup

_OPEN_FILES = 32_768
_GC_THRESHOLD = 20_000  # objects; with the usual 700, collecting takes much of an overloaded loop
_RETRY_SECONDS = 1.0  # before a replacement that could not start makes way for another

_log = logging.getLogger("asyncgraph.serving")


def serve(flags: Flags, arguments: Arguments) -> None:
    start_logging(flags)
    for notice in arguments.notices:
        _log.warning("%s", notice)
    _allow_more_open_files()
    try:
        configuration = Configuration(flags, arguments.given)
        if flags.workers > 1:
            _supervise(configuration)
        else:
            run_to_end(_serve_alone(configuration, _prepared_app(configuration, None)))
    except GraphError as error:
        if flags.log_format is LogFormat.TEXT:
            raise
        _log.critical("%s: %s", type(error).__name__, error)
        sys.exit(1)


def _supervise(configuration: Configuration) -> None:
    if sys.platform == "win32":
        raise UnimplementedError("--workers needs `fork`, which Windows lacks")
    from asyncgraph.serving.workers.supervisor import supervise

    flags, host = configuration.flags, configuration.flags.host.strip("[]")
    with sockets.reserve(host, flags.port) if flags.port else contextlib.nullcontext():
        supervise(
            functools.partial(_work, configuration),
            flags.workers,
            sockets.listen(host, port) if (port := configuration.rest_port) else None,
            drain_seconds=flags.drain_seconds,
            stop_signals=_stop_signals(configuration),
        )


def _work(configuration: Configuration, group: WorkerGroup, show_life: Callable[[], None]) -> None:
    try:
        app = _prepared_app(configuration, group)
        run_to_end(_serve_as_worker(configuration, app, group, show_life))
    except GraphError as error:
        _log.critical("%s: %s", type(error).__name__, error)
        time.sleep(_RETRY_SECONDS if group.has_served else 0)
        sys.exit(1)


def _prepared_app(configuration: Configuration, group: WorkerGroup | None) -> App:
    app = configuration.app(group)
    gc.freeze()  # Or each full collection would go through every module, with all requests waiting.
    gc.set_threshold(_GC_THRESHOLD)
    return app


async def _serve_alone(configuration: Configuration, app: App) -> None:
    """The first signal drains the requests, and a second one cuts that short."""
    serving = asyncio.create_task(_serve(configuration, app))
    for number in _stop_signals(configuration):
        _on_signal(number, serving.cancel)
    if configuration.config_file is not None and sys.platform != "win32":
        _on_signal(signal.SIGHUP, configuration.config_file.ask_to_reload)
    await _outcome(serving)


async def _serve_as_worker(
    configuration: Configuration, app: App, group: WorkerGroup, show_life: Callable[[], None]
) -> None:
    def drain(*_: object) -> None:
        if not serving.cancelling():  # It may hear from both the supervisor and the system.
            serving.cancel()

    config_file = configuration.config_file
    reload = config_file.ask_to_reload if config_file else lambda: None
    duties = asyncio.create_task(Duties(service_of(app), group).run(show_life, reload))
    serving = asyncio.create_task(_serve(configuration, app))
    duties.add_done_callback(drain)
    _on_signal(signal.SIGTERM, drain)
    _on_signal(signal.SIGQUIT, serving.cancel)
    try:
        await _outcome(serving)
    finally:
        duties.cancel()
        await _outcome(duties)


async def _serve(configuration: Configuration, app: App) -> None:
    service, config_file = service_of(app), configuration.config_file
    async with configuration.server(app) as server:
        await _announce(server, configuration, service.settings.workers)
        following = asyncio.create_task(config_file.follow(service)) if config_file else None
        try:
            await service.until_ended()
            raise AbortedError("a task of the pipeline has failed")
        finally:
            _log.info("draining")
            if following is not None:
                following.cancel()


async def _announce(
    server: Server, configuration: Configuration, group: WorkerGroup | None
) -> None:
    if group is not None:
        _log.info("worker %d has started", group.index + 1)
        if group.common.has_announced or not group.is_first:
            return
        while not group.has_served:  # noqa: ASYNC110 (Shared memory has no events.)
            await asyncio.sleep(0.01)
        group.common.has_announced = True
    if server.rest_port is not None:
        _log.info("REST at %s://%s/", configuration.scheme, server.address(server.rest_port))
    if server.grpc_port is not None:
        _log.info("gRPC at %s", server.address(server.grpc_port))
    if configuration.flags.grpc_socket is not None:
        _log.info("gRPC at unix:%s", configuration.flags.grpc_socket)


async def _outcome(task: asyncio.Task[None]) -> None:
    await asyncio.wait([task])
    if not task.cancelled():
        task.result()


def _stop_signals(configuration: Configuration) -> list[int]:
    """With no file to reload, SIGHUP means that the terminal is gone. `nohup` ignores that."""
    numbers: list[int] = [signal.SIGINT, signal.SIGTERM]
    if sys.platform != "win32" and configuration.config_file is None:
        numbers += [signal.SIGHUP] * (signal.getsignal(signal.SIGHUP) is not signal.SIG_IGN)
    return numbers


def _on_signal(number: int, action: Callable[[], object]) -> None:
    loop = asyncio.get_running_loop()
    try:
        loop.add_signal_handler(number, action)
    except NotImplementedError:  # on Windows
        signal.signal(number, lambda *_: loop.call_soon_threadsafe(action))


def _allow_more_open_files() -> None:
    """The usual 1,024 is kept low only for programs that use `select`."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = _OPEN_FILES if hard == resource.RLIM_INFINITY else min(_OPEN_FILES, hard)
        if 0 <= soft < wanted:
            with contextlib.suppress(ValueError):  # macOS has a lower limit that it does not tell.
                resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
