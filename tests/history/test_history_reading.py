"""Lists, charts and topics, held to what was published."""

import json
import random
import sqlite3
from collections import defaultdict
from contextlib import closing

import pytest
from keeping import DAY, files, keep, past, payloads, settled, to_ms, to_time

from harness import Broker, unique

TOPICS = ["room/1"] * 30 + ["room/2"] * 6 + ["room", "room/", "room!", "room/2/co2", "yard/rain"]
TOPICS += ["room/3", "room/4", "room/5"]  # with these, a chart of room/# reads columns
FILTERS = {
    "#": set(TOPICS),
    "room/#": set(TOPICS) - {"room!", "yard/rain"},
    "room/+": {"room/1", "room/2", "room/3", "room/4", "room/5", "room/"},
    "+/+/co2": {"room/2/co2"},
    "room/2": {"room/2"},
    "room": {"room"},
    "roo": set(),
}


def reading(dice):
    """A payload, and its numbers by field."""
    value = round(dice.gauss(0, 50), 2)
    return dice.choices([
        (json.dumps({"t": value, "in": {"h": [1, -value]}, "on": True}),
         {"t": value, "in.h.0": 1, "in.h.1": -value}),
        (json.dumps({"t": str(value), "rare": value}), {"rare": value}),
        (str(value), {"": value}),
        ('{"t": ', {}),
    ], [50, 1, 10, 2])[0]


@pytest.fixture(scope="module")
def filled():
    """Two series of files, each with indexed messages and a tail. Yields what was sent, too."""
    dice = random.Random(21)
    with Broker(anonymous=True, settings={"maxHistoryBytes": 3 << 20}) as broker:
        keep(broker, ("#", DAY), ("room/2/#", 2 * DAY))
        sent = [(dice.choice(TOPICS), *reading(dice)) for _ in range(4000)]
        with broker.connect() as client:
            for start in range(0, len(sent), 20):
                client.publish_all(message[:2] for message in sent[start:start + 20])
        assert settled(broker)["files"] > 2
        with closing(sqlite3.connect(f"file:{files(broker)[0]}?mode=ro", uri=True)) as db:
            assert db.execute("SELECT DISTINCT level FROM summaries").fetchall() == [(1,), (2,)]
        listed = past(broker)
        assert [(each["topic"], each["payload"]) for each in listed] == [m[:2] for m in sent]
        yield broker, [(to_ms(each["time"]), *message) for each, message in zip(listed, sent)]


def spans(sent, dice):
    yield sent[0][0], sent[-1][0] + 1
    yield tuple(sorted(dice.choice(sent)[0] for _ in range(2)))


