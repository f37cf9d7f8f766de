"""The rows of `ops/cases` with one thing changed, and a quick way to run them."""

import dataclasses

import numpy as np

import asyncgraph as ag
from asyncgraph import dtypes
from asyncgraph.graph.binding import bind
from asyncgraph.graph.node import Port
from asyncgraph.graph.registry import OPS
from asyncgraph.graph.spec import TensorSpec
from asyncgraph.values import Boxed, read_only

DTYPES = [dtypes.from_number(number) for number in range(1, 24)]


def _operands(row):
    """Each input tensor of the row, with its argument."""
    for arg, given in zip(OPS[row.op].inputs, row.inputs, strict=True):
        for value in given if arg.is_list else [given]:
            yield arg, value


def _with_operands(row, values, **attrs):
    rest = iter(values)
    inputs = [[next(rest) for _ in it] if isinstance(it, list) else next(rest) for it in row.inputs]
    return dataclasses.replace(row, inputs=inputs, attrs=row.attrs | attrs, expect=None)


def _each_operand_changed(row, change):
    values = [value for _, value in _operands(row)]
    for at, value in enumerate(values):
        for changed in change(np.asarray(value)):
            yield _with_operands(row, [*values[:at], changed, *values[at + 1 :]])


def with_other_numbers(row, numbers=(-9, -1, 0, 9)):
    """An integer input with one of `numbers` as its first or its last element."""

    def change(array):
        if array.dtype.kind == "i" and array.size:
            for place in {0, array.size - 1}:
                for number in numbers:
                    changed = array.copy()
                    changed.flat[place] = number
                    yield changed

    return _each_operand_changed(row, change)


def with_other_shapes(row):
    """An input, or all of them, as a scalar, with an empty axis or with one axis more."""

    def change(array):
        yield array[None]
        if array.ndim and array.size:
            yield array.reshape(-1)[0, ...]
            yield array[:0]
            yield array[..., :0]

    yield from _each_operand_changed(row, change)
    choices = [list(change(np.asarray(value))) for _, value in _operands(row)]
    for way in range(4):
        values = [each[way] if way < len(each) else each[0][0, ...] for each in choices]
        yield _with_operands(row, values)


def with_other_attrs(row):
    """An integer attribute at 0, -1 or a little too large, or a list as an empty one."""
    values = [value for _, value in _operands(row)]
    for key, (kind, default) in OPS[row.op].attrs.items():
        given = row.attrs.get(key, default)
        if kind is int:
            others = [0, -1, -9, 9]
        elif isinstance(given, list | tuple) and given:
            others = [[], given[:-1]]
            if kind == tuple[int, ...]:
                others += [[0] * len(given), [-1] * len(given)]
        else:
            others = []
        for other in others:
            yield _with_operands(row, values, **{key: other})
    if OPS[row.op].takes_lists:
        inputs = [[] if isinstance(given, list) else given for given in row.inputs]
        yield dataclasses.replace(row, inputs=inputs, expect=None)


def with_other_dtypes(row):
    """Each dtype that a type attribute allows."""
    for key, types in OPS[row.op].types.items():
        is_typed = any(arg.type_attr == key for arg in OPS[row.op].inputs)
        for dtype in types.allowed or DTYPES:
            values = [
                _converted(value, dtype) if arg.type_attr == key else value
                for arg, value in _operands(row)
            ]
            yield _with_operands(row, values, **{} if is_typed else {key: dtype})


def _converted(value, dtype):
    shape = np.shape(value)
    if dtype.kind == "handle":
        return np.full(shape, Boxed(None), object)
    if dtype.kind == "string":
        return np.full(shape, b"a", object)
    if dtype.kind == "quantized" or value.dtype.kind in "OVc":
        return np.ones(shape, dtype.dtype)
    with np.errstate(all="ignore"):
        return np.asarray(value).astype(dtype.dtype)


def _spec(arg, value):
    array = np.asarray(value)
    is_handle = array.dtype.hasobject and array.size and isinstance(array.flat[0], Boxed)
    dtype = dtypes.variant if is_handle else dtypes.as_dtype(array.dtype)
    return TensorSpec(dtype, array.shape, array if arg.is_host else None)


def _list_attrs(row):
    """The attributes that say where each list of inputs ends."""
    attrs = {}
    for arg, given in zip(OPS[row.op].inputs, row.inputs, strict=True):
        if arg.is_mixed_list:
            attrs[arg.type_attr] = tuple(_spec(arg, each).dtype for each in given)
        elif arg.is_list:
            attrs[arg.count_attr] = len(given)
    return attrs


def _as_value(array):
    array = np.asarray(array)
    return read_only(array) if array.ndim or isinstance(array[()], bytes) else array[()]


def call(row):
    """The outputs of a pure op's kernel, after its shape rule. That takes no graph or session."""
    specs = [_spec(arg, value) for arg, value in _operands(row)]
    attrs = _list_attrs(row) | row.attrs
    node = ag.Node("x", row.op, (Port("input", 0),) * len(specs), (), attrs)
    bound = bind(node, specs)
    declared = bound.infer(specs)
    with np.errstate(all="ignore"):
        result = bound.flat_kernel()(*(_as_value(value) for _, value in _operands(row)))
    return declared, list(result) if bound.op.returns_sequence else [result][: len(declared)]
