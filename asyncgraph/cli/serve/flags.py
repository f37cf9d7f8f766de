"""The options of `asyncgraph serve`. Those with underscores are TensorFlow Serving's."""

import enum
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import typer

from asyncgraph.cli.options import BackendName, LimitSettings, Readable, Version
from asyncgraph.graph.backend import DEFAULT_BACKEND
from asyncgraph.limits import DRAIN_SECONDS, MAX_BODY_BYTES, MAX_PENDING

TOKEN_VARIABLE = "ASYNCGRAPH_TOKEN"


class LogLevel(enum.StrEnum):
    DEBUG = "debug"
    INFO = "info"
    WARNING = "warning"
    ERROR = "error"
    CRITICAL = "critical"


class LogFormat(enum.StrEnum):
    TEXT = "text"
    JSON = "json"


def _theirs(name: str, help: str, **options: Any) -> Any:
    return typer.Option(
        f"--{name}", help=help, rich_help_panel="As in TensorFlow Serving", **options
    )


@dataclass(frozen=True)
class Flags:
    """Serve models over TensorFlow Serving's protocols and the Open Inference Protocol."""

    model: Annotated[
        str | None,
        typer.Argument(
            metavar="MODEL",
            help="A folder of numbered versions, a single model, or package.module:name.",
        ),
    ] = None

    port: Annotated[int, _theirs("port", "For gRPC; 0 for none.", min=0, max=65535)] = 8500
    rest_port: Annotated[
        int, _theirs("rest_api_port", "For REST; 0 for none.", min=0, max=65535)
    ] = 8501
    grpc_socket: Annotated[Path | None, _theirs("grpc_socket_path", "A Unix socket too.")] = None
    grpc_arguments: Annotated[
        str | None, _theirs("grpc_channel_arguments", "For gRPC's server.", metavar="KEY=VALUE,...")
    ] = None
    ssl_config: Annotated[
        Path | None, _theirs("ssl_config_file", "Turns TLS on, for both protocols.")
    ] = None
    cors: Annotated[bool, _theirs("rest_api_enable_cors_support", "Allow any origin.")] = False
    timeout_ms: Annotated[int, _theirs("rest_api_timeout_in_ms", "0 for none.", min=0)] = 30_000
    monitoring_config: Annotated[
        Path | None, _theirs("monitoring_config_file", "Sets another path for the metrics.")
    ] = None

    name: Annotated[str | None, _theirs("model_name", "By default that of MODEL.")] = None
    base_path: Annotated[str | None, _theirs("model_base_path", "Another way to give MODEL.")] = (
        None
    )
    config: Annotated[Path | None, _theirs("model_config_file", "Lists several models.")] = None
    config_poll_seconds: Annotated[
        float, _theirs("model_config_file_poll_wait_seconds", "0 to read it only on SIGHUP.")
    ] = 0
    allows_early_labels: Annotated[
        bool, _theirs("allow_version_labels_for_unavailable_models", "In a changed config.")
    ] = False
    poll_seconds: Annotated[
        float,
        _theirs("file_system_poll_wait_seconds", "How often to look for versions; 0 for once."),
    ] = 1
    tags: Annotated[
        str | None, _theirs("saved_model_tags", "By default: serve.", metavar="A,B")
    ] = None
    load_threads: Annotated[int, _theirs("num_load_threads", "How many models load at once.")] = 1
    load_retries: Annotated[
        int | None, _theirs("max_num_load_retries", "Of a version whose files do not change.")
    ] = None
    load_retry_micros: Annotated[
        int, _theirs("load_retry_interval_micros", "The time between those.")
    ] = 60_000_000
    warms_up: Annotated[
        bool, _theirs("enable_model_warmup/--no-warm-up", "Run a version before it serves.")
    ] = True
    warm_up_runs: Annotated[
        int, _theirs("num_request_iterations_for_warmup", "Of each recorded request.")
    ] = 1

    is_batching: Annotated[bool, _theirs("enable_batching", "Merge concurrent requests.")] = False
    batching_file: Annotated[
        Path | None, _theirs("batching_parameters_file", "Sets the size and delay of batches.")
    ] = None
    reads_batching_files: Annotated[
        bool, _theirs("enable_per_model_batching_parameters", "From batching_params.pbtxt.")
    ] = False
    session_threads: Annotated[int, _theirs("tensorflow_session_parallelism", "As --threads.")] = 0
    intra_op_threads: Annotated[
        int, _theirs("tensorflow_intra_op_parallelism", "As --threads.")
    ] = 0
    inter_op_threads: Annotated[
        int, _theirs("tensorflow_inter_op_parallelism", "Raises the last, if it is larger.")
    ] = 0
    session_config: Annotated[
        Path | None, _theirs("tensorflow_session_config_file", "Its threads apply.")
    ] = None
    checks_method_names: Annotated[
        bool, _theirs("enable_signature_method_name_check", "Refuse a signature's misuse.")
    ] = False
    packs_tensors: Annotated[
        bool, _theirs("enable_serialization_as_tensor_content", "In gRPC's answers.")
    ] = False

    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1"
    workers: Annotated[int, typer.Option(min=1, help="How many processes serve.")] = 1
    threads: Annotated[
        int | None,
        typer.Option(min=1, help="For each model of each worker.", show_default="its cores"),
    ] = None
    watch: Annotated[
        list[str] | None,
        typer.Option(
            metavar="[MODEL[:SIGNATURE]=]TENSOR",
            help="Let clients stream this tensor of a loop. Repeatable.",
        ),
    ] = None
    independent: Annotated[
        list[str] | None,
        typer.Option(
            "--assume-independent",
            metavar="MODEL[:SIGNATURE]",
            help="Merge its requests with no proof that its rows are independent.",
        ),
    ] = None
    allows_reload_requests: Annotated[
        bool, typer.Option("--allow-reload-requests", help="Let clients load any path, by gRPC.")
    ] = False
    tls_cert: Annotated[Path | None, typer.Option(help="A PEM certificate chain.")] = None
    tls_key: Annotated[Path | None, typer.Option(help="Its key, if that is in another file.")] = (
        None
    )
    token_file: Annotated[
        Path | None, typer.Option(help=f"Has the bearer token to require. Or set {TOKEN_VARIABLE}.")
    ] = None
    max_body_bytes: Annotated[int, typer.Option(min=1, help="Refuse a larger request.")] = (
        MAX_BODY_BYTES
    )
    max_buffered_bytes: Annotated[
        int | None,
        typer.Option(
            min=1,
            help="The most memory for all bodies and answers.",
            show_default="4 largest bodies",
        ),
    ] = None
    max_run_bytes: Annotated[
        int | None,
        typer.Option(min=1, help="The most memory for one run.", show_default="by the container's"),
    ] = None
    max_pending: Annotated[
        int | None,
        typer.Option(
            min=1, help="The most unanswered requests for a model.", show_default=str(MAX_PENDING)
        ),
    ] = None
    max_connections: Annotated[
        int | None,
        typer.Option(min=1, help="The most for each protocol.", show_default="up to 8192"),
    ] = None
    keep_alive_seconds: Annotated[
        float | None, typer.Option(help="Close a connection that is idle for so long.")
    ] = None
    drain_seconds: Annotated[
        float, typer.Option(min=0, help="How long requests get to finish, after SIGTERM.")
    ] = DRAIN_SECONDS
    log_level: Annotated[
        LogLevel, typer.Option(case_sensitive=False, help="Leave out what is less severe.")
    ] = LogLevel.INFO
    log_format: Annotated[LogFormat, typer.Option(help="Of standard error.")] = LogFormat.TEXT
    access_log: Annotated[bool, typer.Option("--access-log", help="Log each request.")] = False
    backend: BackendName = DEFAULT_BACKEND
    readable: Readable = None
    limit: LimitSettings = None
    version: Version = False
