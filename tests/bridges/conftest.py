from contextlib import ExitStack

import pytest

from mock_peer import MockPeer, Ways


@pytest.fixture
def make_mock():
    """Takes Ways, or their fields, and starts a MockPeer."""
    with ExitStack() as stack:
        yield lambda ways=None, **fields: stack.enter_context(MockPeer(ways or Ways(**fields)))
