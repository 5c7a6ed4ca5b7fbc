"""What a client that has logged in can make the broker keep."""

import itertools

import pytest

from harness import V5, Closed, Refused, Type, Will, packets, wait_until
from pressure import GIB, KIB, MIB, QUOTA, sized, subscribe_all

LONG = 65_000
FULL = 0x97


def long_names(prefix, count):
    return (f"{prefix}/{number}/".ljust(LONG, "x") for number in range(count))


def fill_quota(broker):
    """Returns the clients whose subscriptions fill it."""
    clients = [broker.connect() for _ in range(34)]
    last_codes = [subscribe_all(client, long_names(number, QUOTA // 33 // LONG))[-1]
                  for number, client in enumerate(clients)]
    assert set(last_codes[:28]) == {1} and last_codes[-1] == FULL
    broker.wait_event(type="denied", reason="sessions_full")
    return clients


@pytest.mark.parametrize("filters", [lambda count: long_names("long", count),
                                     lambda count: (f"{n}{'/+' * 127}" for n in range(count))],
                         ids=["long", "deep"])
def test_a_sessions_large_filters_take_a_32nd_of_the_quota(broker, pressure, filters):
    client = broker.connect()
    with pressure(brokerd=150 * MIB):
        codes = subscribe_all(client, filters(sized(400, 20_000)))
    assert codes[0] == 1 and codes[-1] == FULL and codes == sorted(codes)
    assert client.subscribe("ordinary/+") == 0
    first, second, *_, refused = filters(codes.index(FULL) + 1)
    assert client.unsubscribe(first, second) == [0, 0]
    assert client.subscribe(refused) == 0


def test_a_full_quota_refuses_only_what_is_out_of_the_ordinary(broker, pressure):
    with pressure(brokerd=QUOTA + 200 * MIB, will=Will("gone", "ordinary"), persistent=True):
        hoarders = fill_quota(broker)
        modest = broker.connect()
        codes = subscribe_all(modest, (f"short/{number}" for number in range(1000)))
        assert set(codes[:32]) == {1} and codes[-1] == FULL
        for options in ({"client_id": "c" * 2000}, {"will": Will("gone", bytes(2000))}):
            with pytest.raises(Refused) as refusal:
                broker.connect(**options)
            assert refusal.value.code == FULL

        assert modest.publish("short", "", 1, topic_alias=1) == 0
        modest.send(packets.publish(V5, "x" * 2000, topic_alias=2))
        assert modest.expect_closed() == FULL
        hoarders.pop(0).disconnect()
        broker.connect("c" * 2000, will=Will("gone", bytes(2000))).ping()


def test_unreleased_qos_2_counts_towards_the_quota(broker):
    fill_quota(broker)
    sender = broker.connect()
    subscribe_all(sender, (f"short/{number}" for number in range(1000)))
    sender.send(*(packets.publish(V5, "t", qos=2, packet_id=n + 1) for n in range(2000)))
    codes = [sender.expect(Type.PUBREC).code for _ in range(2000)]
    assert set(codes[:512]) == {0} and codes[-1] == FULL


@pytest.mark.parametrize("load", sized(["wills", "aliases"], ["wills", "aliases", "ids"]))
def test_a_flood_of_large_things_stops_at_the_quota(broker, pressure, load):
    def add(number):
        if load == "aliases":
            client = broker.connect()
            for alias, topic in enumerate(long_names(number, 64), 1):
                client.publish(topic, "", 1, topic_alias=alias)
            return 64
        will = Will("gone", bytes(LONG), properties={"will_delay": 3600})
        options = {"will": will} if load == "wills" else {"client_id": str(number).ljust(LONG)}
        broker.connect(persistent=True, **options).close()
        return 1

    kept = 0
    with pressure(brokerd=QUOTA + 700 * MIB), pytest.raises((Refused, Closed)) as refusal:
        while kept * LONG < 2 * QUOTA:
            kept += add(kept)
    assert refusal.value.code == FULL
    assert 0.85 * QUOTA < kept * LONG <= 7 / 8 * QUOTA
    if load != "aliases":
        broker.restart("brokerd")
        with pytest.raises(Refused):
            for number in range(3):
                add(kept + number)


def test_large_messages_that_are_never_read_cost_their_readers_alone(broker, pressure):
    sender, payload = broker.connect(), bytes(15 * MIB)
    with pressure(brokerd=2 * QUOTA + 200 * MIB):
        for count in range(2 * QUOTA // len(payload)):
            broker.connect(f"holder{count}").subscribe(f"held/{count}", 1)
            assert sender.publish(f"held/{count}", payload, 1) == 0
        assert broker.stats()["queued"]["bytes"] <= QUOTA + len(payload)
    assert broker.wait_event(reason="buffers_full")["clientId"].startswith("holder")


def test_waiting_replays_keep_no_copy_of_a_long_topic(broker, pressure):
    """Each filter's search ends on the retained topic, and the window lets only one through."""
    topic = "/".join("a" * 16) + "/" + "x" * LONG
    broker.connect().publish(topic, "value", 1, retain=True)
    client = broker.connect(receive_maximum=1)
    filters = ("/".join(levels) + "/#" for levels in itertools.product("a+", repeat=13))
    with pressure():
        assert set(subscribe_all(client, itertools.islice(filters, sized(200, None)))) == {1}
    assert [message.topic for message in client.messages(3)] == [topic] * 3


def test_a_flood_of_retained_topics_stops_at_its_limit(broker, pressure):
    limit = sized(MIB, GIB)
    broker.set(maxRetainedBytes=limit)
    size = sized(KIB, 4 * KIB)
    with pressure(brokerd=limit + 300 * MIB):
        codes = broker.connect().publish_all(
            ((f"r/{number}", bytes(size)) for number in range(limit // size + 1000)), retain=True)
    assert codes[-1] == FULL and 0.8 * limit < codes.count(0) * size < 7 / 8 * limit


def test_a_flood_of_sessions_costs_only_their_owner(broker, pressure, make_crowd):
    limit = sized(100, 10_000)
    broker.set(maxOfflineSessions=limit)
    user, crowd = broker.add_user(), make_crowd()
    broker.connect("kept", user=user, persistent=True).disconnect()
    will = Will("gone", "will", properties={"will_delay": 3600})
    with pressure():
        for number in range(3 * limit):
            crowd.add(packets.connect(V5, f"s{number}", will=will, session_expiry=3600))
            if number % 100 == 99:
                assert all(sock.recv(1) for sock in crowd.sockets)
                crowd.close()
    wait_until(lambda: broker.stats()["clients"]["offline"] == limit, "the surplus to go")
    assert broker.connect("kept", user=user, persistent=True).connack.session_present
