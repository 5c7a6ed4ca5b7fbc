"""Retained values agree after an outage, and what has not changed is not replayed."""

import re

import pytest

from bridging import (DEBUG, ScriptedPeer, add_bridge, bridge_rule, connack, emptied, listen_to,
                      payloads, settle, wait_compared, wait_retained, wait_state)
from harness import V5, V311, Packet, Type, wait_until
from harness.cable import Cable
from mock_peer import Link


@pytest.fixture
def rules():
    """Those of the pair's bridge; a test may give its own as a parameter."""
    return [bridge_rule()]


@pytest.fixture(params=["mosquitto 3.1.1", "mosquitto 5.0", "ours"])
def pair(request, make_broker, make_mosquitto, free_port, rules):
    ours = make_broker(anonymous=True)
    peer = make_broker(anonymous=True) if request.param == "ours" else make_mosquitto()
    with Cable(free_port(), peer.port) as cable:
        add_bridge(ours, cable.port, *rules,
                   protocolVersion=V311 if "3.1.1" in request.param else V5)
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
        there.ping()
        reader.drain()
        ours.restart("brokerd", kill=True)
    # What was published here is never deleted on a guess, so that one comes back.
    wait_retained({**values, "door": "open", "contested": "ours", "new there": "new"}, ours, peer)
    assert sorted((m.topic, m.payload) for m in settle(reader, listen_to(ours))[0]) == [
        ("cleared there", b"old"), ("contested", b"ours"), ("door", b"open")]


@pytest.mark.parametrize("version", (V311, V5))
def test_subscribing_anew_mistakes_no_queued_message_and_undoes_no_change(open_broker, free_port,
                                                                          make_mosquitto, version):
    peer = make_mosquitto("set_tcp_nodelay true")
    here, there = open_broker.connect(), peer.connect()
    with Cable(free_port(), peer.port) as cable:
        add_bridge(open_broker, cable.port, protocolVersion=version)
        here.publish("door", "shut", retain=True)
        there.publish("lamp", "off", 2, retain=True)
        wait_retained({"door": "shut", "lamp": "off"}, open_broker, peer)
        reader, remote = listen_to(open_broker), listen_to(peer)
        settle(reader, remote, qos=2)
        with cable.outage():
            wait_state(open_broker, "connecting")
            here.publish("door", "open", retain=True)
            assert reader.message().payload == b"open"
            for payload in "off", "on":
                there.publish("lamp", payload, 2, retain=True)
            open_broker.api.patch("bridges/peer", {"rules": [bridge_rule(), bridge_rule("$x")]})
        wait_retained({"door": "open", "lamp": "on"}, open_broker, peer)
        assert payloads(settle(reader, remote)[0]) == [b"off", b"on"]


def test_a_peer_that_is_down_is_not_taken_to_refuse_the_bridge_level(open_broker, free_port):
    with ScriptedPeer(free_port()) as peer:
        add_bridge(open_broker, peer.port, wait=False, protocolVersion=V311)
        for reply in connack(V311), b"", b"":
            assert b"MQTT\x84" in peer.accept(reply)


def test_a_deletion_crosses_after_a_crash(open_broker, make_mock, free_port):
    peer, writer = make_mock(), open_broker.connect()
    with Cable(free_port(), peer.port) as cable:
        add_bridge(open_broker, cable.port, bridge_rule("door", "out"))
        writer.publish("door", "shut", 1, retain=True)
        wait_retained({"door": "shut"}, peer)
        emptied(open_broker)
        with cable.outage():
            wait_state(open_broker, "connecting")
            writer.publish("door", "open", retain=True)
            writer.publish_all([("chatter", "")] * 1000)  # these use up ids, and leave no record
            writer.publish("door", "", retain=True)
            writer.ping()
            open_broker.connect("barrier", persistent=True)  # its CONNACK awaits the disk
            open_broker.restart("brokerd", kill=True)
        wait_retained({}, peer)


