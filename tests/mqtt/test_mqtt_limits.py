"""Each key of settings.broker that limits something."""

import pytest

from clauses import both_versions, clause
from harness import V5, V311, Refused, Type, Will, packets, rule, wait_until

KIB = 1024


@pytest.fixture
def limited(make_broker):
    return lambda **settings: make_broker(anonymous=True, settings=settings)


def away(broker, topic_filter, client_id=None, **options):
    """Leaves a stored session behind, and returns its client id."""
    client = broker.connect(client_id, persistent=True, **options)
    assert client.subscribe(topic_filter, 1) == 1
    client.disconnect()
    return client.client_id


def backlog(broker, client_id):
    return [int(m.payload) for m in broker.connect(client_id, persistent=True).drain()]


def fill(broker, topic, count, size=0):
    assert set(broker.connect().publish_all(
        (topic, str(number).ljust(size)) for number in range(count))) == {0}


def refusal(broker, **options):
    with pytest.raises(Refused) as refused:
        broker.connect(**options)
    return refused.value.code


def test_the_defaults(broker):
    assert broker.api.get("settings")["broker"] == {
        "allowAnonymous": False, "anonymousAcl": [], "sharedAcl": [],
        "anonymousFrom": [], "unknownUsers": "refuse", "minPasswordLength": 8,
        "maxConnections": 0, "maxConnectionsPerAddress": 0, "maxPacketSize": 16 << 20,
        "maxInflight": 1024, "receiveMaximum": 65535,
        "maxQueuedMessages": 0, "maxQueuedBytes": 0, "maxTotalQueuedBytes": None,
        "queueWindowBytes": 8 << 20, "maxMemoryBytes": None,
        "maxRetainedBytes": 1 << 30, "maxDelayedMessages": 1_000_000, "queueOverflow": "dropOldest",
        "maxHistoryBytes": 1 << 30,
        "maxOfflineSessions": 1_000_000, "maxSubscriptions": 100_000, "maxTopicLevels": 128,
        "maxSessionExpiry": 0, "maxKeepAlive": 0, "maxTopicAliases": 64, "takeover": "sameUser",
        "messagesPerSecond": 0, "messageBurst": 0, "bytesPerSecond": 0, "byteBurst": 0,
        "floodScope": "connection", "durability": "power", "allowControlCharacters": False,
        "willGraceSeconds": 30, "connectTimeoutSeconds": 30}


def test_anonymous_clients_follow_their_own_rules_and_then_the_shared_ones(broker):
    assert (refusal(broker), refusal(broker, version=V311, username="", password="")) == (0x87, 5)
    broker.set(allowAnonymous=True, anonymousAcl=[rule("both/secret", allow=False), rule("own")],
               sharedAcl=[rule("both/#")])
    for client in (broker.connect(), broker.connect(username="", password="")):
        assert [client.publish(name, qos=1) < 0x80
                for name in ("own", "both/a", "both/secret", "other")] == [True, True, False, False]


def test_zero_means_no_limit_and_no_property(limited):
    broker = limited(maxPacketSize=0, receiveMaximum=0, maxInflight=0, maxQueuedMessages=0,
                     maxQueuedBytes=0, maxTotalQueuedBytes=0, maxRetainedBytes=0,
                     maxDelayedMessages=0, maxOfflineSessions=0, maxSubscriptions=0,
                     maxTopicLevels=0, maxTopicAliases=0)
    client, deep = broker.connect(keep_alive=65535, session_expiry=2**32 - 1), "/" * 2000
    assert client.connack.properties == {}
    assert client.subscribe(deep, 1) == 1
    fill(broker, deep, 1500)
    assert len(client.messages(1500, ack=False)) == 1500
    assert client.publish("$delayed/60/a", "x", 1) == 0
    assert client.publish(deep, bytes(17 << 20), 1, retain=True) == 0
    assert len(client.message().payload) == 17 << 20


@pytest.mark.parametrize("key, reason", [("maxConnections", "too_many_connections"),
                                         ("maxConnectionsPerAddress", "too_many_from_address")])
def test_connections(limited, key, reason):
    broker = limited(**{key: 2})
    first, second = broker.connect(), broker.connect()
    assert (refusal(broker), refusal(broker, version=V311)) == (0x97, 3)
    broker.wait_event(type="refused", reason=reason)
    first.ping()
    second.disconnect()
    broker.connect().ping()


@clause(v5="3.2.2-15")
def test_packet_size(limited):
    broker = limited(maxPacketSize=100)
    room = 100 - len(packets.publish(V5, "a", qos=1))
    new, old = broker.connect(), broker.connect(version=V311)
    assert new.connack.properties["maximum_packet_size"] == 100
    assert new.publish("a", bytes(room), 1) < 0x80
    for client, code in ((new, 0x95), (old, None)):
        client.send(packets.publish(client.version, "a", bytes(room + 1 + (client is old)), qos=1))
        assert client.expect_closed() == code
        broker.wait_event(clientId=client.client_id, reason="packet_too_large")


