"""Scenarios for the ops that take resources and variants, and for `Assert`."""

import numpy as np

from asyncgraph import ops
from asyncgraph.errors import FailedPreconditionError as NotNow
from asyncgraph.errors import InvalidArgumentError as Invalid
from asyncgraph.errors import NotFoundError, UnimplementedError
from tests.ops.scenarios import Scenario, both, op, steps

ROWS = [[1.0, 2.0], [3.0, 4.0], [5.0, 6.0]]
FLOATS = {"element_dtype": "float32"}


def array(size, dtype="float32", **attrs):
    return lambda: ops.tensor_array(size, dtype=dtype, **attrs)[0]


def write(index, value):
    return op(ops.tensor_array_write, index, value, 0.0)


def read(index, dtype="float32"):
    return op(ops.tensor_array_read, index, 0.0, dtype=dtype)


def scatter(indices, value):
    return op(ops.tensor_array_scatter, indices, value, 0.0)


def gather(indices, dtype="float32", **attrs):
    return op(ops.tensor_array_gather, indices, 0.0, dtype=dtype, **attrs)


def split(value, lengths):
    return op(ops.tensor_array_split, value, lengths, 0.0)


def concat(**attrs):
    return op(ops.tensor_array_concat, 0.0, dtype="float32", **attrs)


SIZE = op(ops.tensor_array_size, 0.0)
CLOSE = ops.tensor_array_close

ARRAYS = {
    "reads what was written": (steps(array(2), write(1, [1.0, 2.0]), read(1)), [1.0, 2.0]),
    "holds strings": (
        steps(array(2, "string"), scatter([1, 0], ["a", "b"]), read(0, "string")),
        "b",
    ),
    "gathers strings": (
        steps(array(2, "string"), write(1, "a"), write(0, "b"), gather([1, 0], "string")),
        ["a", "b"],
    ),
    "reads zeros": (steps(array(1, element_shape=[2]), read(0)), [0.0, 0.0]),
    "reads zeros of no known shape": (steps(array(2), write(0, 1.0), read(1)), Invalid),
    "learns the shape": (
        steps(array(2, identical_element_shapes=True), write(0, [1.0]), read(1)),
        [0.0],
    ),
    "keeps to the learnt shape": (
        steps(array(2, identical_element_shapes=True), write(0, [1.0]), write(1, 1.0)),
        Invalid,
    ),
    "keeps to the declared shape": (steps(array(1, element_shape=[2]), write(0, [1.0])), Invalid),
    "clears after a read": (steps(array(1), write(0, 1.0), read(0), read(0)), Invalid),
    "may be read twice": (
        steps(array(1, clear_after_read=False), write(0, 1.0), read(0), read(0)),
        1.0,
    ),
    "is written twice": (steps(array(1), write(0, 1.0), write(0, 2.0)), Invalid),
    "is written after a read": (steps(array(1, element_shape=[]), read(0), write(0, 1.0)), Invalid),
    "is written past its end": (steps(array(1), write(1, 1.0)), Invalid),
    "is read before its start": (steps(array(1, element_shape=[]), read(-1)), Invalid),
    "is written another dtype": (steps(array(1), write(0, 1)), Invalid),
    "is read as another dtype": (steps(array(1), write(0, 1.0), read(0, "int32")), Invalid),
    "grows": (steps(array(0, dynamic_size=True), write(4, 1.0), SIZE), 5),
    "has a negative size": (steps(array(-1), SIZE), Invalid),
    "is freed": (steps(array(1), CLOSE, lambda _: ops.constant(1)), 1),
    "is closed": (steps(array(1), CLOSE, CLOSE, write(0, 1.0)), Invalid),
    "scatters and gathers": (
        steps(array(3), scatter([2, 0, 1], ROWS), gather([0, 2])),
        [[3.0, 4.0], [1.0, 2.0]],
    ),
    "scatters past its end": (steps(array(3), scatter([0, 1, 3], ROWS)), Invalid),
    "gathers zeros": (steps(array(1), gather([0], element_shape=[2])), [[0.0, 0.0]]),
    "gathers nothing": (steps(array(1), gather([], element_shape=[2])), np.zeros((0, 2), "f")),
    "gathers nothing of no known shape": (steps(array(1), gather([])), UnimplementedError),
    "gathers unequal shapes": (
        steps(array(2), write(0, [1.0, 2.0]), write(1, [3.0]), gather([0, 1])),
        Invalid,
    ),
    "splits": (steps(array(2), split(ROWS, [1, 2]), read(1)), ROWS[1:]),
    "splits and concatenates": (
        steps(array(1, dynamic_size=True), split(ROWS, [2, 0, 1]), concat()),
        (ROWS, np.int64([2, 0, 1])),
    ),
    "splits into too few": (steps(array(3), split(ROWS, [1, 2])), Invalid),
    "splits off too little": (steps(array(2), split(ROWS, [1, 1])), Invalid),
    "concatenates nothing": (
        steps(array(0), concat(element_shape_except0=[2])),
        (np.zeros((0, 2), "f"), np.int64([])),
    ),
    "concatenates scalars": (steps(array(1), write(0, 1.0), concat()), Invalid),
}


