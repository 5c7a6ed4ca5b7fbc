"""One of the two installations under load, and what is known of it."""

import os
import threading
from collections import Counter
from contextlib import contextmanager
from typing import Iterable, Iterator, Optional

from harness import DAEMONS, V5, Broker, Client, Transport, open_socket
from harness.ways import EveryWayBroker

from .ledger import Ledger
from .plan import Plan

# Only the readers that stall for good should fill their queues.
QUEUE_BYTES = 8 << 20
# So small that most of what waits goes through the disk.
WINDOW_BYTES = 4096
# Each start renews a will's grace, so the default would outlast the time between kills.
WILL_GRACE_S = 1
IO_THREADS = 2
# Enough to fill the first table of brokerd/core/route/seen.c, and touch every page of the second.
BRIDGED_IDS = 600_000


def use_io_threads(broker: Broker) -> None:
    """Before its start. $ELX_IO_THREADS overrules this."""
    if not os.environ.get("ELX_IO_THREADS"):
        broker.configure({"mqtt": {"ioThreads": IO_THREADS}})


def messages_on_disk(broker: Broker, client_id: str) -> int:
    return sum(queue["messagesOnDisk"] for queue in broker.api.get("usage")["backlogs"]
               if queue["name"] == client_id)


def fill_bridged_ids(broker: Broker, count: int = BRIDGED_IDS) -> None:
    """Their table rightly doubles until it is full, which at the soak's rate would take hours."""
    peer = "0123456789abcdef"
    with broker.connect(user_properties=[("elx-broker", peer)]) as bridge:
        # The topic is part of what is remembered.
        codes = bridge.publish_all(((f"bridged/{number}", b"") for number in range(count)),
                                   user_properties=[("elx-path", f"{1:016x},{peer}")])
    assert max(codes) < 0x80


class Site(EveryWayBroker):
    def __init__(self, name: str, plan: Plan) -> None:
        self.queue_bytes = int(QUEUE_BYTES * max(1, plan.pace))
        super().__init__(settings={"maxQueuedBytes": self.queue_bytes,
                                   "queueWindowBytes": WINDOW_BYTES,
                                   "willGraceSeconds": WILL_GRACE_S})
        self.name = name
        self.plan = plan
        self.ledger = Ledger()
        self.counts: Counter[str] = Counter()
        self.context = self.tls_context()
        self._counting = threading.Lock()
        self._changes = dict.fromkeys(DAEMONS, 0)  # odd while that daemon is down

    def open(self, version: int = V5, *, tls: bool = False,
             transport: Optional[Transport] = None) -> Client:
        """Unlike the harness's, a client is not kept until the end: there are too many."""
        return Client(transport or open_socket(self.tls_port if tls else self.port,
                                               self.context if tls else None), version)

    def count(self, what: str, amount: int = 1) -> None:
        """An amount of 0 announces something that the run must not end without."""
        with self._counting:
            self.counts[what] += amount

    def not_yet_done(self) -> list[str]:
        with self._counting:
            return [f"{self.name}: {what}" for what, count in self.counts.items() if not count]

    @contextmanager
    def outage(self, *daemons: str) -> Iterator[None]:
        """The block takes these daemons down, and they are started again after it."""
        for daemon in daemons:
            self._changes[daemon] += 1
        yield
        self.start(*daemons)
        for daemon in daemons:
            self._changes[daemon] += 1

    def mark(self, daemons: Iterable[str]) -> dict[str, int]:
        return {daemon: self._changes[daemon] for daemon in daemons}

    def was_down_since(self, mark: dict[str, int]) -> bool:
        return any(changes % 2 or changes != self._changes[daemon]
                   for daemon, changes in mark.items())
