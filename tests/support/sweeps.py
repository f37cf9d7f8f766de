"""Long sweeps, of which a plain run takes a sample and `--long` the whole.

A sample is always the same, so a failure repeats.
"""

LONG = False  # `conftest.py` sets it before any test is imported

_SEEDS = 3
_LONG_TABLE = 20  # cases


def sampled(items, count, turn=0):
    """`count` of the items, or with `--long` all. Successive turns go through all of them."""
    items = list(items)
    if LONG or count >= len(items):
        return items
    return [items[(turn * count + step) % len(items)] for step in range(count)]


def scaled(plain, long):
    """A size or a number of repeats."""
    return long if LONG else plain


def sampled_cases(cases):
    """The cases of one test that are run.

    A test that is marked `sample(count)` runs so many, spread over its table. Otherwise a parameter
    named `seed` takes its first few values, and a long table's rows take `optimize`'s in turn.
    """
    if mark := cases[0].get_closest_marker("sample"):
        # Steps of the golden ratio line up with no parameter's period.
        spread = sorted(range(len(cases)), key=lambda position: position * 0.618034 % 1)
        return [cases[position] for position in sampled(spread, *mark.args)]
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
