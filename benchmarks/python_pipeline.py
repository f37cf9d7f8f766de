"""A pipeline that is bound by Python: it counts a text's trigrams, and scores the counts."""

import zlib

import numpy as np

import asyncgraph as ag
from asyncgraph.serving import GraphModel

BUCKETS = 128


async def count_trigrams(text):
    counts = [0.0] * BUCKETS
    for start in range(len(text) - 2):
        counts[zlib.crc32(text[start : start + 3]) % BUCKETS] += 1
    return [counts]


with ag.Graph() as graph:
    text = ag.ops.placeholder("string", [])
    counts = ag.ops.call(count_trigrams, text, dtype="float32", shape=[1, BUCKETS])
    weights = np.random.default_rng(0).normal(size=(BUCKETS, 10), scale=0.01)
    scores = ag.ops.softmax(counts @ weights.astype(np.float32))

model = GraphModel(graph, {"text": text}, {"scores": scores})
