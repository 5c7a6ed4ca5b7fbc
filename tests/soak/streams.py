"""The lasting sessions, which send numbered messages and check what they receive."""

import random
import time
from typing import Optional, Sequence

from harness import DAEMONS, V5, V31, V311, Closed, Packet, Transport, packets
from harness.actors import Actor, Editor, Publisher, Retainer, Subscriber, Toggler

from .plan import rounds
from .role import Role
from .site import Site, messages_on_disk

PADDING = [0] * 70 + [100] * 20 + [2000] * 9 + [40_000]


class Source(Publisher):
    def __init__(self, site: Site, name: str, version: int, qos: int) -> None:
        super().__init__(name, version, site.plan.dice(site.name, name, "actor"), qos)
        self.site = site
        self.label = f"published at QoS {qos}"
        site.count(self.label, 0)

    def topic(self) -> str:
        return f"stream/{self.name}"

    def message(self, number: int) -> tuple[str, str]:
        return self.topic(), str(number) + " " * self.dice.choice(PADDING)

    def act(self) -> None:
        before = self.sent
        self.publish(self.dice.randint(0, 8))
        self.site.count(self.label, self.sent - before)


class LedgerSource(Source):
    """Every message is repeated until it is acknowledged, and so is owed from the start."""

    def topic(self) -> str:
        return f"work/{self.name}"

    def act(self) -> None:
        before = self.sent
        super().act()
        for number in range(before, self.sent):
            self.site.ledger.allow((self.name, number))
            self.site.ledger.owe((self.name, number))


class DelayedSource(LedgerSource):
    def topic(self) -> str:
        return f"$delayed/{self.dice.randint(1, 2)}/late/{self.name}"


class CarelessSource(Source):
    def topic(self) -> str:
        return f"chatter/{self.name}"

    def publish(self, count: int) -> None:
        for number in range(self.sent, self.sent + count):
            self.output += packets.publish(self.version, *self.message(number))
        self.sent += count


class Reader(Subscriber):
    """Must get all that its sources send, in order."""

    def __init__(self, site: Site, name: str, version: int, qos: int, topic_filter: str,
                 label: str, sources: Sequence[Publisher] = ()) -> None:
        super().__init__(name, version, random.Random(), qos, topic_filter)
        self.site = site
        self.sources = sources
        self.label = f"delivered {label}"
        site.count(self.label, 0)

    def take(self, source: str, number: int, qos: int) -> None:
        self.check(source, number, qos)
        self.site.count(self.label)

    def check(self, source: str, number: int, qos: int) -> None:
        super().take(source, number, qos)

    def missing(self) -> dict[str, int]:
        return {source.name: count for source in self.sources
                if (count := source.sent - self.expected.get(source.name, 0))}


class LedgerReader(Reader):
    def check(self, source: str, number: int, qos: int) -> None:
        self.site.ledger.deliver((source, number), qos)


class CarelessReader(Reader):
    """At QoS 0 a message may be lost, but neither repeated nor overtaken."""

    def handle(self, packet: Packet) -> None:
        self.take(packet.topic, int(packet.payload), packet.qos)

    def check(self, source: str, number: int, qos: int) -> None:
        expected = self.expected.get(source, 0)
        assert number >= expected, f"{self.name} got {number} from {source} after {expected - 1}"
        self.expected[source] = number + 1


