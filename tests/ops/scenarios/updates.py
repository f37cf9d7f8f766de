"""Scenarios of the ops that change variables, in both the reference and the resource form."""

import numpy as np

from asyncgraph import ops
from asyncgraph.dtypes import as_dtype
from asyncgraph.errors import FailedPreconditionError, OutOfRangeError
from asyncgraph.errors import InvalidArgumentError as Invalid
from asyncgraph.graph.registry import OPS
from asyncgraph.values import to_value
from tests.ops.scenarios import Scenario, both, call, made_by, op, steps
from tests.ops.scenarios.handles import ROWS, assign, value_as, variable


def updated(op_name, starts, *operands, **attrs):
    """Give variables the values in `starts`, run the op on them, and read them all."""
    is_ref = OPS[op_name].inputs[0].is_ref

    def made(start):
        """A variable whose shape the graph does not know, and the node that assigns to it."""
        value = ops.constant(start)
        if is_ref:
            ref = ops.variable(value.dtype, None)
            return ref, ops.assign(ref, value, validate_shape=False)
        handle = ops.var_handle_op(dtype=value.dtype, shape=None, shared_name=value.node.name)
        return handle, ops.assign_variable_op(handle, value)

    def read(made, start):
        if is_ref:
            return ops.identity(made)
        return ops.read_variable_op(made, dtype=to_value(start).dtype)

    def build():
        (first, *others), assignments = zip(*map(made, starts), strict=True)
        inputs = [each() if callable(each) else each for each in operands]
        with first.graph.control_dependencies(assignments):
            update = call(op_name, *others, *inputs, **attrs)(first)
        with first.graph.control_dependencies([update]):
            return tuple(map(read, [first, *others], starts))

    return build


def at_run_time(value):
    return lambda: ops.placeholder_with_default(value, shape=None)


def in_each_form(stem, behaviour, starts, *operands, expect, **attrs):
    return [
        Scenario(f"{name} {behaviour}", updated(name, starts, *operands, **attrs), expect)
        for name in (stem, f"Resource{stem}")
        if name in OPS
    ]


STARTS = [[1.0, -2.0], [0.5, 0.25], [2.0, 3.0], [1.0, 4.0]]
GRAD = [0.5, -1.5]
ADAM = (0.81, 0.9, 0.1, 0.9, 0.95, 0.01, GRAD)


def optimizer(name, *operands, expect, **attrs):
    """One step of each form. A sparse form that is given every row must do as the dense one."""
    starts, behaviour = STARTS[: len(expect)], f"steps {attrs or ''}".strip()
    place = operands.index(GRAD)
    by_rows = (*operands[:place], GRAD[::-1], [1, 0], *operands[place + 1 :])
    return [
        *in_each_form(f"Apply{name}", behaviour, starts, *operands, expect=expect, **attrs),
        *in_each_form(f"SparseApply{name}", behaviour, starts, *by_rows, expect=expect, **attrs),
    ]


