"""Peers with limits, and peers that misbehave."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from bridging import (ScriptedPeer, add_bridge, bridge_rule, connack, emptied, status, wait_error,
                      wait_state)
from harness import V5, V311, Type, packets

OUT = bridge_rule(direction="out")


@pytest.fixture
def peer(free_port):
    with ScriptedPeer(free_port()) as listening:
        yield listening


def test_the_peers_limits_are_honoured(open_broker, peer):
    add_bridge(open_broker, peer.port, OUT, wait=False)
    peer.accept(connack(receive_maximum=2, maximum_qos=1, retain_available=0,
                        maximum_packet_size=100, server_keep_alive=1))
    writer = open_broker.connect()
    for payload in "first", "x" * 100, "second", "third":
        writer.publish("data", payload, qos=2, retain=True)

    first, second = peer.message(), peer.message()
    assert [(m.payload, m.qos, m.retain) for m in (first, second)] == [(b"first", 1, False),
                                                                       (b"second", 1, False)]
    peer.expect(Type.PINGREQ)  # and not the third message
    peer.sock.sendall(packets.frame(Type.PINGRESP))
    peer.acknowledge(first)
    assert peer.message().payload == b"third"
    assert status(open_broker)["counters"]["dropped"] == 1


def test_a_silent_peer_is_given_up(open_broker, peer):
    add_bridge(open_broker, peer.port, OUT, wait=False, keepAlive=1)
    peer.accept(connack())
    wait_error(open_broker, "peer stopped answering")


def test_rubbish_costs_only_the_connection(open_broker, free_port):
    rubbish = [
        b"HTTP/1.1 400 Bad Request\r\n\r\n" + bytes(100),
        connack() + connack(),
        connack() + b"\xff" * 8,
        connack() + packets.publish(5, "a/#"),
        connack() + packets.frame(Type.SUBACK, b"\0\1\0\0"),
        connack() + packets.connect(5, "c"),
        packets.publish(5, "early"),
    ]
    for number, reply in enumerate(rubbish):
        with ScriptedPeer(free_port()) as peer:
            add_bridge(open_broker, peer.port, OUT, name=f"b{number}", wait=False)
            peer.accept(reply)
            wait_error(open_broker, "not valid MQTT", f"b{number}")
            peer.accept(connack())
            open_broker.connect().publish("data", "fine", qos=1)
            assert peer.message().payload == b"fine"


def test_a_removed_filter_is_unsubscribed_until_the_peer_answers(open_broker, peer):
    add_bridge(open_broker, peer.port, bridge_rule(direction="in"), wait=False)
    peer.accept(connack())
    peer.expect(Type.SUBSCRIBE)
    open_broker.api.patch("bridges/peer", {"rules": [OUT]})
    for _ in range(2):
        peer.accept(connack(present=True))
        peer.expect(Type.UNSUBSCRIBE)


def test_a_refused_message_does_not_replace_a_newer_retained_one(open_broker, peer):
    add_bridge(open_broker, peer.port, OUT, wait=False)
    peer.accept(connack())
    writer = open_broker.connect()
    for payload in "old", "new":
        writer.publish("state", payload, qos=1, retain=True)
    for message, code in (peer.message(), 0x97), (peer.message(), 0):
        peer.acknowledge(message, code)
    message = peer.message()
    assert (message.payload, message.retain, message.dup) == (b"old", False, False)


def test_the_peers_own_words_are_shown(open_broker, peer):
    add_bridge(open_broker, peer.port, bridge_rule(direction="in"), wait=False)
    peer.accept(connack(code=0x86, reason_string="ask\nAlice"))
    wait_error(open_broker, "wrong user name or password (code 0x86: ask Alice)")
    peer.accept(connack())
    peer.sock.sendall(packets.frame(Type.SUBACK, peer.expect(Type.SUBSCRIBE)[:2]
                                    + packets.encode_properties(V5, {"reason_string": "no #"})
                                    + b"\xa2"))
    wait_error(open_broker, "subscription refused: # (code 0xA2: no #)")
    peer.sock.sendall(packets.disconnect(0x98, reason_string="moving house"))
    wait_error(open_broker, "peer sent DISCONNECT: code 0x98: moving house")


def test_a_packet_id_that_the_peer_holds_for_a_forgotten_message_is_freed(open_broker, peer):
    add_bridge(open_broker, peer.port, OUT, wait=False)
    peer.accept(connack())
    open_broker.connect().publish("data", "new", qos=2)
    peer.sock.sendall(packets.ack(Type.PUBREC, peer.message().packet_id, 0x91))
    peer.expect(Type.PUBREL)
    assert peer.message().payload == b"new"


def test_every_answer_is_timed(open_broker, free_port):
    with ScriptedPeer(free_port()) as first, ScriptedPeer(free_port()) as second:
        add_bridge(open_broker, first.port, bridge_rule("down", "in", 1), name="in", wait=False)
        add_bridge(open_broker, second.port, OUT, name="out", wait=False)
        for peer in first, second:
            peer.accept(connack())
        first.expect(Type.SUBSCRIBE)
        open_broker.connect().publish("up", qos=2)
        second.sock.sendall(packets.ack(Type.PUBREC, second.message().packet_id))
        second.expect(Type.PUBREL)
        with ThreadPoolExecutor() as pool:
            list(pool.map(lambda peer: peer.expect(Type.DISCONNECT), (first, second)))
        wait_error(open_broker, "peer did not answer SUBSCRIBE to down", "in")
        wait_error(open_broker, "peer did not answer PUBREL", "out")


def test_max_inflight_narrows_the_peers_window(open_broker, peer):
    add_bridge(open_broker, peer.port, OUT, wait=False, maxInflight=2)
    open_broker.connect().publish_all([("data", payload) for payload in "abc"])
    peer.accept(connack(receive_maximum=10))
    first, _ = peer.message(), peer.message()
    peer.expect(Type.PINGREQ)  # and not the third message
    peer.acknowledge(first)
    assert peer.message().payload == b"c"


def test_one_of_our_brokers_may_hang_up_on_a_message_any_number_of_times(open_broker, peer):
    ours = connack(present=True, user_properties=[("elx-broker", "0123456789abcdef")])
    add_bridge(open_broker, peer.port, OUT, wait=False)
    open_broker.connect().publish("data", "patient", qos=1)
    for _ in range(6):
        peer.accept(ours)
        assert peer.message().payload == b"patient"


@pytest.mark.parametrize("version", (V311, V5))
def test_messages_too_large_for_us_are_passed_over(make_broker, peer, version):
    broker = make_broker(anonymous=True, settings={"maxPacketSize": 1000})
    add_bridge(broker, peer.port, bridge_rule(direction="in"), wait=False, protocolVersion=version)
    reader = broker.connect()
    reader.subscribe("#")
    peer.accept(connack(version))
    peer.expect(Type.SUBSCRIBE)
    for qos, size in (0, 1000), (1, 1 << 20), (2, 5000):
        stream = (packets.publish(version, "large", bytes(size), qos=qos, packet_id=qos)
                  + packets.publish(version, "small", str(qos)))
        for piece in stream[:1], stream[1:7], stream[7:500], stream[500:]:
            peer.sock.sendall(piece)
            reader.ping()
        assert reader.message().payload == str(qos).encode()
    assert peer.expect(Type.PUBACK)[:2] == b"\0\1"
    assert peer.expect(Type.PUBREC)[:2] == b"\0\2"
    counters = status(broker)["counters"]
    assert (counters["dropped"], counters["connects"]) == (3, 1)
    broker.wait_event(type="dropped", reason="packet_too_large")


def test_overlapping_rules_keep_their_own_qos(open_broker, peer):
    add_bridge(open_broker, peer.port, bridge_rule("alarm", "out", 2), bridge_rule("#", "out", 0),
               wait=False)
    peer.accept(connack())
    wait_state(open_broker, "connected")
    for topic, qos in ("alarm", 2), ("chatter", 0):
        open_broker.connect().publish(topic, qos=2)
        assert peer.message().qos == qos


def test_a_peer_with_our_own_id_is_refused(open_broker):
    add_bridge(open_broker, open_broker.port, wait=False)
    wait_error(open_broker, "peer is this broker")


def test_a_link_that_keeps_failing_costs_no_message(open_broker, peer):
    add_bridge(open_broker, peer.port, OUT, wait=False)
    open_broker.connect().publish("data", "patient", qos=1)
    for _ in range(5):
        peer.accept(connack(present=True))
        peer.read()
    peer.accept(connack(present=True))
    message = peer.message()
    assert message.payload == b"patient"
    peer.acknowledge(message)
    assert emptied(open_broker)["dropped"] == 0
