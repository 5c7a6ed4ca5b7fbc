"""Settings, rules, bans and bridges over REST: merging, masks and refusals."""

import re

import pytest

from harness import ROOT, Refused, rule, make_certificate, unique

MASK = "********"


def test_a_patch_merges_objects_replaces_arrays_and_is_in_force(broker):
    broker.set(sharedAcl=[rule("a"), rule("b")], maxTopicAliases=3, allowAnonymous=True)
    after = broker.api.patch("settings", {"broker": {"sharedAcl": [rule("c")]}})["broker"]
    assert (after["sharedAcl"], after["maxTopicAliases"]) == ([rule("c")], 3)
    client = broker.connect()
    assert client.connack.properties["topic_alias_maximum"] == 3
    assert (client.subscribe("a"), client.subscribe("c")) == (0x87, 0)
    broker.wait_event(type="admin", reason="settings_changed", detail="broker.sharedAcl")

    broker.set(maxTopicAliases=None, allowAnonymous=False)
    client.expect_closed()
    assert broker.api.get("settings")["broker"]["maxTopicAliases"] == 64


def test_the_manual_gives_every_setting_with_its_default(broker):
    page = (ROOT / "docs/reference/settings.md").read_text()
    rows = re.findall(r"^\| `(\w+)` \| `([^`]*)`", page, re.M)
    for group in broker.api.get("settings").values():
        for key, value in group.items():
            shown = "null" if value is None else str(value).lower() or '""'
            assert (key, shown) in [(k, v.lower()) for k, v in rows]


@pytest.mark.parametrize("method, path, body, message", [
    ("PATCH", "settings", {"broker": {"maxInflight": 9}, "smtp": {"port": 0}}, "smtp.port:"),
    ("PATCH", "settings", {"broker": {"takeover": "nobody"}}, "broker.takeover:"),
    ("PATCH", "settings", {"maxInflight": 9}, "maxInflight: unknown key"),
    ("PATCH", "settings", {"smtp": {"password": MASK}}, "smtp.password:"),
    ("PUT", "settings/auth", {"backend": "jwt", "jwt": {"algorithm": "HS256"}}, "jwt.secret"),
    ("PUT", "rules/rewrite", [{"filter": "#", "regex": "(a", "destination": "b"}],
     "[0].regex: missing closing parenthesis at position 3"),
    ("PUT", "rules/limits", {}, "body:"),
    ("PUT", "rules/autosubscribe", [{"filter": "a", "qos": 3}], "[0].qos:"),
    ("POST", "bridges", {"name": "b", "address": "peer:port"}, "address: expected a port"),
    ("POST", "bans", {"kind": "address", "value": "nowhere"}, "value:"),
    ("POST", "bans", {"kind": "username", "value": "u", "until": "2001-01-01T00:00:00Z"}, "until:"),
    ("POST", "tokens", {"readOnly": True}, "name:"),
])
def test_a_refused_change_changes_nothing(shared_broker, method, path, body, message):
    before = shared_broker.api.get("export")
    reply = shared_broker.api.request(method, path, body)
    assert (reply.status, reply.error["code"]) == (400, "invalid_input")
    assert reply.error["message"].startswith(message)
    assert shared_broker.api.get("export") == before


def test_a_mask_keeps_the_smtp_password_for_the_same_server_only(broker):
    def patch(**smtp):
        return broker.api.request("PATCH", "settings", {"smtp": smtp})

    shown = patch(host="127.0.0.1", username="u", password="hunter22").json["smtp"]
    assert shown["password"] == MASK
    assert patch(**shown).status == 200
    assert patch(host="127.0.0.2", password=MASK).status == 400
    assert patch(port=25, password=MASK).status == 400
    assert patch(host="127.0.0.2").status == 400
    assert patch(port=25).status == 200
    assert broker.api.get("export")["settings"]["smtp"]["password"] == "hunter22"
    assert patch(host="127.0.0.2", password="").json["smtp"]["password"] == ""


def test_a_bridge_can_be_sent_back_as_it_was_shown(broker):
    body = {"name": "up/link", "address": "127.0.0.1:1", "enabled": False, "username": "u",
            "password": "hunter22", "rules": [{"filter": "a/#", "direction": "out"}]}
    shown = broker.api.post("bridges", body)
    assert (shown["state"], shown["password"], shown["rules"][0]["qos"]) == ("disabled", MASK, 1)
    assert broker.api.request("POST", "bridges", body).status == 409

    path = "bridges/up%2Flink"
    assert broker.api.patch(path, {**shown, "keepAlive": 5})["keepAlive"] == 5
    assert broker.api.request("PATCH", path, {**shown, "address": "127.0.0.1:2"}).status == 400
    assert broker.api.request("PATCH", path, {"name": "other"}).status == 400
    assert broker.api.get("export")["bridges"][0]["password"] == "hunter22"

    broker.stop("brokerd")
    down = broker.api.patch(path, {"enabled": True})
    assert (down["state"], down["lastError"]) == ("connecting", "the broker is down")
    broker.api.delete(path)
    assert broker.api.get("bridges") == {"items": [], "total": 0, "next": None, "etags": {}}


