"""A broker under pressure, with a normal client that must be served throughout.

The normal suite runs these tests small. tests/limits/run runs them at full size, and only then are
memory and time held to their caps: sanitizers distort both.
"""

import itertools
import os
import resource
import socket
import struct
import threading
import time
from contextlib import contextmanager
from typing import Callable, Iterable, Iterator, Optional, TypeVar

from harness import DAEMONS, TIMEOUT, V5, Broker, Client, Type, packets, peak_bytes, unique

T = TypeVar("T")

KIB, MIB, GIB = 1 << 10, 1 << 20, 1 << 30
FULL_SIZE = bool(os.environ.get("ELX_FULL_SIZE"))
LONGEST_WAIT_S = 3
_IP_BIND_ADDRESS_NO_PORT = 24


def sized(small: T, full: T) -> T:
    return full if FULL_SIZE else small


# What follows maxTotalQueuedBytes: its least value, or its default.
QUOTA = sized(64 * MIB, GIB)


class Bystander(threading.Thread):
    """Connects, subscribes and sends itself a message, over and over."""

    def __init__(self, enter: Optional[Callable[[], Client]]) -> None:
        super().__init__(daemon=True)
        self.enter = enter
        self.longest_s = 0.0
        self.error = None
        self.done = threading.Event()

    def visit(self) -> None:
        began, topic = time.monotonic(), unique("$bystander/")
        with self.enter() as client:
            assert client.subscribe(topic, 1) == 1
            assert client.publish(topic, "served", 1) == 0
            assert client.message().payload == b"served"
        self.longest_s = max(self.longest_s, time.monotonic() - began)

    def run(self) -> None:
        try:
            self.visit()
            while not self.done.wait(0.05):
                self.visit()
            self.visit()
        except Exception as error:
            self.error = error


@contextmanager
def held(broker: Broker, enter: Optional[Callable[[], Client]], caps: dict[str, int],
         record: Callable[[str, object], None]) -> Iterator[None]:
    """Fails unless the bystander is served throughout and the daemons keep to their caps.

    Without enter there is no bystander, for a load under which nobody can be served.
    """
    if FULL_SIZE:
        # A broken limit then ends brokerd, and not the machine.
        resource.prlimit(broker.pid(), resource.RLIMIT_DATA, (2 * caps["brokerd"] + GIB,) * 2)
    bystander = Bystander(enter)
    if enter:
        bystander.start()
    try:
        yield
    finally:
        bystander.done.set()
        if enter:
            bystander.join()
    peaks = {name: peak_bytes(broker.pid(name)) for name in DAEMONS}
    if FULL_SIZE:
        record("figures", f"{peaks['brokerd'] // MIB:7} {peaks['adminsrv'] // MIB:8}"
                          f" {bystander.longest_s:7.2f}")
    if bystander.error:
        raise AssertionError("the normal client was not served") from bystander.error
    if FULL_SIZE:
        assert bystander.longest_s < LONGEST_WAIT_S
        assert all(peaks[name] < caps[name] for name in DAEMONS), (peaks, caps)


def flood(client: Client, topic: str, total_bytes: int, size: int = 64 * KIB,
          retain: bool = False) -> int:
    """At QoS 1, and all must be acknowledged. Returns how many messages that was."""
    payload, count = bytes(size), total_bytes // size
    for _ in range(0, count, 16):
        assert not any(client.publish_all([(topic, payload)] * 16, retain=retain))
    return -(-count // 16) * 16


def subscribe_all(client: Client, filters: Iterable[str]) -> list[int]:
    """At QoS 1, a batch at a time. Returns the codes in SUBACK."""
    codes, rest = [], iter(filters)
    while batch := [(name, 1) for name in itertools.islice(rest, 200)]:
        client.send(packets.subscribe(V5, 1, batch))
        codes += client.expect(Type.SUBACK).codes
    return codes


class Crowd:
    """Raw connections to one port of the test's broker."""

    def __init__(self, port: int) -> None:
        self.port = port
        self.sockets: list[socket.socket] = []

    def add(self, data: bytes = b"", source: str = "127.0.0.1",
            narrow: bool = False) -> socket.socket:
        """The kernel holds little of what is sent to a narrow one."""
        sock = socket.socket()
        self.sockets.append(sock)
        sock.settimeout(TIMEOUT)
        if narrow:
            sock.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, KIB)
            sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_MAXSEG, KIB)
        # Closing by a reset leaves no port in TIME_WAIT for the next crowd to miss.
        sock.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        sock.setsockopt(socket.IPPROTO_IP, _IP_BIND_ADDRESS_NO_PORT, 1)
        sock.bind((source, 0))
        sock.connect((Broker.host, self.port))
        offer(sock, data)
        return sock

    def open_count(self) -> int:
        return sum(map(is_open, self.sockets))

    def close(self) -> None:
        while self.sockets:
            self.sockets.pop().close()


def offer(sock: socket.socket, data: bytes) -> None:
    """Sends, unless the broker has closed the connection."""
    try:
        sock.sendall(data)
    except ConnectionError:
        pass


def is_open(sock: socket.socket) -> bool:
    """Asks for the state of TCP, so that nothing is read."""
    established = 1
    return sock.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, 1)[0] == established
