"""Clients that remember what they were told, and hold the broker to it across crashes.

Apart from prepare() they do no I/O and never wait for the broker, so that a kill finds exchanges
in every state: whoever runs one sends its output, and feeds it what comes back.
"""

import random
import select
from contextlib import suppress
from typing import Iterable, Optional

from . import packets
from .broker import Broker
from .client import Client, open_socket
from .packets import V31, Packet, Type
from .wait import TIMEOUT

WINDOW = 40


class Actor:
    """A persistent session that outlives its connections."""

    def __init__(self, name: str, version: int, dice: random.Random) -> None:
        self.name = name
        self.version = version
        self.dice = dice
        self.known = False
        self.pongs = 0
        self.output = bytearray()
        self._input = bytearray()
        self._last_id = 0

    def login(self, broker: Broker) -> Client:
        """A blocking client, for the steps that need one."""
        client = broker.connect(self.name, version=self.version, persistent=True)
        self._check_session(client.connack)
        self.known = True
        return client

    def _check_session(self, connack: Packet) -> None:
        if self.version != V31:  # which has no way to tell
            assert connack.session_present == self.known, f"{self.name} lost its session"

    def prepare(self, broker: Broker) -> None:
        """After each start of the broker, before anyone acts."""
        if not self.known:
            self.login(broker).disconnect()

    def connect(self) -> None:
        self._input.clear()
        self.output[:] = packets.connect(self.version, self.name, clean=False,
                                         session_expiry=86400)

    def feed(self, data: bytes) -> int:
        """Returns how many packets that completed."""
        self._input += data
        count = 0
        while (size := packets.packet_size(self._input)) and size <= len(self._input):
            packet = packets.decode(self.version, bytes(self._input[:size]))
            del self._input[:size]
            # A repeated PUBREL may rightly find its packet id gone.
            assert packet.code < 0x80 or packet.type in (Type.PUBREL, Type.PUBCOMP), packet
            if packet.type == Type.CONNACK:
                self._check_session(packet)
            elif packet.type == Type.PINGRESP:
                self.pongs += 1
            else:
                self.handle(packet)
            count += 1
        return count

    def next_id(self) -> int:
        self._last_id = self._last_id % 65535 + 1
        return self._last_id

    def act(self) -> None:
        """Starts new exchanges."""

    def handle(self, packet: Packet) -> None:
        raise NotImplementedError


class Publisher(Actor):
    """Sends numbered messages, and after a crash repeats just what the standard asks it to."""

    def __init__(self, name: str, version: int, dice: random.Random, qos: int) -> None:
        super().__init__(name, version, dice)
        self.qos = qos
        self.sent = 0
        self.unfinished: dict[int, Optional[int]] = {}  # the number, or None after PUBREC

    def message(self, number: int) -> tuple[str, str]:
        """The topic, whose last level names the source, and the payload."""
        return f"stream/{self.name}", str(number)

    def _publish(self, packet_id: int, number: int, dup: bool) -> None:
        self.output += packets.publish(self.version, *self.message(number), qos=self.qos,
                                       packet_id=packet_id, dup=dup)

    def connect(self) -> None:
        super().connect()
        for packet_id, number in self.unfinished.items():
            if number is None:
                self.output += packets.ack(Type.PUBREL, packet_id)
            else:
                self._publish(packet_id, number, dup=True)

    def next_id(self) -> int:
        """The lowest free one: a receipt that wrongly returned would swallow a message."""
        return next(each for each in range(1, WINDOW + 1) if each not in self.unfinished)

    def act(self) -> None:
        self.publish(self.dice.randint(0, WINDOW - len(self.unfinished)))

    def publish(self, count: int) -> None:
        """As many as the window has room for."""
        for _ in range(min(count, WINDOW - len(self.unfinished))):
            packet_id = self.next_id()
            self.unfinished[packet_id] = self.sent
            self._publish(packet_id, self.sent, dup=False)
            self.sent += 1

    def handle(self, packet: Packet) -> None:
        assert packet.packet_id in self.unfinished, f"{self.name} did not await {packet}"
        if packet.type == Type.PUBREC:
            self.unfinished[packet.packet_id] = None
            self.output += packets.ack(Type.PUBREL, packet.packet_id)
        else:
            del self.unfinished[packet.packet_id]


class Subscriber(Actor):
    """Must see every number in order: at QoS 2 once, at QoS 1 perhaps again."""

    def __init__(self, name: str, version: int, dice: random.Random, qos: int,
                 topic_filter: str = "stream/+") -> None:
        super().__init__(name, version, dice)
        self.qos = qos
        self.filter = topic_filter
        self.expected: dict[str, int] = {}
        self.unreleased: set[int] = set()

    def prepare(self, broker: Broker) -> None:
        if not self.known:
            client = self.login(broker)
            assert client.subscribe(self.filter, self.qos) == self.qos
            client.disconnect()

    def handle(self, packet: Packet) -> None:
        if packet.type == Type.PUBREL:
            self.unreleased.discard(packet.packet_id)
            self.output += packets.ack(Type.PUBCOMP, packet.packet_id)
            return
        if packet.qos == 1 or packet.packet_id not in self.unreleased:
            self.take(packet.topic.rpartition("/")[2], int(packet.payload), packet.qos)
        if packet.qos == 2:
            self.unreleased.add(packet.packet_id)
        self.output += packets.ack(Type.PUBACK if packet.qos == 1 else Type.PUBREC,
                                   packet.packet_id)

    def take(self, source: str, number: int, qos: int) -> None:
        expected = self.expected.get(source, 0)
        assert number <= expected, f"{self.name} lost {expected} from {source}, and got {number}"
        assert number == expected or qos == 1, f"{self.name} got {number} from {source} twice"
        self.expected[source] = max(expected, number + 1)


