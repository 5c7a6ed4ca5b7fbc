"""Names and filters that were pasted with white space around them."""

import sys

import pytest

from harness import Refused, rule

BRIDGE = {"name": "up", "address": "127.0.0.1:1", "enabled": False}
OUT = {"filter": "a", "direction": "out"}
REWRITE = {"filter": "a", "regex": "a", "destination": "b"}
USER = {"username": "dev", "generatePassword": True}
# Python also takes the four separators from U+001C for white space, which Unicode does not.
SPACES = [chr(code) for code in range(sys.maxunicode)
          if chr(code).isspace() and not 0x1c <= code <= 0x1f] + ["\u200b", "\u2060", "\ufeff"]


@pytest.mark.parametrize("method, path, body, field", [
    ("POST", "users", {**USER, "username": "x "}, "username"),
    ("POST", "users", [USER, {**USER, "username": "x", "acl": [rule("x ")]}], "[1].acl[0].filter"),
    ("POST", "tokens", {"name": "x "}, "name"),
    ("POST", "bans", {"kind": "username", "value": "x "}, "value"),
    ("POST", "bans", {"kind": "address", "value": "192.0.2.1 "}, "value"),
    ("PATCH", "settings", {"broker": {"sharedAcl": [rule("x ")]}}, "broker.sharedAcl[0].filter"),
    ("PATCH", "settings", {"smtp": {"username": "x "}}, "smtp.username"),
    ("PATCH", "settings", {"smtp": {"host": "x "}}, "smtp.host"),
    ("POST", "bridges", {**BRIDGE, "address": "127.0.0.1:1 "}, "address"),
    ("PATCH", "settings", {"alerts": {"to": ["a@example.com "]}}, "alerts.to[0]"),
    ("PUT", "settings/auth", {"backend": "builtin", "jwt": {"issuer": "x "}}, "jwt.issuer"),
    ("PUT", "rules/autosubscribe", [{"filter": "a/# "}], "[0].filter"),
    ("PUT", "rules/limits", [{"filter": "x ", "messagesPerSecond": 1}], "[0].filter"),
    ("PUT", "rules/rewrite", [{**REWRITE, "destination": "x "}], "[0].destination"),
    *[("POST", "bridges", {**BRIDGE, key: "x "}, key) for key in ("name", "username", "clientId")],
    *[("POST", "bridges", {**BRIDGE, "rules": [{**OUT, key: "x "}]}, f"rules[0].{key}")
      for key in ("filter", "localPrefix", "remotePrefix")],
])
def test_a_new_one_is_refused_with_the_cause(shared_broker, method, path, body, field):
    reply = shared_broker.api.request(method, path, body)
    assert reply.status == 400
    assert reply.error["message"].startswith(f"{field}: ends with white space (U+0020)")


def test_so_is_a_filter_in_a_sinks_rule(shared_broker):
    reply = shared_broker.api.request("POST", "sinks", {
        "name": "copy", "sql": "SELECT topic FROM 'a', 'b '", "kind": "publish",
        "publish": {"topic": "c"}})
    assert (reply.status, reply.error["field"]) == (400, "sql")
    assert reply.error["problem"].startswith('the filter "b " ends with white space (U+0020)')


def test_every_kind_of_white_space_counts_at_either_end_and_none_within(shared_broker):
    for space in SPACES:
        for value, place in (space + "x", "starts"), ("x" + space, "ends"):
            reply = shared_broker.api.request("POST", "bans", {"kind": "clientId", "value": value})
            assert f"{place} with white space (U+{ord(space):04X})" in reply.error["message"]
    # The UTF-8 of these ends in the same byte as that of U+00A0, U+0085 and U+3000.
    for value in "x" + "".join(SPACES) + "x", "voilà", "Å", "一":
        shared_broker.api.post("bans", {"kind": "clientId", "value": value})


def test_what_is_stored_stays_editable_and_importable(make_broker):
    bridge = {**BRIDGE, "name": "up ", "rules": [{**OUT, "filter": "a "}]}
    broker = make_broker(settings={"sharedAcl": [rule("a ")]}, state={
        "bridges": [bridge], "rules": {"autosubscribe": [{"filter": "a "}]},
        "bans": [{"id": "1", "kind": "clientId", "value": "a "}]})
    broker.add_user("dev")
    document = broker.api.get("export")
    document["users"][0].update(username="dev ", acl=[rule("a ")])
    broker.api.post("import", document, mode="replace")
    broker.restart()

    acl = [rule("new"), rule("a ", allow=False)]
    assert broker.api.patch("users/dev%20", {"username": "dev ", "acl": acl})["acl"] == acl
    broker.set(sharedAcl=acl)
    broker.api.patch("bridges/up%20", {**bridge, "keepAlive": 5})
    broker.api.put("rules/autosubscribe", [{"filter": "new"}, {"filter": "a ", "qos": 1}])
    assert broker.api.request("PATCH", "users/dev%20", {"acl": [*acl, rule("b ")]}).status == 400
    assert broker.api.request("PATCH", "bridges/up%20", {"clientId": "a "}).status == 400


def test_a_ban_can_name_an_id_exactly(open_broker):
    refused = open_broker.ctl("bans", "add", "clientId", "odd ")
    assert refused.returncode == 1 and "exact" in refused.stderr
    assert open_broker.ctl("bans", "add", "clientId", "odd ", "--exact").returncode == 0
    with pytest.raises(Refused):
        open_broker.connect("odd ")
    open_broker.connect("odd")
