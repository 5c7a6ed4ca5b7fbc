"""The everyday loads, flat out, with 64-byte payloads."""

from bench import Bench, Load


def run(bench: Bench) -> None:
    bench.rates(bench.compare("CPU per delivered message, µs", {
        "100 pairs, QoS 0": Load("pairs"),
        "100 pairs, QoS 1": Load("pairs", qos=1),
        "1 to 500, QoS 1": Load("fanout", clients=500, qos=1),
    }))
