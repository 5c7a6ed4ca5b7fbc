"""Three nodes beside NATS's own MQTT port on three servers, with every process counted."""

from contextlib import contextmanager
from typing import Iterator

from bench import Bench, Load, Product, Target
from bench.targets import ACL
from harness import DAEMONS
from harness.cluster import Cluster
from harness.nats import NATS_PASSWORD, NATS_USER, Nats
from harness.ports import HOST, Ports


def urls(publish_port: int, subscribe_port: int) -> tuple[dict[str, str], dict[str, str]]:
    return ({"tcp": f"mqtt://{HOST}:{publish_port}"},
            {"subscribe_url": f"mqtt://{HOST}:{subscribe_port}"})


def server_pids(nats: Nats) -> list[int]:
    return [server.process.pid for server in nats if server.process]


class OurCluster:
    """The publishers are on the second node, and the subscribers on the third unless local."""

    def __init__(self, name: str = "Cluster", sync: bool = True, local: bool = False) -> None:
        self.name, self._sync, self._local = name, sync, local

    @contextmanager
    def start(self) -> Iterator[Target]:
        with Nats(sync=self._sync) as nats, Cluster(nats) as cluster:
            login = cluster[0].add_user("device", ACL)._asdict()
            where, options = urls(cluster[1].port, cluster[1 if self._local else 2].port)
            pids = [*server_pids(nats), *(node.pid(name) for node in cluster for name in DAEMONS)]
            with Target(where, lambda: pids, {**login, **options}) as target:
                yield target


class NatsMqtt:
    name = "NATS's MQTT"

    def __init__(self, sync: bool) -> None:
        self._sync = sync

    @contextmanager
    def start(self) -> Iterator[Target]:
        nats, claims = Nats(sync=self._sync), Ports()
        ports = [claims.take() for _ in nats]
        for server, port in zip(nats, ports):
            server.extra = f"mqtt {{ listen: {HOST}:{port} }}"
        where, options = urls(*ports[1:])
        with nats, Target(where, lambda: server_pids(nats), {
                "username": NATS_USER, "password": NATS_PASSWORD, **options}) as target:
            yield target
        claims.release()


def across(**options: int) -> Load:
    return Load("pairs", qos=1, persistent=True, keep=True, timeout=60, **options)


def run(bench: Bench) -> None:
    for sync, title in ((True, "sync_interval: always"), (False, "NATS's default syncing")):
        comparison = bench.compare(
            f"CPU per QoS 1 message between persistent sessions on two nodes, µs; {title}",
            {"100 pairs": across(), "100 pairs, 1,000 a second": across(rate=1000)},
            ours=[OurCluster(sync=sync)], peers=[NatsMqtt(sync)])
        bench.rates(comparison)
        for percentile in ("p50", "p99"):
            bench.costs(f"Latency, {percentile}, ms", comparison,
                        lambda result: result["latencyMs"][percentile])
    bench.rates(bench.compare(
        "CPU per QoS 0 message, µs", {"100 pairs": Load("pairs")},
        ours=[Product("Single broker"), OurCluster("On one node", local=True),
              OurCluster("Between two nodes")], peers=[]))
