"""Up to a million connections, each with a subscription, a will and a keep-alive."""

import json
import resource
import subprocess

from bench import Bench, Load, Product
from harness import binary

PHASES = {"connect": "Connect", "ping": "Ping", "silence": "Time out", "reconnect": "Reconnect"}
SPARE_DESCRIPTORS = 1000
BYSTANDERS = Load("pairs", qos=1, clients=1, rate=1000, prefix="bench/live", warmup=0, duration=3)


def simulated(count: int) -> list[object]:
    result = json.loads(subprocess.check_output([binary("elxsimulation"), str(count)]))
    return [count, result["bytesPerConnection"], *(result[name]["seconds"] for name in PHASES),
            max(result[name]["longestTurnMs"] for name in PHASES)]


def real(count: int) -> list[object]:
    """The bystanders' longest wait is a bound on the longest turn."""
    fleet = {"clients": count, "will": True, "keep_alive": 60, "sources": 1 + count // 10000}
    with Product().start() as target:
        held = target.run(Load("idle", duration=0, **fleet))
        target.broker.restart("brokerd")
        bystanders = target.spawn(BYSTANDERS)
        returned = target.run(Load("storm", subscribe=True, timeout=60, **fleet))
        return [count, held["bytesPerConnection"], returned["seconds"],
                bystanders.result()["latencyMs"]["max"]]


def run(bench: Bench) -> None:
    bench.table("A simulation: the core without sockets or a disk, in CPU time",
                ["Connections", "Bytes each", *(f"{name}, s" for name in PHASES.values()),
                 "Longest turn, ms"], map(simulated, (10000, 100000, 1000000)))
    most = min(resource.getrlimit(resource.RLIMIT_NOFILE)[1] - SPARE_DESCRIPTORS, 1000000)
    bench.table("Real connections, up to the limit on descriptors",
                ["Connections", "Bytes each", "Reconnect, s", "Others' longest wait, ms"],
                map(real, (most // 10, most // 3, most)))
