"""The table of translations from TensorFlow's ops to ONNX's.

A translation is called as a shape rule is: with an `Operand` for each input, and with whichever
keywords it names. Those are the node's attributes, `node`, its `outputs`, and `emit`. It gives a
tensor or a list of them, or raises `UntranslatableError`. It may rely on this:

- The shape rules have accepted the inputs of the run, and all ranks are known.
- No tensor is empty, other than `host` arguments and the constants that a concat is given.
"""

from collections.abc import Callable
from typing import Final, NamedTuple, TypeAlias, TypeVar

from asyncgraph import dtypes
from asyncgraph.dtypes import DType
from asyncgraph.graph.registry import Rule

R = TypeVar("R", bound=Rule)

Dtypes: TypeAlias = frozenset[DType]

# One node without a kernel would cost its whole region, so these follow ONNX Runtime's CPU kernels.
FLOAT32: Final = frozenset([dtypes.float32])
FLOATS: Final = FLOAT32 | {dtypes.float64}
INDICES: Final = frozenset([dtypes.int32, dtypes.int64])
NUMBERS: Final = FLOATS | INDICES
BOOL: Final = frozenset([dtypes.bool_])
MOVABLE: Final = NUMBERS | BOOL | {dtypes.uint8}


class UntranslatableError(Exception):
    """Its message is a short phrase that says why a node stays on NumPy."""


class Translation(NamedTuple):
    rule: Rule
    dtypes: Dtypes  # of the inputs and outputs, other than `host` arguments


TRANSLATIONS: dict[str, Translation] = {}


def translates(*ops: str, dtypes: Dtypes) -> Callable[[R], R]:
    def register(rule: R) -> R:
        TRANSLATIONS.update(dict.fromkeys(ops, Translation(rule, dtypes)))
        return rule

    return register


def translate_directly(op: str, onnx_op: str, dtypes: Dtypes) -> None:
    """For an op that takes the same inputs there, and does the same."""
    TRANSLATIONS[op] = Translation(lambda *inputs, emit: emit(onnx_op, *inputs), dtypes)
