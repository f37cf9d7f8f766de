"""Every row of `op_cases`, without TensorFlow."""

import pytest

from asyncgraph.dtypes import as_dtype
from asyncgraph.graph.registry import OPS
from asyncgraph.shapes import compatible
from asyncgraph.values import to_value
from tests.op_cases import all_cases, assert_same, run_case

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

    for knowledge, optimize in FORMS:
        tensors, values = await run_case(row, knowledge, optimize)
        for tensor, got, want in zip(tensors, values, reference, strict=True):
            assert_same(got, want)
            got = to_value(got)
            assert tensor.dtype == got.dtype
            assert compatible(tensor.shape, got.shape), knowledge
            if knowledge in ("values", "shapes") and not OPS[row.op].sized_by_data:
                assert tensor.shape == got.shape


@pytest.mark.parametrize("row", [row for row in CASES if row.fails], ids=str)
async def test_every_form_refuses_bad_input_and_names_the_op(row):
    for knowledge, optimize in FORMS:
        with pytest.raises(row.expect, match=row.op):
            await run_case(row, knowledge, optimize)


def test_every_pure_op_has_a_row_with_a_known_answer():
    # These two, and ops with state or handles, have no call to tabulate and are tested in graphs.
    covered = {"Const", "NoOp"} | {
        row.op for row in CASES if row.expect is not None and not row.fails
    }
    for name, op in OPS.items():
        has_handles = any(
            arg.dtype and arg.dtype.kind == "handle" for arg in op.inputs + op.outputs
        )
        assert name in covered or name.startswith("Test") or has_handles or not op.is_pure


def _dtype_of(value):
    return as_dtype(to_value(value).dtype)
