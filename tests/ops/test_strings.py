"""Damaged Example records, and small inputs that ask for huge results."""

import random
import time
import tracemalloc

import numpy as np
import pytest

import asyncgraph as ag
from asyncgraph import errors, ops
from tests.ops.cases import build_case, case, run_case
from tests.ops.cases.text import examples, hashing, strings

pytestmark = pytest.mark.one_loop

HUGE = 2**31 - 1
PARSERS = [row for row in examples.CASES if not row.fails and row.inputs[0].size]


def damaged(record, choose):
    data = bytearray(record)
    for _ in range(choose.randint(1, 3)):
        start = choose.randrange(len(data) + 1)
        stop = start + choose.choice([0, 1, 1, 1, 4, 100])
        varint = b"\xff" * choose.randint(1, 10) + b"\x07"
        nested_groups = b"\x0b" * 500
        data[start:stop] = choose.choice(
            [b"", choose.randbytes(1), choose.randbytes(1), varint, nested_groups, data[:stop]]
        )
    return bytes(data)


async def test_damaged_records_are_parsed_or_refused_in_bounded_time_and_memory():
    choose, outcomes, started = random.Random(0), set(), time.process_time()
    tracemalloc.start()
    try:
        for row in PARSERS:
            graph, outputs, feeds = build_case(row, "shapes")
            serialized, records = next(iter(feeds.items()))
            async with ag.Session(graph) as session:
                for _ in range(30):
                    batch = records.copy()
                    index = choose.randrange(batch.size)
                    batch.flat[index] = damaged(batch.flat[index], choose)
                    try:
                        await session.run(outputs, feeds | {serialized: batch})
                        outcomes.add("parsed")
                    except errors.InvalidArgumentError as error:
                        # Any other cause would be a slip of the kernel's.
                        assert isinstance(error.__cause__, errors.GraphError)  # noqa: PT017
                        outcomes.add("refused")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert outcomes == {"parsed", "refused"}
    assert peak < 20_000_000
    assert time.process_time() - started < 30


@pytest.mark.parametrize(
    "row",
    [
        case("AsString", [1, 2], width=HUGE),
        case("AsString", [1.0, 2.0], precision=HUGE),
        case("DecodePaddedRaw", ["a", "b"], HUGE, out_type="uint8"),
        case("UnsortedSegmentJoin", ["a"], [0], HUGE),
        case("ReduceJoin", np.empty((HUGE, 0), object), 1),
        strings.n_grams(["a"], [0, 1], [HUGE], pad_width=-1),
        strings.n_grams(["a"], [0, 1], [2**62], pad_width=HUGE, preserve=True),
        hashing.crossed(*hashing.NO_SPARSE, [[["a"] * 10]] * 30),
        hashing.crossed(hashing.INDICES[:1], hashing.VALUES[:1], [np.int64([2**40, 2])], []),
    ],
    ids=lambda row: row.op,
)
async def test_a_huge_result_is_refused_before_it_is_made(row):
    with pytest.raises(errors.ResourceExhaustedError, match="would need more than"):
        await run_case(row)


async def test_a_missing_feature_is_named_with_its_record():
    records = [examples.example(x=[1.0]), examples.example(y=[1.0])]
    with ag.Graph() as graph:
        (x,) = ops.parse_example(
            records, [], [], ["x"], [examples.REQUIRED], sparse_types=[], dense_shapes=[[]]
        )
    async with ag.Session(graph) as session:
        with pytest.raises(errors.InvalidArgumentError, match="feature b'x' in record 1"):
            await session.run(x)
