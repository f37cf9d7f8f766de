"""Long sweeps, of which a plain run takes a sample and `--long` the whole."""


def is_long(config):
    return config.getoption("long")


def sweep_seeds(metafunc, **counts):
    """For a module's `pytest_generate_tests`. Each count is a pair: the sample, and the whole."""
    for name, (sample, whole) in counts.items():
        if name in metafunc.fixturenames:
            metafunc.parametrize(name, range(whole if is_long(metafunc.config) else sample))


def depth_of_long_chain(config):
    """Either is far deeper than Python's stack."""
    return 100_000 if is_long(config) else 10_000
