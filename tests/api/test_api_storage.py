"""admin.db when it is not as it should be, and backups."""

import io
import json
import sqlite3
import subprocess
import tarfile
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from harness import wait_until


@pytest.fixture
def stopped(make_broker):
    """An installation that has run, with a few hundred pages of events in admin.db."""
    broker = make_broker(programs=["adminsrv"])
    broker.stop()
    with closing(sqlite3.connect(broker.data_dir / "admin.db")) as db, db:
        db.executemany("INSERT INTO events (time, type, reason, client_id, username, address,"
                       " detail, count) VALUES (1, 'admin', '', '', '', '', ?, 1)",
                       [("x" * 1000,)] * 3000)
    return broker


def damage(path, offset):
    with open(path, "r+b") as file:
        file.seek(offset)
        file.write(b"\xde\xad" * 20_000)
    return path.read_bytes()


def test_a_newer_file_stops_the_start_untouched(stopped):
    path = stopped.data_dir / "admin.db"
    with closing(sqlite3.connect(path)) as db:
        db.execute("PRAGMA user_version = 2")
    before = path.read_bytes()
    for flags in (["-check"], []):
        stopped.spawn("adminsrv", *flags)
        assert stopped.wait_exit("adminsrv") != 0
    assert stopped.log().count("admin.db has format version 2") == 2
    assert path.read_bytes() == before


def test_a_file_that_cannot_be_opened_stops_the_start(stopped):
    (stopped.data_dir / "admin.db").unlink()
    (stopped.data_dir / "admin.db").mkdir()
    stopped.spawn("adminsrv")
    assert stopped.wait_exit("adminsrv") == 78
    assert "admin.db: unable to open" in stopped.log()


@pytest.mark.parametrize("offset, running", [(0, False), (200_000, False), (200_000, True)])
def test_a_corrupt_file_is_set_aside(stopped, offset, running):
    if running:
        stopped.start()
    damaged = damage(stopped.data_dir / "admin.db", offset)
    if running:
        assert stopped.api.request("GET", "events", q="nowhere").status == 503
    else:
        stopped.start()
    assert "store_corrupt" in [item["kind"] for item in stopped.stats()["attention"]]
    [aside] = stopped.data_dir.glob("admin.db.corrupt-*[0-9]")
    assert aside.read_bytes() == damaged
    assert aside.name in stopped.wait_event(reason="store_corrupt")["detail"]
    assert stopped.login().get("users")["total"] == 0


def test_a_backup_under_load_restores_to_a_working_broker(make_broker):
    broker = make_broker(config={"tls": {"cert": None, "key": None}})
    user = broker.add_user()
    reader = broker.connect("reader", user=user, persistent=True)
    reader.subscribe("count/#", qos=1)
    reader.disconnect()
    writer, acknowledged, done = broker.connect(user=user), [], threading.Event()

    def load():
        while not done.is_set():
            writer.publish(f"count/{len(acknowledged)}", "x" * 1000, qos=1, retain=True)
            acknowledged.append(True)

    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(load)
        try:
            wait_until(lambda: len(acknowledged) >= 300, "some load")
            promised = len(acknowledged)
            archive = broker.token().request("GET", "backup").body
        finally:
            done.set()
        running.result()
    with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
        assert tar.getnames() == [*json.load(tar.extractfile("manifest.json"))["files"],
                                  "manifest.json"]
    assert not list(broker.data_dir.glob("backup*"))

    restored = make_broker(start=False)
    own_ports = {key: restored.config[key] for key in ("mqtt", "web")}
    subprocess.run(["tar", "-x", "-C", restored.dir], input=archive, check=True)
    restored.configure(own_ports)
    restored.start()
    restored.cert_path = broker.data_dir / "cert.pem"
    retained = restored.stats()["retained"]
    assert retained >= promised
    reader = restored.connect("reader", user=user, persistent=True, tls=True)
    assert [message.topic for message in reader.drain()] == [
        f"count/{number}" for number in range(retained)]
    assert restored.login().get("events", reason="user_created")["total"] == 1
