"""Reading and writing checkpoints, without TensorFlow."""

import os
import random
import signal
import subprocess
import sys
import tracemalloc

import cramjam
import numpy as np
import pytest

import asyncgraph as ag
from asyncgraph import errors, ops
from asyncgraph._protos.checkpoint_pb2 import BundleEntryProto
from asyncgraph.formats.checkpoint import table
from asyncgraph.formats.checkpoint.pieces import Piece, Slice
from asyncgraph.formats.checkpoint.reader import Checkpoint
from asyncgraph.formats.checkpoint.writer import write_pieces
from tests.formats.test_graph_files import DTYPES
from tests.ops.cases import assert_same, sample
from tests.support.sweeps import scaled

MATRIX = np.arange(200 * 3, dtype=np.int32).reshape(200, 3)


def every_kind_of_tensor():
    tensors = {
        f"{dtype}/{len(s)}": sample(s, dtype) for dtype in DTYPES for s in ((), (0,), (2, 3))
    }
    return tensors | {"odd ünicode": np.array([b"", b"a\0", b"\xff" * 300], object)}


def write_sliced(prefix):
    specs = ["200 3 0,130:-", "200 3 130,70:0,1", "200 3 130,70:1,2"]
    values = [MATRIX[:130], MATRIX[130:, :1], MATRIX[130:, 1:]]
    pieces = [Piece(b"m", v, Slice.parse(spec)) for spec, v in zip(specs, values, strict=True)]
    write_pieces(prefix, [*pieces, Piece(b"text", np.array([b"ab", b"c"], object))])


def test_every_dtype_comes_back(tmp_path):
    tensors = every_kind_of_tensor()
    ag.save_checkpoint(tmp_path / "c", tensors)
    loaded = ag.load_checkpoint(tmp_path / "c")
    assert set(loaded) == set(tensors)
    for name, value in tensors.items():
        assert_same(loaded[name], value)


def test_an_index_of_many_blocks(tmp_path):
    tensors = {f"{number:05}/{'x' * 100}": np.int32(number) for number in range(5000)}
    ag.save_checkpoint(tmp_path / "c", tensors)
    assert (tmp_path / "c.index").stat().st_size > 2 * table._BLOCK_SIZE
    loaded = ag.load_checkpoint(tmp_path / "c")
    assert list(loaded) == list(tensors)
    assert [loaded[name] for name in list(tensors)[::999]] == list(range(0, 5000, 999))


def test_slices_are_read_whole_or_cut_anew(tmp_path):
    write_sliced(tmp_path / "c")
    checkpoint = Checkpoint(tmp_path / "c")
    assert list(checkpoint) == ["m", "text"]
    assert_same(checkpoint["m"], MATRIX)
    assert_same(checkpoint.read(b"m", Slice.parse("200 3 120,20:1,1")), MATRIX[120:140, 1:2])
    with pytest.raises(errors.InvalidArgumentError, match=r"shape \[200, 3\], not \[9, 3\]"):
        checkpoint.read(b"m", Slice.parse("9 3 0,1:-"))
    for spec in ("3", "3 0,4", "3 3 -", "3 -1,2", "x"):
        with pytest.raises(errors.InvalidArgumentError, match="cannot read"):
            Slice.parse(spec)


def test_a_compressed_block():
    block = table._encode_block([(b"key%d" % number, b"value" * 9) for number in range(9)])
    packed = bytes(cramjam.snappy.compress_raw(block)) + b"\1"
    data = packed + table.masked(table.crc32c(packed)).to_bytes(4, "little")
    assert len(packed) < len(block)
    assert table._read_block(data, 0, len(packed) - 1) == block


async def test_a_sessions_variables_are_saved_and_restored_all_or_none(tmp_path):
    with ag.Graph() as graph:
        old = ops.variable("float32", [2], name="old")
        new = ops.var_handle_op(dtype="string", shape=[], name="new")
        init = [ops.assign(old, [1, 2]).node, ops.assign_variable_op(new, "a")]
        values = [ops.identity(old), ops.read_variable_op(new, dtype="string")]
    async with ag.Session(graph) as session:
        with pytest.raises(errors.FailedPreconditionError, match="'old'"):
            await session.save(tmp_path / "c")
        await session.run(init)
        await session.save(tmp_path / "c")
    async with ag.Session(graph) as session:
        await session.restore(tmp_path / "c")
        for bad in ({"old": [5.0, 6.0]}, {"old": [5.0, 6.0], "new": 1}, {"old": [5.0], "new": "b"}):
            ag.save_checkpoint(tmp_path / "bad", bad)
            with pytest.raises(errors.GraphError, match=r"'(new|old)'"):
                await session.restore(tmp_path / "bad")
        vector, text = await session.run(values)
    assert (vector.tolist(), text) == ([1, 2], b"a")


