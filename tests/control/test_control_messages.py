"""Retained and delayed messages, publishing and watching, through REST."""

import base64
import random
import threading

import pytest

from harness import V5, packets, unique, wait_until

TOPICS = ["home", "home/", "home/a", "home/a/x", "home/a/y", "home/a-b", "home/b/x", "home2", "/",
          "/lead", "$app/a"]


def retain(broker, names, payload="x"):
    for name in names:
        broker.api.post("publish", {"topic": name, "payload": payload, "retain": True})


def topics(items):
    return sorted(item["topic"] for item in items)


def matches(topic_filter, name):
    wanted, levels = topic_filter.split("/"), name.split("/")
    if name.startswith("$") and wanted[0] in ("+", "#"):
        return False
    if wanted[-1] == "#":
        wanted, levels = wanted[:-1], levels[:len(wanted) - 1]
    return len(wanted) == len(levels) and all(w in ("+", level) for w, level in zip(wanted, levels))


def test_lists_and_deletions_agree_with_a_model(open_broker):
    api, chance = open_broker.api, random.Random(4)

    def path(levels):
        return "/".join(chance.choices(levels, k=chance.randint(1, 4)))

    names = {path(["a", "a!", "ab", "", "$d"]) for _ in range(300)} - {""}
    retain(open_broker, names)
    for number in range(40):
        wanted = path(["a", "ab", "", "$d", "+", "+"]) + chance.choice(["", "/#"]) or "#"
        found = sorted(name for name in names if matches(wanted, name))
        assert topics(api.items("retained", filter=wanted, limit=25)) == found, wanted
        assert api.get("retained", filter=wanted, limit=1)["total"] == len(found), wanted
        assert api.delete("retained", filter=wanted, dryRun=True)["count"] == len(found), wanted
        if number % 10 == 9:
            api.delete("retained", filter=wanted)
            names -= set(found)
    assert api.get("retained", filter="#")["total"] == sum(n[0] != "$" for n in names)
    open_broker.restart("brokerd", kill=True)
    assert topics(api.items("retained")) == sorted(names)


def test_the_tree_shows_one_level(open_broker, shaped):
    def level(**query):
        return [(n["name"], n["children"], n["count"], n["retained"] is not None)
                for n in shaped("TopicNode", open_broker.api.items("topics", limit=2, **query))]

    retain(open_broker, TOPICS)
    assert level() == [("", 2, 2, False), ("$app", 1, 1, False), ("home", 4, 7, True),
                       ("home2", 0, 1, True)]
    assert level(prefix="home/") == [("", 0, 1, True), ("a", 2, 3, True), ("a-b", 0, 1, True),
                                     ("b", 1, 1, False)]
    assert level(prefix="/") == [("", 0, 1, True), ("lead", 0, 1, True)]
    assert level(prefix="home/", q="B") == [("a-b", 0, 1, True), ("b", 1, 1, False)]
    assert level(prefix="none/") == []
    assert open_broker.api.get("topics", limit=1)["total"] == 4


def test_a_retained_message_shows_its_writer_and_properties(shared_broker, shaped):
    topic, user = unique(), shared_broker.add_user()
    writer = shared_broker.connect(user=user)
    writer.publish(topic, "aé語", 2, retain=True, message_expiry=600, payload_format=1,
                   content_type="c", response_topic="r", correlation_data=b"\xff",
                   user_properties=[("k", "1"), ("k", "2")])
    (shown,) = shaped("Retained", shared_broker.api.items("retained", q=topic.upper()))
    assert (shown["clientId"], shown["username"], shown["qos"]) == (
        writer.client_id, user.username, 2)
    assert shown["expiresAt"] > shown["time"] and shown["ageSeconds"] < 60
    assert 540 < shown["properties"].pop("messageExpiryInterval") <= 600
    assert shown["properties"] == {
        "payloadFormatIndicator": 1, "contentType": "c", "responseTopic": "r",
        "correlationData": "/w==",
        "userProperties": [{"name": "k", "value": "1"}, {"name": "k", "value": "2"}]}


@pytest.mark.parametrize("payload, limit, text, encoding", [
    ("aé語".encode(), 6, "aé語", "text"), ("aé語".encode(), 5, "aé", "text"),
    ("aé語".encode(), 0, "", "text"), (b"\xff\x80\x80\x80", 3, "/4CA", "base64"),
    (b"a\0", 9, "YQA=", "base64")])
def test_payloads_are_cut_between_characters(shared_broker, payload, limit, text, encoding):
    topic = unique()
    shared_broker.connect().publish(topic, payload, 1, retain=True)
    (shown,) = shared_broker.api.items("retained", filter=topic, maxPayload=limit)
    assert (shown["payload"], shown["encoding"], shown["size"], shown["truncated"]) == (
        text, encoding, len(payload), len(payload) > limit)


