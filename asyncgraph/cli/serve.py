"""`asyncgraph serve`. The flags with underscores are TensorFlow Serving's."""

import asyncio
import contextlib
import gc
import logging
import os
import signal
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer.core import TyperCommand

from asyncgraph.cli.options import BackendName, LimitSettings, Readable, parse_limits, split_tags
from asyncgraph.cli.terminal import run_to_end
from asyncgraph.errors import InvalidArgumentError, UnimplementedError
from asyncgraph.formats.files import decode_text, read_file
from asyncgraph.graph.backend import DEFAULT_BACKEND
from asyncgraph.limits import DRAIN_SECONDS, KEEP_ALIVE_SECONDS, MAX_BODY_BYTES, MAX_PENDING
from asyncgraph.runtime.machine import usable_cores

if TYPE_CHECKING:
    from asyncgraph.serving import Batching, ModelPath, Server

TOKEN_VARIABLE = "ASYNCGRAPH_TOKEN"

_OPEN_FILES = 32_768
_GC_THRESHOLD = 20_000  # objects; with the usual 700, collecting takes much of an overloaded loop

_log = logging.getLogger("asyncgraph.serving")


def _flag(name: str, help: str, **options: Any) -> Any:
    return typer.Option(
        f"--{name}", help=help, rich_help_panel="As in TensorFlow Serving", **options
    )


