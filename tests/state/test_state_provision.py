"""Users and settings that files declare."""

import json
import os
import re
import subprocess

import pytest

from harness import ALLOW_ALL, LAUNCHER, ROOT, TIMEOUT, Refused, User, binary, rule, wait_until
from harness.broker import cheap_hash
from state_documents import stored

METER = User("счётчик", "pass-of-the-meter")
TOKEN = "0123456789abcdef0123"
BRIDGE = {"name": "up", "address": "127.0.0.1:1", "password": {"fromEnv": "PEER"}, "username": "me"}
WHOLE = {
    "_note": "for every part",
    "settings": {"broker": {"maxInflight": 7}},
    "groups": [{"name": "all", "acl": ALLOW_ALL}],
    "users": [{"username": METER.username, "password": {"fromEnv": "METER"}, "groups": ["all"]}],
    "tokens": [{"name": "metrics", "role": "viewer", "token": TOKEN}],
    "admins": [{"username": "night", "role": "operator", "password": "pass-of-the-night"}],
    "bans": [{"kind": "clientId", "value": "bad"},
             {"kind": "clientId", "value": "forgiven", "until": "2020-01-01T00:00:00Z"}],
    "bridges": [BRIDGE],
    "sinks": [{"name": "out", "sql": 'SELECT topic FROM "t"', "kind": "http", "http": {
        "url": "http://127.0.0.1:1/", "headers": {"X-Key": {"fromEnv": "PEER"}}}}],
    "rules": {"autosubscribe": [{"filter": "hello"}], "history": [{"filter": "t"}]},
    "mqttAuth": {"backend": "builtin"},
}


def user(name, **fields):
    return {"username": name, "passwordHash": cheap_hash(name), "acl": ALLOW_ALL, **fields}


def write(path, content):
    path.parent.mkdir(exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content, indent=1))


def provide(make_broker, content, start=True):
    broker = make_broker(start=False, config={"provision": "p"},
                         env={"METER": METER.password, "PEER": "pass-of-the-peer"})
    write(broker.dir / "p/a.json", content)
    if start:
        broker.start()
    return broker


def reapply(broker, content, name="a.json"):
    """Returns the event's account of what changed."""
    def applied():
        return {event["id"]: event["detail"] for event in broker.events(reason="provision_applied")}

    before = applied()
    write(broker.dir / "p" / name, content)
    return wait_until(lambda: [detail for key, detail in applied().items() if key not in before],
                      "the files to be applied")[0]


def error_of(broker):
    return broker.api.get("provision")["error"]


def test_what_is_declared_is_in_force_and_locked(make_broker):
    broker = provide(make_broker, WHOLE)
    meter = broker.connect(user=METER)
    meter.publish("hello", "there", qos=1)
    assert meter.message().payload == b"there"
    broker.login("night", "pass-of-the-night")
    viewer = broker.web({"Authorization": f"Bearer {TOKEN}"})
    assert viewer.get("settings")["broker"]["maxInflight"] == 7
    declared = broker.api.get("provision")["declared"]
    assert declared.pop("admins") == ["night"] and viewer.get("provision")["declared"] == declared
    assert re.search(r"^users +счётчик$", broker.ctl("provision").stdout, re.M)
    assert stored(broker)["bridges"][0]["password"] == "pass-of-the-peer"
    assert not re.search(f"of-the-meter|of-the-night|{TOKEN}",
                         json.dumps(stored(broker)) + broker.log())

    before = stored(broker)
    meter_path = "users/%D1%81%D1%87%D1%91%D1%82%D1%87%D0%B8%D0%BA"
    for method, path, body in [
            ("PATCH", meter_path, {"enabled": False}), ("DELETE", meter_path, None),
            ("PATCH", "settings", {"broker": {"maxInflight": 8}}),
            ("PATCH", "settings", {"broker": {"maxInflight": None}}),
            ("PATCH", "groups/all", {"acl": []}), ("PUT", "rules/autosubscribe", []),
            ("PATCH", "bridges/up", {"enabled": False}), ("DELETE", "bridges/up", None),
            ("DELETE", "sinks/out", None), ("PUT", "rules/history", []),
            ("DELETE", f"tokens/{declared['tokens'][0]}", None), ("DELETE", "admins/night", None),
            ("DELETE", f"bans/{broker.api.get('bans')['items'][0]['id']}", None),
            ("POST", "import", {"version": 2, "users": [user(METER.username)]}),
            ("POST", "import", {"version": 2, "mqttAuth": {
                "backend": "builtin", "http": {"url": "http://a.invalid"}}})]:
        reply = broker.api.request(method, path, body)
        assert (reply.status, reply.error["reason"]) == (403, "provisioned"), (method, path)
    assert stored(broker) == before

    # All else is managed as usual, and survives. Applying again changes nothing that was declared.
    broker.add_user("by-hand")
    broker.set(maxConnections=99)
    broker.api.post("bans", {"kind": "clientId", "value": "other"})
    broker.restart("adminsrv")
    after = stored(broker)
    assert [entry["username"] for entry in after["users"]] == ["by-hand", METER.username]
    assert after["settings"]["broker"] == {"maxInflight": 7, "maxConnections": 99}
    assert after["users"][1] == before["users"][0]
    assert all(after[part] == before[part] for part in ("tokens", "admins", "bridges", "groups"))
    meter.ping()

    broker.configure({"provision": None})
    broker.restart("adminsrv")
    assert broker.api.get("provision") == {"source": None, "error": None, "declared": {}}
    broker.set(maxInflight=8)
    meter.ping()


