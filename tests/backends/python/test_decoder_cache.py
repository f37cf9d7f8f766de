"""A decoder's cache, which generated code updates in place wherever nothing could tell."""

import numpy as np
import pytest

import asyncgraph as ag
from asyncgraph import ops
from tests.ops.cases import sample

pytestmark = pytest.mark.one_loop

LENGTH = 6


def written(cache, row, position):
    return ops.xla_dynamic_update_slice(cache, row, ops.pack([position, 0]))


def read(cache):
    return ops.tanh(ops.reduce_sum(cache, [0], keep_dims=True) + 0.5)


def plain(i, cache, other):
    return written(cache, read(cache), i), other


def appended_and_cut(i, cache, other):
    """As transformers' decoders do it, for keys and values that are stacked."""
    halves = ops.unpack(ops.reshape(cache, [2, LENGTH // 2, -1]), num=2)
    whole = ops.pack([ops.concat([half, read(half)], 0) for half in halves])
    updated = ops.xla_dynamic_update_slice(whole[:, :-1], whole[:, -1:], ops.pack([0, i, 0]))
    return ops.reshape(updated, [LENGTH, -1]), other


def appended(i, cache, other):
    whole = ops.concat([cache, read(cache)], 0)
    return written(whole[:-1], whole[-1:] + read(whole), i), other


def old_value_is_read_later(i, cache, other):
    updated = written(cache, read(cache), i)
    return updated, other + (updated - cache)


def view_is_read_later(i, cache, other):
    flipped = cache[::-1]
    updated = written(cache, read(flipped), i)
    return updated, other + (updated - flipped)


def old_value_is_carried(i, cache, other):
    return written(cache, read(other), i), cache


def new_value_is_carried_twice(i, cache, other):
    updated = written(cache, read(other), i)
    return updated, updated[::-1]


def only_some_turns(i, cache, other):
    return ops.cond(i > 1, lambda: written(cache, read(other), i), lambda: other), other


def read_by_an_inner_loop(i, cache, other):
    updated = written(cache, read(cache), i)
    _, total = ops.while_loop(lambda j, t: j < 2, lambda j, t: (j + 1, t + cache), [0, updated])
    return updated, other + total


BODIES = {
    plain: True,
    appended: True,
    appended_and_cut: False,
    old_value_is_read_later: False,
    view_is_read_later: False,
    old_value_is_carried: False,
    new_value_is_carried_twice: False,
    only_some_turns: False,
    read_by_an_inner_loop: False,
}


@pytest.mark.parametrize("width", [3, 20_000], ids=["numpy", "heavy"])
@pytest.mark.parametrize("body", BODIES, ids=lambda body: body.__name__)
async def test_it_gives_what_copying_would(body, width):
    with ag.Graph() as graph:
        x = ops.placeholder("float32", [LENGTH, width])
        first = -x
        _, *results = ops.while_loop(
            lambda i, *_: i < LENGTH, lambda i, *rest: (i + 1, *body(i, *rest)), [0, first, first]
        )
    fetches, feeds = [first, *results], {x: sample((LENGTH, width))}
    async with ag.Session(graph) as session, ag.Session(graph, optimize=False) as reference:
        pairs = zip(
            await session.run(fetches, feeds), await reference.run(fetches, feeds), strict=True
        )
        source = await session.source(fetches, [x])
    for got, want in pairs:
        np.testing.assert_allclose(got, want, 1e-4, 1e-4)
    assert (".copy()" in source) == BODIES[body]


async def test_stacked_keys_and_values_are_updated_in_place():
    def body(i, cache):
        whole = ops.pack([ops.concat([half, read(half)], 0) for half in ops.unpack(cache, num=2)])
        return i + 1, ops.xla_dynamic_update_slice(
            whole[:, :-1], whole[:, -1:], ops.pack([0, i, 0])
        )

    with ag.Graph() as graph:
        x = ops.placeholder("float32", [2, LENGTH, 3])
        _, y = ops.while_loop(lambda i, _: i < LENGTH, body, [0, x])
    want = sample((2, LENGTH, 3))
    feeds = {x: want.copy()}
    for step in range(LENGTH):
        want[:, step] = np.tanh(want.sum(axis=1) + 0.5)
    async with ag.Session(graph) as session:
        np.testing.assert_allclose(await session.run(y, feeds), want, 1e-5, 1e-5)
        assert ".copy()" in await session.source(y, [x])


@pytest.mark.parametrize("step", [1.0, 0.0])
async def test_a_state_that_changes_in_place_is_not_taken_to_repeat(step):
    """It is wide enough for each turn to be watched."""

    def body(cache):
        return [ops.xla_dynamic_update_slice(cache, cache[:1] + step, [0])]

    with ag.Graph() as graph:
        x = ops.placeholder("float32", [1_000_000])
        (y,) = ops.while_loop(lambda cache: cache[0] < 20.0, body, [x])
    async with ag.Session(graph) as session:
        assert ".copy()" in await session.source(y, [x])
        run = session.run(y, {x: np.zeros(1_000_000, np.float32)}, timeout=60)
        if step:
            assert (await run)[:2].tolist() == [20, 0]
        else:
            with pytest.raises(ag.errors.InfiniteLoopError):
                await run


@pytest.mark.parametrize(
    "span",
    [
        slice(None, 2),
        slice(2, None),
        slice(-3, None),
        slice(None, -3),
        slice(1, None),
        slice(None, -2),
        slice(2, 5, 2),
        slice(0, 0),
    ],
    ids=str,
)
@pytest.mark.parametrize("axis", [0, 1])
async def test_a_slice_of_a_concat_is_right_whether_or_not_it_is_a_part(span, axis):
    with ag.Graph() as graph:
        a, b = ops.placeholder("float32", [2, 5]), ops.placeholder("float32", [3, 5])
        y = ops.concat([a, b], 0)[(slice(None),) * axis + (span,)]
    feeds = {a: sample((2, 5)), b: sample((3, 5))}
    async with ag.Session(graph) as session:
        got = await session.run(y, feeds)
    assert (
        got.tolist()
        == np.concatenate(list(feeds.values()))[(slice(None),) * axis + (span,)].tolist()
    )
