"""The figures that must stay flat, and how much each may rise."""

import os
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Callable

from harness import DAEMONS, resident_bytes

from .flatness import Sample, Trend
from .site import Site

MIB = 1 << 20


@dataclass
class Gauge:
    name: str
    read: Callable[[], float]
    allowed_rise: float
    samples: list[Sample] = field(default_factory=list)
    troughs: bool = True  # whether they count, beside the crests

    def rise(self, duration_s: float) -> float:
        return Trend.of(self.samples, duration_s).rise(self.troughs)

    def is_flat(self, duration_s: float) -> bool:
        return self.rise(duration_s) <= self.allowed_rise


def _memory_mib(site: Site, daemon: str) -> float:
    return resident_bytes(site.pid(daemon)) / MIB


def _entries(site: Site, daemon: str, directory: str) -> int:
    return len(os.listdir(f"/proc/{site.pid(daemon)}/{directory}"))


def _database_mib(site: Site, name: str) -> float:
    size = 0
    for path in (site.data_dir / name, site.data_dir / f"{name}-wal"):
        with suppress(FileNotFoundError):
            size += path.stat().st_size
    return size / MIB


def gauges(steady: Site, crashing: Site) -> list[Gauge]:
    """Processes are measured where they are never killed. Files outlive a kill."""
    return [
        # It gives pages back whenever the load pauses, so its troughs measure the load.
        Gauge("brokerd memory, MiB", partial(_memory_mib, steady, "brokerd"), 2, troughs=False),
        Gauge("adminsrv memory, MiB", partial(_memory_mib, steady, "adminsrv"), 0.5),
        *(Gauge(f"{daemon} descriptors", partial(_entries, steady, daemon, "fd"), 6)
          for daemon in DAEMONS),
        *(Gauge(f"{daemon} threads", partial(_entries, steady, daemon, "task"), 2)
          for daemon in DAEMONS),
        Gauge("broker.db and WAL, MiB", partial(_database_mib, steady, "broker.db"), 2),
        Gauge("the same under kills, MiB", partial(_database_mib, crashing, "broker.db"), 2),
        # Real events pack the indexes less tightly than the copies whose place they take.
        Gauge("admin.db and WAL, MiB", partial(_database_mib, steady, "admin.db"), 1),
    ]
