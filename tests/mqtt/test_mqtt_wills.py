"""When a will is published, and as what."""

import time

import pytest

from clauses import both_versions, clause
from harness import Type, Will, packets, rule


def delayed(topic, seconds):
    return Will(topic, "gone", 1, properties={"will_delay": seconds})


@pytest.mark.parametrize("qos", [0, 1, 2])
@clause(v311="3.1.2-8 3.1.2-9 3.1.2-14 3.1.2-16", v5="3.1.2-7 3.1.2-8 3.1.2-9 3.1.2-12 3.1.2-14")
def test_a_lost_connection_publishes_the_will(connect, listen, topic, qos):
    watcher = listen(topic)
    connect(will=Will(topic, b"\0\xff", qos)).close()
    will = watcher.message()
    assert (will.topic, will.payload, will.qos, will.retain) == (topic, b"\0\xff", qos, False)
    listen(topic).expect_nothing()


@clause(v311="3.1.2-17", v5="3.1.2-15")
def test_a_retained_will(connect, listen, topic):
    connect(will=Will(topic, "gone", 1, retain=True)).drop()
    assert [(m.payload, m.retain) for m in listen(topic).drain()] == [(b"gone", True)]


@clause(v311="3.1.2-8", v5="3.1.2-8")
def test_a_protocol_error_publishes_the_will(connect, listen, topic):
    watcher = listen(topic)
    connect(will=Will(topic, "gone")).send(packets.frame(Type.DISCONNECT, flags=1))
    assert watcher.message().payload == b"gone"


@clause(v311="3.1.2-10 3.1.2-12 3.14.4-3", v5="3.1.2-10 3.14.4-3")
def test_a_will_is_gone_after_disconnect_and_after_firing(connect, listen, topic):
    watcher, polite = listen(topic), connect(will=Will(topic, "polite"), persistent=True)
    polite.disconnect()
    connect(polite.client_id, persistent=True).drop()
    watcher.expect_nothing()

    connect(polite.client_id, will=Will(topic, "rude"), persistent=True).drop()
    connect(polite.client_id, persistent=True).drop()
    connect(polite.client_id).disconnect()
    assert [will.payload for will in watcher.drain()] == [b"rude"]


@pytest.mark.parametrize("code", [0x04, 0x80])
@clause(v5="3.1.2-8")
def test_any_other_disconnect_code_publishes_the_will(connect, listen, topic, code):
    watcher = listen(topic)
    connect(will=Will(topic, "gone")).disconnect(code)
    assert watcher.message().payload == b"gone"


@clause(v5="3.1.3-10")
def test_a_will_carries_its_properties(connect, listen, topic):
    properties = {"payload_format": 1, "content_type": "text/plain", "response_topic": "r",
                  "correlation_data": b"\0", "user_properties": [("b", "1"), ("a", "2"), ("b", "")]}
    watcher = listen(topic)
    will = Will(topic, properties={**properties, "will_delay": 0, "message_expiry": 600})
    connect(will=will).drop()
    received = watcher.message().properties
    assert 570 <= received.pop("message_expiry") <= 600
    assert received == properties


@clause(v5="3.1.2-8 3.1.3-9")
def test_a_delayed_will_waits_and_a_return_cancels_it(connect, listen, topic):
    watcher = listen(f"{topic}/+")
    returning = connect(will=delayed(f"{topic}/returning", 2), persistent=True)
    returning.drop()
    connect(returning.client_id, persistent=True)
    started = time.monotonic()
    connect(will=delayed(f"{topic}/lost", 2), persistent=True).drop()
    connect(will=delayed(f"{topic}/expired", 600), session_expiry=1).drop()
    assert {will.topic for will in watcher.messages(2)} == {f"{topic}/lost", f"{topic}/expired"}
    assert time.monotonic() - started > 1.95
    watcher.expect_nothing()


@clause(v5="3.1.2-8")
def test_the_end_of_the_session_cuts_the_delay_short(connect, listen, topic):
    watcher = listen(topic)
    connect(will=delayed(topic, 600)).drop()
    assert len(watcher.drain()) == 1

    away = connect(will=delayed(topic, 600), persistent=True)
    away.drop()
    watcher.expect_nothing()
    connect(away.client_id)
    assert len(watcher.drain()) == 1


@pytest.mark.parametrize("persistent", [False, True])
@both_versions
def test_a_takeover_publishes_the_will_before_the_new_connection_acts(
        shared_broker, connect, listen, topic, version, persistent):
    watcher = listen(topic)
    old = connect(will=Will(topic, "offline", retain=True), persistent=persistent)
    shared_broker.open(version).send(packets.connect(version, old.client_id, clean=not persistent),
                                     packets.publish(version, topic, "online", retain=True))
    assert [message.payload for message in watcher.messages(2)] == [b"offline", b"online"]
    assert listen(topic).message().payload == b"online"


@pytest.mark.parametrize("clean, wills", [(True, 1), (False, 0)])
@clause(v5="3.1.4-3 3.1.3-9")
def test_a_takeover_publishes_a_delayed_will_only_if_it_ends_the_session(
        connect, listen, topic, clean, wills):
    watcher, old = listen(topic), connect(will=delayed(topic, 600), persistent=True)
    connect(old.client_id, clean=clean).disconnect()
    assert len(watcher.drain()) == wills


def test_a_forbidden_will_is_accepted_and_never_published(shared_broker, connect, listen, topic):
    watcher = listen(topic)
    client = connect(will=Will(topic, "gone"), user=shared_broker.add_user(acl=[rule("#", "read")]))
    client.drop()
    watcher.expect_nothing()
    shared_broker.wait_event(clientId=client.client_id, type="denied", reason="publish_denied")
