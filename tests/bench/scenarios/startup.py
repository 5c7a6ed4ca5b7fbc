"""Time and memory to restore a large store after a kill."""

import statistics
import time

from bench import Bench, Load, Product
from harness import resident_bytes

SESSIONS_PER_LOAD = 5000


def retained(count: int) -> tuple[str, int, list[Load]]:
    return "retained", count, [Load("retained", messages=count, keep=True)]


def sessions(count: int) -> tuple[str, int, list[Load]]:
    load = Load("idle", clients=SESSIONS_PER_LOAD, qos=1, duration=0, persistent=True, keep=True)
    return "sessions", count, [load] * (count // SESSIONS_PER_LOAD)


def measure(bench: Bench, what: str, count: int, loads: list[Load]) -> list[object]:
    with Product().start() as target:
        broker = target.broker
        empty_bytes = resident_bytes(broker.pid())
        for load in loads:
            target.run(load)
        broker.stop("adminsrv")
        seconds = []
        for _ in range(bench.rounds):
            broker.kill("brokerd")
            start = time.monotonic()
            broker.start("brokerd")
            broker.connect(username=target.options["username"],
                           password=target.options["password"]).disconnect()
            seconds.append(time.monotonic() - start)
        broker.wait_log(rf"state restored .*{what}={count}\b")
        median = statistics.median(seconds)
        grown = resident_bytes(broker.pid()) - empty_bytes
        stored = sum(path.stat().st_size for path in broker.data_dir.glob("broker.db*"))
        return [f"{count:,} {what}", median, median * 1e6 / count, grown / 2**20, grown // count,
                stored / 2**20]


def run(bench: Bench) -> None:
    stores = [retained(100_000), retained(1_000_000), sessions(10_000), sessions(100_000)]
    bench.table("From the start of brokerd to its first CONNACK",
                ["Store", "Seconds", "µs each", "Memory, MiB", "Bytes each", "On disk, MiB"],
                [measure(bench, *store) for store in stores])
