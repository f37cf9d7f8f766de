import asyncio
import inspect

import numpy as np
import pytest

import asyncgraph as ag
from asyncgraph import ops
from tests.support.channels import key


def test_names_are_scoped_and_made_unique():
    with ag.Graph() as graph:
        x = ops.placeholder("float32", name="Neg_1")
        names = [(-x).name, (-x).name]
        for _ in range(2):
            with graph.name_scope("layer"), graph.name_scope("inner"):
                names.append(ops.neg(x, name="out").name)
    assert names == ["Neg:0", "Neg_2:0", "layer/inner/out:0", "layer_1/inner/out:0"]


@pytest.mark.parametrize(
    ("name", "cause"),
    [("x", "same name"), ("a b", "not a valid name"), ("x:0", "not a valid name")],
)
def test_a_name_that_is_taken_or_malformed_is_refused(name, cause):
    with ag.Graph():
        x = ops.placeholder("float32", name="x")
        with pytest.raises(ag.errors.InvalidArgumentError, match=cause):
            ops.neg(x, name=name)


def test_devices_and_control_dependencies_nest():
    with ag.Graph() as graph:
        a, b = ops.no_op(name="a"), ops.constant(1, name="b")
        with graph.device("/cpu:0"), graph.control_dependencies([a]):
            with graph.device("/job:w/device:GPU:1"), graph.control_dependencies([b, a]):
                inner = ops.no_op()
            outer = ops.no_op()
        with pytest.raises(ag.errors.InvalidArgumentError, match="not a device name"):
            graph.device("/toaster")
    assert (inner.device, inner.control_inputs) == ("/job:w/device:GPU:1", ("a", "b"))
    assert (outer.device, outer.control_inputs) == ("/cpu:0", ("a",))


async def test_tasks_that_build_at_once_keep_their_own_scopes():
    shared = ag.Graph()

    async def build(name):
        with ag.Graph() as own:
            await asyncio.sleep(0)
            with shared.name_scope(name):
                await asyncio.sleep(0)
                ops.no_op(name="n")
            ops.no_op(name=name)
        return list(own.nodes)

    assert await asyncio.gather(build("a"), build("b")) == [["a"], ["b"]]
    assert list(shared.nodes) == ["a/n", "b/n"]


def test_building_needs_one_graph():
    with pytest.raises(ag.errors.FailedPreconditionError, match="with ag"):
        ops.constant(1)
    with ag.Graph():
        a = ops.constant(1)
    with ag.Graph():
        b = ops.constant(1)
    assert (a + 1).graph is a.graph
    with pytest.raises(ag.errors.InvalidArgumentError, match="another graph"):
        a + b


def test_an_error_shows_the_node_its_inputs_and_the_users_line():
    with ag.Graph() as graph:
        x = ops.placeholder("float32", [None, 10], name="x")
        bias = ops.constant(np.zeros(12, np.float32), name="bias")
        line = inspect.currentframe().f_lineno + 2
        with pytest.raises(ag.errors.InvalidArgumentError) as raised:
            ops.add(x, bias, name="logits")
    assert str(raised.value).splitlines() == [
        "AddV2 'logits' cannot broadcast [?, 10] with [12]",
        "  'x:0'     float32[?, 10]",
        "  'bias:0'  float32[12]",
        f"  built at test_building.py:{line}, in {inspect.currentframe().f_code.co_name}",
    ]
    assert "logits" not in graph.nodes


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (lambda x: x + ops.constant(1.0), "needs int32 as 'y', not float32"),
        (lambda x: x + 0.5, "0.5 does not fit in int32"),
        (lambda x: ops.sigmoid(x), "does not take int32"),
        (lambda x: ops.assign(x, 1), "needs a variable"),
        (lambda x: ops.add_n(x), "must be a list"),
        (lambda x: ops.add_n([]), "lacks its input"),
        (lambda x: ops.matmul(x, x, transpose_a="yes"), "attribute 'transpose_a'"),
        (lambda x: ops.placeholder("floaty"), "not a dtype"),
        (lambda x: ops.placeholder("int32", [2, -3]), "not a shape"),
    ],
)
def test_mistakes_are_caught_as_the_node_is_built(build, cause):
    with ag.Graph():
        x = ops.placeholder("int32", [2, 2])
        with pytest.raises(ag.errors.InvalidArgumentError, match=cause):
            build(x)


@pytest.mark.parametrize(
    ("value", "dtype"),
    [
        (1, "int32"),
        ([1, 2**40], "int64"),
        ([1, 2.5], "float32"),
        ([1e30], "float32"),
        (True, "bool"),
        ("a", "string"),
        (np.zeros(1), "float64"),
        ([np.int64(1)], "int64"),
        ([np.float64(1e300)], "float64"),
        ([np.array([0, -np.inf], np.float16)], "float16"),
    ],
)
def test_a_constants_dtype_follows_its_value(value, dtype):
    with ag.Graph():
        assert ops.constant(value).dtype == dtype


def test_a_dtype_mixes_with_numpys():
    with ag.Graph():
        dtype = ops.placeholder(np.float32).dtype
    assert dtype == np.float32
    assert dtype != np.float64
    assert np.zeros(1, dtype).dtype == np.float32


@pytest.mark.one_loop
@pytest.mark.parametrize(
    "expression",
    [
        lambda a, b: (a + b) * (a - 1) + (2 - b) * 3,
        lambda a, b: a / b + 1 / a,
        lambda a, b: a // b + a % b + 7 // a + 7 % a,
        lambda a, b: abs(-a) ** 2 + 2 ** abs(b),
        lambda a, b: a @ b + np.eye(2, dtype=np.int64) @ a,
        lambda a, b: ((a < b) & ~(a >= 3)) | (b <= -3) | (1 > a),  # noqa: SIM300
    ],
)
async def test_operators_mean_what_they_do_in_numpy(expression):
    a, b = np.array([[1, -7], [3, 4]]), np.array([[2, 2], [-3, 5]])
    with ag.Graph() as graph:
        result = expression(ops.constant(a), ops.constant(b))
    async with ag.Session(graph) as session:
        np.testing.assert_allclose(await session.run(result), expression(a, b), strict=True)


def test_a_tensor_is_a_key_and_not_a_truth_value():
    with ag.Graph() as graph:
        x = ops.placeholder("bool", name="x")
    assert {x: 1}[graph.tensor("x:0")] == 1
    with pytest.raises(TypeError, match="no value until"):
        bool(x)


async def test_what_is_stored_is_a_copy_even_of_a_read_only_array():
    weights = np.zeros(2)
    weights.setflags(write=False)
    rendezvous = ag.Rendezvous()
    with ag.Graph() as graph:
        constant, variable, x = (
            ops.constant(weights),
            ops.variable("float64", [2]),
            ops.placeholder("float64"),
        )
        store = ops.assign(variable, x)
    async with ag.Session(graph) as session:
        await session.run(store, {x: weights})
        rendezvous.send(key("a"), weights)
        weights.setflags(write=True)
        weights += 1
        assert not np.any(await session.run([constant, variable]))
    assert not (await rendezvous.recv(key("a"))).value.any()


def test_a_lone_required_attribute_may_be_given_by_position_and_misuse_names_the_builder():
    with ag.Graph():
        assert ops.cast(1.5, "int32").dtype == ops.cast(1.5, DstT="int32").dtype == "int32"
        with pytest.raises(TypeError, match=r"cast\(x, DstT, .*too many"):
            ops.cast(1.5, "int32", True)
