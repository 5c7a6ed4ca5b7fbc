"""Tokens made by PyJWT."""

import base64
import hmac
import json
import sqlite3
import time
from contextlib import closing

import jwt
import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from logins import BAD_CREDENTIALS, may_publish, may_subscribe, refusal, topics, why_refused

from harness import Will, rule, unique

SECRET = "a secret that is long enough for all three HMAC algorithms, 64 bytes"
PRIVATE_KEY = rsa.generate_private_key(65537, 2048)
PUBLIC_KEY = PRIVATE_KEY.public_key().public_bytes(
    serialization.Encoding.PEM, serialization.PublicFormat.SubjectPublicKeyInfo).decode()

OBJECT_FORM = {"pub": ["up/${username}"], "sub": ["down/${clientid}"], "all": ["both/#"]}
LIST_FORM = [
    {"permission": "allow", "action": "publish", "topic": "up/${username}"},
    {"permission": "allow", "action": "subscribe", "topic": "down/${clientid}"},
    {"permission": "allow", "action": "all", "topics": ["both/#"]},
]


@pytest.fixture
def broker(module_broker):
    return module_broker


def use(broker, algorithm="HS256", **settings):
    key = {"publicKey": PUBLIC_KEY} if algorithm.startswith("RS") else {"secret": SECRET}
    broker.api.put("settings/auth",
                   {"backend": "jwt", "jwt": {"algorithm": algorithm, **key, **settings}})


def token(algorithm="HS256", **claims):
    return jwt.encode(claims, PRIVATE_KEY if algorithm.startswith("RS") else SECRET, algorithm)


def unpadded(data):
    return base64.urlsafe_b64encode(data).rstrip(b"=").decode()


def rejects(broker, text, **options):
    code, reason = why_refused(broker, **{"username": "dev", **options}, password=text)
    assert code == BAD_CREDENTIALS
    return reason


@pytest.mark.parametrize("algorithm", ["HS256", "HS384", "HS512", "RS256", "RS384", "RS512"])
def test_every_algorithm_with_both_forms_of_rules(broker, algorithm):
    use(broker, algorithm)
    for acl in (OBJECT_FORM, LIST_FORM):
        client = broker.connect(username="unsigned", password=token(algorithm, sub="dev", acl=acl))
        names = ["up/dev", f"down/{client.client_id}", "both/x", "up/unsigned"]
        assert [may_publish(client, name) for name in names] == [True, False, True, False]
        assert [may_subscribe(client, name) for name in names] == [False, True, True, False]


@pytest.mark.parametrize("algorithm", ["HS256", "RS256"])
def test_only_the_configured_algorithm_and_key_count(broker, algorithm):
    use(broker, algorithm)
    head, claims, signature = token(algorithm, sub="dev").split(".")
    # PyJWT declines to take a public key for an HMAC secret.
    signed = f"{token('HS256').split('.')[0]}.{claims}"
    confused = f"{signed}.{unpadded(hmac.digest(PUBLIC_KEY.encode(), signed.encode(), 'sha256'))}"
    altered = unpadded(json.dumps({"is_superuser": True}).encode())
    for text, reason in [
        (jwt.encode({"sub": "dev"}, None, "none"), "token_wrong_algorithm"),
        (token(algorithm.replace("256", "384")), "token_wrong_algorithm"),
        (confused, "token_wrong_algorithm" if algorithm == "RS256" else "token_bad_signature"),
        (f"{head}.{altered}.{signature}", "token_bad_signature"),
        (f"{head}.{claims}.", "token_bad_signature"),
        (f"{head}.{claims}.{signature[:-4]}", "token_bad_signature"),
        (f"{head}.{claims}.{signature}\0", "token_malformed"),
        (f"{head}.{claims}", "token_malformed"),
        (f"{unpadded(b'{}')}.{claims}.{signature}", "token_malformed"),
        ("..", "token_malformed"),
        ("a password", "token_malformed"),
        ("x" * 65535, "token_malformed"),
        (None, "token_malformed"),
    ]:
        assert rejects(broker, text) == reason, text


@pytest.mark.parametrize("algorithm", ["HS256", "RS256"])
def test_a_token_holds_nothing_but_base64url(broker, algorithm):
    """RFC 7515, 5.2."""
    use(broker, algorithm)
    valid = token(algorithm, sub="dev")
    for altered in (valid + "\n", valid + " ", valid + "!more", valid + "=more"):
        assert rejects(broker, altered) == "token_malformed", altered
    signed = ".".join(base64.urlsafe_b64encode(part).decode()
                      for part in (b'{"alg": "%s"}' % algorithm.encode(), b'{"sub":"dev"}'))
    signature = jwt.algorithms.get_default_algorithms()[algorithm].sign(
        signed.encode(), PRIVATE_KEY if algorithm == "RS256" else SECRET.encode())
    assert signed.endswith("=")
    broker.connect(password=f"{signed}.{unpadded(signature)}").ping()