def test_connect_may_take_256_kib(shared_broker):
    def connect_of(size):
        def padded(length):
            return packets.connect(V5, "c" * length, user_properties=[("k", "v" * 60_000)] * 4)

        return padded(1 + size - len(padded(1)))

    fitting, excessive = shared_broker.open(), shared_broker.open()
    fitting.send(connect_of(256 * KIB))
    assert fitting.expect(Type.CONNACK).code == 0
    excessive.send(connect_of(256 * KIB + 1)[:4])
    assert excessive.expect_closed() is None


def test_connect_must_be_whole_in_time(limited):
    broker = limited(connectTimeoutSeconds=2)
    patient = broker.connect()
    silent, unfinished = broker.open(), broker.open()
    unfinished.send(packets.connect(V5, "unfinished")[:-1])
    assert (silent.expect_closed(), unfinished.expect_closed()) == (None, None)
    patient.ping()
    broker.wait_event(reason="connect_timeout")


def test_inflight_is_the_lower_of_the_setting_and_the_clients_wish(limited):
    broker = limited(maxInflight=3)
    windows = [(broker.connect(version=V311), 3), (broker.connect(receive_maximum=9), 3),
               (broker.connect(receive_maximum=2), 2)]
    for client, _ in windows:
        client.subscribe("a", 1)
    fill(broker, "a", 5)
    for client, window in windows:
        held = client.messages(window, ack=False)
        client.expect_nothing()
        client.acknowledge(held[-1])
        assert client.message(ack=False).payload == str(window).encode()


@clause(v5="3.3.4-7")
def test_receive_maximum(limited):
    broker = limited(receiveMaximum=2)
    client = broker.connect(persistent=True)
    assert client.connack.properties["receive_maximum"] == 2
    for _ in range(3):
        client.publish("a", qos=2)
    for dup in (False, True):
        client = broker.connect(client.client_id, persistent=True)
        for packet_id in (1, 2):
            client.send(packets.publish(V5, "a", qos=2, packet_id=packet_id, dup=dup))
            client.expect(Type.PUBREC, packet_id)

    hasty = broker.connect()
    hasty.send(*(packets.publish(V5, "a", qos=2, packet_id=n) for n in (1, 2, 3)))
    assert [hasty.expect(Type.PUBREC).packet_id for _ in range(2)] == [1, 2]
    assert hasty.expect_closed() == 0x93


@pytest.mark.parametrize("overflow, kept", [("dropOldest", [5, 6, 7]), ("dropNewest", [0, 1, 2])])
def test_queued_messages(limited, overflow, kept):
    broker = limited(maxQueuedMessages=3, queueOverflow=overflow)
    plain, member = away(broker, "a"), away(broker, "$share/g/a")
    fill(broker, "a", 8)
    listed = broker.api.get(f"clients/{plain}")
    assert (listed["queued"], listed["dropped"], listed["drops"]) == (3, 5, {"queue_full": 5})
    stats = broker.stats()
    assert (stats["messages"]["dropped"], stats["drops"]) == (10, {"queue_full": 10})
    assert (backlog(broker, plain), backlog(broker, member)) == (kept, kept)


def test_queued_bytes(limited):
    broker = limited(maxQueuedBytes=35 * KIB)
    client_id = away(broker, "a")
    fill(broker, "a", 8, 10 * KIB)
    assert backlog(broker, client_id) == [5, 6, 7]


def test_flight_stops_at_half_the_bytes_and_is_never_evicted(limited):
    broker = limited(maxQueuedBytes=55 * KIB)
    reader = broker.connect(persistent=True)
    reader.subscribe("a", 1)
    fill(broker, "a", 10, 10 * KIB)
    assert [int(m.payload) for m in reader.messages(3, ack=False)] == [0, 1, 2]
    reader.expect_nothing()
    assert backlog(broker, reader.client_id) == [0, 1, 2, 8, 9]


def test_the_total_counts_a_message_once_and_evicts_from_the_longest_absent(limited):
    broker = limited(maxTotalQueuedBytes=85 * KIB)
    greedy, modest = away(broker, "b"), [away(broker, "a") for _ in range(5)]
    fill(broker, "a", 3, 10 * KIB)
    fill(broker, "b", 9, 10 * KIB)
    assert broker.stats()["drops"] == {"total_queue_full": 4}
    assert [backlog(broker, client_id) for client_id in modest] == [[0, 1, 2]] * 5
    assert backlog(broker, greedy) == [4, 5, 6, 7, 8]