OPTIMIZERS = [
    *optimizer("GradientDescent", 0.1, GRAD, expect=([0.95, -1.85],)),
    *optimizer("Momentum", 0.1, GRAD, 0.9, expect=([0.905, -1.8725], [0.95, -1.275])),
    *optimizer(
        "Momentum", 0.1, GRAD, 0.9, use_nesterov=True, expect=([0.8645, -1.73525], [0.95, -1.275])
    ),
    *optimizer("KerasMomentum", 0.1, GRAD, 0.9, expect=([1.4, -1.625], [0.4, 0.375])),
    *optimizer(
        "KerasMomentum", 0.1, GRAD, 0.9, use_nesterov=True, expect=([1.31, -1.5125], [0.4, 0.375])
    ),
    *optimizer("Adam", *ADAM, expect=([0.940257, -2.00721], [0.5, 0.075], [1.9125, 2.9625])),
    *optimizer(
        "Adam",
        *ADAM,
        use_nesterov=True,
        expect=([0.940257, -1.992069], [0.5, 0.075], [1.9125, 2.9625]),
    ),
    *optimizer(
        "AdamWithAmsgrad",
        *ADAM,
        expect=([0.940257, -2.00621], [0.5, 0.075], [1.9125, 2.9625], [1.9125, 4.0]),
    ),
    *optimizer(
        "AdaMax",
        0.81,
        0.1,
        0.9,
        0.4,
        0.01,
        GRAD,
        expect=([0.675114, -2.026141], [0.5, 0.075], [0.8, 1.5]),
    ),
    *optimizer("Adagrad", 0.1, GRAD, expect=([0.942265, -1.905132], [0.75, 2.5])),
    *optimizer("Adagrad", 0.1, GRAD, update_slots=False, expect=([0.929289, -1.7], [0.5, 0.25])),
    *optimizer("AdagradV2", 0.1, 0.01, GRAD, expect=([0.942924, -1.905728], [0.75, 2.5])),
    *optimizer(
        "Adadelta",
        0.1,
        0.9,
        0.01,
        GRAD,
        expect=([0.898212, -1.616297], [0.475, 0.45], [1.903608, 4.172283]),
    ),
    *optimizer(
        "RMSProp",
        0.1,
        0.9,
        0.5,
        0.01,
        GRAD,
        expect=([-0.071796, -3.278837], [0.475, 0.45], [1.071796, 1.278837]),
    ),
    *optimizer(
        "CenteredRMSProp",
        0.1,
        0.9,
        0.5,
        0.01,
        GRAD,
        expect=([0.460285, -3.91236], [0.5, 0.075], [1.825, 2.925], [0.539715, 1.91236]),
    ),
    *optimizer(
        "Ftrl",
        GRAD,
        0.1,
        1.0,
        0.2,
        -0.5,
        expect=([0.0, -1.364644], [0.75, 2.5], [0.910814, 23.122776]),
    ),
    *optimizer(
        "Ftrl",
        GRAD,
        0.1,
        1.0,
        0.2,
        -0.3,
        multiply_linear_by_lr=True,
        expect=([-1.927201, -2.995658], [0.75, 2.5], [1.944938, 4.163257]),
    ),
    *optimizer(
        "FtrlV2",
        GRAD,
        0.1,
        0.3,
        0.2,
        0.4,
        -0.5,
        expect=([-0.155715, -1.309128], [0.75, 2.5], [1.710814, 21.522776]),
    ),
    *optimizer(
        "FtrlV2",
        GRAD,
        0.1,
        0.3,
        0.2,
        0.4,
        -0.5,
        multiply_linear_by_lr=True,
        expect=([-2.142414, -2.974623], [0.75, 2.5], [1.971081, 4.852278]),
    ),
    *(
        scenario
        for dtype in ("float16", "bfloat16", "float64", "complex64")
        for var, accum, lr, grad, momentum, *after in [
            [to_value(each, as_dtype(dtype)) for each in (3, 2, 0.5, 1, 0.5, 2, 2)]
        ]
        for scenario in in_each_form(
            "ApplyMomentum", dtype, [var, accum], lr, grad, momentum, expect=tuple(after)
        )
    ),
    *in_each_form(
        "SparseApplyMomentum",
        "steps a repeated row in turn",
        [ROWS, ROWS],
        *(1.0, ROWS, [2, 0, 2], 0.5),
        expect=([[-2.5, -3], [3, 4], [-5.25, -7.5]], [[3.5, 5], [3, 4], [6.75, 8.5]]),
    ),
    *in_each_form("SparseApplyAdagrad", "lacks a row", STARTS[:2], 0.1, [1.0], [2], expect=Invalid),
    *in_each_form("ApplyAdagrad", "has a short slot", [GRAD, [1.0]], 0.1, GRAD, expect=Invalid),
    *in_each_form("ApplyGradientDescent", "has a short step", [GRAD], 0.1, [1.0], expect=Invalid),
    *in_each_form(
        "ApplyGradientDescent", "has two rates", [GRAD], at_run_time(GRAD), GRAD, expect=Invalid
    ),
    *in_each_form(
        "SparseApplyFtrl", "has no rate", STARTS[:3], GRAD, [0, 1], 0, 0, 0, -0.5, expect=Invalid
    ),
]

COUNTS = [[10, 20], [30, -47], [50, 60]]
UPDATES = [[2, 3], [4, 70], [5, -2]]
SCATTERED = {
    "Update": [[4, 70], [5, -2], [50, 60]],
    "Add": [[14, 90], [37, -46], [50, 60]],
    "Sub": [[6, -50], [23, -48], [50, 60]],
    "Mul": [[40, 1400], [300, 282], [50, 60]],
    "Div": [[2, 0], [3, 7], [50, 60]],
    "Min": [[4, 20], [2, -47], [50, 60]],
    "Max": [[10, 70], [30, 3], [50, 60]],
}


def changes(stem, behaviour, start, *operands, expect, **attrs):
    expect = expect if isinstance(expect, type) else (expect,)
    return in_each_form(stem, behaviour, [start], *operands, expect=expect, **attrs)


def slice_assign(behaviour, *operands, **attrs):
    return changes("StridedSliceAssign", behaviour, COUNTS, *operands, **attrs)


