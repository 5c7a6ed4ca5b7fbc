"""connectTimeoutSeconds, on every way in and at every stage before the CONNECT."""

import select
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import Closed, open_socket
from harness.ways import TLS_WAYS, WAYS, WEBSOCKET_WAYS, EveryWayBroker
from harness.wsclient import WebSocket


def test_every_stage_is_cut_off_at_the_set_time():
    def seconds_until_closed(stall):
        began = time.monotonic()
        with pytest.raises(Closed):
            stall().receive()
        return time.monotonic() - began

    with EveryWayBroker() as broker:
        broker.set(connectTimeoutSeconds=2)
        stalls = [lambda way=way: broker.open_plain(way) for way in WAYS]
        stalls += [lambda way=way: broker.open(transport=broker.socket(way)) for way in TLS_WAYS]
        stalls += [lambda way=way: broker.open(transport=broker.transport(way))
                   for way in WEBSOCKET_WAYS]
        with ThreadPoolExecutor(len(stalls)) as pool:
            times = list(pool.map(seconds_until_closed, stalls))
        assert all(1.9 < seconds < 9 for seconds in times), times
        for reason in ("handshake_timeout", "connect_timeout"):
            broker.wait_event(type="refused", reason=reason)


def test_a_slow_modem_gets_in_by_default(make_broker, every_way):
    def finish(way, sock):
        if way in TLS_WAYS:
            sock = every_way.tls_context().wrap_socket(sock, server_hostname="localhost")
        return WebSocket(sock) if way in WEBSOCKET_WAYS else sock

    silent = {way: every_way.open_plain(way).transport for way in WAYS}
    upgraded = [every_way.open(transport=every_way.transport(way)) for way in WAYS]
    proxied = make_broker(anonymous=True, config={"mqtt": {"proxyProtocolFrom": ["127.0.0.1/32"]}})
    before_header = proxied.open(transport=open_socket(proxied.port))

    assert select.select([*silent.values(), before_header.transport], [], [], 12)[0] == []
    for way, sock in silent.items():
        every_way.connect(transport=finish(way, sock)).ping()
    before_header.send(b"PROXY TCP4 192.0.2.1 192.0.2.2 40000 1883\r\n")
    for client in (*upgraded, before_header):
        client.connect()
