"""Loads that leave a broker little to batch."""

from bench import Bench, Load


def run(bench: Bench) -> None:
    bench.rates(bench.compare("CPU per delivered message, µs", {
        "500 to 1, window 16, QoS 1": Load("fanin", clients=500, window=16, qos=1),
        "100 pairs, window 8, 16 KiB": Load("pairs", window=8, size=16384),
        "2,000 pairs, one in flight, QoS 1": Load("pairs", clients=2000, window=1, qos=1),
    }))
