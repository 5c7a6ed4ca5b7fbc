"""Peers with limits, and peers that misbehave."""

import pytest

from bridging import ScriptedPeer, add_bridge, bridge_rule, connack, status, wait_error
from harness import V311, Type, packets, wait_until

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
    wait_until(lambda: status(open_broker)["counters"]["queued"] == 0, "the queue to empty")
    assert status(open_broker)["counters"]["dropped"] == 0
