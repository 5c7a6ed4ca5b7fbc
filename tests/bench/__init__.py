"""Runs elxmqttbench on the product and on other brokers, and prints Markdown tables.

A scenario is a file in scenarios/ with a docstring and a function run(bench):

    def run(bench: Bench) -> None:
        bench.compare("CPU per message, µs", {"100 pairs": Load("pairs", qos=1)})

        with Product().start() as target:  # target.broker is the harness's Broker
            traffic = target.spawn(Load("pairs", qos=1, rate=10000, duration=5))
            target.broker.api.get("clients")
            bench.table("Latency", ["p99, ms"], [[traffic.result()["latencyMs"]["p99"]]])
"""

from .load import Job, Load, LoadFailed, Result
from .suite import Bench
from .targets import Contender, MosquittoPeer, Product, Target

__all__ = ["Bench", "Contender", "Job", "Load", "LoadFailed", "MosquittoPeer", "Product", "Result",
           "Target"]
