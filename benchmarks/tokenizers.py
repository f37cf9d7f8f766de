"""Tokenising 1,000 sentences, against tensorflow-text, and how long the event loop has to wait."""

import asyncio
import collections
import json
import re
import string
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import asyncgraph as ag
from benchmarks.processes import EXPORTER, ROOT
from benchmarks.tables import duration, header, row, verdict

ROUNDS = 20
LEXICON_SIZE = 200_000
MAX_RATIO = 3
MAX_LAG = 0.02


def lexicon(random):
    """The manual's words, the commonest first, and then blends of them for the rare ones."""
    pages = " ".join(page.read_text() for page in sorted((ROOT / "docs").glob("*/*.md")))
    counts = collections.Counter(re.findall(r"\b[a-z]{1,14}\b", pages))
    words = [word for word, _ in counts.most_common()]
    pairs = random.choice(words, (2 * LEXICON_SIZE, 2)).tolist()
    blends = [first[:5] + second[-4:] for first, second in pairs]
    return list(dict.fromkeys(words + blends))[:LEXICON_SIZE]


def vocabulary_of(words):
    """Like BERT's: 30,522 pieces, of which about a fifth continue a word."""
    letters = [*string.ascii_lowercase, *string.digits]
    endings = collections.Counter(word[-size:] for word in words for size in (2, 3, 4))
    rests = [f"##{each}" for each in (*letters, *dict(endings.most_common(5800)))]
    return list(dict.fromkeys(["[UNK]", *string.punctuation, *letters, *rests, *words]))[:30_522]


def sentences(words, random):
    """Their words follow Zipf's law. Every tenth also has words in other scripts."""
    weights = (np.arange(len(words)) + 3.7) ** -1.1
    drawn = random.choice(len(words), (1000, 25), p=weights / weights.sum())
    rows = [row[: random.integers(8, 26)] for row in drawn]
    made = [" ".join(words[rank] for rank in row).capitalize() + "." for row in rows]
    made[::10] = [f"{each} Ça va, Привет 你好 😀" for each in made[::10]]
    return made


async def _lag_during(work):
    """The longest that a sleep of 1 ms overran."""
    task, longest = asyncio.ensure_future(work), 0
    while not task.done():
        start = time.perf_counter()
        await asyncio.sleep(0.001)
        longest = max(longest, time.perf_counter() - start - 0.001)
    await task
    return longest


async def _compare(folder, batches, peer):
    """No batch is run twice, so no cache has met its sentences."""
    first, *others = [{"texts": np.array([*map(str.encode, each)], object)} for each in batches]
    async with ag.SavedModel(folder) as model:
        np.testing.assert_array_equal((await model.run(first))["ids"], np.load(folder / "ids.npy"))
        ours, theirs = [], []
        for number, inputs in enumerate(others[:ROUNDS], 1):
            peer.stdin.write(f"{folder.name} {number}\n".encode())
            theirs.append(float(await peer.stdout.readline()))
            start = time.perf_counter()
            await model.run(inputs)
            ours.append(time.perf_counter() - start)
        lags = [await _lag_during(model.run(inputs)) for inputs in others[ROUNDS:]]
    ratio, lag = min(ours) / min(theirs), np.median(lags)
    is_met = ratio <= MAX_RATIO and lag <= MAX_LAG
    row(
        *(folder.name, duration(min(theirs)), duration(min(ours)), f"{ratio:.1f}x", duration(lag)),
        verdict(f"at most {MAX_RATIO}x, and {duration(MAX_LAG)} of lag", is_met),
    )
    return is_met


async def tokenizers():
    header("1,000 sentences", "tensorflow-text", "Ours", "Ratio", "Longest lag in a run", "Goal")
    random = np.random.default_rng(0)
    words = lexicon(random)
    batches = [sentences(words, random) for _ in range(1 + 2 * ROUNDS)]
    with tempfile.TemporaryDirectory() as name:
        folder, pipe = Path(name), asyncio.subprocess.PIPE
        (folder / "texts.json").write_text(json.dumps([vocabulary_of(words), batches]))
        # `-P` keeps this folder off the path, where its modules would hide others.
        command = EXPORTER, "-P", ROOT / "benchmarks/tokenizer_peer.py", folder
        peer = await asyncio.create_subprocess_exec(*command, stdin=pipe, stdout=pipe)
        try:
            names = (await peer.stdout.readline()).decode().split()
            are_met = [await _compare(folder / each, batches, peer) for each in names]
        finally:
            peer.stdin.close()
            await peer.wait()
    return bool(are_met) and all(are_met)


if __name__ == "__main__":
    sys.exit(not asyncio.run(tokenizers()))
