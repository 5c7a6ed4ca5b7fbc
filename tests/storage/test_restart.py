"""What a restart keeps, what it does not, and how time passes meanwhile."""

import time

import pytest

from harness import V5, V311, Refused, Type, Will, packets, rule, wait_until
from storage_tools import MIB, let_pass, payloads, restored, retained, stored_bytes

PROPERTIES = {"content_type": "text/plain", "response_topic": "back", "correlation_data": b"\0\1",
              "user_properties": [("a", "1"), ("a", "2")], "payload_format": 1}

both_ways = pytest.mark.parametrize("kill", [False, True], ids=["stop", "kill"])


@pytest.fixture
def brokerd(make_broker):
    return make_broker(anonymous=True, programs=["brokerd"])


def leave_subscribed(broker, name, *filters, qos=1, **options):
    client = broker.connect(name, persistent=True, **options)
    for each in filters:
        assert client.subscribe(each, qos) == qos
    client.disconnect()


@both_ways
def test_the_start_logs_what_it_restored(brokerd, kill):
    leave_subscribed(brokerd, "one", "a", "b", "$share/g/c")
    leave_subscribed(brokerd, "two", "a", version=V311)
    passing = brokerd.connect("clean")
    passing.subscribe("a")
    for topic, payload in [("r/1", "old"), ("r/1", "new"), ("r/2", "x"), ("r/2", ""), ("r/3", "y")]:
        passing.publish(topic, payload, qos=1, retain=True)
    passing.publish("$delayed/600/d", "later", qos=1)
    brokerd.restart(kill=kill)

    assert restored(brokerd) == "retained=2 sessions=2 subscriptions=4 delayed=1"
    assert retained(brokerd) == {"r/1": b"new", "r/3": b"y"}
    assert not brokerd.connect("clean", persistent=True).connack.session_present


@both_ways
def test_messages_and_subscriptions_keep_every_detail(brokerd, kill):
    reader = brokerd.connect("reader", persistent=True)
    reader.subscribe("t/#", qos=2, retain_as_published=True, no_local=True, subscription_ids=[7])
    reader.disconnect()
    brokerd.connect().publish("t/é", "before", qos=2, retain=True, **PROPERTIES)
    brokerd.restart(kill=kill)
    brokerd.connect().publish("t/é", "after", qos=2, retain=True, **PROPERTIES)
    brokerd.restart(kill=kill)

    reader = brokerd.connect("reader", persistent=True)
    reader.publish("t/own", "no echo", qos=1)
    messages = reader.drain()
    assert payloads(messages) == ["before", "after"]
    for message in messages:
        assert (message.topic, message.qos, message.retain) == ("t/é", 2, True)
        assert message.properties == {**PROPERTIES, "subscription_ids": [7]}


@pytest.mark.parametrize("version", [V311, V5])
def test_unfinished_exchanges_resume_where_they_were(brokerd, version):
    reader = brokerd.connect("reader", version=version, persistent=True)
    reader.subscribe("t", qos=2)
    writer = brokerd.connect("writer", version=version, persistent=True)
    writer.publish("t", "released", qos=2)
    writer.send(packets.publish(version, "t", "unreleased", qos=2, packet_id=77))
    writer.expect(Type.PUBREC, 77)
    released, unanswered = reader.messages(2, ack=False)
    reader.send(packets.ack(Type.PUBREC, released.packet_id))
    reader.expect(Type.PUBREL, released.packet_id)
    brokerd.restart(kill=True)

    writer = brokerd.connect("writer", version=version, persistent=True)
    writer.send(packets.publish(version, "t", "unreleased", qos=2, packet_id=77, dup=True))
    writer.expect(Type.PUBREC, 77)
    reader = brokerd.connect("reader", version=version, persistent=True)
    reader.expect(Type.PUBREL, released.packet_id)
    again = reader.message(ack=False)
    assert (again.packet_id, again.dup, again.payload) == (unanswered.packet_id, True,
                                                           b"unreleased")
    reader.expect_nothing()


def test_an_erased_session_stays_erased(brokerd):
    for name in ("cleaned", "shortened"):
        leave_subscribed(brokerd, name, "t")
    brokerd.connect().publish("t", "x", qos=1)
    brokerd.connect("shortened", persistent=True, session_expiry=0)
    brokerd.connect("cleaned")
    brokerd.restart(kill=True)
    assert restored(brokerd) == "retained=0 sessions=0 subscriptions=0 delayed=0"


def test_a_shared_group_s_backlog_waits_for_whoever_returns(brokerd):
    for name in ("a", "b"):
        leave_subscribed(brokerd, name, "$share/g/t")
    brokerd.connect().publish_all(("t", str(number)) for number in range(5))
    brokerd.restart(kill=True)
    assert payloads(brokerd.connect("b", persistent=True).drain()) == list("01234")
    brokerd.connect("a", persistent=True).expect_nothing()


def test_a_retained_replay_resumes(brokerd):
    topics = {f"r/{number}" for number in range(30)}
    brokerd.connect().publish_all(((topic, "x") for topic in topics), retain=True)
    brokerd.connect("reader", persistent=True, receive_maximum=2).subscribe("r/#", qos=1)
    brokerd.restart(kill=True)
    reader = brokerd.connect("reader", persistent=True)
    assert {message.topic for message in reader.drain()} == topics


