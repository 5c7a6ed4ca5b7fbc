"""Connecting, sessions, takeover and keep-alive."""

import time

import pytest

from clauses import both_versions, clause
from harness import V5, V31, V311, Refused, Type, Will, packets, unique


@clause(v311="3.1.2-4 3.1.2-5 3.1.3-2 3.2.2-2 3.2.2-3 4.1.0-1 4.5.0-1",
        v5="3.1.2-5 3.1.2-6 3.1.2-23 3.1.3-2 3.2.2-3 4.5.0-1")
def test_a_stored_session_is_resumed_by_its_client_id(connect, listen, topic):
    first = listen(topic, persistent=True)
    assert not first.connack.session_present
    first.disconnect()
    writer = connect()
    for qos in (1, 2):
        writer.publish(topic, "away", qos)

    other = connect(first.client_id.upper(), persistent=True)
    assert not other.connack.session_present
    other.expect_nothing()

    again = connect(first.client_id, persistent=True)
    assert again.connack.session_present
    writer.publish(topic, "back", 1)
    assert [(m.payload, m.qos, m.dup) for m in again.drain()] == [
        (b"away", 1, False), (b"away", 2, False), (b"back", 1, False)]


@clause(v311="3.1.2-6 3.1.4-3 3.2.2-1", v5="3.1.2-4 3.1.4-4 3.2.2-2")
def test_a_clean_start_discards_the_session(connect, listen, topic):
    first, writer = listen(topic, persistent=True), connect()
    first.disconnect()
    writer.publish(topic, "queued", 1)

    clean = connect(first.client_id)
    assert not clean.connack.session_present
    writer.publish(topic, "live", 1)
    clean.expect_nothing()
    clean.subscribe(topic, 1)
    clean.disconnect()
    assert not connect(first.client_id, persistent=True).connack.session_present


@clause(v311="3.1.2-6", v5="3.1.2.11.2")
def test_a_clean_session_is_not_inherited_by_a_takeover(connect, listen, topic):
    first = listen(topic)
    second = connect(first.client_id, persistent=True)
    assert not second.connack.session_present
    connect().publish(topic, "x", 1)
    second.expect_nothing()


@clause(v5="4.1.0-1 4.1.0-2")
def test_expiry_counts_only_while_the_client_is_away(connect, listen, topic, elapse):
    staying, leaving, returning = (listen(topic, session_expiry=1) for _ in range(3))
    leaving.disconnect()
    returning.disconnect(session_expiry=600)
    elapse(2)
    connect().publish(topic, "x", 1)
    assert staying.message().payload == b"x"
    assert not connect(leaving.client_id, clean=False).connack.session_present
    assert connect(returning.client_id, clean=False).message().payload == b"x"


@clause(v5="3.14.2.2.2")
def test_disconnect_can_end_a_stored_session(connect):
    client = connect(persistent=True)
    client.disconnect(session_expiry=0)
    assert not connect(client.client_id, persistent=True).connack.session_present


@clause(v311="3.1.3-6")
def test_clients_without_an_id_do_not_collide(connect):
    first, second = connect(""), connect("")
    first.ping()
    second.ping()


@clause(v5="3.1.3-6 3.1.3-7 3.2.2-16")
def test_an_assigned_id_is_unique_and_names_the_session(connect):
    clients = [connect("", persistent=True) for _ in range(2)]
    first_id, second_id = (c.connack.properties["assigned_client_id"] for c in clients)
    assert first_id and second_id and first_id != second_id
    clients[0].disconnect()
    again = connect(first_id, persistent=True).connack
    assert again.session_present and "assigned_client_id" not in again.properties


@clause(v311="3.1.4-2", v5="3.1.4-3")
def test_a_takeover_closes_the_old_connection_but_not_the_session(connect, listen, topic, version):
    old = listen(topic, persistent=True)
    new = connect(old.client_id, persistent=True)
    assert old.expect_closed() == (0x8E if version == V5 else None)
    assert new.connack.session_present
    connect().publish(topic, "x", 1)
    assert new.message().payload == b"x"


@clause(v311="3.1.4-5 3.2.2-4 3.2.2-5", v5="3.1.4-2 3.1.4-6 3.2.2-6 3.2.2-7")
def test_a_refused_client_has_no_effect(shared_broker, listen, topic, version):
    holder = listen(topic, persistent=True)
    intruder = shared_broker.open(version)
    intruder.send(packets.connect(version, holder.client_id, clean=False, username=unique(),
                                  password="wrong", will=Will(topic, "will")),
                  packets.publish(version, topic, "early"))
    assert intruder.expect(Type.CONNACK).code == (0x86 if version == V5 else 4)
    assert intruder.expect_closed() is None
    holder.expect_nothing()


