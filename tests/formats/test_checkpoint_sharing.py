"""Savers and readers that use one checkpoint's prefix at the same time."""

import asyncio
import contextlib
import gc
import itertools
import os
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import asyncgraph as ag
from asyncgraph import ops
from asyncgraph.formats.checkpoint import writer
from asyncgraph.formats.checkpoint.reader import Checkpoint
from asyncgraph.formats.checkpoint.writer import locked, pieces_of, write_pieces
from asyncgraph.models import loading
from tests.support.probes import PATIENCE
from tests.support.stored_models import WEIGHTS, write_saved_model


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
