"""Reading and writing checkpoints, without TensorFlow."""

import asyncio
import contextlib
import gc
import itertools
import os
import pickle
import random
import signal
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cramjam
import numpy as np
import pytest

import asyncgraph as ag
from asyncgraph import errors, ops
from asyncgraph._protos.checkpoint_pb2 import BundleEntryProto
from asyncgraph.formats.checkpoint import table, writer
from asyncgraph.formats.checkpoint.lock import locked
from asyncgraph.formats.checkpoint.pieces import Piece, Slice
from asyncgraph.formats.checkpoint.reader import Checkpoint
from asyncgraph.formats.checkpoint.writer import pieces_of, write_pieces
from asyncgraph.models import loading
from tests.op_cases import assert_same, sample
from tests.probes import PATIENCE
from tests.stored_models import WEIGHTS, write_saved_model
from tests.sweeps import is_long
from tests.test_files import DTYPES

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


def test_fuzzed_checkpoints_give_only_graph_errors_in_little_memory(
    tmp_path, monkeypatch, pytestconfig
):
    rounds = 1500 if is_long(pytestconfig) else 500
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


def filled(number):
    return {"a": np.full(1000, number, np.int32), "b": np.int32(number)}


def number_in(checkpoint):
    """Of a checkpoint that `filled` made, and that must be whole."""
    (number,) = {*checkpoint["a"].tolist(), checkpoint["b"].item()}
    return number


PAUSED_SAVE = """
import sys
from pathlib import Path
import numpy as np
from asyncgraph.formats.checkpoint.pieces import Piece
from asyncgraph.formats.checkpoint.writer import write_pieces

def pieces():
    yield Piece(b"a", np.full(1000, 1, np.int32))
    print("writing", flush=True)
    sys.stdin.readline()
    yield Piece(b"b", np.array(1, np.int32))

write_pieces(Path(sys.argv[1]), pieces())
"""


@pytest.mark.parametrize("is_killed", [False, True])
def test_a_save_waits_for_another_process_until_it_ends_or_is_killed(is_killed, tmp_path):
    ag.save_checkpoint(tmp_path / "c", filled(0))
    command, pipe = [sys.executable, "-c", PAUSED_SAVE, tmp_path / "c"], subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe) as other:
        other.stdout.readline()
        seen = []

        def end_the_other():
            """It is asked as the save waits, and also as it writes."""
            if not seen:
                seen.append(number_in(ag.load_checkpoint(tmp_path / "c")))
                other.kill() if is_killed else other.stdin.close()
            return False

        def pieces():
            assert seen == [0]
            assert number_in(ag.load_checkpoint(tmp_path / "c")) == (0 if is_killed else 1)
            yield from pieces_of(filled(2))

        write_pieces(tmp_path / "c", pieces(), is_stopped=end_the_other)
    assert number_in(ag.load_checkpoint(tmp_path / "c")) == 2
    assert not list(tmp_path.glob(".*"))


def test_threads_that_save_and_read_at_once_see_only_whole_checkpoints(tmp_path):
    def work(number):
        ag.save_checkpoint(tmp_path / "c", filled(number))
        return [number_in(ag.load_checkpoint(tmp_path / "c")) for _ in range(5)]

    with ThreadPoolExecutor(4) as pool:
        assert len(list(pool.map(work, range(40)))) == 40
    assert not list(tmp_path.glob(".*"))


@pytest.mark.one_loop
@pytest.mark.parametrize("way", ["op", "session"])
async def test_a_cancelled_save_stops_waiting_for_its_turn(way, tmp_path, monkeypatch):
    loop, waiting, ended = asyncio.get_running_loop(), asyncio.Event(), asyncio.Event()

    @contextlib.contextmanager
    def watched(*arguments):
        loop.call_soon_threadsafe(waiting.set)
        try:
            with locked(*arguments):
                yield
        finally:
            loop.call_soon_threadsafe(ended.set)

    monkeypatch.setattr(writer, "locked", watched)
    with ag.Graph() as graph:
        node = ops.save(str(tmp_path / "c"), ["a"], [""], [1])
    async with ag.Session(graph, writable=tmp_path) as session:
        with locked(tmp_path / "c.index", lambda: False):
            save = session.run(node) if way == "op" else session.save(tmp_path / "c")
            task = asyncio.create_task(save)
            await asyncio.wait_for(waiting.wait(), PATIENCE)
            task.cancel()
            await asyncio.wait_for(ended.wait(), PATIENCE)
        await asyncio.wait([task])
    assert not os.listdir(tmp_path)


@pytest.mark.parametrize("has_preadv", [True, False])
def test_a_reader_keeps_the_checkpoint_that_it_opened(has_preadv, tmp_path, monkeypatch):
    if not has_preadv:
        monkeypatch.delattr(os, "preadv", raising=False)
    opened = []
    for number in range(4):
        ag.save_checkpoint(tmp_path / "c", filled(number))
        opened.append(ag.load_checkpoint(tmp_path / "c"))
    copied = pickle.loads(pickle.dumps(opened[1]))
    assert list(map(number_in, opened)) == [0, 1, 2, 3]
    opened.clear()
    assert number_in(copied) == 1


@pytest.mark.parametrize("saves", [[1], [1, 2], [1, 0]])
def test_saves_between_reading_the_index_and_opening_the_shard(saves, tmp_path):
    ag.save_checkpoint(tmp_path / "c", filled(0))
    os.utime(tmp_path / "c.index", (0, 0))
    remaining = saves.copy()

    def allow(path):
        while remaining and path.suffix != ".index":
            ag.save_checkpoint(tmp_path / "c", filled(remaining.pop(0)))
        return path

    assert number_in(Checkpoint(tmp_path / "c", allow)) == saves[-1]


