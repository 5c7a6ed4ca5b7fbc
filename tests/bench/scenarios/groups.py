"""100,000 users in 100 groups: their import, a group's change, and the cost of a message."""

import csv
import io
import time
from typing import Callable

from bench import Bench, Load, Product
from bench.targets import ACL
from harness import DAEMONS, Broker, User, cpu_seconds, rule

USERS, GROUPS, CUSTOMERS, CONNECTED = 100_000, 100, 1000, 900
RULES = [rule("${tenant}/$u/#"), rule("${tenant}/news", "read")]


def create_groups(broker: Broker) -> None:
    for number in range(GROUPS):
        broker.api.post("groups", {"name": f"kind-{number}", "acl": RULES, "clientIds": ["$u"]})


def import_users(broker: Broker) -> list[User]:
    text = "username,groups,tenant,serial\n" + "".join(
        f"user-{n},kind-{n % GROUPS},customer-{n % CUSTOMERS},{n}\n" for n in range(USERS))
    passwords = broker.api.post("import/users", text.encode())["passwords"]
    return [User(*row) for row in csv.reader(io.StringIO(passwords))][1:]


def join_the_fleet(broker: Broker) -> None:
    """The benchmark's user gets its rules from a group, and its topics by an attribute."""
    create_groups(broker)
    import_users(broker)
    broker.api.post("groups", {"name": "bench", "acl": [*ACL[:-1], rule("${tenant}/#")]})
    broker.api.patch("users/device",
                     {"acl": [], "groups": ["bench"], "attributes": {"tenant": "bench"}})


def give_many_rules(broker: Broker) -> None:
    others = [rule(f"site/{number}/#") for number in range(10_000 - len(ACL))]
    broker.api.patch("users/device", {"acl": [*others, *ACL]})


def timed(broker: Broker, name: str, action: Callable[[], object]) -> list[object]:
    def now() -> list[float]:
        return [time.perf_counter(), *(cpu_seconds(broker.pid(daemon)) for daemon in DAEMONS)]

    start = now()
    action()
    return [name, *(end - begin for begin, end in zip(start, now()))]


def administration(broker: Broker) -> list[list[object]]:
    users: list[User] = []
    create_groups(broker)
    rows = [timed(broker, f"Importing {USERS:,} rows", lambda: users.extend(import_users(broker)))]
    members = [broker.connect(user.username, user=user) for user in users[::GROUPS][:CONNECTED]]
    topic = f"customer-0/{users[0].username}/x"
    for member in members:
        member.subscribe("#")
    assert members[0].publish(topic, qos=1) < 0x80

    def change(**fields: object) -> None:
        broker.api.patch("groups/kind-0", fields)
        assert members[0].publish(topic, qos=1) == 0x87

    return [*rows,
            timed(broker, "A group's rules, until a publish is refused", lambda: change(acl=[])),
            timed(broker, "A group's client ids", lambda: change(clientIds=["${tenant}-*"]))]


def run(bench: Bench) -> None:
    with Product().start() as target:
        bench.table("Time, s", ["Step", "Wall", *(f"CPU of {daemon}" for daemon in DAEMONS)],
                    administration(target.broker))
    bench.compare("CPU per delivered message, µs", {"100 pairs, QoS 1": Load("pairs", qos=1)},
                  ours=[Product("Own rules"), Product("In a group", join_the_fleet),
                        Product("10,000 rules", give_many_rules)], peers=[])
