"""broker.db as brokerd finds it: old, newer, foreign, unreadable or corrupt."""

import os
import re
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from harness import LAUNCHER, TIMEOUT, V5, Type, binary, packets
from storage_tools import make_room, payloads, restored, retained, start_without_room

PAGE = 8192
STORED = {f"r/{n}": f"value {n:03} ".encode() * 100 for n in range(200)}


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
    broker.connect().publish_all(STORED.items(), retain=True)
    broker.stop()
    return broker


def test_a_version_1_store_opens(make_broker):
    broker = make_broker(anonymous=True, programs=["brokerd"], start=False,
                         settings={"willGraceSeconds": 0})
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


def overwrite(broker, offset, data):
    with database(broker).open("r+b") as file:
        file.seek(offset)
        file.write(data)


def first_page_zeroed(broker):
    overwrite(broker, 0, bytes(PAGE))


def root_of_the_messages_zeroed(broker):
    overwrite(broker, 3 * PAGE, bytes(PAGE))


def page_of_messages_zeroed(broker):
    overwrite(broker, database(broker).read_bytes().index(b"value 100") // PAGE * PAGE, bytes(PAGE))


def byte_changed(broker):
    overwrite(broker, database(broker).read_bytes().index(STORED["r/100"]) + 500, b"!")


def topic_changed(broker):
    overwrite(broker, database(broker).read_bytes().index(b"r/100value"), b"x")


@pytest.mark.parametrize("damage, fewest, most", [
    (not_a_database, 0, 0), (cut_short, 0, 20), (last_pages_zeroed, 168, 199),
    (garbled_journal, 200, 200), (first_page_zeroed, 200, 200),
    (root_of_the_messages_zeroed, 200, 200), (page_of_messages_zeroed, 192, 199),
    (byte_changed, 199, 199), (topic_changed, 199, 199),
])
def test_a_corrupt_file_is_set_aside_and_what_is_intact_is_kept(stopped, damage, fewest, most):
    broker = stopped
    damage(broker)
    damaged = database(broker).read_bytes()
    broker.start("brokerd", "adminsrv")

    kept = retained(broker)
    assert kept.items() <= STORED.items()
    assert fewest <= len(kept) <= most
    (aside,) = broker.data_dir.glob("broker.db.corrupt-*[0-9]")
    assert aside.read_bytes() == damaged
    detail = broker.wait_event(reason="store_corrupt")["detail"]
    assert aside.name in detail
    if 0 < fewest < 200:
        assert f"{200 - len(kept)} lost ({200 - len(kept)} in messages)" in detail
    broker.wait_log(f"(?i)error.*records kept.* lost.*{aside.name}")
    broker.connect().publish("fresh", "x", qos=1, retain=True)
    broker.restart("brokerd", kill=True)
    assert retained(broker) == {**kept, "fresh": b"x"}
    assert len(list(broker.data_dir.glob("broker.db.corrupt-*[0-9]"))) == 1


def test_a_changed_byte_in_the_journal_costs_one_message(make_broker):
    broker = make_broker(anonymous=True, programs=["brokerd"])
    reader = broker.connect("reader", persistent=True)
    reader.subscribe("t", qos=1)
    reader.disconnect()
    sent = [f"message {n:02}" for n in range(50)]
    broker.connect().publish_all(("t", payload) for payload in sent)
    broker.kill()
    run_sql(broker, "PRAGMA wal_checkpoint")
    database(broker).write_bytes(database(broker).read_bytes().replace(b"ssage 25", b"ssage 52"))
    broker.start()

    sent.remove("message 25")
    assert payloads(broker.connect("reader", persistent=True).drain()) == sent
    broker.wait_log("records kept, 1 lost")


def test_a_corrupt_file_on_a_full_disk_stays_until_there_is_room(stopped):
    broker = stopped
    broker.programs = ("brokerd", "adminsrv")
    byte_changed(broker)
    damaged = database(broker).read_bytes()
    start_without_room(broker)
    assert len(retained(broker)) == 199
    assert database(broker).read_bytes() == damaged

    broker.wait_log("store_failing")
    make_room(broker)
    broker.restart(kill=True)
    assert len(retained(broker)) == 199
    assert [path.read_bytes() for path in broker.data_dir.glob("*.corrupt-*[0-9]")] == [damaged]


def files(broker):
    return {path.name: path.read_bytes() for path in broker.data_dir.iterdir() if path.is_file()}


def check(broker):
    done = subprocess.run([binary(LAUNCHER), "-config", broker.config_path, "-check"], text=True,
                          capture_output=True, env={**os.environ, **broker.env}, timeout=TIMEOUT)
    return done.returncode, done.stdout + done.stderr


def newer(broker):
    run_sql(broker, "PRAGMA user_version = 999")


def pointer_map_zeroed(broker):
    overwrite(broker, PAGE, bytes(PAGE))


@pytest.mark.parametrize("damage, cause", [
    (newer, "format version 999"), (not_a_database, "not a database"),
    (byte_changed, r"1 lost \(1 in messages\)"), (pointer_map_zeroed, "402 records kept, 0 lost"),
])
def test_check_says_what_is_wrong_and_changes_nothing(stopped, damage, cause):
    damage(stopped)
    before = files(stopped)
    status, said = check(stopped)
    assert status == 78 and re.search(f"broker.db.*{cause}", said) and "is valid" not in said
    assert files(stopped) == before


def test_check_accepts_sound_files_in_use_or_not(open_broker):
    broker = open_broker
    for end in (broker.kill, broker.stop):
        broker.connect().publish("r", "x", qos=1, retain=True)
        assert check(broker)[0] == 0
        end()
        before = files(broker)
        assert check(broker)[0] == 0
        assert files(broker) == before
        broker.start()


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
