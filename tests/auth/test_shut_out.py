"""What a user that is deleted, disabled or banned has left for later."""

import pytest

from harness import Will, unique


def shut_out(broker, how, user, client):
    """Returns the reason that events give."""
    if how == "delete":
        broker.api.delete(f"users/{user.username}")
        return "user_deleted"
    if how == "disable":
        broker.api.patch(f"users/{user.username}", {"enabled": False})
        return "user_disabled"
    value = {"username": user.username, "clientId": client.client_id}[how]
    broker.api.post("bans", {"kind": how, "value": value})
    return "banned"


every_way = pytest.mark.parametrize("how", ["delete", "disable", "username", "clientId"])


@pytest.fixture
def topic():
    return unique()


@pytest.fixture
def watcher(broker, topic):
    client = broker.connect(user=broker.add_user(), persistent=True)
    client.subscribe(topic, 1)
    return client


@every_way
def test_a_waiting_will_is_dropped_and_counted(broker, watcher, topic, how):
    user = broker.add_user()
    client = broker.connect(user=user, session_expiry=600,
                            will=Will(topic, "gone", properties={"will_delay": 600}))
    client.drop()
    broker.wait_event(clientId=client.client_id, type="disconnected")
    before = broker.stats()["messages"]["dropped"]
    reason = shut_out(broker, how, user, client)
    assert broker.wait_event(clientId=client.client_id, type="dropped")["reason"] == reason
    assert broker.stats()["messages"]["dropped"] == before + 1
    watcher.expect_nothing()


@every_way
def test_a_delayed_message_is_dropped_and_counted(broker, watcher, topic, how):
    user = broker.add_user()
    client = broker.connect(user=user)
    assert client.publish(f"$delayed/2/{topic}", "later", qos=1) == 0
    client.disconnect()
    before = broker.stats()["messages"]["dropped"]
    reason = shut_out(broker, how, user, client)
    assert broker.wait_event(clientId=client.client_id, type="dropped")["reason"] == reason
    assert broker.stats()["messages"]["dropped"] == before + 1
    watcher.expect_nothing()


def test_a_delayed_message_is_published_if_its_user_is_enabled_again(broker, watcher, topic):
    user = broker.add_user()
    broker.connect(user=user).publish(f"$delayed/2/{topic}", "later", qos=1)
    for enabled in (False, True):
        broker.api.patch(f"users/{user.username}", {"enabled": enabled})
    assert watcher.message().payload == b"later"


def test_a_delayed_message_goes_with_a_user_deleted_while_brokerd_was_down(make_broker):
    broker = make_broker()
    user = broker.add_user()
    broker.connect(user=user).publish("$delayed/600/t", "later", qos=1)
    broker.kill("brokerd")
    broker.api.delete(f"users/{user.username}")
    broker.add_user(user.username)
    broker.start("brokerd")
    assert broker.api.items("delayed") == []
    broker.wait_event(type="dropped", reason="user_deleted")


def test_a_ban_of_the_address_reaches_a_delayed_message_after_a_restart(make_broker):
    broker = make_broker(anonymous=True)
    broker.connect("lamp").publish("$delayed/3/t", "later", qos=1, retain=True)
    broker.api.post("bans", {"kind": "address", "value": broker.host})
    broker.restart("brokerd", kill=True)
    broker.wait_event(clientId="lamp", type="dropped", reason="banned")
    assert broker.stats()["retained"] == 0
