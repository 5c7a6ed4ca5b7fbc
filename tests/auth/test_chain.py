"""Several sources at once."""

import json

import jwt
import pytest
from logins import BAD_CREDENTIALS, UNAVAILABLE, may_publish, refusal, topics, why_refused

from harness import ALLOW_ALL, Will, unique

SECRET = "a secret that signs the tokens of this test"
JWT = {"algorithm": "HS256", "secret": SECRET}
ALLOW = (200, {"result": "allow", "acl": ALLOW_ALL})
IGNORE = (200, {"result": "ignore"})


@pytest.fixture
def broker(module_broker):
    module_broker.set(allowAnonymous=True, unknownUsers="refuse")
    return module_broker


@pytest.fixture
def chain(service):
    service.otherwise = IGNORE
    return lambda *names, **changes: {
        **service.config(), "jwt": JWT, "backend": "chain", "chain": names, **changes}


def token(name, secret=SECRET, **claims):
    return jwt.encode({"sub": name, "acl": ALLOW_ALL, **claims}, secret)


@pytest.mark.parametrize("order", [("builtin", "jwt", "http"), ("http", "jwt", "builtin")])
def test_only_a_stranger_is_passed_on(broker, service, chain, order):
    broker.api.put("settings/auth", chain(*order))
    user = {"username": unique(), "password": "eyes.wide.shut"}  # begins as a token does
    broker.api.post("users", {**user, "acl": ALLOW_ALL})
    service.answers["web"] = ALLOW
    for source, login in [("builtin", user), ("jwt", {"password": token("person")}),
                          ("http", {"username": "web", "password": "a.b.c"})]:
        assert may_publish(broker.connect(**login), "a")
        report = broker.api.post("settings/auth/test", {**chain(*order), "login": login})
        assert report["login"]["source"] == source
    assert why_refused(broker, username="nobody", password="x") == (BAD_CREDENTIALS, "unknown_user")
    assert broker.stats()["authSources"] == list(order)


def test_every_other_answer_ends_the_chain(broker, service, chain):
    broker.set(unknownUsers="anonymous")
    broker.api.put("settings/auth", chain("builtin", "jwt", "http"))
    assert not may_publish(broker.connect(username="nobody", password="x"), "a")
    service.otherwise = ALLOW
    user = broker.add_user()
    for login, reason in [
        ({"username": user.username, "password": "wrong"}, "wrong_password"),
        ({"username": user.username, "password": token("person")}, "wrong_password"),
        ({"username": "a", "password": token("a", "forged")}, "token_bad_signature"),
        ({"username": "a", "password": token("a", exp=1)}, "token_expired"),
        ({"username": "a", "password": token("a")[:60]}, "token_malformed"),
    ]:
        assert why_refused(broker, **login) == (BAD_CREDENTIALS, reason)

    broker.api.put("settings/auth", chain("http", "jwt", "builtin"))
    for answer, code, reason in [((403,), BAD_CREDENTIALS, "source_denied"),
                                 ((500,), UNAVAILABLE, "source_unavailable"),
                                 ((200, b"<html>"), UNAVAILABLE, "source_bad_reply")]:
        service.otherwise = answer
        given, event = refusal(broker, username="a", password=token("a"))
        assert (given, event["reason"], event["detail"][:6]) == (code, reason, "http: ")
    broker.connect(user=user).ping()


@pytest.mark.parametrize("enabled", [True, False])
def test_a_built_in_name_is_never_taken(broker, service, chain, enabled):
    broker.api.put("settings/auth", chain("http", "jwt", "builtin"))
    name = broker.add_user().username
    broker.api.patch(f"users/{name}", {"enabled": enabled})
    service.answers[name] = ALLOW
    assert why_refused(broker, username=name, password="any")[0] == BAD_CREDENTIALS
    for claimed in (name, "someone", None):
        assert why_refused(broker, username=claimed, password=token(name))[1] == "name_reserved"
    assert service.asked_about(name) == 0


