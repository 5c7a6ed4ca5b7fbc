import pytest

from harness import Broker
from harness.web_target import WebTarget


@pytest.fixture(scope="module")
def _module_broker():
    with Broker(anonymous=True) as running:
        yield running


@pytest.fixture
def hub(_module_broker):
    """One product for the tests of a file. Each test's sinks are deleted after it."""
    yield _module_broker
    _module_broker.close_clients()
    for sink in _module_broker.api.items("sinks"):
        _module_broker.api.delete(f"sinks/{sink['name']}")


@pytest.fixture
def web(free_port):
    with WebTarget(free_port()) as running:
        yield running
