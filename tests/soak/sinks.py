"""Sinks that read the ordered streams, and the web service that one of them feeds."""

import json
import time
from typing import Callable, Iterator, Optional

from harness import DAEMONS, V5, Broker
from harness.web_target import Request, WebTarget

from .role import Errands
from .site import Site
from .streams import Player, Reader, Source

WEB_SINK, PUBLISHING_SINK = SINKS = ("web", "copier")
_RULE = 'SELECT topic(2) AS source, payload AS number FROM "stream/+"'


class Service(WebTarget):
    """The target of a sink, which it adds to the broker."""

    def __init__(self, broker: Broker) -> None:
        super().__init__(broker.ports.take())
        self.busy = False
        self.answer = self._status
        broker.api.post("sinks", {"name": WEB_SINK, "sql": f'{_RULE}, "bad/+"', "kind": "http",
                                  "http": {"url": self.url}})

    def _status(self, request: Request) -> int:
        return 503 if self.busy else 400 if b"poison" in request.body else 200

    def new_rows(self) -> Iterator[tuple[str, int]]:
        """Each is a source and a number."""
        self.refused.clear()
        while self.taken:
            for row in json.loads(self.taken.pop(0).body):
                yield row["source"], row["number"]


class Warehouse(Errands):
    """Must get every row, in order, through its own outages and past the rows that it refuses."""

    PAUSE_S = 0.5
    NEEDS = DAEMONS

    def __init__(self, site: Site, service: Service, sources: list[Source]) -> None:
        super().__init__(site, "warehouse")
        self._service = service
        self._reader = Reader(site, self.name, V5, 1, "", "to a sink's web service", sources)
        site.count("rows set aside", 0)

    def errands(self) -> list[Callable[[], None]]:
        return [self.outages_of_the_web_service, self.sink_edits, *[self.bad_rows] * 3]

    def step(self) -> None:
        self.wind_down()
        super().step()

    def wind_down(self) -> None:
        for source, number in self._service.new_rows():
            self._reader.take(source, number, 1)

    def awaited(self) -> Optional[str]:
        missing = self._reader.missing()
        return f"rows, by source: {missing}" if missing else None

    def outages_of_the_web_service(self) -> None:
        self._service.busy = True
        time.sleep(self.dice.uniform(0, self.site.plan.cycle_s / 4))
        self._service.busy = False

    def sink_edits(self) -> None:
        self.site.api.patch(f"sinks/{self.dice.choice(SINKS)}",
                            {"batchSize": self.dice.randint(100, 1000)})

    def bad_rows(self) -> None:
        self.site.count("rows set aside", self.site.api.delete(f"set-aside/{WEB_SINK}")["deleted"])
        self.site.api.post("publish", {"topic": "bad/poison", "payload": "0", "qos": 1})


def copies_reader(site: Site, sources: list[Source]) -> Player:
    """Adds a sink that publishes, and returns who reads that."""
    site.api.post("sinks", {"name": PUBLISHING_SINK, "sql": _RULE, "kind": "publish", "publish": {
        "topic": "copied/${source}", "format": "text", "template": "${number}"}})
    return Player(site, Reader(site, "copied", V5, 1, "copied/+", "by a sink", sources))
