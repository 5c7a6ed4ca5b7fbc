"""Brokers that form a cluster on real NATS servers.

    with Nats() as nats, Cluster(nats, anonymous=True) as cluster:
        reader, writer = cluster[0].connect(), cluster[1].connect()

Each cluster has a name of its own, so many can share the servers.
"""

import os
import shutil
from contextlib import ExitStack
from typing import Any, Optional, Sequence

from .broker import LAUNCHER, Broker, Json, merged
from .nats import NATS_PASSWORD, NATS_USER, Nats, NatsServer
from .process import Process
from .service import Service

# brokerd ends with this when it must load a snapshot, for its supervisor to start it again.
EXIT_RELOAD = 75

_SERVES = "this node serves"


class Node(Broker):
    """Takes the options of Broker. One with settings or a state has data, and so must found."""

    def __init__(self, server: NatsServer, cluster: str, name: str, *,
                 config: Optional[Json] = None, **options: Any) -> None:
        keys = {"url": server.url, "name": cluster, "node": name,
                "credentials": f"{NATS_USER}:{NATS_PASSWORD}"}
        super().__init__(config=merged({"cluster": keys}, config or {}), **options)
        self.server, self.name = server, name
        self._log_start = 0

    def _broker_log(self) -> str:
        return self.log("brokerd") + self.log(LAUNCHER)

    def spawn(self, name: str, *flags: object) -> Process:
        if name in ("brokerd", LAUNCHER):
            self._log_start = len(self._broker_log())
        return super().spawn(name, *flags)

    def launch(self) -> None:
        """Starts those of its programs that are down, without waiting."""
        for name in self.programs:
            if name not in self.processes:
                self.spawn(name)

    def revive(self) -> bool:
        """Starts brokerd again if it has ended in order to load a snapshot."""
        process = self.processes.get("brokerd")
        if not process or process.running or process.wait() != EXIT_RELOAD:
            return False
        self.wait_exit("brokerd")
        self.spawn("brokerd")
        return True

    def wait_ready(self) -> None:
        """Until it has served since it was started."""
        while process := self.processes.get("brokerd") or self.processes.get(LAUNCHER):
            try:
                process.wait_for(lambda: _SERVES in self._broker_log()[self._log_start:],
                                 f"{self.name} to serve")
                break
            except RuntimeError:
                if not self.revive():
                    raise
        super().wait_ready()

    def wipe(self) -> None:
        """While it is down: as if it had a new disk."""
        assert not self.processes
        shutil.rmtree(self.data_dir)


class Cluster(Service, Sequence[Node]):
    """Nodes node1, node2 and so on, each on the NATS server of its number.

    The first founds the cluster, with settings, anonymous and state as Broker takes them. The other
    options of Broker go to every node.
    """

    def __init__(self, nats: Nats, size: int = 3, *, settings: Optional[Json] = None,
                 anonymous: bool = False, state: Optional[Json] = None, **options: Any) -> None:
        self.nats = nats
        self.name = f"test-{os.urandom(4).hex()}"
        self.log_stream, self.snapshot_stream = f"{self.name}_log", f"{self.name}_snapshots"
        self.nodes: list[Node] = []
        self._options = options
        self._founded = False
        self.add(settings=settings, anonymous=anonymous, state=state)
        for _ in range(size - 1):
            self.add()

    def __getitem__(self, index: Any) -> Any:
        return self.nodes[index]

    def __len__(self) -> int:
        return len(self.nodes)

    def add(self, name: Optional[str] = None, **options: Any) -> Node:
        """A further node, not started."""
        number = len(self.nodes)
        self.nodes.append(Node(self.nats[number % len(self.nats)], self.name,
                               name or f"node{number + 1}", **{**self._options, **options}))
        return self.nodes[-1]

    def start(self) -> None:
        """Those that are down. At the first start, the first node becomes the leader."""
        if not self._founded:
            self.nodes[0].launch()
            self.nodes[0].wait_ready()
            self._founded = True
        for node in self.nodes:
            node.launch()
        for node in self.nodes:
            node.wait_ready()

    def close_clients(self) -> None:
        for node in self.nodes:
            node.close_clients()

    def close(self) -> None:
        """Checks each node as Broker.close() does, and frees the servers of the streams."""
        with ExitStack() as stack:
            stack.callback(self._delete_streams)
            for node in self.nodes:
                stack.callback(node.close)
                for process in node.processes.values():
                    process.terminate()

    def _delete_streams(self) -> None:
        if all(server.process for server in self.nats):
            for stream in (self.log_stream, self.snapshot_stream):
                self.nats[0].request(f"$JS.API.STREAM.DELETE.{stream}", timeout=1)
