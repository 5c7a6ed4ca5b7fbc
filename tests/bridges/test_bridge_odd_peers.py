"""Peers with limits, and peers that misbehave."""

import pytest

from bridging import ScriptedPeer, add_bridge, bridge_rule, connack, status, wait_error, wait_state
from harness import V5, V311, Type, packets, wait_until

OUT = bridge_rule(direction="out")


@pytest.fixture
def peer(free_port):
    with ScriptedPeer(free_port()) as listening:
        yield listening


def drained(broker):
    """The counters, once the queue is empty."""
    wait_until(lambda: status(broker)["counters"]["queued"] == 0, "the queue to empty")
    return status(broker)["counters"]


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


def test_a_message_that_the_peer_always_hangs_up_on_is_dropped(open_broker, peer):
    add_bridge(open_broker, peer.port, OUT, wait=False, protocolVersion=V311)
    writer, taken = open_broker.connect(), []
    for payload in "before", "unwanted", "after":
        writer.publish("data", payload, qos=1)
    peer.accept(connack(V311))
    while b"after" not in taken:
        message = peer.message(V311)
        if message.payload == b"unwanted":
            peer.accept(connack(V311, present=True))
        else:
            peer.acknowledge(message)
            taken.append(message.payload)
    assert list(dict.fromkeys(taken)) == [b"before", b"after"]
    open_broker.wait_event(type="dropped", reason="peer_hangs_up")


def test_a_peer_that_hangs_up_on_everything_for_a_while_costs_one_message(open_broker, peer):
    add_bridge(open_broker, peer.port, OUT, wait=False, protocolVersion=V311)
    open_broker.connect().publish_all([("data", payload) for payload in "abc"])
    peer.accept(connack(V311))
    while (message := peer.message(V311)).payload != b"c":
        peer.accept(connack(V311, present=True))
    peer.acknowledge(message)
    peer.acknowledge(message := peer.message(V311))
    assert message.payload == b"b"
    assert drained(open_broker)["dropped"] == 1


def test_a_removed_filter_is_unsubscribed_until_the_peer_answers(open_broker, peer):
    add_bridge(open_broker, peer.port, bridge_rule(direction="in"), wait=False)
    peer.accept(connack())
    peer.expect(Type.SUBSCRIBE)
    open_broker.api.patch("bridges/peer", {"rules": [OUT]})
    for _ in range(2):
        peer.accept(connack(present=True))
        peer.expect(Type.UNSUBSCRIBE)


@pytest.mark.parametrize("code", (0x80, 0x97))
def test_a_peer_that_refuses_everything_for_a_while_costs_no_message(open_broker, peer, code):
    add_bridge(open_broker, peer.port, OUT, wait=False)
    sent = [f"{number}".encode() for number in range(5)]
    open_broker.connect().publish_all([("data", payload) for payload in sent])
    peer.accept(connack(receive_maximum=2))
    for _ in range(12):
        peer.acknowledge(peer.message(), code)
    wait_error(open_broker, f"peer refuses messages (code 0x{code:X})")

    taken = []
    for _ in sent:
        peer.acknowledge(message := peer.message())
        taken.append(message.payload)
    assert sorted(taken) == sent
    assert drained(open_broker)["dropped"] == 0
    assert status(open_broker)["lastError"] == ""


@pytest.mark.parametrize("code, tries", [(0x80, 2), (0x97, 2), (0x87, 1)])
def test_a_message_that_is_always_refused_blocks_nothing_else(open_broker, peer, code, tries):
    add_bridge(open_broker, peer.port, OUT, wait=False)
    open_broker.connect().publish_all([("data", "unwanted"), ("data", "after")])
    peer.accept(connack(receive_maximum=1))
    for payload in (b"unwanted", b"after", b"unwanted")[:tries + 1]:
        message = peer.message()
        assert message.payload == payload
        peer.acknowledge(message, code if payload == b"unwanted" else 0)
    assert drained(open_broker)["dropped"] == 1


def test_a_refused_message_does_not_replace_a_newer_retained_one(open_broker, peer):
    add_bridge(open_broker, peer.port, OUT, wait=False)
    peer.accept(connack())
    writer = open_broker.connect()
    for payload in "old", "new":
        writer.publish("state", payload, qos=1, retain=True)
    for message in peer.message(), peer.message():
        peer.acknowledge(message, 0x97)
    assert [(m.payload, m.retain) for m in (peer.message(), peer.message())] == [
        (b"old", False), (b"new", True)]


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
    assert drained(open_broker)["dropped"] == 0
