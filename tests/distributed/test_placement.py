"""Placing state, which needs no cluster."""

import itertools

import pytest

import asyncgraph as ag
from asyncgraph import ops
from asyncgraph.distributed.placement import identity_of

pytestmark = pytest.mark.one_loop

KINDS = {
    "queue": lambda **names: ops.fifo_queue("int32", **names),
    "variable": lambda **names: ops.var_handle_op(dtype="int32", shape=[], **names),
    "table": lambda **names: ops.hash_table(key_dtype="int32", value_dtype="int32", **names),
    "table by its node's name": lambda **names: ops.hash_table(
        key_dtype="int32", value_dtype="int32", use_node_name_sharing=True, **names
    ),
}


@pytest.mark.parametrize("kind", KINDS)
async def test_nodes_have_one_identity_exactly_when_a_session_gives_them_one_resource(kind):
    with ag.Graph() as graph:
        handles = [KINDS[kind](name=name) for name in "ab"]
        handles += [KINDS[kind](shared_name=name) for name in "aac"]
    async with ag.Session(graph) as session:
        resources = await session.run(handles)
    identities = [identity_of(handle.node) for handle in handles]
    for one, other in itertools.combinations(range(len(handles)), 2):
        assert (identities[one] == identities[other]) == (resources[one] is resources[other])
