"""A fleet that comes back after a restart, and what hashing costs the traffic meanwhile."""

import statistics
from pathlib import Path

from bench import Bench, Load, Product, Target
from bench.targets import ACL
from harness import Broker

FLEET = 10_000
CHOSEN, CHOSEN_PER_REQUEST = 500, 25
# Attempts a second. 2,000 lets each client retry as often as it does in a wave.
ARRIVALS = {"in waves": 0, "evenly": 2000}
TRAFFIC = Load("pairs", qos=1, rate=10_000, prefix="bench/live", duration=5)


def write_logins(broker: Broker, logins: dict[str, str]) -> Path:
    path = broker.dir / "logins"
    path.write_text("".join(f"{name}:{password}\n" for name, password in logins.items()))
    return path


def add_generated(broker: Broker) -> Path:
    made = broker.api.post("users", [{"username": f"device-{number}", "generatePassword": True,
                                      "acl": ACL} for number in range(FLEET)])
    return write_logins(broker, {user["username"]: user["generatedPassword"] for user in made})


def add_chosen(broker: Broker) -> Path:
    logins = {f"person-{number}": f"chosen password {number}" for number in range(CHOSEN)}
    users = [{"username": name, "password": password} for name, password in logins.items()]
    for first in range(0, CHOSEN, CHOSEN_PER_REQUEST):
        broker.api.post("users", users[first:first + CHOSEN_PER_REQUEST])
    return write_logins(broker, logins)


def storm(clients: int, logins: Path | None, rate: int = 0) -> Load:
    return Load("storm", clients=clients, logins=logins, username=None, password=None, mqtt=5,
                timeout=60, rate=rate)


def fleet_returns(bench: Bench, target: Target) -> None:
    seconds: dict[Path | None, list[float]] = {None: [], add_generated(target.broker): []}
    for _ in range(bench.rounds):
        for logins, times in seconds.items():
            target.broker.restart("brokerd")
            times.append(target.run(storm(FLEET, logins))["seconds"])
    anonymous, generated = map(statistics.median, seconds.values())
    bench.table(f"Seconds until {FLEET:,} devices are connected after a restart",
                ["Anonymous", "Generated passwords", "Ratio"],
                [[anonymous, generated, generated / anonymous]])


def latency_while_hashing(bench: Bench, target: Target) -> None:
    """The traffic runs in spans of a few seconds until the last login, and the worst one counts."""
    logins = add_chosen(target.broker)
    rows = []
    for arrivals, rate in list(ARRIVALS.items()) * bench.rounds:
        target.broker.restart("brokerd")
        quiet = target.run(TRAFFIC)["latencyMs"]["p99"]
        arrival = target.spawn(storm(CHOSEN, logins, rate))
        spans = [target.run(TRAFFIC)["latencyMs"]["p99"]]
        while arrival.running:
            spans.append(target.run(TRAFFIC)["latencyMs"]["p99"])
        result = arrival.result()
        rows.append([arrivals, quiet, statistics.median(spans), max(spans), max(spans) - quiet,
                     result["connections"], result["seconds"], result["retries"]])
    bench.table(f"99th percentile at 10,000 messages a second, ms, while {CHOSEN} chosen passwords"
                " are verified",
                ["Attempts", "Quiet", "Median span", "Worst span", "Rise", "Admitted", "Seconds",
                 "Retries"], rows)


def run(bench: Bench) -> None:
    with Product(anonymous=True).start() as target:
        fleet_returns(bench, target)
    with Product().start() as target:
        latency_while_hashing(bench, target)
