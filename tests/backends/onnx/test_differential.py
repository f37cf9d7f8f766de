"""Seeded hits and near misses of the optimisers' patterns, against the reference."""

import itertools

import pytest

from asyncgraph.backends.onnx import loaded_region
from tests.support.onnx.families import FAMILIES, FUSED
from tests.support.onnx.networks import network
from tests.support.onnx.subjects import Subject
from tests.support.sweeps import sampled

pytestmark = pytest.mark.one_loop


def name_of(value):
    return getattr(value, "__name__", value)


async def check(subject, caplog):
    backend = await subject.check()
    # A kernel that cannot broadcast fails if an unknown size is 1, and NumPy takes over.
    assert subject.hides_a_broadcast or "ONNXRuntimeError" not in caplog.text
    return backend


@pytest.mark.parametrize("family", FAMILIES, ids=name_of)
@pytest.mark.parametrize("seed", sampled(range(400), 6))
@pytest.mark.sample(60)
async def test_it_gives_what_the_reference_does(family, seed, caplog):
    await check(Subject(family, seed), caplog)


@pytest.mark.parametrize("layout", ["blocked", "plain"])
@pytest.mark.parametrize("network_seed", sampled(range(1000), 15))
async def test_a_network_gives_what_the_reference_does(layout, network_seed, caplog, monkeypatch):
    if layout == "plain":
        monkeypatch.setattr(loaded_region, "block_size", lambda: 1)
    backend = await check(Subject(network, network_seed), caplog)
    assert layout == "blocked" or "ReorderOutput" not in backend.kernels


@pytest.mark.parametrize(("family", "kernel"), FUSED.items(), ids=name_of)
async def test_hits_are_fused(family, kernel):
    subjects = (Subject(family, seed) for seed in itertools.count(1000))
    for subject in itertools.islice((each for each in subjects if each.is_hit), 6):
        backend = await subject.check()
        assert backend.ran_all
        assert backend.kernels.count(kernel) == 1


@pytest.mark.parametrize("family", [*FAMILIES, network], ids=name_of)
async def test_the_comparisons_are_not_of_numpy_with_itself(family):
    backends = [await Subject(family, seed).check() for seed in range(2000, 2004)]
    assert sum(each.ran_all for each in backends) >= 2
