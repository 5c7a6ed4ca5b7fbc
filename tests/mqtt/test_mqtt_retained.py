"""Retained messages."""

import random

import pytest

from clauses import clause
from harness import V5, Closed, packets, wait_until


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


def retain_all(writer, names, payload):
    """At QoS 0."""
    writer.send(*(packets.publish(V5, name, payload, retain=True) for name in names))
    writer.ping()


@pytest.mark.parametrize("restart", [False, True])
@pytest.mark.parametrize("away", [True, False], ids=["written while away", "waiting as it left"])
def test_topics_written_at_qos_0_in_mid_feed_reach_a_reader_that_left(open_broker, away, restart):
    names, writer = [f"t/{number}" for number in range(5000)], open_broker.connect()
    writer.publish_all(((name, "old") for name in names), retain=True)
    reader = open_broker.connect(persistent=True)
    reader.subscribe("t/+", 1)
    reader.messages(1024, ack=False)
    if away:
        reader.drop()
    retain_all(writer, names, "new")
    if not away:
        reader.drop()
    if restart:
        writer.publish("stored", "by now", 1, retain=True)
        open_broker.restart("brokerd", kill=True)
    received = open_broker.connect(reader.client_id, persistent=True).drain()
    assert {m.topic: m.payload for m in received} == dict.fromkeys(names, b"new")
    assert len(received) == 1024 + 5000


@pytest.mark.parametrize("overflow, seed", [("dropOldest", 0), ("dropNewest", 1)])
def test_the_feed_makes_up_for_lost_messages_in_order(make_broker, overflow, seed):
    """Topics change, with and without the flag, while a reader comes, goes and overflows."""
    broker = make_broker(anonymous=True,
                         settings={"maxQueuedMessages": 15, "queueOverflow": overflow})
    chance, names = random.Random(seed), [f"{branch}/{n}" for branch in "ab" for n in range(30)]
    writer, reader = broker.connect(), broker.connect("reader", persistent=True, receive_maximum=1)
    writer.publish_all(((name, "0") for name in names), retain=True)
    for branch in "ab":
        reader.subscribe(f"{branch}/+", 1)
    received, number = [], 0
    for _ in range(6):
        for number in range(number + 1, number + 30):
            writer.publish(chance.choice(names), str(number), chance.randrange(2),
                           retain=chance.random() < 0.7)
        writer.publish("stored", "by now", 1, retain=True)
        received += reader.messages(chance.randrange(12))
        reader.send(packets.disconnect())
        with pytest.raises(Closed):
            while True:
                received.append(reader.message(ack=False))
        if chance.random() < 0.3:
            broker.restart("brokerd")
            writer = broker.connect()
        reader = broker.connect("reader", persistent=True, receive_maximum=1)
    received += reader.drain()

    for name in names:
        values = [int(m.payload) for m in received if m.topic == name and not m.dup]
        assert values and values == sorted(set(values)), name


def test_sys_values_do_not_count_towards_the_limit(make_broker):
    broker = make_broker(anonymous=True, settings={"maxRetainedBytes": 1})
    reader = broker.connect()
    reader.subscribe("$SYS/broker/version")
    assert [message.retain for message in reader.drain()] == [True]
    assert broker.stats()["drops"] == {}
