"""TensorFlow Serving's files of models and of batching parameters."""

import logging
from pathlib import Path
from typing import NamedTuple, TypeVar

from google.protobuf.message import Message

from asyncgraph._protos import serving_pb2 as protos
from asyncgraph.errors import DataLossError, InvalidArgumentError, prefixed
from asyncgraph.formats.files import read_file
from asyncgraph.formats.messages import parse_message

M = TypeVar("M", bound=Message)

_log = logging.getLogger("asyncgraph.serving")


class ModelEntry(NamedTuple):
    path: Path
    latest: int | None  # how many versions, or all of them
    versions: list[int] | None
    labels: dict[str, int]


class BatchingParameters(NamedTuple):
    """With TensorFlow Serving's defaults for what a file leaves out."""

    max_batch_size: int = 1000
    batch_timeout_micros: int = 0
    max_enqueued_batches: int | None = None
    num_batch_threads: int | None = None


def read_model_config(path: Path) -> dict[str, ModelEntry]:
    entries: dict[str, ModelEntry] = {}
    models = _read(path, protos.ModelServerConfig).model_config_list.config
    with prefixed(f"{path}: "):
        for model in models:
            if model.name in entries:
                raise InvalidArgumentError(f"two models are named {model.name!r}")
            entries[model.name] = _decode_entry(model)
        if not entries:
            raise InvalidArgumentError("it lists no model under `model_config_list`")
    return entries


def read_batching_parameters(path: Path) -> BatchingParameters:
    given = _read(path, protos.BatchingParameters).ListFields()
    return BatchingParameters(**{field.name: each.value for field, each in given})


def _decode_entry(model: protos.ModelServerConfig.Model) -> ModelEntry:
    if not (model.name and model.base_path):
        raise InvalidArgumentError("each model needs a `name` and a `base_path`")
    if model.model_platform not in ("", "tensorflow"):
        raise InvalidArgumentError(f"{model.name!r} is for the platform {model.model_platform!r}")
    policy = model.model_version_policy
    versions = list(policy.specific.versions) if policy.HasField("specific") else None
    latest = None if policy.HasField("all") else policy.latest.num_versions or 1
    return ModelEntry(Path(model.base_path), latest, versions, dict(model.version_labels))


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
