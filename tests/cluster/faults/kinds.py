"""What can go wrong. Site.heal() undoes any of it."""

from typing import Callable, NamedTuple, Sequence

from .machines import Machine, Site


class Kind(NamedTuple):
    strike: Callable[[Site, Sequence[Machine]], None]
    victims: int = 1
    parts: bool = False  # it needs network namespaces
    finish: Callable[[Machine], None] = lambda victim: None  # just before the healing


def _each(act: Callable[[Machine], None]) -> Callable[[Site, Sequence[Machine]], None]:
    def strike(site: Site, victims: Sequence[Machine]) -> None:
        for victim in victims:
            act(victim)

    return strike


def _wipe(victim: Machine) -> None:
    victim.kill()
    victim.node.wipe()
    victim.server.wipe()


def _isolate(site: Site, victims: Sequence[Machine]) -> None:
    site.isolate(victims[0])


def _deafen(site: Site, victims: Sequence[Machine]) -> None:
    site.isolate(victims[0], sends=True)


def _cut_link(site: Site, victims: Sequence[Machine]) -> None:
    site.network.cut(victims[0].number, victims[1].number)
    site.network.cut(victims[1].number, victims[0].number)


KINDS = {
    "kill-node": Kind(_each(Machine.kill_node)),
    "kill-nats": Kind(_each(lambda victim: victim.server.kill())),
    "kill-machine": Kind(_each(Machine.kill)),
    "kill-two": Kind(_each(Machine.kill), victims=2),
    "kill-all": Kind(_each(Machine.kill), victims=3),
    "wipe": Kind(_each(_wipe)),
    "pause-node": Kind(_each(lambda victim: victim.pause(node=True, server=False))),
    "pause-nats": Kind(_each(lambda victim: victim.pause(node=False, server=True))),
    "pause-machine": Kind(_each(lambda victim: victim.pause(node=True, server=True))),
    "isolate": Kind(_isolate, parts=True),
    "isolate-then-kill": Kind(_isolate, parts=True, finish=Machine.kill),
    "deafen": Kind(_deafen, parts=True),
    "cut-link": Kind(_cut_link, victims=2, parts=True),
}
