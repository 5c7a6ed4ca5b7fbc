"""What a node holds when NATS or another node stands still, and what NATS is made to hold."""

import os
import resource
import signal
import socket
from contextlib import closing, contextmanager, suppress

import pytest

from harness import ALLOW_ALL, V5, packets, rule, wait_until
from harness.cluster import Node
from harness.nats import Nats, NatsServer
from pressure import GIB, KIB, LONGEST_WAIT_S, MIB, flood, held

SETTINGS = {"anonymousAcl": [*ALLOW_ALL, rule("$bystander/#")]}
CANNOT_START = 78


@pytest.fixture
def pair(make_cluster):
    def make(**options):
        return make_cluster(size=2, anonymous=True, settings=SETTINGS, **options)

    return make


@pytest.fixture
def press(record):
    """Takes a node, the cap on its brokerd, and the node that must serve a bystander, if any."""
    return lambda node, cap, serving: held(node, serving and serving.connect,
                                           {"brokerd": cap, "adminsrv": 100 * MIB}, record)


@contextmanager
def stopped(pid):
    os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(pid, signal.SIGCONT)


def push(client, qos, total_bytes):
    """Sends without reading, and stops early once the node takes no more. Returns the bytes."""
    packet, sent = packets.publish(V5, "flood", bytes(64 * KIB), qos=qos), 0
    client.transport.settimeout(1)
    with suppress(TimeoutError):
        while sent < total_bytes:
            client.transport.sendall(packet)
            sent += len(packet)
    return sent


def serves(node):
    return node.api.request("GET", "/healthz").status == 200


def log_state(cluster):
    return cluster.nats.api(f"STREAM.INFO.{cluster.log_stream}")["state"]


def test_a_node_whose_nats_stands_still_drops_qos_0_and_slows_the_rest(pair, press):
    with Nats() as nats:
        cluster = pair(nats=nats)
        node, other = cluster
        other.connect().subscribe("flood")
        careless, careful = node.connect(), node.connect()
        with press(node, 150 * MIB, None), stopped(node.server.process.pid):
            assert push(careless, 0, 250 * MIB) >= 250 * MIB
            assert push(careful, 1, GIB) < 200 * MIB
        assert "QoS 0 messages for other nodes are dropped" in node.log()
        cluster.close_clients()
        wait_until(lambda: serves(node), "the node to serve again", 60)
        assert node.connect().publish("after", "", 1) == 0
        for each in cluster:
            each.stop()


def test_a_node_that_stood_still_catches_up_in_little_memory(pair, press):
    node, slow = pair(config={"cluster": {"snapshotBytes": GIB}})
    reader = slow.connect("reader", persistent=True)
    reader.subscribe("logged", 1)
    reader.disconnect()
    slow.connect().subscribe("flood")
    with press(slow, 200 * MIB, None):
        with stopped(slow.pid()):
            push(node.connect(), 0, 300 * MIB)
            count = flood(node.connect(), "logged", 300 * MIB)
        wait_until(lambda: serves(slow) and slow.stats()["queued"]["messages"] >= count,
                   "the node to catch up", 60)


def test_the_log_keeps_to_two_snapshots_worth(pair, press):
    cluster = pair()
    writer = cluster[0].connect()
    with press(cluster[0], 150 * MIB, cluster[1]):
        for _ in range(10):
            flood(writer, "flood", 32 * MIB, retain=True)
            wait_until(lambda: log_state(cluster)["bytes"] < 200 * MIB, "the log to be trimmed")
    assert log_state(cluster)["first_seq"] > 1


def test_a_full_log_slows_publishers(pair, press):
    cluster = pair()
    config = cluster.nats.api(f"STREAM.INFO.{cluster.log_stream}")["config"]
    cluster.nats.api(f"STREAM.UPDATE.{cluster.log_stream}", {**config, "max_bytes": 16 * MIB})
    with press(cluster[0], 150 * MIB, None):
        flood(cluster[0].connect(), "flood", 24 * MIB)
    assert "the log refuses changes" in cluster[0].log()


@pytest.mark.parametrize("qos", [0, 1])
def test_the_largest_packet_crosses_in_parts(pair, press, qos):
    node, other = pair()
    reader, payload = other.connect(), os.urandom(16 * MIB - 100)
    reader.subscribe("large", qos)
    with press(node, 250 * MIB, other):
        for _ in range(3):
            assert node.connect().publish("large", payload, qos) == 0
            assert reader.message().payload == payload


def test_a_17th_node_is_refused(make_cluster, press):
    cluster = make_cluster(size=1, anonymous=True, settings=SETTINGS)
    with press(cluster[0], 100 * MIB, cluster[0]):
        for _ in range(15):
            cluster.add(programs=["brokerd"]).start()
        surplus = cluster.add()
        surplus.spawn("brokerd")
        assert surplus.wait_exit("brokerd") == CANNOT_START
    assert "there are 16 other nodes" in surplus.log()


def test_a_greeting_without_end_is_refused():
    with closing(NatsServer()) as unused, closing(Node(unused, "c", "n")) as node, \
            socket.create_server((unused.host, unused.port)) as impostor:
        process = node.spawn("brokerd")
        resource.prlimit(process.pid, resource.RLIMIT_DATA, (512 * MIB,) * 2)
        impostor.settimeout(0.05)

        def greet():
            with suppress(TimeoutError), impostor.accept()[0] as link:
                link.settimeout(LONGEST_WAIT_S)
                with pytest.raises(ConnectionError):
                    for _ in range(100):
                        link.sendall(b"INFO " + b"x" * MIB)
            return not process.running

        wait_until(greet, "brokerd to give up")
        assert node.wait_exit("brokerd") == CANNOT_START and "is no NATS server" in node.log()
