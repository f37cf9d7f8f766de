"""What is known of a tensor before it is computed."""

from dataclasses import dataclass

import numpy as np

from asyncgraph.dtypes import DType
from asyncgraph.shapes import Shape, format_shape


@dataclass(slots=True, eq=False, repr=False)
class TensorSpec:
    """`dtype` is `None` for the output of an unsupported op, and `value` unless it is constant."""

    dtype: DType | None
    shape: Shape = None
    value: np.ndarray | None = None
    is_ref: bool = False

    def __repr__(self) -> str:
        return f"{self.dtype or 'unknown'}{format_shape(self.shape)}"


UNKNOWN = TensorSpec(None)
