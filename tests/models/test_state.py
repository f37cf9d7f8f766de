"""Which runs have side effects, and so cannot be tried on generated inputs."""

import pytest

import asyncgraph as ag
from asyncgraph import ops
from asyncgraph.graph.builder import build
from asyncgraph.models.state import has_side_effects, nodes_of_run


def variable():
    return ops.var_handle_op(dtype="float32", shape=[])


def read():
    return ops.read_variable_op(variable(), "float32")


def size_of_a_new_table():
    table = build("AnonymousHashTable", [], {"key_dtype": "string", "value_dtype": "int64"})
    return ops.lookup_table_size(table)


def written_tensor_array():
    array, flow = ops.tensor_array(1, dtype="float32")
    return ops.tensor_array_write(array, 0, 1.0, flow)


def assigned():
    return ops.assign_variable_op(variable(), 1.0)


def drawn():
    return ops.random_uniform([], dtype="float32")


def sent():
    devices = dict.fromkeys(["send_device", "recv_device"], "/job:a/replica:0/task:0/device:CPU:0")
    return ops.send(1.0, tensor_name="x", send_device_incarnation=1, **devices)


@pytest.mark.parametrize(
    ("make", "expected"),
    [
        (read, False),
        (size_of_a_new_table, False),
        (written_tensor_array, False),
        (assigned, True),
        (drawn, True),
        (sent, True),
    ],
)
def test_only_what_outlasts_a_run_is_a_side_effect(make, expected):
    with ag.Graph() as graph:
        name = make().name
    assert has_side_effects(nodes_of_run(graph, [name], [])) is expected
