"""For each total, one user tries every way to fill it. Another loses nothing and is refused
nothing."""

import itertools
from contextlib import suppress

import pytest

from harness import V5, V311, Closed, Refused, Will, packets, wait_until
from pressure import KIB, MIB, offer, subscribe_all

FULL = 0x97
MODEST = [f"{number:0100}" for number in range(300)]


@pytest.fixture(params=[True, False], ids=["stored", "unstored"])
def broker(make_broker, request):
    return make_broker(config={"persistence": request.param},
                       settings={"maxMemoryBytes": 48 * MIB, "queueWindowBytes": 64 * KIB})


stored_only = pytest.mark.parametrize("broker", [True], ids=["stored"], indirect=True)


@pytest.fixture
def hog(broker):
    return broker.add_user("hog")


@pytest.fixture
def modest(broker):
    return broker.add_user("modest")


def subscribed(broker, user, topic, qos=1, **options):
    client = broker.connect(user=user, **options)
    client.subscribe(topic, qos)
    return client


def flood(broker, user, topics, size, count):
    with broker.connect(user=user) as sender:
        sender.publish_all((topic, bytes(size))
                           for topic in itertools.islice(itertools.cycle(topics), count))


def absent_sessions(broker, hog):
    topics = [f"hog/{number}" for number in range(32)]
    for topic in topics:
        subscribed(broker, hog, topic, persistent=True).disconnect()
    flood(broker, hog, topics, 2000, 2000)


def one_long_queue(broker, hog):
    subscribed(broker, hog, "hog", persistent=True).disconnect()
    flood(broker, hog, ["hog"], 400, 8000)


def never_acknowledging(broker, hog):
    topics = [f"hog/{number}" for number in range(32)]
    for topic in topics:
        subscribed(broker, hog, topic, persistent=True)
    flood(broker, hog, topics, 100 * KIB, 64)


def shared_group(broker, hog):
    subscribed(broker, hog, "$share/g/hog", persistent=True).disconnect()
    flood(broker, hog, ["hog"], 2000, 2000)


def unread_qos0(broker, hog):
    subscribed(broker, hog, "hog", 0)
    flood(broker, hog, ["hog"], 20 * KIB, 1000)


@pytest.mark.parametrize("way", [absent_sessions, one_long_queue, never_acknowledging,
                                 shared_group, unread_qos0])
def test_queues(broker, hog, modest, way):
    broker.set(maxTotalQueuedBytes=MIB)
    subscribed(broker, modest, "modest", client_id="away", persistent=True).disconnect()
    slow = subscribed(broker, modest, "modest", receive_maximum=1)
    sender = broker.connect(user=modest, version=V311)
    for half in (MODEST[:150], MODEST[150:]):
        sender.publish_all(("modest", text) for text in half)
        way(broker, hog)
    assert broker.stats()["messages"]["dropped"] > 0
    wait_until(lambda: broker.stats()["queued"]["bytes"] < 1.2 * MIB, "the total to hold")
    for client in (slow, broker.connect("away", user=modest, persistent=True)):
        assert [message.payload.decode() for message in client.messages(len(MODEST))] == MODEST
    assert "modest" not in {loss["username"] for loss in broker.api.get("usage")["losses"]}


def test_within_one_owner_the_longest_absent_pays_first(broker, hog):
    broker.set(maxTotalQueuedBytes=MIB)
    for name, count in ("long-gone", 300), ("just-left", 750):
        subscribed(broker, hog, name, client_id=name, persistent=True).disconnect()
        flood(broker, hog, [name], 1000, count)
    assert [loss["name"] for loss in broker.api.get("usage")["losses"]] == ["long-gone"]
    assert len(broker.connect("just-left", user=hog, persistent=True).messages(750)) == 750


@pytest.mark.parametrize("limit", [MIB, 0], ids=["maxRetainedBytes", "memory"])
def test_retained_messages(broker, hog, modest, limit):
    broker.set(maxRetainedBytes=limit)
    device = broker.connect(user=modest, version=V311)
    device.publish("modest/status", "on", 1, retain=True)
    with broker.connect(user=hog) as sender:
        sender.publish("hog/status", "on", 1, retain=True)
        topics = [f"hog/{number}".ljust(300, "x") for number in range(14_000)]
        assert sender.publish_all(((topic, "v") for topic in topics), retain=True)[-1] == FULL
        assert sender.publish("hog/status", "offline", 1, retain=True) == 0
        assert FULL in sender.publish_all(((topic, bytes(500)) for topic in topics[:2500]),
                                          retain=True)
    device.publish("modest/status", '{"state": "offline"}', 1, retain=True)
    device.publish_all(((f"modest/{number}", "value") for number in range(100)), retain=True)
    assert broker.api.get("retained?filter=modest/%23")["total"] == 101


@pytest.mark.parametrize("setting", [{"maxDelayedMessages": 1000},
                                     {"maxTotalQueuedBytes": 200 * KIB}, {}], ids=str)
def test_delayed_messages(broker, hog, modest, setting):
    broker.set(**setting)
    sender = broker.connect(user=hog)
    for size in (400, 0):
        assert sender.publish_all([("$delayed/3600/hog", bytes(size))] * 2000)[-1] == FULL
    codes = broker.connect(user=modest).publish_all([("$delayed/3600/modest", "soon")] * 50)
    assert set(codes) == {0}


