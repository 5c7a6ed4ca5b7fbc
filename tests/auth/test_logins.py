"""Built-in users, anonymous clients, bans and certificate names."""

import socket
import subprocess
from datetime import datetime, timedelta, timezone

import pytest
from logins import (BAD_CREDENTIALS, BANNED, NOT_AUTHORIZED, may_publish, refusal,
                    why_refused)

from harness import ADMIN_PASSWORD, TIMEOUT, V311, open_socket, rule, unique, wait_until


def test_the_event_tells_refusals_apart_and_the_client_cannot(module_broker):
    broker = module_broker
    user, disabled = broker.add_user(), broker.add_user(enabled=False)
    for reason, username, password in [
        ("unknown_user", "nobody", user.password),
        ("unknown_user", user.username.upper(), user.password),
        ("unknown_user", "admin", ADMIN_PASSWORD),
        ("wrong_password", user.username, "not the password"),
        ("wrong_password", user.username, None),
        ("user_disabled", *disabled),
    ]:
        code, event = refusal(broker, username=username, password=password)
        assert (code, event["reason"], event["username"]) == (BAD_CREDENTIALS, reason, username)
    assert why_refused(broker, version=V311, user=disabled) == (4, "user_disabled")
    assert user.password not in broker.log()


def test_a_remembered_password_ends_with_its_change(module_broker):
    name = unique("user")
    module_broker.api.post("users", {"username": name, "password": "first password"})
    module_broker.connect(username=name, password="first password").disconnect()
    module_broker.api.patch(f"users/{name}", {"generatePassword": True})
    assert why_refused(module_broker, username=name, password="first password") == (
        BAD_CREDENTIALS, "wrong_password")


def test_anonymous_clients_follow_the_settings(broker):
    assert why_refused(broker) == (NOT_AUTHORIZED, "anonymous_not_allowed")
    assert why_refused(broker, version=V311, username="", password="") == (
        5, "anonymous_not_allowed")

    broker.set(allowAnonymous=True, anonymousAcl=[rule("$u/#"), rule("guest/$c")])
    guest = broker.connect("g1", username="", password="")
    assert may_publish(guest, "guest/g1")
    assert not may_publish(guest, "guest/g2") and not may_publish(guest, "/x")
    assert why_refused(broker, username="stranger") == (BAD_CREDENTIALS, "unknown_user")

    broker.set(allowAnonymous=False)
    guest.expect_closed()


@pytest.mark.parametrize("kind", ["clientId", "username", "address"])
def test_a_ban_closes_and_refuses_its_target_alone(module_broker, kind):
    broker = module_broker
    user, client_id = broker.add_user(), unique("c")

    def login():
        source = socket.create_connection((broker.host, broker.port), TIMEOUT, ("127.0.9.9", 0))
        return {"user": user, "transport": source}

    target, bystander = broker.connect(client_id, **login()), broker.connect(user=broker.add_user())
    value = {"clientId": client_id, "username": user.username, "address": "127.0.9.0/24"}[kind]
    ban = broker.api.post("bans", {"kind": kind, "value": value})
    target.expect_closed()
    bystander.ping()
    assert why_refused(broker, client_id, **login()) == (BANNED, "banned")

    broker.api.delete(f"bans/{ban['id']}")
    broker.connect(client_id, **login())


def test_a_ban_holds_for_a_name_that_looks_like_a_token(module_broker):
    user = module_broker.add_user("eyJan.k")
    module_broker.api.post("bans", {"kind": "username", "value": user.username})
    assert why_refused(module_broker, user=user) == (BANNED, "banned")


def test_a_ban_ends_by_itself(module_broker):
    user = module_broker.add_user()
    until = datetime.now(timezone.utc) + timedelta(seconds=2)
    module_broker.api.post("bans", {"kind": "username", "value": user.username,
                                    "until": until.isoformat()})

    def admitted():
        try:
            return module_broker.connect(user=user)
        except ConnectionError:
            return None

    wait_until(admitted, "the ban to end")
    assert datetime.now(timezone.utc) >= until - timedelta(milliseconds=1)


def test_a_certificate_names_its_client(make_broker, tmp_path):
    """The self-signed certificates are their own authorities."""
    for name in ("known", "stranger"):
        subprocess.run(["openssl", "req", "-x509", "-newkey", "ed25519", "-noenc", "-subj",
                        f"/CN={name}", "-keyout", f"{name}.key", "-out", f"{name}.crt"],
                       cwd=tmp_path, check=True, capture_output=True)
    authorities = tmp_path / "ca.pem"
    authorities.write_text("".join(path.read_text() for path in tmp_path.glob("*.crt")))
    broker = make_broker(
        config={"tls": {"clientCa": str(authorities), "clientAuth": "optional",
                        "usernameFromCn": True}},
        settings={"sharedAcl": [rule("devices/$u")]})
    other = broker.add_user("other")
    broker.add_user("known", [rule("own/#")])

    def certified(name):
        context = broker.tls_context()
        context.load_cert_chain(tmp_path / f"{name}.crt", tmp_path / f"{name}.key")
        return open_socket(broker.tls_port, context)

    known = broker.connect(transport=certified("known"), username="other")
    assert may_publish(known, "own/x") and may_publish(known, "devices/known")
    assert not may_publish(known, "devices/other")
    stranger = broker.connect(transport=certified("stranger"))
    assert may_publish(stranger, "devices/stranger") and not may_publish(stranger, "own/x")

    assert why_refused(broker, tls=True, username="known") == (BAD_CREDENTIALS, "wrong_password")
    broker.connect(tls=True, user=other)
    broker.api.patch("users/known", {"enabled": False})
    known.expect_closed()
    assert why_refused(broker, transport=certified("known")) == (BAD_CREDENTIALS, "user_disabled")

    away = broker.connect(transport=certified("stranger"), persistent=True)
    away.disconnect()
    assert why_refused(broker, away.client_id, user=other)[1] == "session_owned"
    broker.add_user("stranger", [rule("own/#")])
    stranger.expect_closed()
    back = broker.connect(away.client_id, transport=certified("stranger"), persistent=True)
    assert not back.connack.session_present and may_publish(back, "own/x")
