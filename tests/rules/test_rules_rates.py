"""Topic limits, which drop, and flood control, which only slows."""

import threading
import time

import pytest

from harness import V5, V311, Type, cpu_seconds, packets, resident_bytes, wait_until

# A rate at which nothing is earned back within a test.
NEVER = 0.001


def passed(client, topic, count):
    return sum(code < 0x80 for code in client.publish_all([(topic, "x")] * count))


def test_the_excess_is_dropped_and_counted_while_other_topics_flow(open_broker):
    open_broker.api.put("rules/limits", [
        {"filter": "slow/#", "messagesPerSecond": NEVER, "burst": 3},
        {"filter": "#", "messagesPerSecond": 1000}])
    reader, new, old = (open_broker.connect(version=version) for version in (V5, V5, V311))
    reader.subscribe("#", 1)
    sent = [(f"slow/{number}", "x") for number in range(5)] + [("free", "x")]
    assert new.publish_all(sent) == [0, 0, 0, 0x97, 0x97, 0]
    assert old.publish_all(sent) == [0] * 6
    assert [m.topic for m in reader.drain()] == ["slow/0", "slow/1", "slow/2", "free"] * 2
    assert open_broker.stats()["rules"]["limited"] == 4
    assert open_broker.api.get(f"clients/{old.client_id}")["drops"] == {"topic_limit": 2}
    open_broker.wait_event(clientId=new.client_id, type="dropped", reason="topic_limit")


def test_a_limit_is_shared_as_its_scope_says(open_broker):
    scopes = ("connection", "user", "broker")
    open_broker.api.put("rules/limits", [
        {"filter": scope, "messagesPerSecond": NEVER, "burst": 2, "scope": scope}
        for scope in scopes])
    first, second = open_broker.add_user(), open_broker.add_user()
    clients = [open_broker.connect(user=user) for user in (first, first, second)]
    assert {scope: [passed(client, scope, 3) for client in clients] for scope in scopes} == {
        "connection": [2, 2, 2], "user": [2, 0, 2], "broker": [2, 0, 0]}


def test_a_user_that_connects_for_each_message_is_limited_too(open_broker):
    open_broker.api.put("rules/limits", [
        {"filter": "#", "messagesPerSecond": NEVER, "burst": 2, "scope": "user"}])
    user, counts = open_broker.add_user(), []
    for _ in range(4):
        client = open_broker.connect(user=user)
        counts.append(passed(client, "t", 1))
        client.disconnect()
    assert counts == [1, 1, 0, 0]


def test_a_limit_applies_to_the_rewritten_topic_and_refills(open_broker):
    open_broker.api.put("rules/rewrite", [
        {"action": "publish", "filter": "old", "regex": "old", "destination": "new"}])
    open_broker.api.put("rules/limits", [{"filter": "new", "messagesPerSecond": 20, "burst": 2}])
    client, started, total = open_broker.connect(), time.monotonic(), 0

    def enough():
        nonlocal total
        total += passed(client, "old", 50)
        return total >= 12

    wait_until(enough, "the limit to refill")
    assert total <= 2 + 20 * (time.monotonic() - started + 0.01)


def flood(clients, reader, count, payload=b"x"):
    """Each client sends count messages at once. Returns the seconds until all had arrived."""
    started = time.monotonic()
    for client in clients:
        client.send(*(packets.publish(client.version, f"flood/{client.client_id}/{n}", payload)
                      for n in range(count)))
    received = [message.topic for message in reader.messages(count * len(clients))]
    seconds = time.monotonic() - started
    for client in clients:
        assert [name for name in received if client.client_id in name] == [
            f"flood/{client.client_id}/{n}" for n in range(count)]
    return seconds


def flooded(make_broker, **settings):
    broker = make_broker(anonymous=True, settings=settings,
                         env={"ASAN_OPTIONS": "quarantine_size_mb=1"})
    reader = broker.connect()
    reader.subscribe("flood/#")
    return broker, reader


def test_a_flood_keeps_to_its_rate_and_outlasts_a_short_keep_alive(make_broker):
    """A busy machine can only slow it, so flood_test.c shows that it gets the whole of its rate."""
    broker, reader = flooded(make_broker, messagesPerSecond=200, messageBurst=100)
    before = cpu_seconds(broker.pid())
    client = broker.connect(keep_alive=1)
    seconds = flood([client], reader, 600)
    assert 500 / seconds < 200 * 1.02
    assert cpu_seconds(broker.pid()) - before < seconds / 2
    stats = broker.stats()
    assert stats["rules"]["throttled"] and not stats["messages"]["dropped"]
    broker.wait_event(clientId=client.client_id, type="throttled", reason="flood_control")


def test_one_long_wait_does_not_count_against_keep_alive(make_broker):
    broker, reader = flooded(make_broker, bytesPerSecond=1000, byteBurst=1000)
    assert flood([broker.connect(keep_alive=1)], reader, 2, bytes(3000)) > 1.9


@pytest.mark.parametrize("scope, least_seconds", [("connection", 0.45), ("user", 1.45)])
def test_a_users_connections_share_a_rate_only_if_asked(make_broker, scope, least_seconds):
    broker, reader = flooded(make_broker, messagesPerSecond=100, messageBurst=50, floodScope=scope)
    user = broker.add_user()
    assert flood([broker.connect(user=user) for _ in range(2)], reader, 100) > least_seconds


def test_a_flood_waits_in_the_senders_socket_and_holds_up_nobody(make_broker):
    broker, reader = flooded(make_broker, messagesPerSecond=10, messageBurst=100)
    flooder, bystander = broker.connect(), broker.connect()
    before = resident_bytes(broker.pid())
    sender = threading.Thread(target=flooder.send, args=[
        packets.publish(V5, "unread", bytes(64 * 1024)) * 1024 + packets.PINGREQ])
    sender.start()
    broker.wait_event(clientId=flooder.client_id, type="throttled")
    for _ in range(20):
        bystander.publish("flood/calm", qos=1)
        reader.message()
    assert sender.is_alive() and not broker.events(clientId=bystander.client_id, type="throttled")
    assert resident_bytes(broker.pid()) - before < 16 << 20

    broker.set(messagesPerSecond=0)
    sender.join()
    flooder.expect(Type.PINGRESP)
    assert broker.stats()["messages"]["received"] == 1024 + 20


def test_what_was_sent_before_a_hang_up_still_arrives(make_broker):
    broker, reader = flooded(make_broker, messagesPerSecond=100, messageBurst=1)
    client = broker.connect()
    client.send(packets.publish(V5, "flood/last") * 50)
    client.close()
    assert len(reader.messages(50)) == 50
