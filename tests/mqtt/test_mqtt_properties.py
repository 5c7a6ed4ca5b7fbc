"""What 5.0 adds to a message: its properties, topic aliases and the receiver's size limit."""

import pytest

from clauses import clause
from harness import V5, Type, packets

PROPERTIES = {
    "payload_format": 1,
    "content_type": "text/plain; charset=utf-8",
    "response_topic": "replies/é",
    "correlation_data": b"\0\xff",
    "user_properties": [("b", "2"), ("a", "1"), ("b", "2"), ("", "")],
}


@clause(v5="3.3.2-4 3.3.2-15 3.3.2-16 3.3.2-17 3.3.2-18 3.3.2-20")
def test_properties_arrive_unaltered_live_queued_and_retained(connect, listen, topic):
    live, away = listen(topic), listen(topic, persistent=True)
    away.disconnect()
    connect().publish(topic, "x", 1, retain=True, **PROPERTIES)
    for reader in (live, connect(away.client_id, persistent=True), listen(topic)):
        assert reader.message().properties == PROPERTIES


@clause(v5="3.3.2-12")
def test_every_alias_can_be_set_used_and_changed(connect, listen, topic):
    reader, writer = listen(f"{topic}/+"), connect()
    aliases = range(1, writer.connack.properties["topic_alias_maximum"] + 1)
    for prefix in ("first", "second"):
        names = [f"{topic}/{prefix}{alias}" for alias in aliases]
        for alias, name in (*zip(aliases, names), *((alias, "") for alias in aliases)):
            writer.publish(name, topic_alias=alias)
        assert [message.topic for message in reader.messages(2 * len(names))] == 2 * names


@clause(v5="3.3.2-7")
def test_an_alias_ends_with_its_connection(connect, topic):
    writer = connect(persistent=True)
    writer.publish(topic, qos=1, topic_alias=1)
    writer = connect(writer.client_id, persistent=True)
    writer.publish("", topic_alias=1)
    assert writer.expect_closed() == 0x82


def test_a_forbidden_publish_still_sets_its_alias(connect, topic):
    writer = connect()
    writer.publish(topic, qos=1, topic_alias=1)
    assert writer.publish("$SYS/x", qos=1, topic_alias=1) == 0x87
    assert writer.publish("", qos=1, topic_alias=1) == 0x87


@pytest.mark.parametrize("asked", [{}, {"topic_alias_maximum": 0}, {"topic_alias_maximum": 2}])
@clause(v5="3.1.2-26 3.1.2-27 3.3.2-11")
def test_a_receiver_gets_no_alias_beyond_its_maximum(connect, listen, topic, asked):
    """The client raises Violation for one."""
    reader, writer = listen(f"{topic}/+", **asked), connect()
    names = [f"{topic}/{number % 4}" for number in range(12)]
    for name in names:
        writer.publish(name, topic_alias=5)
    assert [message.topic for message in reader.messages(len(names))] == names


@pytest.mark.parametrize("qos", [0, 1, 2])
@clause(v5="3.1.2-24 3.1.2-25")
def test_a_message_too_large_for_a_receiver_counts_as_sent(connect, listen, topic, qos):
    room = 100 - len(packets.publish(V5, topic, qos=qos))
    small = listen(topic, maximum_packet_size=100, receive_maximum=1, persistent=True)
    large, writer = listen(topic), connect()
    for size in (room + 1, room):
        writer.publish(topic, b"x" * size, qos)
    assert [len(message.payload) for message in large.messages(2)] == [room + 1, room]
    assert [len(message.payload) for message in small.drain()] == [room]
    connect(small.client_id, persistent=True).expect_nothing()


@clause(v5="3.1.2-24")
def test_the_size_limit_holds_for_resent_and_retained_messages(connect, listen, topic):
    reader = listen(topic, persistent=True)
    connect().publish(topic, b"x" * 200, 1, retain=True)
    reader.message(ack=False)
    reader = connect(reader.client_id, persistent=True, maximum_packet_size=100)
    reader.subscribe(topic, 1)
    reader.expect_nothing()


def test_qos_2_that_cannot_be_resent_has_its_packet_id_released(connect, listen, topic):
    reader = listen(topic, persistent=True)
    connect().publish(topic, b"x" * 200, 2)
    held = reader.message(ack=False).packet_id
    reader = connect(reader.client_id, persistent=True, maximum_packet_size=100)
    assert reader.expect(Type.PUBREL).packet_id == held


@pytest.mark.parametrize("asked", [{"maximum_packet_size": 16}, {"request_problem_info": 0}])
@clause(v5="3.1.2-29 3.2.2-19 3.2.2-20 3.4.2-2 3.4.2-3 3.5.2-2 3.5.2-3 3.6.2-2 3.6.2-3 3.7.2-2 "
           "3.7.2-3 3.9.2-1 3.9.2-2 3.9.3-2 3.11.2-1 3.11.2-2 3.14.2-3 3.14.2-4")
def test_refusals_carry_no_text_that_the_client_cannot_take(shared_broker, connect, topic, asked):
    """The client raises Violation for a packet that is too large or says too much."""
    client = connect(user=shared_broker.add_user(acl=[]), **asked)
    assert [client.publish(topic, "x", qos) for qos in (1, 2)] == [0x87, 0x87]
    assert client.subscribe(topic) == 0x87
    assert client.unsubscribe(topic) == [0x11]
    for sent, answer in ((Type.PUBREL, Type.PUBCOMP), (Type.PUBREC, Type.PUBREL)):
        client.send(packets.ack(sent, 9))
        assert client.expect(answer, 9).code == 0x92
    client.publish("#")
    assert client.expect_closed() == 0x90

    refused = shared_broker.open()
    with pytest.raises(ConnectionError, match="0x8c"):
        refused.connect(auth_method="SCRAM-SHA-1", **asked)
