"""Topic rewrite and automatic subscriptions."""

import pytest

from harness import V5, V311, Will, rule


def rewrite(topic_filter, regex, destination, action="all"):
    return {"action": action, "filter": topic_filter, "regex": regex, "destination": destination}


OLD_TO_NEW = rewrite("old/#", "^old/(.+)$", "new/$1")


def topics(client):
    return [message.topic for message in client.drain()]


@pytest.fixture
def rewriting(open_broker):
    def install(*rules):
        open_broker.api.put("rules/rewrite", rules)
        return open_broker

    return install


def spy_on(broker):
    spy = broker.connect()
    assert spy.subscribe("#", 1) == 1
    return spy


def test_the_acl_sees_the_rewritten_topic(rewriting):
    broker = rewriting(OLD_TO_NEW)
    spy = spy_on(broker)
    only_new, only_old = (broker.connect(user=broker.add_user(acl=[rule(branch)]))
                          for branch in ("new/#", "old/#"))
    assert (only_new.subscribe("old/+", 1), only_old.subscribe("old/+", 1)) == (1, 0x87)
    assert (only_new.publish("old/a", qos=1), only_old.publish("old/b", qos=1)) == (0, 0x87)
    assert topics(spy) == topics(only_new) == ["new/a"]
    assert broker.stats()["rules"]["rewritten"] >= 2


@pytest.mark.parametrize("version", [V311, V5])
def test_unsubscribe_and_prefixes_follow_the_rewrite(rewriting, version):
    broker = rewriting(OLD_TO_NEW)
    client = broker.connect(version=version)
    for name in ("old/+", "$share/g/old/#"):
        client.subscribe(name, 1)
    assert {s["filter"] for s in broker.api.items("subscriptions")} == {"new/+", "$share/g/new/#"}
    client.publish("$delayed/600/old/a", "x", 1)
    assert [item["topic"] for item in broker.api.items("delayed")] == ["new/a"]
    client.publish("new/b", "x", 1)
    assert topics(client) == ["new/b", "new/b"]
    assert client.unsubscribe("old/+", "$share/g/old/#") == ([0, 0] if version == V5 else [])
    assert broker.api.items("subscriptions") == []


def test_the_first_rule_whose_action_filter_and_regex_match_applies_once(rewriting):
    broker = rewriting(
        rewrite("a/#", ".*", "subscribed", "subscribe"),
        rewrite("a/+", r"^a/(\d+)$", "number/$1"),
        rewrite("a/#", "^(.)/(.)(.)(.)(.)(.)(.)(.)(.)(x)?$", "$9$8$7$6$5$4$3$2/$1/%u/%c/$$%%"),
        rewrite("a/#", "^a/(x)?(.*)", "rest/$1$2", "publish"),
        rewrite("number/#", ".*", "twice"))
    spy, client = spy_on(broker), broker.connect("c1", user=broker.add_user("dev"))
    for name in ("a/12", "a/bcdefghé", "a/1/2", "a/12\n", "b/12"):
        client.publish(name, qos=1)
    assert topics(spy) == ["number/12", "éhgfedcb/a/dev/c1/$%", "rest/1/2", "rest/12", "b/12"]


def test_every_sender_is_rewritten_and_changes_apply_at_once(rewriting):
    broker = rewriting(OLD_TO_NEW)
    spy, client = spy_on(broker), broker.connect()
    broker.connect(will=Will("old/will")).drop()
    assert broker.api.post("publish", {"topic": "old/api"})["topic"] == "new/api"
    client.publish("old/alias", "x", 1, retain=True, topic_alias=1)
    assert [item["topic"] for item in broker.api.items("retained")] == ["new/alias"]
    rewriting()
    client.publish("", qos=1, topic_alias=1)
    assert topics(spy) == ["new/will", "new/api", "new/alias", "old/alias"]


def test_a_client_id_gains_nothing_through_its_placeholder(rewriting):
    broker = rewriting(rewrite("me/#", "^me/(.+)$", "devices/%c/$1"),
                       rewrite("top", ".*", "%c/a"))
    broker.api.put("rules/autosubscribe", [{"filter": "devices/%c/#"}, {"filter": "%c/#"}])
    spy = spy_on(broker)
    rogues = [broker.connect(name) for name in ("+", "#", "victim/inbox", "victim/#")]
    for rogue in rogues:
        assert rogue.subscribe("me/#") >= 0x80
        assert rogue.publish("me/a", qos=1) >= 0x80
    rogues.append(broker.connect("$SYS"))
    assert rogues[-1].subscribe("top") >= 0x80

    victim = broker.connect("victim")
    victim.publish("me/inbox/a", qos=1)
    assert topics(spy) == topics(victim) == ["devices/victim/inbox/a"]
    for rogue in rogues:
        rogue.expect_nothing()


