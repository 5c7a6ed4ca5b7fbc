"""Sinks that write to a real PostgreSQL and a real MariaDB."""

import json

import pytest
from sinks import Sink, endure
from tables import Tables

from harness import unique


@pytest.fixture(scope="module", params=["postgres", "mysql"])
def db(request):
    with Tables(request.param) as running:
        yield running


def table_sink(hub, db, columns, select, **fields):
    table = unique("t").replace("-", "_").lower()
    if columns:
        db.create(table, columns)
    return table, Sink(hub, db.kind, {"dsn": db.server.dsn(), "table": table}, select, **fields)


def test_the_test_button_makes_the_table_and_leaves_no_row(hub, db):
    table, sink = table_sink(hub, db, None, "id, time, payload.temp, payload.on AS lit, "
                             "payload.note, payload.tags, payload_bytes AS raw")
    assert "mqttpass" not in json.dumps(sink.get())
    note = "'); DROP TABLE x; -- $1 ? é😀"
    sample = json.dumps({"temp": 21, "on": True, "note": note, "tags": [1]})
    missing = sink.trial("test", sample)
    assert missing["outcome"] == "failed" and "exist" in missing["detail"]
    assert sink.trial("test", sample, createTable=True)["outcome"] == "taken"
    assert sink.trial("test", '{"temp": "warm"}')["outcome"] == "rejected"
    assert db.rows(f"SELECT count(*) FROM {table}") == [["0"]]

    sink.publish(sample.replace("21", "21.25"), b"\xff\x00")
    sink.wait(sent=2, queued=0)
    hexadecimal = {"postgres": "encode(raw, 'hex')", "mysql": "lower(hex(raw))"}[db.kind]
    assert db.rows(f"SELECT temp, note, tags FROM {table} WHERE lit") == [["21.25", note, "[1]"]]
    assert db.rows(f"SELECT {hexadecimal} FROM {table} WHERE temp IS NULL") == [["ff00"]]
    now = {"postgres": "now()", "mysql": "utc_timestamp(3)"}[db.kind]
    assert db.rows(f"SELECT count(*) FROM {table} WHERE time BETWEEN "
                   f"{now} - INTERVAL '10' MINUTE AND {now}") == [["2"]]


def test_bad_rows_are_set_aside_and_repeats_are_counted(hub, db):
    table, sink = table_sink(hub, db, "n int NOT NULL UNIQUE CHECK (n <> 300), s varchar(3)",
                             "payload.n, payload.s")
    rows = [{"n": n} for n in range(600)]
    rows[100:103] = {"n": "many"}, {"n": 101, "s": "too long"}, {}
    sink.publish(*map(json.dumps, rows + rows[:3]))
    sink.wait(sent=596, duplicates=3, setAside=4, queued=0)
    assert db.numbers(table) == [n for n in range(600) if n not in (100, 101, 102, 300)]
    assert "too long" in sink.set_aside()[1]["reason"]


def test_rows_wait_for_their_table(hub, db):
    table, sink = table_sink(hub, db, None, "payload.n")
    sink.publish_numbers(range(10))
    sink.wait_error("exist")
    db.create(table, "n int")
    sink.wait(sent=10, setAside=0)


def test_a_row_that_always_times_out_blocks_nothing(hub, db):
    table, sink = table_sink(hub, db, "n int", "payload.n", timeoutSeconds=1, batchSize=1)
    db.server.run({
        "postgres": "CREATE FUNCTION stall() RETURNS trigger LANGUAGE plpgsql AS "
                    "'BEGIN PERFORM pg_sleep(60); RETURN NULL; END';"
                    f"CREATE TRIGGER stall BEFORE INSERT ON {table} FOR EACH ROW WHEN (NEW.n < 0) "
                    "EXECUTE FUNCTION stall()",
        "mysql": f"DELIMITER //\nCREATE TRIGGER stall BEFORE INSERT ON {table} FOR EACH ROW "
                 "IF NEW.n < 0 THEN DO SLEEP(60); SIGNAL SQLSTATE '45000'; END IF //"}[db.kind])
    sink.publish_numbers([-1, 1, 2])
    sink.wait(setAside=1, queued=0)
    assert sink.set_aside()[0]["payload"] == '{"n": -1}'
    assert list(dict.fromkeys(db.numbers(table))) == [1, 2]


def test_a_server_on_another_machine_is_verified(hub, db):
    """127.1 is this machine too, but not by a name that is exempt."""
    table, sink = table_sink(hub, db, "n int", "payload.n")
    way_out = {"postgres": "sslmode=disable", "mysql": "tls=false"}[db.kind]
    elsewhere = db.server.dsn().replace("127.0.0.1", "127.1")
    refused, taken = (sink.trial("test", '{"n": 1}', {db.kind: {"dsn": dsn}})
                      for dsn in (elsewhere, f"{elsewhere}?{way_out}"))
    assert refused["outcome"] == "failed" and way_out in refused["detail"]
    assert taken["outcome"] == "taken"


def test_all_arrives_in_order_across_kills_and_a_restart(hub, db):
    table, sink = table_sink(hub, db, "n int", "payload.n")
    endure(sink, db.server, lambda: db.numbers(table), {"table": "missing"})
    assert "mqttpass" not in hub.log()
