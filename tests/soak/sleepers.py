"""Readers that read nothing, and a writer that must not suffer for it."""

from collections import deque
from typing import Callable

from harness import V5, Client, wait_until

from .role import Errands
from .site import Site

TOPIC = "flood"
PAYLOAD = bytes(32 << 10)
CONNECTIONS = 6


class Sleepers(Errands):
    """One keeps its session, whose queue is always full. The others last until they are dropped."""

    PAUSE_S = 0.5

    def __init__(self, site: Site, name: str) -> None:
        super().__init__(site, name)
        self._clients: deque[Client] = deque()
        with site.connect(name, persistent=True) as client:
            client.subscribe(TOPIC, 1)
        self._write(site.queue_bytes // len(PAYLOAD))

    def errands(self) -> list[Callable[[], None]]:
        return [self.stalled_readers_resumed, self.stalled_readers_added, *[self.floods] * 8]

    def _write(self, count: int) -> None:
        with self.site.connect() as writer:
            codes = writer.publish_all([(TOPIC, PAYLOAD)] * count)
        assert not any(codes), "a stalled reader had its publisher refused"

    def _keep(self, client: Client) -> Client:
        self._clients.append(client)
        if len(self._clients) > CONNECTIONS:
            self._clients.popleft().close()
        return client

    def floods(self) -> None:
        self._write(6)

    def stalled_readers_resumed(self) -> None:
        self._keep(self.enter(self.name, V5, persistent=True))

    def stalled_readers_added(self) -> None:
        self._keep(self.enter(self.fresh_name())).subscribe(TOPIC, self.dice.randint(0, 1))

    def conclude(self) -> None:
        while self._clients:
            self._clients.pop().close()
        wait_until(lambda: 0.9 < self.site.stats()["queued"]["bytes"] / self.site.queue_bytes < 1.1,
                   "one full queue to be all that is held")
