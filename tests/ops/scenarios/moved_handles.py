"""Scenarios in which resources and variants are the elements of a tensor."""

from asyncgraph import ops
from asyncgraph.graph.builder import build
from tests.ops.scenarios import Scenario, call, made_by, steps
from tests.ops.scenarios.handles import (
    LENGTH,
    array,
    assign,
    gather,
    listed,
    read,
    rows_at,
    scatter,
    stack,
    variable,
    write,
)


def of_length(length):
    return listed([1.0] * length)()


def lists():
    """A vector of lists, each as long as its place in the vector plus 1."""
    return ops.pack([of_length(length) for length in (1, 2, 3)])


def lengths(vector, count=3):
    return ops.pack([LENGTH(each) for each in ops.unpack(vector, num=count)])


def chosen_queue():
    """As `tf.queue.FIFOQueue.from_list` chooses one."""
    queues = [build("FIFOQueueV2", [], {"component_types": ["int32"]}) for _ in range(2)]
    chosen = ops.gather(ops.pack(queues), 1, 0)
    size = call("QueueSizeV2")
    with chosen.graph.control_dependencies([call("QueueEnqueueV2", [7])(chosen)]):
        return tuple(map(size, queues))


def chosen_variable():
    first, second = variable()(), variable(name="w")()
    with first.graph.control_dependencies([assign(1.0)(first), assign(2.0)(second)]):
        return ops.read_variable_op(ops.pack([first, second])[1], dtype="float32")


MOVES = {
    "are stacked and unstacked": (lambda: lengths(lists()), [1, 2, 3]),
    "are gathered": (lambda: lengths(ops.gather(lists(), [2, 0], 0), 2), [3, 1]),
    "are sliced": (lambda: LENGTH(lists()[2]), 3),
    "are reshaped": (lambda: LENGTH(ops.reshape(ops.reshape(of_length(2), [1, 1]), [])), 2),
    "are filled in": (lambda: lengths(ops.fill([3], of_length(2))), [2, 2, 2]),
    "are selected": (lambda: LENGTH(build("Select", [False, of_length(1), of_length(2)], {})), 2),
    "are stitched": (
        lambda: lengths(ops.dynamic_stitch([1, 0], [of_length(1), of_length(2)]), 2),
        [2, 1],
    ),
    "choose a queue": (chosen_queue, (0, 1)),
    "choose a variable": (chosen_variable, 2.0),
    "are scattered into an array": (
        steps(
            array(3, "variant"),
            lambda handle: scatter([2, 0, 1], lists())(handle),
            lambda handle: stack()(read(0, "variant")(handle)),
        ),
        [1.0, 1.0],
    ),
    "are gathered from an array": (
        steps(
            array(2, "variant"),
            lambda handle: write(0, of_length(1))(handle),
            lambda handle: write(1, of_length(2))(handle),
            lambda handle: lengths(gather([1, 0], "variant")(handle), 2),
        ),
        [2, 1],
    ),
    "are gathered from a variable": (
        steps(
            variable("variant"),
            lambda handle: assign(lists())(handle),
            lambda handle: LENGTH(rows_at(1, "variant")(handle)),
        ),
        2,
    ),
    "are replaced in a variable": (
        steps(
            variable("variant"),
            lambda handle: assign(lists())(handle),
            lambda handle: ops.resource_scatter_update(handle, [1], ops.fill([1], of_length(7))),
            lambda handle: ops.resource_strided_slice_assign(
                handle, [0], [1], [1], ops.fill([1], of_length(3))
            ),
            lambda handle: lengths(
                ops.resource_gather_nd(handle, [[0], [1], [2]], dtype="variant")
            ),
        ),
        [3, 7, 3],
    ),
    "pass through a queue together": (
        steps(
            made_by("FIFOQueueV2", component_types=["variant"], shapes=[[]]),
            lambda queue: call("QueueEnqueueManyV2", [lists()])(queue),
            lambda queue: lengths(
                call("QueueDequeueManyV2", 2, component_types=["variant"])(queue)[0], 2
            ),
        ),
        [1, 2],
    ),
}

SCENARIOS = [Scenario(f"handles {behaviour}", *row) for behaviour, row in MOVES.items()]