def test_a_masked_source_can_be_tested_and_saved_again(broker):
    client = broker.connect(user=broker.add_user())
    source = {"backend": "jwt", "jwt": {"algorithm": "HS256", "secret": "s" * 32}}
    shown = broker.api.put("settings/auth", source)
    client.expect_closed()
    assert shown["jwt"]["secret"] == MASK
    assert broker.token(read_only=True).get("settings/auth") == shown
    assert broker.api.post("settings/auth/test", shown)["ok"]
    broker.api.put("settings/auth", shown)
    assert broker.api.get("export")["mqttAuth"] == source


def test_no_field_that_is_shown_takes_a_private_key(shared_broker):
    pair = make_certificate()
    both = pair.cert + pair.key
    bridge = {"name": "b", "address": "127.0.0.1:1", "enabled": False}
    for method, path, body, field in [
        ("POST", "bridges", {**bridge, "cert": both, "key": both}, "cert"),
        ("POST", "bridges", {**bridge, "ca": both}, "ca"),
        ("PATCH", "settings", {"smtp": {"ca": both}}, "smtp.ca"),
        ("PUT", "settings/auth", {"backend": "builtin", "http": {"ca": both}}, "http.ca"),
        ("PUT", "settings/auth", {"backend": "builtin", "jwt": {"publicKey": pair.key}},
         "jwt.publicKey"),
    ]:
        reply = shared_broker.api.request(method, path, body)
        assert reply.status == 400, field
        assert reply.error["message"].startswith(f"{field}: must not hold a private key")


def test_a_damaged_certificate_is_refused_wherever_it_stands(shared_broker):
    good = make_certificate().cert
    damaged = good[:100] + good[230:]
    for text in damaged + good, good + damaged:
        assert shared_broker.api.request("PATCH", "settings", {"smtp": {"ca": text}}).status == 400


def test_rules_come_back_in_order_with_their_defaults(broker):
    rules = [{"filter": "b/#", "messagesPerSecond": 0.5}, {"filter": "a", "messagesPerSecond": 10}]
    whole = [{**each, "burst": 0, "scope": "connection"} for each in rules]
    assert broker.api.put("rules/limits", rules) == whole
    broker.restart("adminsrv")
    assert broker.api.get("rules/limits") == whole


@pytest.mark.parametrize("kind", ["clientId", "username"])
def test_a_ban_disconnects_and_refuses_until_it_is_lifted(shared_broker, kind):
    user, client_id = shared_broker.add_user(), unique("c")
    client, bystander = shared_broker.connect(client_id, user=user), shared_broker.connect()
    value = client_id if kind == "clientId" else user.username
    ban = shared_broker.api.post("bans", {"kind": kind, "value": value})
    client.expect_closed()
    bystander.ping()
    with pytest.raises(Refused):
        shared_broker.connect(client_id, user=user)
    assert shared_broker.api.items("bans", q=value) == [ban]
    shared_broker.api.delete(f"bans/{ban['id']}")
    shared_broker.connect(client_id, user=user)


def test_an_address_range_is_banned_and_a_ban_that_has_ended_is_not(make_broker):
    ended = {"id": "1", "kind": "address", "value": "127.0.0.1", "until": "2001-01-01T00:00:00Z"}
    broker = make_broker(anonymous=True, state={"bans": [ended]})
    client = broker.connect()
    assert broker.api.get("bans")["total"] == 0
    ban = broker.api.post("bans", {"kind": "address", "value": "127.0.0.0/8"})
    client.expect_closed()
    assert broker.api.get("export")["bans"] == [ban]


@pytest.mark.parametrize("character", "/?#")
def test_a_password_that_breaks_its_url_is_refused_and_never_shown(broker, character):
    http = {"url": f"https://name:top{character}secret@127.0.0.1/"}
    reply = broker.api.request("PUT", "settings/auth", {"backend": "http", "http": http})
    assert reply.status == 400 and "percent-encode" in reply.error["message"]
    broker.api.put("settings/auth", {"backend": "builtin", "http": http})
    for api in broker.api, broker.token(True):
        assert api.get("settings/auth")["http"]["url"] == MASK
