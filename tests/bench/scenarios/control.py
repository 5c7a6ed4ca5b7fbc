"""The REST API with 100,000 users, 1,000,000 retained messages and 10,000 clients."""

import resource
import statistics
import time
from typing import Any, Callable, Iterator

from bench import Bench, Load, Product, Target
from harness import Broker, Rest, resident_bytes, rule, wait_until

USERS, USERS_PER_REQUEST, RETAINED, CLIENTS = 100_000, 10_000, 1_000_000, 10_000
LISTS = ("users", "retained", "clients", "subscriptions", "events")
FIRST_PAGES = (*LISTS, "retained?filter=bench/%23", "retained?q=99999", "topics?prefix=bench/",
               "users?q=99999", "clients?q=9999", "clients?state=connected", "events?q=9999",
               "events?type=connected", "stats", "stats/history?range=30d", "/metrics")
TRAFFIC = Load("pairs", qos=1, rate=10_000, prefix="bench/live")


def milliseconds(action: Callable[..., Any], *arguments: Any) -> float:
    start = time.perf_counter()
    action(*arguments)
    return (time.perf_counter() - start) * 1000


def create_users(api: Rest) -> None:
    for first in range(0, USERS, USERS_PER_REQUEST):
        api.post("users", [{"username": f"user-{number}", "generatePassword": True,
                            "acl": [rule("$u/#")]}
                           for number in range(first, first + USERS_PER_REQUEST)])


def connect_clients(broker: Broker) -> None:
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    user = broker.add_user()
    for number in range(CLIENTS):
        broker.connect(f"client-{number}", user=user).subscribe(f"to/{number}")
    wait_until(lambda: broker.events(clientId=f"client-{CLIENTS - 1}"), "the events to be stored")


def fetch(api: Rest, path: str) -> None:
    reply = api.request("GET", path)
    assert reply.status == 200, (path, reply.body)


def pages(api: Rest) -> Iterator[int]:
    """Reads every list to its end, and gives the size of each page."""
    for path in LISTS:
        page = {"next": ""}
        while page["next"] is not None:
            page = api.get(path, limit=1000, cursor=page["next"])
            yield len(page["items"])


def latency_while_paging(bench: Bench, target: Target, api: Rest) -> None:
    start = time.perf_counter()
    items = sum(pages(api))
    duration = round(time.perf_counter() - start, 1)
    rows = []
    for number in range(bench.rounds):
        quiet = target.run(TRAFFIC.with_defaults(duration=duration))["latencyMs"]["p99"]
        traffic = target.spawn(TRAFFIC.with_defaults(duration=duration))
        while traffic.running:
            for _ in pages(api):
                if not traffic.running:
                    break
        paging = traffic.result()["latencyMs"]["p99"]
        rows.append([number + 1, quiet, paging, paging - quiet])
    bench.table(f"99th percentile at 10,000 messages a second, ms, while {items:,} items are read"
                f" in {duration} s", ["Round", "Quiet", "Paging", "Rise"], rows)


def run(bench: Bench) -> None:
    def timed(name: str, action: Callable[[int], Any]) -> list[object]:
        times = [milliseconds(action, number) for number in range(5)]
        return [name, statistics.median(times), max(times)]

    with Product().start() as target:
        broker, api = target.broker, target.broker.token()
        idle_bytes = resident_bytes(broker.pid("adminsrv"))
        creation_ms = milliseconds(create_users, api)
        target.run(Load("retained", messages=RETAINED, keep=True))
        connect_clients(broker)
        stats = api.get("stats")
        assert stats["users"] > USERS and stats["retained"] == RETAINED, stats

        bench.table("Set-up", ["Figure", "Value"], [
            [f"Creating {USERS:,} users, s", creation_ms / 1000],
            ["adminsrv when idle, MiB", idle_bytes / 2**20],
            ["adminsrv with them, MiB", resident_bytes(broker.pid("adminsrv")) / 2**20]])
        bench.table("Time to answer, ms", ["Request", "Median", "Worst"], [
            *(timed(f"GET {path}", lambda _: fetch(api, path)) for path in FIRST_PAGES),
            timed("PATCH users/{name}", lambda n: api.patch(f"users/user-{n}", {"enabled": False})),
            timed("POST users", lambda n: broker.add_user(f"new-{n}")),
            timed("DELETE users/{name}", lambda n: api.delete(f"users/new-{n}"))])
        latency_while_paging(bench, target, api)
