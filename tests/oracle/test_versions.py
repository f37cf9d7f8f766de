"""Versions that TensorFlow exported, with the assets that its functions read."""

import shutil

import pytest
import tensorflow as tf

from tests.serving.test_readiness import WORDS, cause, line_of
from tests.serving.test_versions import BY_HAND, poll, states
from tests.support.serving import serving

pytestmark = [pytest.mark.one_loop, pytest.mark.filterwarnings("ignore")]


def export(folder):
    """The init op reads `words.txt`, a signature reads `note.txt`, and nothing `spare.txt`."""
    folder.mkdir()
    paths = {name: folder / f"{name}.txt" for name in ("words", "note", "spare")}
    for name, path in paths.items():
        path.write_bytes(WORDS if name == "words" else name.encode())
    module = tf.Module()
    lines = tf.lookup.TextFileInitializer(str(paths["words"]), tf.string, -2, tf.int64, -1)
    module.table = tf.lookup.StaticHashTable(lines, -1)
    module.note, module.spare = (tf.saved_model.Asset(str(paths[n])) for n in ("note", "spare"))
    signatures = {
        "serving_default": tf.function(
            lambda x: module.table.lookup(x), [tf.TensorSpec([], tf.string)], autograph=False
        ),
        "note": tf.function(lambda: tf.io.read_file(module.note), [], autograph=False),
    }
    tf.saved_model.save(module, folder / "model", signatures)
    return folder / "model"


async def test_only_assets_that_are_read_or_cut_off_hold_a_version_back(tmp_path):
    whole, base = export(tmp_path / "export"), tmp_path / "versions"
    shutil.copytree(whole, base / "1")
    async with serving(base, **BY_HAND) as client:
        for number, (spoil, complaint) in enumerate(
            [
                (lambda it: (it / "words.txt").write_bytes(WORDS[:9]), "in the middle of a line"),
                (lambda it: (it / "words.txt").unlink(), "words.txt: No such file"),
                (lambda it: (it / "note.txt").unlink(), "note.txt is missing"),
                (lambda it: (it / "spare.txt").unlink(), ""),
            ],
            start=2,
        ):
            spoil(shutil.copytree(whole, base / str(number)) / "assets")
            await poll(client)
            assert complaint in await cause(client, number)
            assert (await states(client))[number] == ("END" if complaint else "AVAILABLE")
            assert await line_of(client, "cherry") == 2
