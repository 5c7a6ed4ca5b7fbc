"""Founding a cluster, joining one, and being refused."""

import base64
import json
import shutil

import pytest

from harness import Will, wait_until

ALONE = ["brokerd"]
CANNOT_START = 78


def files(node):
    return {name: (node.data_dir / name).read_bytes()
            for name in ("users.json", "broker.db", "cluster.json")
            if (node.data_dir / name).exists()}


def refusal(node):
    """What brokerd says as it ends by itself."""
    before = len(node.log("brokerd"))
    node.spawn("brokerd")
    assert node.wait_exit("brokerd") == CANNOT_START
    return node.log("brokerd")[before:]


def leave_data(node, **options):
    reader = node.connect("reader", persistent=True, **options)
    reader.subscribe("queued", qos=1)
    reader.disconnect()
    writer = node.connect(**options)
    writer.publish("queued", "waiting", qos=1)
    writer.publish("kept", "retained", qos=1, retain=True)


def check_data(node, **options):
    reader = node.connect("reader", persistent=True, **options)
    assert reader.message().payload == b"waiting"
    reader.subscribe("kept")
    assert reader.message().payload == b"retained"


def test_a_single_brokers_data_seeds_the_cluster(make_broker, make_cluster):
    single = make_broker()
    user = single.add_user()
    leave_data(single, user=user)
    single.kill()  # so that some of it is still in the WAL
    cluster = make_cluster(start=False, size=2, programs=ALONE)
    shutil.copytree(single.data_dir, cluster[0].data_dir, ignore=shutil.ignore_patterns("run"))
    cluster.start()
    check_data(cluster[1], user=user)

    # As if the founder had been killed right after it wrote the first manifest.
    cluster[0].stop()
    cluster[0].wipe()
    shutil.copytree(single.data_dir, cluster[0].data_dir, ignore=shutil.ignore_patterns("run"))
    stored = cluster.nats.api(f"STREAM.MSG.GET.{cluster.snapshot_stream}",
                              {"last_by_subj": f"elxmqtt.{cluster.name}.snapshot.manifest"})
    founder = json.loads(base64.b64decode(stored["message"]["data"]))["founder"]
    (cluster[0].data_dir / "cluster.json").write_text(
        json.dumps({"name": cluster.name, "id": 0, "founder": founder}))
    cluster[0].start()
    reader = cluster[0].connect(user=user)
    reader.subscribe("kept")
    assert reader.message().payload == b"retained"


def test_nodes_without_data_start_at_once_and_found_one_cluster(make_cluster):
    cluster = make_cluster(start=False, programs=ALONE)
    for node in cluster:
        node.launch()
    cluster.start()
    assert len({json.loads(files(node)["cluster.json"])["id"] for node in cluster}) == 1
    config = cluster.nats.api(f"STREAM.INFO.{cluster.log_stream}")["config"]
    assert (config["num_replicas"], config["storage"], config["discard"]) == (3, "file", "new")


def test_only_a_node_without_data_of_its_own_joins(make_broker, make_cluster):
    cluster = make_cluster(size=1, anonymous=True, programs=ALONE)

    with_settings = cluster.add(settings={"maxInflight": 7})
    with_messages = cluster.add()
    single = make_broker(anonymous=True, programs=ALONE)
    leave_data(single)
    single.stop()
    with_messages.data_dir.mkdir()
    shutil.copy(single.data_dir / "broker.db", with_messages.data_dir)
    for node in with_settings, with_messages:
        before = files(node)
        assert "holds data of its own" in refusal(node)
        assert files(node) == before

    unused = make_broker()
    unused.login()
    unused.stop()
    fresh = cluster.add()
    shutil.copytree(unused.data_dir, fresh.data_dir, ignore=shutil.ignore_patterns("run"))
    fresh.start()
    fresh.connect().publish("a", qos=1)


def test_a_members_data_serves_no_other_cluster_and_no_single_broker(make_cluster):
    cluster = make_cluster(size=1, anonymous=True, programs=ALONE)
    node = cluster[0]
    node.stop()
    before, keys = files(node), node.config["cluster"]

    node.configure({"cluster": {"name": "other"}})
    assert f"belongs to the cluster {cluster.name}, not to other" in refusal(node)
    node.configure({"cluster": None})
    assert "belongs to a node of a cluster" in refusal(node)

    node.configure({"cluster": keys})
    for stream in cluster.log_stream, cluster.snapshot_stream:
        cluster.nats.api(f"STREAM.DELETE.{stream}")
    cluster.add().start()
    assert "belongs to another cluster" in refusal(node)
    assert files(node) == before


def test_a_second_node_of_one_name_is_refused(make_cluster):
    cluster = make_cluster(size=1, anonymous=True, programs=ALONE)
    client = cluster[0].connect()
    assert "a running node is called node1 already" in refusal(cluster.add("node1"))
    assert client.publish("a", qos=1) < 0x80


def test_a_node_that_stops_tells_the_others_and_publishes_no_will(make_cluster):
    cluster = make_cluster(size=2, anonymous=True)
    watcher = cluster[0].connect()
    watcher.subscribe("will", qos=1)
    cluster[1].connect("device", persistent=True, will=Will("will", "gone", qos=1))
    cluster[1].stop()
    assert "could not be told" not in cluster[1].log()
    cluster[0].wait_event(reason="node_left")
    cluster[0].connect("device", persistent=True).publish("will", "back", qos=1)
    assert watcher.message().payload == b"back"


@pytest.mark.parametrize("target", ["cluster", "single broker"])
def test_a_backup_of_any_node_is_restored_as(target, make_broker, make_cluster):
    old = make_cluster(size=2)
    user = old[0].add_user()
    leave_data(old[0], user=user)
    online = old[0].connect("online", persistent=True, user=user)
    online.subscribe("later", qos=1)
    archive = old[1].dir / "backup.tar"

    def restored():
        shutil.rmtree(old[1].dir / "restored", ignore_errors=True)
        archive.unlink(missing_ok=True)
        assert old[1].ctl("backup", archive).returncode == 0
        assert old[1].ctl("restore", archive, "restored").returncode == 0
        return b"later" in (old[1].dir / "restored/data/broker.db").read_bytes()

    wait_until(restored, "the second node to have stored the last change")
    new = make_cluster(start=False, size=2, programs=ALONE) if target == "cluster" else None
    first = new[0] if new else make_broker(start=False, programs=ALONE)
    shutil.move(old[1].dir / "restored/data", first.data_dir)
    (new or first).start()

    last = new[1] if new else first
    check_data(last, user=user)
    first.connect(user=user).publish("later", "since", qos=1)
    assert last.connect("online", persistent=True, user=user).message().payload == b"since"
