"""Three I/O threads, on every core: the busiest thread's CPU, which bounds the rate, and all CPU.

Give each peer four threads, if it has any. The rates themselves mean little unless every thread of
the broker and of the load has a core.
"""

from dataclasses import replace

from bench import Bench, Load, Product
from bench.suite import cpu_per_message

ROWS = {
    "2,000 pairs, one in flight, QoS 1": Load("pairs", clients=2000, window=1, qos=1),
    "The same over TLS": Load("pairs", "tls", clients=2000, window=1, qos=1),
    "100 pairs, window 8, 16 KiB": Load("pairs", window=8, size=16384),
    "100 pairs, QoS 1": Load("pairs", qos=1),
    "1 to 500, QoS 1": Load("fanout", clients=500, qos=1),
}


def run(bench: Bench) -> None:
    unpinned = replace(bench, pin=False)
    comparison = unpinned.compare("The busiest thread's CPU per delivered message, µs", ROWS,
                                  lambda result: result["busiestThreadUsPerMessage"],
                                  ours=[Product(config={"mqtt": {"ioThreads": 3}})])
    bench.failed |= unpinned.failed
    bench.costs("All CPU per delivered message, µs", comparison, cpu_per_message)
    bench.rates(comparison)
