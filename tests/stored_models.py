"""A small SavedModel, written without TensorFlow."""

import numpy as np
from google.protobuf import text_format

import asyncgraph as ag
from asyncgraph import ops
from asyncgraph._protos import meta_graph_pb2 as protos
from asyncgraph.formats.graph_def import encode_graph
from asyncgraph.formats.tensors import encode_shape, encode_tensor

WEIGHTS = {"scale": np.float32(2), "rows": np.arange(6, dtype=np.float32).reshape(3, 2)}


def build_graph():
    """`y` is `x * scale + bonus`, where the init op sets `bonus` from the asset's path."""
    with ag.Graph() as graph:
        scale = ops.var_handle_op(dtype="float32", shape=[], shared_name="the_scale")
        rows = ops.variable("float32", [3, 2], name="the_rows")
        bonus = ops.variable("float32", [], name="bonus")
        x = ops.placeholder("float32", [None, 1], name="x")
        read = ops.read_variable_op(scale, dtype="float32")
        ops.add(x * read, bonus, name="y")
        ops.gather(rows, ops.placeholder("int32", name="index"), 0, name="row")
        ops.assign_add_variable_op(scale, 1.0, name="train")
        parts = [
            ops.placeholder(t, name=n)
            for n, t in (("i", "int64"), ("v", "float32"), ("s", "int64"))
        ]
        ops.neg(parts[1], name="negated")
        asset = ops.constant("unset", name="asset")
        ops.assign(bonus, ops.cast(ops.not_equal(asset, "unset"), DstT="float32"), name="init")

        prefix, keys = ops.constant("model", name="prefix"), (["scale", "rows"], ["", ""])
        ops.save(prefix, *keys, [read, rows], name="save")
        restored = ops.restore(prefix, *keys, dtypes=["float32", "float32"])
        assigned = [ops.assign_variable_op(scale, restored[0]), ops.assign(rows, restored[1])]
        with graph.control_dependencies(assigned):
            ops.no_op(name="restore")
    return graph


def build_meta_graph(tags=("serve",), init="signature"):
    def info(name, dtype=1):
        return protos.TensorInfo(name=name, dtype=dtype, tensor_shape=encode_shape((None, 1)))

    def sparse(values):
        names = {"indices_tensor_name": "i:0", "dense_shape_tensor_name": "s:0"}
        return protos.TensorInfo(coo_sparse={"values_tensor_name": values, **names}, dtype=1)

    meta = protos.MetaGraphDef(graph_def=encode_graph(build_graph()), meta_info_def={"tags": tags})
    meta.saver_def.filename_tensor_name = "prefix:0"
    meta.saver_def.save_tensor_name, meta.saver_def.restore_op_name = "save", "restore"
    signatures = {
        "serving_default": ({"x": info("x:0")}, {"y": info("y:0")}),
        "twins": (
            {"a": info("x:0"), "b": info("x")},
            {"y": info("y:0"), "rows": info("the_rows:0", 101)},
        ),
        "lookup": ({"index": info("index:0", 3)}, {"row": info("row:0")}),
        "sparse": ({"in": sparse("v:0")}, {"out": sparse("negated:0")}),
        "train": ({}, {"step": info("train", 0)}),
    }
    asset = protos.AssetFileDef(tensor_info=info("asset:0", 7), filename="words.txt")
    if init == "signature":
        signatures["__saved_model_init_op"] = ({}, {"__saved_model_init_op": info("init", 0)})
        meta.asset_file_def.append(asset)
    else:
        meta.collection_def[init].node_list.value.append("init")
        meta.collection_def["saved_model_assets"].any_list.value.add(
            value=asset.SerializeToString()
        )
    for name, (inputs, outputs) in signatures.items():
        meta.signature_def[name].CopyFrom(protos.SignatureDef(inputs=inputs, outputs=outputs))
    meta.signature_def["lookup"].defaults["index"].CopyFrom(encode_tensor(np.array(2, np.int32)))
    return meta


def with_outputs(tensors):
    """A MetaGraph whose default signature has these outputs, by key."""
    meta = build_meta_graph()
    outputs = meta.signature_def["serving_default"].outputs
    outputs.clear()
    for key, name in tensors.items():
        outputs[key].CopyFrom(protos.TensorInfo(name=name, dtype=1))
    return meta


def write_saved_model(folder, *meta_graphs, as_text=False):
    proto = protos.SavedModel(meta_graphs=meta_graphs or [build_meta_graph()])
    ag.save_checkpoint(folder / "variables" / "variables", WEIGHTS)
    if as_text:
        (folder / "saved_model.pbtxt").write_text(text_format.MessageToString(proto))
    else:
        (folder / "saved_model.pb").write_bytes(proto.SerializeToString())
    return folder