@clause(v311="4.8.0-2", v5="3.4.2-1")
def test_retained_bytes(limited, version):
    broker, payload = limited(maxRetainedBytes=25 * KIB), bytes(10 * KIB)
    client, reader = broker.connect(version=version), broker.connect()
    for name in ("a", "b", "a"):
        assert client.publish(name, payload, 1, retain=True) < 0x80
    reader.subscribe("c")
    client.send(packets.publish(version, "c", payload, qos=1, retain=True))
    if version == V5:
        assert client.expect(Type.PUBACK).code == 0x97
    else:
        client.expect_closed()
    reader.expect_nothing()
    broker.wait_event(clientId=client.client_id, reason="retained_full")
    reader.publish("a", "", 1, retain=True)
    assert reader.publish("c", payload, 1, retain=True) == 0


def test_delayed_messages(limited):
    broker = limited(maxDelayedMessages=2)
    assert broker.connect().publish_all([("$delayed/600/a", "x")] * 3) == [0, 0, 0x97]
    old = broker.connect(version=V311)
    old.send(packets.publish(V311, "$delayed/600/a", qos=1))
    old.expect_closed()
    stats = broker.stats()
    assert (stats["delayed"], stats["drops"]) == (2, {"delayed_full": 2})


def test_the_owner_with_most_offline_sessions_loses_its_longest_absent(limited):
    broker = limited(maxOfflineSessions=5)
    modest, greedy = broker.add_user(), broker.add_user()
    away(broker, "a", "modest", user=modest)
    for number in range(2):
        away(broker, "a", f"greedy{number}", user=greedy)
    assert not broker.events(reason="offline_sessions_high")
    away(broker, "a", "greedy2", user=greedy)
    broker.wait_event(type="system", reason="offline_sessions_high")
    for name in ("greedy3", "greedy0", "greedy4"):
        away(broker, "a", name, user=greedy)
    assert [client["clientId"] for client in broker.api.items("clients")] == [
        "greedy0", "greedy2", "greedy3", "greedy4", "modest"]
    broker.wait_event(clientId="greedy1", reason="session_evicted")


@both_versions
def test_subscriptions_and_levels(limited, version):
    broker = limited(maxSubscriptions=2, maxTopicLevels=3)
    client, refused = broker.connect(version=version), 0x97 if version == V5 else 0x80
    assert client.subscribe("a/b/c/d") == (0x8F if version == V5 else 0x80)
    assert [client.subscribe(name) for name in ("a/b/#", "b", "c", "b")] == [0, 0, refused, 0]
    client.unsubscribe("b")
    assert client.subscribe("c") == 0

    writer = broker.connect()
    assert [writer.publish(name, qos=1) for name in ("a/b/c", "a/b/c/")] == [0, 0x90]
    assert [message.topic for message in client.drain()] == ["a/b/c"]
    assert broker.stats()["drops"] == {"too_many_levels": 1}


def test_session_expiry_binds_every_version(limited):
    broker = limited(maxSessionExpiry=1)
    assert "session_expiry" not in broker.connect(session_expiry=1).connack.properties
    asking, raising = broker.connect(session_expiry=600), broker.connect(session_expiry=1)
    assert asking.connack.properties["session_expiry"] == 1
    asking.disconnect()
    raising.disconnect(session_expiry=600)
    away(broker, "a", version=V311)
    wait_until(lambda: broker.stats()["clients"]["offline"] == 0, "the sessions to expire")


@clause(v5="3.1.2-21 3.2.2-21")
def test_keep_alive_binds_5_0_only(limited):
    broker = limited(maxKeepAlive=1)
    old = broker.connect(version=V311, keep_alive=600)
    assert "server_keep_alive" not in broker.connect(keep_alive=1).connack.properties
    for client in [broker.connect(keep_alive=seconds) for seconds in (0, 600)]:
        assert client.connack.properties["server_keep_alive"] == 1
        assert client.expect_closed() == 0x8D
    old.ping()


@clause(v5="3.2.2-17 3.2.2-18")
def test_topic_aliases(limited):
    broker = limited(maxTopicAliases=2)
    before = broker.connect()
    broker.set(maxTopicAliases=0)
    after = broker.connect()
    assert before.publish("a", qos=1, topic_alias=2) < 0x80
    for client, alias in ((before, 3), (after, 1)):
        client.publish("a", topic_alias=alias)
        assert client.expect_closed() == 0x94


def test_any_user_may_take_a_client_id_but_not_its_queue(limited):
    broker = limited(takeover="anyUser")
    owner, watcher = broker.add_user(), broker.connect()
    watcher.subscribe("wills")
    holder = broker.connect(user=owner, persistent=True, will=Will("wills"))
    holder.subscribe("a", 1)
    fill(broker, "a", 2)
    taker = broker.connect(holder.client_id, persistent=True)
    assert not taker.connack.session_present
    assert holder.expect_closed() == 0x8E
    assert len(watcher.drain()) == 1
    taker.expect_nothing()
