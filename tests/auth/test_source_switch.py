"""settings/auth: testing a source, switching to it, its secrets, and mqttAuth in config.json."""

import json

import pytest
from logins import UNAVAILABLE, may_publish, topics, why_refused

from harness import Ports, rule, unique

# Claimed for this run, so that nothing listens there.
PORTS = Ports()
DEAD, ALSO_DEAD = (f"127.0.0.1:{PORTS.take()}" for _ in range(2))

BUILTIN = {"backend": "builtin"}
MASK = "********"
SQL = {"dsn": f"u:dbpass@tcp({DEAD})/d", "passwordQuery": "SELECT 1"}
JWT = {"algorithm": "HS256", "secret": "jwtsecret"}


@pytest.fixture
def builtin(module_broker):
    module_broker.api.put("settings/auth", BUILTIN)
    return module_broker


def test_a_switch_to_a_dead_source_changes_nothing(builtin, service):
    user = builtin.add_user()
    client = builtin.connect(user=user)
    stored = (builtin.data_dir / "users.json").read_bytes()
    service.otherwise = (200, b"<html>")
    for dead in ({"backend": "mysql", "sql": SQL},
                 {"backend": "http", "http": {"url": f"http://{DEAD}/"}},
                 service.config()):
        report = builtin.api.post("settings/auth/test", dead)
        assert not report["ok"]
        reply = builtin.api.request("PUT", "settings/auth", dead)
        assert reply.status >= 400 and report["message"][:15] in reply.error["message"]

    assert builtin.api.get("settings/auth") == BUILTIN
    assert (builtin.data_dir / "users.json").read_bytes() == stored
    client.ping()
    builtin.connect(user=user)


def test_a_switch_disconnects_everyone_and_sessions_do_not_cross_it(builtin, service):
    user, topic = builtin.add_user(), unique()
    away, present = builtin.connect(user=user, persistent=True), builtin.connect(user=user)
    away.subscribe(topic, 1)
    away.disconnect()
    assert may_publish(present, topic)

    service.answers[user.username] = (200, {"result": "allow", "acl": [rule(topic)]})
    builtin.api.put("settings/auth", service.config())
    present.expect_closed()
    builtin.wait_event(clientId=present.client_id, type="disconnected", reason="source_changed")
    namesake = builtin.connect(away.client_id, user=user, persistent=True)
    assert not namesake.connack.session_present and topics(namesake) == []

    explained = builtin.api.post(
        "explain", {"clientId": away.client_id, "action": "publish", "topic": topic})
    assert explained["allowed"] and explained["rule"]["filter"] == topic
    builtin.api.put("settings/auth", builtin.api.get("settings/auth"))
    namesake.ping()


def test_a_trial_login_shows_the_rules_and_switches_nothing(builtin, service):
    service.answers["dev"] = (200, {"result": "allow", "acl": [
        {"permission": "deny", "action": "publish", "topic": "${username}/x"}]})

    def trial(config, username, password="p"):
        login = {"username": username, "password": password}
        return builtin.api.post("settings/auth/test", {**config, "login": login})["login"]

    allowed = trial(service.config(), "dev")
    assert allowed["allowed"] and allowed["acl"] == [rule("$u/x", "write", False)]
    assert trial(service.config(), "nobody")["reason"] == "source_denied"
    user = builtin.add_user(acl=[rule("a")])
    assert trial(BUILTIN, *user)["acl"] == [rule("a")]
    assert trial(BUILTIN, user.username)["reason"] == "wrong_password"
    assert builtin.api.get("settings/auth") == BUILTIN


def test_secrets_are_masked_and_kept_only_for_their_address(builtin, service):
    given = {**service.config(headers={"X-Key": "headerkey"}), "sql": SQL, "jwt": JWT}
    given["http"]["url"] = service.url.replace("//", "//u:urlpass@")
    replies = [builtin.api.put("settings/auth", given), builtin.token().get("settings/auth")]
    shown = replies[1]
    replies.append(builtin.token(read_only=True).get("settings/auth"))
    assert shown["sql"]["dsn"] == f"u:{MASK}@tcp({DEAD})/d"

    shown["http"]["cacheSeconds"] = 5
    replies.append(builtin.api.put("settings/auth", shown))
    _, headers, _ = service.requests[-1]
    assert (headers["X-Key"], headers["Authorization"]) == ("headerkey", "Basic dTp1cmxwYXNz")
    assert all(secret in (builtin.data_dir / "users.json").read_text()
               for secret in ("dbpass", "jwtsecret"))

    asked = len(service.requests)
    for section, change, field in [
        ("http", {"url": shown["http"]["url"] + "2"}, "http.url"),
        ("http", {"url": service.url + "2"}, "http.headers.X-Key"),
        ("http", {"headers": {"X-Other": MASK}}, "http.headers.X-Other"),
        ("sql", {"dsn": f"u:{MASK}@tcp({ALSO_DEAD})/d"}, "sql.dsn"),
    ]:
        for method, path in (("PUT", "settings/auth"), ("POST", "settings/auth/test")):
            reply = builtin.api.request(method, path,
                                        {**shown, section: {**shown[section], **change}})
            assert reply.status == 400 and field in reply.error["message"]
    assert len(service.requests) == asked

    everything = json.dumps([replies, builtin.events()]) + builtin.log()
    assert not [s for s in ("headerkey", "urlpass", "dbpass", "jwtsecret") if s in everything]