def test_a_page_of_large_messages_ends_early(shared_broker):
    branch = unique()
    shared_broker.connect().publish_all(
        ((f"{branch}/{n}", "x" * 600_000) for n in range(5)), retain=True)
    query = {"filter": f"{branch}/+", "maxPayload": 1 << 20}
    page = shared_broker.api.get("retained", **query)
    assert (len(page["items"]), page["total"]) == (2, 5)
    assert len(shared_broker.api.items("retained", **query)) == 5


def test_traffic_flows_in_the_middle_of_a_long_deletion(open_broker):
    """A subscriber sees the first topic gone while the last is still there."""
    client, count = open_broker.connect(), 30_000
    first, last = "many/00000", f"many/{count - 1}"

    def left_once_one_is_gone():
        client.publish_all(((f"many/{n:05}", "x") for n in range(count)), retain=True)
        assert open_broker.api.get("retained", q="999", limit=1)["total"] == sum(
            "999" in f"{n:05}" for n in range(count))
        assert open_broker.api.get("topics")["items"][0]["count"] == count

        deletion = threading.Thread(target=open_broker.api.delete, args=["retained"],
                                    kwargs={"filter": "many/+"})
        deletion.start()
        left = [first, last]
        while len(left) == 2:
            client.send(packets.subscribe(V5, 1, [(first, 0), (last, 0)]))
            client.expect(packets.Type.SUBACK)
            left = [message.topic for message in client.drain()]
        deletion.join()
        client.unsubscribe(first, last)
        assert open_broker.stats()["retained"] == 0
        return left

    # On a busy machine the subscriber may sleep through a whole deletion.
    assert wait_until(left_once_one_is_gone, "a deletion to be seen half done") == [last]


def test_delayed_messages_are_listed_soonest_first_and_cancelled(open_broker, shaped):
    api, writer = open_broker.api, open_broker.connect("writer")
    for seconds in (900, 300, 4_294_967, 600):
        writer.publish(f"$delayed/{seconds}/d/{seconds}", "x", 1, retain=seconds == 300)
    listed = shaped("Delayed", api.items("delayed", limit=3))
    assert [item["topic"] for item in listed] == ["d/300", "d/600", "d/900", "d/4294967"]
    assert (listed[0]["clientId"], listed[0]["retain"]) == ("writer", True)
    assert 240 < listed[0]["secondsLeft"] <= 300
    assert api.get("delayed", q="00", limit=1)["total"] == 3

    for bad in ("0", "x", listed[1]["id"] + "x"):
        assert api.request("DELETE", f"delayed/{bad}").error["code"] == "not_found"
    api.delete(f"delayed/{listed[1]['id']}")
    open_broker.restart("brokerd", kill=True)
    assert [item["id"] for item in api.items("delayed")] == [listed[n]["id"] for n in (0, 2, 3)]
    open_broker.connect().publish_all([("$delayed/600/d", "x")] * 2000)
    counted = api.delete("delayed", dryRun=True)
    open_broker.connect().publish("$delayed/600/later", "x", 1)
    assert api.delete("delayed", upTo=counted["upTo"])["count"] == counted["count"] == 2003
    assert api.request("DELETE", "delayed/1?dryRun=true").status == 400
    assert [item["topic"] for item in api.items("delayed")] == ["later"]
    api.delete("delayed")
    open_broker.restart("brokerd", kill=True)
    assert api.get("delayed") == {"items": [], "total": 0, "next": None}


@pytest.mark.parametrize("user_properties", [{"k": "v"}, [{"name": "k", "value": "v"}]])
def test_publish_carries_every_property(shared_broker, user_properties):
    topic, reader = unique(), shared_broker.connect()
    reader.subscribe(topic, 2)
    assert shared_broker.api.post("publish", {
        "topic": topic, "payload": base64.b64encode(b"\0\xff").decode(), "encoding": "base64",
        "qos": 2, "properties": {
            "payloadFormatIndicator": 0, "messageExpiryInterval": 600, "contentType": "",
            "responseTopic": "r", "correlationData": "AQI=", "userProperties": user_properties},
    }) == {"topic": topic, "receivers": 1, "sent": 1, "queued": 0, "drops": {}, "delaySeconds": 0}
    message = reader.message()
    assert (message.payload, message.qos) == (b"\0\xff", 2)
    assert 540 < message.properties.pop("message_expiry") <= 600
    assert message.properties == {"payload_format": 0, "content_type": "", "response_topic": "r",
                                  "correlation_data": b"\1\2", "user_properties": [("k", "v")]}