@pytest.mark.parametrize("topic_filter", FILTERS)
def test_pages_hold_each_message_once_and_in_order(filled, topic_filter):
    broker, sent = filled
    dice = random.Random(topic_filter)
    for start, end in spans(sent, dice):
        wanted = [payload for time, topic, payload, _ in sent
                  if topic in FILTERS[topic_filter] and start <= time < end]
        query = {"from": to_time(start), "to": to_time(end), "limit": len(wanted) // 9 + 1}
        assert payloads(broker, topic_filter, **query) == wanted
        assert payloads(broker, topic_filter, order="newest", **query) == wanted[::-1]


@pytest.mark.parametrize("topic_filter", ["room/1", "room/2", "room/#"])
@pytest.mark.parametrize("field", ["t", "in.h.1", "rare", "", "on"])
def test_a_series_is_exact(filled, topic_filter, field):
    broker, sent = filled
    dice = random.Random(topic_filter + field)
    for start, end in spans(sent, dice):
        for points in (1, 7, 2000):
            series = broker.api.get("history/series", filter=topic_filter, field=field,
                                    points=points, to=to_time(end), **{"from": to_time(start)})
            step = round(series["stepSeconds"] * 1000)
            steps, fields = defaultdict(list), set()
            for time, topic, _, numbers in sent:
                if topic in FILTERS.get(topic_filter, [topic_filter]) and start <= time < end:
                    fields |= set(numbers)
                    if field in numbers:
                        steps[time - (time - start) % step].append(numbers[field])
            assert points * step >= end - start > points * (step - 1) or start == end
            assert set(series["fields"]) == fields
            assert [(to_ms(point["time"]), point["count"], point["min"], point["mean"],
                     point["max"]) for point in series["items"]] == [
                (time, len(values), min(values), pytest.approx(sum(values) / len(values), abs=1e-9),
                 max(values)) for time, values in steps.items()]


def test_a_series_without_a_start_begins_at_the_oldest_message(filled):
    broker, sent = filled
    first = next(time for time, topic, *_ in sent if topic == "yard/rain")
    assert to_ms(broker.api.get("history/series", filter="yard/rain")["from"]) == first
    hour = broker.api.get("history/series", filter="yard/rain", seconds=3600)
    assert to_ms(hour["to"]) - to_ms(hour["from"]) == 3_600_000
    assert broker.api.get("history/series", filter="nothing")["items"] == []


@pytest.mark.parametrize("limit", [1, 100])
def test_topics_come_a_level_at_a_time(filled, limit):
    def level(prefix):
        return filled[0].api.items("history/topics", prefix=prefix, limit=limit)

    assert level("") == ["room", "room!", "room/", "yard/"]
    assert level("room/") == ["", "1", "2", "2/", "3", "4", "5"]
    assert level("cellar/") == []


def test_q_searches_the_topic(filled):
    assert {each["topic"] for each in past(filled[0], q="RAIN")} == {"yard/rain"}


@pytest.mark.parametrize("path, query, field", [
    ("history", {"filter": "a/#/b"}, "filter"),
    ("history", {"from": "yesterday"}, "from"),
    ("history", {"from": "2030-01-02T00:00:00Z", "to": "2030-01-01T00:00:00Z"}, "from"),
    ("history", {"from": "2030-01-01T00:00:00Z", "seconds": 5}, "seconds"),
    ("history", {"order": "up"}, "order"),
    ("history", {"cursor": "9223372036854775807-1"}, "cursor"),
    ("history/series", {"points": 2001}, "points"),
    ("history/topics", {"prefix": "room"}, "prefix"),
])
def test_a_bad_question_names_its_fault(filled, path, query, field):
    reply = filled[0].api.request("GET", path, **query)
    assert (reply.status, reply.error["field"]) == (400, field)


@pytest.mark.parametrize("path", ["history", "history/series"])
def test_any_date_may_bound_the_span(filled, path):
    query = {"filter": "room/1", "from": "0001-01-01T00:00:00Z", "to": "9999-01-01T00:00:00Z"}
    assert filled[0].api.get(path, **query)["items"]
    assert not filled[0].api.get(path, **{**query, "to": "1970-01-01T00:00:00Z"})["items"]


@pytest.mark.parametrize("rule, field", [
    ({"filter": "a+"}, "[0].filter"),
    ({"filter": "$share/g/a"}, "[0].filter"),
    ({"filter": "a", "keepSeconds": 0}, "[0].keepSeconds"),
])
def test_a_bad_rule_is_refused(filled, rule, field):
    reply = filled[0].api.request("PUT", "rules/history", [rule])
    assert (reply.status, reply.error["field"]) == (400, field)


def test_a_message_is_shown_as_it_was_published(open_broker):
    keep(open_broker, "a/#", "a/b")
    user, client_id = open_broker.add_user(), unique()
    client = open_broker.connect(client_id, user=user)
    client.publish("other", "not kept", qos=1)
    client.publish("a/b", "é" * 3, content_type="text/plain")
    client.publish("a/'); --", b"\x00\xff", qos=1, retain=True)
    client.publish("a", "", qos=2)
    assert settled(open_broker)["stored"] == 3
    open_broker.stop("brokerd")
    sender = {"clientId": client_id, "username": user.username, "time": None}
    assert [{**each, "time": None} for each in past(open_broker, maxPayload=5)] == [
        {"topic": "a/b", "payload": "éé", "encoding": "text", "size": 6, "truncated": True,
         "qos": 0, "retain": False, "properties": {"contentType": "text/plain"}, **sender},
        {"topic": "a/'); --", "payload": "AP8=", "encoding": "base64", "size": 2,
         "truncated": False, "qos": 1, "retain": True, **sender},
        {"topic": "a", "payload": "", "encoding": "text", "size": 0, "truncated": False, "qos": 2,
         "retain": False, **sender}]


def test_fields_beyond_a_summary_and_large_payloads_are_found(open_broker):
    keep(open_broker, "#")
    client = open_broker.connect()
    client.publish_all(("wide", json.dumps({f"f{n}": n for n in range(300)})) for _ in range(32))
    client.publish_all((f"fleet/{n}", f'{{"own": {n}}}') for n in range(9))
    client.publish_all(("large", bytes([65 + n]) * (6 << 20)) for n in range(4))
    settled(open_broker)
    [point] = open_broker.api.get("history/series", filter="wide", field="f299", points=1)["items"]
    assert (point["count"], point["mean"]) == (32, 299)
    for topic_filter, field, figures in (("#", "f0", (32, 0)), ("fleet/+", "own", (9, 4))):
        [point] = open_broker.api.get("history/series", filter=topic_filter, field=field,
                                      points=1)["items"]
        assert (point["count"], point["mean"]) == figures
    page = open_broker.api.get("history", filter="large", maxPayload=256 << 20)
    assert [each["payload"][-1] for each in page["items"]] == ["D", "C", "B"]
    [last] = open_broker.api.get("history", filter="large", cursor=page["next"])["items"]
    assert last["payload"][0] == "A"
