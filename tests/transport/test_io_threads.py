"""mqtt.ioThreads, and what must hold although a socket and the core are on different threads."""

import os
import random
import signal
import socket
from contextlib import contextmanager
from pathlib import Path

import pytest

from harness import V5, Type, open_socket, packets, unique
from harness.ways import EveryWayBroker


@pytest.fixture(scope="module")
def _threaded():
    with EveryWayBroker(config={"mqtt": {"ioThreads": 3}}) as running:
        yield running


@pytest.fixture
def threaded(_threaded):
    yield _threaded
    _threaded.close_clients()


def watched_sockets(broker):
    """How many TCP sockets each epoll set of brokerd watches."""
    base = Path(f"/proc/{broker.pid()}")
    inodes = {row.split()[9] for row in Path("/proc/net/tcp").read_text().splitlines()[1:]
              if row.split()[1].endswith(f":{broker.port:04X}") and row.split()[3] == "01"}
    counts = []
    for info in (base / "fdinfo").iterdir():
        try:
            rows = [row for row in info.read_text().splitlines() if row.startswith("tfd:")]
        except FileNotFoundError:
            continue
        counts.append(sum(str(int(row.split("ino:")[1].split()[0], 16)) in inodes for row in rows))
    return [count for count in counts if count]


@contextmanager
def frozen(broker):
    os.kill(broker.pid(), signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(broker.pid(), signal.SIGCONT)


def test_the_threads_are_shown_and_share_the_clients(make_broker):
    broker = make_broker(anonymous=True, env={"ELXMQTT_MQTT_IO_THREADS": "2"})
    for _ in range(6):
        client = broker.connect()
        client.ping()
    assert watched_sockets(broker) == [3, 3]
    assert broker.stats()["broker"]["ioThreads"] == 2
    assert b"\nelxmqtt_io_threads 2\n" in broker.api.request("GET", "/metrics").body
    assert "I/O threads    2\n" in broker.ctl("status").stdout


def test_on_one_core_the_default_is_none(make_broker):
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, [min(cores)])
    try:
        broker = make_broker(config={"mqtt": {"ioThreads": None}})
    finally:
        os.sched_setaffinity(0, cores)
    assert broker.stats()["broker"]["ioThreads"] == 0


@pytest.mark.parametrize("way", ["mqtt.tcp", "mqtt.tls", "mqtt.wss"])
def test_what_a_full_socket_leaves_is_sent_later_in_order(threaded, way):
    chance = random.Random(way)
    topic = unique()
    # Some are copied into the outbox and some are referred to; together they overfill a socket.
    payloads = [chance.randbytes(chance.choice([1, 300, 1900, 2100, 70_000])) for _ in range(600)]
    reader = threaded.enter(way)
    reader.subscribe(topic, 1)
    writer = threaded.connect()
    assert not any(writer.publish_all((topic, payload) for payload in payloads))
    for payload, message in zip(payloads, reader.messages(len(payloads))):
        assert message.payload == payload
    reader.expect_nothing()


def test_a_subscriber_that_reads_gets_a_burst_of_qos_0_whole(threaded):
    topic = unique()
    readers = [threaded.connect() for _ in range(3)]
    for reader in readers:
        reader.subscribe(topic)
    payloads = [b"%d" % number for number in range(2000)]
    threaded.connect().send(*(packets.publish(V5, topic, payload) for payload in payloads))
    for reader in readers:
        assert [message.payload for message in reader.messages(len(payloads))] == payloads


def test_a_client_that_only_stops_sending_gets_its_answers(threaded):
    for _ in range(10):
        client = threaded.connect()
        client.ping()
        with frozen(threaded):
            client.send(packets.publish(V5, unique(), b"", qos=1, packet_id=7), packets.PINGREQ)
            client.transport.shutdown(socket.SHUT_WR)
        client.expect(Type.PUBACK, 7)
        client.expect(Type.PINGRESP)
        client.expect_closed()


def test_a_device_that_returns_does_not_overtake_its_last_packets(threaded):
    topic, device = unique(), unique()
    watcher = threaded.connect()
    watcher.subscribe(topic)
    for number in range(30):
        old = threaded.connect(device, will=packets.Will(topic, b"will"))
        old.ping()
        with frozen(threaded):
            old.send(packets.publish(V5, topic, b"%d" % number), packets.disconnect())
            new = threaded.open(transport=open_socket(threaded.port))
            new.send(packets.connect(V5, device))
        new.expect(Type.CONNACK)
        assert [message.payload for message in watcher.arrived()] == [b"%d" % number]
        new.disconnect()
        old.close()
