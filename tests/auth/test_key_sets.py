"""Tokens as identity providers issue them."""

import base64
import hmac
import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import jwt
import pytest
from logins import BAD_CREDENTIALS, UNAVAILABLE, may_publish, refusal, why_refused
from provider import AUDIENCE, ISSUER, Key, publish
from web_source import WebSource

from harness import Refused, rule, shared_certificate, unique, wait_until

KEYS = {algorithm: Key(algorithm) for algorithm in ("ES256", "ES384", "ES512", "RS256")}
SECRET = "a secret that is long enough for all three HMAC algorithms, 64 bytes"
# Debian 12's libjwt checks the first kind, and OpenSSL the second.
both_types = pytest.mark.parametrize("typ", ["JWT", "at+jwt"])


@pytest.fixture
def broker(module_broker):
    module_broker.api.put("settings/auth", {"backend": "builtin"})
    return module_broker


def use(broker, section, **more):
    broker.api.put("settings/auth", {"backend": "jwt", "jwt": {**section, **more}})


def name_of(broker, token):
    client = broker.connect(password=token)
    return broker.api.get(f"clients/{client.client_id}")["username"]


def rejects(broker, token):
    code, reason = why_refused(broker, password=token)
    assert code == BAD_CREDENTIALS
    return reason


def unpadded(data):
    return base64.urlsafe_b64encode(data).rstrip(b"=").decode()


def by_hand(header, claims, secret=SECRET):
    """An HS256 signature over texts that PyJWT would not write."""
    signed = f"{unpadded(json.dumps(header).encode())}.{unpadded(claims.encode())}"
    return f"{signed}.{unpadded(hmac.digest(secret.encode(), signed.encode(), 'sha256'))}"


@both_types
def test_each_key_of_a_set_has_its_own_algorithm(broker, service, typ):
    rs512 = KEYS["RS256"].jwk(kid="other", alg="RS512")
    use(broker, publish(service, *KEYS.values(), rs512))
    for key in KEYS.values():
        assert name_of(broker, key.token({"typ": typ})) == "person"
        assert name_of(broker, key.token({"typ": typ, "kid": None})) == "person"
    assert name_of(broker, KEYS["RS256"].token({"typ": typ, "kid": "other"}, "RS512")) == "person"
    assert service.fetches == 2  # the test's, and the source's


@both_types
@pytest.mark.parametrize("algorithm", ["ES256", "RS256"])
def test_no_token_passes_with_another_key_algorithm_or_issuer(broker, service, algorithm, typ):
    key, forger = KEYS[algorithm], Key(algorithm, KEYS[algorithm].kid)
    use(broker, publish(service, *KEYS.values()))
    header = {"typ": typ, "kid": key.kid}
    claims = {"iss": ISSUER, "aud": AUDIENCE, "sub": "person"}
    head, body, signature = key.token(header).split(".")
    zeros = unpadded(bytes(len(base64.urlsafe_b64decode(signature + "=="))))
    for token, reason in [
        (forger.token(header), "token_bad_signature"),
        (forger.token({**header, "jwk": forger.jwk(), "jku": service.url}), "token_bad_signature"),
        (f"{head}.{key.token(sub='root').split('.')[1]}.{signature}", "token_bad_signature"),
        (f"{head}.{body}.", "token_bad_signature"),
        (f"{head}.{body}.{zeros}", "token_bad_signature"),
        (f"{head}.{body}.{signature[:-4]}", "token_bad_signature"),
        (f"{head}.{body}.{signature}.{signature}", "token_malformed"),
        (key.token(header, algorithm.replace("256", "384")), "token_wrong_algorithm"),
        (KEYS["ES512"].token(header), "token_wrong_algorithm"),
        (by_hand({**header, "alg": "HS256"}, json.dumps(claims), key.pem), "token_wrong_algorithm"),
        (by_hand({"alg": "HS256"}, json.dumps(claims), ""), "token_wrong_algorithm"),
        (jwt.encode(claims, None, "none", header), "token_wrong_algorithm"),
        (key.token(header, iss=ISSUER + ".evil.example"), "token_wrong_issuer"),
        (key.token(header, iss=None), "token_wrong_issuer"),
        (key.token(header, aud="billing"), "token_wrong_audience"),
        (key.token(header, exp=1), "token_expired"),
        (key.token({"typ": "logout+jwt"}), "token_malformed"),
    ]:
        assert rejects(broker, token) == reason, token