class Editor(Actor):
    """Edits a map without waiting. After a crash the broker must hold the map as of some edit at
    or after the last one acknowledged."""

    KEYS = [str(number) for number in range(12)]

    def __init__(self, name: str, version: int, dice: random.Random) -> None:
        super().__init__(name, version, dice)
        self.states: list[dict[str, bytes]] = [{}]  # the acknowledged one, then those after it
        self.edits = 0

    def prepare(self, broker: Broker) -> None:
        client = self.login(broker)
        found = self.observe(broker, client)
        client.disconnect()
        assert found in self.states, f"{self.name} found {found}, but was promised {self.states[0]}"
        self.states = [found]

    def act(self) -> None:
        for _ in range(self.dice.randint(0, 9 - len(self.states))):
            state, key = dict(self.states[-1]), self.dice.choice(self.KEYS)
            self.edits += 1
            if key in state and self.dice.random() < 0.6:
                del state[key]
                self.remove(key)
            else:
                state[key] = self.put(key)
            self.states.append(state)

    def handle(self, packet: Packet) -> None:
        assert packet.type != Type.PUBLISH and len(self.states) > 1, f"{self.name} got {packet}"
        del self.states[0]

    def put(self, key: str) -> bytes:
        raise NotImplementedError

    def remove(self, key: str) -> None:
        raise NotImplementedError

    def observe(self, broker: Broker, own: Client) -> dict[str, bytes]:
        raise NotImplementedError


class Retainer(Editor):
    def _retain(self, key: str, payload: bytes) -> None:
        self.output += packets.publish(self.version, f"{self.name}/{key}", payload, qos=1,
                                       retain=True, packet_id=self.next_id())

    def put(self, key: str) -> bytes:
        """Some are large, so that kills meet long commits, folds and checkpoints too."""
        value = str(self.edits).encode()
        self._retain(key, value + b" " * self.dice.choice([0, 0, 0, 1000, 400_000]))
        return value

    def remove(self, key: str) -> None:
        self._retain(key, b"")

    def observe(self, broker: Broker, own: Client) -> dict[str, bytes]:
        with broker.connect() as reader:
            reader.subscribe(f"{self.name}/+")
            return {message.topic.partition("/")[2]: message.payload.strip()
                    for message in reader.drain()}


class Toggler(Editor):
    def put(self, key: str) -> bytes:
        self.output += packets.subscribe(self.version, self.next_id(), [(f"{self.name}/{key}", 1)])
        return b"heard"

    def remove(self, key: str) -> None:
        self.output += packets.unsubscribe(self.version, self.next_id(), [f"{self.name}/{key}"])

    def observe(self, broker: Broker, own: Client) -> dict[str, bytes]:
        for key in self.KEYS:
            own.publish(f"{self.name}/{key}", "heard")
        return {message.topic.partition("/")[2]: message.payload for message in own.drain()}


class Stage:
    """The actors' connections to one run of the broker."""

    def __init__(self, broker: Broker, actors: Iterable[Actor]) -> None:
        self.actors = {open_socket(broker.port): actor for actor in actors}
        for sock, actor in self.actors.items():
            sock.setblocking(False)
            actor.connect()
        self.heard = 0

    def turn(self, until_heard: Optional[int] = None) -> None:
        """Sends what fits and reads what has come. Stops short once until_heard packets have."""
        for sock, actor in self.actors.items():
            with suppress(BlockingIOError):
                del actor.output[:sock.send(actor.output)]
        unsent = [sock for sock, actor in self.actors.items() if actor.output]
        readable, writable, _ = select.select(self.actors, unsent, [], TIMEOUT)
        assert readable or writable, "the broker has gone silent"
        for sock in readable:
            data = sock.recv(1 << 16)
            assert data, f"the broker hung up on {self.actors[sock].name}"
            self.heard += self.actors[sock].feed(data)
            if until_heard and self.heard >= until_heard:
                return

    def play(self, count: int) -> None:
        while self.heard < count:
            for actor in self.actors.values():
                actor.act()
            self.turn(count)

    def hear_out(self) -> None:
        """What a dead broker had already sent counts as told."""
        for sock, actor in self.actors.items():
            sock.settimeout(TIMEOUT)
            # Wine now and then leaves a socket of a killed process open.
            with sock, suppress(ConnectionResetError, TimeoutError):
                while data := sock.recv(1 << 16):
                    actor.feed(data)
