"""Loopback ports that no other test, worker or run will take."""

import errno
import random
import socket

HOST = "127.0.0.1"

# Below the ephemeral range, so that no outgoing connection takes a port during a restart.
_CANDIDATES = range(10000, 32000)
_random = random.SystemRandom()


def is_listening(port: int) -> bool:
    """Asks by binding: a probing connection would show in the server's events and counters."""
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        return not _bind(probe, (HOST, port))


def _is_unused(port: int) -> bool:
    """By closed connections too, which keep out a server without SO_REUSEADDR."""
    with socket.socket() as probe:
        return _bind(probe, (HOST, port))


def _bind(sock: socket.socket, address: object) -> bool:
    try:
        sock.bind(address)
    except OSError as error:
        if error.errno != errno.EADDRINUSE:
            raise
        return False
    return True


class Ports:
    """A claim on a port is an abstract socket of its name, which goes when its process does."""

    def __init__(self) -> None:
        self._claims: list[socket.socket] = []

    def take(self) -> int:
        while True:
            port = _random.choice(_CANDIDATES)
            claim = socket.socket(socket.AF_UNIX)
            if _bind(claim, f"\0elxmqtt-test-port-{port}") and _is_unused(port):
                self._claims.append(claim)
                return port
            claim.close()

    def release(self) -> None:
        while self._claims:
            self._claims.pop().close()
