"""With ELX_CLUSTER=1, a test's broker is a cluster of three, and its clients take turns on them."""

import itertools
import os
import zlib
from collections import Counter
from pathlib import Path
from typing import Any, Iterable, Optional

from .broker import DAEMONS
from .client import Client, Transport, open_socket
from .cluster import Cluster, Node
from .nats import Nats
from .packets import V5
from .server import Server
from .wait import wait_until

SPREAD = os.environ.get("ELX_CLUSTER") == "1"


def why_not_spread(test: str) -> Optional[str]:
    """The reason that single_only.txt gives for a test's id, if it lists the test."""
    reason = None
    for line in Path(__file__).with_name("single_only.txt").read_text().splitlines():
        if not line.startswith(" "):
            reason = line
        elif line.strip() in test:
            return reason
    return None


class SpreadClient(Client):
    """Where a Client waits until the server has acted, this one waits until all nodes have.

    Acknowledgements need no such help, and get none.
    """

    def __init__(self, transport: Transport, version: int, broker: "SpreadBroker",
                 node: Node) -> None:
        super().__init__(transport, version)
        self._broker, self._node = broker, node

    def ping(self) -> None:
        super().ping()
        self._broker.settle(self._node)

    def _catch_up(self) -> None:
        if self._releasing:
            super().ping()
        self.ping()
        super().ping()
        super().ping()

    def expect_closed(self) -> Optional[int]:
        code = super().expect_closed()
        self._broker.settle(self._node)
        return code


class SpreadBroker:
    """Stands in for a Broker. What it does not define, such as the API, is the first node's."""

    connect = Server.connect
    __enter__, __exit__ = Server.__enter__, Server.__exit__

    def __init__(self, nats: Nats, programs: Iterable[str] = DAEMONS, **options: Any) -> None:
        """settle() needs both daemons, whatever programs says."""
        self.cluster = Cluster(nats, **options)
        self._clients: list[Client] = []
        self._turns = itertools.count()

    def __getattr__(self, name: str) -> Any:
        return getattr(self.cluster[0], name)

    def start(self) -> None:
        self.cluster.start()

    def stop(self, *names: str) -> None:
        for node in self.cluster:
            node.stop(*names)

    def restart(self, *names: str, kill: bool = False) -> None:
        for node in self.cluster:
            (node.kill if kill else node.stop)(*names)
        self.start()

    def close(self) -> None:
        self.close_clients()
        self.cluster.close()

    def close_clients(self) -> None:
        Server.close_clients(self)
        self._turns = itertools.count()

    def open(self, version: int = V5, *, tls: bool = False,
             transport: Optional[Transport] = None) -> Client:
        """The test's name picks the first node, so that a failure can be repeated."""
        assert not transport, "a transport of the test's own cannot be spread"
        first = zlib.crc32(os.environ["PYTEST_CURRENT_TEST"].rpartition(" ")[0].encode())
        node = self.cluster[(first + next(self._turns)) % len(self.cluster)]
        sock = open_socket(node.tls_port, node.tls_context()) if tls else open_socket(node.port)
        self._clients.append(SpreadClient(sock, version, self, node))
        return self._clients[-1]

    def settle(self, origin: Node) -> None:
        """A QoS 1 publish is a barrier for all that its node has sent. The leader's comes second,
        for what it has made of that, such as the choice of a shared group's member."""
        for node in (origin, self._leader()):
            if node and "brokerd" in node.processes:
                node.api.post("publish", {"topic": "$barrier", "payload": "", "qos": 1})

    def _leader(self) -> Optional[Node]:
        """The one that has served longest, which start() sees to."""
        return self.cluster[0]

    def stats(self) -> Any:
        """The first node's, with the drops of all. Each counts an absent client's overflow."""
        stats = [node.stats() for node in self.cluster]
        drops = sum((Counter(each["drops"]) for each in stats), Counter())
        for reason in drops.keys() & {"queue_full", "total_queue_full"}:
            drops[reason] = max(each["drops"].get(reason, 0) for each in stats)
        return {**stats[0], "drops": dict(drops)}

    def events(self, **fields: Any) -> list[Any]:
        return [event for node in self.cluster for event in node.events(**fields)]

    def wait_event(self, **fields: Any) -> Any:
        return wait_until(lambda: self.events(**fields), f"an event with {fields} on any node")[0]
