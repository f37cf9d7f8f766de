"""TensorFlow reads our run metadata, and we read its MetaGraph files."""

import json

import numpy as np
import pytest
import tensorflow as tf
from google.protobuf import text_format
from tensorflow.python.client.timeline import Timeline

import asyncgraph as ag

pytestmark = pytest.mark.one_loop

v1 = tf.compat.v1


@pytest.mark.parametrize("name", ["metadata.pb", "metadata.pbtxt"])
async def test_tensorflow_reads_our_run_metadata(name, tmp_path):
    async with ag.SingleMachine(30) as machine:
        await machine.initialize(ag.WorkItem.trivial(2, 2, 10, queue=True))
        (await machine.run()).save(tmp_path / name)
    data, theirs = (tmp_path / name).read_bytes(), v1.RunMetadata()
    if name.endswith(".pb"):
        theirs.ParseFromString(data)
    else:
        text_format.Parse(data, theirs)

    nodes = {node.id: node for node in theirs.cost_graph.node}
    (y,) = [node for node in nodes.values() if node.name == "y"]
    reads = [(nodes[each.preceding_node].name, each.preceding_port) for each in y.input_info]
    assert reads == [("dequeue", 0), ("dequeue", 1)]
    (output,) = y.output_info
    assert (output.size, output.alias_input_port, output.dtype) == (40, -1, tf.float32)
    assert tf.TensorShape(output.shape) == [10, 1]
    trace = json.loads(Timeline(theirs.step_stats).generate_chrome_trace_format())
    assert {"AddN", "QueueDequeueV2"} <= {event["name"] for event in trace["traceEvents"]}


@pytest.mark.parametrize("as_text", [False, True])
@pytest.mark.parametrize("use_resource", [False, True])
async def test_we_run_tensorflows_meta_graph(as_text, use_resource, tmp_path):
    with tf.Graph().as_default():
        weights = v1.Variable(np.ones((3, 2), np.float32), use_resource=use_resource)
        queue = v1.FIFOQueue(4, [tf.float32], [[]])
        v1.train.add_queue_runner(v1.train.QueueRunner(queue, [queue.enqueue(2.0)]))
        entries = tf.lookup.KeyValueTensorInitializer(["a"], [1.0])
        looked_up = v1.lookup.StaticHashTable(entries, 0.0).lookup(v1.placeholder(tf.string, []))
        x = v1.placeholder(tf.float32, [None, 3])
        step = tf.add(x @ weights * queue.dequeue(), looked_up, "step")
        if use_resource:  # Otherwise it is found among the loose ends, beside the saver's.
            v1.add_to_collection("train_op", step)
        v1.train.Saver().export_meta_graph(str(tmp_path / "model.meta"), as_text=as_text)

    item = ag.WorkItem.from_meta_graph(tmp_path / "model.meta")
    async with ag.SingleMachine(30) as machine:
        assert (await machine.infer_properties(item)).outputs("step")[0].shape == (1, 2)
