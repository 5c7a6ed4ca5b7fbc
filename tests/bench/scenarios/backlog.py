"""Millions of QoS 1 messages wait on disk, through a kill, and are then taken."""

import time

from bench import Bench, Load, Product
from bench.targets import Target
from harness import peak_bytes, resident_bytes, wait_until

SIZES = (1_000_000, 10_000_000)
SESSIONS = (1, 10_000)
BYSTANDERS = Load("pairs", qos=1, clients=10, rate=1000, prefix="bench/live", warmup=0.1,
                  duration=1)


def backlog(name: str, count: int, sessions: int) -> Load:
    """The one publisher stands for a fleet, so many messages share each sync."""
    return Load(name, messages=count, clients=sessions, size=200, qos=1, persistent=True, keep=True,
                window=2000, timeout=60)


def stored_mib(target: Target) -> float:
    return sum(path.stat().st_size for path in target.broker.data_dir.glob("broker.db*")) / 2**20


def restart(target: Target) -> float:
    """Seconds from a kill to the first CONNACK."""
    broker = target.broker
    broker.kill("brokerd")
    start = time.monotonic()
    broker.start("brokerd")
    broker.connect(username=target.options["username"],
                   password=target.options["password"]).disconnect()
    return time.monotonic() - start


def measure(count: int, sessions: int) -> list[object]:
    with Product().start() as target:
        broker = target.broker
        filled = target.run(backlog("fill", count, sessions))
        filling_peak, on_disk = peak_bytes(broker.pid()), stored_mib(target)
        seconds = restart(target)
        drained = target.run(backlog("drain", count, sessions))
        wait_until(lambda: stored_mib(target) < 16, "the disk to be given back", timeout=600)
        return [f"{count:,} for {sessions:,}", filled["perSecond"], filled["cpuUsPerMessage"],
                filling_peak / 2**20, on_disk, seconds, drained["perSecond"],
                drained["cpuUsPerMessage"], peak_bytes(broker.pid()) / 2**20,
                resident_bytes(broker.pid()) / 2**20]


def beside_others(bench: Bench) -> list[list[object]]:
    """The bystanders' run must end before the drain does, so the backlog is sized by the rate."""
    rows = []
    for _ in range(bench.rounds):
        with Product().start() as target:
            live = target.run(Load("pairs", qos=1, persistent=True, size=200, warmup=0.3,
                                   duration=bench.duration))["perSecond"]
            alone = target.run(BYSTANDERS)["latencyMs"]["p99"]
            count = int(live * 6)
            target.run(backlog("fill", count, 1))
            drain = target.spawn(backlog("drain", count, 1))
            meanwhile = target.run(BYSTANDERS)["latencyMs"]["p99"]
            overlapped = drain.running
            rate = drain.result()["perSecond"]
            rows.append([live, rate, rate / live, alone, meanwhile if overlapped else None])
    return rows


def run(bench: Bench) -> None:
    bench.table("A backlog's drain beside live traffic, a row for each round",
                ["Live persistent, a second", "Drain, a second", "Ratio", "Others' p99, ms",
                 "Meanwhile, ms"], beside_others(bench))
    bench.table("Backlogs of 200-byte messages",
                ["Messages and sessions", "Fill, a second", "CPU µs", "Peak MiB", "On disk, MiB",
                 "Start, s", "Drain, a second", "CPU µs", "Peak MiB", "Afterwards, MiB"],
                [measure(count, sessions) for sessions in SESSIONS for count in SIZES])
