"""The cases of TensorFlow's graph properties tests."""

from dataclasses import replace

import pytest

import asyncgraph as ag


@pytest.fixture(params=["Sign", "AddN"])
def item(request):
    """The cases were written for stages of one-input AddN nodes, which later became Signs."""
    item = ag.WorkItem.trivial(4, 1, 10, devices=["/job:localhost/replica:0/task:0/device:CPU:0"])

    def renamed(node):
        name, op = (text.replace("Sign", request.param) for text in (node.name, node.op))
        inputs = (p._replace(node=p.node.replace("Sign", request.param)) for p in node.inputs)
        return replace(node, name=name, op=op, inputs=tuple(inputs))

    item.graph = ag.Graph(map(renamed, item.graph.nodes.values()))
    return item


def stages_of(item):
    stages = [node for node in item.graph.nodes.values() if node.op in ("Sign", "AddN")]
    assert len(stages) == 5
    return stages


def check_passes_a_column_on(properties, node):
    (given,) = properties.inputs(node.name)
    assert (given.dtype, given.shape) == ("float32", (10, 1))
    (output,) = properties.outputs(node.name)
    assert (output, output.value) == (given, given.value)


def test_static_properties(item):
    properties = ag.infer_properties(item.graph)
    assert item.graph.node("x").op == "RandomStandardNormal"
    assert len(properties.inputs("x")) == 1
    (output,) = properties.outputs("x")
    assert (output.dtype, output.shape) == ("float32", (10, 1))
    for node in stages_of(item):
        check_passes_a_column_on(properties, node)


async def test_dynamic_properties(item):
    async with ag.SingleMachine(5 * 60, 3) as machine:
        properties = await machine.infer_properties(item)
    assert properties.inputs("x") == []  # It is fed, so it never ran.
    first, *others = stages_of(item)
    (given,) = properties.inputs(first.name)
    assert (given.dtype, given.shape) == (None, None)
    for node in others:
        check_passes_a_column_on(properties, node)
