"""The requests and answers of TensorFlow Serving's gRPC protocol, and its warm-up files."""

import enum
import reprlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from google.protobuf import json_format

from asyncgraph import dtypes
from asyncgraph._protos import serving_pb2 as protos
from asyncgraph._protos.tensor_pb2 import TensorProto
from asyncgraph.errors import GraphError, InvalidArgumentError, ResourceExhaustedError, reworded
from asyncgraph.formats.binary import read_records
from asyncgraph.formats.messages import parse_request
from asyncgraph.formats.signatures import Signature, encode_signature
from asyncgraph.formats.stored_model import DEFAULT_SIGNATURE
from asyncgraph.formats.tensors import TensorDecoder, list_elements, pack_elements
from asyncgraph.limits import Limits

SIGNATURES_FIELD = "signature_def"
_SIGNATURES_URL = "type.googleapis.com/tensorflow.serving.SignatureDefMap"


class ModelSpec(NamedTuple):
    name: str
    version: int | None = None
    label: str | None = None
    signature: str = ""


class State(enum.IntEnum):
    LOADING = 20
    AVAILABLE = 30
    UNLOADING = 40
    END = 50


class VersionStatus(NamedTuple):
    state: State
    error_code: int = 0
    error_message: str = ""


class PredictRequest:
    """Its tensors are decoded only on demand, as the request may be refused first."""

    def __init__(self, data: bytes) -> None:
        self._proto = parse_request(protos.PredictRequest, data)
        self.spec = _decode_spec(self._proto.model_spec)
        self.size = len(data)
        self.outputs = tuple(self._proto.output_filter)

    def keys(self) -> Iterable[str]:
        return self._proto.inputs

    def inputs(self, max_bytes: int) -> dict[str, np.ndarray]:
        """A short list stands for a long one, so a tensor may be far larger than its message."""
        decoder = TensorDecoder(Limits(max_constant_bytes=max_bytes))
        inputs = {}
        for key, tensor in self._proto.inputs.items():
            try:
                inputs[key] = _decode_tensor(tensor, decoder, max_bytes)
            except GraphError as error:
                complaint = str(error).removesuffix(" (max_constant_bytes)")
                raise reworded(error, f"the input {reprlib.repr(key)} {complaint}") from None
        return inputs


class ExamplesRequest:
    def __init__(self, data: bytes) -> None:
        proto = parse_request(protos.ExamplesRequest, data)
        self.spec = _decode_spec(proto.model_spec)
        self.size = len(data)
        self.examples, self.context = _decode_examples(proto.input)


class MultiInferenceRequest:
    """Its `tasks` are methods' names, by signature. The first task chooses the version."""

    def __init__(self, data: bytes) -> None:
        proto = parse_request(protos.MultiInferenceRequest, data)
        specs = [_decode_spec(task.model_spec) for task in proto.tasks]
        if not specs:
            raise InvalidArgumentError("the request has no tasks")
        if any(spec.name != specs[0].name for spec in specs):
            raise InvalidArgumentError("all tasks must name the same model")
        self.spec = specs[0]
        self.size = len(data)
        self.examples, self.context = _decode_examples(proto.input)
        self.tasks: dict[str, str] = {}
        for spec, task in zip(specs, proto.tasks, strict=True):
            if (signature := spec.signature or DEFAULT_SIGNATURE) in self.tasks:
                raise InvalidArgumentError(f"two tasks name {reprlib.repr(signature)}")
            self.tasks[signature] = task.method_name


class Classes(NamedTuple):
    """A row for each example."""

    labels: np.ndarray
    scores: np.ndarray


def decode_model_request(data: bytes) -> tuple[ModelSpec, list[str]]:
    """The model, and the fields of its metadata that are wanted."""
    proto = parse_request(protos.ModelRequest, data)
    return _decode_spec(proto.model_spec), list(proto.metadata_field)


def read_warm_up(data: bytes) -> Iterator[tuple[str, bytes]]:
    """The method of each record, such as `predict`, and its request."""
    for record in read_records(data):
        log = parse_request(protos.PredictionLog, record)
        if kind := log.WhichOneof("log_type"):
            yield kind.removesuffix("_log"), getattr(log, kind).request


