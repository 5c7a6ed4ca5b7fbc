"""The checker of messages whose order MQTT leaves open: shared, delayed, and wills."""

import threading
import time
from typing import Optional

Key = tuple[str, int]  # the source, and its number for the message


class Ledger:
    """Holds only what has yet to arrive, so a run may be of any length. For any thread."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._open: dict[Key, Optional[float]] = {}  # since when it is owed, or None

    def allow(self, key: Key) -> None:
        """It is about to be sent, and from now on may arrive."""
        with self._lock:
            self._open[key] = None

    def owe(self, key: Key) -> None:
        """It must arrive, unless it already has."""
        with self._lock:
            if key in self._open:
                self._open[key] = time.monotonic()

    def forbid(self, key: Key) -> None:
        with self._lock:
            assert key in self._open, f"{key} was withdrawn, but has arrived"
            del self._open[key]

    def deliver(self, key: Key, qos: int) -> None:
        with self._lock:
            assert key in self._open or qos == 1, f"{key} arrived twice, or though withdrawn"
            self._open.pop(key, None)

    def owed(self, longer_than_s: float = 0) -> list[Key]:
        with self._lock:
            before = time.monotonic() - longer_than_s
            return [key for key, since in self._open.items()
                    if since is not None and since <= before]
