"""Clients that come once, each under a new id."""

from contextlib import closing
from typing import Callable

from harness import V5, Client, Closed, Will, packets
from harness.ways import WAYS

from .ledger import Key
from .role import VERSIONS, Errands
from .site import Site

TAKEN_OVER, NOT_AUTHORIZED = 0x8E, 0x87


def expect_end(client: Client, code: int) -> None:
    """Any other end is a lost connection, which only a kill excuses."""
    found = client.expect_closed()
    if found != (code if client.version == V5 else None):
        raise Closed(found)


class Visitor(Errands):
    PAUSE_S = 0.07

    def __init__(self, site: Site, name: str) -> None:
        super().__init__(site, name)
        self.user = site.add_user()
        for way in WAYS:
            site.count(f"connections by {way}", 0)
        for version in VERSIONS.values():
            site.count(f"logins in {version}", 0)

    def errands(self) -> list[Callable[[], None]]:
        return [self.round_trips, self.takeovers, self.wills_left, self.wills_withdrawn,
                self.things_left_to_expire, self.denied_publishes, self.broken_connects]

    def round_trips(self) -> None:
        name, qos = self.fresh_name(), self.dice.randint(0, 2)
        with self.enter(name, user=self.user) as client:
            client.subscribe(self.dice.choice(["visit/{}/a", "visit/{}/+", "$share/v/visit/{}/#"])
                             .format(name), qos)
            client.publish(f"visit/{name}/a", name, qos)
            assert client.message().payload == name.encode()
            client.disconnect()

    def takeovers(self) -> None:
        name = self.fresh_name()
        with self.enter(name) as first, self.enter(name) as second:
            expect_end(first, TAKEN_OVER)
            second.ping()

    def _enter_with_will(self) -> tuple[Client, Key]:
        key = self.name, self.fresh_number()
        self.site.ledger.allow(key)
        delay_s = self.dice.randint(0, 1)
        will = Will(f"wills/{self.name}", str(key[1]), 2, properties={"will_delay": delay_s})
        return self.enter(self.fresh_name(), will=will, session_expiry=delay_s), key

    def wills_left(self) -> None:
        client, key = self._enter_with_will()
        self.site.ledger.owe(key)
        client.close()

    def wills_withdrawn(self) -> None:
        client, key = self._enter_with_will()
        with client:
            client.disconnect()
        # Nothing acknowledges a DISCONNECT, but the next acknowledged write is committed after it.
        with self.enter(self.fresh_name(), V5) as witness:
            witness.publish(f"witness/{self.name}", "here", 1, retain=True)
        if not self.was_cut_off():
            self.site.ledger.forbid(key)

    def things_left_to_expire(self) -> None:
        name = self.fresh_name()
        with self.enter(name, V5, session_expiry=2) as client:
            client.subscribe(f"visit/{name}/#", 2)
            client.publish(f"visit/{name}/retained", name, 2, retain=True, message_expiry=3)
            client.send(packets.publish(V5, f"visit/{name}/unreleased", qos=2, packet_id=9))

    def denied_publishes(self) -> None:
        with self.enter(self.fresh_name(), V5) as client:
            assert client.publish("$SYS/forged", qos=1) == NOT_AUTHORIZED

    def broken_connects(self) -> None:
        connect = packets.connect(V5, self.fresh_name())
        with closing(self.dial()) as transport:
            transport.sendall(connect[:self.dice.randrange(1, len(connect))])
