"""Odd inputs give a well-formed result, or an error in our own words and not in Python's."""

import numpy as np
import pytest

from asyncgraph.errors import GraphError
from asyncgraph.graph.registry import OPS
from asyncgraph.shapes import compatible
from asyncgraph.values import Handle
from tests.ops.cases import all_cases, by_op
from tests.support import op_mutants
from tests.support.sweeps import sampled


def rows_of_plain_kernels():
    for name, rows in by_op(row for row in all_cases() if not row.fails).items():
        op = OPS[name]
        if not (op.waits or op.needs_context or op.touches_refs):
            yield from sampled(rows[:6], 1)


def fault_of(row):
    try:
        declared, values = op_mutants.call(row)
    except MemoryError:
        return None
    except Exception as error:
        cause = error
        while isinstance(cause, GraphError) and "failed: " in str(cause):  # as `blame` puts it
            cause = cause.__cause__
        return None if isinstance(cause, GraphError) else repr(cause)
    for spec, value in zip(declared, values, strict=True):
        is_handle = spec.dtype.kind == "handle" and not np.ndim(value)
        is_sound = isinstance(value, Handle if is_handle else np.ndarray | np.generic)
        if not (
            is_sound and value.dtype == spec.dtype.dtype and compatible(spec.shape, value.shape)
        ):
            return f"gave {value!r} as {spec}"
    return None


@pytest.mark.parametrize(
    "mutate",
    [
        op_mutants.with_other_numbers,
        op_mutants.with_other_shapes,
        op_mutants.with_other_attrs,
        op_mutants.with_other_dtypes,
    ],
)
def test_no_kernel_fails_in_pythons_words(mutate):
    mutants = [mutant for row in rows_of_plain_kernels() for mutant in mutate(row)]
    assert len(mutants) > 500
    assert {str(mutant): fault for mutant in mutants if (fault := fault_of(mutant))} == {}
