"""Export and import of users.json."""

import copy
import json
from pathlib import Path

import pytest

from harness import Refused, User
from state_documents import assert_in_force

SAMPLE = json.loads((Path(__file__).parent / "data/users-v1.json").read_text())
SENSOR = User("sensor", "sensor password")


def users_without_ids(document):
    return [{**user, "id": None} for user in document["users"]]


def counts(added=0, changed=0, removed=0, unchanged=0):
    return {"added": added, "changed": changed, "removed": removed, "unchanged": unchanged}


def test_replace_makes_a_copy_and_its_dry_run_says_so_beforehand(broker):
    local = broker.add_user()
    client = broker.connect(user=local)
    before = broker.api.get("export")
    preview = broker.api.post("import", SAMPLE, mode="replace", dryRun=True)
    assert preview["sections"]["users"] == counts(added=2, removed=1)
    assert preview["sections"]["rules"] == counts(added=3)
    assert broker.api.get("export") == before
    client.ping()

    report = broker.api.request("POST", "import", SAMPLE, mode="replace",
                                headers={"If-Match": preview.pop("etag")}).json
    assert report == {**preview, "dryRun": False}
    client.expect_closed()
    with pytest.raises(Refused):
        broker.connect(user=local)
    broker.connect(user=SENSOR)
    after = broker.api.get("export")
    assert users_without_ids(after) == users_without_ids(SAMPLE)
    # The sample's queue limits are the defaults of version 1, so today's take their place.
    limits = {"maxQueuedMessages": 0, "maxQueuedBytes": 0, "maxTotalQueuedBytes": None}
    settings = {**SAMPLE["settings"], "broker": {**SAMPLE["settings"]["broker"], **limits}}
    assert_in_force(broker, {**SAMPLE, "settings": settings})
    assert all(user["id"] > before["lastUserId"] for user in after["users"])


def test_merge_keeps_what_is_here_and_a_second_one_changes_nothing(broker):
    own_rule = broker.api.put("rules/limits", [{"filter": "own", "messagesPerSecond": 1}])
    client = broker.connect(user=broker.add_user())
    assert broker.api.post("import", SAMPLE)["sections"]["users"] == counts(added=2, unchanged=1)
    assert broker.api.get("rules/limits") == own_rule + SAMPLE["rules"]["limits"]

    sensor = broker.connect(user=SENSOR)
    merged = broker.api.get("export")
    again = broker.api.post("import", SAMPLE)
    assert all(each == counts(unchanged=each["unchanged"]) for each in again["sections"].values())
    broker.api.post("import", {"version": 1, "settings": {"broker": {"allowAnonymous": False}}})
    assert broker.api.get("export") == merged
    client.ping()
    sensor.ping()


def test_a_merge_brings_back_edited_rules_so_that_they_apply(broker):
    def limit(topic_filter, rate):
        return {"filter": topic_filter, "messagesPerSecond": rate}

    def rewrite(regex, destination):
        return {"filter": "old/#", "regex": regex, "destination": destination}

    def changes(**query):
        report = broker.api.post("import", exported, **query)
        return [(change["effect"], change["name"]) for change in report["changes"]]

    limits = broker.api.put("rules/limits", [limit("a/b", 1), limit("a/#", 2), limit("c", 3)])
    broker.api.put("rules/rewrite", [rewrite("^old/(.+)$", "new/$1")])
    exported = broker.api.get("export")
    broker.api.put("rules/limits", [limit("c", 3), limit("a/b", 1), limit("a/#", 2)])
    assert len(changes(mode="replace", dryRun=True)) == 3
    broker.api.put("rules/limits", [limit("a/#", 20), limit("c", 3)])
    broker.api.put("rules/rewrite", [rewrite("^old/(.*)$", "edited/$1")])
    broker.add_user("extra")

    assert changes(mode="replace", dryRun=True) == [
        ("removed", "extra"), ("added", "rewrite: old/# ^old/(.+)$ (all)"),
        ("removed", "rewrite: old/# ^old/(.*)$ (all)"),
        ("added", "limits: a/b"), ("changed", "limits: a/#")]
    changes()
    assert broker.api.get("rules/limits") == limits
    assert broker.api.post("explain", {"action": "publish", "topic": "old/a"})["topic"] == "new/a"
    assert changes() == []


def test_an_old_export_does_not_bring_back_a_deleted_users_id(broker):
    broker.add_user("u")
    exported = broker.api.get("export")
    broker.api.delete("users/u")
    broker.api.post("import", exported, mode="replace")
    assert broker.api.get("export")["users"][0]["id"] > exported["users"][0]["id"]


def test_a_bom_crlf_and_another_order_of_keys_read_the_same(shared_broker):
    clean = shared_broker.api.post("import", SAMPLE, dryRun=True)
    text = json.dumps(SAMPLE, indent="\t", sort_keys=True).replace("\n", " \r\n")
    report = shared_broker.api.post("import", f"\ufeff{text}\r\n".encode(), dryRun=True)
    assert report == {**clean, "etag": report["etag"]}


@pytest.mark.parametrize("spoil, message", [
    (lambda d: d["users"][1].update(passwordHash="plain"), "users[1].passwordHash:"),
    (lambda d: d["users"].append(d["users"][0]), "users[2].username:"),
    (lambda d: d["rules"]["rewrite"][0].update(regex="("), "rules.rewrite[0].regex:"),
    (lambda d: d.update(version=3), "version:"),
    (lambda d: d.clear(), "version:"),
])
def test_an_import_is_all_or_nothing(shared_broker, spoil, message):
    before = shared_broker.api.get("export")
    document = copy.deepcopy(SAMPLE)
    spoil(document)
    error = shared_broker.api.request("POST", "import", document, mode="replace").error
    assert error["message"].startswith(message)
    assert shared_broker.api.get("export") == before


def test_an_import_does_not_switch_to_a_dead_source(broker, free_port):
    source = {"backend": "http", "http": {"url": f"http://127.0.0.1:{free_port()}/"}}
    error = broker.api.request("POST", "import", {**SAMPLE, "mqttAuth": source}).error
    assert error["message"].startswith("mqttAuth:")
    assert broker.api.get("users")["total"] == 0