@pytest.mark.parametrize("how", ["created", "created while down", "chained"])
def test_a_name_that_becomes_a_built_in_user_is_taken_back(make_broker, chain, how):
    broker = make_broker(settings={"willGraceSeconds": 0})
    broker.api.put("settings/auth", chain("jwt") if how == "chained" else chain("builtin", "jwt"))
    squatter = broker.connect("early", password=token("device"), persistent=True,
                              will=Will("device/state", "forged", retain=True))
    squatter.subscribe("device/#", 1)
    if how == "created while down":
        broker.kill("brokerd")
    user = broker.add_user("device")
    if how == "created while down":
        broker.start("brokerd")
    if how == "chained":
        assert broker.api.post("settings/auth/test", chain("builtin", "jwt"))["disconnects"] == 1
        broker.api.put("settings/auth", chain("builtin", "jwt"))
    squatter.expect_closed()
    device = broker.connect(user=user)
    device.subscribe("device/state")
    assert may_publish(device, "device/secret") and topics(device) == []
    broker.api.delete("users/device")
    back = broker.connect("early", password=token("device"), persistent=True)
    assert not back.connack.session_present and topics(back) == []


def test_equal_names_of_two_sources_own_separate_sessions(broker, service, chain):
    broker.api.put("settings/auth", chain("jwt", "http"))
    name = unique()
    service.answers[name] = ALLOW
    logins = [{"password": token(name)}, {"username": name, "password": "p"}]
    for owner, other in (logins, reversed(logins)):
        client = broker.connect(**owner, persistent=True)
        assert why_refused(broker, client.client_id, **other)[1] == "session_owned"
        client.ping()


def test_a_change_disconnects_only_the_clients_of_what_changed(make_broker, service, chain):
    broker = make_broker(anonymous=True)
    service.answers["web"] = ALLOW
    clients = {"builtin": [broker.connect(user=broker.add_user())], "anonymous": [broker.connect()]}

    def change(config, loses=None):
        leaving = clients.pop(loses, [])
        assert broker.api.post("settings/auth/test", config)["disconnects"] == len(leaving)
        broker.api.put("settings/auth", config)
        for client in leaving:
            client.expect_closed()
            broker.wait_event(clientId=client.client_id, reason="source_changed")
        for client in sum(clients.values(), []):
            client.ping()

    change(chain("builtin", "jwt", "http"))
    clients["jwt"] = [broker.connect(password=token(unique())) for _ in range(3)]
    clients["http"] = [broker.connect(username="web", password="p") for _ in range(2)]
    change(chain("http", "builtin", "jwt"))
    change(chain("http", "builtin", "jwt", jwt={**JWT, "audience": "mqtt"}), loses="jwt")
    change(chain("jwt", "http"), loses="builtin")
    change(service.config())
    change({"backend": "builtin"}, loses="http")


def test_a_chain_from_the_command_line_and_a_token_as_the_name(broker, chain):
    broker.api.put("settings/auth", chain("builtin"))
    assert not broker.ctl("auth", "set", 'chain=["builtin","jwt"]', "jwt.from=username").returncode
    user, expired = broker.add_user(), token("person", exp=1)
    broker.connect(username=token("person")).ping()
    assert refusal(broker, username=user.username, password="x")[1]["username"] == user.username
    for text in (expired, expired[1:]):
        assert expired[5:40] not in json.dumps(refusal(broker, username=text))


@pytest.mark.parametrize("names, message", [
    ([], "chain: must list"), (["builtin", "ldap"], "chain[1]: must be"),
    (["chain"], "chain[0]: must be"), (["jwt", "jwt"], "chain[1]: jwt is listed twice"),
    (["mysql", "postgres"], "chain[1]: only one database"), (["postgres"], "sql.dsn: ")])
def test_a_chain_that_cannot_work_is_refused(broker, chain, names, message):
    reply = broker.api.request("PUT", "settings/auth", chain(*names))
    assert reply.status == 400 and reply.error["message"].startswith(message)