def test_a_deletion_is_found_amid_steady_traffic(open_broker, make_mock, free_port, monkeypatch):
    def after_a_message(link, *_):
        if link.is_bridge:
            peer.route(Packet(Type.PUBLISH, topic="chatter", qos=1), None)
        answer_ping(link)

    peer, answer_ping = make_mock(), Link.on_pingreq
    writer = peer.connect()
    for topic in "steady", "gone":
        writer.publish(topic, "old", 1, retain=True)
    with Cable(free_port(), peer.port) as cable:
        add_bridge(open_broker, cable.port, bridge_rule(direction="in"))
        wait_retained({"steady": "old", "gone": "old"}, open_broker)
        reader = open_broker.connect()
        reader.subscribe("gone", retain_handling=2)
        with cable.outage():
            wait_state(open_broker, "connecting")
            writer.publish("gone", "", retain=True)
            writer.ping()
            monkeypatch.setattr(Link, "on_pingreq", after_a_message)
        assert b"" in iter(lambda: reader.message().payload, None)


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


@pytest.mark.parametrize("limits, version", [
    ("max_queued_messages 20", V5), ("max_queued_messages 10\nmax_inflight_messages 2", V311),
], ids=["the replay", "the look-ups too"])
def test_a_replay_that_is_cut_short_deletes_nothing(make_broker, make_mosquitto, free_port, limits,
                                                    version):
    ours, peer = make_broker(anonymous=True, config=DEBUG), make_mosquitto(limits)
    values, writer = {f"door/{number}": "shut" for number in range(100)}, peer.connect()
    with Cable(free_port(), peer.port) as cable:
        add_bridge(ours, cable.port, bridge_rule(direction="in"), protocolVersion=version)
        wait_compared(ours)
        reader = listen_to(ours)
        for topic, payload in values.items():
            writer.publish(topic, payload, 2, retain=True)  # so that the cut repeats none
            reader.message()
        with cable.outage():
            wait_state(ours, "connecting")
            writer.publish("door/98", "open", retain=True)
            writer.publish("door/99", "", retain=True)
        assert sorted((m.topic, m.payload) for m in reader.messages(2)) == [
            ("door/98", b"open"), ("door/99", b"")]
        reader.expect_nothing()


@pytest.mark.parametrize("rewrites, rules", [
    ([{"action": "publish", "filter": "old/#", "regex": "^old/(.+)$", "destination": "door/$1"}],
     [bridge_rule(direction="in")]),
    ([], [bridge_rule("door/#", "in"),
          bridge_rule("#", "in", remotePrefix="old/", localPrefix="door/"),
          bridge_rule("lamp", "in")]),
], ids=["rewritten", "two branches in one"])
def test_nor_a_value_that_has_another_name_at_the_peer(make_broker, make_mosquitto, free_port,
                                                       rewrites, rules):
    ours = make_broker(anonymous=True, config=DEBUG)
    ours.api.put("rules/rewrite", rewrites)
    peer = make_mosquitto("max_queued_messages 20")
    writer = peer.connect()
    with Cable(free_port(), peer.port) as cable:
        add_bridge(ours, cable.port, *rules)
        wait_compared(ours)
        reader = listen_to(ours)
        for topic in ("lamp", *(f"old/{number}" for number in range(100))):
            writer.publish(topic, "shut", 2, retain=True)
            reader.message()
        with cable.outage():
            wait_state(ours, "connecting")
            writer.publish("lamp", "", retain=True)
        deletion = reader.message()  # the last to be looked up
        assert (deletion.topic, deletion.payload) == ("lamp", b"")
        wait_retained({f"door/{number}": "shut" for number in range(100)}, ours)


def test_a_rewrite_rule_that_comes_later_deletes_nothing(make_broker, make_mosquitto, free_port):
    ours, peer = make_broker(anonymous=True, config=DEBUG), make_mosquitto()
    writer = peer.connect()
    for topic in "door", "lamp":
        writer.publish(topic, "old", 1, retain=True)
    with Cable(free_port(), peer.port) as cable:
        add_bridge(ours, cable.port, bridge_rule(direction="in"))
        wait_compared(ours)
        wait_retained({"door": "old", "lamp": "old"}, ours)
        with cable.outage():
            wait_state(ours, "connecting")
            ours.api.put("rules/rewrite", [{"action": "publish", "filter": "door", "regex": "door",
                                            "destination": "hall"}])
            writer.publish("lamp", "", retain=True)  # its deletion shows that the look-ups are over
            writer.ping()
        wait_retained({"door": "old", "hall": "old"}, ours)


