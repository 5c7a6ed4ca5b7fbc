"""The ACL at every point where a message is written or read."""

import pytest
from logins import NOT_AUTHORIZED, may_publish, may_subscribe, topics

from harness import V311, Will, rule, unique


@pytest.fixture
def broker(module_broker):
    return module_broker


@pytest.fixture
def root():
    return unique()


@pytest.fixture
def admin(broker):
    return broker.connect(user=broker.add_user())


def client_with(broker, *rules, client_id=None, **options):
    return broker.connect(client_id, user=broker.add_user(acl=rules), **options)


def test_the_first_rule_that_matches_filter_and_direction_decides(broker, root):
    client = client_with(broker, rule(f"{root}/a", "read", False),
                         rule(f"{root}/b", "write", False),
                         rule(f"{root}/+"), rule(f"{root}/c", allow=False))
    levels = ["a", "b", "c", "c/deeper"]
    assert [may_publish(client, f"{root}/{n}") for n in levels] == [True, False, True, False]
    assert [may_subscribe(client, f"{root}/{n}") for n in levels] == [False, True, True, False]


def test_a_forbidden_publish_is_dropped_and_recorded(broker, admin, root):
    admin.subscribe(f"{root}/#")
    new, old = client_with(broker), client_with(broker, version=V311)
    for qos in (0, 1, 2):
        assert new.publish(root, "x", qos, retain=True) == (NOT_AUTHORIZED if qos else 0)
        assert old.publish(root, "x", qos, retain=True) == 0
    admin.subscribe(root)
    admin.expect_nothing()
    broker.wait_event(clientId=old.client_id, type="denied", reason="publish_denied")

    assert (new.subscribe(root), old.subscribe(root)) == (NOT_AUTHORIZED, 0x80)
    broker.wait_event(clientId=new.client_id, type="denied", reason="subscribe_denied")


def test_placeholders_stand_anywhere_in_a_level(broker):
    user = broker.add_user(acl=[rule("dev-$u/$c.log"), rule("price/$$u")])
    client = broker.connect("lamp", user=user)
    assert may_publish(client, f"dev-{user.username}/lamp.log") and may_publish(client, "price/$u")
    assert not may_publish(client, f"dev-{user.username}/fan.log")
    assert not may_publish(client, f"price/{user.username}")


@pytest.mark.parametrize("client_id", ["#", "+", "a/b"])
def test_a_client_id_cannot_widen_a_right(broker, root, client_id):
    client = client_with(broker, rule(f"{root}/own/$c/#"), rule(f"{root}/open/$c/off", allow=False),
                         rule(f"{root}/open/#"), rule(f"{root}/free"), client_id=client_id)
    assert not may_publish(client, f"{root}/own/a/b") and not may_subscribe(client, f"{root}/own/#")
    assert not may_publish(client, f"{root}/open/anything")
    assert may_publish(client, f"{root}/free")
    client.disconnect()


def test_dollar_topics_must_be_named(broker):
    assert not may_subscribe(client_with(broker, rule("#"), rule("+/#")), "$SYS/#")
    assert not may_subscribe(client_with(broker, rule("$c/#"), client_id="$SYS"), "$SYS/#")
    named = client_with(broker, rule("$SYS/#"))
    assert may_subscribe(named, "$SYS/none") and not may_publish(named, "$SYS/none")


def test_a_partly_readable_subscription_is_filtered_live_retained_and_queued(broker, admin, root):
    def publish(level, **options):
        for branch in ("secret", "public", "unlisted"):
            admin.publish(f"{root}/{branch}/{level}", "x", 1, **options)

    user = broker.add_user(acl=[rule(f"{root}/secret/#", allow=False), rule(f"{root}/public/#"),
                                rule(f"{root}/secret/+")])
    publish("retained", retain=True)
    reader = broker.connect(user=user, persistent=True)
    assert not may_subscribe(reader, f"{root}/secret/+")
    assert may_subscribe(reader, f"{root}/#", qos=1)
    publish("live")
    assert topics(reader) == [f"{root}/public/live", f"{root}/public/retained"]

    reader.disconnect()
    publish("queued")
    assert topics(broker.connect(reader.client_id, user=user, persistent=True)) == [
        f"{root}/public/queued"]


def test_a_shared_group_chooses_among_members_that_may_read(broker, admin, root):
    members = {level: client_with(broker, rule(f"{root}/{level}")) for level in "ab"}
    assert not may_subscribe(members["a"], f"$share/g/{root}/b")
    for member in members.values():
        assert may_subscribe(member, f"$share/g/{root}/#", qos=1)
    for level in "aabbab":
        admin.publish(f"{root}/{level}", "x", 1)
    for level, member in members.items():
        assert topics(member) == [f"{root}/{level}"] * 3


def test_a_will_is_checked_when_it_fires(broker, admin, root):
    admin.subscribe(f"{root}/#")
    for level in ("forbidden", "allowed"):
        client_with(broker, rule(f"{root}/allowed"), will=Will(f"{root}/{level}", "gone")).drop()
    assert topics(admin) == [f"{root}/allowed"]

    user = broker.add_user()
    client = broker.connect(user=user, will=Will(f"{root}/withdrawn", "gone"))
    broker.api.patch(f"users/{user.username}", {"acl": []})
    client.expect_closed()
    admin.expect_nothing()


def test_a_will_that_has_waited_needs_a_user_who_may_log_in(broker, admin, root):
    admin.subscribe(f"{root}/#")
    disabled, enabled = broker.add_user(), broker.add_user()
    clients = [broker.connect(user=user, session_expiry=60,
                              will=Will(f"{root}/{user.username}", properties={"will_delay": 1}))
               for user in (disabled, enabled)]
    broker.api.patch(f"users/{disabled.username}", {"enabled": False})
    clients[1].drop()
    assert admin.message().topic == f"{root}/{enabled.username}"
    broker.wait_event(clientId=clients[0].client_id, type="dropped", reason="user_disabled")
    admin.expect_nothing()


@pytest.mark.parametrize("how", ["delete", "disable", "ban"])
def test_clients_shut_out_together_do_not_inherit_from_each_other(broker, admin, root, how):
    group, user = f"$share/g/{root}", broker.add_user()
    worker = broker.connect(user=(staying := broker.add_user()), persistent=True)
    worker.subscribe(group, 1)
    worker.disconnect()
    first = broker.connect(user=user)
    first.subscribe(group, 1)
    admin.publish_all([(root, "job")] * 5)
    first.messages(5, ack=False)
    second = broker.connect(user=user)
    second.subscribe(group, 0)
    second.ping()
    if how == "delete":
        broker.api.delete(f"users/{user.username}")
    elif how == "disable":
        broker.api.patch(f"users/{user.username}", {"enabled": False})
    else:
        broker.api.post("bans", {"kind": "username", "value": user.username})
    assert len(broker.connect(worker.client_id, user=staying, persistent=True).drain()) == 5


def test_shared_rules_come_after_a_clients_own_and_change_live(make_broker):
    broker = make_broker(settings={"sharedAcl": [rule("a"), rule("b"), rule("c", allow=False)]})
    client = client_with(broker, rule("a", allow=False), rule("c"))
    assert [may_publish(client, topic) for topic in "abcd"] == [False, True, True, False]

    assert may_subscribe(client, "b")
    broker.set(sharedAcl=[rule("b", "write")])
    assert may_publish(client, "b")
    client.expect_nothing()
