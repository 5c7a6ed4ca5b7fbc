"""What deploy/ ships, as far as it can be tested without a virtual machine."""

import http.client
import json
import queue
import re
import subprocess

import paho.mqtt.client as paho
import pytest

from harness import (ADMIN_PASSWORD, LAUNCHER, ROOT, TIMEOUT, Process, Rest, binary, is_listening,
                     wait_until)

# Loopback, but not where nginx connects from.
CLIENT_IP = "127.0.0.9"


@pytest.mark.parametrize("unit", ["elxmqttbroker.service", "elxmqttbroker-admin.service"])
def test_units_are_hardened(unit):
    result = subprocess.run(["systemd-analyze", "security", "--offline=true", "--threshold=20",
                             ROOT / "deploy/systemd" / unit], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout
    assert unit not in result.stderr


def test_the_unit_lets_hashing_run_at_a_low_priority():
    def expand(name):
        if not name.startswith("@"):
            return {name}
        listing = subprocess.run(["systemd-analyze", "syscall-filter", name], check=True,
                                 capture_output=True, text=True).stdout
        return set().union(*map(expand, re.findall(r"^ +([@\w-]+)$", listing, re.M)))

    allowed = set()
    unit = (ROOT / "deploy/systemd/elxmqttbroker.service").read_text()
    for denied, names in re.findall(r"^SystemCallFilter=(~?)(.*)", unit, re.M):
        calls = set().union(*map(expand, names.split()))
        allowed = allowed - calls if denied else allowed | calls
    assert {"getpriority", "setpriority"} <= allowed and "sched_setscheduler" not in allowed


def test_installed_programs_find_each_other(make_broker):
    broker = make_broker(anonymous=True, start=False)
    prefix = broker.dir / "prefix"
    subprocess.run(["cmake", "--install", binary(LAUNCHER).parents[1], "--prefix", prefix],
                   check=True, capture_output=True)
    broker.processes[LAUNCHER] = Process([prefix / "bin" / LAUNCHER, "-config", broker.config_path],
                                         broker.dir / "launcher.log")
    broker.wait_ready()
    broker.connect().ping()
    assert (prefix / "share/man/man1/elxmqttctl.1").exists()


@pytest.fixture
def proxied(make_broker):
    """A broker that trusts what the package's does, and the port of nginx with the example."""
    packaged = json.loads((ROOT / "deploy/debian/config.json").read_text())
    broker = make_broker(anonymous=True,
                         config={"web": {"trustedProxies": packaged["web"]["trustedProxies"]}})
    port = broker.ports.take()
    site = (ROOT / "deploy/nginx/elxmqttbroker.conf").read_text()
    for pattern, replacement in [
            (r"listen \[::\].*", ""), ("listen 80", f"listen {broker.host}:{broker.ports.take()}"),
            ("listen 443", f"listen {broker.host}:{port}"), (":8567;", f":{broker.web_port};"),
            (r"\S+fullchain.pem", f'"{broker.cert_path}"'),
            (r"\S+privkey.pem", f'"{broker.key_path}"')]:
        site = re.sub(pattern, replacement, site)
    scratch = "".join(f"{kind}_temp_path {kind};"
                      for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    (broker.dir / "nginx.conf").write_text(
        "daemon off; master_process off; pid nginx.pid; events {}\n"
        f"http {{ access_log off; {scratch}\n{site} }}")
    nginx = Process(["/usr/sbin/nginx", "-e", "stderr", "-p", broker.dir, "-c", "nginx.conf"],
                    broker.dir / "nginx.log")
    try:
        nginx.wait_for(lambda: is_listening(port), "nginx to listen")
        yield broker, port
    finally:
        nginx.kill()


def test_dashboard_through_nginx(proxied):
    broker, port = proxied
    web = Rest(lambda: http.client.HTTPSConnection(broker.host, port, timeout=TIMEOUT,
                                                   source_address=(CLIENT_IP, 0),
                                                   context=broker.tls_context()),
               {"Origin": f"https://{broker.host}:{port}", "X-Forwarded-For": "203.0.113.1"})
    cookie = web.request("POST", "login", {"username": "admin",
                                           "password": ADMIN_PASSWORD}).headers["Set-Cookie"]
    assert "Secure" in cookie
    web.headers["Cookie"] = cookie.partition(";")[0]

    with web.stream("events/stream", type="connected") as live:
        client = broker.connect("a/b")
        assert next(live)[1]["clientId"] == "a/b"
    web.delete("clients/a%2Fb")
    client.expect_closed()
    changes = wait_until(lambda: broker.events(type="admin"))
    assert {event["address"].partition(":")[0] for event in changes} == {CLIENT_IP}


def test_websocket_through_nginx(proxied):
    broker, port = proxied
    received = queue.Queue()
    browser = paho.Client(client_id="browser", transport="websockets")
    browser.tls_set_context(broker.tls_context())
    browser.on_connect = lambda *_: browser.subscribe("news")
    browser.on_message = lambda _client, _data, message: received.put(message.payload)
    broker.connect().publish("news", "hello", qos=1, retain=True)
    browser.connect(broker.host, port, bind_address=CLIENT_IP)
    browser.loop_start()
    try:
        assert received.get(timeout=TIMEOUT) == b"hello"
        assert broker.api.get("clients/browser")["address"].partition(":")[0] == CLIENT_IP
    finally:
        browser.disconnect()
        browser.loop_stop()