def test_what_is_dropped_keeps_its_data_until_pruned(make_broker):
    broker = provide(make_broker, WHOLE)
    writer = broker.connect(user=broker.add_user("by-hand"))
    meter = broker.connect("meter", user=METER, persistent=True)
    meter.subscribe("t", qos=1)
    meter.disconnect()
    writer.publish("t", "kept", qos=1)
    night = broker.login("night", "pass-of-the-night")

    detail = reapply(broker, {"users": []})
    assert f'disabled: bridges "up", sinks "out", users "{METER.username}"' in detail
    sink = broker.api.get("sinks/out")
    assert (sink["enabled"], sink["counters"]["queued"]) == (False, 1)
    with pytest.raises(Refused):
        broker.connect(user=METER)
    assert broker.api.get("bridges/up")["enabled"] is False
    assert broker.web({"Authorization": f"Bearer {TOKEN}"}).request("GET", "stats").status == 401
    assert night.request("GET", "stats").status == 401
    assert stored(broker)["settings"]["broker"] == {}
    assert broker.api.get("rules/autosubscribe") == broker.api.get("rules/history") == []
    broker.set(maxInflight=8)

    reapply(broker, WHOLE)
    assert broker.connect("meter", user=METER, persistent=True).message().payload == b"kept"

    # Dropped while adminsrv is down, and pruned later.
    broker.stop("adminsrv")
    write(broker.dir / "p/a.json", {**WHOLE, "users": [], "bridges": []})
    broker.start("adminsrv")
    broker.api.patch("bridges/up", {"enabled": True})
    reapply(broker, {"users": [], "prune": True})
    after = stored(broker)
    assert [entry["username"] for entry in after["users"]] == ["by-hand"]
    assert [bridge["name"] for bridge in after["bridges"]] == ["up"]
    assert after["sinks"] == after["rules"]["history"] == []
    assert (after["settings"]["broker"], after["groups"], after["bans"], after["provisioned"],
            after["rules"]["autosubscribe"]) == ({}, [], [], [], [])
    writer.ping()


def test_a_dropped_setting_closes_its_door_but_deletes_nothing(make_broker):
    room = {"maxHistoryBytes": 1 << 40}
    broker = provide(make_broker, {"settings": {"broker": {"allowAnonymous": True, **room}}})
    anonymous = broker.connect(user=None)
    assert reapply(broker, {"users": []}) == (
        'back to the default: settings.broker "allowAnonymous"; '
        'no longer declared, but still in force: settings.broker "maxHistoryBytes"')
    anonymous.expect_closed()
    with pytest.raises(Refused):
        broker.connect(user=None)
    assert stored(broker)["settings"]["broker"] == room


