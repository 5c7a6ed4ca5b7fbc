"""Moving 100,000 users and 20,000 retained messages from a running Mosquitto."""

import json
import subprocess
import time

from bench import Bench, Product
from harness import Broker, Mosquitto, User, binary, resident_bytes

USERS, RETAINED = 100_000, 20_000


def write_files(mosquitto: Mosquitto) -> None:
    """One hash serves all, since mosquitto_passwd makes them one at a time."""
    passwords = mosquitto.dir / "passwd"
    subprocess.run(["mosquitto_passwd", "-c", "-b", passwords, "user", "password"], check=True)
    stored = passwords.read_text().strip().partition(":")[2]
    names = [f"user-{number}" for number in range(USERS)]
    passwords.write_text("".join(f"{name}:{stored}\n" for name in names))
    (mosquitto.dir / "acl").write_text(
        "".join(f"user {name}\ntopic {name}/#\ntopic read all/#\n" for name in names))
    (mosquitto.dir / "users.conf").write_text("password_file passwd\nacl_file acl\n")


def timed_import(broker: Broker, *arguments: object) -> tuple[float, dict]:
    start = time.perf_counter()
    done = subprocess.run([binary("elxmqttctl"), "import", "mosquitto", "--json", *arguments],
                          cwd=broker.dir, stdout=subprocess.PIPE, check=True)
    return time.perf_counter() - start, json.loads(done.stdout)


def run(bench: Bench) -> None:
    with Product().start() as target, Mosquitto() as mosquitto:
        broker = target.broker
        write_files(mosquitto)
        users_s, report = timed_import(broker, mosquitto.dir / "users.conf", "--no-retained")
        assert report["sections"]["users"]["added"] == USERS, report["sections"]
        broker.connect(user=User(f"user-{USERS - 1}", "password"))
        sizes = [[f"{name} with them, MiB", resident_bytes(broker.pid(name)) / 2**20]
                 for name in ("brokerd", "adminsrv")]

        mosquitto.connect().publish_all(
            ((f"kept/{number}", str(number)) for number in range(RETAINED)), retain=True)
        retained_s, report = timed_import(broker, mosquitto.dir / "mosquitto.conf")
        assert broker.stats()["retained"] == RETAINED, report["retained"]

        bench.table("elxmqttctl import mosquitto", ["Figure", "Value"], [
            [f"{USERS:,} users, each with rules of its own, s", users_s], *sizes,
            [f"{RETAINED:,} retained messages, with the wait for Mosquitto's count, s",
             retained_s]])
