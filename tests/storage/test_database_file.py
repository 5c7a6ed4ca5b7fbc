"""broker.db as brokerd finds it: old, newer, foreign, unreadable or corrupt."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from harness import V5, Type, packets
from storage_tools import payloads, restored, retained


def database(broker):
    return broker.data_dir / "broker.db"


def run_sql(broker, script):
    with closing(sqlite3.connect(database(broker))) as connection:
        connection.executescript(script)


def refusal(broker):
    """Starts brokerd, which must give up, and returns what it said."""
    broker.spawn("brokerd")
    assert broker.wait_exit("brokerd") == 78
    return broker.log("brokerd").splitlines()[-1]


@pytest.fixture
def stopped(make_broker):
    """A product that has stored 200 retained messages."""
    broker = make_broker(anonymous=True, programs=["brokerd"])
    broker.connect().publish_all(((f"r/{n}", bytes(1000)) for n in range(200)), retain=True)
    broker.stop()
    return broker


def test_a_version_1_store_opens(make_broker):
    broker = make_broker(anonymous=True, programs=["brokerd"], start=False)
    run_sql(broker, Path(__file__).with_name("version1.sql").read_text())
    broker.start()

    assert restored(broker) == "retained=2 sessions=2 subscriptions=2 delayed=1"
    assert retained(broker) == {"kept/folded": b"in the tables", "kept/recent": b"in the journal"}
    writer = broker.connect("writer", persistent=True)
    writer.send(packets.publish(V5, "queue/b", "exactly once", qos=2, packet_id=77, dup=True))
    writer.expect(Type.PUBREC, 77)
    messages = broker.connect("reader", persistent=True).drain()
    assert sorted(payloads(messages)) == ["at least once", "exactly once", "for the group", "gone"]
    assert messages[0].properties == {"content_type": "text/plain", "subscription_ids": [7]}


def test_only_its_owner_can_read_it(stopped):
    assert database(stopped).stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("script, cause", [
    ("PRAGMA user_version = 999", "format version 999, newer"),
    ("PRAGMA user_version = 0", "another program's database"),
    ("PRAGMA application_id = 7", "another program's database"),
    ("DROP TABLE wills", "no such table: wills"),
])
def test_a_file_that_is_not_ours_to_write_stops_the_start(stopped, script, cause):
    run_sql(stopped, script)
    before = database(stopped).read_bytes()
    message = refusal(stopped)
    assert "broker.db" in message and cause in message
    assert database(stopped).read_bytes() == before


def test_a_file_that_cannot_be_opened_stops_the_start(make_broker):
    broker = make_broker(anonymous=True, start=False)
    database(broker).mkdir()
    assert f"cannot open {database(broker)}" in refusal(broker)
    assert database(broker).is_dir()


def not_a_database(broker):
    database(broker).write_text("not a database\n" * 100)


def cut_short(broker):
    database(broker).write_bytes(database(broker).read_bytes()[:100_000])


def last_pages_zeroed(broker):
    """Found only after some messages have been loaded."""
    content = database(broker).read_bytes()
    database(broker).write_bytes(content[:-32768] + bytes(32768))


def garbled_journal(broker):
    run_sql(broker, "INSERT INTO journal (changes) VALUES (x'ff00')")


@pytest.mark.parametrize("damage", [not_a_database, cut_short, last_pages_zeroed, garbled_journal])
def test_a_corrupt_file_is_set_aside_and_the_broker_serves_on(stopped, damage):
    broker = stopped
    damage(broker)
    damaged = database(broker).read_bytes()
    broker.start("brokerd", "adminsrv")

    (aside,) = broker.data_dir.glob("broker.db.corrupt-*[0-9]")
    assert aside.read_bytes() == damaged
    assert aside.name in broker.wait_event(reason="store_corrupt")["detail"]
    broker.wait_log(f"(?i)error.*{aside.name}")
    assert retained(broker) == {}
    broker.connect().publish("fresh", "x", qos=1, retain=True)
    broker.restart("brokerd", kill=True)
    assert retained(broker) == {"fresh": b"x"}


def test_corruption_found_while_running_costs_nothing(stopped):
    broker = stopped
    with database(broker).open("r+b") as file:
        file.seek(8192)  # the pointer map, which loading does not need
        file.write(bytes(8192))
    broker.start()
    reader = broker.connect("reader", persistent=True)
    reader.subscribe("t", qos=1)
    reader.disconnect()
    writer = broker.connect()
    writer.publish("t", "queued", qos=1)
    writer.publish("$delayed/600/t", "later", qos=1)
    writer.publish_all(((f"r/{n}", "") for n in range(150)), retain=True)
    broker.wait_log("broker.db.corrupt-")
    writer.publish("barrier", "x", qos=1, retain=True)
    broker.restart(kill=True)
    assert restored(broker) == "retained=51 sessions=1 subscriptions=1 delayed=1"
    assert payloads(broker.connect("reader", persistent=True).drain()) == ["queued"]
