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
from asyncgraph.graph.kinds import has_trait
from asyncgraph.graph.node import Node
from asyncgraph.graph.registry import Trait

HALVES: Final = (dtypes.float16, dtypes.bfloat16)


def widened(dtype: DType) -> DType:
    return dtypes.float32 if dtype in HALVES else dtype


def rounded(emit: Emitter, x: Tensor, half: DType) -> Tensor:
    return emit.cast(emit.cast(x, half), dtypes.float32)


def rounded_inputs(
    emit: Emitter, node: Node, inputs: list[Operand], outputs: Sequence[Operand]
) -> list[Operand]:
    gives_no_floats = any(each.dtype.kind != "float" for each in outputs)
    if has_trait(node, Trait.READS_SHAPE) or not (
        gives_no_floats or has_trait(node, Trait.DISCONTINUOUS)
    ):
        return inputs
    return [
        replace(x, name=emit.name_of(rounded(emit, x, x.half))) if x.half and x.value is None else x
        for x in inputs
    ]
