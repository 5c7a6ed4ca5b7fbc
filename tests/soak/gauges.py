"""The figures that must stay flat, and how much each may rise."""

import os
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Callable

from harness import DAEMONS, Broker, resident_bytes

from .flatness import Sample, Trend
from .nodes import Nodes
from .site import Site

MIB = 1 << 20


@dataclass
class Gauge:
    name: str
    read: Callable[[], float]
    allowed_rise: float
    samples: list[Sample] = field(default_factory=list)
    troughs: bool = True  # whether they count, beside the crests

    def sample(self, now_s: float) -> None:
        """A daemon that is down has no figure. Too few of them fail the verdict."""
        with suppress(FileNotFoundError, ProcessLookupError):
            self.samples.append((now_s, self.read()))

    def rise(self, duration_s: float) -> float:
        return Trend.of(self.samples, duration_s).rise(self.troughs)

    def is_flat(self, duration_s: float) -> bool:
        return self.rise(duration_s) <= self.allowed_rise


def _memory_mib(broker: Broker, daemon: str) -> float:
    return resident_bytes(broker.pid(daemon)) / MIB


def _entries(broker: Broker, daemon: str, directory: str) -> int:
    return len(os.listdir(f"/proc/{broker.pid(daemon)}/{directory}"))


def _database_mib(broker: Broker, name: str) -> float:
    size = 0
    for path in (broker.data_dir / name, broker.data_dir / f"{name}-wal"):
        with suppress(FileNotFoundError):
            size += path.stat().st_size
    return size / MIB


def _stream(nodes: Nodes, name: str, figure: str, unit: int = 1) -> float:
    return nodes.streams[name][figure] / unit


def _broker_gauges(name: str, broker: Broker, descriptors: int) -> list[Gauge]:
    """For one that is never killed."""
    return [
        # It gives pages back whenever the load pauses, so its troughs measure the load.
        Gauge(f"{name}: brokerd memory, MiB", partial(_memory_mib, broker, "brokerd"), 2,
              troughs=False),
        Gauge(f"{name}: adminsrv memory, MiB", partial(_memory_mib, broker, "adminsrv"), 0.5),
        *(Gauge(f"{name}: {daemon} descriptors", partial(_entries, broker, daemon, "fd"),
                descriptors)
          for daemon in DAEMONS),
        *(Gauge(f"{name}: {daemon} threads", partial(_entries, broker, daemon, "task"), 2)
          for daemon in DAEMONS),
        # A node's load pauses at each fault, and its WAL then shrinks.
        Gauge(f"{name}: broker.db and WAL, MiB", partial(_database_mib, broker, "broker.db"), 2,
              troughs=isinstance(broker, Site)),
        # Real events pack the indexes less tightly than the copies whose place they take.
        _database_gauge(name, broker, "admin.db", 1),
    ]


def _database_gauge(name: str, broker: Broker, file: str, allowed_rise: float = 2) -> Gauge:
    return Gauge(f"{name}: {file} and WAL, MiB", partial(_database_mib, broker, file), allowed_rise)


def site_gauges(steady: Site, crashing: Site) -> list[Gauge]:
    """Files outlive a kill."""
    return [*_broker_gauges(steady.name, steady, 6),
            _database_gauge(steady.name, steady, "sinks.db"),
            _database_gauge(crashing.name, crashing, "broker.db")]


def cluster_gauges(nodes: Nodes) -> list[Gauge]:
    """Untrimmed, either stream would rise by 10 MiB or more."""
    return [
        # The clients of the machine that is struck come to these.
        *(gauge for node in nodes.steady for gauge in _broker_gauges(node.name, node, 15)),
        *(Gauge(f"NATS: {name}, MiB", partial(_stream, nodes, name, "bytes", MIB), 2)
          for name in ("log", "snapshots")),
        Gauge("NATS: consumers", partial(_stream, nodes, "log", "consumer_count"), 3),
    ]
