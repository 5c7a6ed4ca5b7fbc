"""The course of a run: set up, load and measure, let all arrive, and empty the brokers."""

import time
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any, Callable, Optional
from urllib.parse import quote

from harness import TIMEOUT, wait_until

from . import sinks, streams
from .administrator import BRIDGE, Administrator
from .crew import Crew, Fault
from .databases import fill_event_log, rows_left
from .gauges import Gauge, cluster_gauges, site_gauges
from .killer import Killer
from .nodes import Nodes
from .plan import FILL_EVENT_LOG_AT_S, Plan
from .role import Role
from .site import Site, fill_bridged_ids, use_io_threads
from .sleepers import Sleepers
from .visitors import Visitor

SAMPLE_S = 0.5
OVERDUE_S = 4 * TIMEOUT
ONLY_THE_BROKERS_ID = {"sessions": 1, "clock": 1, "counts": 14}  # counts: a row for each kind


@dataclass
class Outcome:
    counts: dict[str, dict[str, int]]  # by site
    gauges: list[Gauge]


def _bridge(site: Site, port: int, **fields: Any) -> None:
    rule = {"filter": "stream/+", "qos": 2}
    site.api.post("bridges", {"name": BRIDGE, "address": f"{site.host}:{port}", **fields,
                              "rules": [{**rule, "direction": "out", "remotePrefix": "pushed/"},
                                        {**rule, "direction": "in", "localPrefix": "pulled/"}]})
    wait_until(lambda: site.api.get(f"bridges/{BRIDGE}")["state"] == "connected", "the bridge")


def _cast(steady: Site, crashing: Site, stack: ExitStack) -> list[Role]:
    _bridge(steady, crashing.tls_port, tls=True, ca=crashing.cert_path.read_text())
    _bridge(crashing, steady.port, protocolVersion=4, clientId="old")  # which keeps it at 3.1.1
    sources = {site: streams.ordered_sources(site) for site in (steady, crashing)}
    roles: list[Role] = [Killer(crashing, "killer")]
    for site, other in ((steady, crashing), (crashing, steady)):
        roles += [*streams.players(site, sources[site], sources[other]), Visitor(site, "visitor"),
                  Sleepers(site, "sleeper"), Administrator(site, "operator"),
                  sinks.Warehouse(site, stack.enter_context(sinks.Service(site)), sources[site]),
                  sinks.copies_reader(site, sources[site])]
    return roles


class Course:
    """tell is called after each round of measurements, with the seconds so far."""

    def __init__(self, plan: Plan,
                 tell: Callable[[float, list[Gauge]], None] = lambda *_: None) -> None:
        self._plan = plan
        self._tell = tell
        self._nodes: Optional[Nodes] = None

    def run(self) -> Outcome:
        """Raises Fault, or what the harness raises for a daemon that crashes or is reported."""
        with ExitStack() as stack:
            steady = Site("steady", self._plan)
            use_io_threads(steady)
            self._sites = [stack.enter_context(steady),
                           stack.enter_context(Site("crashing", self._plan))]
            if self._plan.judges_flatness:
                fill_bridged_ids(steady)
            self._gauges = site_gauges(*self._sites)
            if self._plan.cluster:
                self._nodes = stack.enter_context(Nodes(self._plan))
                self._gauges += cluster_gauges(self._nodes)
            with Crew(_cast(*self._sites, stack)) as self._crew:
                self._load()
                self._crew.finish()
            for site in self._sites:
                for path in (f"bridges/{BRIDGE}", *(f"sinks/{name}" for name in sinks.SINKS)):
                    site.api.delete(path)
            for site in self._sites:
                empty(site)
            counts = {site.name: dict(site.counts) for site in self._sites}
            if self._nodes:
                counts["cluster"] = self._nodes.finish()
        return Outcome(counts, self._gauges)

    def _load(self) -> None:
        self._started = time.monotonic()
        if self._plan.judges_flatness:
            self._watch_until(FILL_EVENT_LOG_AT_S)
            steady = self._sites[0]
            with steady.outage("adminsrv"):
                steady.stop("adminsrv")
                fill_event_log(steady.data_dir / "admin.db")
        self._watch_until(self._plan.duration_s)
        try:
            wait_until(lambda: not self._not_yet_done(), timeout=OVERDUE_S)
        except TimeoutError:
            raise Fault(f"never happened: {self._not_yet_done()}") from None

    def _not_yet_done(self) -> list[str]:
        self._crew.check()
        return [what for site in self._sites for what in site.not_yet_done()]

    def _watch_until(self, end_s: float) -> None:
        while (now_s := time.monotonic() - self._started) < end_s:
            self._crew.check()
            if self._nodes:
                self._nodes.check()
            for site in self._sites:
                if overdue := site.ledger.owed(OVERDUE_S):
                    raise Fault(f"{site.name}: never arrived: {overdue[:10]}")
            for gauge in self._gauges:
                gauge.sample(now_s)
            self._tell(now_s, self._gauges)
            time.sleep(SAMPLE_S)


def _erase_all(site: Site) -> dict[str, Any]:
    """Returns the figures that are not yet 0."""
    for client in site.api.items("clients"):
        site.api.request("DELETE", f"clients/{quote(client['clientId'], safe='')}", session=True)
    site.api.delete("retained", filter="#")
    stats = site.stats()
    figures = {**stats["queued"], **{key: stats[key] for key in (
        "subscriptions", "retained", "retainedBytes", "delayed")}}
    return {key: value for key, value in figures.items() if value}


def empty(site: Site) -> None:
    """Once its users' things are erased, a broker must hold nothing: not one row has leaked."""
    try:
        wait_until(lambda: not _erase_all(site))
    except TimeoutError:
        raise Fault(f"{site.name} still counts {_erase_all(site)}") from None
    site.api.delete("usage/losses")
    site.stop()
    if (left := rows_left(site.data_dir / "broker.db")) != ONLY_THE_BROKERS_ID:
        raise Fault(f"{site.name}: rows are left in broker.db: {left}")
