"""Resuming by session id, and the life of ticket keys."""

import re
import ssl
import subprocess

import pytest

from harness import TIMEOUT
from harness.clock import FakeClock
from harness.ways import TLS_WAYS, WEBSOCKET_WAYS
from harness.wsclient import WebSocket

HOUR = 3600


@pytest.mark.parametrize("way", TLS_WAYS)
def test_tls_1_2_resumes_by_session_id(every_way, way):
    context = every_way.tls_context()
    context.maximum_version = ssl.TLSVersion.TLSv1_2
    context.options |= ssl.OP_NO_TICKET
    session = None
    for _ in range(3):
        sock = context.wrap_socket(every_way.open_plain(way).transport,
                                   server_hostname="localhost", session=session)
        client = every_way.connect(transport=WebSocket(sock) if way in WEBSOCKET_WAYS else sock)
        assert sock.session_reused == bool(session) and not sock.session.has_ticket
        session = sock.session
        client.close()  # without a TLS goodbye, as a modem does


def test_ticket_keys_rotate_and_the_last_one_still_opens_its_tickets(make_broker):
    def handshake(*options):
        return subprocess.run(
            ["openssl", "s_client", "-tls1_2", "-connect", f"{broker.host}:{broker.tls_port}",
             *options], input="", capture_output=True, text=True, timeout=TIMEOUT).stdout

    def key_name(*options):
        return re.search(r"TLS session ticket:\s+0000 - (.{47})", handshake(*options))[1]

    broker = make_broker(start=False, programs=["brokerd"])
    clock, saved = FakeClock(broker), broker.dir / "session"
    broker.env["FAKETIME_DONT_FAKE_MONOTONIC"] = "0"
    broker.start()
    first = key_name()
    clock.shift(1.5 * HOUR)
    assert key_name("-sess_out", saved) == first
    clock.shift(2.5 * HOUR)
    second = key_name()
    assert second != first
    assert "Reused," in handshake("-sess_in", saved)
    clock.shift(5 * HOUR)
    assert key_name() not in (first, second)
    assert "New," in handshake("-sess_in", saved)