def chain(make_list, *actions):
    """Pass a list through each action in turn."""

    def build():
        result = make_list()
        for action in actions:
            result = action(result)
        return result

    return build


def empty(shape=-1, limit=-1, dtype="float32"):
    return lambda: ops.empty_tensor_list(shape, limit, element_dtype=dtype)


def reserved(length, shape=-1):
    return lambda: ops.tensor_list_reserve(shape, length, **FLOATS)


def listed(tensor, shape=-1):
    return lambda: ops.tensor_list_from_tensor(tensor, shape)


def scattered(indices, length):
    return lambda: ops.tensor_list_scatter([1.0, 2.0], indices, -1, length)


def cut(lengths):
    return lambda: ops.tensor_list_split(ROWS, [-1, 2], lengths)


def push(item):
    return op(ops.tensor_list_push_back, item)


def pop(shape=-1):
    def action(handle):
        rest, last = ops.tensor_list_pop_back(handle, shape, **FLOATS)
        return LENGTH(rest), last

    return action


def get(index, shape=-1, dtype="float32"):
    return op(ops.tensor_list_get_item, index, shape, element_dtype=dtype)


def put(index, item, **attrs):
    return op(ops.tensor_list_set_item, index, item, **attrs)


def stack(shape=-1, dtype="float32", **attrs):
    return op(ops.tensor_list_stack, shape, element_dtype=dtype, **attrs)


def pick(indices):
    return op(ops.tensor_list_gather, indices, -1, **FLOATS)


def resize(length):
    return op(ops.tensor_list_resize, length)


def join(shape=-1, leading_dims=()):
    return op(ops.tensor_list_concat, shape, list(leading_dims), **FLOATS)


LENGTH = ops.tensor_list_length
ELEMENT_SHAPE = op(ops.tensor_list_element_shape, shape_type="int64")