class ServeCommand(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """In TensorFlow Serving, a switch can also be given a value."""
        words = {"true": ["--enable_batching"], "1": ["--enable_batching"], "false": [], "0": []}
        meanings = {f"--enable_batching={word}": meaning for word, meaning in words.items()}
        return super().parse_args(
            ctx, [it for arg in args for it in meanings.get(arg.lower(), [arg])]
        )


def serve(
    model: Annotated[
        Path | None,
        typer.Argument(metavar="MODEL", help="A folder of numbered versions, or a single model."),
    ] = None,
    port: Annotated[int, _flag("port", "For gRPC; 0 for none.", min=0, max=65535)] = 8500,
    rest_port: Annotated[
        int, _flag("rest_api_port", "For REST; 0 for none.", min=0, max=65535)
    ] = 8501,
    name: Annotated[
        str | None, _flag("model_name", "By default that of MODEL, else 'default'.")
    ] = None,
    base_path: Annotated[
        Path | None, _flag("model_base_path", "Another way to give MODEL.")
    ] = None,
    config: Annotated[Path | None, _flag("model_config_file", "Lists several models.")] = None,
    tags: Annotated[
        str | None, _flag("saved_model_tags", "By default: serve.", metavar="A,B")
    ] = None,
    is_batching: Annotated[bool, _flag("enable_batching", "Merge concurrent requests.")] = False,
    batching_file: Annotated[
        Path | None, _flag("batching_parameters_file", "Sets the size and delay of batches.")
    ] = None,
    independent: Annotated[
        list[str] | None,
        typer.Option(
            "--assume-independent",
            metavar="MODEL[:SIGNATURE]",
            help="Merge its requests with no proof that its rows are independent.",
        ),
    ] = None,
    timeout_ms: Annotated[int, _flag("rest_api_timeout_in_ms", "0 for none.", min=0)] = 30_000,
    poll_seconds: Annotated[
        float, _flag("file_system_poll_wait_seconds", "How often to look for versions; 0 for once.")
    ] = 1,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    tls_cert: Annotated[Path | None, typer.Option(help="A PEM certificate chain.")] = None,
    tls_key: Annotated[
        Path | None, typer.Option(help="Its key, if that is in another file.")
    ] = None,
    token_file: Annotated[
        Path | None, typer.Option(help=f"Has the bearer token to require. Or set {TOKEN_VARIABLE}.")
    ] = None,
    max_body_bytes: Annotated[
        int, typer.Option(min=1, help="Refuse a larger request.")
    ] = MAX_BODY_BYTES,
    max_buffered_bytes: Annotated[
        int | None,
        typer.Option(
            min=1,
            help="The most memory for all bodies and answers.",
            show_default="8 largest bodies",
        ),
    ] = None,
    max_run_bytes: Annotated[
        int | None,
        typer.Option(min=1, help="The most memory for one run.", show_default="by the container's"),
    ] = None,
    max_pending: Annotated[
        int | None,
        typer.Option(
            min=1, help="The most unanswered requests for a model.", show_default=str(MAX_PENDING)
        ),
    ] = None,
    max_connections: Annotated[
        int | None,
        typer.Option(min=1, help="The most for each protocol.", show_default="up to 8192"),
    ] = None,
    keep_alive_seconds: Annotated[
        float, typer.Option(help="Close a connection that is idle for so long.")
    ] = KEEP_ALIVE_SECONDS,
    drain_seconds: Annotated[
        float, typer.Option(min=0, help="How long requests get to finish, after SIGTERM.")
    ] = DRAIN_SECONDS,
    backend: BackendName = DEFAULT_BACKEND,
    readable: Readable = None,
    limit: LimitSettings = None,
) -> None:
    """Serve models over TensorFlow Serving's REST and gRPC protocols."""
    try:
        from asyncgraph.serving import Server, create_app
    except ModuleNotFoundError as error:
        raise UnimplementedError(str(error)) from None

    _start_logging()
    _allow_more_open_files()
    batching, queue_length = _batching(is_batching, batching_file, tuple(independent or ()))
    app = create_app(
        _models(model, base_path, config, name, split_tags(tags)),
        timeout=timeout_ms / 1000 or None,
        max_body_bytes=max_body_bytes,
        max_buffered_bytes=max_buffered_bytes,
        max_pending=max_pending or queue_length or MAX_PENDING,
        batching=batching,
        poll_seconds=poll_seconds if poll_seconds > 0 else None,
        token=_token(token_file),
        limits=parse_limits(limit),
        backend=backend,
        max_run_bytes=max_run_bytes,
        readable=readable or (),
    )
    server = Server(
        app,
        host=host,
        rest_port=rest_port or None,
        grpc_port=port or None,
        certificate=tls_cert,
        key=tls_key,
        drain_seconds=drain_seconds,
        keep_alive_seconds=keep_alive_seconds,
        max_connections=max_connections,
    )
    gc.freeze()  # Or each full collection would go through every module, with all requests waiting.
    gc.set_threshold(_GC_THRESHOLD)
    run_to_end(_serve_until_signalled(server, "https" if tls_cert else "http"))


def _start_logging() -> None:
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    _log.setLevel(logging.INFO)


def _allow_more_open_files() -> None:
    """The usual 1,024 is kept low only for programs that use `select`."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = _OPEN_FILES if hard == resource.RLIM_INFINITY else min(_OPEN_FILES, hard)
        if 0 <= soft < wanted:
            with contextlib.suppress(ValueError):  # macOS has a lower limit that it does not tell.
                resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


def _models(
    model: Path | None,
    base_path: Path | None,
    config: Path | None,
    name: str | None,
    tags: list[str] | None,
) -> "dict[str, ModelPath]":
    from asyncgraph.formats.serving_config import read_model_config
    from asyncgraph.serving.versions.sources import ModelPath, default_name

    # TensorFlow Serving's images pass a base path beside the file, which is then ignored.
    if (model is None) == (base_path is None and config is None):
        raise InvalidArgumentError("give one of MODEL, --model_base_path and --model_config_file")
    if config is not None:
        entries = read_model_config(config).items()
        return {name: ModelPath(**entry._asdict(), tags=tags) for name, entry in entries}
    name = name or (default_name(model) if model else "default")
    return {name: ModelPath(model or base_path or "", tags=tags)}


def _batching(
    is_on: bool, file: Path | None, independent: tuple[str, ...]
) -> "tuple[Batching | None, int | None]":
    """With the number of requests that the file lets wait, if it says."""
    from asyncgraph.formats.serving_config import read_batching_parameters
    from asyncgraph.serving import Batching

    if not is_on:
        if file is not None or independent:
            flag = "--assume-independent" if file is None else "--batching_parameters_file"
            raise InvalidArgumentError(f"{flag} needs --enable_batching")
        return None, None
    if file is None:
        return Batching(max_concurrent=usable_cores(), assume_independent=independent), None
    size, micros, queued, threads = read_batching_parameters(file)
    batching = Batching(
        max_size=size,
        max_delay=micros / 1e6,
        max_concurrent=threads or usable_cores(),
        assume_independent=independent,
    )
    return batching, queued and queued * size


def _token(file: Path | None) -> str | None:
    """Never a flag's value, which any user of the machine could read."""
    if file is None:
        return os.environ.get(TOKEN_VARIABLE)
    return decode_text(read_file(file), "replace").strip()


async def _serve_until_signalled(server: "Server", scheme: str) -> None:
    """The first signal drains the requests, and a second one cuts that short."""

    async def run() -> None:
        async with server:
            if server.rest_port is not None:
                _log.info("REST at %s://%s/v1/models/", scheme, server.address(server.rest_port))
            if server.grpc_port is not None:
                _log.info("gRPC at %s", server.address(server.grpc_port))
            try:
                await asyncio.Event().wait()
            finally:
                _log.info("draining")

    loop, task = asyncio.get_running_loop(), asyncio.create_task(run())
    numbers = [signal.SIGINT, signal.SIGTERM]
    if sys.platform != "win32" and signal.getsignal(signal.SIGHUP) is not signal.SIG_IGN:  # nohup
        numbers.append(signal.SIGHUP)
    for number in numbers:
        try:
            loop.add_signal_handler(number, task.cancel)
        except NotImplementedError:  # on Windows
            signal.signal(number, lambda *_: loop.call_soon_threadsafe(task.cancel))
    await asyncio.wait([task])
    if not task.cancelled():
        task.result()
