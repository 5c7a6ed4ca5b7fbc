"""users.json holds only what was chosen, and files of version 1 are brought to that."""

import json
import re
import shutil
from pathlib import Path

import pytest

from harness import DAEMONS, Refused, User
from state_documents import assert_in_force, stored

# Release 1.0.0 wrote both: one with something of everything, one with as few choices as it allows.
CHOICES = Path(__file__).parent / "data/users-v1.json"
DEFAULTS = Path(__file__).parent / "data/users-v1-defaults.json"
NOTHING_CHOSEN = {"broker": {}, "smtp": {}, "alerts": {}}
BRIDGE = {"name": "up", "address": "127.0.0.1:1"}
# Each default that has changed since: the old one, and today's.
NEW_QUEUE_LIMITS = {"maxQueuedMessages": (100000, 0), "maxQueuedBytes": (64 << 20, 0),
                    "maxTotalQueuedBytes": (1 << 30, None)}
NEW_DEFAULTS = {**NEW_QUEUE_LIMITS, "durability": ("crash", "power")}


def notes(changes=NEW_DEFAULTS):
    return [f"settings.broker.{key} changes from its old default {json.dumps(old)} "
            f"to the new default {json.dumps(new)}" for key, (old, new) in changes.items()]


def logged_notes(log):
    return [note for line in log.splitlines() if "old default" in line
            for note in re.findall(r"settings\.broker\..*", line) or [line]]


def upgraded(path, changes):
    document = json.loads(path.read_text())
    document["settings"]["broker"].update({key: new for key, (_, new) in changes.items()})
    return document


def with_file(make_broker, path):
    broker = make_broker(start=False)
    broker.data_dir.mkdir(0o700)
    shutil.copy(path, broker.data_dir / "users.json")
    return broker


def test_a_value_is_stored_once_it_is_set_and_until_it_is_null(broker):
    assert (stored(broker)["version"], stored(broker)["settings"]) == (2, NOTHING_CHOSEN)
    defaults = broker.api.get("settings")
    assert defaults["broker"]["durability"] == "power"

    choices = {"broker": {"maxInflight": 1024, "durability": "crash"}, "smtp": {"port": 587},
               "alerts": {"brokerDown": True}}
    broker.api.patch("settings", choices)
    broker.restart()
    broker.add_user()
    assert stored(broker)["settings"] == choices
    assert broker.api.get("settings")["broker"]["durability"] == "crash"

    nulls = {group: dict.fromkeys(values) for group, values in choices.items()}
    assert broker.api.patch("settings", nulls) == defaults
    assert stored(broker)["settings"] == NOTHING_CHOSEN


def test_a_bridge_stores_what_it_was_given(broker):
    shown = broker.api.post("bridges", {**BRIDGE, "keepAlive": 60})
    assert (shown["protocolVersion"], shown["forwardRetain"]) == (5, True)
    broker.api.post("bridges", {**BRIDGE, "name": "other"})
    assert stored(broker)["bridges"] == [{**BRIDGE, "keepAlive": 60}, {**BRIDGE, "name": "other"}]
    broker.api.patch("bridges/up", {"keepAlive": None, "enabled": False})
    assert stored(broker)["bridges"][0] == {**BRIDGE, "enabled": False}


def test_so_does_a_sink(broker):
    sink = {"name": "copy", "sql": "SELECT topic FROM 'a'", "kind": "publish"}

    def choices():
        (kept,) = stored(broker)["sinks"]
        return {key: kept[key] for key in kept.keys() - {*sink, "publish"}}

    shown = broker.api.post("sinks", {**sink, "publish": {"topic": "b"}, "timeoutSeconds": 10})
    assert (shown["batchSize"], shown["enabled"], choices()) == (500, True, {"timeoutSeconds": 10})
    broker.api.patch("sinks/copy", {"timeoutSeconds": None})
    assert choices() == {}
    broker.api.patch("sinks/copy", {**shown, "batchSize": 7})
    assert choices() == {"batchSize": 7}


def test_a_reply_sent_back_chooses_only_what_was_changed_in_it(broker):
    smtp = {"host": "127.0.0.1", "password": "secret"}
    broker.api.patch("settings", {"broker": {"maxInflight": 1024, "maxKeepAlive": 9}, "smtp": smtp})
    settings = broker.api.get("settings")
    settings["broker"].update(maxConnections=7, maxKeepAlive=0)
    assert broker.api.patch("settings", settings) == settings
    assert stored(broker)["settings"] == {
        "broker": {"maxInflight": 1024, "maxKeepAlive": 0, "maxConnections": 7},
        "smtp": smtp, "alerts": {}}

    bridge = broker.api.post("bridges", BRIDGE)
    broker.api.patch("bridges/up", {**bridge, "keepAlive": 5})
    broker.api.post("bridges", {**bridge, "name": "copy"})
    assert stored(broker)["bridges"] == [{**BRIDGE, "keepAlive": 5}, {**BRIDGE, "name": "copy"}]


