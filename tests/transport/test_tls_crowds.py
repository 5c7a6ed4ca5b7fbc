"""Many TLS handshakes at once, as when a fleet returns after an outage."""

import os
import resource
import signal
import ssl
from contextlib import suppress

import pytest

from harness import V5, open_socket, packets
from harness.ways import EveryWayBroker

BAD_HELLO = b"\x16\x03\x01\x00\x04\xff\x00\x00\x00"


class Handshake:
    """A client's side, taken one flight at a time."""

    def __init__(self, context, sock):
        self.sock, self.incoming, self.outgoing = sock, ssl.MemoryBIO(), ssl.MemoryBIO()
        self.tls = context.wrap_bio(self.incoming, self.outgoing, server_hostname="localhost")

    def flush(self):
        self.sock.sendall(self.outgoing.read())

    def say_hello(self):
        with suppress(ssl.SSLWantReadError):
            self.tls.do_handshake()
        self.flush()

    def read_answer(self):
        while not self.tls.version():
            data = self.sock.recv(1 << 16)
            assert data, "the server closed the connection"
            self.incoming.write(data)
            with suppress(ssl.SSLWantReadError):
                self.tls.do_handshake()


@pytest.fixture
def broker():
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (limits[1], limits[1]))
    with EveryWayBroker() as running:
        yield running
    resource.setrlimit(resource.RLIMIT_NOFILE, limits)


def crowd_on(broker, way, count):
    return [broker.open_plain(way).transport for _ in range(count)]


def test_a_handshake_under_way_is_finished_before_new_ones_begin(broker):
    context = broker.tls_context()
    crowd = crowd_on(broker, "mqtt.tls", 80)
    with open_socket(broker.tls_port) as sock:
        early = Handshake(context, sock)
        early.say_hello()
        early.read_answer()
        early.tls.write(packets.connect(V5, "early"))

        pid = broker.pid()
        os.kill(pid, signal.SIGSTOP)
        try:
            for other in crowd[:70]:
                Handshake(context, other).say_hello()
            crowd[70].sendall(BAD_HELLO)  # its event marks its place in the queue
            for other in crowd[71:]:
                Handshake(context, other).say_hello()
            early.flush()
        finally:
            os.kill(pid, signal.SIGCONT)
        connected = broker.wait_event(type="connected", clientId="early")
        assert connected["id"] < broker.wait_event(type="refused")["id"]


def test_the_web_port_takes_a_burst(broker):
    first, *_ = crowd_on(broker, "web.tlsAddr", 600)
    broker.enter("web.tlsAddr").ping()
    handshake = Handshake(broker.tls_context(), first)
    handshake.say_hello()
    handshake.read_answer()


def test_silent_connections_do_not_lock_others_out_of_the_web_port(broker):
    first, *_ = crowd_on(broker, "web.tlsAddr", 1100)
    broker.enter("web.tlsAddr").ping()
    assert first.recv(1) == b""
