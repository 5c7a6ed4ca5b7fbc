"""Resident memory with no clients, and per idle connection with one subscription."""

from bench import Bench, Load, Product
from harness import DAEMONS, resident_bytes

MIB = 1 << 20


def run(bench: Bench) -> None:
    comparison = bench.compare("Bytes per idle connection",
                               {"10,000 connections": Load("idle", clients=10000),
                                "3,000 over TLS": Load("idle", "tls", clients=3000)},
                               lambda result: result["bytesPerConnection"])
    bench.costs("Resident before the first client, MiB", comparison,
                lambda result: result["residentBytesBefore"] / MIB)
    with Product().start() as target:
        bench.table("Resident with no clients, by process", ["Process", "MiB"],
                    ([name, resident_bytes(target.broker.pid(name)) / MIB] for name in DAEMONS))
