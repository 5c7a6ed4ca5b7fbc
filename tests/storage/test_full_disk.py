"""A store that cannot write refuses what it cannot keep, serves the rest, and recovers."""

import pytest

from harness import V5, V311, Closed, Refused, Type, Will, packets
from storage_tools import (MIB, file_size_limit, make_room, payloads, retained,
                           start_without_room)


def test_a_failing_store_refuses_only_what_needs_it(open_broker):
    broker = open_broker
    stored = {version: broker.connect(version=version, persistent=True) for version in (V311, V5)}
    away = broker.connect("away", persistent=True)
    away.subscribe("queued", qos=1)
    away.disconnect()
    caught = broker.connect()

    with file_size_limit(broker, 1):
        assert caught.publish("queued", "caught", qos=1) >= 0x80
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

    broker.wait_event(reason="store_recovered")
    assert not broker.stats()["store"]["failing"]
    caught.publish("queued", "after", qos=1)
    broker.restart("brokerd", kill=True)
    # The one that met the failure was already on its way, and only its promise was taken back.
    assert payloads(broker.connect("away", persistent=True).drain()) == ["caught", "after"]
    assert retained(broker) == {}


@pytest.mark.parametrize("durability", ["crash", "power"])
def test_a_kill_on_a_disk_that_filled_up_loses_nothing_acknowledged(make_broker, durability):
    broker = make_broker(anonymous=True, programs=["brokerd"], settings={"durability": durability})
    writer, acknowledged = broker.connect(), {}

    with file_size_limit(broker, MIB):
        for number in range(100):
            topic, payload = f"r/{number}", bytes([number]) * 50_000
            if writer.publish(topic, payload, qos=1, retain=True) < 0x80:
                acknowledged[topic] = payload
        broker.restart(kill=True)
    assert 10 < len(acknowledged) < 50
    assert acknowledged.items() <= retained(broker).items()


@pytest.mark.parametrize("version", [V311, V5])
def test_qos_2_stays_exactly_once_through_a_failure(open_broker, version):
    broker = open_broker
    reader = broker.connect("reader", persistent=True)
    reader.subscribe("t", qos=2)
    writer = broker.connect("writer", version=version, persistent=True)
    with file_size_limit(broker, 1), pytest.raises(Closed):
        writer.publish("t", "first", qos=2)
    broker.wait_event(reason="store_recovered")

    writer = broker.connect("writer", version=version, persistent=True)
    writer.publish("t", "first", qos=2, dup=True)
    writer.publish("t", "second", qos=2)
    assert payloads(broker.connect("reader", persistent=True).drain()) == ["first", "second"]


@pytest.mark.parametrize("version", [V311, V5])
def test_pings_are_answered_while_qos_2_waits_for_the_store(open_broker, version):
    broker = open_broker
    reader = broker.connect("reader", version=version, persistent=True)
    reader.subscribe("t", qos=2)
    reader.disconnect()
    broker.connect().publish("t", "queued", qos=2)
    with file_size_limit(broker, 1):
        assert broker.connect().publish("r", "fails", qos=1, retain=True) >= 0x80
        reader = broker.connect("reader", version=version, persistent=True)
        for _ in range(2):
            reader.send(packets.PINGREQ)
            assert reader.receive().type == Type.PINGRESP
    assert payloads([reader.message()]) == ["queued"]
    reader.expect_nothing()


def test_a_logout_on_a_full_disk_is_not_undone_by_a_restart(broker):
    login = broker.login()
    with file_size_limit(broker, 1, "adminsrv"):
        assert login.request("POST", "logout").status == 204
    broker.restart("adminsrv")
    assert login.request("GET", "users").status == 401


@pytest.mark.parametrize("end", ["stop", "kill"])
def test_both_daemons_start_on_a_full_disk(open_broker, end):
    broker = open_broker
    user = broker.add_user()
    broker.connect().publish("r", "kept", qos=1, retain=True)
    getattr(broker, end)()
    start_without_room(broker)

    assert retained(broker) == {"r": b"kept"}
    assert broker.connect(user=user).publish("r", "refused", qos=1, retain=True) >= 0x80
    assert broker.events(reason="user_created")
    assert broker.login().get("users")["total"] == 1

    make_room(broker)
    assert broker.connect().publish("r", "later", qos=1, retain=True) < 0x80
    broker.wait_event(reason="store_recovered")
    assert broker.api.request("GET", "backup").status == 200
    broker.restart(kill=True)
    assert retained(broker) == {"r": b"later"}


def test_a_first_start_on_a_full_disk_serves(make_broker):
    broker = make_broker(anonymous=True, start=False)
    start_without_room(broker)
    reader = broker.connect()
    reader.subscribe("t")
    reader.publish("t", "flows")
    assert payloads(reader.messages(1)) == ["flows"]

    broker.wait_log("store_failing")
    make_room(broker)
    broker.connect().publish("r", "kept", qos=1, retain=True)
    broker.wait_event(reason="store_recovered")
    broker.restart(kill=True)
    assert retained(broker) == {"r": b"kept"}
