"""TensorFlow Serving's configuration files: of models, batching, TLS, monitoring and threads."""

import logging
import re
import reprlib
from pathlib import Path
from typing import NamedTuple, TypeVar

from google.protobuf.message import Message

from asyncgraph._protos import serving_pb2 as protos
from asyncgraph.errors import DataLossError, InvalidArgumentError, prefixed
from asyncgraph.formats.files import read_file
from asyncgraph.formats.messages import parse_message, parse_request

M = TypeVar("M", bound=Message)

_METRICS_PATH = "/monitoring/prometheus/metrics"

_log = logging.getLogger("asyncgraph.serving")


class ModelEntry(NamedTuple):
    path: str
    latest: int | None  # how many versions, or all of them
    versions: list[int] | None
    labels: dict[str, int]


class BatchingParameters(NamedTuple):
    """With TensorFlow Serving's defaults for what a file leaves out."""

    max_batch_size: int = 1000
    batch_timeout_micros: int = 0
    max_enqueued_batches: int | None = None
    num_batch_threads: int | None = None


class TlsConfig(NamedTuple):
    """All are PEM."""

    certificate: bytes
    key: bytes
    client_ca: bytes | None  # Clients must then have a certificate that it has signed.


def parse_model_config(data: bytes, path: Path) -> dict[str, ModelEntry]:
    """No field may be unknown, as a misspelt one would unload a model or a version."""
    with prefixed(f"{path}: "):
        return _decode_entries(parse_message(data or b"\n", protos.ModelServerConfig()))


def decode_reload_request(data: bytes) -> dict[str, ModelEntry]:
    return _decode_entries(parse_request(protos.ReloadConfigRequest, data).config)


def read_batching_parameters(path: Path) -> BatchingParameters:
    given = _read(path, protos.BatchingParameters).ListFields()
    return BatchingParameters(**{field.name: each.value for field, each in given})


def read_metrics_path(path: Path) -> str | None:
    """None if the file does not turn the metrics on."""
    prometheus = _read(path, protos.MonitoringConfig).prometheus_config
    return "/" + (prometheus.path or _METRICS_PATH).removeprefix("/") if prometheus.enable else None


def read_parallelism(path: Path) -> tuple[int, int]:
    """The threads within an op, and between ops. 0 leaves that open."""
    proto = _read(path, protos.SessionConfig)
    return proto.intra_op_parallelism_threads, proto.inter_op_parallelism_threads


def read_tls_config(path: Path) -> TlsConfig:
    """No field may be unknown, as it may be a misspelt `client_verify`."""
    data = read_file(path)
    with prefixed(f"{path}: "):
        try:
            proto = parse_message(data, protos.SSLConfig())
        except DataLossError as error:  # Its text may quote the private key.
            line = re.match(r"\d+", str(error.__cause__))
            raise DataLossError(
                f"not an SSLConfig{f', at line {line[0]}' if line else ''}; it has `server_key`, "
                "`server_cert`, `custom_ca` and `client_verify`, with \\n for each PEM line's end"
            ) from None
        if not (proto.server_key and proto.server_cert):
            raise InvalidArgumentError("it needs a `server_key` and a `server_cert`")
        if proto.client_verify and not proto.custom_ca:
            raise InvalidArgumentError("`client_verify` needs a `custom_ca`")
    client_ca = proto.custom_ca.encode() if proto.client_verify else None
    return TlsConfig(proto.server_cert.encode(), proto.server_key.encode(), client_ca)


def _decode_entries(proto: protos.ModelServerConfig) -> dict[str, ModelEntry]:
    entries: dict[str, ModelEntry] = {}
    for model in proto.model_config_list.config:
        if model.name in entries:
            raise InvalidArgumentError(f"two models are named {reprlib.repr(model.name)}")
        entries[model.name] = _decode_entry(model)
    if not proto.HasField("model_config_list"):  # A list that is there may be empty.
        raise InvalidArgumentError("it lists no model under `model_config_list`")
    return entries


def _decode_entry(model: protos.ModelServerConfig.Model) -> ModelEntry:
    if not (model.name and model.base_path):
        raise InvalidArgumentError("each model needs a `name` and a `base_path`")
    if not model.base_path.isprintable():  # It may come from a client, and goes into the log.
        raise InvalidArgumentError(f"the `base_path` of {model.name!r} has a control character")
    if model.model_platform not in ("", "tensorflow"):
        raise InvalidArgumentError(f"{model.name!r} is for the platform {model.model_platform!r}")
    if model.HasField("logging_config"):
        _log.warning("the `logging_config` of %r is ignored; see --access-log", model.name)
    policy = model.model_version_policy
    versions = list(policy.specific.versions) if policy.HasField("specific") else None
    latest = None if policy.HasField("all") else policy.latest.num_versions or 1
    return ModelEntry(model.base_path, latest, versions, dict(model.version_labels))


def _read(path: Path, kind: type[M]) -> M:
    """A field that is not known may be misspelt, or may only tune what asyncgraph does not have."""
    data = read_file(path) or b"\n"
    with prefixed(f"{path}: "):
        try:
            return parse_message(data, kind())
        except DataLossError as error:
            proto = parse_message(data, kind(), skip_unknown=True)
            _log.warning("%s: unknown fields are ignored. The first: %s", path, error.__cause__)
            return proto
