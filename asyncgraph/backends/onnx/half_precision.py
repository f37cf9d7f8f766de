"""float16 and bfloat16 tensors are float32 inside a region, as CPUs have no arithmetic for them.

They are rounded only where that can be seen in more than the last digits: by a cast, before an op
that jumps, and as they leave the region.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Final

from asyncgraph import dtypes
from asyncgraph.backends.onnx.emitter import Emitter, Operand, Tensor
from asyncgraph.dtypes import DType
from asyncgraph.graph.node import Node
from asyncgraph.passes.simplification.shape_folding import SIZE_OPS

HALVES: Final = (dtypes.float16, dtypes.bfloat16)

_JUMPING = frozenset({"Floor", "Ceil", "Round", "Rint", "Sign", "FloorDiv", "DivNoNan", "MulNoNan"})


def widened(dtype: DType) -> DType:
    return dtypes.float32 if dtype in HALVES else dtype


def rounded(emit: Emitter, x: Tensor, half: DType) -> Tensor:
    return emit.cast(emit.cast(x, half), dtypes.float32)


def rounded_inputs(
    emit: Emitter, node: Node, inputs: list[Operand], outputs: Sequence[Operand]
) -> list[Operand]:
    gives_no_floats = any(each.dtype.kind != "float" for each in outputs)
    if node.op in SIZE_OPS or not (gives_no_floats or node.op in _JUMPING):
        return inputs
    return [
        replace(x, name=emit.name_of(rounded(emit, x, x.half))) if x.half and x.value is None else x
        for x in inputs
    ]
