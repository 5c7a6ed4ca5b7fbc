"""Runs roles, each on a thread, and brings the first fault back to the caller."""

import threading
from typing import Optional

from harness import wait_until

from .role import Role

WIND_DOWN_PAUSE_S = 0.05


class Fault(Exception):
    pass


class Crew:
    def __init__(self, roles: list[Role]) -> None:
        self._roles = roles
        self._threads = [threading.Thread(target=self._play, args=[role]) for role in roles]
        self._busy = set(roles)
        self._winding_down = threading.Event()
        self._over = threading.Event()
        self._failed: Optional[tuple[Role, Exception]] = None

    def __enter__(self) -> "Crew":
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop()

    def _stop(self) -> None:
        self._over.set()
        self._winding_down.set()
        for thread in self._threads:
            thread.join()

    def _play(self, role: Role) -> None:
        try:
            while not self._winding_down.wait(role.pause_s()):
                role.attempt(role.step)
            self._busy.remove(role)
            while not self._over.wait(WIND_DOWN_PAUSE_S):
                role.attempt(role.wind_down)
        except Exception as error:
            self._failed = self._failed or (role, error)

    def check(self) -> None:
        if self._failed:
            role, error = self._failed
            raise Fault(f"{role.site.name}, {role.name}: {error!r}") from error

    def _awaited(self) -> list[str]:
        self.check()
        if self._busy:
            return ["the last steps"]
        sites = {role.site for role in self._roles}
        return [*(f"{role.site.name}, {role.name}: {awaited}" for role in self._roles
                  if (awaited := role.awaited())),
                *(f"{site.name}: {owed[:10]}" for site in sites if (owed := site.ledger.owed()))]

    def finish(self) -> None:
        """Stops the sending, and insists that all that was sent arrives."""
        self._winding_down.set()
        try:
            wait_until(lambda: not self._awaited())
        except TimeoutError:
            raise Fault(f"never arrived: {self._awaited()}") from None
        self._stop()
        self.check()
        for role in self._roles:
            role.conclude()
