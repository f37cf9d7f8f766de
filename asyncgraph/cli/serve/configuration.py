"""From flags, and the files that they name, to a server."""

import logging
import os
import re
from collections.abc import Set
from typing import Any

from asyncgraph.cli.options import parse_limits, split_tags
from asyncgraph.cli.serve.flags import TOKEN_VARIABLE, Flags
from asyncgraph.cli.serve.targets import imported_app, path_sources
from asyncgraph.errors import InvalidArgumentError
from asyncgraph.formats.files import decode_text, read_file
from asyncgraph.formats.serving import config as files
from asyncgraph.runtime.machine import usable_cores
from asyncgraph.serving import App, Batching, Server, create_app
from asyncgraph.serving.app import service_of, with_settings
from asyncgraph.serving.config_file import ConfigFile
from asyncgraph.serving.settings import METRICS_PATH
from asyncgraph.serving.sockets import load_tls
from asyncgraph.serving.workers.group import WorkerGroup

_SAME_NAME = (
    "access_log",
    "allows_early_labels",
    "allows_reload_requests",
    "checks_method_names",
    "cors",
    "max_body_bytes",
    "max_buffered_bytes",
    "max_pending",
    "packs_tensors",
    "reads_batching_files",
)

_log = logging.getLogger("asyncgraph.serving")


class Configuration:
    """It reads every file before any worker is forked, but imports nothing of the user's."""

    def __init__(self, flags: Flags, given: Set[str]) -> None:
        """Only the flags that are `given` change the settings of an app that is imported."""
        if flags.workers > 1 and flags.allows_reload_requests:
            raise InvalidArgumentError(
                "a reload request would reach only one of the --workers; use --model_config_file"
            )
        self.flags = flags
        self._sources = path_sources(flags)
        self.config_file = None
        if flags.config is not None:
            seconds = flags.config_poll_seconds
            self.config_file = ConfigFile(flags.config, seconds if seconds > 0 else None)
        self._settings = _settings(flags, given)
        self._session_options = _session_options(flags, given)
        self._tls = _tls(flags)
        self._grpc_options = _grpc_options(flags.grpc_arguments)
        self.rest_port = flags.rest_port or None
        if flags.rest_port and flags.rest_port == flags.port:
            _log.warning("REST is off, as gRPC has its port")
            self.rest_port = None

    @property
    def scheme(self) -> str:
        return "https" if self._tls["certificate"] else "http"

    def app(self, workers: WorkerGroup | None) -> App:
        sources = self.config_file.current(workers) if self.config_file else self._sources
        if sources is None:
            app = imported_app(self.flags.model or "", self.flags.name)
        else:
            app = create_app(sources)
        limits = parse_limits(self.flags.limit, service_of(app).settings.limits)
        settings = {**self._settings, "limits": limits, "workers": workers}
        return with_settings(app, self._session_options, **settings)

    def server(self, app: App) -> Server:
        flags = self.flags
        return Server(
            app,
            host=flags.host,
            rest_port=self.rest_port,
            grpc_port=flags.port or None,
            grpc_socket=flags.grpc_socket,
            grpc_options=self._grpc_options,
            drain_seconds=flags.drain_seconds,
            keep_alive_seconds=flags.keep_alive_seconds,
            max_connections=flags.max_connections,
            **self._tls,
        )


def _settings(flags: Flags, given: Set[str]) -> dict[str, Any]:
    settings = {
        **_batching(flags),
        **{name: getattr(flags, name) for name in _SAME_NAME if name in given},
        "concurrent_loads": max(flags.load_threads, 1),
        "load_retries": flags.load_retries and max(flags.load_retries, 0),
        "load_retry_seconds": max(flags.load_retry_micros, 0) / 1e6,
        "tags": split_tags(flags.tags),
        "warm_up_runs": max(flags.warm_up_runs, 1) if flags.warms_up else 0,
        "watch": dict(each.rpartition("=")[::2] for each in flags.watch or ()),
    }
    if "timeout_ms" in given:
        settings["timeout"] = flags.timeout_ms / 1000 or None
    if "poll_seconds" in given:
        settings["poll_seconds"] = flags.poll_seconds if flags.poll_seconds > 0 else None
    # Never a flag's value, which any user of the machine could read.
    if flags.token_file is not None:
        settings["token"] = decode_text(read_file(flags.token_file), "replace").strip()
    elif TOKEN_VARIABLE in os.environ:
        settings["token"] = os.environ[TOKEN_VARIABLE]
    if flags.monitoring_config is not None:
        path = files.read_metrics_path(flags.monitoring_config)
        settings["metrics_paths"] = () if path is None else (METRICS_PATH, path)
    return settings


def _batching(flags: Flags) -> dict[str, Any]:
    file, independent = flags.batching_file, tuple(flags.independent or ())
    if not flags.is_batching:
        if file is not None or independent:
            flag = "--assume-independent" if file is None else "--batching_parameters_file"
            raise InvalidArgumentError(f"{flag} needs --enable_batching")
        return {}
    cores = max(usable_cores() // flags.workers, 1)
    if file is None:
        return {"batching": Batching(max_concurrent=cores, assume_independent=independent)}
    size, micros, queued, threads = files.read_batching_parameters(file)
    batching = Batching(
        max_size=size,
        max_delay=micros / 1e6,
        max_concurrent=threads or cores,
        assume_independent=independent,
    )
    return {"batching": batching, **({"max_pending": queued * size} if queued else {})}


def _session_options(flags: Flags, given: Set[str]) -> dict[str, Any]:
    options = {
        it: getattr(flags, it) for it in ("backend", "max_run_bytes", "readable") if it in given
    }
    if threads := flags.threads or _tensorflow_threads(flags):
        options["threads"] = threads
    return options


def _tensorflow_threads(flags: Flags) -> int | None:
    """TensorFlow has a pool for work within ops and one for whole ops, where a session has one."""
    within, between = (
        files.read_parallelism(flags.session_config) if flags.session_config else (0, 0)
    )
    within = flags.intra_op_threads or flags.session_threads or within
    between = flags.inter_op_threads or flags.session_threads or between
    if within <= 0 < between:
        _log.warning(
            "--tensorflow_inter_op_parallelism is ignored: alone, it bounds no op's threads"
        )
    return max(within, between) if within > 0 else None


def _tls(flags: Flags) -> dict[str, Any]:
    if flags.ssl_config is not None:
        if flags.tls_cert or flags.tls_key:
            raise InvalidArgumentError("give --ssl_config_file or --tls-cert, not both")
        return files.read_tls_config(flags.ssl_config)._asdict()
    if flags.tls_cert and flags.workers > 1:  # Read now, so that a later worker has the same.
        return load_tls(flags.tls_cert, flags.tls_key or flags.tls_cert, None)[0]._asdict()
    return {"certificate": flags.tls_cert, "key": flags.tls_key}


def _grpc_options(text: str | None) -> dict[str, int | str]:
    options: dict[str, int | str] = {}
    for entry in filter(None, map(str.strip, (text or "").split(","))):
        key, equals, value = entry.partition("=")
        is_number = re.fullmatch(r"-?[0-9]{1,20}", value)
        if not (key and equals) or (is_number and not -(2**31) <= int(value) < 2**31):
            raise InvalidArgumentError(
                f"--grpc_channel_arguments takes KEY=VALUE, with numbers of 32 bits, not {entry!r}"
            )
        options[key] = int(value) if is_number else value
    return options
