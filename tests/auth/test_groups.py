"""Groups, attributes, client id patterns, and who may join a shared subscription."""

import json

import pytest
from logins import may_publish, may_subscribe, topics, why_refused

from harness import rule, unique

INVALID_ID = 0x85


@pytest.fixture
def broker(module_broker):
    return module_broker


@pytest.fixture
def root():
    return unique()


@pytest.fixture
def admin(broker):
    return broker.connect(user=broker.add_user())


def group(broker, *rules, **fields):
    return broker.api.post("groups", {"name": unique("g"), "acl": rules, **fields})["name"]


def member(broker, *groups, acl=(), **fields):
    return broker.add_user(acl=acl, groups=groups, **fields)


def explain(broker, user, topic, action="publish", **more):
    return broker.api.post("explain", {"username": user.username, "action": action,
                                       "topic": topic, **more})


def test_own_rules_come_first_then_each_groups_then_the_shared(broker, root):
    first = group(broker, rule(f"{root}/a"), rule(f"{root}/b"))
    second = group(broker, rule(f"{root}/b", allow=False), rule(f"{root}/c", allow=False))
    broker.set(sharedAcl=[rule(f"{root}/+")])
    user = member(broker, first, second, acl=[rule(f"{root}/a", allow=False)])
    client = broker.connect(user=user)
    assert [may_publish(client, f"{root}/{n}") for n in "abcd"] == [False, True, False, True]
    deciders = [explain(broker, user, f"{root}/{n}")["rule"] for n in "abcd"]
    assert [(r["list"], r.get("group"), r["index"]) for r in deciders] == [
        ("user", None, 0), ("group", first, 1), ("group", second, 1), ("sharedAcl", None, 0)]
    assert explain(broker, user, f"{root}/b", groups=[second])["rule"]["group"] == second
    assert explain(broker, user, f"{root}/a", acl=[])["rule"]["group"] == first
    broker.set(sharedAcl=[])


@pytest.mark.parametrize("tenant", [None, "", "#", "+", "a/b"])
def test_an_odd_or_missing_attribute_grants_nothing_and_lifts_no_denial(broker, root, tenant):
    name = group(broker, rule(root + "/own/${tenant}/#"), rule(root + "/free"),
                 rule(root + "/all/${tenant}/keys", allow=False), rule(root + "/all/#"))
    usual = broker.connect(user=member(broker, name, attributes={"Tenant": "a"}))
    odd = broker.connect(user=member(broker, name, attributes={"tenant": tenant}))
    levels = ["own/a/b", "own//b", "own/b/b", "all/a/keys", "all/b/keys", "free"]
    assert [n for n in levels if may_publish(usual, f"{root}/{n}")] \
        == ["own/a/b", "all/b/keys", "free"]
    assert [n for n in levels if may_publish(odd, f"{root}/{n}")] == ["free"]


def test_a_change_reaches_subscriptions_and_queues_and_disconnects_nobody(broker, admin, root):
    name = group(broker, rule(f"{root}/#"))
    user = member(broker, name)
    online, away = broker.connect(user=user), broker.connect(user=user, persistent=True)
    for client in online, away:
        client.subscribe(f"{root}/#", qos=1)
    away.disconnect()
    for level in "ab":
        admin.publish(f"{root}/{level}", qos=1)
    assert topics(online) == [f"{root}/a", f"{root}/b"]

    broker.api.patch(f"groups/{name}", {"acl": [rule(f"{root}/b")],
                                        "clientIds": [away.client_id]})
    assert topics(broker.connect(away.client_id, user=user, persistent=True)) == [f"{root}/b"]
    for level in "ab":
        admin.publish(f"{root}/{level}", qos=1)
    assert topics(online) == [f"{root}/b"] and not may_publish(online, f"{root}/a")

    broker.api.patch(f"groups/{name}", {"acl": [rule(f"{root}/#")]})
    admin.publish(f"{root}/a", qos=1)
    assert topics(online) == [f"{root}/a"]
    assert broker.wait_event(reason="group_updated")


def test_a_users_groups_must_exist(broker):
    name = group(broker)
    user = member(broker, name, attributes={"a": "1"})
    path = f"users/{user.username}"
    assert broker.api.get(f"groups/{name}")["members"] == 1
    assert [u["username"] for u in broker.api.items("users", group=name)] == [user.username]

    refused = broker.api.request("PATCH", path, {"groups": [name, "mistyped"]})
    assert refused.status == 400 and '"mistyped"' in refused.error["message"]
    refused = broker.api.request("DELETE", f"groups/{name}")
    assert refused.status == 400 and user.username in refused.error["message"]
    without = {**broker.api.get("export"), "groups": []}
    assert broker.api.request("POST", "import", without, mode="replace", dryRun=True).status == 400

    assert broker.api.patch(path, {"attributes": {"b": "2"}})["attributes"] == {"a": "1", "b": "2"}
    changed = broker.api.patch(path, {"groups": [], "attributes": {"A": None, "B": "3"}})
    assert changed["attributes"] == {"B": "3"}
    broker.api.delete(f"groups/{name}")


