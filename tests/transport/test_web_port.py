"""What is particular to /mqtt on the web port, and to web.tlsAddr."""

import http.client
import os

import pytest

from harness import ADMIN_PASSWORD, TIMEOUT, Refused, Rest, wait_until
from harness.ways import WEBSOCKET_WAYS, EveryWayBroker
from harness.wsclient import WebSocket


def over_tls(broker):
    return Rest(lambda: http.client.HTTPSConnection(
        broker.host, broker.way_ports["web.tlsAddr"], timeout=TIMEOUT,
        context=broker.tls_context()))


def test_the_cookie_is_secure_over_tls_only(every_way):
    login = {"username": "admin", "password": ADMIN_PASSWORD}
    assert "Secure" in over_tls(every_way).request("POST", "login", login).headers["Set-Cookie"]
    assert "Secure" not in every_way.web().request("POST", "login", login).headers["Set-Cookie"]


def test_large_bodies_cross_the_tls_relay_both_ways(every_way):
    api = over_tls(every_way)
    api.headers = every_way.token().headers
    reader, payload = every_way.connect(), os.urandom(300_000).hex()
    reader.subscribe("relay/large")
    api.post("publish", {"topic": "relay/large", "payload": payload})
    assert reader.message().payload == payload.encode()
    assert api.get("openapi.json") == every_way.api.get("openapi.json")


def test_plain_http_on_the_tls_port_costs_only_that_connection(every_way):
    plain = Rest(lambda: http.client.HTTPConnection(
        every_way.host, every_way.way_ports["web.tlsAddr"], TIMEOUT))
    with pytest.raises((ConnectionError, http.client.HTTPException)):
        plain.get("/healthz")
    assert over_tls(every_way).request("GET", "/healthz").status == 200


def test_a_trusted_proxy_gives_the_address_and_a_cookie_no_rights():
    config = {"web": {"trustedProxies": ["127.0.0.1"]}}
    with EveryWayBroker(anonymous=False, config=config) as broker:
        headers = {"X-Forwarded-For": "192.0.2.7", **broker.login().headers}
        with pytest.raises(Refused):
            broker.connect(transport=WebSocket(broker.socket("web.addr"), headers))
        assert broker.wait_event(type="refused")["address"].startswith("192.0.2.7")


def test_finished_websockets_leave_no_descriptors():
    def count():
        return sum(len(os.listdir(f"/proc/{broker.pid(name)}/fd")) for name in broker.processes)

    with EveryWayBroker() as broker:
        before = count()
        for way in WEBSOCKET_WAYS * 10:
            broker.enter(way).disconnect()
            broker.enter(way).close()
        wait_until(lambda: count() <= before + 5, "the descriptors to be closed")
