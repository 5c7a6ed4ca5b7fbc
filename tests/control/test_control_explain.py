"""explain, held against what real clients meet."""

import jwt
import pytest

from harness import rule, unique

RULES = [rule("plant/secret/#", allow=False), rule("plant/#", "read"), rule("$u/$c/#")]


@pytest.fixture
def explain(shaped):
    return lambda broker, action, topic, **more: shaped(
        "Explanation", broker.api.post("explain", {"action": action, "topic": topic, **more}))


def place(answer):
    return answer["rule"] and (answer["rule"]["list"], answer["rule"]["index"])


def test_it_names_the_deciding_rule_and_agrees_with_real_traffic(make_broker, explain):
    broker = make_broker(settings={"sharedAcl": [rule("news", "read")]})
    client = broker.connect("c1", user=broker.add_user("dev", RULES))
    for action, topic, reason, deciding in [
        ("publish", "dev/c1/x", "", ("user", 2)),
        ("publish", "$delayed/600/dev/c1/x", "", ("user", 2)),
        ("publish", "dev/c2/x", "publish_denied", None),
        ("publish", "plant/secret/a", "publish_denied", ("user", 0)),
        ("publish", "plant/a", "publish_denied", None),
        ("publish", "$SYS/a", "reserved_topic", None),
        ("publish", "$delayed/x/a", "invalid_delay", None),
        ("subscribe", "plant/#", "", ("user", 1)),
        ("subscribe", "$share/g/dev/c1/+", "", ("user", 2)),
        ("subscribe", "news", "", ("sharedAcl", 0)),
        ("subscribe", "plant/secret/+", "subscribe_denied", ("user", 0)),
        ("subscribe", "other/#", "subscribe_denied", None),
    ]:
        answer = explain(broker, action, topic, username="dev", clientId="c1")
        assert (answer["reason"], place(answer)) == (reason, deciding), topic
        assert answer["partial"] == (topic == "plant/#")
        assert explain(broker, action, topic, clientId="c1") == {**answer,
                                                                 "identifiedBy": "session"}
        code = client.publish(topic, qos=1) if action == "publish" else client.subscribe(topic)
        assert answer["allowed"] == (code < 0x80), topic
        client.drain()


def test_it_says_when_the_client_would_not_be_let_in(broker, explain):
    broker.add_user("off", enabled=False)
    broker.add_user("barred")
    broker.api.post("bans", {"kind": "username", "value": "barred"})
    for who, reason in (({"username": "nobody"}, "unknown_user"),
                        ({"username": "off"}, "user_disabled"),
                        ({"username": "barred"}, "banned"), ({}, "anonymous_not_allowed")):
        answer = explain(broker, "publish", "a", **who)
        assert (answer["allowed"], answer["reason"]) == (False, reason)
    broker.set(allowAnonymous=True, anonymousAcl=[rule("a")])
    assert place(explain(broker, "publish", "a")) == ("anonymousAcl", 0)


def test_an_id_that_has_left_is_tried_as_it_last_connected(broker, explain):
    broker.connect("gone", user=broker.add_user("dev", [rule("a")])).disconnect()
    answer = explain(broker, "publish", "a", clientId="gone")
    assert answer["allowed"] and (answer["username"], answer["identifiedBy"]) == ("dev", "events")
    broker.api.post("bans", {"kind": "address", "value": "127.0.0.0/8"})
    assert explain(broker, "publish", "a", clientId="gone")["reason"] == "banned"
    never = broker.api.request("POST", "explain",
                               {"action": "publish", "topic": "a", "clientId": "never"}).error
    assert (never["field"], never["reason"]) == ("clientId", "unknown_client")


