"""Example and SequenceExample records, which are read a column at a time."""

import reprlib
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np
from google.protobuf.message import DecodeError

from asyncgraph import dtypes
from asyncgraph._protos.example_pb2 import Example, Feature, SequenceExample
from asyncgraph.dtypes import DType
from asyncgraph.errors import InvalidArgumentError

Record = TypeVar("Record", Example, SequenceExample)

ABSENT = -1

_FIELDS = {dtypes.string: "bytes_list", dtypes.float32: "float_list", dtypes.int64: "int64_list"}
_DTYPES = {field: dtype for dtype, field in _FIELDS.items()}


class Column(NamedTuple):
    """One feature of many records or steps: all the values, and how many each has, or `ABSENT`."""

    values: np.ndarray
    counts: np.ndarray


class Examples:
    """The features of a batch of records."""

    def __init__(self, records: Iterable[bytes]) -> None:
        self._features = [_by_key(_parsed(Example, each).features.feature) for each in records]

    def column(self, key: bytes, dtype: DType) -> Column:
        return _column([each.get(key) for each in self._features], key, dtype)


class SequenceExamples(Examples):
    """A batch of sequences. `column` reads their context."""

    def __init__(self, records: Iterable[bytes]) -> None:
        parsed = [_parsed(SequenceExample, each) for each in records]
        self._features = [_by_key(each.context.feature) for each in parsed]
        self._lists = [_by_key(each.feature_lists.feature_list) for each in parsed]

    def steps(self, key: bytes, dtype: DType) -> tuple[Column, np.ndarray]:
        """The steps of all the records, and how many each record has, or `ABSENT`."""
        lists = [each.get(key) for each in self._lists]
        lengths = [ABSENT if each is None else len(each.feature) for each in lists]
        steps = [step for each in lists if each is not None for step in each.feature]
        return _column(steps, key, dtype), np.array(lengths, np.int64)


def encode_example(features: Iterable[tuple[bytes, DType | None, Sequence[Any]]]) -> bytes:
    """From the key, dtype and values of each feature. Two such records, joined, have them all."""
    example = Example()
    for key, dtype, values in features:
        feature = example.features.feature.add(key=key).value
        feature.SetInParent()
        if dtype is not None:
            getattr(feature, _FIELDS[dtype]).value.extend(values)
    return example.SerializeToString()


def _parsed(kind: type[Record], data: bytes) -> Record:
    try:
        return kind.FromString(data)
    except DecodeError:
        raise InvalidArgumentError(
            f"has a string that is not a serialised {kind.__name__}: {reprlib.repr(data)}"
        ) from None


def _by_key(entries: Iterable[Any]) -> dict[bytes, Any]:
    return {entry.key: entry.value for entry in entries}


def _column(features: Sequence[Feature | None], key: bytes, dtype: DType) -> Column:
    wanted = _FIELDS[dtype]
    values: list[Any] = []
    counts = []
    for feature in features:
        field = None if feature is None else feature.WhichOneof("kind")
        if field is None:
            counts.append(ABSENT)
        elif field == wanted:
            own = getattr(feature, field).value[:]
            values += own
            counts.append(len(own))
        else:
            raise InvalidArgumentError(
                f"needs {dtype} in the feature {reprlib.repr(key)}, not {_DTYPES[field]}"
            )
    return Column(np.fromiter(values, dtype.dtype, len(values)), np.array(counts, np.int64))
