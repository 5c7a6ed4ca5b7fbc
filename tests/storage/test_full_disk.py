"""A store that cannot write refuses what it cannot keep, serves the rest, and recovers."""

import select

import pytest

from harness import V5, V311, Closed, Refused, Type, Will, packets, wait_until
from storage_tools import MIB, file_size_limit, payloads, retained


def test_a_failing_store_refuses_only_what_needs_it(open_broker):
    broker = open_broker
    stored = {version: broker.connect(version=version, persistent=True) for version in (V311, V5)}
    away = broker.connect("away", persistent=True)
    away.subscribe("queued", qos=1)
    away.disconnect()
    caught = broker.connect()

    with file_size_limit(broker, 1):
        caught.send(packets.publish(V5, "queued", "caught", qos=1))
        assert "broker.db" in broker.wait_event(reason="store_failing")["detail"]
        assert broker.stats()["store"]["failing"]

        for topic, options in [("queued", {}), ("r", {"retain": True}), ("$delayed/9/d", {})]:
            assert broker.connect().publish(topic, "refused", qos=1, **options) >= 0x80
            with pytest.raises(Closed):
                broker.connect(version=V311).publish(topic, "refused", qos=1, **options)
        for version, code in [(V311, 3), (V5, 0x88)]:
            with pytest.raises(Refused) as refusal:
                broker.connect(version=version, persistent=True)
            assert refusal.value.code == code
            assert stored[version].subscribe("more", qos=1) == 0x80

        reader = broker.connect()
        assert reader.subscribe("live/#", qos=1) == 1
        writer = broker.connect(version=V311, will=Will("live/will", "will"))
        writer.publish("live/t", "flows", qos=1)
        writer.drop()
        assert payloads(reader.messages(2)) == ["flows", "will"]
        assert not select.select([caught.transport], [], [], 0)[0]

    assert caught.expect(Type.PUBACK).code == 0
    broker.wait_event(reason="store_recovered")
    assert not broker.stats()["store"]["failing"]
    caught.publish("queued", "after", qos=1)
    broker.restart("brokerd", kill=True)
    assert payloads(broker.connect("away", persistent=True).drain()) == ["caught", "after"]
    assert retained(broker) == {}


@pytest.mark.parametrize("durability", ["crash", "power"])
def test_a_kill_on_a_disk_that_filled_up_loses_nothing_acknowledged(make_broker, durability):
    broker = make_broker(anonymous=True, programs=["brokerd"], settings={"durability": durability})
    writer, acknowledged = broker.connect(), {}

    def answered():
        return select.select([writer.transport], [], [], 0)[0]

    def failing():
        return "cannot be written" in broker.log() or "store_failing" in broker.log()

    with file_size_limit(broker, MIB):
        while not failing():
            topic, payload = f"r/{len(acknowledged)}", bytes([len(acknowledged) % 256]) * 50_000
            writer.send(packets.publish(V5, topic, payload, qos=1, retain=True))
            wait_until(lambda: answered() or failing(), "an answer or a failure")
            if answered() and writer.expect(Type.PUBACK).code < 0x80:
                acknowledged[topic] = payload
            assert len(acknowledged) < 100, "more was acknowledged than the files can hold"
        broker.restart(kill=True)
    assert len(acknowledged) > 10
    assert acknowledged.items() <= retained(broker).items()
