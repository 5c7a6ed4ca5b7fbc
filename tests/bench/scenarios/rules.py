"""What 100 rewrite rules and 100 topic limits cost the messages that they do not match."""

from bench import Bench, Load, Product
from harness import Broker

# Some share their first levels with the traffic, and some start with a wildcard.
FILTERS = [shape.format(number) for number in range(25)
           for shape in ("site{}/#", "bench/old{}/#", "+/legacy{}", "bench/+/raw{}")]


def add_rules(broker: Broker) -> None:
    broker.api.put("rules/rewrite", [
        {"action": "all", "filter": each, "regex": "^(.+)$", "destination": "moved/$1"}
        for each in FILTERS])
    broker.api.put("rules/limits", [
        {"filter": each, "messagesPerSecond": 10, "burst": 10} for each in FILTERS])


def run(bench: Bench) -> None:
    bench.compare("CPU per delivered message, µs", {
        "100 pairs, QoS 0": Load("pairs"),
        "100 pairs, QoS 1": Load("pairs", qos=1),
        "100 pairs, QoS 1, 100 topics each": Load("pairs", qos=1, topics=100),
    }, ours=[Product("No rules")], peers=[Product("200 rules", add_rules)])
