"""Up to a million connections, each with a subscription, a will and a keep-alive."""

import json
import subprocess

from bench import Bench
from harness import binary

PHASES = {"connect": "Connect", "ping": "Ping", "silence": "Time out", "reconnect": "Reconnect"}


def simulated(count: int) -> list[object]:
    result = json.loads(subprocess.check_output([binary("elxsimulation"), str(count)]))
    return [count, result["bytesPerConnection"], *(result[name]["seconds"] for name in PHASES),
            max(result[name]["longestTurnMs"] for name in PHASES)]


def run(bench: Bench) -> None:
    bench.table("A simulation: the core without sockets or a disk, in CPU time",
                ["Connections", "Bytes each", *(f"{name}, s" for name in PHASES.values()),
                 "Longest turn, ms"], map(simulated, (10000, 100000, 1000000)))
