"""NATS servers that are unfit, away, full, or no longer have the log."""

import os
import signal
import socket
from contextlib import closing

import pytest

from harness import is_listening, wait_until
from harness.cluster import Node
from harness.nats import NATS_PASSWORD, Nats, NatsServer

ALONE = ["brokerd"]
CANNOT_START = 78


def ending(node):
    assert node.wait_exit("brokerd") == CANNOT_START
    return node.log()


@pytest.mark.parametrize("jetstream, remedy", [(False, "runs without JetStream; add jetstream"),
                                               (True, "the log needs three servers")])
def test_an_unfit_server_is_refused(jetstream, remedy):
    with NatsServer(jetstream=jetstream) as server, closing(Node(server, "c", "n")) as node:
        node.spawn("brokerd")
        assert remedy in ending(node)


def test_an_old_server_is_refused():
    with closing(NatsServer()) as unused, closing(Node(unused, "c", "n")) as node, \
            socket.create_server((unused.host, unused.port)) as old:
        process = node.spawn("brokerd")
        old.settimeout(0.05)

        def greet():
            try:
                with old.accept()[0] as link:
                    link.sendall(b'INFO {"version":"2.10.26","jetstream":true,"cluster":"c"} \r\n')
            except TimeoutError:
                pass
            return not process.running

        wait_until(greet, "brokerd to give up")
        assert "2.10.26, which can lose what it has acknowledged; install" in ending(node)


def test_wrong_credentials_are_refused_and_not_logged(make_cluster):
    node = make_cluster(start=False, size=1,
                        config={"cluster": {"credentials": "mqtt:mistaken"}})[0]
    node.spawn("brokerd")
    assert "refuses the login; set cluster.credentials" in ending(node)
    assert "mistaken" not in node.log()


def test_a_node_waits_for_nats_and_outlasts_its_restart(make_cluster):
    with closing(Nats(sync=False)) as nats:
        cluster = make_cluster(nats, start=False, size=2, anonymous=True)
        node, impatient = cluster
        for each in cluster:
            each.launch()
            each.wait_log(r"waiting: NATS at \S+ cannot be reached: connection refused")
            wait_until(lambda: is_listening(each.web_port), "adminsrv to listen")
        impatient.stop()
        wait_until(lambda: b"connection refused" in node.api.request("GET", "cluster").body,
                   "the status to say why")
        assert not is_listening(node.port)

        nats.start()
        node.wait_ready()
        wait_until(lambda: node.api.get("cluster")["nats"]["sync"] == "periodic", "the status")
        client = node.connect()
        client.subscribe("a", qos=1)
        nats.wait_current(cluster.log_stream)
        node.server.restart()
        assert client.publish("a", "after", qos=1) == 0
        assert client.message().payload == b"after"
        assert NATS_PASSWORD not in node.log()
        node.stop()


def test_a_full_log_waits_for_a_snapshot_and_loses_nothing(make_cluster):
    cluster = make_cluster(size=1, anonymous=True, programs=ALONE)
    config = cluster.nats.api(f"STREAM.INFO.{cluster.log_stream}")["config"]
    cluster.nats.api(f"STREAM.UPDATE.{cluster.log_stream}", {**config, "max_bytes": 200_000})
    writer = cluster[0].connect()
    for number in range(25):
        assert writer.publish(f"kept/{number}", bytes(10_000), qos=1, retain=True) == 0
    assert "the log refuses changes: maximum bytes exceeded" in cluster[0].log()

    cluster.add().start()
    reader = cluster[1].connect()
    reader.subscribe("kept/#")
    assert len({message.topic for message in reader.messages(25)}) == 25


def replace_log(cluster, **changes):
    """With an empty one. Returns what the old one was."""
    info = cluster.nats.api(f"STREAM.INFO.{cluster.log_stream}")
    cluster.nats.api(f"STREAM.DELETE.{cluster.log_stream}")
    cluster.nats.api(f"STREAM.CREATE.{cluster.log_stream}", {**info["config"], **changes})
    return info


def test_a_node_halts_when_the_log_is_made_anew(make_cluster):
    cluster = make_cluster(size=1, programs=ALONE)
    replace_log(cluster, subjects=[f"elxmqtt.{cluster.name}.log.2"])
    assert "was made anew" in ending(cluster[0])
    assert cluster.nats.api(f"STREAM.INFO.{cluster.log_stream}")["state"]["messages"] == 0


def test_a_node_halts_when_the_log_has_other_batches_or_ends_early(make_cluster):
    cluster = make_cluster(size=1, anonymous=True, programs=ALONE)
    node = cluster[0]
    node.connect().publish("kept", "acknowledged", qos=1, retain=True)
    os.kill(node.pid(), signal.SIGSTOP)
    try:
        old = replace_log(cluster)
        wait_until(lambda: (node.server.request(old["config"]["subjects"][0], b"other", 1) or {})
                   .get("seq", 0) > old["state"]["last_seq"] + 5, "a longer log")
    finally:
        os.kill(node.pid(), signal.SIGCONT)
    assert "is no longer what this node has read" in ending(node)

    replace_log(cluster)
    node.spawn("brokerd")
    assert "NATS has lost the end of the log: it stops at 0" in ending(node)
    assert b"acknowledged" in (node.data_dir / "broker.db").read_bytes()
