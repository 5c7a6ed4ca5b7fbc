"""Persistent sessions at QoS 1: ours stored before each acknowledgement, the peers' in memory."""

from bench import Bench, Load, Product


def run(bench: Bench) -> None:
    ours = [Product(f"durability {level}", settings={"durability": level})
            for level in ("crash", "power")]
    bench.rates(bench.compare("CPU per delivered message, µs", {
        "100 pairs": Load("pairs", qos=1, persistent=True),
    }, ours=ours))
    bench.compare("99th percentile of latency, ms", {
        "100 pairs, 10,000 a second": Load("pairs", qos=1, persistent=True, rate=10000),
    }, lambda result: result["latencyMs"]["p99"], ours=ours)
