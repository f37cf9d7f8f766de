"""Matrix products, and einsum as one of them."""

from collections.abc import Sequence

from asyncgraph import dtypes
from asyncgraph.backends.onnx.emitter import Emitter, Operand, Size, Tensor, integers
from asyncgraph.backends.onnx.table import FLOATS, UntranslatableError, translates
from asyncgraph.dtypes import DType
from asyncgraph.ops.math.einsum import Label, Labels, labels_of
from asyncgraph.shapes import Dims


def _product(emit: Emitter, a: Operand, b: Operand, swap_a: bool, swap_b: bool) -> Tensor:
    def swapped(x: Operand) -> Tensor:
        return emit.transpose(x, [*range(x.rank - 2), x.rank - 1, x.rank - 2])

    emit.gains_from_packing |= _has_weights_for_rows(a.shape, a.rank - 1 - swap_a, b)
    right: Tensor = b
    if 2 < b.rank <= a.rank and set(b.shape[:-2]) == {1}:  # One product, rather than a batch.
        right = emit("Squeeze", b, integers(range(b.rank - 2)))
    if swap_b and b.dtype is dtypes.float32:  # Weights then need no transposed copy.
        return emit("com.microsoft.FusedMatMul", swapped(a) if swap_a else a, right, transB=1)
    return emit("MatMul", swapped(a) if swap_a else a, swapped(b) if swap_b else right)


def _has_weights_for_rows(shape: Dims, inner_axis: int, weights: Operand) -> bool:
    """A single row is as quick with the weights as they are."""
    rows = [size for axis, size in enumerate(shape) if axis != inner_axis]
    return weights.value is not None and any(size != 1 for size in rows)


@translates("MatMul", dtypes=FLOATS)
def _matmul(
    a: Operand, b: Operand, *, emit: Emitter, transpose_a: bool, transpose_b: bool
) -> Tensor:
    return _product(emit, a, b, transpose_a, transpose_b)


@translates("BatchMatMul", "BatchMatMulV2", dtypes=FLOATS)
def _batch_matmul(x: Operand, y: Operand, *, emit: Emitter, adj_x: bool, adj_y: bool) -> Tensor:
    return _product(emit, x, y, adj_x, adj_y)


@translates("BatchMatMulV3", dtypes=FLOATS)
def _batch_matmul_v3(
    x: Operand, y: Operand, *, emit: Emitter, Tout: DType, adj_x: bool, adj_y: bool
) -> Tensor:
    if not x.dtype is y.dtype is Tout:
        raise UntranslatableError("mixes dtypes")
    return _product(emit, x, y, adj_x, adj_y)


def _arranged(emit: Emitter, x: Tensor, labels: Labels, wanted: Labels) -> Tensor:
    """`x` with the axes `wanted`, summed over its others."""
    if summed := [axis for axis, label in enumerate(labels) if label not in wanted]:
        x = emit("ReduceSum", x, integers(summed), keepdims=0)
    kept = [label for label in labels if label in wanted]
    return emit.transpose(x, map(kept.index, wanted))


def _grouped(emit: Emitter, x: Operand, labels: Labels, groups: Sequence[Labels]) -> Tensor:
    """`x` with one axis for each group of labels."""
    arranged = _arranged(emit, x, labels, sum(groups, ()))
    if all(len(group) == 1 for group in groups):
        return arranged
    sizes = dict(zip(labels, emit.sizes(x), strict=True))
    return emit.reshape(arranged, [emit.product(map(sizes.__getitem__, each)) for each in groups])


@translates("Einsum", dtypes=FLOATS)
def _einsum(inputs: list[Operand], *, emit: Emitter, equation: str) -> Tensor:
    terms, output = labels_of(equation, tuple(each.rank for each in inputs))
    if any(len(set(labels)) < len(labels) for labels in (*terms, output)):
        raise UntranslatableError("takes a diagonal")
    if len(inputs) == 1:
        return _arranged(emit, inputs[0], terms[0], output)

    # With the output's last axis among the columns, the product needs less reordering.
    step = -1 if output and output[-1] not in terms[1] else 1
    (a, b), (left, right) = inputs[::step], terms[::step]
    batch = tuple(label for label in output if label in left and label in right)
    rows = tuple(label for label in output if label not in right)
    inner = tuple(label for label in left if label in right and label not in output)
    columns = tuple(label for label in output if label not in left)
    stacked = [(label,) for label in batch]
    # Against a single matrix, any number of axes count as rows.
    row_axes = [(label,) for label in rows] if rows and not batch else [rows]
    emit.gains_from_packing |= b.value is not None
    product = emit(
        "MatMul",
        _grouped(emit, a, left, [*stacked, *row_axes, inner]),
        _grouped(emit, b, right, [*stacked, inner, columns]),
    )
    if any(len(group) != 1 for group in (*row_axes, columns)):
        sizes: dict[Label, Size] = dict(
            zip(left + right, emit.sizes(a) + emit.sizes(b), strict=True)
        )
        for axis, label in enumerate(batch):
            if a.shape[left.index(label)] in (1, None) or sizes[label] == 1:  # It may broadcast.
                sizes[label] = emit.size(product, axis)
        product = emit.reshape(product, [sizes[label] for label in batch + rows + columns])
    return _arranged(emit, product, batch + rows + columns, output)
