"""Makes the data directories and the backup that test_upgrade.py opens, with the programs of the
first release.

    ELX_BIN=DIR PYTHONPATH=tests python3 tests/storage/make_version1.py
"""

import lzma
import tarfile
from pathlib import Path

from harness import V5, Broker, Type, Will, packets, rule

PASSWORD = "device-password"
LARGE = bytes(range(256)) * 100
BACKUP = Path(__file__).with_name("version1-backup.tar.xz")


def archive(end: str) -> Path:
    return Path(__file__).with_name(f"version1-after-{end}.tar.xz")


def fill(broker: Broker) -> None:
    broker.api.post("users", {"username": "device", "password": PASSWORD,
                              "acl": [rule("secret/#", allow=False), rule("#")]})
    broker.set(maxQueuedMessages=777)
    login = {"username": "device", "password": PASSWORD}
    reader = broker.connect("reader", persistent=True, **login)
    reader.subscribe("queue/#", qos=2)
    reader.subscribe("$share/g/work", qos=1)
    reader.disconnect()
    writer = broker.connect(**login)
    writer.publish_all(((f"kept/{n}", f"value {n}" * 30) for n in range(100)), retain=True)
    writer.publish("kept/large", LARGE, qos=1, retain=True)
    writer.publish("queue/a", "in the tables", qos=1, content_type="text/plain")
    writer.publish("work", "for the group", qos=1)
    writer.publish("$delayed/4000000/queue/later", "delayed", qos=1)
    broker.restart()

    # At a kill, what follows is only in the journal and the WAL.
    writer = broker.connect("writer", persistent=True, will=Will("queue/will", "gone", qos=1),
                            **login)
    writer.publish("kept/0", "", qos=1, retain=True)
    writer.publish("kept/1", "replaced", qos=1, retain=True)
    writer.send(packets.publish(V5, "queue/b", "exactly once", qos=2, packet_id=77))
    writer.expect(Type.PUBREC, 77)
    broker.wait_event(clientId="writer", type="connected")


def make_backup() -> None:
    """The harness's own certificate stays out of it."""
    with Broker(config={"tls": None, "mqtt": {"tls": ""}}) as broker:
        fill(broker)
        BACKUP.write_bytes(lzma.compress(broker.api.request("GET", "backup").body))


def main() -> None:
    make_backup()
    for end in ("stop", "kill"):
        with Broker() as broker:
            fill(broker)
            getattr(broker, end)()
            with tarfile.open(archive(end), "w:xz") as tar:
                for path in sorted(broker.data_dir.glob("*.*")):
                    tar.add(path, path.name)


if __name__ == "__main__":
    main()