async def test_a_graphs_own_saver_shards_and_merges(tmp_path, optimize):
    with ag.Graph() as graph:
        parts = [ops.sharded_filename(str(tmp_path / "temp" / "part"), n, 2) for n in range(2)]
        saves = [ops.save(parts[n], ["m"], [f"2 3 {n},1:-"], [MATRIX[n : n + 1]]) for n in range(2)]
        with graph.control_dependencies(saves):
            merged = ops.merge_checkpoints(ops.pack(parts), str(tmp_path / "c"))
        (wrong,) = ops.restore(str(tmp_path / "c"), ["m"], [""], dtypes=["float32"])
    async with ag.Session(graph, writable=tmp_path, optimize=optimize) as session:
        await session.run(merged)
        with pytest.raises(errors.InvalidArgumentError, match=r"as float32, but .* has int32"):
            await session.run(wrong)
    assert sorted(os.listdir(tmp_path)) == ["c.data-00000-of-00001", "c.index"]
    assert_same(ag.load_checkpoint(tmp_path / "c")["m"], MATRIX[:2])


KILLED_SAVE = """
import os, signal, sys
import asyncgraph as ag

prefix, steps = sys.argv[1], int(sys.argv[2])

def count(event, arguments):
    global steps
    if event in ("open", "os.rename", "os.remove") and prefix.rpartition("/")[0] in str(arguments):
        steps -= 1
        if steps < 0:
            os.kill(os.getpid(), signal.SIGKILL)

for _ in iter(int, 1):  # Each child gets one step further, until one is not killed.
    if not os.fork():
        sys.addaudithook(count)
        ag.save_checkpoint(prefix, {"a": [2] * 9, "b": 2})
        os._exit(0)
    status = os.wait()[1]
    found = ag.load_checkpoint(prefix)
    print(os.waitstatus_to_exitcode(status), found["a"].max(), found["b"])
    if not status:
        break
    ag.save_checkpoint(prefix, {"a": 1, "b": 1})
    steps += 1
"""


@pytest.mark.skipif(sys.platform == "win32", reason="forks")
def test_a_save_that_is_killed_at_any_step_leaves_a_whole_checkpoint(tmp_path):
    ag.save_checkpoint(tmp_path / "c", {"a": 1, "b": 1})
    command = [sys.executable, "-W", "ignore", "-c", KILLED_SAVE, str(tmp_path / "c"), "0"]
    *killed, last = subprocess.check_output(command, text=True, timeout=120).splitlines()
    assert set(killed) == {f"{-signal.SIGKILL} 1 1", f"{-signal.SIGKILL} 2 2"}
    assert last == "0 2 2"


def test_a_save_that_fails_leaves_the_old_checkpoint_and_no_litter(tmp_path):
    ag.save_checkpoint(tmp_path / "c", {"a": 1})
    for bad in ({"a": 2, "b": object()}, {"a": 2, "": 3}, {3: 3}):
        with pytest.raises(errors.InvalidArgumentError):
            ag.save_checkpoint(tmp_path / "c", bad)
    assert dict(ag.load_checkpoint(tmp_path / "c")) == {"a": 1}
    assert len(os.listdir(tmp_path)) == 2


def mutated(data, choose):
    data = bytearray(data or b"\0")
    for _ in range(choose.randint(1, 3)):
        start = choose.randrange(len(data) or 1)
        data[start : start + choose.randint(0, 2)] = choose.randbytes(choose.randint(0, 3))
    return bytes(data)


def with_wild_entry(entries, choose):
    key = choose.choice([key for key in entries if key])
    entry, wild = BundleEntryProto.FromString(entries[key]), choose.choice([-1, 0, 7, 2**30, 2**62])
    extents = [extent for each in entry.slices for extent in each.extent]
    targets = [(entry, "offset"), (entry, "size"), *((dim, "size") for dim in entry.shape.dim)]
    setattr(*choose.choice(targets + [(each, "length") for each in extents]), wild)
    entry.dtype = choose.choice([entry.dtype, choose.randrange(25)])
    return entries | {key: entry.SerializeToString()}