def encode_predictions(spec: ModelSpec, outputs: Mapping[str, np.ndarray], packs: bool) -> bytes:
    """If it `packs`, numbers go as `tensor_content`."""
    proto = protos.PredictResponse(model_spec=_encode_spec(spec))
    for key, value in outputs.items():
        (pack_elements if packs else list_elements)(value, proto.outputs[key])
    return proto.SerializeToString()


def encode_classes(spec: ModelSpec, classes: Classes) -> bytes:
    proto = protos.ClassificationResponse(model_spec=_encode_spec(spec))
    _add_classes(classes, proto.result)
    return proto.SerializeToString()


def encode_regressions(spec: ModelSpec, values: np.ndarray) -> bytes:
    proto = protos.RegressionResponse(model_spec=_encode_spec(spec))
    _add_regressions(values, proto.result)
    return proto.SerializeToString()


def encode_inferences(results: Mapping[ModelSpec, Classes | np.ndarray]) -> bytes:
    proto = protos.MultiInferenceResponse()
    for spec, result in results.items():
        added = proto.results.add(model_spec=_encode_spec(spec))
        if isinstance(result, Classes):
            _add_classes(result, added.classification_result)
        else:
            _add_regressions(result, added.regression_result)
    return proto.SerializeToString()


def encode_metadata(spec: ModelSpec, signatures: Mapping[str, Signature]) -> bytes:
    proto = protos.GetModelMetadataResponse(model_spec=_encode_spec(spec))
    packed = proto.metadata[SIGNATURES_FIELD]
    packed.type_url, packed.value = _SIGNATURES_URL, _signature_map(signatures).SerializeToString()
    return proto.SerializeToString()


def signatures_as_json(signatures: Mapping[str, Signature]) -> dict[str, Any]:
    return json_format.MessageToDict(
        _signature_map(signatures),
        always_print_fields_with_no_presence=True,
        preserving_proto_field_name=True,
    )


def encode_status(versions: Mapping[int, VersionStatus]) -> bytes:
    proto = protos.GetModelStatusResponse()
    for version, (state, code, message) in versions.items():
        status = {"error_code": code, "error_message": message.encode(errors="replace")}
        proto.model_version_status.add(version=version, state=state, status=status)
    return proto.SerializeToString()


def _add_classes(classes: Classes, proto: protos.ClassificationResponse.Result) -> None:
    for row in map(zip, classes.labels.tolist(), classes.scores.tolist()):
        added = proto.classifications.add().classes
        for label, score in row:
            added.add(label=label, score=score)


def _add_regressions(values: np.ndarray, proto: protos.RegressionResponse.Result) -> None:
    for value in values.tolist():
        proto.regressions.add(value=value)


def _decode_examples(proto: protos.ExamplesRequest.Input) -> tuple[Sequence[bytes], bytes]:
    listed = getattr(proto, proto.WhichOneof("kind") or "example_list")
    return listed.examples, listed.context


def _decode_spec(proto: protos.ModelSpec) -> ModelSpec:
    version = proto.version.value if proto.HasField("version") else None
    return ModelSpec(proto.name, version, proto.version_label or None, proto.signature_name)


def _encode_spec(spec: ModelSpec) -> protos.ModelSpec:
    version = protos.OptionalInt(value=spec.version)
    return protos.ModelSpec(name=spec.name, version=version, signature_name=spec.signature)


def _decode_tensor(proto: TensorProto, decoder: TensorDecoder, max_bytes: int) -> np.ndarray:
    dtype = dtypes.from_number(proto.dtype)
    if dtype is None or dtype.kind == "handle":
        raise InvalidArgumentError("has no dtype that can be fed")
    array = decoder.decode(proto, dtype)
    if (listed := proto.string_val) and (array.size - len(listed)) * len(listed[-1]) > max_bytes:
        raise ResourceExhaustedError(f"repeats a string to over {max_bytes:,} bytes")
    return array


def _signature_map(signatures: Mapping[str, Signature]) -> protos.SignatureDefMap:
    encoded = {name: encode_signature(each) for name, each in signatures.items()}
    return protos.SignatureDefMap(signature_def=encoded)
