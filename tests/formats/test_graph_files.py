import codecs
import random
import tracemalloc

import numpy as np
import pytest
from google.protobuf import text_format

import asyncgraph as ag
from asyncgraph import ops
from asyncgraph._protos.graph_pb2 import GraphDef
from asyncgraph.graph.signature import BOOL, NUMBER, STRING
from tests.ops.cases import sample
from tests.support.odd_constants import MALFORMED, READABLE, const

pytestmark = pytest.mark.one_loop

DTYPES = [str(dtype) for dtype in (NUMBER | BOOL | STRING).allowed]

# Everything here is of no use to a run, and must survive all the same.
ODDITIES = r"""
node { name: "late" op: "Mystery" input: "early:3" input: "^early" device: "/job:far/gpu:7"
  attr { key: "bytes" value { s: "\377\000" } }
  attr { key: "empty" value { list {} } }
  attr { key: "unset" value {} }
  attr { key: "ref" value { type: DT_FLOAT_REF } }
  attr { key: "zero" value { f: 0 } }
  attr { key: "mixed" value { list { i: 1 s: "a" } } }
  attr { key: "shapes" value { list { shape {} shape { unknown_rank: true }
                                      shape { dim { size: -2 name: "batch" } } } } }
  attr { key: "float8" value { tensor { dtype: DT_FLOAT8_E5M2 float8_val: "3" } } }
  attr { key: "variant" value { tensor { dtype: DT_VARIANT variant_val { type_name: "t" } } } }
  attr { key: "f" value { func { name: "f" attr { key: "T" value { type: DT_INT32 } } } } }
  experimental_debug_info { original_node_names: "was" }
  experimental_type { type_id: TFT_PRODUCT args { type_id: TFT_TENSOR } } }
node { name: "early" op: "Placeholder" attr { key: "shape" value { shape {} } } }
library {
  function {
    signature { name: "f" input_arg { name: "x" type_attr: "T" }
                output_arg { name: "y" type_attr: "T" }
                attr { name: "T" type: "type" } control_output: "done" }
    node_def { name: "n" op: "Riddle" input: "x" input: "m:out:1" input: "^m"
               attr { key: "T" value { placeholder: "T" } } }
    ret { key: "y" value: "n:z:0" }
    control_ret { key: "done" value: "n" }
    arg_attr { key: 0 value { attr { key: "_note" value { b: false } } } } }
  gradient { function_name: "f" gradient_func: "g" } }
versions { producer: 12 bad_consumers: 3 }
debug_info { files: "model.py" traces { key: "late" value { file_line_cols { line: 0 } } } }
"""


@pytest.fixture
def load(tmp_path):
    def load(content, **keywords):
        path = tmp_path / "model.pb"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return ag.load_graph(path, **keywords)

    return load


async def fetch(graph, *arguments):
    async with ag.Session(graph) as session:
        return await session.run(*arguments)


def small_model(tmp_path):
    with ag.Graph() as graph:
        ops.add(ops.placeholder("float32", [2], name="x") * [1.5, 2.5], 1, name="y")
    graph.save(tmp_path / "small.pb")
    return (tmp_path / "small.pb").read_bytes()


@pytest.mark.parametrize("suffix", [".pb", ".pbtxt"])
def test_loading_and_saving_loses_nothing(load, tmp_path, suffix):
    load(ODDITIES).save(tmp_path / f"copy{suffix}")
    ag.load_graph(tmp_path / f"copy{suffix}").save(tmp_path / "again.pb")
    again = GraphDef.FromString((tmp_path / "again.pb").read_bytes())
    assert again == text_format.Parse(ODDITIES, GraphDef())


def test_fields_from_a_newer_format_survive(load, tmp_path):
    unknown = b"\xf8\x07\x2a"  # field 127, the number 42
    node = b"\x0a\x01n\x12\x04NoOp" + unknown
    content = b"\x0a" + bytes([len(node)]) + node + unknown
    load(content).save(tmp_path / "copy.pb")
    assert (tmp_path / "copy.pb").read_bytes() == content


@pytest.mark.parametrize("suffix", [".pb", ".pbtxt"])
@pytest.mark.parametrize("dtype", DTYPES)
def test_constants_keep_their_bits(tmp_path, dtype, suffix):
    values = [np.asarray(sample(shape, dtype)) for shape in [(), (1,), (2, 3), (0, 2)]]
    if "float" in dtype:
        values += [np.array(each, values[0].dtype) for each in (-0.0, np.nan, -np.inf)]
    with ag.Graph() as graph:
        names = [ops.constant(value).node.name for value in values]
    graph.save(tmp_path / f"graph{suffix}")
    loaded = ag.load_graph(tmp_path / f"graph{suffix}")
    for name, want in zip(names, values, strict=True):
        got = loaded.node(name).attrs["value"]
        assert (got.dtype, got.shape) == (want.dtype, want.shape)
        assert (
            got.tolist() == want.tolist() if dtype == "string" else got.tobytes() == want.tobytes()
        )


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (const("float_val: 1 float_val: 2", shape=[4]), [1, 2, 2, 2]),
        (const("float_val: 7", shape=[2, 1]), [[7], [7]]),
        (const("", shape=[2]), [0, 0]),
        (const("", "DT_STRING", [1]), [b""]),
        (const('string_val: "a" string_val: "b"', "DT_STRING", [3]), [b"a", b"b", b"b"]),
        (const(r'tensor_content: "\001\002abc"', "DT_STRING", [2]), [b"a", b"bc"]),
        (const("half_val: 15360 half_val: 49152", "DT_HALF", [2]), [1, -2]),
        (const("scomplex_val: 1 scomplex_val: 2", "DT_COMPLEX64", [1]), [1 + 2j]),
        *READABLE,
    ],
)
async def test_tensor_encodings(load, text, expected):
    assert (await fetch(load(text), "c:0")).tolist() == expected