def test_a_start_checks_unchanged_passwords_together(make_broker):
    def declare(last):
        passwords = ["password-0", "password-1", "password-2", last]
        return {"users": [{"username": f"u{i}", "password": password}
                          for i, password in enumerate(passwords)]}

    def checked_singly():
        return re.findall(r"one by one: (\d+)", broker.log())

    broker = provide(make_broker, declare("password-3"))
    before = stored(broker)["users"]
    broker.restart("adminsrv")
    assert checked_singly() == ["4"] and stored(broker)["users"] == before

    broker.stop("adminsrv")
    write(broker.dir / "p/a.json", declare("another-password"))
    broker.start("adminsrv")
    assert stored(broker)["users"][:3] == before[:3]
    broker.connect(user=User("u3", "another-password"))
    with pytest.raises(Refused):
        broker.connect(user=User("u3", "password-3"))

    broker.configure({"provision": None})
    broker.restart("adminsrv")
    assert not (broker.data_dir / "provision-cache.json").exists()


def test_a_change_is_whole_or_not_at_all(make_broker):
    good = {"users": [user("a")], "rules": {"autosubscribe": [{"filter": "first"}]}}
    broker = provide(make_broker, good)
    client = broker.connect(user=User("a", "a"))
    before = stored(broker)
    write(broker.dir / "p/b.json", {"users": [user("b"), user("c", acl=[rule("#/x")])]})
    error = wait_until(lambda: error_of(broker), "the error")
    assert "b.json, line 24: users[1].acl[0].filter: " in error
    assert "provision_failed" in [problem["kind"] for problem in broker.stats()["attention"]]
    assert broker.ctl("provision").returncode == 1
    broker.restart("adminsrv")
    assert error_of(broker) and stored(broker) == before

    write(broker.dir / "p/.b.json", "an editor's copy")
    write(broker.dir / "p/secret", "the-first-password\r\n")
    reapply(broker, {"users": [{"username": "b", "password": {"fromFile": "secret"}}],
                     "rules": {"autosubscribe": [{"filter": "second"}]}}, "b.json")
    assert wait_until(lambda: not error_of(broker), "the problem to end")
    assert [item["filter"] for item in broker.api.get("rules/autosubscribe")] == ["first", "second"]
    broker.connect(user=User("b", "the-first-password"))
    assert reapply(broker, "the-second-password", "secret") == 'changed: users "b"'
    broker.connect(user=User("b", "the-second-password"))

    before = stored(broker)
    (broker.dir / "p").rename(broker.dir / "gone")
    assert "no such file" in wait_until(lambda: error_of(broker), "the error")
    assert stored(broker) == before
    client.ping()


def test_a_volume_of_kubernetes_and_a_replaced_users_file(make_broker):
    broker = provide(make_broker, {"users": []}, start=False)
    folder = broker.dir / "p"
    for version in "12":
        write(folder / f"..{version}/a.json", {"users": [user(version)]})
    (folder / "..data").symlink_to("..1")
    (folder / "a.json").unlink()
    (folder / "a.json").symlink_to("..data/a.json")
    broker.start()
    (folder / "..next").symlink_to("..2")
    (folder / "..next").rename(folder / "..data")
    wait_until(lambda: broker.api.get("provision")["declared"] == {"users": ["2"]}, "the update")
    (broker.data_dir / "users.json").write_text('{"version": 2}')
    broker.set(maxInflight=3)
    wait_until(lambda: broker.api.request("GET", "users/2").status == 200, "the user to be back")


def test_an_unset_secret_stops_the_start(make_broker):
    broker = provide(make_broker, WHOLE, start=False)
    del broker.env["METER"]
    broker.spawn(LAUNCHER)
    assert broker.wait_exit(LAUNCHER) == 78
    broker.wait_log(r"a\.json, line \d+: users\[0\]\.password: the variable METER is not set")


