"""The clients' connections, and the thread that runs them all without ever waiting for a node."""

import random
import selectors
import socket
import threading
import time
from typing import Any, Callable, Optional

from harness import V5, Packet, Type, packets

from .history import NEVER, History, Tenure

TICK_S = 0.2
RUSH_TICK_S = 0.005
NODES = (1, 2, 3)


class Link:
    """One connection. What it receives goes to its role."""

    def __init__(self, role: "Role", sock: socket.socket, tenure: Tenure) -> None:
        self.role = role
        self.tenure = tenure
        self.heard_at = time.monotonic()
        self.open = True
        self._socket = sock
        self._input = bytearray()
        self._output = bytearray()
        self._selector = role.traffic.selector
        self._selector.register(sock, selectors.EVENT_READ, self)

    @property
    def accepted(self) -> bool:
        return self.open and self.tenure.accepted_at != NEVER

    def send(self, data: bytes) -> None:
        self._output += data
        self.role.traffic.unsent.add(self)

    def flush(self) -> bool:
        """Whether nothing is left to send. A failure shows at the next read."""
        try:
            del self._output[:self._socket.send(self._output)]
        except BlockingIOError:
            pass
        except OSError:
            self._output.clear()
        return not self._output

    def read(self) -> None:
        try:
            data = self._socket.recv(1 << 16)
        except OSError:
            data = b""
        if not data:
            self.close()
        self._input += data
        self.heard_at = time.monotonic()
        while self.open and (size := packets.packet_size(self._input)) and size <= len(self._input):
            packet = packets.decode(self.role.version, bytes(self._input[:size]))
            del self._input[:size]
            if packet.type == Type.DISCONNECT or (packet.type == Type.CONNACK and packet.code):
                self.close()
            elif packet.type == Type.CONNACK:
                self.tenure.accepted_at = self.heard_at
                self.tenure.resumed = packet.session_present
                self.role.begin(self)
            else:
                self.role.handle(self, packet)

    def say_goodbye(self) -> None:
        self.tenure.said_goodbye = True
        self.send(packets.disconnect())
        self.close()

    def abandon(self) -> None:
        """Reads no more, but leaves the socket open, as a device does whose network has changed."""
        if self.open:
            self.flush()
            self.open = False
            self._selector.unregister(self._socket)

    def close(self) -> None:
        self.abandon()
        self._socket.close()


class Role:
    """Something that clients do. Its methods run on the traffic's thread."""

    def __init__(self, traffic: "Traffic", name: str, version: int = V5) -> None:
        self.traffic = traffic
        self.history = traffic.history
        self.name = name
        self.version = version
        self.dice = random.Random(f"{traffic.seed} {name}")
        traffic.roles.append(self)

    def dial(self, client_id: str, node: Optional[int] = None, **options: Any) -> Optional[Link]:
        """To any node, as through a load balancer, unless one is named. None if it is down."""
        node = node or self.dice.choice(NODES)
        try:
            sock = self.traffic.open_socket(node)
        except OSError:
            return None
        sock.setblocking(False)
        link = Link(self, sock, Tenure(client_id, node, time.monotonic()))
        link.send(packets.connect(self.version, client_id, **options))
        return link

    def tick(self) -> None:
        raise NotImplementedError

    def rush(self) -> None:
        """Takes the place of tick() around a fault, so that it meets exchanges in every state."""

    def begin(self, link: Link) -> None:
        """After CONNACK."""

    def handle(self, link: Link, packet: Packet) -> None:
        raise NotImplementedError

    def ready(self) -> bool:
        """Whether the messages may begin."""
        return True

    def done(self) -> bool:
        """Whether it has finished its exchanges, once the traffic is ending."""
        return True


class Traffic:
    """In a restless traffic, clients change nodes and give up on silent ones by themselves."""

    def __init__(self, open_socket: Callable[[int], socket.socket], seed: int,
                 restless: bool) -> None:
        self.open_socket = open_socket
        self.seed = seed
        self.restless = restless
        self.history = History()
        self.roles: list[Role] = []
        self.selector = selectors.DefaultSelector()
        self.unsent: set[Link] = set()
        self.begun = False
        self.ending = False
        self.rushing = False
        self.lock = threading.Lock()  # for reading the history from another thread
        self._stopped = False
        self._failure: Optional[Exception] = None
        self._thread = threading.Thread(target=self._run)

    @property
    def flowing(self) -> bool:
        return self.begun and not self.ending

    def __enter__(self) -> "Traffic":
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopped = True
        self._thread.join()
        for key in list(self.selector.get_map().values()):
            key.data.close()
        self.selector.close()

    def check(self) -> None:
        """Raises what has ended the thread, such as a packet that MQTT forbids."""
        if self._failure:
            raise self._failure

    def _run(self) -> None:
        try:
            while not self._stopped:
                self._turn()
        except Exception as failure:
            self._failure = failure

    def _turn(self) -> None:
        """All act at the same moment, so that they share batches and the servers stay idle."""
        rushing = self.rushing
        with self.lock:
            for role in self.roles:
                role.rush() if rushing else role.tick()
        end = time.monotonic() + (RUSH_TICK_S if rushing else TICK_S)
        while True:
            self.unsent = {link for link in self.unsent if link.open and not link.flush()}
            events = self.selector.select(max(0, end - time.monotonic()))
            with self.lock:
                for key, _ in events:
                    if key.data.open:
                        key.data.read()
            if time.monotonic() >= end or self.rushing != rushing:
                return