def test_a_save_passes_over_shards_that_the_system_will_not_remove(tmp_path, monkeypatch):
    """As Windows does not while a reader has them open."""
    ag.save_checkpoint(tmp_path / "c", filled(0))
    held = tmp_path / "c.data-00000-of-00001"

    def sparing(action):
        def act(*paths):
            if os.fspath(paths[-1]) == str(held):
                raise PermissionError
            return action(*paths)

        return act

    with monkeypatch.context() as patch:
        patch.setattr(os, "unlink", sparing(os.unlink))
        patch.setattr(os, "replace", sparing(os.replace))
        for number in (1, 2, 3):
            ag.save_checkpoint(tmp_path / "c", filled(number))
            assert number_in(ag.load_checkpoint(tmp_path / "c")) == number
        assert held.exists()
    ag.save_checkpoint(tmp_path / "c", filled(4))
    assert sorted(os.listdir(tmp_path)) == ["c.data-00000-of-00001", "c.index"]


def restored_after(graph, earlier, prefix, name):
    with graph.control_dependencies([earlier]):
        return ops.restore(str(prefix), [name], [""], dtypes=["int32"])[0]


def saved_by_another(earlier, prefix, number):
    """A node, for a save that is not the run's."""

    def save(_):
        ag.save_checkpoint(prefix, filled(number))
        return 0

    return ops.call(save, earlier, dtype="int32", shape=[])


async def test_the_nodes_of_a_restore_read_one_checkpoint(tmp_path, optimize):
    prefix = tmp_path / "c"
    ag.save_checkpoint(prefix, filled(1))
    with ag.Graph() as graph:
        first = restored_after(graph, ops.constant(0), prefix, "a")
        second = restored_after(graph, saved_by_another(first, prefix, 2), prefix, "b")
        with graph.control_dependencies([second]):
            own_save = ops.save(str(prefix), ["b"], [""], [3])
        third = restored_after(graph, own_save, prefix, "b")
    async with ag.Session(graph, writable=tmp_path, optimize=optimize) as session:
        assert await session.run([first[0], second]) == [1, 1]
        assert await session.run([first[0], second, third]) == [2, 2, 3]


async def test_a_restore_in_a_loop_reads_the_newest_checkpoint(tmp_path, optimize):
    prefix, numbers = tmp_path / "c", itertools.count(1)

    def save(_):
        ag.save_checkpoint(prefix, filled(next(numbers)))
        return 0

    def body(turn, total):
        saved = ops.call(save, total, dtype="int32", shape=[])
        return turn + 1, total + ops.reshape(restored_after(graph, saved, prefix, "b"), [])

    with ag.Graph() as graph:
        _, total = ops.while_loop(lambda turn, _: turn < 3, body, [0, 0])
    async with ag.Session(graph, readable=tmp_path, optimize=optimize) as session:
        assert await session.run(total) == 1 + 2 + 3


async def test_sharded_savers_that_share_a_temporary_folder_merge_their_own_parts(tmp_path):
    """TensorFlow 2's savers all call that folder `PREFIX_temp`."""
    parts = [str(tmp_path / "c_temp" / name) for name in "ab"]

    async def interrupt(number):
        if number == 1:
            await session.run(merged, {fed: 2})
        return 0

    with ag.Graph() as graph:
        fed = ops.placeholder("int32", [])
        with graph.control_dependencies([ops.save(parts[0], ["a"], [""], [ops.fill([9], fed)])]):
            other = ops.call(interrupt, fed, dtype="int32", shape=[])
        with graph.control_dependencies([ops.save(parts[1], ["b"], [""], [fed + other])]):
            merged = ops.merge_checkpoints(parts, str(tmp_path / "c"))
    async with ag.Session(graph, writable=tmp_path) as session:
        await session.run(merged, {fed: 1})
    assert number_in(ag.load_checkpoint(tmp_path / "c")) == 1
    assert all(name.startswith("c.") for name in os.listdir(tmp_path))


@pytest.mark.one_loop
async def test_a_model_restores_the_checkpoint_that_it_opened(tmp_path, monkeypatch):
    ag.save_checkpoint(tmp_path / "c", WEIGHTS | {"scale": 5.0})
    declared_shapes = loading.declared_shapes

    def save_first(*arguments):
        ag.save_checkpoint(tmp_path / "c", WEIGHTS | {"scale": 7.0})
        return declared_shapes(*arguments)

    async with ag.SavedModel(write_saved_model(tmp_path / "model")) as model:
        monkeypatch.setattr(loading, "declared_shapes", save_first)
        await model.restore(tmp_path / "c")
        await model.save(tmp_path / "out")
    assert ag.load_checkpoint(tmp_path / "out")["scale"] == 5


@pytest.mark.one_loop
@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
async def test_no_file_stays_open(tmp_path):
    def open_files():
        paths = map(os.path.realpath, Path("/proc/self/fd").iterdir())
        return [path for path in paths if path.startswith(str(tmp_path))]

    folder = write_saved_model(tmp_path / "model")
    gc.disable()
    try:
        async with ag.SavedModel(folder) as model:
            for saver in (model, model.session):
                await saver.save(tmp_path / "c")
                await saver.restore(tmp_path / "c")
            checkpoint = ag.load_checkpoint(tmp_path / "c")
            assert len(open_files()) == 1
            del checkpoint
            assert not open_files()
    finally:
        gc.enable()