@both_types
def test_fixed_keys(broker, typ):
    for algorithm, key in KEYS.items():
        use(broker, {"algorithm": algorithm, "publicKey": key.pem})
        assert name_of(broker, key.token({"typ": typ})) == "person"
    for algorithm in ("HS256", "HS512"):
        use(broker, {"algorithm": algorithm, "secret": SECRET})
        assert name_of(broker, jwt.encode({"sub": "a"}, SECRET, algorithm, {"typ": typ})) == "a"
        forged = jwt.encode({"sub": "a"}, SECRET + "!", algorithm, {"typ": typ})
        assert rejects(broker, forged) == "token_bad_signature"


def test_large_numbers_keep_every_digit(broker):
    use(broker, {"algorithm": "HS256", "secret": SECRET})
    for number in (2**63 - 1, 2**63, 2**64, 110169484474386276334, 110169484474386276335, -2**70):
        token = jwt.encode({"sub": number, "exp": 10**30, "other": [2**80]}, SECRET,
                           headers={"typ": "application/AT+JWT"})
        assert name_of(broker, token) == str(number)
    header = {"alg": "HS256"}
    assert name_of(broker, by_hand(header, r'{"sub": "\"1e999", "size": 1e999}')) == '"1e999'
    assert rejects(broker, by_hand(header, r'{"sub": "a", "sub\u0000": "b"}')) == "token_malformed"


@pytest.mark.parametrize("path, shape", [
    ("roles", lambda value: {"roles": value}),
    ("access.my.app.roles", lambda value: {"access": {"my": {}, "my.app": {"roles": value}}}),
    ("https://example.com/roles", lambda value: {"https://example.com/roles": value})])
def test_groups_and_attributes_come_from_claims(broker, service, path, shape):
    key, staff, interns = KEYS["ES256"], unique("staff"), unique("interns")
    broker.api.post("groups", {"name": staff, "acl": [rule("t/${tenant}/#")]})
    broker.api.post("groups", {"name": interns, "acl": [rule("t/+/pay", allow=False)]})
    use(broker, publish(service, key), groupsClaim=path, attributeClaims={"tenant": "org.id"})

    def allowed(groups, **claims):
        client = broker.connect(password=key.token(**shape(groups), **claims))
        return [topic for topic in ("t/acme/a", "t/acme/pay", f"t/{10**20}/a", "t//a")
                if may_publish(client, topic)]

    assert allowed(staff, org={"id": "acme"}) == ["t/acme/a", "t/acme/pay"]
    assert allowed(["unknown", interns, staff], org={"id": ["acme"]}) == ["t/acme/a"]
    assert allowed([staff], org={"id": 10**20}) == [f"t/{10**20}/a"]
    assert allowed([], org={"id": "acme"}) == []
    for org in (None, "acme", {}, {"id": ""}, {"id": []}, {"id": "+"}, {"id": "#"}):
        assert allowed([staff], org=org) == []
    for groups, tenant in [([staff, None], "a"), ({staff: 1}, "a"), ([[staff]], "a"),
                           ([staff], None), ([staff], ["a", "b"]), ([staff], {})]:
        assert rejects(broker, key.token(**shape(groups), org={"id": tenant})) == "token_malformed"


def test_keys_rotate_and_outlast_an_outage(broker, service):
    old, new, newest = Key(), Key(), Key()
    use(broker, publish(service, old))
    stays = broker.connect(password=old.token())
    publish(service, new)
    assert name_of(broker, new.token()) == "person"
    assert rejects(broker, old.token()) == "token_unknown_key"
    stays.ping()

    # The burst is spent, so this one waits for its turn.
    service.document = (503,)
    code, event = refusal(broker, password=newest.token())
    assert (code, event["reason"]) == (UNAVAILABLE, "source_unavailable")
    assert event["detail"] == "jwksUrl: the service answered HTTP 503"
    assert name_of(broker, new.token()) == "person"
    broker.wait_log("HTTP 503; 1 keys are in use")


