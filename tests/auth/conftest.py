import pytest
from web_source import WebSource

from harness import Broker


@pytest.fixture(scope="module")
def _module_broker():
    with Broker() as running:
        yield running


@pytest.fixture
def module_broker(_module_broker):
    """One product for the tests of a file, with the default settings. Each test sets the source
    that it needs, and keeps to unique() names."""
    yield _module_broker
    _module_broker.close_clients()


@pytest.fixture
def service(free_port):
    with WebSource(free_port()) as running:
        yield running
