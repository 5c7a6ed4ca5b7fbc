"""Snapshots, trimming, and the nodes that come back by them."""

import base64
import json
import os

import pytest

from harness import LAUNCHER, wait_until
from harness.cluster import EXIT_RELOAD

PAYLOAD = os.urandom(700_000)  # more than a chunk, and than a batch


@pytest.fixture
def cluster(make_cluster):
    return make_cluster(size=2, anonymous=True, programs=["brokerd"],
                        config={"cluster": {"snapshotBytes": 1}})


def manifest(cluster):
    reply = cluster.nats.api(f"STREAM.MSG.GET.{cluster.snapshot_stream}",
                             {"last_by_subj": f"elxmqtt.{cluster.name}.snapshot.manifest"})
    return json.loads(base64.b64decode(reply["message"]["data"])) if "message" in reply else {}


def state(cluster, stream):
    return cluster.nats.api(f"STREAM.INFO.{stream}")["state"]


def trim_all_so_far(cluster):
    end = state(cluster, cluster.log_stream)["last_seq"]
    writer = cluster[0].connect()

    def trimmed():
        writer.publish("filler", "x", qos=1, retain=True)
        return state(cluster, cluster.log_stream)["first_seq"] > end + 1

    wait_until(trimmed, "the log to be trimmed")


def retained(node, topic):
    reader = node.connect()
    reader.subscribe(topic)
    return reader.message().payload


def test_the_log_is_trimmed_and_nodes_come_by_a_snapshot(cluster):
    leader, returning = cluster
    reader = returning.connect("reader", persistent=True)
    reader.subscribe("queued", qos=1)
    reader.disconnect()
    returning.stop()
    leader.connect().publish("large", PAYLOAD, qos=1, retain=True)
    leader.connect().publish("queued", "once", qos=1)
    trim_all_so_far(cluster)

    # Each is read before the manifest, which can only have moved on.
    log, snapshots = state(cluster, cluster.log_stream), state(cluster, cluster.snapshot_stream)
    latest = manifest(cluster)
    assert log["first_seq"] <= latest["previousPosition"] < latest["position"]
    assert 1 < snapshots["first_seq"] <= latest["previousStart"]

    returning.spawn("brokerd")
    assert returning.wait_exit("brokerd") == EXIT_RELOAD
    assert "the log no longer has" in returning.log()
    cluster.add()
    cluster.start()
    assert retained(returning, "large") == retained(cluster[2], "large") == PAYLOAD
    reader = returning.connect("reader", persistent=True)
    leader.connect().publish("queued", "last", qos=1)
    assert [message.payload for message in reader.messages(2)] == [b"once", b"last"]
    assert not list(returning.data_dir.glob("*.tmp*"))


def test_a_node_whose_files_are_damaged_loads_a_snapshot(make_cluster):
    cluster = make_cluster(size=2, anonymous=True, programs=["brokerd"])
    node = cluster[1]
    store, membership = node.data_dir / "broker.db", node.data_dir / "cluster.json"
    cluster[0].connect().publish("kept", "a payload to damage", qos=1, retain=True)

    def corrupt():
        assert b"a payload to damage" in store.read_bytes()
        store.write_bytes(store.read_bytes().replace(b"a payload to", b"A PAYLOAD TO"))
        node.programs = [LAUNCHER]  # which starts it again

    def interrupt_a_load():
        membership.write_text(json.dumps({**json.loads(membership.read_text()), "reload": True}))
        (node.data_dir / "users.json").write_text("{}")
        (node.data_dir / "broker.db-wal").write_bytes(PAYLOAD)

    for loads, damage in enumerate((interrupt_a_load, store.unlink, node.wipe, corrupt), 2):
        node.stop()
        damage()
        node.start()
        assert node.log().count("loaded the snapshot") == loads
        assert retained(node, "kept") == b"a payload to damage"


def test_a_damaged_snapshot_gives_way_to_the_one_before(cluster):
    leader, node = cluster
    node.stop()
    node.wipe()
    leader.connect().publish("kept", "whole", qos=1, retain=True)
    trim_all_so_far(cluster)
    leader.stop()
    chunk = f"elxmqtt.{cluster.name}.snapshot.{manifest(cluster)['snapshot']}.1.0"
    stored = cluster.nats.api(f"STREAM.MSG.GET.{cluster.snapshot_stream}", {"last_by_subj": chunk})
    data = base64.b64decode(stored["message"]["data"])
    assert "error" not in cluster.nats[0].request(chunk, data[:-1] + bytes([data[-1] ^ 1]))

    node.start()
    assert "snapshot is damaged" in node.log()
    assert retained(node, "kept") == b"whole"


def test_the_leader_replaces_snapshots_that_nats_has_lost(make_cluster):
    cluster = make_cluster(size=1, anonymous=True, programs=["brokerd"])
    cluster[0].connect().publish("kept", "whole", qos=1, retain=True)
    cluster.nats.api(f"STREAM.DELETE.{cluster.snapshot_stream}")
    node = cluster.add()
    node.start()
    assert "founded" not in node.log()
    assert retained(node, "kept") == b"whole"
