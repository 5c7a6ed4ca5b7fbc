import pytest

from harness.io_threads import one_per_thread_count
from harness.ways import EveryWayBroker


@pytest.fixture(scope="session")
def _every_way():
    with one_per_thread_count(EveryWayBroker) as running:
        yield running


@pytest.fixture
def every_way(_every_way):
    """Started once: keep to unique() names, and change no settings."""
    running = _every_way()
    yield running
    running.close_clients()