def test_expiry_keeps_counting_while_the_broker_is_down(brokerd):
    leave_subscribed(brokerd, "lasting", "t/#")
    leave_subscribed(brokerd, "brief", "t/#", session_expiry=2)
    brokerd.connect("connected", persistent=True, session_expiry=2)
    writer = brokerd.connect()
    writer.publish("t/brief", "brief", qos=1, retain=True, message_expiry=2)
    writer.publish("t/lasting", "lasting", qos=1, retain=True, message_expiry=100)
    published = time.time()
    brokerd.kill()
    let_pass(2.1, published)
    brokerd.start()

    # One that was connected at the crash counts from this start.
    assert restored(brokerd) == "retained=1 sessions=2 subscriptions=1 delayed=0"
    assert not brokerd.connect("brief", persistent=True).connack.session_present
    (message,) = brokerd.connect("lasting", persistent=True).drain()
    assert message.payload == b"lasting"
    assert 60 < message.properties["message_expiry"] <= 98


@both_ways
def test_without_a_grace_wills_of_connected_clients_fire_at_the_next_start(make_broker, kill):
    brokerd = make_broker(anonymous=True, programs=["brokerd"], settings={"willGraceSeconds": 0})
    leave_subscribed(brokerd, "watcher", "will/#")
    brokerd.connect(will=Will("will/polite", "polite", qos=1)).disconnect()
    brokerd.connect(version=V311, will=Will("will/clean", "clean", qos=1, retain=True))
    for name, delay in [("soon", 1), ("returning", 600)]:
        brokerd.connect(name, persistent=True,
                        will=Will(f"will/{name}", name, qos=1, properties={"will_delay": delay}))
    (brokerd.kill if kill else brokerd.stop)()
    started = time.monotonic()
    brokerd.start()

    brokerd.connect("returning", persistent=True).disconnect()
    watcher = brokerd.connect("watcher", persistent=True)
    assert payloads(watcher.messages(2)) == ["clean", "soon"]
    assert time.monotonic() - started >= 1
    watcher.publish("barrier", "x", qos=1, retain=True)
    brokerd.restart(kill=kill)
    brokerd.connect("watcher", persistent=True).expect_nothing()
    assert retained(brokerd, "will/#") == {"will/clean": b"clean"}


def test_stored_sessions_keep_their_owner_and_follow_their_user(open_broker):
    broker = open_broker
    kept, narrowed, deleted = (broker.add_user(name) for name in ("kept", "narrowed", "deleted"))
    for user in (kept, narrowed, deleted):
        leave_subscribed(broker, user.username, "t/#", user=user)
    broker.connect().publish_all([("t/open", "open"), ("t/secret", "secret")])
    broker.kill("brokerd")
    broker.api.patch("users/narrowed", {"acl": [rule("t/open")]})
    broker.api.delete("users/deleted")
    namesake = broker.add_user("deleted")
    broker.start("brokerd")

    with pytest.raises(Refused) as refusal:
        broker.connect("kept", user=narrowed, persistent=True)
    assert refusal.value.code == 0x85
    for user, owed in [(kept, ["open", "secret"]), (narrowed, ["open"])]:
        assert payloads(broker.connect(user.username, user=user, persistent=True).drain()) == owed
    assert not broker.connect("deleted", user=namesake, persistent=True).connack.session_present


def test_sys_values_are_not_stored(brokerd):
    reader = brokerd.connect()
    reader.subscribe("$SYS/broker/version")
    assert reader.message().retain
    reader.publish("barrier", "x", qos=1, retain=True)
    brokerd.restart(kill=True)
    assert restored(brokerd).startswith("retained=1 ")


def test_a_message_is_stored_once_and_its_space_comes_back(brokerd):
    names = [f"reader{number}" for number in range(8)]
    for name in names:
        leave_subscribed(brokerd, name, "t")
    brokerd.connect().publish_all([("t", bytes(MIB))] * 10)
    brokerd.restart()
    assert 10 * MIB < stored_bytes(brokerd) < 20 * MIB
    for name in names:
        reader = brokerd.connect(name, persistent=True)
        reader.messages(10)
        reader.expect_nothing()
    wait_until(lambda: stored_bytes(brokerd) < MIB, "the files to shrink")


def test_without_persistence_no_database_is_touched(brokerd):
    brokerd.connect().publish("stored", "x", qos=1, retain=True)
    brokerd.stop()
    database = brokerd.data_dir / "broker.db"
    before = database.read_bytes()
    brokerd.configure({"persistence": False})
    brokerd.start()
    leave_subscribed(brokerd, "reader", "t")
    brokerd.connect().publish("t", "in memory", qos=1, retain=True)
    assert payloads(brokerd.connect("reader", persistent=True).drain()) == ["in memory"]
    assert list(brokerd.data_dir.glob("broker.db*")) == [database]
    assert database.read_bytes() == before

    database.unlink()
    brokerd.restart()
    assert retained(brokerd) == {}
    assert not list(brokerd.data_dir.glob("broker.db*"))
