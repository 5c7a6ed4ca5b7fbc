"""What all users of a site share: each repeats one step on a thread of its own."""

import http.client
import ssl
from typing import Any, Callable, Optional

from harness import DAEMONS, V5, V31, V311, Client, Refused, RestError, Transport
from harness.ways import WAYS

from .plan import rounds
from .site import Site

VERSIONS = {V31: "3.1", V311: "3.1.1", V5: "5.0"}


def is_outage(error: Exception) -> bool:
    """Whether a daemon that is down explains it. It explains no silence and no refusal."""
    if isinstance(error, RestError):
        return error.reply.status == 503
    return not isinstance(error, Refused) and isinstance(
        error, (ConnectionError, FileNotFoundError, ssl.SSLError, http.client.HTTPException))


class Role:
    PAUSE_S = 0.2

    def __init__(self, site: Site, name: str) -> None:
        self.site = site
        self.name = name
        self.dice = site.plan.dice(site.name, name)
        self._ways = rounds(self.dice, WAYS)
        self._mark: dict[str, int] = {}

    def pause_s(self) -> float:
        return self.dice.uniform(0.5, 1.5) * self.PAUSE_S / self.site.plan.pace

    def step(self) -> None:
        raise NotImplementedError

    def wind_down(self) -> None:
        """Takes the place of step() at the end, and starts nothing new."""

    def awaited(self) -> Optional[str]:
        """What it must still be sent."""

    def conclude(self) -> None:
        """After the last step, with nothing awaited."""

    def recover(self) -> None:
        """After a step that an outage cut short."""

    def attempt(self, step: Callable[[], None]) -> None:
        """An error passes only if a daemon that the role relied on was down meanwhile."""
        try:
            step()
        except Exception as error:
            if not (is_outage(error) and self.was_cut_off()):
                raise
            self.recover()

    def rely_on(self, *daemons: str) -> None:
        """From now on, and on no others."""
        self._mark = self.site.mark(daemons)

    def was_cut_off(self) -> bool:
        return self.site.was_down_since(self._mark)

    def dial(self) -> Transport:
        """By the next way in turn."""
        way = next(self._ways)
        if way.startswith("web."):
            self._mark = {**self.site.mark(DAEMONS), **self._mark}
        transport = self.site.transport(way, self.site.context)
        self.site.count(f"connections by {way}")
        return transport

    def enter(self, client_id: str, version: Optional[int] = None, **options: Any) -> Client:
        version = version or self.dice.choice(list(VERSIONS))
        client = self.site.connect(client_id, version=version, transport=self.dial(), **options)
        self.site.count(f"logins in {VERSIONS[version]}")
        return client


class Errands(Role):
    """Each step is one of the methods that errands() names, and needs nothing of the last."""

    NEEDS: tuple[str, ...] = ("brokerd",)

    def __init__(self, site: Site, name: str) -> None:
        super().__init__(site, name)
        self._serial = 0
        self._errands = rounds(self.dice, self.errands())
        for errand in self.errands():
            site.count(self._label(errand), 0)

    def errands(self) -> list[Callable[[], None]]:
        raise NotImplementedError

    @staticmethod
    def _label(errand: Callable[[], None]) -> str:
        return errand.__name__.replace("_", " ")

    def has_done_all(self) -> bool:
        return all(self.site.counts[self._label(errand)] for errand in self.errands())

    def fresh_number(self) -> int:
        self._serial += 1
        return self._serial

    def fresh_name(self) -> str:
        """Never used twice, so that whatever is kept for each name shows as growth."""
        return f"{self.name}-{self.fresh_number():08}"

    def step(self) -> None:
        errand = next(self._errands)
        self.rely_on(*self.NEEDS)
        errand()
        self.site.count(self._label(errand))
