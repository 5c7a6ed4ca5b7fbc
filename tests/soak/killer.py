"""SIGKILL for either daemon of a site, or for both."""

import time
from typing import Callable

from .role import Errands


class Killer(Errands):
    NEEDS = ()
    _started_s = 0.0

    def errands(self) -> list[Callable[[], None]]:
        return [self.kills_of_brokerd, self.kills_of_adminsrv, self.kills_of_both]

    def step(self) -> None:
        """A run goes on until all has been done once. Kills in that time would only delay it."""
        self._started_s = self._started_s or time.monotonic()
        overtime = time.monotonic() - self._started_s > self.site.plan.duration_s
        if not (overtime and self.has_done_all()):
            super().step()

    def pause_s(self) -> float:
        return self.dice.uniform(0.5, 1.5) * self.site.plan.cycle_s

    def _kill(self, *daemons: str) -> None:
        with self.site.outage(*daemons):
            self.site.kill(*daemons)
            time.sleep(self.dice.uniform(0, self.site.plan.cycle_s / 10))

    def kills_of_brokerd(self) -> None:
        self._kill("brokerd")

    def kills_of_adminsrv(self) -> None:
        self._kill("adminsrv")

    def kills_of_both(self) -> None:
        self._kill("brokerd", "adminsrv")
