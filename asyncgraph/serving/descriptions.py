"""What the Open Inference Protocol tells of the server and its models, in its JSON form."""

from collections.abc import Mapping
from typing import Any

import asyncgraph
from asyncgraph.formats.serving.inference_tensors import DATATYPES, NO_DATATYPE
from asyncgraph.formats.serving.messages import ModelSpec
from asyncgraph.formats.signatures import TensorInfo
from asyncgraph.formats.stored_model import DEFAULT_SIGNATURE
from asyncgraph.serving.service import Service

NAME = "asyncgraph"
VERSION = asyncgraph.__version__


def describe_server() -> dict[str, Any]:
    extensions = ["binary_tensor_data", "model_configuration"]
    return {"name": NAME, "version": VERSION, "extensions": extensions}


def describe_model(service: Service, spec: ModelSpec) -> dict[str, Any]:
    """By its default signature."""
    versions = service.model(spec.name).versions
    signature = versions.servable(spec).endpoint(DEFAULT_SIGNATURE, "infer").signature
    return {
        "name": spec.name,
        "versions": list(map(str, versions.numbers if spec.version is None else [spec.version])),
        "platform": NAME,
        "inputs": _describe_tensors(signature.inputs),
        "outputs": _describe_tensors(signature.outputs),
    }


def _describe_tensors(infos: Mapping[str, TensorInfo]) -> list[dict[str, Any]]:
    """The protocol cannot say that a rank is unknown, so such a tensor is called a vector."""
    return [
        {
            "name": key,
            "datatype": DATATYPES.get(info.dtype, NO_DATATYPE),
            "shape": [-1] if info.shape is None else [-1 if n is None else n for n in info.shape],
        }
        for key, info in infos.items()
        if info.dtype is not None  # A node that is only run has no value.
    ]