@clause(v311="3.1.3-9", v5="3.1.3-8")
def test_another_owners_client_id_is_rejected(shared_broker, connect, version):
    holder, intruder = connect(user=shared_broker.add_user()), shared_broker.open(version)
    with pytest.raises(Refused) as refusal:
        intruder.connect(holder.client_id)
    assert refusal.value.code == (0x85 if version == V5 else 2)
    assert intruder.expect_closed() is None
    holder.ping()


@clause(v5="3.1.2-2")
def test_a_later_version_is_refused_in_the_form_that_all_can_read(shared_broker):
    client = shared_broker.open(V311)
    client.send(packets.connect(V5, unique(), level=6))
    assert client.expect(Type.CONNACK).code == 1
    client.expect_closed()


@clause(v311="3.1.2-23 3.1.2-24 4.1.0-2", v5="3.1.2-20 3.1.2-22 3.2.2-22")
def test_silence_for_one_and_a_half_keep_alives_ends_a_connection(connect, listen, topic, version):
    watcher, unlimited = listen(topic), connect(keep_alive=0)
    talker = connect(keep_alive=1)
    started = time.monotonic()
    silent = connect(keep_alive=1, will=Will(topic, "gone"))
    while not (wills := watcher.drain()):
        talker.ping()
        time.sleep(0.05)
    assert time.monotonic() - started > 1.45
    assert [will.payload for will in wills] == [b"gone"]
    assert silent.expect_closed() == (0x8D if version == V5 else None)
    talker.ping()
    unlimited.ping()


@clause(v5="3.1.2-28 4.12.0-6 3.2.2.3")
def test_connack_states_the_default_limits_and_nothing_else(connect):
    properties = connect(request_response_info=0, keep_alive=60).connack.properties
    assert {"receive_maximum": 65535, **properties} == {
        "receive_maximum": 65535, "maximum_packet_size": 16 << 20, "topic_alias_maximum": 64}


@both_versions
def test_packets_may_arrive_a_byte_at_a_time(shared_broker, listen, topic, version):
    reader, writer = listen(topic), shared_broker.open(version)
    for byte in packets.connect(version, unique()) + packets.publish(version, topic, b"x" * 200):
        writer.send(bytes([byte]))
        reader.ping()
    assert reader.message().payload == b"x" * 200


def test_version_3_1_with_a_long_client_id(shared_broker, topic):
    client_id = unique() * 10
    client = shared_broker.connect(client_id, version=V31, persistent=True)
    assert client.subscribe(topic, 2) == 2
    client.disconnect()
    writer = shared_broker.connect(version=V31)
    for qos in (1, 2):
        writer.publish(topic, "x", qos)
    again = shared_broker.connect(client_id, version=V31, persistent=True)
    assert [message.qos for message in again.drain()] == [1, 2]


def test_version_3_1_may_repeat_a_request_with_dup(shared_broker, topic):
    client = shared_broker.connect(version=V31)
    client.send(packets.frame(Type.SUBSCRIBE, b"\0\1" + packets.string(topic) + b"\1", flags=0xA))
    assert client.expect(Type.SUBACK, 1).codes == [1]


@pytest.mark.parametrize("version", [V31, V311])
def test_a_bridge_level_gets_no_echo_and_the_retain_flag(connect, topic, version):
    bridge = connect(level=0x80 | version)
    bridge.subscribe(topic, 1)
    bridge.publish(topic, "own", 1)
    connect().publish(topic, "other", 1, retain=True)
    assert [(m.payload, m.retain) for m in bridge.drain()] == [(b"other", True)]


def test_a_bridge_level_gives_no_rights(shared_broker, listen, topic):
    reader = listen(topic)
    bridge = shared_broker.connect(version=V311, level=0x84, user=shared_broker.add_user(acl=[]))
    assert bridge.subscribe(topic) == 0x80
    bridge.publish(topic, "x", 1)
    reader.expect_nothing()


def test_a_shutdown_tells_5_0_clients(open_broker):
    new, old = open_broker.connect(), open_broker.connect(version=V311)
    open_broker.stop("brokerd")
    assert (new.expect_closed(), old.expect_closed()) == (0x8B, None)
