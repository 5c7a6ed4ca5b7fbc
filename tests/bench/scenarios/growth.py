"""Whether a message costs more among many subscriptions or many connections."""

from bench import Bench, Load, Product, Result
from harness import wait_until

HOLD_SECONDS = 3600


def beside_idle(bench: Bench, connections: int) -> Result:
    with Product().start() as target:
        idle = target.spawn(Load("idle", clients=connections, prefix="bench/idle",
                                 duration=HOLD_SECONDS))
        wait_until(lambda: not idle.running and idle.result()
                   or target.broker.stats()["subscriptions"] == connections, "the idle clients")
        if bench.pin:
            target.pin()
        return target.run(Load("pairs", qos=1, duration=bench.duration))


def run(bench: Bench) -> None:
    bench.compare("CPU per delivered message, µs", {
        "100 pairs, 100,000 subscriptions": Load("tree", filters=1000, topics=100),
        "100 pairs, 1,000,000 subscriptions": Load("tree", filters=10000, topics=100),
    }, peers=[])
    bench.table("100 pairs at QoS 1 beside idle connections", ["Connections", "µs per message"],
                ([count, beside_idle(bench, count)["cpuUsPerMessage"]] for count in (1000, 15000)))
    bench.compare("Idle, percent of a core", {"15,000 connections": Load("idle", clients=15000)},
                  lambda result: result["cpuPercent"], peers=[])
