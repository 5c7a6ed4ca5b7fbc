"""QoS 2, shared subscriptions and wildcards."""

from bench import Bench, Load


def run(bench: Bench) -> None:
    bench.compare("CPU per delivered message, µs", {
        "100 pairs, QoS 2": Load("pairs", qos=2),
        "100 to a shared group of 10, QoS 1": Load("shared", qos=1, mqtt=5),
        "100 pairs among 10,000 wildcard filters": Load("tree", filters=100, topics=100),
    })
