"""One run: the traffic starts, the faults strike one after another, and all comes to rest."""

import itertools
import math
import random
import time
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Callable, Iterator, Optional, Sequence

from harness import wait_until

from . import checker
from .history import NEVER
from .kinds import KINDS
from .machines import Machine, Site
from .roles import cast
from .traffic import NODES, Traffic
from .witness import Witness

RESTART = "restart"
RECOVERY_LIMIT_S = 120
# A long fault outlasts the time after which a node is declared dead, and often that after which it
# closes its own clients.
SHORT_S, LONG_S = (0.1, 4.0), (13.0, 26.0)


@dataclass
class Plan:
    seed: int = 1
    faults: int = 35
    kinds: Sequence[str] = tuple(KINDS)
    long_share: float = 0.6
    namespaces: bool = True
    logs: Optional[Path] = None  # where the processes' logs are kept

    @property
    def rolling(self) -> bool:
        return RESTART in self.kinds

    @property
    def will_grace_s(self) -> int:
        """The default where clients must return within it."""
        return 30 if self.rolling else 2


@dataclass
class Fault:
    kind: str
    victims: list[int]
    struck_at: float
    healed_at: float = NEVER
    recovered_at: float = NEVER
    pause_s: Optional[float] = None  # the longest that another node acknowledged nothing
    qos0_pause_s: Optional[float] = None  # the same for QoS 0 between two other nodes


@dataclass
class Outcome:
    seed: int
    faults: list[Fault] = field(default_factory=list)
    violations: list[str] = field(default_factory=list)
    nats_losses: list[str] = field(default_factory=list)
    nats_restarts: list[str] = field(default_factory=list)
    counts: dict[str, int] = field(default_factory=dict)


def clock(moment: float) -> str:
    """As the logs show it."""
    return time.strftime("%H:%M:%S", time.gmtime(time.time() - time.monotonic() + moment))


def longest_gap(times: Sequence[float], start: float, end: float) -> float:
    marks = [start, *(at for at in times if start < at < end), end]
    return max(later - earlier for earlier, later in itertools.pairwise(marks))