PARTS = [
    *(
        scenario
        for action, result in SCATTERED.items()
        for stem, indices in (("Scatter", [1, 0, 1]), ("ScatterNd", [[1], [0], [1]]))
        for scenario in changes(stem + action, "of rows", COUNTS, indices, UPDATES, expect=result)
    ),
    *changes("ScatterDiv", "of floats", [1.0, 2.0], np.int64(1), 4.0, expect=[1, 0.5]),
    *changes("ScatterAdd", "of a scalar", [1, 2], [[0], [0]], 5, expect=[11, 2]),
    *changes("ScatterAdd", "of nothing", [1, 2], np.int32([]), np.int32([]), expect=[1, 2]),
    *changes("ScatterUpdate", "of a string", ["a", "b"], 1, "c", expect=["a", "c"]),
    *changes("ScatterUpdate", "before the start", [1, 2], [-1], [5], expect=Invalid),
    *changes(
        "ScatterUpdate", "of too few rows", COUNTS, [0, 1, 2], at_run_time([[5, 6]]), expect=Invalid
    ),
    *changes("ScatterNdUpdate", "of one", [[1, 2], [3, 4]], [[1, 0]], [9], expect=[[1, 2], [9, 4]]),
    *changes("ScatterNdAdd", "past the end", COUNTS, [[0, 2]], [1], expect=Invalid),
    *changes("ScatterNdAdd", "too deep", [1, 2], [[0, 0]], [1], expect=Invalid),
    *changes(
        "ScatterNdAdd",
        "ignores bad indices",
        *([1, 2], [[2], [1], [-1]], [5, 6, 7]),
        bad_indices_policy="IGNORE",
        expect=[1, 8],
    ),
    *slice_assign("backwards", [2], [0], [-1], UPDATES[:2], expect=[[10, 20], [4, 70], [2, 3]]),
    *slice_assign(
        "of a column",
        *([0, 1], [0, 2], [1, 1], 7),
        ellipsis_mask=1,
        shrink_axis_mask=2,
        expect=[[10, 7], [30, 7], [50, 7]],
    ),
    *slice_assign("of another shape", [0], [2], [1], UPDATES, expect=Invalid),
    *slice_assign("with no stride", [0], [2], [0], 1, expect=Invalid),
    *changes("AssignAdd", "adds", [1, 2], [3, 4], expect=[4, 6]),
    *changes("AssignSub", "subtracts", [1, 2], [3, 4], expect=[-2, -2]),
    *changes("CountUpTo", "counts", 2, limit=3, T="int32", expect=3),
    *changes("CountUpTo", "stops", 3, limit=3, T="int32", expect=OutOfRangeError),
    *changes("CountUpTo", "of a vector", [1, 2], limit=3, T="int32", expect=Invalid),
]


def holding(value, *actions):
    return steps(variable(to_value(value).dtype), assign(value), *actions)


def picked(indices):
    return op(ops.resource_gather_nd, indices, dtype="float32")


READY = call("DisableCopyOnRead")
STATE, SKIP = np.int64([-256, 4, 9]), call("RngReadAndSkip", 1, 3)

OTHERS = {
    "gives elements": (holding(ROWS, picked([[2, 0], [0, 1]])), [5.0, 2.0]),
    "gives one element": (holding(ROWS, picked([2, 1])), 6.0),
    "gives rows": (holding(ROWS, picked([[[1]]])), [[ROWS[1]]]),
    "lacks an element": (holding(ROWS, picked([[0, 2]])), Invalid),
    "gives its count": (holding(2, op(ops.resource_count_up_to, limit=5, T="int32")), 2),
    "is readied for saving": (holding(1.0, READY, value_as("float32")), 1.0),
    "is readied too soon": (
        steps(variable(), READY, ops.var_is_initialized_op),
        FailedPreconditionError,
    ),
    "is scattered another dtype": (
        holding([1.0], op(ops.resource_scatter_add, [0], [1]), value_as("float32")),
        Invalid,
    ),
    "is divided by zero": (
        holding([1], op(ops.resource_scatter_div, [0], [0]), value_as("int32")),
        Invalid,
    ),
    "gives a generator's state": (holding(STATE, SKIP), STATE),
    "moves a generator on": (
        holding(STATE, SKIP, call("RngSkip", 1, 1), value_as("int64")),
        np.int64([768, 5, 9]),
    ),
    "is too short for a generator": (holding(STATE[:2], SKIP), Invalid),
    "of the first version is assigned through another name": (
        steps(
            made_by("Variable", dtype="int32", shape=[2]),
            lambda ref: ops.assign(call("RefIdentity")(ref), [1, 2]),
            both(ops.is_variable_initialized, ops.identity),
        ),
        (True, [1, 2]),
    ),
}

SCENARIOS = [
    *OPTIMIZERS,
    *PARTS,
    *(Scenario(f"variable {behaviour}", *row) for behaviour, row in OTHERS.items()),
]
