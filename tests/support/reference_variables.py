"""Graphs that read a reference variable through an Identity, with TensorFlow's answers.

Each takes a variable that holds `[2]` from an earlier run, and its `read`.
"""

import asyncgraph as ag
from asyncgraph import ops
from asyncgraph.ops.control.primitives import _merge_variables, _switch_variable
from asyncgraph.ops.state.variables import _select_variable

CASES = {}


def case(expected):
    def register(build):
        CASES[build.__name__] = build, expected

    return register


def built(name):
    """A graph with the nodes `init` and `result`."""
    with ag.Graph() as graph:
        variable = ops.variable("float32", [1], name="v")
        ops.assign(variable, [2.0], name="init")
        ops.identity(CASES[name][0](variable, ops.identity(variable, name="v/read")), name="result")
    return graph


def after(node, build):
    with node.graph.control_dependencies([node]):
        return build()


def four_times(update, **options):
    def body(count):
        return after(after(count, update), lambda: count + 1)

    return ops.while_loop(lambda count: count < 4, body, [0], **options)[0]


@case([32])
def doubled_in_a_loop(v, read):
    return after(four_times(lambda: ops.assign(v, read * 2)), lambda: read + 0)


@case([32])
def doubled_without_a_check_of_the_shape(v, read):
    turns = four_times(lambda: ops.assign(v, read * 2, validate_shape=False))
    return after(turns, lambda: read + 0)


@case([2**17])
def doubled_in_an_inner_loop(v, read):
    return after(four_times(lambda: four_times(lambda: ops.assign(v, read * 2))), lambda: read + 0)


@case([30])
def read_after_an_update(v, read):
    return after(ops.assign_add(v, [1.0]), lambda: read * 10)


@case([30])
def read_in_a_branch_after_an_update(v, read):
    update = ops.assign_add(v, [1.0])
    return ops.cond(update[0] > 0, lambda: read * 10, lambda: -read)


@case([5])
def read_by_the_test_of_a_loop(v, read):
    def body(count):
        return after(ops.assign_add(v, [1.0]), lambda: count + 1)

    def goes_on(count):
        return after(count, lambda: read[0] < 7)

    return ops.cast(ops.while_loop(goes_on, body, [0]), "float32")


@case([3])
def fetched_after_an_update(v, read):
    return after(after(read, lambda: ops.assign_add(v, [1.0])), lambda: ops.identity(read))


@case([5])
def carried_round_a_loop(v, read):
    def body(count, carried):
        return after(after(count, lambda: ops.assign_add(v, [1.0])), lambda: count + 1), carried

    count, carried = ops.while_loop(lambda count, _: count < 3, body, [0, read])
    return after(count, lambda: carried + 0)


@case([24])
def the_first_value_of_a_loop_variable(v, read):
    def body(count, x):
        update = after(x, lambda: ops.assign_add(v, [1.0]))
        return count + 1, after(update, lambda: x * 2)

    return ops.while_loop(lambda count, _: count < 3, body, [0, read])[1]


@case([3])
def one_side_of_a_branch(v, read):
    chosen = ops.cond(True, lambda: read, lambda: ops.constant([0.0]))
    return after(after(chosen, lambda: ops.assign_add(v, [1.0])), lambda: chosen + 0)


@case([7])
def the_other_side_of_a_branch(v, read):
    chosen = ops.cond(False, lambda: read, lambda: ops.constant([7.0]))
    return after(after(chosen, lambda: ops.assign_add(v, [1.0])), lambda: chosen + 0)


@case([32])
def reshaped_before_a_loop(v, read):
    square = ops.reshape(read, [1, 1])
    return after(four_times(lambda: ops.assign_add(v, ops.reduce_sum(square, 0))), lambda: read + 0)


@case([2])
def a_snapshot_keeps_its_value(v, read):
    old = ops.snapshot(read)
    return after(after(old, lambda: ops.assign_add(v, [1.0])), lambda: old + 0)


@case([2])
def a_value_of_another_shape_gets_a_new_buffer(v, read):
    grown = after(read, lambda: ops.assign(v, [5.0, 6.0], validate_shape=False))
    return after(grown, lambda: read + 0)


@case([4])
def either_branch_gives_the_variable(v, read):
    no, yes = _switch_variable(v, True)
    merged, _ = _merge_variables([ops.assign_sub(no, [1.0]), ops.assign_add(yes, [1.0])])
    return ops.assign_add(merged, [1.0])


@case([3])
def chosen_by_an_index(v, read):
    other = ops.assign(ops.variable("float32", [1]), [7.0])
    return ops.assign_add(_select_variable(1, [other, v]), [1.0])
