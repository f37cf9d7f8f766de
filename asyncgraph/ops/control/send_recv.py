"""Sending and receiving through the run's rendezvous."""

import functools

from asyncgraph.graph.context import KernelContext
from asyncgraph.graph.keys import RendezvousKey
from asyncgraph.graph.registry import Role
from asyncgraph.ops._define import op
from asyncgraph.values import Value

_key = functools.lru_cache(maxsize=16384)(RendezvousKey)  # Checking one takes longer than a send.


# A send copies its value, hence the cost.
@op("_Send", "tensor: T ->", shape=None, role=Role.TRANSFER, aliases=("Send",))
def send(
    tensor: Value,
    *,
    tensor_name: str,
    send_device: str,
    send_device_incarnation: int,
    recv_device: str,
    client_terminated: bool = False,
    context: KernelContext,
) -> None:
    """Put `tensor` into the rendezvous, without waiting. A dead tensor is sent as dead."""
    key = _key(send_device, send_device_incarnation, recv_device, tensor_name)
    context.send(key, tensor)


@op("_Recv", "-> tensor: tensor_type", shape=None, cost=0, role=Role.TRANSFER, aliases=("Recv",))
async def recv(
    *,
    tensor_name: str,
    send_device: str,
    send_device_incarnation: int,
    recv_device: str,
    client_terminated: bool = False,
    context: KernelContext,
) -> Value:
    """Wait for a value from the rendezvous. If a dead one was sent, the output is dead."""
    key = _key(send_device, send_device_incarnation, recv_device, tensor_name)
    return await context.receive(key)
