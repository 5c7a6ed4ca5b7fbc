"""Latency from the intended send time, at half the top rate of the fastest peer."""

from bench import Bench, Load, LoadFailed


def run(bench: Bench) -> None:
    row = "100 pairs, QoS 1"
    flat_out = bench.compare("CPU per delivered message, µs", {row: Load("pairs", qos=1)})
    rates = flat_out.medians(row, flat_out.peers or flat_out.ours,
                             lambda result: result["perSecond"])
    if not any(rates):
        raise LoadFailed("no top rate to halve")
    rate = int(max(filter(None, rates)) / 2)
    paced = bench.compare("99th percentile, ms",
                          {f"{row}, {rate:,} a second": Load("pairs", qos=1, rate=rate)},
                          lambda result: result["latencyMs"]["p99"])
    bench.costs("Median, ms", paced, lambda result: result["latencyMs"]["p50"])
