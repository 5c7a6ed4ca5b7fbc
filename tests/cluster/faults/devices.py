"""Publishers and subscribers of numbered messages, whose sessions move from node to node."""

import time
from typing import Optional

from harness import Packet, Type, Will, packets

from .history import NEVER, Delivery
from .traffic import Link, Role, Traffic

WINDOW = 20
WILLS = "will/"


def will_of(client_id: str) -> Will:
    return Will(WILLS + client_id, "gone", qos=2)


class Device(Role):
    """Keeps one connection. Unless it is restless it has a will, which must never be published."""

    persistent = True

    def __init__(self, traffic: Traffic, name: str, version: int) -> None:
        super().__init__(traffic, name, version)
        self.link: Optional[Link] = None
        self._abandoned: Optional[Link] = None
        self._return_at = self._move_at = self._patience_s = 0.0

    @property
    def connected(self) -> bool:
        return bool(self.link and self.link.accepted)

    def tick(self) -> None:
        now = time.monotonic()
        if not (self.link and self.link.open):
            if now >= self._return_at:
                self._connect(now)
        elif self.traffic.restless and self.traffic.flowing and (
                now > self.link.heard_at + self._patience_s
                or (now > self._move_at and self.link.heard_at > now - 1)):
            self.rush()
            self._leave(now)
        elif self.connected and self.traffic.flowing:
            self.act()

    def _connect(self, now: float) -> None:
        self.link = self.dial(self.name, clean=not self.persistent,
                              session_expiry=86400 * self.persistent,
                              will=None if self.traffic.restless else will_of(self.name))
        self._move_at = now + self.dice.uniform(2, 30)
        self._patience_s = self.dice.choice([3, 8, 60])
        if self.link and self.persistent:
            self.history.sessions[self.name].append(self.link.tenure)

    def _leave(self, now: float) -> None:
        if self._abandoned:
            self._abandoned.close()
        self._abandoned = self.link
        self.dice.choice([self.link.say_goodbye, self.link.close, self.link.abandon])()
        self._return_at = now + self.dice.choice([0, 0, 0, 3])

    def act(self) -> None:
        """Starts new exchanges."""

    def ready(self) -> bool:
        return self.connected

    def done(self) -> bool:
        return self.connected


class Publisher(Device):
    """On a new connection it repeats just what the standard asks it to."""

    def __init__(self, traffic: Traffic, name: str, version: int, qos: int) -> None:
        super().__init__(traffic, name, version)
        self._qos = qos
        self._stream = self.history.streams[name]
        self._unfinished: dict[int, Optional[int]] = {}  # the number, or None after PUBREC

    def begin(self, link: Link) -> None:
        for packet_id, number in self._unfinished.items():
            if number is None:
                link.send(packets.ack(Type.PUBREL, packet_id))
            else:
                self._publish(packet_id, number, dup=True)

    def _publish(self, packet_id: int, number: int, dup: bool = False) -> None:
        self.link.send(packets.publish(self.version, f"stream/{self.name}", str(number),
                                       qos=self._qos, packet_id=packet_id, dup=dup))

    def act(self) -> None:
        """With the lowest free packet id: a receipt that wrongly returned would swallow it."""
        if len(self._unfinished) < WINDOW:
            packet_id = min(set(range(1, WINDOW + 1)) - set(self._unfinished))
            self._unfinished[packet_id] = len(self._stream)
            self._publish(packet_id, len(self._stream))
            self._stream.append(NEVER)

    def rush(self) -> None:
        if self.connected:
            self.act()

    def handle(self, link: Link, packet: Packet) -> None:
        assert packet.packet_id in self._unfinished, f"{self.name} did not await {packet}"
        if packet.type != Type.PUBCOMP and packet.code < 0x80:
            self._stream[self._unfinished[packet.packet_id]] = link.heard_at
        if packet.type == Type.PUBREC and packet.code < 0x80:
            self._unfinished[packet.packet_id] = None
            link.send(packets.ack(Type.PUBREL, packet.packet_id))
        else:
            del self._unfinished[packet.packet_id]

    def done(self) -> bool:
        return self.connected and not self._unfinished


class Streamer(Device):
    """Publishes at QoS 0, whose order holds only within a connection."""

    persistent = False
    _source = ""

    def begin(self, link: Link) -> None:
        self._source = f"{self.name}@{link.tenure.accepted_at:.2f}"

    def act(self) -> None:
        stream = self.history.streams[self._source]
        self.link.send(packets.publish(self.version, f"stream/{self._source}", str(len(stream))))
        stream.append(NEVER)

    def handle(self, link: Link, packet: Packet) -> None:
        raise AssertionError(f"{self.name} did not await {packet}")


class Listener(Device):
    """Has one subscription, and takes each QoS 2 packet id once until it is released."""

    def __init__(self, traffic: Traffic, name: str, version: int, qos: int, topic_filter: str,
                 persistent: bool = True) -> None:
        super().__init__(traffic, name, version)
        self.persistent = persistent
        self._subscription = (topic_filter, qos)
        self._subscribed = False
        self._unreleased: set[int] = set()

    def begin(self, link: Link) -> None:
        if not self.persistent:
            self._subscribed = False
            self._unreleased.clear()
        if not self._subscribed:
            link.send(packets.subscribe(self.version, 1, [self._subscription]))

    def handle(self, link: Link, packet: Packet) -> None:
        if packet.type == Type.SUBACK:
            self._subscribed = packet.codes[0] < 0x80
        elif packet.type == Type.PUBREL:
            self._unreleased.discard(packet.packet_id)
            link.send(packets.ack(Type.PUBCOMP, packet.packet_id))
        else:
            if packet.qos < 2 or packet.packet_id not in self._unreleased:
                self.take(link, packet)
            if packet.qos == 2:
                self._unreleased.add(packet.packet_id)
            if packet.qos:
                link.send(packets.ack(Type.PUBACK if packet.qos == 1 else Type.PUBREC,
                                      packet.packet_id))

    def take(self, link: Link, message: Packet) -> None:
        raise NotImplementedError

    def ready(self) -> bool:
        return self._subscribed

    def done(self) -> bool:
        return self.connected and not self._unreleased


class Subscriber(Listener):
    def __init__(self, traffic: Traffic, name: str, version: int, qos: int, group: str = "",
                 persistent: bool = True) -> None:
        super().__init__(traffic, name, version, qos,
                         f"$share/{group}/stream/+" if group else "stream/+", persistent)
        self._group = group
        self._deliveries: list[Delivery] = []

    def begin(self, link: Link) -> None:
        super().begin(link)
        whole = self.persistent or bool(self._group)
        name = self.name if whole else f"{self.name}@{link.tenure.accepted_at:.2f}"
        audience = self.history.audiences[self._group or name]
        audience.whole = whole
        self._deliveries = audience.members[name]

    def take(self, link: Link, message: Packet) -> None:
        self._deliveries.append(Delivery(message.topic.partition("/")[2], int(message.payload),
                                         message.qos, link.heard_at))


class Heir(Listener):
    """Hears all wills."""

    def __init__(self, traffic: Traffic, name: str, version: int) -> None:
        super().__init__(traffic, name, version, 2, WILLS + "+")

    def take(self, link: Link, message: Packet) -> None:
        self.history.wills[message.topic.removeprefix(WILLS)].append(link.heard_at)