def test_fuzzed_checkpoints_give_only_graph_errors_in_little_memory(tmp_path, monkeypatch):
    rounds = scaled(500, 1500)
    write_sliced(tmp_path / "c")
    paths = Checkpoint(tmp_path / "c").files()
    index, shard = (path.read_bytes() for path in paths)
    entries, choose, failures = table.decode_table(index), random.Random(0), 0
    encode_block = table._encode_block
    damages = [
        lambda key: (table.encode_table(entries), shard),
        lambda key: (mutated(index, choose), shard),
        lambda key: (index, mutated(shard, choose)),
        lambda key: (table.encode_table(entries | {key: mutated(entries[key], choose)}), shard),
        lambda key: (table.encode_table(with_wild_entry(entries, choose)), shard),
    ]
    tracemalloc.start()
    try:
        for round in range(rounds):
            with monkeypatch.context() as patch:  # Most damage is given right checksums, to get in.
                if round % 5 == 0:
                    patch.setattr(
                        table, "_encode_block", lambda e: mutated(encode_block(e), choose)
                    )
                files = damages[round % 5](choose.choice(list(entries)))
            for path, data in zip(paths, files, strict=True):
                path.write_bytes(data)
            try:
                dict(ag.load_checkpoint(tmp_path / "c"))
            except errors.GraphError:
                failures += 1
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert failures > rounds * 2 / 3
    assert peak < 2**22


async def save_by_op(prefix, tensors):
    with ag.Graph() as graph:
        node = ops.save(str(prefix), list(tensors), [""] * len(tensors), list(tensors.values()))
    async with ag.Session(graph, writable=prefix.parent) as session:
        await session.run(node)


async def save_by_call(prefix, tensors):
    ag.save_checkpoint(prefix, tensors)


@pytest.mark.parametrize("save", [save_by_call, save_by_op])
async def test_a_save_replaces_links_and_spares_what_they_lead_to(save, tmp_path):
    ag.save_checkpoint(tmp_path / "step1", {"a": 1})
    (tmp_path / "bystander").write_text("precious")
    for suffix in ("index", "data-00000-of-00001"):
        (tmp_path / f"latest.{suffix}").symlink_to(f"step1.{suffix}")
    (tmp_path / "latest.data-00001-of-00002").symlink_to("bystander")
    await save(tmp_path / "latest", {"a": 2})
    assert [ag.load_checkpoint(tmp_path / name)["a"] for name in ("step1", "latest")] == [1, 2]
    assert (tmp_path / "bystander").read_text() == "precious"
    assert not any(path.is_symlink() for path in tmp_path.iterdir())


async def test_a_save_does_not_leave_its_folder_by_a_linked_one(tmp_path):
    for name in ("allowed", "other"):
        (tmp_path / name).mkdir()
    (tmp_path / "allowed" / "link").symlink_to(tmp_path / "other")
    with ag.Graph() as graph:
        node = ops.save(str(tmp_path / "allowed" / "link" / "c"), ["a"], [""], [1])
    async with ag.Session(graph, writable=tmp_path / "allowed") as session:
        with pytest.raises(errors.PermissionDeniedError, match="a link to"):
            await session.run(node)


def test_a_private_checkpoint_stays_private(tmp_path):
    ag.save_checkpoint(tmp_path / "c", {"a": 1})
    (tmp_path / "c.data-00000-of-00001").chmod(0o600)
    ag.save_checkpoint(tmp_path / "c", {"a": 2})
    assert [path.stat().st_mode & 0o777 for path in tmp_path.iterdir()] == [0o600] * 3


@pytest.mark.parametrize(
    ("prefix", "tensors"),
    [*((p, {"a": 1}) for p in ("out/", "", ".", "out/..", "out/.index", None)), ("c", [1])],
)
def test_bad_arguments_of_a_save_write_nothing(prefix, tensors, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(errors.InvalidArgumentError, match="checkpoint"):
        ag.save_checkpoint(prefix, tensors)
    assert not list(tmp_path.iterdir())
