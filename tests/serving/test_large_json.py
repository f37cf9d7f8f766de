"""Bodies and answers that are converted in parts mean what they would mean whole."""

import asyncio
import json
import random

import numpy as np
import pytest

from asyncgraph import errors, ops
from asyncgraph.serving import conversion
from asyncgraph.serving.rest import json_values, large_json
from asyncgraph.serving.rest.large_json import LargeList, parse_json
from tests.support.probes import Signal
from tests.support.serving import from_examples, model_of, serving

pytestmark = pytest.mark.one_loop

TEXTS = ["", "a,b", '"', "\\", '\\"]', "[{:", "é\n", "\\" * 9]


def random_value(choose, depth):
    kind = choose.random() if depth else 1
    if kind < 0.5:
        return [random_value(choose, depth - 1) for _ in range(choose.randrange(5))]
    if kind < 0.7:
        return {key: random_value(choose, depth - 1) for key in choose.sample(TEXTS, 2)}
    return choose.choice([*TEXTS, -1, 2.5e-3, 10**12, None, True, float("inf")])


def whole(value):
    if isinstance(value, LargeList):
        value = [item for part in value.parts() for item in part]
    if isinstance(value, dict):
        return {key: whole(each) for key, each in value.items()}
    return list(map(whole, value)) if isinstance(value, list) else value


def outcome(parse, text):
    try:
        return parse(text)
    except (ValueError, errors.InvalidArgumentError):
        return "refused"


@pytest.mark.parametrize("part_bytes", [2, 7, 40])
def test_any_text_is_read_or_refused_as_by_the_standard_parser(part_bytes, monkeypatch):
    monkeypatch.setattr(large_json, "PART_BYTES", part_bytes)
    choose, refused = random.Random(part_bytes), 0
    for _ in range(300):
        text = json.dumps(random_value(choose, 3), indent=choose.choice([None, 1])).encode()
        if choose.random() < 0.5:
            at = choose.randrange(len(text))
            text = (
                text[:at]
                + bytes(choose.sample(b',:[]{}"\\ ', choose.randrange(2)))
                + text[at + 1 :]
            )
        expected = outcome(json.loads, text)
        assert outcome(lambda text: whole(parse_json(text)), text) == expected, text
        refused += expected == "refused"
    assert 50 < refused < 200


async def test_a_long_conversion_lets_others_by_and_ends_with_its_request():
    has_begun, has_ended = Signal(), Signal()

    def endless():
        has_begun.set()
        try:
            while True:
                conversion.take_turns()
        finally:
            has_ended.set()

    long = asyncio.create_task(conversion.converted(2**30, endless))
    await has_begun.wait()
    assert await conversion.converted(2**30, lambda: "done") == "done"
    long.cancel()
    await has_ended.wait()


async def test_requests_get_the_same_answers_in_parts(monkeypatch):
    numbers = np.arange(24).reshape(2, 3, 4).tolist()
    rows = [{"a": row, "b": ["x,]", {"b64": "/w=="}]} for row in numbers]
    requests = [
        ("m:predict", {"instances": rows}),
        ("m:predict", {"inputs": {"a": numbers, "b": TEXTS}}),
        ("m:predict", {"inputs": {"a": [[1.5] * 9 + [float("nan")]], "b": []}}),
        ("m:predict", {"inputs": {"a": [[1] * 20, [1] * 21], "b": ""}}),
        ("m:predict", {"inputs": {"a": [[1] * 20, 1], "b": ""}}),
        ("m:predict", {"instances": [*rows, {"a": numbers[0]}]}),
        ("examples:regress", {"examples": [{"x": [1.0], "unused": [1] * 30}] * 5}),
    ]
    echo = model_of(lambda a, b: {"a": -a, "b": ops.identity(b)}, a="float32", b="string")
    async with serving({"m": echo, "examples": from_examples()}) as client:

        async def answers():
            given = [await client.post(json.dumps(body).encode(), to) for to, body in requests]
            return [repr(answer) if status == 200 else status for status, answer in given]

        expected = await answers()
        monkeypatch.setattr(large_json, "PART_BYTES", 16)
        monkeypatch.setattr(json_values, "_ELEMENTS_AT_ONCE", 5)
        assert await answers() == expected
    assert expected.count(400) == 3


async def test_parsed_examples_count_as_a_runs_memory():
    async with serving(from_examples(), max_run_bytes=2**24) as client:
        statuses = [
            (await client.post({"examples": [{"x": 1.0}] * count}, "m:regress"))[0]
            for count in (1000, 10_000)
        ]
    assert statuses == [200, 413]