def test_naming_the_default_port_does_not_count_as_moving_a_secret(broker):
    broker.api.patch("settings", {"smtp": {"host": "127.0.0.1", "password": "secret"}})
    broker.api.patch("settings", {"smtp": {"port": 587, "password": "********"}})
    assert stored(broker)["settings"]["smtp"]["password"] == "secret"


def test_an_import_from_mosquitto_chooses_only_what_its_files_say(broker):
    body = {"config": "max_queued_messages 50\nconnection up\naddress 127.0.0.1:1\ntopic a out\n"}
    broker.api.post("import/mosquitto", body)
    chosen = stored(broker)["settings"]["broker"]
    assert chosen["maxQueuedMessages"] == 50 and "durability" not in chosen
    assert "forwardRetain" not in stored(broker)["bridges"][0]


def test_the_settings_that_a_test_starts_with_count_as_chosen(make_broker):
    broker = make_broker(programs=["adminsrv"], settings={"durability": "crash"})
    assert broker.api.get("settings")["broker"]["durability"] == "crash"


def test_version_1_opens_whole(make_broker):
    broker = with_file(make_broker, CHOICES)
    broker.start()
    old = upgraded(CHOICES, NEW_QUEUE_LIMITS)
    assert_in_force(broker, old)
    for key in "users", "lastUserId", "mqttAuth", "appliedConfig":
        assert stored(broker)[key] == old[key]
    assert set(stored(broker)["settings"]["broker"]) == {"sharedAcl", "maxInflight", "durability"}
    assert logged_notes(broker.log("adminsrv")) == notes(NEW_QUEUE_LIMITS)

    client = broker.connect(user=User("sensor", "sensor password"))
    client.publish("old/temp", "21", qos=1)
    assert client.message().topic == "sensor/temp"
    assert broker.web({"Authorization": "Bearer format-1-token"}).get("users")["total"] == 2
    with pytest.raises(Refused):
        broker.connect("intruder", user=User("sensor", "sensor password"))


def assert_nothing_chosen(broker):
    document = stored(broker)
    assert (document["version"], document["settings"]) == (2, NOTHING_CHOSEN)
    assert document["bridges"] == [BRIDGE]
    assert document["mqttAuth"] == {"backend": "builtin", "http": {"url": "http://127.0.0.1:1/"},
                                    "sql": {"passwordHash": "sha256"}}
    assert_in_force(broker, upgraded(DEFAULTS, NEW_DEFAULTS))


def test_the_defaults_of_version_1_were_not_chosen(make_broker):
    broker = with_file(make_broker, DEFAULTS)
    broker.start("adminsrv")
    assert_nothing_chosen(broker)
    broker.restart("adminsrv")
    assert logged_notes(broker.log()) == notes()


def test_version_1_is_served_where_it_cannot_be_rewritten(make_broker):
    broker = with_file(make_broker, DEFAULTS)
    obstacle = broker.data_dir / "users.json.tmp"
    obstacle.mkdir()
    broker.start()
    assert broker.api.get("settings")["broker"]["durability"] == "power"
    assert all(note in broker.log(name) for note in notes() for name in DAEMONS)
    assert (broker.data_dir / "users.json").read_bytes() == DEFAULTS.read_bytes()

    obstacle.rmdir()
    broker.connect(user=broker.add_user())
    assert_nothing_chosen(broker)


@pytest.mark.parametrize("mode", ["merge", "replace"])
def test_an_export_of_version_1_chooses_no_default(broker, mode):
    broker.set(allowAnonymous=True, durability="crash")
    old = json.loads(DEFAULTS.read_text())
    assert broker.api.post("import", old, mode=mode, dryRun=True)["warnings"] == notes()
    assert logged_notes(broker.log()) == []
    assert broker.api.post("import", old, mode=mode)["warnings"] == notes()
    assert logged_notes(broker.log("adminsrv")) == notes()
    assert_nothing_chosen(broker)


@pytest.mark.parametrize("mode", ["merge", "replace"])
def test_an_export_carries_the_choices(broker, make_broker, mode):
    broker.set(durability="crash", maxInflight=1024)
    broker.api.post("bridges", {**BRIDGE, "keepAlive": 60})
    other = make_broker(programs=["adminsrv"])
    other.api.post("import", broker.api.get("export"), mode=mode)
    for key in "settings", "bridges":
        assert stored(other)[key] == stored(broker)[key]
