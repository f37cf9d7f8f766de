"""Every row of `tests/ops/cases`, against TensorFlow's stored answer."""

from dataclasses import replace

import numpy as np
import pytest

from asyncgraph.dtypes import as_dtype
from asyncgraph.graph.backend import FUSED_OP
from asyncgraph.graph.registry import OPS, Role
from asyncgraph.shapes import compatible
from asyncgraph.values import to_value
from tests.ops.cases import all_cases, answers, assert_same, case, encoded_images, run_case
from tests.ops.scenarios.handles import all_scenarios

pytestmark = pytest.mark.one_loop

CASES = all_cases()
FORMS = [
    ("values", True),  # folded
    ("shapes", False),
    ("shapes", True),
    ("batch", True),
    ("ranks", True),
    ("nothing", False),
    ("nothing", True),
]


@pytest.mark.parametrize("row", [row for row in CASES if not row.fails], ids=str)
async def test_every_form_gives_the_same_values_and_true_shapes(row):
    _, reference = await run_case(row, "shapes", optimize=False)
    if row.expect is not None:
        expected = row.expect if isinstance(row.expect, tuple) else (row.expect,)
        for got, want in zip(reference, expected, strict=True):
            assert_same(got, to_value(want, None if hasattr(want, "dtype") else _dtype_of(got)))
    answer = answers.answer_to(row) if row.has_answer else reference
    assert not isinstance(answer, str), f"TensorFlow raises {answer}"

    for knowledge, optimize in FORMS:
        tensors, values = await run_case(row, knowledge, optimize)
        for tensor, got, ours, theirs in zip(tensors, values, reference, answer, strict=True):
            assert_same(got, ours)
            assert_same(got, theirs)
            got = to_value(got)
            assert tensor.dtype == got.dtype
            assert compatible(tensor.shape, got.shape), knowledge
            if knowledge in ("values", "shapes") and not OPS[row.op].sized_by_data:
                assert tensor.shape == got.shape


@pytest.mark.parametrize("row", [row for row in CASES if row.fails], ids=str)
async def test_every_form_refuses_bad_input_and_names_the_op(row):
    if row.has_answer:
        assert answers.answer_to(row) == row.expect.__name__
    for knowledge, optimize in FORMS:
        with pytest.raises(row.expect, match=row.op):
            await run_case(row, knowledge, optimize)


def test_nothing_is_stored_but_what_the_rows_need():
    needed = {answers.key_of(row) for row in CASES if row.has_answer}
    assert answers.stored().keys() == needed, answers.HOW_TO_UPDATE
    assert encoded_images.STORED.keys() == encoded_images.USED.keys(), answers.HOW_TO_UPDATE


@pytest.mark.parametrize(
    "edit",
    [
        {"op": "Max"},
        {"attrs": {"keep_dims": True}},
        {"inputs": [np.int32([2**31 - 1, 2]), np.int32(0)]},
        {"inputs": [np.int32([[2**31 - 1, 1]]), np.int32(0)]},
        {"inputs": [np.uint32([2**31 - 1, 1]), np.int32(0)]},
    ],
)
def test_an_edited_row_has_no_answer(edit):
    row = case("Sum", [2**31 - 1, 1], 0)
    assert answers.answer_to(row) == [-(2**31)]
    with pytest.raises(AssertionError, match="make answers"):
        answers.answer_to(replace(row, **edit))


# These have no call to tabulate, and are tested in whole graphs.
TESTED_IN_GRAPHS = {
    *("Const", "NoOp", "Placeholder", "_Retval", "Timestamp", FUSED_OP),
    *("Switch", "Merge", "ControlTrigger", "Enter", "Exit", "NextIteration", "LoopCond"),
    *("RefSwitch", "RefMerge", "RefEnter", "RefExit", "RefNextIteration", "RefSelect"),
    *("_VariableBuffer", "_ValueAsVariable", "_ReshapedVariable"),
    *("If", "StatelessIf", "Case", "StatelessCase", "While", "StatelessWhile"),
    *("PartitionedCall", "StatefulPartitionedCall", "Send", "Recv", "_Send", "_Recv"),
    # These reach files or the log, so each has a test of its own that provides them.
    *("SaveV2", "RestoreV2", "MergeV2Checkpoints", "ShardedFilename", "PrintV2", "ReadFile"),
    *("InitializeTableFromTextFile", "InitializeTableFromTextFileV2"),
    *("SummaryWriter", "CreateSummaryFileWriter", "FlushSummaryWriter", "CloseSummaryWriter"),
    "MutableDenseHashTable",  # TensorFlow 2 cannot run this version; see `test_tables.py`.
}


def test_every_op_has_a_row_or_a_scenario_with_a_known_answer():
    covered = {row.op for row in CASES if row.expect is not None and not row.fails}
    for scenario in all_scenarios():
        if not scenario.fails:
            graph, _ = scenario.graph_and_fetches()
            covered |= {node.op for node in graph.nodes.values()}
    built_in = {
        name
        for name, op in OPS.items()
        if op.role is not Role.USER and op.kernel.__module__.startswith("asyncgraph.")
        if not op.is_internal
    }
    assert built_in - covered - TESTED_IN_GRAPHS == set()
    assert TESTED_IN_GRAPHS - built_in == set()


def _dtype_of(value):
    return as_dtype(to_value(value).dtype)
