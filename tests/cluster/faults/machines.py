"""Three machines, each with a node and its NATS server."""

import os
import shutil
import signal
import socket
from contextlib import ExitStack, nullcontext
from pathlib import Path
from typing import Any, ContextManager, Optional

from harness import DAEMONS, open_socket
from harness.broker import Json
from harness.cluster import EXIT_RELOAD, Cluster, Node
from harness.nats import Nats, NatsServer

from .network import Network
from .traffic import NODES

# Small, so that the log is trimmed every few faults, and nodes return from snapshots.
SNAPSHOT_BYTES = 1 << 20


class Machine:
    def __init__(self, number: int, node: Node, network: Optional[Network]) -> None:
        self.number = number
        self.node = node
        self.server = node.server
        self.server.entered = self.entered
        self._network = network
        self._paused: list[int] = []

    def entered(self) -> ContextManager[None]:
        return self._network.hosts[self.number].entered() if self._network else nullcontext()

    def kill_node(self) -> None:
        self.revive()
        self.node.kill()

    def kill(self) -> None:
        self.server.kill()
        self.kill_node()

    def pause(self, node: bool, server: bool) -> None:
        self._paused = [self.node.pid()] * node + [self.server.process.pid] * server
        for pid in self._paused:
            os.kill(pid, signal.SIGSTOP)

    def resume(self) -> None:
        while self._paused:
            os.kill(self._paused.pop(), signal.SIGCONT)

    def boot(self) -> None:
        """Starts whatever is down, all at once."""
        with self.entered():
            if not self.server.process:
                self.server.spawn()
            self.node.launch()

    def revive(self) -> bool:
        """As a service manager would, restarts a brokerd that has ended to load a snapshot."""
        with self.entered():
            revived = self.node.revive()
        for process in filter(None, (self.server.process, *self.node.processes.values())):
            if not process.running and process.wait() != EXIT_RELOAD:
                raise RuntimeError(f"{process.name} on machine {self.number} ended with status "
                                   f"{process.wait()}:\n{process.log()[-2000:]}")
        return revived


class Site:
    """Without namespaces, which need root, the machines share the loopback and cannot be parted."""

    def __init__(self, settings: Json, namespaces: bool) -> None:
        self.network = Network(len(NODES)) if namespaces else None
        self._stack = ExitStack()
        self.nats = Nats([NatsServer(f"nats{number}",
                                     route_host=Network.address(number) if namespaces else None)
                          for number in NODES])
        self._stack.callback(self.nats.close)
        self.cluster = Cluster(self.nats, anonymous=True, settings=settings, programs=DAEMONS,
                               config={"cluster": {"snapshotBytes": SNAPSHOT_BYTES}})
        self._stack.callback(self.cluster.close)
        self.machines = [Machine(number, node, self.network)
                         for number, node in zip(NODES, self.cluster)]
        self.reloads = 0

    def start(self) -> None:
        self.nats.start()
        for machine in self.machines:
            with machine.entered():
                machine.node.start()

    def close(self) -> None:
        for machine in self.machines:
            machine.resume()
        with self.machines[0].entered():
            self._stack.close()

    def save_logs(self, directory: Path) -> None:
        directory.mkdir(parents=True, exist_ok=True)
        for machine in self.machines:
            for path in (*machine.node.dir.glob("*.log"), *machine.server.dir.glob("*.log")):
                shutil.copy(path, directory / f"{machine.number}-{path.name}")

    def open_socket(self, number: int) -> socket.socket:
        machine = self.machines[number - 1]
        with machine.entered():
            return open_socket(machine.node.port)

    def isolate(self, victim: Machine, sends: bool = False) -> None:
        for other in self.machines:
            if other is not victim:
                self.network.cut(other.number, victim.number)
                if not sends:
                    self.network.cut(victim.number, other.number)

    def heal(self) -> None:
        if self.network:
            self.network.mend()
        for machine in self.machines:
            machine.resume()
            machine.boot()

    def supervise(self) -> None:
        self.reloads += sum(machine.revive() for machine in self.machines)

    def ask_nats(self, operation: str, body: Any = None, timeout: float = 1) -> Any:
        """The first answer of a server that has a leader, or None."""
        for machine in self.machines:
            with machine.entered():
                reply = machine.server.request(f"$JS.API.{operation}", body, timeout)
            if reply and reply.get("error", {}).get("code") != 503:
                return reply
        return None

    def stale_machines(self) -> list[Machine]:
        """Those whose NATS server is not known to have all of both streams."""
        current = {machine.server.name for machine in self.machines}
        for stream in (self.cluster.log_stream, self.cluster.snapshot_stream):
            group = (self.ask_nats(f"STREAM.INFO.{stream}") or {}).get("cluster", {})
            current &= {group.get("leader"), *(peer["name"] for peer in group.get("replicas", ())
                                               if peer["current"] and "leader" in group)}
        return [machine for machine in self.machines if machine.server.name not in current]

    def log_leader(self) -> Optional[Machine]:
        info = self.ask_nats(f"STREAM.INFO.{self.cluster.log_stream}") or {}
        return next((machine for machine in self.machines
                     if machine.server.name == info.get("cluster", {}).get("leader")), None)
