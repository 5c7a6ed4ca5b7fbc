"""What sinks, the history, bridges and I/O threads hold when the far end does not keep up."""

import json
import socket
import time
from contextlib import suppress

import pytest

from bridges.bridging import add_bridge, wait_error
from harness import V5, Type, packets, wait_until
from harness.web_target import WebTarget
from history.keeping import files, keep, settled
from pressure import KIB, MIB, flood
from sinks.sinks import Sink


@pytest.fixture
def web(free_port):
    with WebTarget(free_port()) as running:
        yield running


def test_a_sink_without_a_target_keeps_its_backlog_on_disk(broker, pressure, free_port):
    sink = Sink(broker, "http", {"url": f"http://{broker.host}:{free_port()}"}, "payload")
    with pressure(brokerd=150 * MIB):
        sink.wait(queued=flood(broker.connect(), f"{sink.topic}/x", 500 * MIB), dropped=0)


@pytest.mark.parametrize("select, size, reason", [
    ("payload.n", MIB + 1, "1 MiB"),
    (", ".join(f"length(upper(payload_text)) AS c{n}" for n in range(60)), MIB, "too much"),
    ("replace(" * 12 + "payload_text" + ", '1', '11111111')" * 12 + " AS n", 100, "over 2 MiB"),
], ids=["payload", "work", "growth"])
def test_a_rule_is_stopped(broker, pressure, web, select, size, reason):
    sink = Sink(broker, "http", {"url": web.url}, select)
    with pressure():
        sink.publish(*["1" * size] * 20)
        sink.wait(setAside=20, sent=0)
    assert reason in sink.set_aside()[0]["reason"]


def test_a_request_past_4_mib_is_set_aside(broker, pressure, web):
    sink = Sink(broker, "http", {"url": web.url, "format": "text", "template": "${t}" * 1000},
                "payload_text AS t")
    with pressure():
        sink.publish(*["x" * MIB] * 20)
        sink.wait(setAside=20, sent=0)


def test_a_sink_sets_aside_256_mib(broker, pressure, web):
    sink = Sink(broker, "http", {"url": web.url})
    with pressure(brokerd=200 * MIB):
        count = flood(broker.connect(), f"{sink.topic}/x", 320 * MIB, 2 * MIB)
        sink.wait(queued=0, setAside=127, dropped=count - 127)
    broker.wait_event(reason="set_aside_full")


def test_a_reply_without_end_is_cut_off(broker, pressure, free_port):
    port = free_port()
    sink = Sink(broker, "http", {"url": f"http://{broker.host}:{port}"}, timeoutSeconds=1)
    with socket.create_server((broker.host, port)) as service, pressure():
        service.settimeout(30)
        sink.publish_numbers([1])
        with service.accept()[0] as link, pytest.raises(ConnectionError):
            link.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
            end = time.monotonic() + 3
            while time.monotonic() < end:
                link.sendall(bytes(MIB))
        sink.wait(sent=1)


def test_sinks_that_feed_each_other_stop_at_the_fifth(broker, pressure):
    names = [f"s{number}" for number in range(8)]
    for name in names:
        broker.api.post("sinks", {"name": name, "sql": 'SELECT id FROM "ring"', "kind": "publish",
                                  "publish": {"topic": "ring"}})

    def total(counter):
        return sum(sink["counters"][counter] for sink in broker.api.items("sinks"))

    with pressure():
        broker.connect().publish("ring", "once", 1)
        wait_until(lambda: total("sent") >= 8 + 8 * 7 + 8 * 7 * 6 + 8 * 7 * 6 * 5
                   and not total("queued"), "the ring to come to rest")
    assert total("sent") == 2080


def test_the_history_keeps_to_its_size_and_its_pages(broker, pressure):
    broker.set(maxHistoryBytes=64 * MIB)
    keep(broker, "kept/#")
    with pressure(brokerd=150 * MIB, adminsrv=250 * MIB):
        flood(broker.connect(), "kept/x", 400 * MIB, MIB)
        settled(broker)
        wait_until(lambda: sum(path.stat().st_size for path in files(broker)) <= 64 * MIB,
                   "the oldest files to go")
        page = broker.api.get("history", limit=1000, maxPayload=MIB)
    assert page["next"] and 0 < len(page["items"]) <= 16
    broker.wait_event(reason="history_full")


def test_a_chart_sees_1024_numbers_of_a_payload(broker, pressure):
    keep(broker, "kept/#")
    with pressure():
        broker.connect().publish_all([("kept/x", json.dumps([1] * 50_000))] * 100)
        broker.connect().publish("kept/x", json.dumps([1] * 100_000), 1)
        settled(broker)
        counts = [sum(step["count"] for step in broker.api.get(
            "history/series", filter="kept/x", field=field, seconds=600)["items"])
            for field in ("1023", "1024")]
    assert counts == [100, 0]


def test_a_bridge_that_is_down_notes_200000_changes_and_then_copies_all(broker, pressure,
                                                                        make_broker):
    peer, count = make_broker(anonymous=True), 220_000
    add_bridge(broker, peer.port, {"filter": "r/#", "direction": "out", "qos": 1})
    peer.stop()
    writer = broker.connect()
    with pressure(brokerd=200 * MIB):
        for start in range(0, count, 1000):
            writer.send(*(packets.publish(V5, f"r/{number}", "x", retain=True)
                          for number in range(start, start + 1000)))
        writer.ping()
        peer.start()
        wait_until(lambda: peer.stats()["retained"] == count, "the peer to have them all", 90)


def test_a_bridge_refuses_a_huge_connack(broker, pressure, free_port):
    port = free_port()
    with socket.create_server((broker.host, port)) as peer, pressure():
        peer.settimeout(30)
        add_bridge(broker, port, wait=False)
        with peer.accept()[0] as link, suppress(ConnectionError):
            link.sendall(bytes([Type.CONNACK << 4]) + packets.varint(MIB) + bytes(MIB))
        wait_error(broker, f"the limit is {256 * KIB}")


def test_io_threads_hold_little_for_clients_that_do_not_read(broker, pressure, make_crowd):
    broker.configure({"mqtt": {"ioThreads": 3}})
    broker.restart("brokerd")
    broker.set(maxQueuedBytes=MIB)
    crowd = make_crowd()
    for number in range(500):
        crowd.add(packets.connect(V5, f"deaf{number}") + packets.subscribe(V5, 1, [("t", 0)]),
                  narrow=True)
    wait_until(lambda: broker.stats()["subscriptions"] == 500, "the subscriptions")
    with pressure():
        flood(broker.connect(), "t", 500 * MIB)
    assert crowd.open_count() == 500
