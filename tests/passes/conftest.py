import pytest


@pytest.fixture(autouse=True)
def _check_every_pass(checked_passes):
    pass
