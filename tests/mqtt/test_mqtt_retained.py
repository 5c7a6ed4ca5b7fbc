"""Retained messages."""

import pytest

from clauses import clause
from harness import wait_until


def seen(client):
    return [(message.payload, message.qos, message.retain) for message in client.drain()]


@pytest.mark.parametrize("qos", [0, 1, 2])
@clause(v311="3.3.1-5 3.3.1-6 3.3.1-7 3.3.1-8 3.3.1-9 3.3.1-12 3.1.2-7",
        v5="3.3.1-5 3.3.1-8 3.3.1-9 3.3.1-12")
def test_the_last_retained_message_outlives_its_writer(connect, listen, topic, qos):
    live, writer = listen(topic, 0), connect()
    writer.publish(topic, "old", 1, retain=True)
    writer.publish(topic, "new", qos, retain=True)
    writer.publish(topic, "passing", 1)
    writer.publish(topic, "", 1)
    writer.disconnect()
    assert [message.retain for message in live.drain()] == [False] * 4
    assert seen(listen(topic)) == [(b"new", qos, True)]
    assert seen(listen(topic, 1)) == [(b"new", min(qos, 1), True)]


@clause(v311="3.3.1-10 3.3.1-11", v5="3.3.1-6 3.3.1-7")
def test_an_empty_payload_is_delivered_and_clears(connect, listen, topic):
    writer = connect()
    writer.publish(topic, "x", 1, retain=True)
    live = listen(topic)
    assert live.message().payload == b"x"
    writer.publish(topic, "", 1, retain=True)
    assert seen(live) == [(b"", 1, False)]
    listen(topic).expect_nothing()


@clause(v311="3.8.4-3", v5="3.8.4-4")
def test_subscribing_again_sends_it_again(connect, topic):
    client = connect()
    client.publish(topic, "x", 1, retain=True)
    for _ in range(2):
        client.subscribe(topic, 1)
        assert seen(client) == [(b"x", 1, True)]


@pytest.mark.parametrize("handling, counts", [(0, [1, 1]), (1, [1, 0]), (2, [0, 0])])
@clause(v5="3.3.1-9 3.3.1-10 3.3.1-11")
def test_retain_handling(connect, topic, handling, counts):
    client = connect()
    client.publish(topic, "x", 1, retain=True)
    for count in counts:
        client.subscribe(topic, retain_handling=handling)
        assert len(client.drain()) == count


@clause(v5="3.3.1-13")
def test_retain_as_published(connect, topic):
    client = connect()
    client.subscribe(topic, retain_as_published=True)
    for retain in (True, False):
        client.publish(topic, "x", retain=retain)
        assert client.message().retain == retain


def test_an_expired_message_is_swept_unasked(open_broker):
    writer = open_broker.connect()
    writer.publish("lasting", "x", 1, retain=True, message_expiry=600)
    writer.publish("brief", "x", 1, retain=True, message_expiry=1)
    wait_until(lambda: open_broker.stats()["retained"] == 1, "the sweep")
    writer.subscribe("#")
    (message,) = writer.drain()
    assert message.topic == "lasting" and message.properties["message_expiry"] < 600


def test_a_retained_value_never_follows_a_newer_live_one(connect, topic):
    """A window of one holds the feed back while every topic changes."""
    names = [f"{topic}/{number}" for number in range(300)]
    reader, writer = connect(receive_maximum=1), connect()
    writer.publish_all(((name, "old") for name in names), retain=True)
    reader.subscribe(f"{topic}/+", 1)
    for number, name in enumerate(names):
        writer.publish(name, "new", 1, retain=bool(number % 2))
    assert {m.topic: m.payload for m in reader.drain()} == dict.fromkeys(names, b"new")


def test_the_feed_goes_on_after_a_reconnect(connect, topic):
    names = {f"{topic}/{number}" for number in range(20)}
    reader = connect(receive_maximum=1, persistent=True)
    for name in names:
        reader.publish(name, "x", 1, retain=True)
    reader.subscribe(f"{topic}/+", 1)
    reader.message(ack=False)
    reader.drop()
    assert {m.topic for m in connect(reader.client_id, persistent=True).drain()} == names
