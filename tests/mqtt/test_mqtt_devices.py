"""What ordinary devices and client libraries do."""

import pytest

from harness import V31, V311, Closed, Type, packets, unique

MOST_THAT_PAHO_TAKES = 268_435_455


def test_the_largest_packet_size_is_announced_within_what_paho_takes(make_broker):
    broker = make_broker(anonymous=True, programs=["brokerd"],
                         settings={"maxPacketSize": 256 << 20})
    assert broker.connect().connack.properties["maximum_packet_size"] == MOST_THAT_PAHO_TAKES


def with_flags(packet, flags):
    return bytes([packet[0] & 0xF0 | flags]) + packet[1:]


def converse_with_unused_bits_set(client, version):
    topic = unique()
    connect = bytearray(with_flags(packets.connect(version, unique()), 0x02))
    connect[11 if version == V31 else 9] |= 0x01
    client.send(bytes(connect))
    assert client.expect(Type.CONNACK).code == 0
    client.send(with_flags(packets.subscribe(version, 1, [(topic, 0xF1)]), 0x00))
    assert client.expect(Type.SUBACK).codes == [1]
    client.send(packets.publish(version, topic, "x", qos=2, packet_id=2))
    client.expect(Type.PUBREC)
    client.send(with_flags(packets.ack(Type.PUBREL, 2), 0x00))
    client.expect(Type.PUBCOMP)
    client.send(with_flags(packets.frame(Type.PINGREQ), 0x02))
    client.expect(Type.PINGRESP)
    assert client.message().payload == b"x"


def test_3_1_may_set_the_bits_that_it_calls_unused(shared_broker):
    converse_with_unused_bits_set(shared_broker.open(V31), V31)
    with pytest.raises(Closed):
        converse_with_unused_bits_set(shared_broker.open(V311), V311)
