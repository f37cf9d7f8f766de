"""Every row of `op_cases`, and every op's signature, against TensorFlow."""

import re

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.compiler.tf2xla.ops import gen_xla_ops
from tensorflow.python.framework import op_def_registry

from asyncgraph._protos.node_pb2 import AttrValue
from asyncgraph.formats.attrs import decode_attrs
from asyncgraph.formats.tensors import TensorDecoder
from asyncgraph.graph.backend import FUSED_OP
from asyncgraph.graph.registry import OPS, REQUIRED, Role
from asyncgraph.limits import Limits
from tests.ops.cases import all_cases, assert_same, run_case

pytestmark = pytest.mark.one_loop

# Attributes that change neither a result nor an error on a CPU.
IGNORED_ATTRS = {
    "grad_a",
    "grad_b",
    "grad_x",
    "grad_y",
    "message",
    # Hints about function calls, which are inlined whatever these say.
    "config",
    "config_proto",
    "executor_type",
    "output_shapes",
    "use_cudnn_on_gpu",
    "use_locking",
}

# Ops that TensorFlow cannot run one by one on a CPU.
XLA_ONLY = {"SegmentMaxV2", "SegmentMinV2", "SegmentProdV2", "SegmentSumV2"}
GRAPH_ONLY = {"ParallelConcat"}
STAND_INS = {"TopK": "TopKV2"}  # Its own kernel asks for an attribute that only its successor has.


def as_numpy(tensor):
    if tensor.dtype.is_quantized:  # An eager tensor gives plain integers, and a session records.
        return np.asarray(tensor.numpy()).view(tensor.dtype.as_numpy_dtype)
    return tensor.numpy()


def tensorflows_answer(row):
    retired_in = op_def_registry.get(STAND_INS.get(row.op, row.op)).deprecation.version
    if not retired_in and row.op != "AccumulateNV2":  # which has a rewrite in place of a kernel
        return [as_numpy(each) for each in tensorflows_outputs(row)]
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        if retired_in:  # Only a graph from before then may use the op.
            tf.import_graph_def(tf.compat.v1.GraphDef(versions={"producer": retired_in - 1}))
        return session.run(tensorflows_outputs(row))


def tensorflows_outputs(row):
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


@pytest.mark.parametrize("row", all_cases(), ids=str)
async def test_row_matches_tensorflow(row):
    if row.fails:
        with pytest.raises(getattr(tf.errors, row.expect.__name__)):
            tensorflows_answer(row)
        return
    _, values = await run_case(row)
    for got, want in zip(values, tensorflows_answer(row), strict=True):
        assert_same(got, np.array(want, object) if isinstance(want, bytes) else want)


@pytest.mark.parametrize(
    "name",
    [
        name
        for name, op in OPS.items()
        if name != FUSED_OP and not name.startswith("Test") and not re.match("_.*Variable", name)
        if op.role is not Role.USER and not op.is_internal
    ],
)
def test_signature_matches_tensorflow(name):
    ours, theirs = OPS[name], op_def_registry.get(name)
    for our_args, their_args in (
        (ours.inputs, theirs.input_arg),
        (ours.outputs, theirs.output_arg),
    ):
        assert [
            (
                a.name,
                a.dtype.number if a.dtype else 0,
                a.type_attr,
                a.count_attr,
                a.is_mixed_list,
                a.is_ref,
            )
            for a in our_args
        ] == [
            (
                a.name,
                a.type,
                a.type_attr or a.type_list_attr or None,
                a.number_attr or None,
                bool(a.type_list_attr),
                a.is_ref,
            )
            for a in their_args
        ]

    from_inputs = {key for arg in ours.inputs for key in (arg.type_attr, arg.count_attr)}
    for attr in theirs.attr:
        if attr.name in from_inputs or attr.name in IGNORED_ATTRS:
            continue
        default = REQUIRED
        if attr.HasField("default_value"):
            proto = AttrValue.FromString(attr.default_value.SerializeToString())
            default = decode_attrs({"": proto}, TensorDecoder(Limits()))[""]
        our_default = ours.attrs[attr.name].default
        assert our_default == (pytest.approx(default) if type(default) is float else default), (
            attr.name
        )
