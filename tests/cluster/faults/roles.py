"""Clients that test ownership, wills and retained values, or time the nodes; and the whole cast."""

import time
from typing import Optional

from harness import V5, V311, Packet, Type, packets

from .devices import Device, Heir, Publisher, Streamer, Subscriber, will_of
from .history import Reading, Write
from .traffic import NODES, Link, Role, Traffic

RETAINED_TOPICS = [f"kept/{number}" for number in range(30)]


class Asker(Role):
    """Finds out whether a connection is still served, by one publish at a time."""

    def __init__(self, traffic: Traffic, name: str, version: int = V5) -> None:
        super().__init__(traffic, name, version)
        self._asked_at: dict[Link, float] = {}

    def ask(self, link: Link) -> None:
        if link.accepted and link not in self._asked_at:
            self._asked_at[link] = time.monotonic()
            link.send(packets.publish(self.version, "unread", qos=1))

    def handle(self, link: Link, packet: Packet) -> None:
        asked_at = self._asked_at.pop(link)
        if packet.code < 0x80:
            link.tenure.served_at = asked_at


class Rival(Asker):
    """Connects again and again under one client id, and goes on using the older connections."""

    def __init__(self, traffic: Traffic, name: str, version: int, persistent: bool) -> None:
        super().__init__(traffic, name, version)
        self._options = {"clean": not persistent, "session_expiry": 86400 * persistent}
        self._links: list[Link] = []

    def tick(self) -> None:
        self._links = [link for link in self._links if link.open]
        if self.traffic.flowing and self.dice.random() < 0.15 and len(self._links) < 8:
            for _ in range(self.dice.choice([1, 1, 2])):
                if link := self.dial(self.name, **self._options):
                    self._links.append(link)
                    self.history.rivals[self.name].append(link.tenure)
        for link in self._links[:-1]:
            self.ask(link)

    def begin(self, link: Link) -> None:
        for each in self._links:
            self.ask(each)


class Mortals(Asker):
    """Clients with a will, each of which connects once."""

    def __init__(self, traffic: Traffic, name: str, version: int) -> None:
        super().__init__(traffic, name, version)
        self._links: list[Link] = []

    def tick(self) -> None:
        self._links = [link for link in self._links if link.open]
        for link in self._links:
            if self.traffic.ending or self.dice.random() < 0.01:
                self.dice.choice([link.close, link.close, link.say_goodbye])()
            elif self.dice.random() < 0.1:
                self.ask(link)
        if self.dice.random() < 0.3:
            self.rush()

    def rush(self) -> None:
        client_id = f"{self.name}{len(self.history.mortals)}"
        if self.traffic.flowing and len(self._links) < 6 and (
                link := self.dial(client_id, will=will_of(client_id))):
            self._links.append(link)
            self.history.mortals.append(link.tenure)

    def done(self) -> bool:
        return not self._links


class Keeper(Device):
    """Sets and deletes retained values, one at a time. It repeats nothing."""

    persistent = False
    _pending: Optional[Write] = None

    def begin(self, link: Link) -> None:
        self._pending = None

    def act(self) -> None:
        if self.dice.random() < 0.3:
            self.rush()

    def rush(self) -> None:
        if self.connected and not self._pending:
            topic = self.dice.choice(RETAINED_TOPICS)
            writes = self.history.writes[topic]
            value = b"" if self.dice.random() < 0.2 else b"%d" % len(writes)
            self._pending = Write(value, time.monotonic())
            writes.append(self._pending)
            self.link.send(packets.publish(self.version, topic, value, qos=1, retain=True))

    def handle(self, link: Link, packet: Packet) -> None:
        if packet.code < 0x80:
            self._pending.acknowledged_at = link.heard_at
        self._pending = None


class Reader(Role):
    """Reads all retained values from one node, again and again. Two pings find their end."""

    def __init__(self, traffic: Traffic, node: int) -> None:
        super().__init__(traffic, f"reader{node}")
        self._node = node
        self._link: Optional[Link] = None
        self._reading = Reading(node, 0)
        self._pings = 0
        self._last = False

    def tick(self) -> None:
        if not (self._link and self._link.open) and not self._last and (
                self.traffic.ending or self.dice.random() < 0.1):
            self._link = self.dial(self.name, self._node)

    def begin(self, link: Link) -> None:
        self._reading, self._pings = Reading(self._node, time.monotonic()), 0
        link.send(packets.subscribe(self.version, 1, [("kept/+", 0)]))

    def handle(self, link: Link, packet: Packet) -> None:
        if packet.type == Type.PUBLISH:
            self._reading.values[packet.topic] = packet.payload
        elif packet.type == Type.SUBACK and packet.codes[0] >= 0x80:
            link.close()
        elif self._pings < 2:
            self._pings += 1
            link.send(packets.PINGREQ)
        else:
            self._reading.ended_at = link.heard_at
            self.history.readings.append(self._reading)
            self._last = self.traffic.ending
            link.say_goodbye()

    def done(self) -> bool:
        return self._last


class Probe(Asker):
    """Stays with one node, and notes when it acknowledges."""

    def __init__(self, traffic: Traffic, node: int) -> None:
        super().__init__(traffic, f"probe{node}")
        self._node = node
        self._link: Optional[Link] = None

    def tick(self) -> None:
        if not (self._link and self._link.open):
            self._link = self.dial(self.name, self._node)
        else:
            self.ask(self._link)

    def handle(self, link: Link, packet: Packet) -> None:
        super().handle(link, packet)
        if packet.code < 0x80:
            self.history.acknowledgements[self._node].append(link.heard_at)

    def served_since(self, moment: float) -> bool:
        return bool(self._link and self._link.tenure.served_at > moment)


class Beacon(Role):
    """Stays with one node, sends QoS 0, and notes when the others' arrives."""

    def __init__(self, traffic: Traffic, node: int) -> None:
        super().__init__(traffic, f"beacon{node}")
        self._node = node
        self._link: Optional[Link] = None

    def tick(self) -> None:
        if not (self._link and self._link.open):
            self._link = self.dial(self.name, self._node)
        elif self._link.accepted:
            self._link.send(packets.publish(self.version, "beacon", str(self._node)))

    def begin(self, link: Link) -> None:
        link.send(packets.subscribe(self.version, 1, [("beacon", 0)]))

    def handle(self, link: Link, packet: Packet) -> None:
        if packet.type == Type.PUBLISH:
            self.history.crossings[int(packet.payload), self._node].append(link.heard_at)


def cast(traffic: Traffic) -> dict[int, Probe]:
    """Adds all roles to the traffic. Returns each node's probe."""
    for version in (V311, V5):
        for qos in (1, 2):
            Publisher(traffic, f"publisher-v{version}-q{qos}", version, qos)
        Subscriber(traffic, f"member-v{version}-q2", version, 2, "exactly-once")
        Subscriber(traffic, f"member-v{version}-q1", version, 1, "at-least-once", version == V5)
        Rival(traffic, f"rival-v{version}", version, persistent=version == V5)
    Subscriber(traffic, "subscriber-q1", V311, 1)
    Subscriber(traffic, "subscriber-q2", V5, 2)
    Subscriber(traffic, "visitor", V311, 2, persistent=False)
    Streamer(traffic, "streamer", V5)
    Keeper(traffic, "keeper", V5)
    Heir(traffic, "heir", V5)
    if traffic.restless:
        Mortals(traffic, "mortal", V5)
    for node in NODES:
        Reader(traffic, node)
        Beacon(traffic, node)
    return {node: Probe(traffic, node) for node in NODES}
