"""A cluster with 100,000 persistent sessions: its memory, and the death and return of a machine."""

import time
from typing import Any

from bench import Bench, Job, Load
from harness import Client, resident_bytes, wait_until
from harness.cluster import Cluster, Node
from harness.nats import Nats

SESSIONS = 100_000
FLEET = 12_500  # as many as one load connects, within a common limit on descriptors
MIB = 1 << 20


def fleet(name: str, node: Node, tag: int, **options: Any) -> Job:
    return Job(Load(name, url=f"mqtt://{node.host}:{node.port}", clients=FLEET, tag=tag, qos=1,
                    prefix=f"bench/{tag}", persistent=True, keep=True, will=True, timeout=60,
                    **options))


def memory(cluster: Cluster) -> list[float]:
    return [max(resident_bytes(pid) for pid in pids) / MIB for pids in (
        [node.pid() for node in cluster], [node.pid("adminsrv") for node in cluster],
        [server.process.pid for server in cluster.nats])]


def longest_wait(client: Client, job: Job) -> float:
    """For an acknowledgement, while the job runs."""
    longest = 0.0
    while job.running:
        began = time.monotonic()
        client.publish("unread", qos=1)
        longest = max(longest, time.monotonic() - began)
        time.sleep(0.01)
    return longest


def time_to_return(node: Node) -> float:
    began = time.monotonic()
    node.server.spawn()
    node.start()
    return time.monotonic() - began


def fail_over(cluster: Cluster) -> list[float]:
    """The machine that leads NATS's log dies, and the fleet that it held resumes on another."""
    leader = cluster.nats.leader(cluster.log_stream)
    victim, heir, other = sorted(cluster, key=lambda node: node.server is not leader)
    bystander = other.connect()
    held = fleet("idle", victim, 1, duration=600)
    try:
        wait_until(lambda: other.stats()["clients"]["connected"] > FLEET, "the fleet", 120)
        bystander.publish("unread", qos=1)
        victim.kill()
        victim.server.kill()
    finally:
        held.cancel()
    returning = fleet("storm", heir, 1)
    pause = longest_wait(bystander, returning)
    bystander.disconnect()
    figures = [pause, returning.result()["seconds"], time_to_return(victim)]
    cluster.nats.wait_current(cluster.log_stream)
    return figures


def run(bench: Bench) -> None:
    with Nats() as nats, Cluster(nats, anonymous=True) as cluster:
        empty = memory(cluster)
        for tag in range(1, SESSIONS // FLEET + 1):
            fleet("idle", cluster[tag % len(cluster)], tag, duration=0).result()
        bench.table("Resident on the machine that has most, MiB",
                    ["Sessions", "brokerd", "adminsrv", "nats-server"],
                    [[0, *empty], [SESSIONS, *memory(cluster)]])
        bench.table(f"After the death of a machine with {FLEET:,} of them connected, s",
                    ["Round", "Longest wait for a PUBACK", "All have resumed elsewhere",
                     "From its start until it serves"],
                    [[number + 1, *fail_over(cluster)] for number in range(bench.rounds)])
