"""The PROXY protocol, behind a real HAProxy. Clients come from several loopback addresses."""

import socket

import pytest

from harness import TIMEOUT, V5, Process, Refused, Type, is_listening, packets, unique
from harness.ways import TLS_WAYS, WEBSOCKET_WAYS, EveryWayBroker
from harness.wsclient import WebSocket

PROXY_IP = "127.0.0.9"
ROUTES = [("mqtt.tcp", "send-proxy"), ("mqtt.tcp", "send-proxy-v2"), ("mqtt.tls", "send-proxy-v2"),
          ("mqtt.ws", "send-proxy"), ("mqtt.wss", "send-proxy-v2")]


class ProxiedBroker(EveryWayBroker):
    def __init__(self):
        super().__init__(config={"mqtt": {"proxyProtocolFrom": [f"{PROXY_IP}/32"]}})
        self.fronts = {route: self.ports.take() for route in ROUTES}
        self.haproxy = None

    def start(self):
        super().start()
        lines = ["global", "nbthread 1", "maxconn 100", "defaults", "mode tcp",
                 "timeout connect 30s", "timeout client 60s", "timeout server 60s"]
        for (way, option), port in self.fronts.items():
            lines += [f"listen on{port}", f"bind {self.host}:{port}",
                      f"server broker {self.host}:{self.way_ports[way]} {option} "
                      f"source {PROXY_IP} check inter 100ms fall 1000"]
        (self.dir / "haproxy.cfg").write_text("\n".join(lines) + "\n")
        self.haproxy = Process(["/usr/sbin/haproxy", "-f", "haproxy.cfg"], self.dir / "haproxy.log")
        self.haproxy.wait_for(lambda: all(map(is_listening, self.fronts.values())), "HAProxy")

    def close(self):
        if self.haproxy:
            self.haproxy.kill()
        super().close()

    def socket_from(self, ip, port):
        return socket.create_connection((self.host, port), TIMEOUT, (ip, 0))

    def through(self, ip, route=ROUTES[0]):
        transport = self.socket_from(ip, self.fronts[route])
        if route[0] in TLS_WAYS:
            transport = self.tls_context().wrap_socket(transport, server_hostname="localhost")
        return self.connect(transport=WebSocket(transport) if route[0] in WEBSOCKET_WAYS
                            else transport)


@pytest.fixture(scope="module")
def proxied():
    with ProxiedBroker() as broker:
        yield broker


@pytest.mark.parametrize("route", ROUTES, ids="-".join)
def test_events_show_the_true_address(proxied, route):
    client = proxied.through("127.0.0.21", route)
    event = proxied.wait_event(type="connected", clientId=client.client_id)
    assert event["address"].startswith("127.0.0.21:")


def test_bans_use_the_true_address(proxied):
    proxied.api.post("bans", {"kind": "address", "value": "127.0.0.22"})
    with pytest.raises(Refused) as refusal:
        proxied.through("127.0.0.22")
    assert refusal.value.code == 0x8A
    assert proxied.through("127.0.0.23").connack.code == 0


def test_limits_use_the_true_address(proxied):
    proxied.set(maxConnectionsPerAddress=1)
    try:
        proxied.through("127.0.0.24")
        proxied.through("127.0.0.25")
        with pytest.raises(ConnectionError):
            proxied.through("127.0.0.24")
    finally:
        proxied.set(maxConnectionsPerAddress=0)
    assert proxied.wait_event(reason="too_many_from_address")["address"].startswith("127.0.0.24:")


def test_health_checks_and_direct_clients_are_not_refused(proxied):
    client = proxied.connect()
    proxied.wait_event(type="connected", clientId=client.client_id)
    assert [event for event in proxied.events(type="refused")
            if event["address"].startswith(PROXY_IP)] == []


def test_a_header_may_arrive_in_pieces(proxied):
    client = proxied.open(transport=proxied.socket_from(PROXY_IP, proxied.port))
    client_id = unique()
    client.transport.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    for piece in (b"PRO", b"XY TCP6 2001:db8::7 ::1 ", b"7 1883\r"):
        client.send(piece)
        proxied.connect().ping()
    client.send(b"\n", packets.connect(V5, client_id))
    assert client.expect(Type.CONNACK).code == 0
    assert proxied.api.get(f"clients/{client_id}")["address"] == "[2001:db8::7]:7"


def test_the_proxy_must_send_a_header(make_broker):
    broker = make_broker(anonymous=True, config={"mqtt": {"proxyProtocolFrom": ["127.0.0.0/8"]}})
    with pytest.raises(ConnectionError):
        broker.connect()
    broker.wait_event(type="refused", reason="bad_proxy_header")