LISTS = {
    "is pushed onto": (chain(empty(), push(1.0), push(2.0), stack()), [1.0, 2.0]),
    "is full": (chain(empty(limit=1), push(1.0), push(2.0), LENGTH), Invalid),
    "is pushed another shape": (chain(empty([2]), push([1.0]), LENGTH), Invalid),
    "is pushed another dtype": (chain(empty(), push(1), LENGTH), Invalid),
    "is popped": (chain(listed(ROWS), pop()), (2, [5.0, 6.0])),
    "pops zeros": (chain(reserved(1), pop([2])), (0, [0.0, 0.0])),
    "is popped when empty": (chain(empty(), pop()), Invalid),
    "gives a scalar": (chain(listed([1.0, 2.0]), get(1)), 2.0),
    "holds strings": (
        chain(listed(["a", "b"]), resize(3), both(get(1, -1, "string"), stack(-1, "string"))),
        ("b", ["a", "b", ""]),
    ),
    "holds lists": (
        chain(
            empty(dtype="variant"),
            lambda outer: push(listed(ROWS)())(outer),
            get(0, dtype="variant"),
            get(2),
        ),
        [5.0, 6.0],
    ),
    "is read past its end": (chain(listed(ROWS), get(3)), Invalid),
    "is read as another dtype": (chain(listed(ROWS), get(0, dtype="int32")), Invalid),
    "merges shapes for zeros": (chain(reserved(1, [-1, 2]), get(0, [1, -1])), [[0.0, 0.0]]),
    "shapes zeros like the rest": (chain(reserved(2), put(0, [1.0]), get(1)), [0.0]),
    "has zeros of no known shape": (chain(reserved(1), get(0)), Invalid),
    "is set": (chain(listed([1.0, 2.0]), put(0, 7.0), stack()), [7.0, 2.0]),
    "is set past its end": (chain(reserved(1), put(1, 7.0), LENGTH), Invalid),
    "grows when set": (
        chain(reserved(1), put(2, 7.0, resize_if_index_out_of_bounds=True), stack()),
        [0.0, 0.0, 7.0],
    ),
    "has a negative length": (chain(reserved(-2), LENGTH), Invalid),
    "stacks nothing": (chain(empty([2]), stack()), np.zeros((0, 2), "f")),
    "stacks nothing of no known shape": (chain(empty(), stack()), Invalid),
    "stacks unequal shapes": (chain(empty(), push([1.0]), push(2.0), stack()), Invalid),
    "stacks another number": (chain(listed(ROWS), stack(num_elements=2)), Invalid),
    "tells its shape": (chain(empty([-1, 2]), ELEMENT_SHAPE), np.int64([-1, 2])),
    "tells of an unknown rank": (chain(empty(), ELEMENT_SHAPE), np.int64(-1)),
    "gathers": (chain(listed([1.0, 2.0]), resize(3), pick([1, 2, 1])), [2.0, 0.0, 2.0]),
    "gathers past its end": (chain(listed(ROWS), pick([3])), Invalid),
    "forgets what was cut off": (
        chain(listed([1.0, 2.0]), resize(1), resize(2), stack()),
        [1.0, 0],
    ),
    "is resized below zero": (chain(empty(), resize(-1), LENGTH), Invalid),
    "is scattered": (chain(scattered([2, 0], -1), stack()), [2.0, 0.0, 1.0]),
    "is scattered with room": (chain(scattered([1, 0], 3), stack()), [2.0, 1.0, 0.0]),
    "is scattered without room": (chain(scattered([2, 0], 2), LENGTH), Invalid),
    "is scattered before its start": (chain(scattered([-1, 0], -1), LENGTH), Invalid),
    "is scattered into": (
        chain(
            listed([1.0, 2.0]),
            op(ops.tensor_list_scatter_into_existing_list, [7.0, 8.0], [2, 0]),
            stack(),
        ),
        [8.0, 2.0, 7.0],
    ),
    "is split": (chain(cut([1, 2]), get(1)), ROWS[1:]),
    "is split wrongly": (chain(cut([4, -1]), LENGTH), Invalid),
    "concatenates": (chain(cut([2, 0, 1]), join()), (ROWS, np.int64([2, 0, 1]))),
    "concatenates zeros like the rest": (
        chain(reserved(2), put(0, [[1.0], [2.0]]), join()),
        ([[1.0], [2.0], [0.0], [0.0]], np.int64([2, 2])),
    ),
    "concatenates zeros of given lengths": (
        chain(reserved(2), put(0, [1.0]), join([-1], [1, 2])),
        ([1.0, 0.0, 0.0], np.int64([1, 2])),
    ),
    "concatenates zeros of no known length": (chain(reserved(1), join([-1])), Invalid),
    "concatenates scalars": (chain(listed([1.0]), join()), Invalid),
}


def variable(dtype="float32", name="v"):
    return lambda: ops.var_handle_op(dtype=dtype, shape=None, shared_name=name)


def assign(value, **attrs):
    return op(ops.assign_variable_op, value, **attrs)


def add(value):
    return op(ops.assign_add_variable_op, value)


def rows_at(indices, dtype="float32", **attrs):
    return op(ops.resource_gather, indices, dtype=dtype, **attrs)


def value_as(dtype):
    return op(ops.read_variable_op, dtype=dtype)


VALUE = value_as("float32")
HAS_VALUE = ops.var_is_initialized_op
DESTROY = ops.destroy_resource_op

