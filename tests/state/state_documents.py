"""Compares a broker with a users.json of version 1, which spells out every value."""

import json

MASK = "********"


def stored(broker):
    return json.loads((broker.data_dir / "users.json").read_text())


def assert_shows(shown, values):
    masked = {key: MASK if key in ("password", "key") and value else value
              for key, value in values.items()}
    assert {key: shown[key] for key in values} == masked


def assert_in_force(broker, document):
    for group, values in document["settings"].items():
        assert_shows(broker.api.get("settings")[group], values)
    for shown, values in zip(broker.api.items("bridges"), document["bridges"], strict=True):
        assert_shows(shown, values)
    exported = broker.api.get("export")
    assert exported["rules"] == {"history": [], **document["rules"]}
    assert exported["bans"] == document["bans"]
    assert exported["tokens"] == [{"role": "viewer" if token["readOnly"] else "admin", **token}
                                  for token in document["tokens"]]
    assert exported["settings"]["smtp"].get("password", "") \
        == document["settings"]["smtp"]["password"]
    assert [bridge.get("password", "") for bridge in exported["bridges"]] \
        == [bridge["password"] for bridge in document["bridges"]]