def test_unknown_keys_cause_few_fetches_and_hold_up_no_known_one(broker, service):
    key = KEYS["ES256"]
    use(broker, publish(service, key))
    broker.connect(password=key.token())
    keys, before, began = service.document, service.fetches, time.monotonic()
    answer = threading.Event()
    service.document = lambda handler: answer.wait(4) and handler.reply(*keys)

    def guess(number):
        with pytest.raises(Refused):
            broker.connect(password=key.token({"kid": f"guess{number}"}))

    with ThreadPoolExecutor(30) as pool:
        guesses = [pool.submit(guess, number) for number in range(30)]
        wait_until(lambda: service.fetches > before, "a fetch to begin")
        broker.connect(password=key.token()).ping()
        assert not any(done.done() for done in guesses)
        answer.set()
    for done in guesses:
        done.result()
    assert service.fetches - before <= 2 + (time.monotonic() - began) / 5


def test_a_set_that_cannot_be_used_fails_the_test_with_its_cause(broker, service):
    key = KEYS["ES256"]
    section = publish(service)
    useless = [key.jwk(use="enc"), key.jwk(key_ops=["sign"]), key.jwk(alg="ES384"), key.jwk(d="AQ"),
               key.jwk(x=key.jwk()["y"]), key.jwk(crv="secp256k1"), Key("RS256", bits=1024).jwk(),
               KEYS["RS256"].jwk(e="AQ"), KEYS["RS256"].jwk(alg="HS256"), None, 1,
               {"kty": "oct", "k": "c2VjcmV0", "alg": "HS256"}]
    for document, cause in [
        ((200, {"keys": useless}), "no usable public key"),
        ((200, b"<html>"), 'an array "keys"'),
        ((200, {"keys": [key.jwk()] * 101}), "more than 100 keys"),
        ((302, b"", {"Location": service.url}), "HTTP 302"),
    ]:
        service.document = document
        report = broker.api.post("settings/auth/test", {"backend": "jwt", "jwt": section})
        assert not report["ok"] and cause in report["message"]
    use(broker, publish(service, *useless, key, KEYS["RS256"]), algorithm="ES256")
    assert name_of(broker, key.token()) == "person"
    assert rejects(broker, KEYS["RS256"].token()) == "token_unknown_key"


def test_the_provider_must_prove_who_it_is(broker, free_port, tmp_path):
    files = shared_certificate().write(tmp_path)
    with WebSource(free_port(), files) as service:
        section = publish(service, KEYS["ES256"])
        report = broker.api.post("settings/auth/test", {"backend": "jwt", "jwt": section})
        assert not report["ok"] and "certificate" in report["message"]
        use(broker, section, ca=files[0].read_text())
        assert name_of(broker, KEYS["ES256"].token()) == "person"


@pytest.mark.parametrize("change, field", [
    ({"issuer": ""}, "issuer"), ({"audience": None}, "audience"),
    ({"attributeClaims": {"a/b": "c"}}, "attributeClaims.a/b"),
    ({"algorithm": "HS256"}, "algorithm"), ({"secret": SECRET}, "jwksUrl"),
    ({"jwksUrl": "ftp://127.0.0.1/keys"}, "jwksUrl"), ({"jwksUrl": None}, "algorithm"),
    ({"jwksUrl": None, "algorithm": "ES384", "publicKey": KEYS["ES256"].pem}, "publicKey"),
    ({"jwksUrl": None, "algorithm": "RS256", "publicKey": KEYS["ES256"].pem}, "publicKey"),
])
def test_settings_that_are_refused(broker, service, change, field):
    config = {"backend": "jwt", "jwt": {**publish(service), **change}}
    reply = broker.api.request("PUT", "settings/auth", config)
    assert reply.status == 400 and reply.error["message"].startswith(f"jwt.{field}: ")
