"""Saving, previewing and testing sinks, by the API and by elxmqttctl."""

import json
from pathlib import Path

import pytest
from sinks import Sink

from harness import unique

RULE = 'SELECT payload.temp AS temp FROM "room/+"'
URL = "http://127.0.0.1:1"


@pytest.mark.parametrize("changes, field, problem", [
    ({"sql": f"{RULE}\nWHERE temp >> 3"}, "sql",
     "at line 2, column 13: expected a value, but found >"),
    ({"kind": "mysql"}, "mysql", "is required"),
    ({"mysql": {"dsn": "/a", "table": "t"}}, "mysql", "does not go with the kind http"),
    ({"http": {"url": "file:///etc/hostname"}}, "http.url",
     "must be an http:// or https:// address without blanks"),
    ({"http": {"url": "http://${temp}.example/"}}, "http.url",
     "a message cannot choose the server"),
    ({"http": {"url": URL, "headers": {"Host": "${temp}"}}}, "http.headers.Host",
     "a message cannot choose the server"),
    ({"http": {"url": URL, "template": '"${tmp}"'}}, "http.template",
     "at line 1, column 2: the SELECT has no column tmp"),
    ({"http": {"url": URL, "format": "influx"}}, "http.template",
     "is needed, unless the format is json"),
    ({"http": {"url": URL, "headers": {"X": "********"}}}, "http.headers.X",
     "holds a mask, but no secret is stored for it"),
])
def test_bad_settings_are_refused(hub, changes, field, problem):
    reply = hub.api.request("POST", "sinks", {"name": "bad", "sql": RULE, "kind": "http",
                                              "http": {"url": URL}, **changes})
    assert (reply.status, reply.error["field"], reply.error["problem"]) == (400, field, problem)
    assert hub.api.items("sinks") == []


def test_secrets_are_masked_and_stay_with_their_address(hub, web):
    url = web.url.replace("//", "//me:secret1@") + "/hook/path2?key=path3"
    sink = Sink(hub, "http", {"url": url, "headers": {"X-Key": "secret2"}})
    shown = sink.get()
    assert "secret" not in json.dumps([shown, hub.api.get("sinks"), sink.trial("preview", "{}")])
    seen = json.dumps(hub.token(role="viewer").get(sink.path))
    assert "secret" not in seen and "path" not in seen

    sink.patch(**shown)
    assert sink.trial("test", '{"n": 1}', shown)["outcome"] == "taken"
    assert (web.taken[0].headers["X-Key"], web.taken[0].headers["Authorization"]) == (
        "secret2", "Basic bWU6c2VjcmV0MQ==")
    moved = {"name": sink.name, "http": {"url": f"{web.url}/elsewhere"}}
    for reply in (hub.api.request("PATCH", sink.path, moved),
                  hub.api.request("POST", "sinks/test", {"sink": moved, "message": {}})):
        assert reply.error["message"] == ("http.headers.X-Key: the address has changed, so the "
                                          "secret must be given again")

    changed = sink.patch(kind="mysql", mysql={"dsn": "me:secret3@tcp(127.0.0.1:1)/d", "table": "t"})
    assert "http" not in changed and changed["mysql"]["dsn"] == "me:********@tcp(127.0.0.1:1)/d"
    reply = hub.api.request("PATCH", sink.path,
                            {"mysql": {"dsn": "me:********@tcp(127.0.0.1:2)/d"}})
    assert reply.error["field"] == "mysql.dsn"


def test_a_preview_needs_only_the_rule(hub):
    def preview(sql, **message):
        return hub.api.post("sinks/preview",
                            {"sink": {"sql": sql}, **({"message": message} if message else {})})

    assert preview(RULE) == {"filters": ["room/+"], "outcome": "valid", "detail": ""}
    assert preview(RULE, topic="hall")["outcome"] == "unmatched"
    assert preview(f"{RULE} WHERE temp > 30", topic="room/1")["outcome"] == "filtered"
    assert preview("SELECT payload, client_attrs.site FROM '#'", topic="a", payload="21.5",
                   attributes={"Site": "x"})["row"] == [
        {"name": "payload", "type": "number", "value": "21.5"},
        {"name": "site", "type": "text", "value": '"x"'}]


def test_an_export_brings_sinks_back(hub):
    sink = Sink(hub, "http", {"url": URL, "headers": {"X-Key": "secret"}})
    exported = hub.api.get("export")
    hub.api.delete(sink.path)
    assert hub.api.post("import", exported)["sections"]["sinks"]["added"] == 1
    assert hub.api.get("export")["sinks"] == exported["sinks"]


def test_elxmqttctl(hub, web):
    def ctl(*arguments, status=0):
        done = hub.ctl("sinks", *arguments)
        assert done.returncode == status, done.stderr
        return done.stdout

    name, sample = unique(), ("--topic", "room/1", "--payload", '{"temp": 21.5}')
    ctl("add", name, f"sql={RULE}", "kind=http", f"http.url={web.url}", "http.headers.X-Key=1")
    assert "column   temp = 21.5\n" in ctl("preview", name, *sample)
    assert "filtered" in ctl("preview", name, f"sql={RULE} WHERE temp > 30", *sample, status=4)
    ctl("test", "nobody", *sample, status=1)
    assert web.taken == []
    assert "taken" in ctl("test", name, *sample)
    assert web.rows() == [{"temp": 21.5}]

    web.answer = lambda request: 400
    hub.connect().publish("room/1", '{"temp": 5}', qos=1)
    hub.wait_event(reason="set_aside", clientId=name)
    assert "HTTP 400" in ctl("aside", name)
    ctl("retry", name, status=2)
    web.answer = lambda request: 200
    ctl("retry", name, "--all")
    assert web.wait_rows(2)[1] == {"temp": 5}
    ctl("disable", name)
    assert "disabled" in ctl("list")
    ctl("delete", name)


def test_sinks_that_get_no_message_cost_no_thread_and_no_library(open_broker):
    process = Path(f"/proc/{open_broker.pid()}")
    threads = len(list(process.glob("task/*")))
    for _ in range(10):
        Sink(open_broker, "postgres", {"dsn": "postgres://127.0.0.1:1/a", "table": "t"})
    assert len(list(process.glob("task/*"))) < threads + 10
    assert "libpq" not in (process / "maps").read_text()
