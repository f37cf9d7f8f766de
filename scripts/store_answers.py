"""Ask TensorFlow for its answer to each row of `tests/ops/cases`, and store them all."""

import numpy as np
import tensorflow as tf
from tensorflow.compiler.tf2xla.ops import gen_xla_ops
from tensorflow.python.framework import op_def_registry

from tests.ops.cases import all_cases, answers, encoded_images

# Ops that TensorFlow cannot run one by one on a CPU.
XLA_ONLY = {"SegmentMaxV2", "SegmentMinV2", "SegmentProdV2", "SegmentSumV2"}
GRAPH_ONLY = {"ParallelConcat"}
STAND_INS = {"TopK": "TopKV2"}  # Its own kernel asks for an attribute that only its successor has.


def tensorflows_answer(row):
    """The row's values, or the name of the class of its error."""
    try:
        values = _values_of(row)
    except tf.errors.OpError as error:
        return type(error).__name__
    return [np.array(each, object) if isinstance(each, bytes) else each for each in values]


def _values_of(row):
    retired_in = op_def_registry.get(STAND_INS.get(row.op, row.op)).deprecation.version
    if not retired_in and row.op != "AccumulateNV2":  # which has a rewrite in place of a kernel
        return [_as_numpy(each) for each in _outputs_of(row)]
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        if retired_in:  # Only a graph from before then may use the op.
            tf.import_graph_def(tf.compat.v1.GraphDef(versions={"producer": retired_in - 1}))
        return session.run(_outputs_of(row))


def _outputs_of(row):
    def tensor(value):
        return [tensor(item) for item in value] if isinstance(value, list) else tf.constant(value)

    # By position, past the wrapper that insists on keywords: it renames some arguments.
    attrs = {"axis" if key == "squeeze_dims" else key: value for key, value in row.attrs.items()}
    home = gen_xla_ops if row.op.startswith("Xla") else tf.raw_ops
    call = getattr(home, STAND_INS.get(row.op, row.op)).__wrapped__
    needs_xla = row.op in XLA_ONLY or (row.op == "ApproxTopK" and "is_max_k" in attrs)
    if needs_xla or row.op in GRAPH_ONLY:
        call = tf.function(call, autograph=False, jit_compile=needs_xla)
    result = call(*map(tensor, row.inputs), **attrs)
    return tf.nest.flatten(result)


def _as_numpy(tensor):
    if tensor.dtype.is_quantized:  # An eager tensor gives plain integers, and a session records.
        return np.asarray(tensor.numpy()).view(tensor.dtype.as_numpy_dtype)
    return tensor.numpy()


if __name__ == "__main__":
    rows = {answers.key_of(row): row for row in all_cases() if row.has_answer}
    answers.store({key: tensorflows_answer(row) for key, row in rows.items()})
    encoded_images.store()
    print(f"Stored {len(rows)} answers from TensorFlow {tf.__version__}.")
