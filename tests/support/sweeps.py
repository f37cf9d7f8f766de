"""Long sweeps, of which a plain run takes a sample and `--long` the whole.

A sample is always the same, so a failure repeats.
"""

LONG = False  # `conftest.py` sets it before any test is imported

_SEEDS = 6
_LONG_TABLE = 80  # cases


def sampled(items, count, turn=0):
    """`count` of the items, or with `--long` all. Successive turns go through all of them."""
    items = list(items)
    if LONG or count >= len(items):
        return items
    return [items[(turn * count + step) % len(items)] for step in range(count)]


def sampled_cases(cases):
    """The cases of one test that are run, by two rules that need no word in the test.

    A parameter named `seed` takes its first few values. In a long table, the rows take the values
    of `optimize` in turn.
    """
    fused, unfused = (
        [case for case in cases if _parameter(case, "optimize") is on] for on in (True, False)
    )
    if 2 * len(fused) == 2 * len(unfused) == len(cases) >= _LONG_TABLE:
        pairs = enumerate(zip(fused, unfused, strict=True))
        cases = [case for turn, pair in pairs for case in sampled(pair, 1, turn)]
    seeds = sampled(dict.fromkeys(_parameter(case, "seed") for case in cases), _SEEDS)
    return [case for case in cases if _parameter(case, "seed") in seeds]


def _parameter(case, name):
    return case.callspec.params.get(name) if hasattr(case, "callspec") else None


def is_long(config):
    return config.getoption("long")


def sweep_seeds(metafunc, **counts):
    """For a module's `pytest_generate_tests`. Each count is a pair: the sample, and the whole."""
    for name, (sample, whole) in counts.items():
        if name in metafunc.fixturenames:
            metafunc.parametrize(name, sampled(range(whole), sample))


def depth_of_long_chain(config):
    """Either is far deeper than Python's stack."""
    return 100_000 if is_long(config) else 10_000