def check(directory, content, **variables):
    for name, text in content.items():
        write(directory / "p" / name, text)
    return subprocess.run([binary("adminsrv"), "-config", "config.json", "-check"], cwd=directory,
                          env={**os.environ, "ELXMQTT_PROVISION": "p", **variables}, text=True,
                          capture_output=True, timeout=TIMEOUT)


@pytest.mark.parametrize("text, message", [
    (" \n", "a.json is empty"),
    ("{}", "p is empty"),
    ("[]", "a.json, line 1: the file: must be an object"),
    ('{"users": [\n],\n}', "a.json, line 3, column 1: remove the comma"),
    ('{"settings": {"broker": {\n"maxInflight": NaN}}}', "a.json, line 2, column 16: a number is"),
    ('{"users": [],\n"users": []}', "a.json, line 2: users: is given twice"),
    ('{"users": [],\n"user": []}', "a.json, line 2: user: unknown key"),
    ('{"version": 1, "users": []}', "version: must be 2"),
    ('{"users": [\n{"username": "a"}]}', "line 2: users[0].password: is required"),
    ('{"users": [{"username": "a",\n"password": "x"}]}',
     "line 2: users[0].password: must be at least"),
    ('{"users": [{"username": "a", "noPassword": true, "groups": [\n"g"]}]}',
     'line 2: users[0].groups[0]: there is no group "g"'),
    ('{"users": [{"username": "a", "password": {"fromFile": "absent"}}]}', "password: cannot read"),
    ('{"users": [{"username": "a", "password": {"fromEnv": "A", "b": 1}}]}',
     "password: must be either"),
    ('{"settings": {"broker": {\n\n"maxInflight": "7"}}}',
     "line 3: settings.broker.maxInflight: must be"),
    ('{"tokens": [{"name": "t", "token": "short"}]}', "tokens[0].token: must be 16 or more"),
    (json.dumps({"tokens": [{"name": name, "token": TOKEN} for name in "ab"]}),
     'is also the secret of "b"'),
    ('{"admins": [{"username": "admin", "password": "long enough", "role": "admin"}]}',
     "admins[0].username: \"admin\" is the administrator's name"),
    ('{"bridges": [{"name": "b", "address": "h"},\n{"name": "b", "address": "h"}]}',
     "line 2: bridges[1]: is declared already, as bridges[0] of"),
], ids=lambda value: value[-24:] if '"' not in value[:2] else "")
def test_an_error_names_file_line_and_field(tmp_path, text, message):
    result = check(tmp_path, {"a.json": text})
    assert result.returncode == 78 and message in result.stderr
    assert os.listdir(tmp_path) == ["p"]


def test_a_secret_within_a_note_need_not_be_set(tmp_path):
    note = {"_old": {"fromEnv": "UNSET"}}
    result = check(tmp_path, {"a.json": {
        **note, "users": [{**note, "username": "a", "noPassword": True}],
        "settings": {"broker": note},
        "rules": {"autosubscribe": [{**note, "filter": "a"}]}}})
    assert result.returncode == 0, result.stderr


def test_nothing_is_declared_in_two_places(tmp_path):
    source = {"mqttAuth": {"backend": "builtin"}}
    assert "mqttAuth: is also set in config.json" in check(
        tmp_path, {"a.json": source}, ELXMQTT_MQTT_AUTH=json.dumps(source["mqttAuth"])).stderr
    assert re.search(r"b\.json, line 2: mqttAuth: is declared already, .*a\.json",
                     check(tmp_path, {"b.json": source}).stderr)


def test_an_export_and_the_manuals_example_are_provision_files(make_broker, tmp_path):
    exported = provide(make_broker, WHOLE).api.get("export")
    copy = provide(make_broker, exported)
    copy.connect(user=METER)
    assert all(stored(copy)[part] == exported[part] for part in WHOLE.keys() - {"users", "_note"})
    page = (ROOT / "docs/reference/provisioning.md").read_text()
    example = page.split("```json")[1].split("```")[0]
    write(tmp_path / "p/a.json", example)
    result = check(tmp_path, {"secrets/metrics-token": TOKEN}, SENSOR_PASSWORD="s3nsorPass!")
    assert result.returncode == 0, result.stderr
