"""A wall clock for the programs that a test can set wrong and correct, through libfaketime.

    clock = FakeClock(broker)     # before broker.start()
    clock.shift(-3 * DAY)         # also while it runs
"""

import time
from pathlib import Path

from .broker import Broker

DAY = 86400


class FakeClock:
    """Starts right. The monotonic clocks stay true, as they do when a real clock is stepped."""

    def __init__(self, broker: Broker) -> None:
        self._path = broker.dir / "faketime"
        self.shift(0)
        broker.env.update(
            LD_PRELOAD=str(next(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"))),
            ASAN_OPTIONS="verify_asan_link_order=0", FAKETIME_TIMESTAMP_FILE=str(self._path),
            FAKETIME_NO_CACHE="1", FAKETIME_DONT_FAKE_MONOTONIC="1", NO_FAKE_STAT="1",
            FAKETIME_FORCE_MONOTONIC_FIX="0")

    def shift(self, seconds: float) -> None:
        """Sets it so far ahead of the true time, or behind it if negative."""
        written = self._path.with_suffix(".new")
        written.write_text(f"{seconds:+.0f}\n")
        written.replace(self._path)

    def set(self, since_1970: float) -> None:
        self.shift(since_1970 - time.time())