@pytest.mark.parametrize("url, shown", [
    (f"http://{DEAD}/a@b", f"http://{DEAD}/a@b"),
    (f"http://{DEAD}/?key=k&to=a@b", f"http://{DEAD}/?{MASK}"),
    (f"http://key@{DEAD}", f"http://{MASK}@{DEAD}"),
    (f"http://key:x@{DEAD}?k", f"http://{MASK}@{DEAD}?{MASK}"),
], ids=["path", "query", "user", "both"])
def test_a_read_only_token_sees_no_key_in_the_url(builtin, url, shown):
    builtin.api.put("settings/auth", {**BUILTIN, "http": {"url": url}})
    assert builtin.token(read_only=True).get("settings/auth")["http"] == {"url": shown}


@pytest.mark.parametrize("backend, section, field", [
    ("ldap", {}, "backend"),
    ("mysql", {}, "sql.dsn"),
    ("mysql", {"sql": {**SQL, "dsn": DEAD}}, "sql.dsn"),
    ("mysql", {"sql": {**SQL, "passwordHash": "md5"}}, "sql.passwordHash"),
    ("mysql", {"sql": {**SQL, "aclQuery": "SELECT ${password}"}}, "sql.aclQuery"),
    ("mysql", {"sql": {**SQL, "cacheSeconds": -1}}, "sql.cacheSeconds"),
    ("jwt", {"jwt": {**JWT, "algorithm": "none"}}, "jwt.algorithm"),
    ("jwt", {"jwt": {**JWT, "secret": ""}}, "jwt.secret"),
    ("jwt", {"jwt": {"algorithm": "HS256", "secretBase64": "!"}}, "jwt.secretBase64"),
    ("jwt", {"jwt": {"algorithm": "RS256", "publicKey": "text"}}, "jwt.publicKey"),
    ("jwt", {"jwt": {**JWT, "issuer": ["a"]}}, "jwt.issuer"),
    ("jwt", {"jwt": {**JWT, "claims": {"a": {}}}}, "jwt.claims.a"),
    ("builtin", {"jwt": {"secert": "x"}}, "jwt.secert"),
    ("http", {"http": {"url": f"ftp://{DEAD}/"}}, "http.url"),
    ("http", {"http": {"url": f"http://{DEAD}/", "headers": {"A": "1\r\nB: 2"}}},
     "http.headers.A"),
    ("http", {"http": {"url": f"http://{DEAD}/", "timeoutSeconds": 31}}, "http.timeoutSeconds"),
])
def test_bad_settings_name_the_field(module_broker, backend, section, field):
    reply = module_broker.api.request("PUT", "settings/auth", {"backend": backend, **section})
    assert reply.status == 400 and f"{field}: " in reply.error["message"]


def test_with_brokerd_down_there_is_no_switch(make_broker):
    broker = make_broker(programs=["adminsrv"])
    assert broker.api.request("PUT", "settings/auth", {"backend": "jwt", "jwt": JWT}).status == 503
    assert broker.api.get("settings/auth") == BUILTIN


def test_config_json_applies_whenever_it_differs_from_what_it_last_gave(make_broker, service):
    broker = make_broker()
    user = broker.add_user()
    broker.stop()

    service.otherwise = (500,)
    broker.configure({"mqttAuth": service.config()})
    broker.start("brokerd")
    with pytest.raises(ConnectionError, match=f"{UNAVAILABLE:#x}"):
        broker.connect(user=user)
    broker.start("adminsrv")
    assert broker.api.get("settings/auth") == service.config()

    broker.api.put("settings/auth", BUILTIN)
    broker.restart()
    broker.connect(user=user)

    broker.configure({"mqttAuth": service.config(cacheSeconds=1)})
    broker.restart()
    assert why_refused(broker, user=user) == (UNAVAILABLE, "source_unavailable")
