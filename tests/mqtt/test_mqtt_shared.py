"""Shared subscriptions."""

import pytest

from clauses import both_versions, clause
from harness import Type, packets, rule


@pytest.fixture
def group(topic):
    return f"$share/g/{topic}"


@pytest.fixture
def send(connect, topic):
    """Publishes numbers."""
    def publish(numbers, qos=1):
        for number in numbers:
            writer.publish(topic, str(number), qos)
        writer.ping()

    writer = connect()
    return publish


def numbers(client):
    return [int(message.payload) for message in client.drain()]


@pytest.mark.parametrize("qos", [0, 1, 2])
@both_versions
def test_each_message_goes_to_one_member_in_turn(listen, group, send, qos):
    members = [listen(group) for _ in range(3)]
    send(range(12), qos)
    shares = [numbers(member) for member in members]
    assert sorted(sum(shares, [])) == list(range(12))
    assert [len(share) for share in shares] == [4, 4, 4]


def test_each_shared_subscription_delivers_separately(connect, topic, send):
    client = connect()
    filters = [topic, f"$share/a/{topic}", f"$share/b/{topic}", f"$share/a/{topic}/#"]
    for identifier, name in enumerate(filters, 1):
        client.subscribe(name, 1, subscription_ids=identifier)
    send([1])
    assert sorted(m.properties["subscription_ids"] for m in client.drain()) == [[1], [2], [3], [4]]


@clause(v5="4.8.2-3")
def test_each_member_has_its_own_qos(listen, group, send):
    members = [listen(group, qos) for qos in (0, 1, 2)]
    send(range(3), 2)
    assert [member.message().qos for member in members] == [0, 1, 2]


@clause(v5="4.8.2")
def test_a_member_gets_no_retained_messages(connect, listen, topic, group):
    connect().publish(topic, "x", 1, retain=True)
    listen(group).expect_nothing()


@clause(v5="4.8.2-4")
def test_qos_2_is_completed_with_the_member_that_began_it(connect, listen, group, send):
    chosen = listen(group, persistent=True)
    send([1], 2)
    chosen.message(ack=False)
    other = listen(group)
    chosen.drop()
    other.expect_nothing()
    assert numbers(connect(chosen.client_id, persistent=True)) == [1]


@clause(v5="4.8.2-5")
def test_when_a_session_ends_only_qos_1_moves_on(listen, group, send):
    chosen = listen(group)
    send([1], 1)
    send([2], 2)
    chosen.messages(2, ack=False)
    other = listen(group)
    chosen.drop()
    assert numbers(other) == [1]


@pytest.mark.parametrize("qos, answer", [(1, Type.PUBACK), (2, Type.PUBREC)])
@clause(v5="4.8.2-6")
def test_a_rejected_message_goes_to_nobody_else(listen, group, send, qos, answer):
    chosen = listen(group)
    send([1], qos)
    other = listen(group)
    chosen.send(packets.ack(answer, chosen.message(ack=False).packet_id, 0x80))
    chosen.disconnect()
    other.expect_nothing()


def test_members_that_are_away_or_full_are_passed_over(listen, group, send):
    full = listen(group, receive_maximum=1)
    send([0])
    listen(group, persistent=True).disconnect()
    ready = listen(group)
    send(range(1, 7))
    assert numbers(ready) == [1, 2, 3, 4, 5, 6]
    assert numbers(full) == [0]


def test_members_that_may_not_read_the_topic_are_passed_over(shared_broker, listen, topic, send):
    limited = shared_broker.add_user(acl=[rule(f"{topic}/+")])
    barred, allowed = (listen(f"$share/g/{topic}/#", user=user) for user in (limited, None))
    send(range(4))
    assert (numbers(barred), numbers(allowed)) == ([], [0, 1, 2, 3])


@both_versions
def test_the_backlog_waits_for_whoever_returns(connect, listen, group, send):
    members = [listen(group, persistent=True) for _ in range(2)]
    for member in members:
        member.disconnect()
    send([99], 0)
    send(range(6))
    assert numbers(connect(members[1].client_id, persistent=True)) == list(range(6))
    connect(members[0].client_id, persistent=True).expect_nothing()


def test_the_backlog_ends_with_the_last_member(connect, listen, group, send):
    member = listen(group, persistent=True)
    member.disconnect()
    send([1])
    connect(member.client_id).disconnect()
    listen(group).expect_nothing()


def test_a_member_that_leaves_gets_no_more(listen, topic, group, send):
    leaving, staying = listen(group), listen(group)
    assert leaving.unsubscribe(topic, group) == [0x11, 0]
    send(range(4))
    assert (numbers(leaving), numbers(staying)) == ([], [0, 1, 2, 3])