def test_a_refused_look_up_deletes_nothing_under_a_later_rule(make_broker, make_mock, free_port,
                                                              monkeypatch):
    def refuse_look_ups_in_the_east(link, flags, fields):
        if re.search(rb"east/door/\d", fields.rest):
            link.answer_list(Type.SUBACK, fields.number(), b"\x80")
        else:
            subscribe(link, flags, fields)

    ours, peer = make_broker(anonymous=True, config=DEBUG), make_mock(replays_to_wildcards=False)
    subscribe, writer = Link.on_subscribe, peer.connect()
    monkeypatch.setattr(Link, "on_subscribe", refuse_look_ups_in_the_east)
    doors = [f"door/{number}" for number in range(40)]  # more than are looked up at once
    with Cable(free_port(), peer.port) as cable:
        add_bridge(ours, cable.port, *(bridge_rule("door/#", "in", remotePrefix=prefix)
                                       for prefix in ("east/", "west/")),
                   bridge_rule("lamp/#", "in"))
        wait_compared(ours)
        for topic in (*(f"east/{door}" for door in doors), "lamp/1"):
            writer.publish(topic, "old", 1, retain=True)
        wait_retained(dict.fromkeys((*doors, "lamp/1"), "old"), ours)
        with cable.outage():
            wait_state(ours, "connecting")
            writer.publish("lamp/1", "", retain=True)
            writer.ping()
        wait_retained(dict.fromkeys(doors, "old"), ours)


def test_a_deletion_is_found_where_two_rules_share_a_branch(make_broker, make_mosquitto, free_port):
    ours, peer = make_broker(anonymous=True, config=DEBUG), make_mosquitto()
    writer = peer.connect()
    for topic in "east/door", "west/lamp", "west/fan":
        writer.publish(topic, "on", retain=True)
    writer.ping()
    with Cable(free_port(), peer.port) as cable:
        add_bridge(ours, cable.port, *(bridge_rule("#", "in", remotePrefix=prefix)
                                       for prefix in ("east/", "west/")))
        wait_compared(ours)
        wait_retained({"door": "on", "lamp": "on", "fan": "on"}, ours)
        with cable.outage():
            wait_state(ours, "connecting")
            for topic in "east/door", "west/lamp":
                writer.publish(topic, "", retain=True)
            writer.ping()
        wait_retained({"fan": "on"}, ours)


def test_another_peer_is_given_the_values_of_the_first(open_broker, make_mosquitto):
    first, second = make_mosquitto(), make_mosquitto()
    first.connect().publish("door", "shut", 1, retain=True)
    add_bridge(open_broker, first.port)
    wait_retained({"door": "shut"}, open_broker)
    open_broker.api.patch("bridges/peer", {"address": f"{second.host}:{second.port}"})
    wait_retained({"door": "shut"}, second, open_broker)


@pytest.mark.parametrize("change", ["QoS 0", "QoS 1", "deletion", "overflow", "crash",
                                    "overflow and crash", "deletion and overflow"])