def test_times(broker):
    use(broker)
    now = int(time.time())
    for past in (now - 1, now - 0.5, str(now - 1), 0, -1):
        assert rejects(broker, token(exp=past)) == "token_expired"
    for future in (now + 600, now + 600.5, str(now + 600), 1e30):
        assert rejects(broker, token(nbf=future)) == "token_not_yet_valid"
        broker.connect(username="dev", password=token(exp=future, nbf=now - 1)).ping()
    for odd in ("soon", True, [now + 600], "inf"):
        assert rejects(broker, token(exp=odd)) == "token_malformed"


def test_issuer_audience_and_claims(broker):
    use(broker, issuer="us", audience="mqtt", claims={"device": "id-${clientid}", "level": 3})

    def claims(client_id, **changes):
        right = {"iss": "us", "aud": "mqtt", "device": f"id-{client_id}", "level": 3, **changes}
        return token(**{name: value for name, value in right.items() if value is not None})

    for audience in ("mqtt", ["web", "mqtt"]):
        broker.connect("lamp", username="dev", password=claims("lamp", aud=audience)).disconnect()
    for reason, name, values in [
        ("token_wrong_issuer", "iss", ["them", "us!", None]),
        ("token_wrong_audience", "aud", ["web", ["web"], [], None]),
        ("token_wrong_claim", "device", ["id-other", None]),
        ("token_wrong_claim", "level", [4, [3]]),
    ]:
        for value in values:
            client_id = unique()
            changed = claims(client_id, **{name: value})
            assert rejects(broker, changed, client_id=client_id) == reason


def test_rules_by_qos_and_retain_and_superusers(broker):
    use(broker)
    client = broker.connect(password=token(acl=[
        {"permission": "deny", "action": "subscribe", "topic": "eq #"},
        {"permission": "deny", "action": "publish", "topic": "t/#", "retain": True},
        {"permission": "allow", "action": "all", "topic": "t/#", "qos": [0, 1]},
    ]))
    assert may_publish(client, "t/a") and may_subscribe(client, "t/b", 1)
    assert not may_publish(client, "t/a", retain=True) and not may_publish(client, "t/a", qos=2)
    assert not may_subscribe(client, "t/c", 2) and not may_subscribe(client, "#")

    assert not may_publish(broker.connect(password=token(sub="bare")), "t/a")
    assert may_subscribe(broker.connect(password=token(is_superuser=True, acl=[])), "$SYS/none")
    assert rejects(broker, token(acl=[{"permission": "deny", "topic": "#"}])) == "token_malformed"


def test_a_client_is_disconnected_when_its_token_expires(broker):
    use(broker)
    watcher = broker.connect(password=token(is_superuser=True))
    watcher.subscribe("both/gone")
    expiry = time.time() + 2.5
    client = broker.connect(password=token(exp=expiry, acl=OBJECT_FORM),
                            will=Will("both/gone", "x"))
    client.expect_closed()
    assert time.time() >= expiry - 0.05
    assert watcher.message().topic == "both/gone"
    broker.wait_event(clientId=client.client_id, type="disconnected", reason="token_expired")


def test_the_signed_name_owns_the_session_and_can_be_banned(broker):
    use(broker, usernameClaim="device")
    client_id, name = unique(), unique()
    broker.connect(client_id, username="a", password=token(device=name),
                   persistent=True).disconnect()
    assert why_refused(broker, client_id, username=name, password=token(device="other", sub=name))[
        1] == "session_owned"
    again = broker.connect(client_id, username="b", password=token(device=name), persistent=True)
    assert again.connack.session_present

    broker.api.post("bans", {"kind": "username", "value": name})
    again.expect_closed()
    assert why_refused(broker, username="b", password=token(device=name))[1] == "banned"


def test_a_token_used_as_the_name_is_never_shown(broker):
    use(broker, **{"from": "username"})
    valid, expired = token(username="dev", sub="other"), token(exp=1)
    client = broker.connect(username=valid)
    listed = broker.api.get(f"clients/{client.client_id}")
    assert listed["username"] == "dev"
    assert refusal(broker, username=expired)[1]["reason"] == "token_expired"
    broker.api.put("settings/auth", {"backend": "builtin"})
    assert refusal(broker, username=valid)[1]["reason"] == "unknown_user"

    shown = json.dumps([listed, broker.events()]) + broker.log()
    assert valid[:40] not in shown and expired[:40] not in shown


