"""A disk whose syncs are counted, and take a chosen time. Make it before broker.start()."""

import subprocess
from contextlib import contextmanager
from pathlib import Path
from typing import Iterator

from .broker import Broker


class SlowSync:
    def __init__(self, broker: Broker, delay_ms: int) -> None:
        library = broker.dir / "slow_sync.so"
        subprocess.run(["cc", "-shared", "-fPIC", "-o", library, Path(__file__).with_suffix(".c")],
                       check=True)
        self._log = broker.dir / "syncs"
        self._log.touch()
        self._hold = broker.dir / "hold"
        broker.env.update(LD_PRELOAD=str(library), ASAN_OPTIONS="verify_asan_link_order=0",
                          ELX_SYNC_LOG=str(self._log), ELX_SYNC_MS=str(delay_ms),
                          ELX_SYNC_HOLD=str(self._hold))

    def syncs(self) -> int:
        """So far, by all of the broker's programs."""
        return self._log.stat().st_size

    @contextmanager
    def holding(self) -> Iterator[None]:
        """A sync of broker.db does not end meanwhile, so nothing later is written to it."""
        self._hold.touch()
        try:
            yield
        finally:
            self._hold.unlink()
