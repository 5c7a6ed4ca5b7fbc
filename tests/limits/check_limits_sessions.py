"""A flood of sessions that takes too long for the normal suite."""

import pytest

from harness import Refused
from pressure import MIB, subscribe_all


def test_ordinary_sessions_stop_near_the_quota_for_their_owner_alone(broker, pressure):
    broker.set(maxTotalQueuedBytes=64 * MIB)
    user, count = broker.add_user(), 0
    one_session = {"client_id": "same", "session_expiry": 60}
    with pressure(brokerd=400 * MIB, **one_session), pytest.raises(Refused):
        for count in range(10_000):
            with broker.connect(user=user, persistent=True) as client:
                subscribe_all(client, (f"{count}/{n}/".ljust(950, "x") for n in range(32)))
    assert 48 * MIB < count * 32 * 950 < 64 * MIB
    assert broker.connect(user=broker.add_user(), persistent=True).subscribe("other") == 0
