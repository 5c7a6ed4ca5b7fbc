"""What the first release stored, after a clean stop, after a kill and in a backup, opens whole."""

import lzma
import sqlite3
import tarfile
from contextlib import closing

import pytest

from harness import V5, Type, packets, wait_until
from harness.clock import FakeClock
from make_version1 import BACKUP, LARGE, PASSWORD, archive
from storage_tools import make_room, restored, start_without_room

LOGIN = {"username": "device", "password": PASSWORD}
RETAINED = {**{f"kept/{n}": f"value {n}".encode() * 30 for n in range(2, 100)},
            "kept/1": b"replaced", "kept/large": LARGE}


@pytest.fixture(params=["stop", "kill"])
def old(make_broker, request):
    """Starts a minute after the data was stored, so that nothing in it has fallen due."""
    broker = make_broker(start=False)
    broker.data_dir.mkdir(0o700)
    with tarfile.open(archive(request.param)) as tar:
        for member in tar:
            (broker.data_dir / member.name).write_bytes(tar.extractfile(member).read())
        FakeClock(broker).set(max(member.mtime for member in tar) + 60)
    return broker


def retained(broker):
    with broker.connect(**LOGIN) as reader:
        reader.subscribe("kept/#")
        return {message.topic: message.payload for message in reader.drain()}


def assert_whole(broker):
    assert restored(broker) == "retained=100 sessions=2 subscriptions=2 delayed=1"
    assert retained(broker) == RETAINED
    assert broker.api.get("settings")["broker"]["maxQueuedMessages"] == 777
    assert broker.events(reason="user_created")
    assert broker.connect(**LOGIN).publish("secret/x", "refused", qos=1) == 0x87
    assert not list(broker.data_dir.glob("*.corrupt-*"))


def assert_queues_are_whole(broker):
    broker.set(willGraceSeconds=0)
    broker.restart("brokerd", kill=True)
    reader = broker.connect("reader", persistent=True, **LOGIN)
    messages = {message.payload: message for message in reader.messages(4)}
    assert set(messages) == {b"in the tables", b"for the group", b"exactly once", b"gone"}
    assert messages[b"in the tables"].properties == {"content_type": "text/plain"}
    writer = broker.connect("writer", persistent=True, **LOGIN)
    writer.send(packets.publish(V5, "queue/b", "exactly once", qos=2, packet_id=77, dup=True))
    writer.expect(Type.PUBREC, 77)
    reader.expect_nothing()


def test_it_opens_whole_and_gets_its_checksums(old):
    old.start()
    assert_whole(old)
    with closing(sqlite3.connect(old.data_dir / "broker.db")) as db:
        wait_until(lambda: not db.execute("SELECT 1 FROM messages WHERE checksum IS NULL")
                   .fetchall(), "the checksums")
    assert_queues_are_whole(old)
    assert_whole(old)


def test_its_backup_restores_whole(make_broker, tmp_path):
    (tmp_path / "old.tar").write_bytes(lzma.decompress(BACKUP.read_bytes()))
    broker = make_broker(start=False)
    own = broker.config
    broker.config_path.unlink()
    result = broker.ctl("restore", tmp_path / "old.tar", broker.dir)
    assert result.returncode == 0, result.stderr
    broker.configure(own)
    with tarfile.open(BACKUP) as tar:
        FakeClock(broker).set(tar.next().mtime + 60)
    broker.start()
    assert_whole(broker)
    assert_queues_are_whole(broker)


def test_it_opens_whole_on_a_full_disk(old):
    start_without_room(old)
    assert_whole(old)
    old.wait_log("store_failing")
    make_room(old)
    assert_queues_are_whole(old)


def test_a_zeroed_page_of_it_does_not_empty_the_broker(old):
    with (old.data_dir / "broker.db").open("r+b") as file:
        file.seek(3 * 8192)  # the root of the messages
        file.write(bytes(8192))
    old.start()
    assert retained(old) == RETAINED
