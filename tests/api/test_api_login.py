"""The administrator's login: cookies, the default password, guessing, and foreign pages."""

import http.client
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from harness import ADMIN_PASSWORD, TIMEOUT, Rest, wait_until
from harness.broker import cheap_hash

GOOD = {"username": "admin", "password": ADMIN_PASSWORD}
WRONG = {"username": "admin", "password": "not-the-password"}
DEFAULT = {"username": "admin", "password": "admin"}
PROXY = {"trustedProxies": ["127.0.0.1"]}


@pytest.fixture
def make_admin(make_broker):
    """adminsrv alone, which is all that these need."""
    return lambda **config: make_broker(config=config, programs=["adminsrv"])


def status(caller, path="users"):
    return caller.request("GET", path).status


def test_the_default_password_can_only_be_changed(make_admin):
    broker = make_admin(auth={"passwordHash": cheap_hash("admin")})
    first, second = broker.login(password="admin"), broker.login(password="admin")
    assert first.get("profile")["passwordChangeRequired"]
    assert first.request("GET", "stats").error["code"] == "password_change_required"
    assert first.request("POST", "tokens", {"name": "t"}).status == 403
    token = broker.token()
    assert "default_password" in [item["kind"] for item in token.get("stats")["attention"]]

    for change, field in (({"currentPassword": "wrong", "password": "long enough"}, "current"),
                          ({"currentPassword": "admin", "password": "äöüäöüä"}, "password"),
                          ({"password": "long enough"}, "currentPassword")):
        reply = first.request("PATCH", "profile", change)
        assert reply.status == 400 and reply.error["message"].startswith(field)
    short = first.request("PATCH", "profile", {"currentPassword": "admin", "password": "a"}).error
    assert (short["field"], short["reason"]) == ("password", "too_short")
    assert short["values"] == {"min": "8"}
    first.patch("profile", {"currentPassword": "admin", "password": "long enough"})
    assert (status(first), status(second), status(token)) == (200, 401, 200)
    assert "long enough" not in broker.config_path.read_text()

    broker.restart()
    assert (status(first), status(second)) == (200, 401)
    assert broker.web().request("POST", "login", DEFAULT).status == 401
    assert status(broker.login(password="long enough")) == 200


def test_a_forwarded_address_is_recorded_only_from_a_trusted_proxy(make_admin):
    broker = make_admin()
    forwarded = broker.web({"X-Forwarded-For": "192.168.1.5, 203.0.113.9"})
    assert forwarded.request("POST", "login", WRONG).status == 401
    assert broker.web().request("POST", "login", {**GOOD, "password": "admin\0"}).status == 400

    broker.configure({"web": PROXY})
    broker.restart()
    for caller in (forwarded, broker.web({"X-Real-IP": "203.0.113.9"})):
        assert caller.request("POST", "login", WRONG).status == 401
    assert [(event["address"], event["count"]) for event in broker.events(reason="login_failed")
            ] == [("203.0.113.9", 2), ("127.0.0.1", 1)]


def test_a_login_ends_by_logout_by_age_and_by_a_reset(make_admin):
    broker = make_admin()
    leaving, ageing = broker.login(), broker.login()
    assert "Max-Age=0" in leaving.request("POST", "logout").headers["Set-Cookie"]
    broker.restart(kill=True)
    assert (status(leaving), status(ageing)) == (401, 200)

    broker.stop()
    with closing(sqlite3.connect(broker.data_dir / "admin.db")) as db, db:
        assert ageing.headers["Cookie"].partition("=")[2] not in "".join(db.iterdump())
        db.execute("UPDATE logins SET expires = expires - 24 * 3600 * 1000")
    broker.start()
    assert status(ageing) == 401

    forgotten = broker.login()
    broker.configure({"auth": {"password": "typed in again"}})
    broker.restart()
    assert status(forgotten) == 401


def test_two_brokers_on_one_host_have_a_cookie_each(make_admin):
    brokers = [make_admin(), make_admin()]
    jar = dict(broker.login().headers["Cookie"].split("=") for broker in brokers)
    header = {"Cookie": "; ".join(f"{name}={value}" for name, value in jar.items())}
    assert [status(broker.web(header)) for broker in brokers] == [200, 200]


def test_the_cookie_is_secure_over_tls(make_broker):
    broker = make_broker(start=False, programs=["adminsrv"])
    port = broker.ports.take()
    broker.configure({"web": {"tlsAddr": f"127.0.0.1:{port}", **PROXY}})
    broker.start()

    def attributes(caller):
        return set(caller.request("POST", "login", GOOD).headers["Set-Cookie"].split("; ")[1:])

    plain = {"HttpOnly", "SameSite=Strict", "Max-Age=86400"}
    assert attributes(broker.web()) == plain
    assert attributes(broker.web({"X-Forwarded-Proto": "https"})) == plain | {"Secure"}
    assert attributes(Rest(lambda: http.client.HTTPSConnection(
        broker.host, port, timeout=TIMEOUT, context=broker.tls_context()))) == plain | {"Secure"}


def test_a_foreign_page_cannot_use_the_cookie(make_admin):
    broker = make_admin()
    cookie = broker.web({"Cookie": broker.login().headers["Cookie"]})

    def write(caller, headers):
        return caller.request("PATCH", "settings", {}, headers=headers).status

    for foreign in ({"Origin": "http://example.com"}, {"Origin": "null"},
                    {"Origin": f"http://{broker.host}:1"}, {"Origin": f"{broker.url}.example.com"},
                    {"Sec-Fetch-Site": "same-site"},
                    {"Origin": "http://example.com", "X-Forwarded-Host": "example.com"}):
        assert write(cookie, foreign) == 403, foreign
        assert broker.web(foreign).request("POST", "login", GOOD).status == 403
    assert write(cookie, {}) == write(cookie, {"Origin": broker.url}) == 200
    assert write(broker.token(), {"Origin": "http://example.com"}) == 200
    assert write(cookie, {"Authorization": "Basic cHJveHk6cHJveHk="}) == 200
    assert write(cookie, {"Authorization": "Bearer wrong"}) == 401


def test_guessing_is_slowed_by_address(make_admin):
    broker = make_admin(web=PROXY)
    guesser = broker.web({"X-Forwarded-For": "203.0.113.9"})
    with ThreadPoolExecutor(20) as pool:
        replies = list(pool.map(lambda _: guesser.request("POST", "login", WRONG), range(20)))
    refused = [reply for reply in replies if reply.status == 429]
    assert {reply.status for reply in replies} == {401, 429} and len(refused) >= 10
    assert refused[0].error["code"] == "rate_limited" and int(refused[0].headers["Retry-After"]) > 0
    assert status(broker.login()) == 200
    wait_until(lambda: guesser.request("POST", "login", GOOD).status == 200, "the wait to end")


def test_a_mistyped_name_is_not_recorded(make_admin):
    broker = make_admin()
    swapped = {"username": ADMIN_PASSWORD, "password": ADMIN_PASSWORD}
    assert broker.web().request("POST", "login", swapped).status == 401
    assert broker.wait_event(reason="login_failed")["username"] == ""
    assert ADMIN_PASSWORD not in broker.log()
