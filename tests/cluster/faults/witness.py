"""Tells a loss inside NATS from one of the broker's, by asking NATS alone."""

import time

from .machines import Site

LOOK_EVERY_S = 1.0


class Witness:
    """Notes the last entry of the log now and then. Each must stay as it is until it is trimmed."""

    def __init__(self, site: Site) -> None:
        self._site = site
        self._stream = site.cluster.log_stream
        self._stamps: dict[int, str] = {}
        self._looked_at = 0.0
        self.checked = 0

    def look(self, now: bool = False) -> None:
        if now or time.monotonic() > self._looked_at + LOOK_EVERY_S:
            info = self._site.ask_nats(f"STREAM.INFO.{self._stream}", timeout=0.1) or {}
            if "leader" in info.get("cluster", {}) and info["state"]["messages"]:
                self._stamps.setdefault(info["state"]["last_seq"], info["state"]["last_ts"])
            self._looked_at = time.monotonic()

    def losses(self) -> list[str]:
        """For when all is well again. An entry that nobody answers for waits for the next time."""
        replies = {position: self._site.ask_nats(f"STREAM.MSG.GET.{self._stream}",
                                                 {"seq": position}) for position in self._stamps}
        info = self._site.ask_nats(f"STREAM.INFO.{self._stream}")
        if not info:
            return []
        found = []
        for position, reply in replies.items():
            stamp = self._stamps[position]
            if position < info.get("state", {}).get("first_seq", 0):
                del self._stamps[position]
            elif reply and reply.get("message", {}).get("time") != stamp:
                del self._stamps[position]
                now = reply["error"]["description"] if "error" in reply else "another is there"
                found.append(f"entry {position} of the log was stored at {stamp}, and now {now}")
            self.checked += bool(reply and "message" in reply)
        return found
