"""Storing 10,000,000 messages in the history, and charts and pages over them.

It needs 1.4 GB of disk. ELX_HISTORY_MESSAGES chooses another number.
"""

import math
import os
import statistics
import time
from typing import Any, Callable, Iterator

from bench import Bench
from bench.load import LoadFailed
from harness import V311, Broker, RestError, cpu_seconds, packets, peak_bytes, wait_until

MESSAGES = int(os.environ.get("ELX_HISTORY_MESSAGES", 10_000_000))
BLOCK = 20_000

Row = list[object]


def reading(number: int) -> str:
    return f'{{"temp":{20 + 5 * math.sin(number / 500):.2f},"humidity":{number % 100},"ok":true}}'


def fill(broker: Broker, topics: int, count: int, label: str) -> Row:
    """Sends QoS 0 as fast as it is stored."""
    def figures() -> Any:
        return broker.stats()["history"]

    block = b"".join(packets.publish(V311, f"room/{n % topics}", reading(n)) for n in range(BLOCK))
    before, cpu, start = figures(), cpu_seconds(broker.pid()), time.monotonic()
    with broker.connect("sensor", version=V311) as client:
        for _ in range(count // BLOCK):
            client.send(block)
            client.ping()
            wait_until(lambda: figures()["queued"] <= BLOCK, "the history to catch up")
    wait_until(lambda: not figures()["queued"], "the history to be written")
    wall, cpu, after = time.monotonic() - start, cpu_seconds(broker.pid()) - cpu, figures()
    if after["stored"] - before["stored"] != count:
        raise LoadFailed(f"of {count} messages, {after['stored'] - before['stored']} were stored")
    return [label, count / wall, cpu / count * 1e6, (after["bytes"] - before["bytes"]) / count,
            peak_bytes(broker.pid()) / (1 << 20)]


def timed(broker: Broker, rounds: int, ask: Callable[[], object]) -> Row:
    walls, cpu = [], cpu_seconds(broker.pid("adminsrv"))
    for _ in range(rounds):
        start = time.monotonic()
        ask()
        walls.append(time.monotonic() - start)
    cpu = cpu_seconds(broker.pid("adminsrv")) - cpu
    return [statistics.median(walls) * 1000, cpu / rounds * 1000]


def questions(broker: Broker, rounds: int, held: int, topics: int) -> Iterator[Row]:
    def chart(topic_filter: str, points: int, expected: int) -> None:
        series = broker.api.get("history/series", filter=topic_filter, field="temp", points=points)
        if sum(point["count"] for point in series["items"]) != expected:
            raise LoadFailed(f"the chart of {topic_filter} does not cover {expected} messages")

    asks: dict[str, Callable[[], object]] = {
        "a topic's chart, 300 points": lambda: chart("room/0", 300, held // topics),
        "a topic's chart, 2,000 points": lambda: chart("room/0", 2000, held // topics),
        "the newest 100 of all": lambda: broker.api.get("history"),
    }
    if topics > 1:
        asks["one chart of all topics, 300 points"] = lambda: chart("room/+", 300, held)
    for name, ask in asks.items():
        try:
            figures = timed(broker, rounds, ask)
        except RestError as error:
            figures = [error.reply.error["message"], None]
        yield [f"{held:,}: {name}", *figures]


def measure(bench: Bench, topics: int, tenths: list[int]) -> None:
    """Stores so many tenths of the messages at a time, and asks after each single tenth."""
    tenth = max(MESSAGES // 10 // BLOCK, 1) * BLOCK
    storing, asking, held = [], [], 0
    with Broker(anonymous=True, settings={"maxHistoryBytes": 2 << 30}) as broker:
        broker.api.put("rules/history", [{"filter": "room/#"}])
        for share in tenths:
            label = f"{held:,} to {held + share * tenth:,}"
            storing.append(fill(broker, topics, share * tenth, label))
            held += share * tenth
            if share == 1:
                asking += questions(broker, bench.rounds, held, topics)
    where = f"{topics:,} topics" if topics > 1 else "one topic"
    bench.table(f"Storing in {where}", ["Messages", "A second", "CPU each, µs", "Bytes each",
                                        "brokerd's peak, MiB"], storing)
    bench.table(f"Asking about {where}", ["Messages: question", "Time, ms", "CPU, ms"], asking)


def run(bench: Bench) -> None:
    measure(bench, 1, [1, 8, 1])
    measure(bench, 1000, [1, 8, 1])
