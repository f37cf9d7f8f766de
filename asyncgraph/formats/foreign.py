"""Recognising model files of other formats, to say how to get one that loads."""

from pathlib import Path

from asyncgraph.errors import InvalidArgumentError

_FROM_KERAS = "export it first: keras.models.load_model({path!r}).export('saved_model')"
_ADVICE = {
    ".keras": f"a Keras model; {_FROM_KERAS}",
    ".h5": f"a Keras model or weights in HDF5; {_FROM_KERAS}",
    ".tflite": "a TensorFlow Lite model; use the SavedModel that it was converted from, "
    "or export that model again with tf.saved_model.save",
    ".onnx": "an ONNX model; export the original as a SavedModel, or run this with onnxruntime",
}


def refuse_foreign_format(path: Path, start: bytes) -> None:
    """`start` is the file's first bytes, which count for more than its name."""
    suffix = path.suffix.lower()
    if start.startswith(b"\x89HDF\r\n\x1a\n"):
        suffix = ".h5"
    elif start[4:8] == b"TFL3":
        suffix = ".tflite"
    elif start.startswith(b"PK\x03\x04") and suffix != ".keras":
        raise InvalidArgumentError(
            f"{path} is a zip archive: unpack it or, if it is a Keras model, "
            + _FROM_KERAS.format(path=str(path))
        )
    if suffix in _ADVICE:
        raise InvalidArgumentError(f"{path} is " + _ADVICE[suffix].format(path=str(path)))
