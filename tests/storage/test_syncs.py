"""The disk is synced for what an acknowledgement waits on, and not for the rest."""

import pytest

from harness.slow_sync import SlowSync


@pytest.mark.parametrize("settings", [{}, {"durability": "power"}])
def test_only_acknowledgements_cause_syncs(make_broker, settings):
    broker = make_broker(anonymous=True, programs=["brokerd"], settings=settings, start=False)
    disk = SlowSync(broker, 0)
    broker.start()
    client = broker.connect()
    client.subscribe("#")

    def syncs_for(qos):
        before = disk.syncs()
        for number in range(20):
            client.publish("r", str(number), qos=qos, retain=True)
            client.message()
        return disk.syncs() - before

    assert syncs_for(qos=1) >= 20
    assert syncs_for(qos=0) == 0
