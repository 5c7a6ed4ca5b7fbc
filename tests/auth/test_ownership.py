"""Whose a session is, and what a change to its user does to it."""

import pytest
from logins import may_publish, refusal, topics, why_refused

from harness import ALLOW_ALL, V311, Will, rule, unique

CLIENT_ID_NOT_VALID = 0x85


def leave_queue(broker, user, topic_filter, *topic_names):
    """Makes a stored session with these messages waiting. Returns its client id."""
    client = broker.connect(user=user, persistent=True)
    client.subscribe(topic_filter, 1)
    client.disconnect()
    with broker.connect(user=broker.add_user()) as writer:
        for topic in topic_names:
            writer.publish(topic, "x", 1)
    return client.client_id


def test_another_user_cannot_take_a_client_id(module_broker):
    broker, topic = module_broker, unique()
    owner, other = broker.add_user(), broker.add_user()
    client_id = leave_queue(broker, owner, topic, topic)

    code, event = refusal(broker, client_id, user=other)
    assert (code, event["reason"]) == (CLIENT_ID_NOT_VALID, "session_owned")
    assert owner.username in event["detail"]

    resumed = broker.connect(client_id, user=owner, persistent=True)
    assert why_refused(broker, client_id, user=broker.add_user(), version=V311) == (
        2, "session_owned")
    assert topics(resumed) == [topic]

    resumed.disconnect(session_expiry=0)
    broker.connect(client_id, user=other)


def test_anonymous_clients_count_as_one_owner(open_broker):
    client_id = leave_queue(open_broker, None, "t", "t")
    assert why_refused(open_broker, client_id, user=open_broker.add_user())[1] == "session_owned"
    assert topics(open_broker.connect(client_id, persistent=True)) == ["t"]


def test_with_takeover_by_any_user_the_old_session_is_discarded(make_broker):
    broker = make_broker(settings={"takeover": "anyUser"})
    owner = broker.add_user()
    client_id = leave_queue(broker, owner, "t", "t")
    newcomer = broker.connect(client_id, user=broker.add_user(), persistent=True)
    assert not newcomer.connack.session_present
    assert may_publish(newcomer, "t") and topics(newcomer) == []

    assert topics(broker.connect(client_id, user=owner, persistent=True)) == []
    assert newcomer.expect_closed() == 0x8E


@pytest.mark.parametrize("method, change, reason", [
    ("PATCH", {"generatePassword": True}, "user_changed"),
    ("PATCH", {"acl": []}, "user_changed"),
    ("PATCH", {"enabled": False}, "user_disabled"),
    ("DELETE", None, "user_deleted"),
])
def test_a_change_closes_all_of_that_users_connections(module_broker, method, change, reason):
    broker = module_broker
    user = broker.add_user()
    own = [broker.connect(user=user), broker.connect(user=user, version=V311, tls=True)]
    bystander = broker.connect(user=broker.add_user())
    assert broker.api.request(method, f"users/{user.username}", change).status // 100 == 2
    for client in own:
        client.expect_closed()
        broker.wait_event(clientId=client.client_id, type="disconnected", reason=reason)
    bystander.ping()


def test_a_change_that_changes_nothing_closes_nothing(module_broker):
    user = module_broker.add_user()
    client = module_broker.connect(user=user)
    module_broker.api.patch(f"users/{user.username}", {"enabled": True, "acl": ALLOW_ALL})
    client.ping()


def test_what_is_already_queued_follows_the_new_rules(module_broker):
    broker, root = module_broker, unique()
    user = broker.add_user()
    client_id = leave_queue(broker, user, f"{root}/#", f"{root}/kept", f"{root}/withdrawn")
    broker.api.patch(f"users/{user.username}", {"acl": [rule(f"{root}/kept")]})
    assert topics(broker.connect(client_id, user=user, persistent=True)) == [f"{root}/kept"]


def test_a_namesake_inherits_nothing(module_broker):
    broker, topic = module_broker, unique()
    user = broker.add_user()
    client_id = leave_queue(broker, user, topic, topic)
    broker.api.delete(f"users/{user.username}")
    namesake = broker.connect(client_id, user=broker.add_user(user.username), persistent=True)
    assert not namesake.connack.session_present and topics(namesake) == []


def test_changes_made_while_brokerd_was_down_reach_stored_sessions_and_wills(broker):
    broker.set(willGraceSeconds=0)
    deleted, narrowed, watcher = broker.add_user(), broker.add_user(), broker.add_user()
    ids = {deleted: leave_queue(broker, deleted, "a/#", "a/1"),
           narrowed: leave_queue(broker, narrowed, "b/#", "b/kept", "b/withdrawn"),
           watcher: leave_queue(broker, watcher, "will/#")}
    for name, user in (("deleted", deleted), ("narrowed", narrowed), ("unchanged", watcher)):
        broker.connect(user=user, will=Will(f"will/{name}", "gone", qos=1))

    broker.kill("brokerd")
    broker.api.delete(f"users/{deleted.username}")
    namesake = broker.add_user(deleted.username)
    broker.api.patch(f"users/{narrowed.username}", {"acl": [rule("b/kept")]})
    broker.start("brokerd")

    assert broker.api.request("GET", f"clients/{ids[deleted]}").status == 404
    assert topics(broker.connect(ids[deleted], user=namesake, persistent=True)) == []
    assert why_refused(broker, ids[narrowed], user=namesake)[1] == "session_owned"
    assert topics(broker.connect(ids[narrowed], user=narrowed, persistent=True)) == ["b/kept"]
    assert topics(broker.connect(ids[watcher], user=watcher, persistent=True)) == ["will/unchanged"]