class Course:
    def __init__(self, plan: Plan, report: Callable[[Fault], None] = lambda fault: None) -> None:
        self._plan = plan
        self._report = report
        self._dice = random.Random(plan.seed)
        self._outcome = Outcome(plan.seed)
        self._site = Site({"willGraceSeconds": plan.will_grace_s}, plan.namespaces)
        self._witness = Witness(self._site)
        self._traffic = Traffic(self._site.open_socket, plan.seed, restless=not plan.rolling)
        self._probes = cast(self._traffic)

    def run(self) -> Outcome:
        outcome = self._outcome
        try:
            with self._noting_failure():
                self._site.start()
                with self._traffic:
                    self._play()
            self._judge()
        finally:
            if self._plan.logs:
                self._site.save_logs(self._plan.logs / f"seed-{self._plan.seed}")
            with self._noting_failure():
                self._site.close()
        return outcome

    @contextmanager
    def _noting_failure(self) -> Iterator[None]:
        try:
            yield
        except (AssertionError, KeyboardInterrupt, RuntimeError, TimeoutError) as error:
            self._outcome.violations.append(
                f"stopped {self._when(time.monotonic())}: {str(error) or 'interrupted'}")

    def _play(self) -> None:
        traffic = self._traffic
        self._wait(lambda: all(role.ready() for role in traffic.roles), "the subscriptions")
        traffic.begun = True
        self._recover(time.monotonic())
        for number, name in enumerate(itertools.islice(self._schedule(), self._plan.faults)):
            self._pass(self._dice.uniform(0.5, 2))
            fault = (self._restart(self._site.machines[number % len(NODES)]) if name == RESTART
                     else self._strike(name))
            self._recover(fault.healed_at)
            self._measure(fault)
            self._report(fault)
            self._outcome.nats_losses += [f"{self._when(fault.struck_at)}: {loss}"
                                          for loss in self._witness.losses()]
        if self._plan.rolling:
            self._pass(self._plan.will_grace_s + 5)
        traffic.ending = True
        self._wait(lambda: all(role.done() for role in traffic.roles), "the exchanges to end")
        self._wait(self._all_arrived, "all messages and wills", timeout=60)

    def _schedule(self) -> Iterator[str]:
        """Every kind comes once before any comes again."""
        while True:
            yield from self._dice.sample(self._plan.kinds, len(self._plan.kinds))

    def _line_up(self) -> list[Machine]:
        """The first are struck."""
        machines = self._dice.sample(self._site.machines, len(NODES))
        if self._dice.random() < 0.5:
            leader = self._site.log_leader()
            machines.sort(key=lambda machine: machine is not leader)
        return machines

    def _strike(self, name: str) -> Fault:
        kind, dice, site = KINDS[name], self._dice, self._site
        machines = self._line_up()
        victims, others = machines[:kind.victims], machines[kind.victims:]
        lasts_long = dice.random() < self._plan.long_share

        self._traffic.rushing = True
        time.sleep(dice.uniform(0.2, 0.3))
        self._witness.look(now=True)
        fault = self._note(name, victims)
        kind.strike(site, victims)
        time.sleep(0.05)
        self._traffic.rushing = False

        self._pass(dice.uniform(*(LONG_S if lasts_long else SHORT_S)))
        if lasts_long and len(victims) == 1:
            self._wait(lambda: self._serve(others, fault.struck_at + 1),
                       "the other two to acknowledge")
        kind.finish(victims[0])
        site.heal()
        fault.healed_at = time.monotonic()
        return fault

    def _restart(self, machine: Machine) -> Fault:
        """As docs/guides/cluster.md upgrades a machine."""
        fault = self._note(RESTART, [machine])
        drained = machine.node.ctl("cluster", "drain", "--notice", 0)
        assert drained.returncode == 0, drained.stderr
        machine.node.stop()
        machine.server.stop()
        self._pass(self._dice.uniform(*SHORT_S))
        machine.boot()
        fault.healed_at = time.monotonic()
        return fault

    def _note(self, kind: str, victims: Sequence[Machine]) -> Fault:
        self._outcome.faults.append(Fault(kind, [each.number for each in victims],
                                          time.monotonic()))
        return self._outcome.faults[-1]

    def _serve(self, machines: Sequence[Machine], since: float) -> bool:
        return all(self._probes[machine.number].served_since(since) for machine in machines)

    def _recover(self, since: float) -> None:
        """The next fault may wipe a disk, so the other copies must be whole."""
        self._wait(lambda: self._serve(self._site.machines, since), "all nodes to acknowledge")
        try:
            self._wait_current()
        except TimeoutError:
            self._restart_stale_servers()
            self._wait_current()

    def _wait_current(self) -> None:
        self._wait(lambda: not self._site.stale_machines(), "all NATS servers to be current")

    def _restart_stale_servers(self) -> None:
        """NATS at times leaves a server without its copy, and the guide says to restart that."""
        for machine in self._site.stale_machines():
            self._outcome.nats_restarts.append(f"{self._when(time.monotonic())}: "
                                               f"{machine.server.name} did not catch up")
            machine.server.stop()
        self._site.heal()

    def _measure(self, fault: Fault) -> None:
        history, end = self._traffic.history, time.monotonic()
        fault.recovered_at = end
        others = [node for node in NODES if node not in fault.victims]
        if len(others) == 2:
            fault.pause_s = max(longest_gap(history.acknowledgements[node], fault.struck_at, end)
                                for node in others)
            fault.qos0_pause_s = max(longest_gap(history.crossings[pair], fault.struck_at, end)
                                     for pair in itertools.permutations(others))

    def _all_arrived(self) -> bool:
        with self._traffic.lock:
            return not checker.outstanding(self._traffic.history)

    def _wait(self, condition: Callable[[], bool], what: str,
              timeout: float = RECOVERY_LIMIT_S) -> None:
        def watchful() -> bool:
            self._traffic.check()
            self._site.supervise()
            self._witness.look()
            return condition()

        wait_until(watchful, what, timeout)

    def _pass(self, seconds: float) -> None:
        end = time.monotonic() + seconds
        self._wait(lambda: time.monotonic() > end, "time to pass", math.inf)

    def _when(self, moment: float) -> str:
        """A fault answers for its rush too."""
        before = [fault for fault in self._outcome.faults if fault.struck_at < moment + 0.5]
        return f"at {clock(moment)}, " + (f"in fault {len(before)} ({before[-1].kind} of "
                                          f"{before[-1].victims})" if before else "before any")

    def _judge(self) -> None:
        """A run that was cut short has had no time to deliver everything."""
        history, outcome = self._traffic.history, self._outcome
        excused = set() if self._traffic.ending else set(checker.outstanding(history))
        outcome.violations += [f"{each.kind} {self._when(each.at)}: {each.text}"
                               for each in checker.violations(history) if each not in excused]
        outcome.counts = {
            "Messages acknowledged": sum(at != NEVER for stream in history.streams.values()
                                         for at in stream),
            "Deliveries": sum(len(received) for audience in history.audiences.values()
                              for received in audience.members.values()),
            "Sessions resumed": sum(tenure.resumed for tenures in history.sessions.values()
                                    for tenure in tenures),
            "Contested connections": sum(map(len, history.rivals.values())),
            "Readings of retained values": len(history.readings),
            "Wills published": len(history.wills),
            "Entries of the log read again": self._witness.checked,
        }