def test_what_is_left_of_a_fetch_undoes_no_change_of_ours(pair, change):
    ours, peer, cable = pair
    here = ours.connect()
    values = {f"door/{number}": "x" * 10_000 for number in range(40)}
    for topic, old in values.items():
        here.publish(topic, old, 1, retain=True)
    wait_retained(values, ours, peer)
    emptied(ours)
    with cable.outage():
        wait_state(ours, "connecting")
        cable.allowance = 100_000
    wait_until(lambda: cable.allowance == 0, "a part of the fetch")
    new = "" if "deletion" in change else "open"
    with cable.outage():
        wait_state(ours, "connecting")
        cable.allowance = None
        if "overflow" in change:
            ours.set(maxQueuedMessages=4)
        for topic in values:
            here.publish(topic, new, int(change == "QoS 1" or "overflow" in change), retain=True)
        here.publish("stored", "by now", 1, retain=True)
        if "crash" in change:
            ours.restart("brokerd", kill=True)
        reader = ours.connect()
        reader.subscribe("door/#", qos=0)
        reader.drain()
    wait_state(ours, "connected")
    expected = {"stored": "by now", **dict.fromkeys(values if new else (), new)}
    wait_retained(expected, peer)
    wait_retained(expected, ours, peer)
    last_heard = {}

    def is_up_to_date():
        last_heard.update((message.topic, message.payload.decode()) for message in reader.drain())
        return set(last_heard.values()) <= {new}

    wait_until(is_up_to_date, "subscribers to have heard the new values last")


@pytest.mark.parametrize("new, rewrites, rules", [
    ("ours", [], [bridge_rule()]),
    ("", [], [bridge_rule()]),
    ("ours", [{"action": "publish", "filter": "in/#", "regex": "^in/(.+)$", "destination": "$1"}],
     [bridge_rule("door", "out"), bridge_rule("door", "in", localPrefix="in/")]),
], ids=["value", "deletion", "rewritten"])
def test_subscribers_last_hear_the_value_that_stays(pair, new, rewrites):
    ours, peer, cable = pair
    ours.api.put("rules/rewrite", rewrites)
    here, there = ours.connect(), peer.connect()
    here.publish("door", "old", 1, retain=True)
    wait_retained({"door": "old"}, ours, peer)
    emptied(ours)
    with cable.outage():
        wait_state(ours, "connecting")
        here.publish("door", new, retain=True)
        here.ping()
        there.publish("door", "theirs", 1, retain=True)
        reader = listen_to(ours, "door")
        reader.drain()
    while reader.message().payload != b"theirs":
        pass
    again = reader.message()
    assert (again.payload.decode(), again.qos) == (new, 1)
    wait_retained({"door": new} if new else {}, ours, peer)


def test_values_that_are_only_on_disk_are_compared(make_broker, make_mosquitto, free_port):
    ours = make_broker(anonymous=True, config=DEBUG)
    peer = make_mosquitto("max_queued_messages 0")
    ours.set(maxMemoryBytes=48 << 20)
    with Cable(free_port(), peer.port) as cable:
        add_bridge(ours, cable.port, bridge_rule(qos=1))
        wait_compared(ours)
        writer = ours.connect()
        for number in range(60):
            writer.publish(f"photo/{number}", "x" * 100_000, 1, retain=True)
        emptied(ours)
        reader, remote = ours.connect(), peer.connect()
        reader.subscribe("#", retain_handling=2)
        with cable.outage():
            wait_state(ours, "connecting")
            remote.publish("photo/0", "y" * 100_000, retain=True)
        changed = reader.message()
        assert (changed.topic, changed.payload[:1]) == ("photo/0", b"y")
        remote.publish("end", "of the replay", 1)
        assert reader.message().topic == "end"


def test_a_look_up_doubles_no_live_message(open_broker, make_mosquitto, free_port):
    peer = make_mosquitto("set_tcp_nodelay true\nlog_type all")
    writer = peer.connect()
    writer.publish("command", "old", 1, retain=True)
    with Cable(free_port(), peer.port) as cable:
        add_bridge(open_broker, cable.port, bridge_rule(direction="in"), protocolVersion=V5)
        reader = listen_to(open_broker)
        assert reader.message().payload == b"old"
        wait_until(lambda: "Received PUBACK" in peer.log(), "the acknowledgement")
        with cable.outage():
            wait_state(open_broker, "connecting")
            writer.publish("command", "", retain=True)
        wait_until(lambda: "command (QoS" in peer.log(), "the look-up")
        sent = [str(number).encode() for number in range(10)]
        for payload in sent:
            writer.publish("command", payload, 2)
        # The deletion comes when the look-up has ended.
        assert sorted(m.payload for m in reader.messages(11)) == [b"", *sent]