@pytest.mark.parametrize(
    "encode",
    [
        lambda text: codecs.BOM_UTF8 + text.encode(),
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.encode("utf-16"),
        lambda text: f"# modèle\n{text}".encode(),
        lambda text: f"# modèle\n{text}".encode("cp1252"),
        lambda text: f"# model\r{text}".replace("\n", "\r").encode(),
        lambda text: f"\ufeff{text}".encode("utf-16-be"),
    ],
    ids=["byte-order mark", "CRLF", "UTF-16", "comment", "cp1252", "CR", "big-endian"],
)
async def test_text_loads_however_it_was_saved_and_whatever_its_name(load, encode):
    assert await fetch(load(encode(const("float_val: 3"))), "c:0") == 3


def test_a_string_in_another_encoding_is_blamed_on_that(load):
    with pytest.raises(ag.errors.DataLossError, match="not UTF-8, at 2:"):
        load('# modèle\nnode { name: "café" op: "NoOp" }'.encode("cp1252"))


@pytest.mark.parametrize(("producer", "shape"), [(0, None), (21, None), (22, ())])
def test_an_empty_placeholder_shape_is_unknown_in_old_files(load, producer, shape):
    graph = load(f"""versions {{ producer: {producer} }} node {{ name: "x" op: "Placeholder"
        attr {{ key: "dtype" value {{ type: DT_FLOAT }} }}
        attr {{ key: "shape" value {{ shape {{}} }} }} }}""")
    assert graph.tensor("x").shape == shape


async def test_missing_attributes_any_order_and_absent_devices_are_fine(load):
    graph = load(
        'node { name: "y" op: "MatMul" input: "c" input: "c" device: "/job:ps/gpu:3" }'
        + const("float_val: 2", shape=[1, 1])
    )
    assert graph.tensor("y").shape == (1, 1)
    assert (await fetch(graph, "y:0")).tolist() == [[4]]


