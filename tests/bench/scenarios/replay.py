"""A new subscriber receives 50,000 retained messages."""

from bench import Bench, Load


def run(bench: Bench) -> None:
    comparison = bench.compare("CPU per delivered message, µs",
                               {"QoS 0": Load("retained", messages=50_000)})
    bench.costs("Bytes per retained message", comparison, lambda result: result["bytesPerMessage"])