class Player(Role):
    """Runs an actor over one connection after another, and leaves each in mid-exchange."""

    def __init__(self, site: Site, actor: Actor) -> None:
        super().__init__(site, actor.name)
        self.actor = actor
        self._transport: Optional[Transport] = None
        self._mishaps = rounds(self.dice, [self._hang_up, self._take_over, self._stall])
        self._next_mishap = 0.0
        actor.prepare(site)

    def step(self) -> None:
        self._be_connected()
        self.actor.act()
        if time.monotonic() < self._next_mishap:
            self._exchange()
        else:
            self._send()
            self._plan_mishap()
            next(self._mishaps)()

    def wind_down(self) -> None:
        self._be_connected()
        self._exchange()

    def awaited(self) -> Optional[str]:
        if isinstance(self.actor, Publisher) and self.actor.unfinished:
            return f"{len(self.actor.unfinished)} acknowledgements"
        if isinstance(self.actor, Reader) and (missing := self.actor.missing()):
            return f"messages, by source: {missing}"
        return None

    def conclude(self) -> None:
        self.recover()

    def recover(self) -> None:
        if self._transport:
            self._transport.close()
        self._transport = None

    def _plan_mishap(self) -> None:
        self._next_mishap = time.monotonic() + self.dice.uniform(0, self.site.plan.cycle_s)

    def _be_connected(self) -> None:
        if self._transport:
            return
        self.rely_on("brokerd")
        self.actor.prepare(self.site)
        self._transport = self.dial()
        self.actor.connect()
        self._exchange()
        self._plan_mishap()

    def _send(self) -> None:
        self._transport.sendall(bytes(self.actor.output))
        self.actor.output.clear()

    def _exchange(self) -> None:
        """Sends, and reads as far as the answer to a ping. Replies wait for the next exchange."""
        pongs = self.actor.pongs
        self.actor.output += packets.PINGREQ
        self._send()
        while self.actor.pongs == pongs:
            if not (data := self._transport.recv(1 << 18)):
                raise Closed()
            self.actor.feed(data)

    def _hang_up(self) -> None:
        self.recover()
        self.site.count("sessions cut off")

    def _take_over(self) -> None:
        old, self._transport = self._transport, None
        try:
            self._be_connected()
        finally:
            old.close()
        self.site.count("sessions taken over")

    def _stall(self) -> None:
        time.sleep(self.dice.uniform(0, self.site.plan.cycle_s / 4))
        self.site.count("sessions stalled")


class Absentee(Player):
    """Stays away until its queue has gone to disk."""

    LABEL = "messages read back from disk"

    def __init__(self, site: Site, actor: Actor) -> None:
        super().__init__(site, actor)
        self._mishaps = rounds(self.dice, [self._stay_away])
        site.count(self.LABEL, 0)

    def _stay_away(self) -> None:
        self.recover()
        time.sleep(self.site.plan.cycle_s / 2)
        self.rely_on(*DAEMONS)
        self.site.count(self.LABEL, messages_on_disk(self.site, self.name))


class EditorPlayer(Player):
    """An editor checks the broker whenever it connects."""

    PAUSE_S = 1

    def conclude(self) -> None:
        super().conclude()
        self.actor.prepare(self.site)
        self.site.count("retained and subscription edits", self.actor.edits)


def ordered_sources(site: Site) -> list[Source]:
    return [Source(site, "p1", V5, 1), Source(site, "p2", V5, 2),
            Source(site, "p3", V311, 2), Source(site, "p4", V31, 1)]


def players(site: Site, own: list[Source], bridged: list[Source]) -> list[Player]:
    """own and bridged are the ordered sources of this site and of the other."""
    actors = [
        *own,
        Reader(site, "s1", V311, 1, "stream/+", "in order", own),
        Reader(site, "s2", V5, 2, "stream/+", "in order", own),
        Reader(site, "s3", V31, 2, "stream/#", "in order", own),
        Reader(site, "pushed", V5, 2, "pushed/stream/+", "by the other's bridge", bridged),
        Reader(site, "pulled", V311, 2, "pulled/stream/+", "by its own bridge", bridged),
        CarelessSource(site, "chatter", V311, 0),
        CarelessReader(site, "listener", V5, 0, "chatter/+", "at QoS 0"),
        LedgerSource(site, "jobs1", V311, 1),
        LedgerSource(site, "jobs2", V5, 2),
        *(LedgerReader(site, f"member{version}", version, 2, "$share/g/work/+", "to a shared group")
          for version in (V31, V311, V5)),
        DelayedSource(site, "delayer", V5, 2),
        LedgerReader(site, "late", V5, 2, "late/+", "after a delay"),
        LedgerReader(site, "heir", V311, 2, "wills/+", "as wills"),
    ]
    editors: list[Editor] = [Retainer("retainer", V5, site.plan.dice(site.name, "retains")),
                             Toggler("toggler", V311, site.plan.dice(site.name, "toggles"))]
    return [*(Player(site, actor) for actor in actors),
            Absentee(site, Reader(site, "absentee", V5, 2, "stream/+", "in order", own)),
            *(EditorPlayer(site, editor) for editor in editors)]
