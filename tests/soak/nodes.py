"""A cluster of three in the traffic of tests/cluster/faults, and held to the same checks.

Only the third machine is struck, so that the processes of the other two can be measured.
"""

import itertools
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Callable, Iterator

from cluster.faults import course as faults
from cluster.faults.history import Delivery
from cluster.faults.kinds import KINDS
from cluster.faults.machines import Machine
from harness import ROOT

from .crew import Fault
from .databases import fill_event_log
from .plan import FILL_EVENT_LOG_AT_S, Plan
from .sinks import Service
from .site import WINDOW_BYTES, messages_on_disk, use_io_threads

BACKLOG_MESSAGES, BACKLOG_PADDING = 100, 1000
BACKLOG_PAUSE_S = 2
LOGS = ROOT / "build/soak-logs"


class Nodes(faults.Course):
    """Runs on a thread of its own, from entry until finish()."""

    def __init__(self, plan: Plan) -> None:
        kinds = [name for name, kind in KINDS.items() if kind.victims == 1 and not kind.parts]
        super().__init__(faults.Plan(plan.seed, sys.maxsize, kinds, namespaces=False, logs=LOGS))
        self.cluster = self._site.cluster
        self.steady = self.cluster[:2]
        use_io_threads(self.steady[1])
        self.streams: dict[str, dict[str, int]] = {}  # the latest state of each, as NATS has it
        self._soak = plan
        self._counts = dict.fromkeys(["faults", "messages read back from disk", "trims of the log",
                                      "delivered to a sink's web service", "users replaced"], 0)
        self._serial = itertools.count()
        self._running, self._ending, self._abandoned = (threading.Event() for _ in range(3))
        self._pool = ThreadPoolExecutor(1)

    def __enter__(self) -> "Nodes":
        self._result = self._pool.submit(self.run)
        try:
            while not self._running.wait(0.1):
                self.check()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self._abandoned.set()
        self._pool.shutdown()

    def check(self) -> None:
        if self._result.done():
            outcome = self._result.result()
            if wrong := [*outcome.violations, *outcome.nats_losses]:
                raise Fault(f"cluster: {wrong[:10]}")

    def finish(self) -> dict[str, int]:
        """Goes on until all has happened once, and all has arrived. Returns the counts."""
        self._ending.set()
        counts = self._result.result().counts
        self.check()
        return {**self._counts, **{name.lower(): count for name, count in counts.items()}}

    def _play(self) -> None:
        self.steady[0].set(queueWindowBytes=WINDOW_BYTES)
        with Service(self.steady[0]) as self._service:
            super()._play()

    def _schedule(self) -> Iterator[str]:
        """Each fault meets a queue that is on disk."""
        self._look_at_nats()
        self._running.set()
        if self._soak.judges_flatness:
            self._rest(FILL_EVENT_LOG_AT_S)
            self._fill_event_logs()
        for kind in super()._schedule():
            name = self._leave_backlog()
            yield kind
            self._counts["faults"] += 1
            self._read_backlog(name, self._site.machines[-1])
            self._rest(self._dice.uniform(1, 3) * self._soak.cycle_s)
            if self._ending.is_set():
                break
        self._wait(lambda: all(self._counts.values()) or self._keep_busy(),
                   f"all of {self._counts} to happen")

    def _line_up(self) -> list[Machine]:
        return self._site.machines[::-1]

    def _wait(self, condition: Callable[[], bool], what: str,
              timeout: float = faults.RECOVERY_LIMIT_S) -> None:
        def watchful() -> bool:
            if self._abandoned.is_set():
                raise RuntimeError("abandoned")
            self._collect_rows()
            return condition()

        super()._wait(watchful, what, timeout)

    def _rest(self, seconds: float) -> None:
        end = time.monotonic() + seconds
        while time.monotonic() < end and not self._ending.is_set():
            self._keep_busy()

    def _keep_busy(self) -> None:
        name = self._leave_backlog()
        self._replace_user()
        self._pass(BACKLOG_PAUSE_S / self._soak.pace)
        self._read_backlog(name, self._dice.choice(self._site.machines))
        self._look_at_nats()

    def _collect_rows(self) -> None:
        rows = [Delivery(*row, 1, time.monotonic()) for row in self._service.new_rows()]
        with self._traffic.lock:
            self._traffic.history.audiences["the sink"].members["the sink"] += rows
        self._counts["delivered to a sink's web service"] += len(rows)

    def _leave_backlog(self) -> str:
        name, (writer, reader) = f"absent{next(self._serial)}", self._dice.sample(self.steady, 2)
        client = reader.connect(name, persistent=True)
        client.subscribe(name, 1)
        client.disconnect()
        assert not any(writer.connect().publish_all(
            (name, f"{number:{BACKLOG_PADDING}}") for number in range(BACKLOG_MESSAGES)))
        return name

    def _read_backlog(self, name: str, machine: Machine) -> None:
        self._counts["messages read back from disk"] += messages_on_disk(machine.node, name)
        client = machine.node.connect(name, persistent=True)
        numbers = [int(message.payload) for message in client.messages(BACKLOG_MESSAGES)]
        assert numbers == list(range(BACKLOG_MESSAGES)), f"{name} got {numbers}"
        client.disconnect(session_expiry=0)
        self.cluster.close_clients()

    def _replace_user(self) -> None:
        one, other = self._dice.sample(self.steady, 2)
        user = one.add_user()
        client = other.connect(user=user)
        one.api.delete(f"users/{user.username}")
        client.expect_closed()
        self._counts["users replaced"] += 1

    def _fill_event_logs(self) -> None:
        for node in self.steady:
            node.stop("adminsrv")
            fill_event_log(node.data_dir / "admin.db")
            node.start("adminsrv")

    def _look_at_nats(self) -> None:
        before = self.streams.get("log")
        self.streams = {
            name: self.cluster.nats.api(f"STREAM.INFO.{self.cluster.name}_{name}")["state"]
            for name in ("log", "snapshots")}
        if before and self.streams["log"]["first_seq"] > before["first_seq"]:
            self._counts["trims of the log"] += 1
