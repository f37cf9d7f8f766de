"""Ops that pass a tensor on, and were put into a graph as a hint or a hook for other tools.

Where a debugger's op names places to send the tensor, nothing is sent.
"""

import functools

from asyncgraph.ops._batch.axes import unchanged
from asyncgraph.ops._define import op
from asyncgraph.ops._rules import passed_on
from asyncgraph.values import Value

_passing_op = functools.partial(
    op,
    signature="input: T -> output: T",
    shape=passed_on,
    cost=0,
    inline="{input}",
    batch=unchanged,
)


@_passing_op("GuaranteeConst", aliases=("DebugGradientIdentity",))
def _guarantee_const(input: Value) -> Value:
    """`input`, with a promise to compilers that it is the same in every run."""
    return input


@_passing_op("DeepCopy", signature="x: T -> y: T", inline="{x}")
def _deep_copy(x: Value) -> Value:
    """`x`. As no kernel writes to a tensor, a copy could not be told from it."""
    return x


@_passing_op("Copy", aliases=("CopyHost",))
def _copy(input: Value, *, tensor_name: str = "", debug_ops_spec: tuple[str, ...] = ()) -> Value:
    return input


@_passing_op("DebugIdentity")
def _debug_identity(
    input: Value,
    *,
    device_name: str = "",
    tensor_name: str = "",
    debug_urls: tuple[str, ...] = (),
    gated_grpc: bool = False,
) -> Value:
    return input


@_passing_op("DebugIdentityV2")
def _debug_identity_v2(
    input: Value,
    *,
    tfdbg_context_id: str = "",
    op_name: str = "",
    output_slot: int = -1,
    tensor_debug_mode: int = -1,
    debug_urls: tuple[str, ...] = (),
    circular_buffer_size: int = 1000,
    tfdbg_run_id: str = "",
) -> Value:
    return input


@_passing_op("DebugIdentityV3")
def _debug_identity_v3(
    input: Value,
    *,
    device_name: str = "",
    tensor_name: str = "",
    io_of_node: str = "",
    is_input: bool = False,
    io_index: int = -1,
    debug_urls: tuple[str, ...] = (),
    gated_grpc: bool = False,
) -> Value:
    return input
