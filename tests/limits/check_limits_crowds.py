"""10,000 connections on each port that never finish what they have begun."""

import time

import pytest

from harness import V5, packets, wait_until
from harness.ways import TLS_WAYS, WAYS
from pressure import MIB, offer

COUNT = 10_000
PROXY_HEADER = b"PROXY TCP4 192.0.2.1 192.0.2.2 40000 1883\r\n"


def opening(way):
    if way in TLS_WAYS:
        return b"\x16\x03\x01\x02\x00\x01\x00\x01\xfc\x03\x03" + bytes(500)
    if way == "mqtt.tcp":
        return packets.connect(V5, "c" * 500)
    return b"GET /mqtt HTTP/1.1\r\nHost: " + b"h" * 500


@pytest.mark.parametrize("way, proxied", [(way, False) for way in WAYS] +
                         [(way, True) for way in WAYS if way.startswith("mqtt")])
@pytest.mark.parametrize("manner", ["silent", "dribbling"])
def test_a_crowd_is_timed_out(broker, pressure, make_crowd, way, proxied, manner):
    """Through the proxy, half of the dribbling ones get past its header."""
    broker.set(connectTimeoutSeconds=10)
    crowd = make_crowd(way)
    with pressure(way, brokerd=200 * MIB, adminsrv=250 * MIB):
        scripts = []
        for number in range(COUNT):
            script = (PROXY_HEADER if proxied else b"") + opening(way)
            head = len(PROXY_HEADER) if proxied and number % 2 and manner == "dribbling" else 0
            crowd.add(script[:head], "127.0.0.9" if proxied else "127.0.0.1")
            scripts.append(iter(script[head:]))

        def all_gone():
            if manner == "dribbling":
                for sock, script in zip(crowd.sockets, scripts):
                    offer(sock, bytes([next(script)]))
            time.sleep(0.5)
            return crowd.open_count() == 0

        wait_until(all_gone, "the crowd to be closed", timeout=15)
