"""A minute of a home's traffic on a disk that takes 50 ms to sync, as an SD card may."""

import random
import re
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from bench import Bench
from harness import DAEMONS, Broker
from harness.slow_sync import SlowSync

SYNC_MS = 50
SECONDS = 60
DEVICES = 50
MESSAGES = 10 * SECONDS
# One message in so many has QoS 1; 0 for none.
LOADS = {"All at QoS 0": 0, "30 a minute at QoS 1": 20, "All at QoS 1": 1}


def written_bytes(broker: Broker) -> int:
    return sum(int(re.search(r"^write_bytes: (\d+)",
                             Path(f"/proc/{broker.pid(name)}/io").read_text(), re.M)[1])
               for name in DAEMONS)


def summary(milliseconds: list[float]) -> list[object]:
    if not milliseconds:
        return ["", ""]
    return [statistics.median(milliseconds), max(milliseconds)]


def measure(load: str, durability: str) -> list[object]:
    """Devices publish retained values at random moments, to a hub with a persistent session."""
    broker = Broker(anonymous=True, settings={"durability": durability})
    try:
        disk = SlowSync(broker, SYNC_MS)
        broker.start()
        hub = broker.connect("hub", persistent=True)
        hub.subscribe("home/#", qos=1)
        devices = [broker.connect() for _ in range(DEVICES)]
        chance = random.Random(1)
        moments = sorted(chance.uniform(0, SECONDS) for _ in range(MESSAGES))
        latencies: dict[int, list[float]] = {0: [], 1: []}
        syncs, written, start = disk.syncs(), written_bytes(broker), time.monotonic()
        for number, moment in enumerate(moments):
            time.sleep(max(0, start + moment - time.monotonic()))
            qos = int(LOADS[load] > 0 and number % LOADS[load] == 0)
            device = number % DEVICES
            sent = time.monotonic()
            devices[device].publish(f"home/{device}", f"{number:100}", qos=qos, retain=True)
            hub.message()
            latencies[qos].append((time.monotonic() - sent) * 1000)
        minutes = (time.monotonic() - start) / 60
        return [load, durability, round((disk.syncs() - syncs) / minutes),
                (written_bytes(broker) - written) / 2**20 / minutes,
                *summary(latencies[0]), *summary(latencies[1])]
    finally:
        broker.close()


def run(bench: Bench) -> None:
    cases = [(load, durability) for load in LOADS for durability in ("power", "crash")]
    with ThreadPoolExecutor(len(cases)) as pool:
        rows = list(pool.map(measure, *zip(*cases)))
    bench.table(f"{DEVICES} devices, 10 retained messages a second",
                ["Load", "Durability", "Syncs a minute", "MiB written a minute",
                 "QoS 0, median ms", "worst", "QoS 1, median ms", "worst"], rows)