def test_publish_is_stored_when_answered_and_obeys_the_limits(open_broker):
    def outcome(**body):
        reply = open_broker.api.request("POST", "publish", body)
        return reply.error["code"] if reply.status != 200 else reply.json["topic"]

    reader = open_broker.connect(persistent=True)
    reader.subscribe("a", 1)
    reader.disconnect()
    assert outcome(topic="a", payload="kept", qos=1) == "a"
    open_broker.restart("brokerd", kill=True)
    assert open_broker.connect(reader.client_id, persistent=True).message().payload == b"kept"

    open_broker.set(maxPacketSize=1000, maxDelayedMessages=1)
    open_broker.api.put("rules/limits", [{"filter": "slow", "messagesPerSecond": 0.001,
                                          "scope": "broker"}])
    assert outcome(topic="b", payload="x" * 1000) == "too_large"
    assert [outcome(topic="$delayed/600/b") for _ in range(2)] == ["b", "unavailable"]
    assert [outcome(topic="slow") for _ in range(2)] == ["slow", "rate_limited"]


@pytest.mark.parametrize("body, field", [
    ({}, "topic"), ({"topic": ""}, "topic"), ({"topic": "a/#"}, "topic"),
    ({"topic": "a\0"}, "topic"), ({"topic": "a" * 65536}, "topic"), ({"topic": "$SYS/a"}, "topic"),
    ({"topic": "$delayed/0/a"}, "topic"), ({"topic": "a", "qos": 3}, "qos"),
    ({"topic": "a", "retain": 1}, "retain"), ({"topic": "a", "retained": True}, "retained"),
    ({"topic": "a", "payload": "?", "encoding": "base64"}, "payload"),
    *(({"topic": "a", "properties": {key: value}}, f"properties.{key}") for key, value in (
        ("topicAlias", 1), ("responseTopic", "+"), ("correlationData", "?"),
        ("messageExpiryInterval", -1), ("contentType", "a" * 65536), ("userProperties", "k"),
        ("userProperties", {"k": 1}), ("userProperties", {"k": None}), ("userProperties", [1]),
        ("userProperties", [{"name": "k"}]))),
], ids=lambda value: value if isinstance(value, str) else "")
def test_a_bad_publish_names_the_field(shared_broker, body, field):
    error = shared_broker.api.request("POST", "publish", body).error
    assert error["code"] == "invalid_input" and error["message"].startswith(field)


@pytest.mark.parametrize("method, path, query, field", [
    ("GET", "retained", {"filter": "a/#/b"}, "filter"), ("DELETE", "retained", {}, "filter"),
    ("DELETE", "retained", {"filter": ""}, "filter"), ("GET", "watch", {"filter": "a+"}, "filter"),
    ("DELETE", "retained", {"filter": "$SYS/#"}, "filter"),
    ("GET", "topics", {"prefix": "home"}, "prefix"), ("GET", "clients", {"cursor": "xy"}, "cursor"),
    ("GET", "delayed", {"cursor": "00"}, "cursor"),
    ("GET", "retained", {"cursor": "0" * 2000}, "cursor")])
def test_a_bad_query_names_the_field(shared_broker, method, path, query, field):
    error = shared_broker.api.request(method, path, **query).error
    assert error["code"] == "invalid_input" and error["message"].startswith(field)


def test_a_watch_shows_what_matches_and_counts_what_it_skips(shared_broker, shaped):
    branch, user = unique(), shared_broker.add_user()
    writer = shared_broker.connect(user=user)
    with shared_broker.api.stream("watch", filter=f"{branch}/+", maxPayload=3) as stream:
        writer.publish(f"{branch}/not/this", "x")
        writer.publish(f"{branch}/a", "hello", 1, content_type="c")
        shown = shaped("Watched", next(stream)[1])
        del shown["time"]
        assert shown == {
            "topic": f"{branch}/a", "payload": "hel", "encoding": "text", "size": 5,
            "truncated": True, "qos": 1, "retain": False, "clientId": writer.client_id,
            "username": user.username, "properties": {"contentType": "c"}}

        sent, seen, skipped = 50_000, 0, 0
        writer.send(packets.publish(V5, f"{branch}/b", "x") * sent)
        while seen + skipped < sent:
            name, data = next(stream)
            seen += name == "message"
            skipped += data["count"] if name == "skipped" else 0
        assert seen + skipped == sent and seen and skipped


def test_a_delete_can_be_held_to_what_was_counted(shared_broker):
    branch, client = unique(), shared_broker.connect()
    for name in "abc":
        client.publish(f"{branch}/{name}", "old", qos=1, retain=True)
    counted = shared_broker.api.delete("retained", filter=f"{branch}/#", dryRun=True)
    for name in "cd":
        client.publish(f"{branch}/{name}", "new", qos=1, retain=True)
    deleted = shared_broker.api.delete("retained", filter=f"{branch}/#", upTo=counted["upTo"])
    assert (counted["count"], deleted["count"]) == (3, 2)
    left = shared_broker.api.items("retained", filter=f"{branch}/#")
    assert [message["payload"] for message in left] == ["new", "new"]