VARIABLES = {
    "is updated": (
        steps(variable(), assign(5.0), add(3.0), op(ops.assign_sub_variable_op, 1.0), VALUE),
        7.0,
    ),
    "is shared by name": (steps(variable(), assign(5.0), lambda _: VALUE(variable()())), 5.0),
    "is apart from others": (
        steps(variable(), assign(5.0), lambda _: HAS_VALUE(variable(name="w")())),
        False,
    ),
    "holds a list": (
        steps(
            variable("variant"),
            lambda handle: assign(listed(ROWS)())(handle),
            lambda handle: LENGTH(value_as("variant")(handle)),
        ),
        3,
    ),
    "is read too soon": (steps(variable(), VALUE), NotNow),
    "is added to too soon": (steps(variable(), add(1.0), HAS_VALUE), NotFoundError),
    "is measured too soon": (steps(variable(), ops.variable_shape), NotFoundError),
    "is gathered from too soon": (steps(variable(), rows_at(0)), NotFoundError),
    "changes shape": (
        steps(variable(), assign(1.0), assign(ROWS), both(HAS_VALUE, ops.variable_shape)),
        (True, [3, 2]),
    ),
    "keeps its shape": (
        steps(variable(), assign(1.0), assign(ROWS, validate_shape=True), VALUE),
        Invalid,
    ),
    "is added another shape": (steps(variable(), assign(ROWS), add(1.0), VALUE), Invalid),
    "is assigned another dtype": (steps(variable(), assign(1.0), assign(1), VALUE), Invalid),
    "is read as another dtype": (steps(variable(), assign(1.0), value_as("int32")), Invalid),
    "is gathered from": (steps(variable(), assign(ROWS), rows_at([2, 0])), [ROWS[2], ROWS[0]]),
    "is gathered from in batches": (
        steps(variable(), assign(ROWS), rows_at([[1], [0], [1]], batch_dims=1)),
        [[2.0], [3.0], [6.0]],
    ),
    "gives a string": (steps(variable("string"), assign(["a", "b"]), rows_at(1, "string")), "b"),
    "is gathered from past its end": (steps(variable(), assign(ROWS), rows_at([3])), Invalid),
    "is a scalar to gather from": (steps(variable(), assign(1.0), rows_at(0)), Invalid),
    "is destroyed": (steps(variable(), assign(1.0), DESTROY, DESTROY, HAS_VALUE), False),
    "is assigned once destroyed": (
        steps(variable(), assign(1.0), DESTROY, assign(2.0), VALUE),
        2.0,
    ),
    "is not there to destroy": (
        steps(variable(), op(DESTROY, ignore_lookup_error=False), HAS_VALUE),
        NotFoundError,
    ),
}


def table(key_dtype="string", value_dtype="int32", **attrs):
    return lambda: ops.hash_table(key_dtype=key_dtype, value_dtype=value_dtype, **attrs)


def fill(keys, values):
    return op(ops.initialize_table, keys, values)


def find(keys, default=-1):
    return op(ops.lookup_table_find, keys, default)


FILL = fill(["a", "b"], [1, 2])
COUNT = ops.lookup_table_size

TABLES = {
    "finds keys": (steps(table(), FILL, find([["b", "c"], ["a", "b"]])), [[2, -1], [1, 2]]),
    "finds a string": (
        steps(
            table("int64", "string"),
            op(ops.lookup_table_import, np.int64([7, 8]), ["a", "b"]),
            both(find(np.int64(8), "?"), find(np.int64([9, 7]), "?")),
        ),
        ("b", ["?", "a"]),
    ),
    "counts keys": (steps(table(), fill(["a", "b", "a"], [1, 2, 1]), COUNT), np.int64(2)),
    "starts empty": (steps(table(), COUNT), np.int64(0)),
    "is searched too soon": (steps(table(), find("a")), NotNow),
    "has two values for a key": (steps(table(), fill(["a", "a"], [1, 2]), COUNT), NotNow),
    "is filled twice alike": (steps(table(), FILL, FILL, find("b")), 2),
    "is filled twice differently": (steps(table(), FILL, fill(["c"], [3]), COUNT), NotNow),
    "is filled with other dtypes": (steps(table(), fill(["a"], [1.0]), COUNT), Invalid),
    "is searched with another dtype": (steps(table(), FILL, find(1)), Invalid),
    "is shared by name": (
        steps(table(shared_name="t"), FILL, lambda _: COUNT(table(shared_name="t")())),
        np.int64(2),
    ),
    "is private without a name": (steps(table(), FILL, lambda _: COUNT(table()())), np.int64(0)),
}

WRONG_KINDS = {
    "of a variable as an array": (steps(variable(), assign(1.0), SIZE), Invalid),
    "of a variable as a table": (steps(variable(), assign(1.0), COUNT), Invalid),
    "of a table as a variable": (steps(table(), assign(1.0), COUNT), Invalid),
    "of a table has no value": (steps(table(), HAS_VALUE), False),
}


def checked(condition):
    return steps(lambda: ops.constant(condition), op(ops.assert_, ["why", ROWS]), ops.identity)


ASSERTS = {"holds": (checked(True), True), "fails": (checked(False), Invalid)}

SCENARIOS = [
    Scenario(f"{subject} {behaviour}", build, expect)
    for subject, rows in {
        "array": ARRAYS,
        "list": LISTS,
        "variable": VARIABLES,
        "table": TABLES,
        "handle": WRONG_KINDS,
        "assert": ASSERTS,
    }.items()
    for behaviour, (build, expect) in rows.items()
]
