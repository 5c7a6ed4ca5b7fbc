"""Restarts and disk failures that catch a message, or a client, between two states."""

import pytest

from harness import V5, V311, Refused, Will
from storage_tools import file_size_limit, payloads, retained

GROUP = "$share/g/jobs"


def absent_member(broker, client_id, **options):
    member = broker.connect(client_id, persistent=True, **options)
    member.subscribe(GROUP, qos=1)
    member.disconnect()


@pytest.mark.parametrize("kill", [False, True])
def test_what_a_clean_member_had_not_acknowledged_returns_to_its_group(make_broker, kill):
    broker = make_broker(anonymous=True, programs=["brokerd"])
    absent_member(broker, "stored")
    writer = broker.connect()
    writer.publish("jobs", "done", qos=1)
    writer.publish("jobs", "from the backlog", qos=1)
    clean = broker.connect()
    clean.subscribe(GROUP, qos=1)
    writer.publish("jobs", "live", qos=1)
    clean.acknowledge(clean.messages(3, ack=False)[0])
    clean.ping()
    writer.publish("commit", "all so far", qos=1, retain=True)

    broker.restart(kill=kill)
    assert payloads(broker.connect("stored", persistent=True).drain()) == [
        "from the backlog", "live"]


def test_a_member_deleted_while_down_leaves_its_messages_to_the_others(open_broker):
    broker = open_broker
    leaving, staying = broker.add_user(), broker.add_user()
    absent_member(broker, "second", user=staying)
    first = broker.connect("first", persistent=True, user=leaving)
    first.subscribe(GROUP, qos=1)
    broker.connect().publish("jobs", "job", qos=1)
    first.message(ack=False)

    broker.stop("brokerd")
    broker.api.delete(f"users/{leaving.username}")
    broker.start("brokerd")
    assert payloads(broker.connect("second", persistent=True, user=staying).drain()) == ["job"]


def test_a_retained_value_is_not_resent_after_a_newer_live_one(make_broker):
    broker = make_broker(anonymous=True, programs=["brokerd"])
    writer = broker.connect()
    for topic in ("t/1", "t/2", "t/3", "t/4"):
        writer.publish(topic, "old", qos=1, retain=True)
    reader = broker.connect("reader", persistent=True, receive_maximum=3)
    reader.subscribe("t/+", qos=1)
    writer.publish("t/4", "new", qos=1)
    for message in reader.messages(3, ack=False):
        reader.acknowledge(message)
    assert payloads(reader.messages(2, ack=False)) == ["old", "new"]

    broker.restart()
    assert payloads(broker.connect("reader", persistent=True).drain()) == ["old", "new"]


@pytest.mark.parametrize("version", [V311, V5])
def test_a_clean_client_whose_will_meets_the_failure_is_let_in(open_broker, version):
    with file_size_limit(open_broker, 1):
        open_broker.connect(version=version, will=Will("will", "gone")).ping()


@pytest.mark.parametrize("version, code", [(V311, 3), (V5, 0x88)])
def test_a_new_session_that_meets_the_failure_is_refused(open_broker, version, code):
    open_broker.connect().publish("commit", qos=1, retain=True)
    with file_size_limit(open_broker, 1), pytest.raises(Refused) as refusal:
        open_broker.connect(version=version, persistent=True,
                            will=Will("will", "never let in", retain=True))
    assert refusal.value.code == code
    assert retained(open_broker) == {}
