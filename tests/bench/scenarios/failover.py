"""A cluster with 100,000 persistent sessions loses the machine of its leading node."""

import time

from bench import Bench, Load, Target
from bench.targets import ACL
from harness import resident_bytes, wait_until
from harness.cluster import Cluster, Node
from harness.nats import Nats
from harness.ports import HOST

SESSIONS, CONNECTED = 100_000, 10_000


def fleet(duration: float) -> Load:
    return Load("idle", clients=CONNECTED, qos=1, duration=duration, persistent=True, keep=True,
                timeout=60)


def clients_of(node: Node, name: str) -> int:
    return next(each["clients"] for each in node.api.get("cluster")["nodes"]
                if each["name"] == name)


def measure() -> list[object]:
    with Nats() as nats, Cluster(nats) as cluster:
        victim, survivor, _ = cluster
        user = victim.add_user("device", ACL)
        empty_bytes = resident_bytes(survivor.pid())
        with Target({"tcp": f"mqtt://{HOST}:{victim.port}"}, lambda: [victim.pid()],
                    user._asdict()) as target:
            for _ in range(SESSIONS // CONNECTED - 1):
                target.run(fleet(0))
            target.spawn(fleet(600))
            wait_until(lambda: clients_of(survivor, victim.name) == CONNECTED, "the fleet")
            victim.connect("moves", user=user, persistent=True).subscribe("bench/moves", qos=1)
            writer = survivor.connect(user=user)
            grown = resident_bytes(survivor.pid()) - empty_bytes
            server_bytes = resident_bytes(survivor.server.process.pid)

            start = time.monotonic()
            victim.kill()
            victim.server.kill()
            writer.publish("bench/moves", "meanwhile", qos=1)
            acknowledged = time.monotonic() - start
            assert survivor.connect("moves", user=user, persistent=True).message().payload
            resumed = time.monotonic() - start
            wait_until(lambda: clients_of(survivor, victim.name) == 0, "the loss to be known")
            noticed = time.monotonic() - start

        start = time.monotonic()
        victim.server.start()
        victim.start()
        return [grown / 2**20, grown // SESSIONS, server_bytes / 2**20, acknowledged, resumed,
                noticed, time.monotonic() - start]


def run(bench: Bench) -> None:
    bench.table(f"{SESSIONS:,} sessions, {CONNECTED:,} of them connected to the machine that dies; "
                "a row for each round",
                ["A node's growth, MiB", "Bytes each", "A NATS server, MiB", "Next PUBACK, s",
                 "A session resumes, s", "Its clients are offline, s", "Its return takes, s"],
                [measure() for _ in range(bench.rounds)])