@pytest.mark.parametrize("fields, place", [
    ({"attributes": {"a b": "x"}}, "attributes.a b"), ({"attributes": {"a": 1}}, "attributes.a"),
    ({"attributes": {"a": "x", "A": "y"}}, "attributes."), ({"groups": "g"}, "groups"),
    ({"attributes": {"a": "x "}}, "attributes.a"), ({"clientIds": ["*-a"]}, "clientIds[0]"),
    ({"acl": [rule("${tenant/x", allow=False)]}, "acl[0].filter")])
def test_bad_rights_are_refused_with_their_place(broker, fields, place):
    reply = broker.api.request("POST", "users",
                               {"username": unique(), "generatePassword": True, **fields})
    assert reply.status == 400 and reply.error["message"].startswith(place)


def test_client_ids_confine_and_keep_others_off(broker, root):
    name = group(broker, clientIds=["${tenant}-*"])
    free = broker.add_user()
    squatter = broker.connect(f"{root}-eu-1", user=free, persistent=True)
    short, long = (member(broker, name, attributes={"tenant": t}) for t in (root, f"{root}-eu"))

    broker.connect(f"{root}-1", user=short)
    assert why_refused(broker, user=short) == (INVALID_ID, "client_id_not_allowed")
    assert why_refused(broker, f"{root}-2", user=free) == (INVALID_ID, "client_id_reserved")
    assert why_refused(broker, f"{root}-eu-2", user=short) == (INVALID_ID, "client_id_reserved")
    assert why_refused(broker, "-1", user=member(broker, name))[1] == "client_id_not_allowed"
    assert explain(broker, free, "x", clientId=f"{root}-2")["reason"] == "client_id_reserved"
    assert not broker.connect(f"{root}-eu-1", user=long, persistent=True).connack.session_present
    squatter.expect_closed()

    broker.api.delete(f"users/{long.username}")
    broker.connect(f"{root}-eu-2", user=short)
    broker.api.patch(f"groups/{name}", {"clientIds": []})
    broker.connect(f"{root}-2", user=free)
    broker.connect(user=short)


def test_rules_say_who_may_join_a_shared_subscription(broker, admin, root):
    shared = f"$share/{root}/{root}/#"
    name = group(broker, rule(f"$share/{root}/#", "read"))
    broker.set(sharedAcl=[rule(f"$share/{root}/#", "read", False)])
    outsider = member(broker, acl=[rule("#")])
    client = broker.connect(user=outsider)
    assert not may_subscribe(client, shared) and may_subscribe(client, f"$share/other/{root}/x")
    assert explain(broker, outsider, shared, "subscribe")["rule"]["list"] == "sharedAcl"
    assert not may_subscribe(broker.connect(user=member(broker, name)), shared)

    stays = broker.connect(user=member(broker, acl=[rule("#"), rule(f"$share/{root}/#")]))
    goes = broker.connect(user=member(broker, name, acl=[rule("#")]))
    assert may_subscribe(stays, shared, 1) and may_subscribe(goes, shared, 1)
    admin.publish_all([(f"{root}/job", "")] * 4)
    assert (len(stays.drain()), len(goes.drain())) == (2, 2)
    broker.api.patch(f"groups/{name}", {"acl": []})
    admin.publish_all([(f"{root}/job", "")] * 4)
    assert (len(stays.drain()), len(goes.drain())) == (4, 0)
    broker.set(sharedAcl=[])


def test_groups_outlast_a_restart_and_an_export_and_a_lost_one_denies(make_broker):
    broker = make_broker(settings={"sharedAcl": [rule("#")]})
    name = group(broker, rule("${tenant}/keys", allow=False), clientIds=["$u"])
    user = member(broker, name, attributes={"tenant": "a"}, clientIds=["spare"])
    exported = broker.api.get("export")
    broker.api.post("import", {**exported, "groups": [], "users": []}, mode="replace")
    assert broker.api.post("import", exported)["sections"]["groups"]["added"] == 1
    broker.restart()
    client = broker.connect(user.username, user=user)
    assert may_publish(client, "b/keys") and not may_publish(client, "a/keys")
    assert why_refused(broker, "spare", user=broker.add_user())[1] == "client_id_reserved"

    broker.stop()
    path = broker.data_dir / "users.json"
    path.write_text(json.dumps({**json.loads(path.read_text()), "groups": []}))
    broker.start()
    assert not may_publish(broker.connect("spare", user=user), "a/keys")
    assert explain(broker, user, "a/keys")["missingGroup"] == name
    assert why_refused(broker, user=user)[1] == "client_id_not_allowed"
    broker.api.patch(f"users/{user.username}", {"enabled": False})


def test_in_version_1_a_dollar_and_a_brace_stand_for_themselves(make_broker):
    broker = make_broker()
    user = broker.add_user(acl=[])
    old = {"users": [{**broker.api.get("export")["users"][0], "acl": [rule("a/${x}/${")]}],
           "settings": {"broker": {"sharedAcl": [rule("b/${x}")]}}, "version": 1}
    broker.stop()
    (broker.data_dir / "users.json").write_text(json.dumps(old))
    for _ in "upgraded", "rewritten":
        broker.start()
        client = broker.connect(user=user)
        assert may_publish(client, "a/${x}/${") and may_publish(client, "b/${x}")
        assert broker.api.post("import", old)["sections"]["users"]["changed"] == 0
        broker.add_user()
        broker.stop()
