"""What a bridge has queued crosses as it was queued, and what cannot cross is counted."""

import sqlite3
from contextlib import closing

import pytest

from bridging import (ScriptedPeer, add_bridge, bridge_rule, connack, emptied, listen_to, payloads,
                      settle, status)
from harness import ROOT, V5, V311, Type, packets, wait_until
from harness.cable import Cable

FIRST = bridge_rule("data/#", "out", 2, localPrefix="here/", remotePrefix="there/")


def address(server):
    return f"{server.host}:{server.port}"


@pytest.mark.parametrize("restart", (False, True))
def test_what_was_queued_crosses_under_the_rule_that_queued_it(make_broker, free_port, restart):
    near, far = make_broker(anonymous=True), make_broker(anonymous=True)
    edits = {"filter": "other/#", "direction": "in", "localPrefix": "elsewhere/",
             "remotePrefix": "yonder/", "qos": 0}
    add_bridge(near, free_port(), FIRST, wait=False)
    writer, sent = near.connect(), []
    for field, value in edits.items():
        near.api.patch("bridges/peer", {"rules": [FIRST]})
        for qos in 1, 2:
            writer.publish(f"here/data/{field}", qos=qos)
            sent.append((f"there/data/{field}", qos))
        near.api.patch("bridges/peer", {"rules": [{**FIRST, field: value}]})
    near.api.patch("bridges/peer", {"rules": [bridge_rule("other/#", "in", 0, remotePrefix="x/")]})
    if restart:
        near.restart("brokerd", kill=True)

    reader = listen_to(far)
    near.api.patch("bridges/peer", {"address": address(far)})
    counters = emptied(near)
    assert [(message.topic, message.qos) for message in reader.drain()] == sent
    assert (counters["sent"], counters["dropped"]) == (len(sent), 0)


def test_a_queue_does_not_hide_the_retained_messages_of_a_new_rule(make_broker, free_port):
    near, far = make_broker(anonymous=True), make_broker(anonymous=True)
    add_bridge(near, free_port(), bridge_rule("old", "out"), wait=False)
    writer, reader = near.connect(), listen_to(far)
    for topic in "old", "new":
        writer.publish(topic, topic, 1, retain=True)
    near.api.patch("bridges/peer", {"address": address(far), "rules": [
        bridge_rule("old", "out"), bridge_rule("new", "out")]})
    assert payloads(reader.messages(2)) == [b"old", b"new"]
    assert emptied(near)["sent"] == 2


@pytest.mark.parametrize("direction, prefix", [("out", "remotePrefix"), ("in", "localPrefix")])
def test_retained_messages_cross_again_when_an_edit_renames_them(make_broker, direction, prefix):
    near, far = make_broker(anonymous=True), make_broker(anonymous=True)
    source, sink = (near, far) if direction == "out" else (far, near)
    source.connect().publish("door", "open", 1, retain=True)
    readers, marker = [listen_to(sink), listen_to(source, "marker")], bridge_rule("marker")
    add_bridge(near, far.port, marker, bridge_rule("door", direction, **{prefix: "a/"}))
    assert readers[0].message().topic == "a/door"
    for qos, topics in (2, ["b/door"]), (1, []):
        settle(*readers)
        connects = status(near)["counters"]["connects"]
        near.api.patch("bridges/peer", {"rules": [
            marker, bridge_rule("door", direction, qos, **{prefix: "b/"})]})
        wait_until(lambda: status(near)["counters"]["connects"] > connects, "a new connection")
        assert [m.topic for m in settle(*readers)[0] if not m.dup] == topics


@pytest.mark.parametrize("limit, announced", [(1000, 1000), (268_435_460, 268_435_455)])
def test_the_announced_packet_size_is_one_that_peers_take(make_broker, free_port, limit, announced):
    broker = make_broker(anonymous=True, settings={"maxPacketSize": limit})
    with ScriptedPeer(free_port()) as peer:
        add_bridge(broker, peer.port, wait=False)
        assert b"\x27" + announced.to_bytes(4, "big") in peer.accept(connack())


@pytest.mark.parametrize("prefix, crossing", [
    ("there/", ["there/queue/b", "there/queue/a"]), ("", ["queue/b", "queue/a", "work"])])
