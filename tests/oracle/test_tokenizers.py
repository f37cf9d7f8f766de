"""A fresh export of tensorflow-text's tokenisers gives what that did, on random texts too."""

import subprocess

import pytest

import asyncgraph as ag
from tests.support.exporter import EXPORTER, needs_exporter
from tests.support.paths import ROOT
from tests.support.tokenizers import assert_gives_the_answers

pytestmark = [pytest.mark.one_loop, needs_exporter]


async def test_every_tokenizer_matches(tmp_path):
    command = [EXPORTER, ROOT / "scripts/export_tokenizers.py", tmp_path, "--random", "3000"]
    subprocess.run(command, check=True, timeout=600)  # noqa: ASYNC221
    async with ag.SavedModel(tmp_path / "saved_model") as model:
        await assert_gives_the_answers(model, tmp_path)
