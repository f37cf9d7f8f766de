"""Static properties of what variables, queues, tensor arrays and lists hold."""

import pytest

import asyncgraph as ag
from asyncgraph import ops
from asyncgraph.graph.graph import add_node
from asyncgraph.graph.node import Node
from asyncgraph.passes.properties import infer_properties
from asyncgraph.shapes import compatible
from tests.support.specs import concat, floats, loop, spec_of, unknown_size

FLOATS = {"element_dtype": "float32"}


def test_variables_have_their_declared_shapes():
    with ag.Graph():
        handle = ops.var_handle_op(dtype="float32", shape=[None, 4])
        (in_loop,) = loop(lambda _: [ops.read_variable_op(handle, dtype="float32")], floats(2, 4))
        tensors = [
            ops.identity(ops.variable("float32", [None, 4])),
            ops.read_variable_op(ops.identity(handle), dtype="float32"),
            ops.resource_gather(handle, ops.placeholder("int32", [None]), dtype="float32"),
            ops.fill(ops.variable_shape(handle), 0.0),
            in_loop,
        ]
    assert [spec_of(each).shape for each in tensors] == [(None, 4)] * 5


def test_a_queue_gives_its_declared_shapes():
    with ag.Graph():
        queue = ops.fifo_queue(["float32", "int32"], [[2], []])
        takes = [
            ops.dequeue(queue),
            ops.dequeue_many(queue, 5),
            ops.dequeue_many(queue, unknown_size()),
            ops.dequeue_up_to(queue, 5),
        ]
    assert [[spec_of(each).shape for each in item] for item in takes] == [
        [(2,), ()],
        [(5, 2), (5,)],
        [(None, 2), (None,)],
        [(None, 2), (None,)],
    ]


def test_a_queue_without_shapes_gives_what_all_its_enqueues_have_in_common():
    with ag.Graph():
        queue = ops.fifo_queue("float32", shared_name="q")
        item = ops.dequeue(queue)
        assert spec_of(item).shape is None
        ops.enqueue(queue, floats(2, 3, 4))
        ops.enqueue(queue, -item)
        assert spec_of(item).shape == (2, 3, 4)
        ops.enqueue(queue, concat(item, item))
        assert spec_of(item).shape == (None, 3, 4)
        ops.enqueue_many(ops.fifo_queue("float32", shared_name="q"), floats(9, 2, 3, 5))
        assert spec_of(item).shape == (None, 3, None)


def test_shapes_pass_along_a_line_of_queues_that_is_filled_from_outside():
    with ag.Graph():
        item = ops.reshape(ops.dequeue(ops.fifo_queue("float32")), [2, 3])
        for _ in range(100):
            queue = ops.fifo_queue("float32")
            taken = ops.dequeue(queue)
            ops.enqueue(queue, item)
            item = taken
    assert spec_of(item).shape == (2, 3)


@pytest.mark.parametrize("way_out", ["unsupported op", "choice of queues"])
def test_anything_may_be_put_in_a_queue_whose_handle_goes_out_of_sight(way_out):
    with ag.Graph() as graph:
        queue = ops.fifo_queue("float32")
        ops.enqueue(queue, floats(2))
        item = ops.dequeue(queue)
        if way_out == "unsupported op":
            add_node(graph, Node("mystery", "Mystery", (queue.port,)))
        else:
            ops.enqueue(ops.merge([queue, ops.fifo_queue("float32")])[0], floats(3))
    assert spec_of(item).shape is None


def test_a_tensor_array_holds_what_is_declared_and_written():
    with ag.Graph():
        array, flow = ops.tensor_array(4, dtype="float32", element_shape=[None, None, 5])
        read = ops.tensor_array_read(array, 0, flow, dtype="float32")
        assert spec_of(read).shape == (None, None, 5)
        ops.tensor_array_scatter(array, [0, 1], floats(2, 7, 3, None), flow)
        ops.tensor_array_write(array, 2, floats(8, 3, None), flow)
        gathered = ops.tensor_array_gather(array, [0, 1], flow, dtype="float32")
        joined, _ = ops.tensor_array_concat(array, flow, dtype="float32")
    shapes = [spec_of(each).shape for each in (read, gathered, joined)]
    assert shapes == [(None, 3, 5), (2, None, 3, 5), (None, 3, 5)]


def test_a_tensor_list_holds_what_is_declared_and_written():
    with ag.Graph():
        reserved = ops.tensor_list_reserve([unknown_size(), -1, 5], 4, **FLOATS)
        (filled,) = loop(
            lambda held: [ops.tensor_list_set_item(held, 0, floats(7, 3, None))], reserved
        )
        longer = ops.tensor_list_push_back(filled, floats(8, 3, 5))
        tensors = [
            ops.tensor_list_get_item(reserved, 0, -1, **FLOATS),
            ops.tensor_list_get_item(reserved, 0, [2, -1, -1], **FLOATS),
            ops.tensor_list_stack(filled, -1, **FLOATS),
            ops.tensor_list_pop_back(longer, -1, **FLOATS)[1],
            ops.tensor_list_gather(
                ops.tensor_list_from_tensor(floats(9, 2), -1), [0], -1, **FLOATS
            ),
        ]
    assert [spec_of(each).shape for each in tensors] == [
        (None, None, 5),
        (2, None, 5),
        (None, 7, 3, 5),
        (None, 3, 5),
        (1, 2),
    ]


def test_what_was_written_to_a_list_says_nothing_of_an_element_whose_shape_is_fed():
    with ag.Graph() as graph:
        reserved = ops.tensor_list_reserve(-1, 2, element_dtype="float32")
        written = ops.tensor_list_set_item(reserved, 0, [1.0, 2.0])
        sizes = ops.placeholder("int32", [1])
        ops.tensor_list_get_item(written, 1, sizes, element_dtype="float32", name="unset")
    assert compatible(infer_properties(graph).outputs("unset")[0].shape, (5,))