def test_a_queue_of_version_1_crosses_under_the_rules_that_it_starts_with(make_broker, free_port,
                                                                          prefix, crossing):
    """One of its messages is in flight, and one has outlived its rule."""
    near, far = make_broker(anonymous=True), make_broker(anonymous=True)
    add_bridge(near, free_port(), bridge_rule("queue/#", "out", remotePrefix=prefix), wait=False)
    near.stop("brokerd")
    for path in near.data_dir.glob("broker.db*"):
        path.unlink()
    with closing(sqlite3.connect(near.data_dir / "broker.db")) as db:
        db.executescript((ROOT / "tests/storage/version1.sql").read_text() + """
            INSERT INTO sessions VALUES(6, CAST('peer' AS BLOB), X'', X'', 2, 6, 0, 4294967295, 0);
            INSERT INTO subscriptions VALUES(80, CAST('queue/#' AS BLOB), X'', 6, 30, 0, 0);
            INSERT INTO deliveries VALUES (81, X'', 6, 67, 0, 9, 18), (82, X'', 6, 60, 0, 0, 17),
                                          (83, X'', 6, 62, 0, 0, 17);
            DELETE FROM wills;""")
    near.start("brokerd")
    assert status(near)["counters"]["dropped"] == 3 - len(crossing)
    near.api.patch("bridges/peer", {"rules": [bridge_rule("other", "in", remotePrefix="x/")]})
    near.restart("brokerd")

    reader = listen_to(far)
    near.api.patch("bridges/peer", {"address": address(far)})
    emptied(near)
    assert [message.topic for message in reader.drain()] == crossing


def test_a_topic_without_a_name_on_the_other_side_is_counted(open_broker, free_port):
    with ScriptedPeer(free_port()) as peer:
        add_bridge(open_broker, peer.port, bridge_rule(localPrefix="here/", remotePrefix="there/"),
                   wait=False)
        peer.accept(connack())
        peer.expect(Type.SUBSCRIBE)
        open_broker.connect().publish("here", qos=1)
        peer.sock.sendall(packets.publish(V5, "of/an/old/rule", qos=1, packet_id=1))
        peer.expect(Type.PUBACK)
        counters = status(open_broker)["counters"]
    assert (counters["sent"], counters["received"], counters["dropped"]) == (0, 0, 2)
    open_broker.wait_event(type="dropped", clientId="peer", reason="no_bridge_rule")


def test_a_message_that_has_crossed_too_many_brokers_is_counted(open_broker):
    bridge = open_broker.connect(user_properties=[("elx-broker", "0123456789abcdef")])
    path = ",".join(f"{number:016x}" for number in range(1, 70))
    assert bridge.publish("far", qos=1, user_properties=[("elx-path", path)]) == 0x97
    assert open_broker.stats()["drops"] == {"too_many_hops": 1}


def test_a_message_too_large_for_the_peer_does_not_count_as_sent(open_broker, free_port):
    with ScriptedPeer(free_port()) as peer:
        add_bridge(open_broker, peer.port, bridge_rule(direction="out"), wait=False)
        open_broker.connect().publish("data", bytes(200), qos=1)
        peer.accept(connack(maximum_packet_size=100))
        counters = emptied(open_broker)
    assert (counters["sent"], counters["dropped"]) == (0, 1)


@pytest.mark.parametrize("levels, cuts", [((2,), 0), ((1, 2, 2), 0), ((2,), 3)])
def test_a_qos_2_backlog_reaches_a_stock_mosquitto_in_3_1_1(open_broker, make_mosquitto, free_port,
                                                            levels, cuts):
    peer, sent = make_mosquitto(), [str(number).encode() for number in range(500)]
    add_bridge(open_broker, free_port(), bridge_rule(direction="out"), protocolVersion=V311,
               wait=False)
    writer, reader = open_broker.connect(), peer.connect()
    for number, payload in enumerate(sent):
        writer.publish("data", payload, levels[number % len(levels)])
    reader.subscribe("data")
    with Cable(free_port(), peer.port) as cable:
        cable.allowance = 0 if cuts else None
        open_broker.api.patch("bridges/peer", {"address": f"{peer.host}:{cable.port}"})
        for _ in range(cuts):
            cable.carry(1500)
            cable.cut()
        cable.allowance = None
        counters = emptied(open_broker)
    assert sorted(payloads(reader.drain())) == sorted(sent)
    assert (counters["sent"], counters["dropped"]) == (500, 0)


@pytest.mark.parametrize("overflow", ("dropOldest", "dropNewest"))
def test_qos_0_displaces_nothing_in_a_bridges_queue(make_broker, free_port, overflow):
    """The rule makes the chatter QoS 0, though it is published at 1."""
    broker = make_broker(anonymous=True,
                         settings={"maxQueuedMessages": 5, "queueOverflow": overflow})
    with ScriptedPeer(free_port()) as peer:
        add_bridge(broker, peer.port, bridge_rule("alarm", "out", 1), bridge_rule("#", "out", 0),
                   wait=False)
        peer.accept(connack(receive_maximum=1))
        wait_until(lambda: status(broker)["state"] == "connected", "the connection")
        writer = broker.connect()
        writer.publish("alarm", "0", 1)  # fills the window
        for number in range(1, 6):
            writer.publish_all([("alarm", str(number))] + [("chatter", "x")] * 10)
        for number in range(6):
            peer.acknowledge(message := peer.message())
            assert (message.topic, int(message.payload)) == ("alarm", number)
        assert emptied(broker)["dropped"] == 50
