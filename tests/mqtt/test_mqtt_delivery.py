"""The three qualities of service, order, resending and flow control."""

import pytest

from clauses import both_versions, clause
from harness import V5, V31, V311, Type, packets


def payloads(messages):
    return [message.payload.decode() for message in messages]


@pytest.mark.parametrize("granted", [0, 1, 2])
@clause(v311="3.8.4-6 3.3.4-1", v5="3.8.4-8 3.3.4-1")
def test_delivery_is_at_the_lower_qos(connect, listen, topic, granted):
    reader, writer = listen(topic, granted), connect()
    for qos in (0, 1, 2):
        assert writer.publish(topic, "x", qos) == 0
    assert [message.qos for message in reader.drain()] == [0, min(granted, 1), granted]


@pytest.mark.parametrize("reading", [V31, V311, V5])
@pytest.mark.parametrize("writing", [V31, V311, V5])
def test_versions_exchange_messages_of_every_header_size(shared_broker, topic, reading, writing):
    reader, writer = shared_broker.connect(version=reading), shared_broker.connect(version=writing)
    reader.subscribe(topic, 1)
    for size in (0, 200, 20_000, 2_100_000):
        payload = (bytes(range(251)) * (size // 251 + 1))[:size]
        writer.publish(topic, payload, 1, content_type="test")
        message = reader.message()
        assert message.payload == payload
        assert message.properties == ({"content_type": "test"} if reading == writing == V5 else {})


@clause(v311="4.3.2-2 2.3.1-6 3.3.1-3", v5="4.3.2-4 4.3.2-5 2.2.1-5 3.3.1-3")
def test_a_repeated_qos_1_packet_is_a_new_message(connect, listen, topic, version):
    reader, writer = listen(topic), connect()
    for dup in (False, True):
        writer.send(packets.publish(version, topic, "x", qos=1, packet_id=0xBEEF, dup=dup))
        writer.expect(Type.PUBACK, 0xBEEF)
    assert [message.dup for message in reader.drain()] == [False, False]


@clause(v311="4.3.3-2 2.3.1-6", v5="4.3.3-8 4.3.3-10 4.3.3-11 4.3.3-12 2.2.1-5")
def test_a_qos_2_packet_id_is_one_message_until_released(connect, listen, topic, version):
    def send(payload, dup=False):
        writer.send(packets.publish(version, topic, payload, qos=2, packet_id=7, dup=dup))
        assert writer.expect(Type.PUBREC, 7).code == 0

    def release():
        writer.send(packets.ack(Type.PUBREL, 7))
        assert writer.expect(Type.PUBCOMP, 7).code == 0

    reader, writer = listen(topic), connect(persistent=True)
    send("first")
    send("first", dup=True)
    writer.drop()
    writer = connect(writer.client_id, persistent=True)
    send("first", dup=True)
    release()
    send("second", dup=True)
    release()
    assert payloads(reader.drain()) == ["first", "second"]


@clause(v5="4.3.3-9")
def test_a_refused_qos_2_packet_id_is_free_at_once(connect, listen, topic):
    reader, writer = listen(topic), connect()
    for name, code in (("$SYS/x", 0x87), (topic, 0)):
        writer.send(packets.publish(V5, name, "x", qos=2, packet_id=7))
        assert writer.expect(Type.PUBREC, 7).code == code
    writer.send(packets.ack(Type.PUBREL, 7))
    assert reader.message().topic == topic


@clause(v311="2.3.1-4 4.3.2-1 4.3.3-1", v5="2.2.1-4 4.3.2-1 4.3.2-2 4.3.3-1 4.3.3-2")
def test_a_packet_id_in_use_is_not_given_out_again(connect, listen, topic, version):
    """Two messages stay unacknowledged while the other ids go all the way round."""
    reader, writer = listen(topic), connect()
    for qos in (1, 2):
        writer.publish(topic, "held", qos)
    held = {message.packet_id for message in reader.messages(2, ack=False)}
    assert len(held) == 2
    batch = b"".join(packets.publish(version, topic, qos=1, packet_id=n + 1) for n in range(1000))
    for _ in range(66 if version == V5 else 1):
        writer.send(batch)
        ids = {message.packet_id for message in reader.messages(1000, ack=False)}
        assert len(ids) == 1000 and not ids & held
        reader.send(*(packets.ack(Type.PUBACK, packet_id) for packet_id in ids))
        for _ in ids:
            writer.expect(Type.PUBACK)


@clause(v311="4.4.0-1 3.3.1-1 4.3.2-1 4.3.3-1 4.6.0-1",
        v5="4.4.0-1 3.3.1-1 4.3.2-3 4.3.3-3 4.3.3-4 4.3.3-5 4.3.3-6 4.6.0-1")
def test_unfinished_exchanges_resume_in_order_with_their_ids(connect, listen, topic):
    reader, writer = listen(topic, persistent=True), connect()
    for number, qos in enumerate((2, 1, 1, 2, 1)):
        writer.publish(topic, str(number), qos)
    received, unanswered, acknowledged, *rest = reader.messages(5, ack=False)
    reader.acknowledge(acknowledged)
    reader.send(packets.ack(Type.PUBREC, received.packet_id))
    reader.expect(Type.PUBREL, received.packet_id)
    reader.drop()

    reader = connect(reader.client_id, persistent=True)
    reader.expect(Type.PUBREL, received.packet_id)
    assert [(m.packet_id, m.payload, m.dup) for m in reader.drain()] == [
        (m.packet_id, m.payload, True) for m in (unanswered, *rest)]
    reader.send(packets.ack(Type.PUBCOMP, received.packet_id))
    reader.disconnect()
    connect(reader.client_id, persistent=True).expect_nothing()


@pytest.mark.parametrize("qos, answer", [(1, Type.PUBACK), (2, Type.PUBREC)])
@clause(v5="4.4.0-2")
def test_an_error_code_ends_the_exchange(connect, listen, topic, qos, answer):
    reader, writer = listen(topic, persistent=True, receive_maximum=1), connect()
    for payload in ("rejected", "next"):
        writer.publish(topic, payload, qos)
    reader.send(packets.ack(answer, reader.message(ack=False).packet_id, 0x80))
    assert payloads(reader.drain()) == ["next"]
    reader.disconnect()
    connect(reader.client_id, persistent=True).expect_nothing()


@pytest.mark.parametrize("qos", [0, 1, 2])
@clause(v311="4.6.0-5 4.6.0-6", v5="4.6.0-5 4.6.0-6")
def test_messages_keep_their_order(connect, listen, topic, version, qos):
    reader, writer = listen(topic), connect()
    sent = [str(number) for number in range(1, 301)]
    writer.send(*(packets.publish(version, topic, n, qos=qos, packet_id=int(n)) for n in sent))
    assert payloads(reader.messages(len(sent))) == sent


@clause(v311="4.6.0-2 4.6.0-3 4.6.0-4", v5="4.6.0-2 4.6.0-3 4.6.0-4")
def test_acknowledgements_keep_their_order_though_only_some_wait_for_the_disk(
        connect, listen, topic, version):
    reader, writer = listen(topic, persistent=True), connect()
    sent = [(200 - n, 1 + n % 2, topic if n % 3 else f"{topic}/unread") for n in range(18)]
    writer.send(*(packets.publish(version, name, qos=qos, packet_id=n) for n, qos, name in sent))
    for packet_id, qos, _ in sent:
        writer.expect(Type.PUBACK if qos == 1 else Type.PUBREC, packet_id)

    ids = [message.packet_id for message in reader.messages(12, ack=False) if message.qos == 2]
    reader.send(*(packets.ack(Type.PUBREC, packet_id) for packet_id in ids))
    assert [reader.expect(Type.PUBREL).packet_id for _ in ids] == ids


@clause(v5="3.3.4-9 3.3.4-10 4.9.0-1 4.9.0-2 4.9.0-3")
def test_receive_maximum_holds_back_publishes_and_nothing_else(connect, listen, topic):
    reader, writer = listen(topic, receive_maximum=2), connect()
    for number, qos in enumerate((1, 2, 1, 1, 1)):
        writer.publish(topic, str(number), qos)
    first, second = reader.messages(2, ack=False)
    assert reader.subscribe(f"{topic}/other") == 0
    assert reader.publish(f"{topic}/unread", "x", 2) < 0x80
    reader.expect_nothing()

    reader.acknowledge(first)
    assert reader.message(ack=False).payload == b"2"
    reader.send(packets.ack(Type.PUBREC, second.packet_id))
    reader.expect(Type.PUBREL)
    reader.expect_nothing()
    reader.send(packets.ack(Type.PUBCOMP, second.packet_id))
    assert reader.message(ack=False).payload == b"3"
    reader.expect_nothing()


@clause(v5="3.3.4-9 4.9.0-1")
def test_resending_obeys_the_new_connections_receive_maximum(connect, listen, topic):
    reader, writer = listen(topic, persistent=True), connect()
    for payload in "abc":
        writer.publish(topic, payload, 1)
    reader.messages(3, ack=False)
    reader = connect(reader.client_id, persistent=True, receive_maximum=1)
    for payload in (b"a", b"b", b"c"):
        message = reader.message(ack=False)
        assert (message.payload, message.dup) == (payload, True)
        reader.expect_nothing()
        reader.acknowledge(message)


@clause(v5="3.3.2-5 3.3.2-6 4.3.3-7 4.3.3-13 4.4.0-1")
def test_expiry_drops_only_what_has_not_been_sent(connect, listen, topic, elapse):
    away, begun, writer = listen(topic, persistent=True), listen(topic, persistent=True), connect()
    away.disconnect()
    writer.send(packets.publish(V5, topic, "brief", qos=2, packet_id=99, message_expiry=2))
    writer.expect(Type.PUBREC, 99)
    writer.publish(topic, "lasting", 1, message_expiry=600)
    assert payloads(begun.messages(2, ack=False)) == ["brief", "lasting"]
    elapse(3)

    begun.expect_nothing()  # nor is anything resent on a live connection
    assert payloads(connect(begun.client_id, persistent=True).drain()) == ["brief", "lasting"]
    (lasting,) = connect(away.client_id, persistent=True).drain()
    assert lasting.payload == b"lasting" and 500 < lasting.properties["message_expiry"] <= 598
    writer.send(packets.ack(Type.PUBREL, 99))
    assert writer.expect(Type.PUBCOMP, 99).code == 0


@pytest.mark.parametrize("qos", [1, 2])
@clause(v311="3.3.5-2", v5="3.4.2-1 3.5.2-1")
def test_a_forbidden_publish_is_acknowledged_dropped_and_recorded(
        shared_broker, connect, listen, topic, version, qos):
    reader, writer = listen(topic), connect(user=shared_broker.add_user(acl=[]))
    assert writer.publish(topic, "x", qos, retain=True) == (0x87 if version == V5 else 0)
    writer.ping()
    reader.expect_nothing()
    listen(topic).expect_nothing()
    event = shared_broker.wait_event(clientId=writer.client_id, reason="publish_denied")
    assert topic in event["detail"]


@both_versions
def test_qos_0_is_not_queued_for_an_offline_session(connect, listen, topic):
    full, downgraded = listen(topic, persistent=True), listen(topic, 0, persistent=True)
    full.disconnect()
    downgraded.disconnect()
    writer = connect()
    for qos in (0, 1):
        writer.publish(topic, str(qos), qos)
    assert payloads(connect(full.client_id, persistent=True).drain()) == ["1"]
    connect(downgraded.client_id, persistent=True).expect_nothing()