def test_rules_from_an_outside_source_are_those_of_its_sessions(broker, explain):
    secret = "s" * 32
    broker.api.put("settings/auth", {"backend": "jwt", "jwt": {"algorithm": "HS256",
                                                               "secret": secret}})
    question = {"action": "publish", "topic": "a", "username": "dev"}
    assert broker.api.request("POST", "explain", question).error["code"] == "not_found"
    for name, claims in (("dev", {"acl": {"pub": ["b", "a"]}}), ("root", {"is_superuser": True})):
        broker.connect(username=name, password=jwt.encode({"sub": name, **claims}, secret))
    assert place(explain(broker, "publish", "a", username="dev")) == ("source", 1)
    assert not explain(broker, "subscribe", "a", username="dev")["allowed"]
    assert place(explain(broker, "subscribe", "#", username="root"))[0] == "superuser"


def test_it_lists_the_receivers_and_sends_nothing(shared_broker, explain):
    branch = unique()
    user = shared_broker.add_user(acl=[rule(f"{branch}/other")])
    both, barred, member, sender = clients = [
        shared_broker.connect(f"{branch}-{n}", user=user if n == 1 else None, persistent=n == 2)
        for n in range(4)]
    both.subscribe(f"{branch}/#", 0)
    both.subscribe(f"{branch}/+", 2)
    barred.subscribe(f"{branch}/+", 1)
    member.subscribe(f"$share/g/{branch}/a", 1)
    member.disconnect()
    sender.subscribe(f"{branch}/a", no_local=True)

    answer = explain(shared_broker, "publish", f"{branch}/a", clientId=sender.client_id, qos=1)
    assert answer["receiverCount"] == 3
    assert sorted(tuple(receiver.values()) for receiver in answer["receivers"]) == [
        (both.client_id, f"{branch}/+", 2, True, True, "sent", ""),
        (barred.client_id, f"{branch}/+", 1, True, False, "withheld", "read_denied"),
        (member.client_id, f"$share/g/{branch}/a", 1, False, True, "queued", "")]
    clients[2] = shared_broker.connect(member.client_id, persistent=True)
    for client in clients:
        client.expect_nothing()


def test_it_shows_the_rewrite_and_the_limit_without_spending_it(open_broker, explain):
    rewrite = {"action": "all", "filter": "old/#", "regex": "^old/(.+)$", "destination": "new/$1"}
    open_broker.api.put("rules/rewrite", [{**rewrite, "filter": "older/#"}, rewrite])
    open_broker.api.put("rules/limits", [
        {"filter": "new/#", "messagesPerSecond": 0.001, "scope": "broker"}])
    for _ in range(2):
        answer = explain(open_broker, "publish", "old/a")
        assert (answer["topic"], answer["rewrite"]) == ("new/a", {"index": 1, "rule": rewrite})
        assert (answer["limit"]["index"], answer["limit"]["rule"]["filter"]) == (0, "new/#")
    assert explain(open_broker, "subscribe", "$share/g/old/+")["topic"] == "$share/g/new/+"
    assert open_broker.connect().publish("old/a", qos=1) == 0


def test_it_tries_rules_that_are_not_saved(shared_broker, explain):
    rewrite = {"action": "publish", "filter": "#", "regex": "(.*)", "destination": "%u/$1"}
    answer = explain(shared_broker, "publish", "a", username="future", acl=[rule("$u/#")],
                     rewrite=[rewrite])
    assert (answer["topic"], answer["allowed"], place(answer)) == ("future/a", True, ("user", 0))
    assert not explain(shared_broker, "publish", "a", acl=[])["allowed"]


@pytest.mark.parametrize("change, field", [
    ({"action": None}, "action"), ({"action": "read"}, "action"), ({"topic": "a/+"}, "topic"),
    ({"action": "subscribe", "topic": "#/a"}, "topic"), ({"user": "a"}, "user"),
    ({"acl": [rule("a#")]}, "acl[0].filter"),
    ({"rewrite": [{"action": "all", "filter": "#", "regex": "(", "destination": "a"}]},
     "rewrite[0].regex")])
def test_a_bad_question_names_the_field(shared_broker, change, field):
    error = shared_broker.api.request("POST", "explain",
                                      {"action": "publish", "topic": "a", **change}).error
    assert error["code"] == "invalid_input" and error["message"].startswith(field)