def test_sessions_and_subscriptions(broker, hog, modest):
    with pytest.raises(Refused):
        for number in range(200):
            with broker.connect(user=hog, persistent=True) as client:
                subscribe_all(client, (f"{number}/{n}/".ljust(900, "x") for n in range(100)))
    for options in ({"will": Will("gone", bytes(60_000))}, {"client_id": "c" * 60_000}):
        with pytest.raises(Refused):
            broker.connect(user=hog, **options)
    for number in range(20):
        client = broker.connect(user=modest, persistent=True, will=Will("gone", "will"))
        assert set(subscribe_all(client, (f"modest/{number}/{n}/#" for n in range(10)))) == {1}


def test_buffers(broker, hog, modest):
    broker.set(maxPacketSize=MIB)
    large = packets.publish(V5, "modest", bytes(1000 * KIB), qos=1, packet_id=1)
    patient = broker.connect(user=modest)
    patient.send(large[:-1])
    for _ in range(40):
        with suppress(Closed):
            offer(broker.connect(user=hog).transport, large[:200 * KIB])
    assert broker.wait_event(reason="buffers_full")["username"] == "hog"
    patient.send(large[-1:])
    assert patient.receive().code == 0


def test_messages_in_flight(broker, hog, modest):
    for _ in range(32):
        subscribed(broker, hog, "hog", persistent=True)
    flood(broker, hog, ["hog"], MIB, 1)
    reader = subscribed(broker, modest, "modest")
    flood(broker, modest, ["modest"], 100, 100)
    assert len(reader.arrived()) == 100


def test_a_deserted_group_pays_before_a_session_that_has_just_left(broker, hog):
    broker.set(maxTotalQueuedBytes=MIB)
    subscribed(broker, hog, "$share/g/hog", persistent=True).disconnect()
    flood(broker, hog, ["hog"], 400, 3000)
    subscribed(broker, hog, "late", client_id="late", persistent=True).disconnect()
    flood(broker, hog, ["late"], 400, 20)
    assert [loss["name"] for loss in broker.api.get("usage")["losses"]] == ["$share/g/hog"]


def test_evicting_the_last_member_of_a_group_is_a_loss(broker, hog):
    broker.set(maxOfflineSessions=1)
    subscribed(broker, hog, "$share/g/hog", persistent=True).disconnect()
    flood(broker, hog, ["hog"], 400, 500)
    broker.connect(user=hog, persistent=True).disconnect()
    [loss] = wait_until(lambda: broker.api.get("usage")["losses"], "the loss")
    assert (loss["reason"], loss["messages"]) == ("session_evicted", 500)


@stored_only
def test_who_has_left_a_group_stops_paying_for_it(broker, hog, modest):
    broker.set(maxTotalQueuedBytes=MIB)
    subscribed(broker, modest, "modest", persistent=True).disconnect()
    flood(broker, modest, ["modest"], 100, 300)
    first = subscribed(broker, modest, "$share/g/hog", receive_maximum=1)
    flood(broker, hog, ["hog"], 400, 300)
    with broker.connect(user=hog) as sender:
        sender.publish("hog", "waits at QoS 0")
        sender.ping()
    subscribed(broker, hog, "$share/g/hog", receive_maximum=1)
    first.disconnect()
    flood(broker, hog, ["hog"], 2000, 600)
    losses = wait_until(lambda: broker.api.get("usage")["losses"], "the loss")
    assert [loss["name"] for loss in losses] == ["$share/g/hog"]


@stored_only
def test_many_groups_leave_room_for_the_filters_of_others(broker, hog, modest):
    with pytest.raises(Refused):
        for number in range(200):
            with broker.connect(user=hog, persistent=True) as client:
                subscribe_all(client, (f"$share/{number}/{n}" for n in range(32)))
    client = broker.connect(user=modest)
    assert set(subscribe_all(client, (f"modest/{n}" for n in range(100)))) == {1}


@stored_only
def test_long_topics_in_flight_cost_others_nothing(broker, hog, modest):
    topics = [f"{number}/".ljust(65_000, "x") for number in range(200)]
    clients = [subscribed(broker, hog, f"{number}/#") for number in range(len(topics))]
    sender = broker.connect(user=hog)
    codes = {sender.publish(topic, "v", 1) for topic in topics}
    reader = subscribed(broker, modest, "modest/#")
    flood(broker, modest, ["modest/".ljust(600, "x")], 500, 10)
    assert len(reader.arrived()) == 10 and codes == {0}
    for client in clients[:-1]:
        client.close()
    assert clients[-1].message().topic == topics[-1]


@stored_only
def test_a_clean_session_that_a_limit_ends_is_a_loss(broker, hog):
    broker.set(maxTotalQueuedBytes=MIB)
    for number in range(4):
        subscribed(broker, hog, f"hog/{number}")
    flood(broker, hog, [f"hog/{number}" for number in range(4)], 400 * KIB, 4)
    losses = wait_until(lambda: broker.api.get("usage")["losses"], "the loss")
    assert {(loss["reason"], loss["messages"]) for loss in losses} == {("total_queue_full", 1)}
