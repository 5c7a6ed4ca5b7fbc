"""Retained values agree after an outage, and what has not changed is not replayed."""

import pytest

from bridging import (Cable, add_bridge, bridge_rule, listen_to, settle, wait_retained,
                      wait_state)
from harness import V5, V311


@pytest.fixture(params=["mosquitto 3.1.1", "mosquitto 5.0", "ours"])
def pair(request, make_broker, make_mosquitto, free_port):
    ours = make_broker(anonymous=True)
    peer = make_broker(anonymous=True) if request.param == "ours" else make_mosquitto()
    with Cable(free_port(), peer.port) as cable:
        add_bridge(ours, cable.port, protocolVersion=V311 if "3.1.1" in request.param else V5)
        yield ours, peer, cable


def test_changes_on_both_sides_and_a_crash(pair):
    ours, peer, cable = pair
    here, there = ours.connect(), peer.connect()
    values = dict.fromkeys(("steady", "door", "cleared there", "contested"), "old")
    for topic in values:
        here.publish(topic, "old", retain=True)
    wait_retained(values, ours, peer)
    reader = listen_to(peer)
    settle(listen_to(ours), reader)
    with cable.outage():
        wait_state(ours, "connecting")
        for payload in "ajar", "open":
            here.publish("door", payload, retain=True)
        here.publish("contested", "ours", 1, retain=True)
        there.publish("contested", "theirs", 1, retain=True)
        there.publish("cleared there", "", retain=True)
        there.publish("new there", "new", retain=True)
        reader.drain()
        ours.restart("brokerd", kill=True)
    # What was published here is never deleted on a guess, so that one comes back.
    wait_retained({**values, "door": "open", "contested": "ours", "new there": "new"}, ours, peer)
    assert sorted((m.topic, m.payload) for m in settle(reader, listen_to(ours))[0]) == [
        ("cleared there", b"old"), ("contested", b"ours"), ("door", b"open")]


def test_a_value_that_was_lost_on_the_way_crosses_again(make_broker, free_port):
    ours, peer = make_broker(anonymous=True), make_broker(anonymous=True)
    with Cable(free_port(), peer.port) as cable:
        add_bridge(ours, cable.port, bridge_rule(direction="out"))
        cable.allowance = 0
        ours.connect().publish("door", "open", retain=True)
        wait_retained({"door": "open"}, ours)
        cable.cut()
        cable.allowance = None
        wait_retained({"door": "open"}, peer)


def test_a_value_that_a_full_queue_has_lost_crosses_all_the_same(make_broker, free_port):
    ours = make_broker(anonymous=True, settings={"maxQueuedMessages": 5})
    peer = make_broker(anonymous=True)
    with Cable(free_port(), peer.port) as cable:
        add_bridge(ours, cable.port, bridge_rule(direction="out"))
        with cable.outage():
            wait_state(ours, "connecting")
            values = {f"door/{number}": "open" for number in range(20)}
            ours.connect().publish_all(values.items(), retain=True)
        wait_retained(values, peer)


def test_a_replay_that_is_cut_short_deletes_nothing(open_broker, make_mosquitto, free_port):
    peer = make_mosquitto("max_queued_messages 20")
    values, writer = {f"door/{number}": "shut" for number in range(100)}, peer.connect()
    with Cable(free_port(), peer.port) as cable:
        add_bridge(open_broker, cable.port, bridge_rule(direction="in"))
        reader = listen_to(open_broker)
        for topic, payload in values.items():
            writer.publish(topic, payload, 1, retain=True)
            reader.message()
        with cable.outage():
            wait_state(open_broker, "connecting")
            writer.publish("door/98", "open", retain=True)
            writer.publish("door/99", "", retain=True)
        assert sorted((m.topic, m.payload) for m in reader.messages(2)) == [
            ("door/98", b"open"), ("door/99", b"")]
        reader.expect_nothing()