def test_an_invalid_result_or_a_runaway_regex_costs_that_one_message(rewriting):
    broker = rewriting(rewrite("empty/#", "^empty/(.*)$", "$1"),
                       rewrite("long/#", "(.*)", "$1$1"),
                       rewrite("slow/#", "^slow/(a+)+$", "never"),
                       rewrite("mid/#", "^mid/(.*)$", "$1/end"))
    spy, client = spy_on(broker), broker.connect()
    for name in ("empty/", "empty/$SYS/a", "long/" + "x" * 40_000, "slow/" + "a" * 60 + "b"):
        assert client.publish(name, qos=1) >= 0x80, name
    assert client.subscribe("mid/#") >= 0x80
    assert client.publish("mid/a", qos=1) == 0
    assert topics(spy) == ["a/end"]
    assert broker.stats()["drops"]["rewrite_failed"] >= 3
    broker.wait_event(clientId=client.client_id, reason="rewrite_failed")


def test_automatic_subscriptions_have_their_options_and_obey_the_acl(open_broker):
    writer = open_broker.connect()
    for name in ("dev/c1/kept", "quiet/kept", "all/secret", "all/open"):
        writer.publish(name, "x", 1, retain=True)
    open_broker.api.put("rules/autosubscribe", [
        {"filter": "%u/%c/#", "qos": 1, "noLocal": True},
        {"filter": "quiet/#", "retainAsPublished": True, "retainHandling": 2},
        {"filter": "all/#"}, {"filter": "$share/g/work"}])
    user = open_broker.add_user("dev", [rule("all/secret", allow=False), rule("#")])
    for version in (V5, V311):
        client = open_broker.connect("c1", user=user, version=version)
        assert sorted((m.topic, m.qos, m.retain) for m in client.drain()) == [
            ("all/open", 0, True), ("dev/c1/kept", 1, True)]
        client.publish("dev/c1/own", qos=1)
        for name in ("all/secret", "quiet/kept", "work"):
            writer.publish(name, "x", 1, retain=name != "work")
        assert [(m.topic, m.retain) for m in client.drain()] == [
            ("quiet/kept", True), ("work", False)]

    nameless = open_broker.connect("c2")
    assert {s["filter"] for s in open_broker.api.items("subscriptions", clientId="c2")} == {
        "quiet/#", "all/#", "$share/g/work"}
    assert nameless.unsubscribe("all/#") == [0]
    assert open_broker.stats()["rules"]["autoSubscribed"] == 11


def test_an_automatic_subscription_takes_nothing_from_the_client(open_broker):
    open_broker.api.put("rules/autosubscribe", [{"filter": "commands/%c", "qos": 0}])
    device, sender = open_broker.connect("device", persistent=True), open_broker.connect()
    device.subscribe("commands/device", 1)
    for _ in range(2):
        device.disconnect()
        sender.publish("commands/device", "while away", 1)
        device = open_broker.connect("device", persistent=True)
        assert topics(device) == ["commands/device"]

    bridge = open_broker.connect("bridge", version=V311, level=0x84)
    bridge.publish("commands/bridge", "no echo", 1)
    bridge.expect_nothing()


def test_rules_hold_after_a_restart_without_adminsrv(rewriting):
    broker = rewriting(OLD_TO_NEW)
    broker.api.put("rules/autosubscribe", [{"filter": "new/%c"}])
    broker.stop()
    broker.start("brokerd")
    client = broker.connect("c1")
    client.publish("old/c1", qos=1)
    assert topics(client) == ["new/c1"]


@pytest.mark.parametrize("route, bad, words", [
    ("rewrite", rewrite("#", "a(b", "x"), ["[1].regex", "position 4"]),
    ("rewrite", rewrite("a/#/b", ".*", "x"), ["[1].filter"]),
    ("rewrite", rewrite("#", "(a)", "x/$2"), ["[1].destination", "$2"]),
    ("rewrite", rewrite("#", "a", ""), ["[1].destination"]),
    ("rewrite", rewrite("#", "a", "x", "both"), ["[1].action"]),
    ("autosubscribe", {"filter": "%c#"}, ["[1].filter"]),
    ("autosubscribe", {"filter": "a", "qos": 3}, ["[1].qos"]),
    ("autosubscribe", {"filter": "$share/g/a", "noLocal": True}, ["[1].noLocal"]),
    ("limits", {"filter": "a+", "messagesPerSecond": 1}, ["[1].filter"]),
    ("limits", {"filter": "a", "messagesPerSecond": 0}, ["[1].messagesPerSecond"]),
    ("limits", {"filter": "a", "messagesPerSecond": 1, "scope": "all"}, ["[1].scope"])])
def test_a_bad_rule_is_refused_with_its_position(shared_broker, route, bad, words):
    good = {"rewrite": OLD_TO_NEW, "autosubscribe": {"filter": "a"},
            "limits": {"filter": "a", "messagesPerSecond": 1}}[route]
    error = shared_broker.api.request("PUT", f"rules/{route}", [good, bad]).error
    assert error["code"] == "invalid_input"
    assert all(word in error["message"] for word in words), error
    assert shared_broker.api.get(f"rules/{route}") == []
