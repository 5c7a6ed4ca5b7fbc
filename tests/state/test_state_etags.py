"""ETag and If-Match: a save that rests on an older reading changes nothing."""

import re

import pytest

from harness import Broker, unique

BRIDGE = {"name": "up", "address": "127.0.0.1:1", "username": "edge", "password": "first"}
RULE = {"regex": "a", "destination": "b"}


def source(secret):
    return {"backend": "builtin", "jwt": {"algorithm": "HS256", "secret": secret}}


def tag_of(api, path):
    return api.request("GET", path).headers["ETag"]


def send(broker, method, path, body, tag, **query):
    return broker.api.request(method, path, body, headers={"If-Match": tag}, **query)


def assert_refused(broker, *request, **query):
    before = broker.api.get("export")
    reply = send(broker, *request, **query)
    assert (reply.status, reply.error["code"]) == (412, "changed")
    assert broker.api.get("export") == before


@pytest.fixture(scope="module")
def furnished():
    with Broker() as broker:
        broker.add_user("dev")
        broker.api.post("bridges", BRIDGE)
        broker.api.patch("settings", {"smtp": {"password": "first"}})
        broker.api.put("settings/auth", source("first"))
        yield broker


@pytest.mark.parametrize("method, path, first, second", [
    ("PUT", "rules/autosubscribe", [{"filter": "a"}], []),
    ("PUT", "rules/rewrite", [{"filter": "a", **RULE}], []),
    ("PUT", "rules/limits", [{"filter": "a", "messagesPerSecond": 0.5}], []),
    ("PATCH", "users/dev", {"acl": []}, {"enabled": False}),
    ("PATCH", "settings", {"broker": {"maxInflight": 1}}, {"broker": {"maxInflight": 2}}),
    ("PATCH", "bridges/up", {"enabled": False}, {"enabled": True}),
    # What a GET shows is the same before and after these.
    ("PATCH", "users/dev", {"generatePassword": True}, {"generatePassword": True}),
    ("PATCH", "settings", {"smtp": {"password": "second"}}, {"smtp": {"password": "third"}}),
    ("PATCH", "bridges/up", {"password": "second"}, {"password": "third"}),
    ("PUT", "settings/auth", source("second"), source("third")),
])
def test_a_change_to_what_has_changed_is_refused(furnished, method, path, first, second):
    old = tag_of(furnished.api, path)
    new = send(furnished, method, path, first, old).headers["ETag"]
    assert old != new == tag_of(furnished.api, path)
    assert_refused(furnished, method, path, second, old)
    assert send(furnished, method, path, second, f"W/{new}").status == 200
    assert send(furnished, method, path, first, "*").status == 200


@pytest.mark.parametrize("path, key, body", [
    ("users", "username", {"username": "doomed", "generatePassword": True}),
    ("bridges", "name", {**BRIDGE, "name": "doomed"}),
    ("bans", "id", {"kind": "clientId", "value": "doomed"}),
    ("tokens", "id", {"name": "doomed"}),
])
def test_a_list_gives_the_tags_that_a_delete_takes(furnished, path, key, body):
    made = furnished.api.request("POST", path, body)
    name, page = made.json[key], furnished.api.get(path)
    assert list(page["etags"]) == [item[key] for item in page["items"]]
    assert page["etags"][name] == made.headers["ETag"]
    assert_refused(furnished, "DELETE", f"{path}/{name}", None, tag_of(furnished.api, "settings"))
    assert send(furnished, "DELETE", f"{path}/{name}", None, page["etags"][name]).status == 204


def test_a_tag_outlasts_restarts_states_and_changes_to_other_things(broker):
    broker.add_user("dev")
    broker.api.post("bridges", BRIDGE)
    paths = "users/dev", "bridges/up", "settings", "settings/auth", "rules/limits"
    tags = [tag_of(broker.api, path) for path in paths]
    broker.add_user()
    broker.api.post("bridges", {**BRIDGE, "name": "other"})
    broker.stop()
    broker.start("adminsrv")
    assert broker.api.get("bridges/up")["lastError"] == "the broker is down"
    assert [tag_of(broker.api, path) for path in paths] == tags


def test_a_guess_of_a_secret_cannot_be_tried_on_another_broker(broker, make_broker):
    tags = {each.api.request("POST", "bridges", BRIDGE).headers["ETag"]
            for each in (broker, make_broker(programs=["adminsrv"]))}
    assert len(tags) == 2


def test_an_import_does_what_was_previewed_or_nothing(broker):
    document = broker.api.get("export")
    tag = broker.api.post("import", document, mode="replace", dryRun=True)["etag"]
    broker.add_user("late")
    assert_refused(broker, "POST", "import", document, tag, mode="replace")

    tag = broker.api.post("import", document, mode="merge", dryRun=True)["etag"]
    assert_refused(broker, "POST", "import", document, tag, mode="replace")
    assert_refused(broker, "POST", "import", {"version": 2}, tag, mode="merge")
    assert send(broker, "POST", "import", document, tag, mode="merge").status == 200


def test_so_does_one_from_mosquitto(broker):
    body, path = {"config": "max_queued_messages 50\n"}, "import/mosquitto"
    tag = broker.api.post(path, {**body, "dryRun": True})["etag"]
    assert_refused(broker, "POST", path, {**body, "overwrite": True}, tag)
    assert_refused(broker, "POST", path, {"config": "max_queued_messages 51\n"}, tag)
    broker.add_user()
    assert_refused(broker, "POST", path, body, tag)
    tag = broker.api.post(path, {**body, "dryRun": True})["etag"]
    assert send(broker, "POST", path, {**body, "skipInvalid": True}, tag).json["applied"]


@pytest.mark.parametrize("text, arguments", [
    ('{"version": 2, "settings": {"broker": {"maxQueuedMessages": 50}}}', ["import", "--replace"]),
    ("max_queued_messages 50\n", ["import", "mosquitto", "--no-retained"]),
], ids=["export", "mosquitto"])
def test_elxmqttctl_applies_a_dry_run_by_its_tag(broker, text, arguments):
    def run(*options):
        return broker.ctl(*arguments, path, *options)

    def preview():
        return re.search(r"--if-match (\w+)", run("--dry-run").stdout)[1]

    path = broker.dir / unique()
    path.write_text(text)
    tag = preview()
    broker.add_user("late")
    refused = run("--if-match", tag)
    assert refused.returncode == 1 and "since the dry run" in refused.stderr
    assert run("--if-match", "*").returncode == 2
    assert broker.api.get("users")["total"] == 1
    assert run("--if-match", preview()).returncode == 0
    assert broker.api.get("settings")["broker"]["maxQueuedMessages"] == 50
