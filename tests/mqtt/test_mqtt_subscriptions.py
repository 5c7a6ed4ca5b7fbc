"""Matching, subscription options, replacing and unsubscribing."""

import pytest

from clauses import clause
from harness import V5, Type, packets, rule

TOPICS = ["a", "a/", "a/b", "a/b/c", "a//c", "/", "/a", "A", "a b", "\u00e9", "e\u0301",
          "$x", "$x/b"]
MATCHES = {
    "#": [name for name in TOPICS if not name.startswith("$")],
    "+": ["a", "A", "a b", "\u00e9", "e\u0301"],
    "+/+": ["a/", "a/b", "/", "/a"],
    "/+": ["/", "/a"],
    "+/b": ["a/b"],
    "a": ["a"],
    "a/": ["a/"],
    "a/#": ["a", "a/", "a/b", "a/b/c", "a//c"],
    "a/+": ["a/", "a/b"],
    "a/+/c": ["a/b/c", "a//c"],
    "a/+/#": ["a/", "a/b", "a/b/c", "a//c"],
    "\u00e9": ["\u00e9"],
    "$x/#": ["$x", "$x/b"],
    "$x/+": ["$x/b"],
}


@clause(v311="3.3.2-3 4.7.1-2 4.7.1-3 4.7.2-1 4.7.3-4",
        v5="3.3.2-3 4.7.1-1 4.7.1-2 4.7.2-1 4.7.3-4")
def test_filters_match_live_and_retained_messages_alike(make_broker, version):
    broker = make_broker(anonymous=True, programs=["brokerd"],
                         settings={"anonymousAcl": [rule("#"), rule("$x/#")]})
    readers = {name: broker.connect(version=version) for name in MATCHES}
    for name, reader in readers.items():
        reader.subscribe(name)
    writer = broker.connect(version=version)
    for name in TOPICS:
        writer.publish(name, "x", 1, retain=True)
    for name, reader in readers.items():
        assert [message.topic for message in reader.drain()] == MATCHES[name], name
        reader.subscribe(name)
        assert sorted(message.topic for message in reader.drain()) == sorted(MATCHES[name]), name


@clause(v311="4.7.3-3", v5="4.7.3-3")
def test_the_longest_topic(connect, listen, topic):
    name = topic.ljust(65535, "x")
    reader = listen(name)
    connect().publish(name, "x", 1)
    assert reader.message().topic == name


@clause(v311="3.3.5-1", v5="3.3.4-2 3.3.4-3 3.3.4-4")
def test_overlapping_subscriptions_give_one_copy(connect, topic, version):
    reader = connect()
    reader.subscribe(f"{topic}/#", 0, subscription_ids=1)
    reader.subscribe(f"{topic}/+", 2, subscription_ids=268_435_455)
    reader.subscribe(f"{topic}/a", 1)
    reader.subscribe(f"{topic}/b", 1, subscription_ids=3)
    connect().publish(f"{topic}/a", "x", 2)
    (message,) = reader.drain()
    assert message.qos == 2
    if version == V5:
        assert sorted(message.properties["subscription_ids"]) == [1, 268_435_455]


@clause(v5="3.3.4-3")
def test_identifiers_come_with_retained_and_queued_messages(connect, topic):
    reader, writer = connect(persistent=True), connect()
    writer.publish(topic, "retained", 1, retain=True)
    reader.subscribe(topic, 1, subscription_ids=200)
    assert reader.message().properties == {"subscription_ids": [200]}
    reader.disconnect()
    writer.publish(topic, "queued", 1)
    assert connect(reader.client_id, persistent=True).message().properties == {
        "subscription_ids": [200]}


@clause(v311="3.8.4-3", v5="3.8.4-3 3.8.4-4")
def test_subscribing_again_replaces_and_loses_nothing(connect, topic, version):
    reader, writer = connect(receive_maximum=1), connect()
    reader.subscribe(topic, 2, subscription_ids=1)
    for payload in "ab":
        writer.publish(topic, payload, 2)
    reader.subscribe(topic, 1)
    writer.publish(topic, "c", 2)
    received = reader.drain()
    assert [(m.payload, m.qos) for m in received] == [(b"a", 2), (b"b", 2), (b"c", 1)]
    assert not received[-1].properties


@clause(v5="3.8.3-3")
def test_no_local_spares_only_that_subscription_of_the_publisher(connect, topic):
    own, other = connect(), connect()
    for client in (own, other):
        client.subscribe(f"{topic}/+", 2, no_local=True, subscription_ids=1)
    own.subscribe(f"{topic}/b", 1, subscription_ids=2)
    for name in "ab":
        own.publish(f"{topic}/{name}", name, 2)
    assert [(m.payload, m.qos, m.properties) for m in own.drain()] == [
        (b"b", 1, {"subscription_ids": [2]})]
    assert len(other.drain()) == 2


@clause(v311="3.9.3-1 3.9.3-2 3.8.4-5", v5="3.9.3-1 3.9.3-2 3.8.4-7")
def test_a_refused_filter_leaves_the_others(shared_broker, connect, topic, version):
    client = connect(user=shared_broker.add_user(acl=[rule(f"{topic}/#")]))
    client.send(packets.subscribe(version, 1, [(f"{topic}/a", 1), ("other", 1), (f"{topic}/b", 2)]))
    assert client.expect(Type.SUBACK, 1).codes == [1, 0x87 if version == V5 else 0x80, 2]


@clause(v311="3.10.4-1 3.10.4-2 3.10.4-6", v5="3.10.4-1 3.10.4-2 3.10.4-6")
def test_unsubscribe_takes_filters_literally(connect, topic):
    reader, writer = connect(), connect()
    for name in ("a", "b/+", "c"):
        reader.subscribe(f"{topic}/{name}", 1)
    reader.unsubscribe(f"{topic}/#", f"{topic}/A", f"{topic}/b/+", f"{topic}/c")
    for name in ("a", "b/1", "c"):
        writer.publish(f"{topic}/{name}", name, 1)
    assert [message.payload for message in reader.drain()] == [b"a"]


@pytest.mark.parametrize("qos", [1, 2])
@clause(v311="3.10.4-3", v5="3.10.4-3")
def test_unsubscribe_finishes_what_was_begun(connect, listen, topic, qos):
    reader = listen(topic, persistent=True)
    connect().publish(topic, "x", qos)
    begun = reader.message(ack=False)
    reader.unsubscribe(topic)
    resent = connect(reader.client_id, persistent=True).drain()
    assert [message.packet_id for message in resent] == [begun.packet_id]
