import pytest

from harness.ways import EveryWayBroker


@pytest.fixture(scope="session")
def _every_way():
    with EveryWayBroker() as running:
        yield running


@pytest.fixture
def every_way(_every_way):
    """Started once: keep to unique() names, and change no settings."""
    yield _every_way
    _every_way.close_clients()