@pytest.mark.parametrize(
    ("content", "error", "cause"),
    [
        (b"", ag.errors.DataLossError, "empty"),
        (b"\x0a\x20\x12\x01", ag.errors.DataLossError, "truncated or corrupt"),
        (b"\x08\x01", ag.errors.DataLossError, "truncated or corrupt|not a GraphDef"),
        (b"\n \n", ag.errors.DataLossError, "no nodes"),
        ('node { name: "a" op: ', ag.errors.DataLossError, "truncated or corrupt"),
        ("<!DOCTYPE html>", ag.errors.DataLossError, "not a text GraphDef"),
        ("node { experimental_type { " + "args { " * 5000, ag.errors.DataLossError, "corrupt"),
        (
            "version https://git-lfs.github.com/spec/v1\nsize 1\n",
            ag.errors.DataLossError,
            "Git LFS",
        ),
        (
            'library { function { signature { name: "f" } } '
            'function { signature { name: "f" is_stateful: true } } }',
            ag.errors.InvalidArgumentError,
            "different functions named 'f'",
        ),
        ('node { name: "a" }', ag.errors.InvalidArgumentError, "lacks its name or its op"),
        (
            'node { name: "bias" op: "NoOp" } node { name: "a" op: "Neg" input: "bais" }',
            ag.errors.InvalidArgumentError,
            "Neg 'a' has the input 'bais', which is not in the graph; did you mean 'bias'",
        ),
        ('node { name: "a" op: "Neg" input: "a:x" }', ag.errors.InvalidArgumentError, "bad input"),
        (
            'node { name: "a" op: "Neg" input: "b" } node { name: "b" op: "NoOp" input: "^a" }',
            ag.errors.InvalidArgumentError,
            "cycle: 'b' -> 'a' -> 'b'",
        ),
        (
            'node { name: "a" op: "NoOp" } ' * 2,
            ag.errors.InvalidArgumentError,
            "'a' has the same name",
        ),
        (const("", shape=[2**62]), ag.errors.ResourceExhaustedError, "limit"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_file_is_refused_with_its_cause(load, content, error, cause):
    with pytest.raises(error, match=f"model.pb: .*(?:{cause})"):
        load(content)


@pytest.mark.parametrize(("text", "cause"), [*MALFORMED, (const("", shape=[-1]), "shape")])
async def test_a_malformed_constant_fails_only_its_own_runs_and_is_saved(
    load, tmp_path, text, cause
):
    graph = load(text + const("float_val: 7", name="other"))
    assert await fetch(graph, "other:0") == 7
    with pytest.raises(ag.errors.InvalidArgumentError, match=f"Const 'c' .*{cause}"):
        await fetch(graph, "c:0")
    graph.save(tmp_path / "copy.pb")
    copy = GraphDef.FromString((tmp_path / "copy.pb").read_bytes())
    assert copy.node[0] == text_format.Parse(text, GraphDef()).node[0]


async def test_functions_that_nothing_calls_may_be_repeated_or_broken(load):
    function = 'function { signature { name: "f" } node_def { name: "n" } node_def { op: "NoOp" } }'
    graph = load(const("float_val: 7") + f"library {{ {function} {function} }}")
    assert await fetch(graph, "c:0") == 7
    assert len(graph.functions["f"].body) == 2


def test_a_scalar_placeholder_that_is_added_to_an_old_file_stays_a_scalar(load, tmp_path):
    with load(const("") + "versions { producer: 21 }") as graph:
        ops.placeholder("float32", [], name="scalar")
        ops.placeholder("float32", name="any")
    graph.save(tmp_path / "copy.pb")
    copy = ag.load_graph(tmp_path / "copy.pb")
    assert (copy.tensor("scalar").shape, copy.tensor("any").shape) == ((), None)


def test_a_path_that_is_no_graph_file_is_explained(tmp_path):
    with pytest.raises(ag.errors.NotFoundError, match=r"absent\.pb"):
        ag.load_graph(tmp_path / "absent.pb")
    with pytest.raises(ag.errors.FailedPreconditionError, match="cannot read"):
        ag.load_graph(tmp_path)
    (tmp_path / "saved_model.pb").touch()
    with pytest.raises(ag.errors.InvalidArgumentError, match="SavedModel"):
        ag.load_graph(tmp_path)


def test_a_loops_back_edge_is_not_a_cycle(load):
    graph = load(
        const("") + 'node { name: "m" op: "Merge" input: "c" input: "n" }'
        'node { name: "n" op: "NextIteration" input: "m" }'
    )
    assert list(graph.nodes) == ["c", "m", "n"]


def test_a_huge_constant_is_refused_or_kept_small_without_allocating(load, tmp_path):
    tracemalloc.start()
    try:
        with pytest.raises(
            ag.errors.ResourceExhaustedError, match=r"'c' .* limit is 2,147,483,648"
        ):
            load(const("float_val: [1, 2]", shape=[2**20, 2**20]))
        roomy = ag.Limits(max_constant_bytes=2**42)
        load(const("float_val: 1", shape=[2**20, 2**20]), limits=roomy).save(tmp_path / "copy.pb")
        assert tracemalloc.get_traced_memory()[1] < 1_000_000
    finally:
        tracemalloc.stop()


def test_padded_constants_share_one_limit(load):
    limits = ag.Limits(max_constant_bytes=1000)
    one, another = (const("float_val: [1, 2]", shape=[200], name=name) for name in "ab")
    load(one, limits=limits)
    with pytest.raises(ag.errors.ResourceExhaustedError, match=r"'b' .* 1,600 bytes"):
        load(one + another, limits=limits)


async def test_a_damaged_file_gives_only_graph_errors(load, tmp_path):
    content, generator = small_model(tmp_path), random.Random(0)
    damaged = [content[:length] for length in range(len(content))]
    for _ in range(600):
        position = generator.randrange(len(content))
        damaged.append(content[:position] + generator.randbytes(1) + content[position + 1 :])
    refused = 0
    for each in damaged:
        try:
            await fetch(load(each), "y:0", {"x": [1, 2]})
        except ag.errors.GraphError:
            refused += 1
    assert refused > len(content)


def test_a_failed_save_leaves_the_old_file_whole(tmp_path, monkeypatch):
    content = small_model(tmp_path)

    def disk_full(descriptor):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("os.fsync", disk_full)
    with pytest.raises(ag.errors.GraphError, match="No space left"):
        ag.Graph().save(tmp_path / "small.pb")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [content]


@pytest.mark.parametrize("numbers", [-3, [-3, 100]])
@pytest.mark.parametrize("suffix", [".pb", ".pbtxt"])
async def test_a_quantised_constant_comes_back(numbers, suffix, tmp_path):
    with ag.Graph() as graph:
        levels = ag.ops.constant(numbers, dtype="qint8")
        ag.ops.dequantize(levels, -128.0, 127.0, name="y")
    graph.save(tmp_path / f"graph{suffix}")
    async with ag.Session(ag.load_graph(tmp_path / f"graph{suffix}")) as session:
        assert (await session.run("y:0")).tolist() == numbers


def test_a_users_error_class_with_its_own_arguments_can_be_reworded():
    class OverQuotaError(ag.errors.ResourceExhaustedError):
        def __init__(self, user, quota):
            super().__init__(f"{user} is over {quota}", node="n")

    error = ag.errors.reworded(OverQuotaError("a", 3), "other words")
    assert (type(error), str(error), error.node) == (
        ag.errors.ResourceExhaustedError,
        "other words",
        "n",
    )
