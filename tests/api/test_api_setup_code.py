"""admin/admin by itself works only on the machine; from elsewhere it takes the setup code."""

import http.client
import re
import subprocess

import pytest

from harness import ADMIN_PASSWORD, TIMEOUT, Rest, wait_until
from harness.broker import cheap_hash

DEFAULT = {"username": "admin", "password": "admin"}
FORWARDED = {"X-Forwarded-For": "192.168.1.5"}


@pytest.fixture
def fresh(make_broker):
    """adminsrv with the default password, behind a trusted proxy on the same machine."""
    broker = make_broker(start=False, programs=["adminsrv"])
    broker.web_tls_port = broker.ports.take()
    broker.configure({"auth": {"passwordHash": cheap_hash("admin")}, "web": {
        "tlsAddr": f"{broker.host}:{broker.web_tls_port}", "trustedProxies": ["127.0.0.1"]}})
    broker.start()
    return broker


def log_in(caller, **more):
    """The error's code, or None once logged in."""
    reply = caller.request("POST", "login", {**DEFAULT, **more})
    return None if reply.status == 200 else reply.error["code"]


def code_of(broker):
    return broker.ctl("setup-code").stdout.strip()


def assert_takes_the_code(broker, caller):
    assert log_in(caller) == "setup_code_required", caller.headers
    assert caller.get("session")["setupCodeRequired"]
    assert log_in(caller, setupCode=broker.api.get("setup-code")["setupCode"]) is None


@pytest.mark.parametrize("secure", [False, True])
def test_only_loopback_is_the_machine_itself(fresh, secure):
    def coming_from(address):
        options = {"timeout": TIMEOUT, "source_address": (address, 0)}
        return Rest(lambda: http.client.HTTPSConnection(
            fresh.host, fresh.web_tls_port, context=fresh.tls_context(), **options
        ) if secure else http.client.HTTPConnection(fresh.host, fresh.web_port, **options))

    local = coming_from("127.0.0.1")
    assert log_in(local) is None
    # As behind a port mapping: the source is an address of a network card, and Host is localhost.
    addresses = subprocess.check_output(["hostname", "-I"], text=True).split()
    assert_takes_the_code(fresh, coming_from(next(text for text in addresses if "." in text)))
    assert not local.get("session")["setupCodeRequired"]


def test_a_proxy_or_a_foreign_name_is_not_the_machine_itself(fresh):
    for headers in (FORWARDED, {"X-Forwarded-For": "127.0.0.1"}, {"X-Real-IP": "127.0.0.1"},
                    {"Forwarded": "for=127.0.0.1"}, {"Via": "1.1 proxy"},
                    {"X-Forwarded-Proto": "https"}):
        assert_takes_the_code(fresh, fresh.web(headers))
    for host in ("example.com:8567", "192.168.1.5", "[fd00::1]:8567", "pi", "pi.local",
                 "localhost.example.com", "127.0.0.1.example.com", "a." * 200 + "com"):
        assert_takes_the_code(fresh, fresh.web({"Host": host, "Origin": f"http://{host}"}))
    # A proxy that puts its target into Host.
    assert_takes_the_code(fresh, fresh.web({"Origin": "https://example.com",
                                            "Sec-Fetch-Site": "same-origin"}))

    class PlainNginx(http.client.HTTPConnection):
        _http_vsn_str = "HTTP/1.0"

    assert_takes_the_code(fresh, Rest(lambda: PlainNginx(fresh.host, fresh.web_port, TIMEOUT)))
    for host in ("localhost:8567", "LOCALHOST", "127.0.0.1:80", "[::1]:8567"):
        assert log_in(fresh.web({"Host": host, "Origin": f"http://{host}"})) is None, host


def test_the_code_lasts_until_the_password_changes(fresh):
    afar = fresh.web(FORWARDED)
    code = code_of(fresh)
    assert re.fullmatch(r"\w{4}-\w{4}-\w{4}", code)
    fresh.wait_log(f"setup code {code}")
    assert log_in(afar, setupCode=code, password="wrong") == "unauthorized"
    assert afar.request("GET", "setup-code").status == 401
    assert fresh.token(read_only=True).request("GET", "setup-code").status == 403

    fresh.restart(kill=True)
    assert code_of(fresh) == code
    assert log_in(afar, setupCode=f" {code.lower().replace('-', ' ')}\n") is None
    assert code not in str(fresh.events())

    fresh.api.patch("profile", {"currentPassword": "admin", "password": ADMIN_PASSWORD})
    assert not afar.get("session")["setupCodeRequired"]
    assert log_in(afar, setupCode=code) == "unauthorized"
    assert log_in(afar, password=ADMIN_PASSWORD) is None
    shown = fresh.ctl("setup-code")
    assert shown.returncode == 1 and "has been changed" in shown.stderr

    fresh.configure({"auth": {"passwordHash": cheap_hash("admin")}})
    fresh.restart()
    assert log_in(afar, setupCode=code) == "setup_code_required"
    assert log_in(afar, setupCode=code_of(fresh)) is None


def test_guessing_the_code_is_slowed(fresh):
    afar = fresh.web(FORWARDED)
    for _ in range(5):
        assert log_in(afar, setupCode="2222-2222-2222") == "setup_code_required"
    # The first wait is one second, which a busy machine can sleep through.
    assert "rate_limited" in (log_in(afar, setupCode="2222-2222-2222") for _ in range(3))
    assert log_in(fresh.web()) is None
    code = code_of(fresh)
    wait_until(lambda: log_in(afar, setupCode=code) is None, "the wait to end")
