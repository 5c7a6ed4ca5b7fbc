"""Wills of the clients that a restart or a pause cut off."""

import os
import signal
import time

import pytest

from harness import V311, Type, Will, packets
from storage_tools import let_pass, retained

both_ways = pytest.mark.parametrize("kill", [False, True], ids=["stop", "kill"])


def device(broker, name, topic=None, **options):
    will = Will(topic or f"status/{name}", "offline", qos=1, retain=True)
    client = broker.connect(name, will=will, **options)
    client.publish(will.topic, "online", qos=1, retain=True)
    return client


def watch(broker, **options):
    watcher = broker.connect("watcher", persistent=True, **options)
    watcher.subscribe("status/#", 1, retain_handling=2)
    return watcher


@both_ways
def test_only_the_wills_of_those_who_stay_away_are_published(make_broker, kill):
    broker = make_broker(anonymous=True, programs=["brokerd"], settings={"willGraceSeconds": 2})
    device(broker, "back", version=V311)
    device(broker, "resumed", persistent=True)
    device(broker, "gone")
    watch(broker).disconnect()
    (broker.kill if kill else broker.stop)()
    started = time.monotonic()
    broker.start()

    broker.connect("back", version=V311)
    broker.connect("resumed", persistent=True)
    watcher = broker.connect("watcher", persistent=True)
    assert watcher.message().topic == "status/gone"
    assert time.monotonic() - started >= 2
    watcher.expect_nothing()
    assert retained(broker) == {"status/back": b"online", "status/resumed": b"online",
                                "status/gone": b"offline"}


def test_a_waiting_will_outlives_another_crash(make_broker):
    broker = make_broker(anonymous=True, settings={"willGraceSeconds": 600})
    device(broker, "gone")
    watch(broker).disconnect()
    broker.restart("brokerd", kill=True)
    assert retained(broker) == {"status/gone": b"online"}
    broker.set(willGraceSeconds=0)
    broker.restart("brokerd", kill=True)
    assert [m.payload for m in broker.connect("watcher", persistent=True).drain()] == [b"offline"]


def test_a_waiting_will_leaves_a_newer_retained_value_alone(make_broker):
    broker = make_broker(anonymous=True, settings={"willGraceSeconds": 2})
    device(broker, "old-id", "status/lamp")
    broker.restart("brokerd", kill=True)
    device(broker, "new-id", "status/lamp")
    broker.wait_event(clientId="old-id", type="dropped", reason="will_superseded")
    assert retained(broker) == {"status/lamp": b"online"}


def test_another_owner_under_the_same_client_id_does_not_cancel_it(make_broker):
    broker = make_broker(settings={"willGraceSeconds": 600})
    first, second = broker.add_user(), broker.add_user()
    device(broker, "lamp", user=first)
    broker.restart("brokerd", kill=True)
    watcher = watch(broker, user=second)
    broker.connect("lamp", user=second)
    assert watcher.message().payload == b"offline"


def test_a_pause_of_the_process_expires_no_client_that_kept_pinging(make_broker):
    broker = make_broker(anonymous=True, programs=["brokerd"])
    clients = [device(broker, f"d{number}", keep_alive=2) for number in range(3)]
    for client in clients:
        client.ping()
    os.kill(broker.pid(), signal.SIGSTOP)
    try:
        let_pass(3.2, time.time())
        for client in clients:
            client.send(packets.frame(Type.PINGREQ))
    finally:
        os.kill(broker.pid(), signal.SIGCONT)
    for client in clients:
        client.expect(Type.PINGRESP)
    assert set(retained(broker).values()) == {b"online"}