@pytest.mark.parametrize("form", ["text", "flag"])
def test_a_secret_in_base64(broker, form):
    key = bytes(range(32))
    encoded = base64.b64encode(key).decode()
    use(broker, **({"secret": None, "secretBase64": encoded} if form == "text"
                   else {"secret": encoded, "secretBase64": True}))
    broker.connect(password=jwt.encode({}, key))
    assert rejects(broker, jwt.encode({}, encoded)) == "token_bad_signature"


def test_rules_are_stored_with_the_session_and_replaced_at_login(make_broker):
    broker = make_broker(settings={"sharedAcl": [rule("t/#", "write")]})
    use(broker)

    def resume(*readable):
        return broker.connect("reader", password=token(sub="dev", acl={"sub": readable}),
                              persistent=True)

    reader = resume("t/a", "t/b")
    reader.subscribe("t/#", 1)
    reader.disconnect()
    broker.restart("brokerd", kill=True)
    writer = broker.connect(password=token(sub="writer"))
    assert all(may_publish(writer, topic) for topic in ("t/a", "t/b", "t/c"))
    assert topics(resume("t/b", "t/c")) == ["t/b"]


def test_a_token_that_is_not_understood_in_full_is_refused(broker):
    use(broker)
    for crit in (["exp"], ["unknown"], [], None, "b64"):
        signed = ".".join(unpadded(json.dumps(part).encode())
                          for part in ({"alg": "HS256", "crit": crit, "unknown": 1}, {"sub": "d"}))
        signature = unpadded(hmac.digest(SECRET.encode(), signed.encode(), "sha256"))
        assert rejects(broker, f"{signed}.{signature}") == "token_malformed", crit
    broker.connect(password=jwt.encode({}, SECRET, headers={"unknown": 1})).ping()


@pytest.mark.parametrize("claim", ["exp", "nbf", "acl", "sub", "username"])
def test_null_does_not_pass_for_an_absent_claim(broker, claim):
    use(broker)
    assert rejects(broker, token(**{claim: None})) == "token_malformed"


def leave_queue(broker, client_id, **claims):
    """Leaves a session with one message, under a token without a name."""
    client = broker.connect(client_id, password=token(**claims), persistent=True)
    assert may_subscribe(client, f"both/{client_id}", 1)
    client.disconnect()
    assert may_publish(broker.connect(password=token(acl=OBJECT_FORM)), f"both/{client_id}")


def resumes(broker, client_id, **claims):
    client = broker.connect(client_id, password=token(**claims), persistent=True)
    assert len(client.drain()) == client.connack.session_present
    return client.connack.session_present


def test_a_token_without_a_name_resumes_only_its_own_session(make_broker):
    broker = make_broker()
    use(broker)
    now = int(time.time())
    for client_id in ("refreshed", "other"):
        leave_queue(broker, client_id, home=1, acl=OBJECT_FORM, exp=now + 600, iat=now, jti="a")
    broker.restart("brokerd", kill=True)

    assert resumes(broker, "refreshed", jti="b", exp=now + 900, nbf=now, home=1,
                   acl=dict(reversed(OBJECT_FORM.items())))
    assert broker.stats()["messages"]["dropped"] == 0
    assert not resumes(broker, "other", home=2, acl=OBJECT_FORM, exp=now + 600, iat=now, jti="a")
    assert broker.stats()["messages"]["dropped"] == 1
    broker.wait_event(type="dropped", clientId="other")


def test_a_session_stored_without_its_claims_goes_to_the_first_that_returns(make_broker):
    broker = make_broker()
    use(broker)
    leave_queue(broker, "old", home=1, acl=OBJECT_FORM)
    broker.stop("brokerd")
    with closing(sqlite3.connect(broker.data_dir / "broker.db")) as db, db:
        assert db.execute("UPDATE sessions SET binding = NULL, checksum = NULL "
                          "WHERE length(binding) > 0").rowcount == 1
    broker.start("brokerd")
    assert resumes(broker, "old", home=2, acl=OBJECT_FORM)
    assert not resumes(broker, "old", home=1, acl=OBJECT_FORM)


def test_a_token_bound_to_its_client_id_resumes_whatever_else_changed(broker):
    use(broker, claims={"device": "${clientid}"})
    client_id = unique()

    def connect(**claims):
        return broker.connect(client_id, persistent=True,
                              password=token(device=client_id, **claims))

    connect(plan="free").disconnect()
    assert connect(plan="paid").connack.session_present


def test_the_delayed_will_of_an_expired_token_is_published(broker):
    use(broker)
    watcher = broker.connect(password=token(is_superuser=True))
    watcher.subscribe("both/late")
    broker.connect(password=token(exp=time.time() + 1.5, acl=OBJECT_FORM), persistent=True,
                   will=Will("both/late", "x", properties={"will_delay": 1})).expect_closed()
    assert watcher.message().topic == "both/late"
