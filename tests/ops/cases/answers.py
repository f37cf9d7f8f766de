"""TensorFlow's answer to each row, kept in `answers.jsonl` so that tests need no TensorFlow.

An answer is a list of values, or the name of an error's class. It is found by a hash of the row's
op, attributes and inputs, so an edited row has none until `make answers` is run.

A row's inputs must therefore have the same bytes on every machine. Build them from literals,
`sample` and the four basic operations. The last bit of a function such as `log` depends on the CPU,
so compute one in float64 and round it to float32. For image files, see `encoded_images.py`.
"""

import base64
import functools
import hashlib
import json
from pathlib import Path

import numpy as np

from asyncgraph.dtypes import as_dtype

PATH = Path(__file__).with_name("answers.jsonl")
HOW_TO_UPDATE = "run `make answers`"


def digest(*parts):
    """A short hash of arrays and of whatever JSON can hold."""

    def encode_array(value):
        array = np.array(value)
        if as_dtype(array.dtype).kind in ("float", "complex"):
            array[np.isnan(array)] = np.nan  # The sign of a computed NaN depends on the CPU.
        return _encode(array)

    text = json.dumps(parts, default=encode_array, sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def key_of(row):
    inputs = [
        [np.asarray(each) for each in given] if isinstance(given, list) else np.asarray(given)
        for given in row.inputs
    ]
    return f"{row.op} {digest(row.attrs, inputs)}"


@functools.cache
def stored():
    """The encoded answers, by key."""
    return dict(map(json.loads, PATH.read_text("ascii").splitlines()))


def answer_to(row):
    answer = stored().get(key_of(row))
    assert answer is not None, f"{row} is new or edited, so it has no answer: {HOW_TO_UPDATE}"
    return answer if isinstance(answer, str) else [_decode(*each) for each in answer]


def store(answers):
    """Replaces the file. It has a line for each key, so that a diff shows which ops changed."""
    with PATH.open("w", encoding="ascii", newline="\n") as file:
        for key, answer in sorted(answers.items()):
            encoded = answer if isinstance(answer, str) else [_encode(each) for each in answer]
            print(json.dumps([key, encoded], separators=(",", ":")), file=file)


def _encode(value):
    array = np.asarray(value)
    if array.dtype.hasobject:
        content = [base64.b64encode(each).decode() for each in array.flat]
    else:
        content = base64.b64encode(array.tobytes()).decode()
    return [as_dtype(array.dtype).name, array.shape, content]


def _decode(dtype, shape, content):
    if dtype == "string":
        return np.array([base64.b64decode(each) for each in content], object).reshape(shape)
    return np.frombuffer(base64.b64decode(content), as_dtype(dtype).dtype).reshape(shape)
