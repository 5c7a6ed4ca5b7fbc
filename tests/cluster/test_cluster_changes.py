"""Users, settings and commands that go through any node, and hold on all."""

import json
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import ADMIN_PASSWORD, Refused, RestError, User, rule, unique, wait_until
from harness.api_contract import validate_as
from harness.broker import cheap_hash
from harness.cluster import Cluster

HASH = "$6$c2FsdHNhbHRzYWx0$" + "A" * 86 + "=="


@pytest.fixture(scope="module")
def nodes(shared_nats):
    with Cluster(shared_nats, anonymous=True) as cluster:
        yield cluster


@pytest.fixture
def cluster(nodes):
    yield nodes
    nodes.close_clients()


def stored(node):
    return (node.data_dir / "users.json").read_text()


def wait_same_file(cluster):
    wait_until(lambda: len({stored(node) for node in cluster}) == 1, "one users.json")


def everywhere(cluster):
    """The nodes, once each has applied all that any has. An answer usually means that, but a node
    that a busy machine holds up for 2 s is not waited for."""
    position = max(node.api.get("cluster")["position"] for node in cluster)
    for node in cluster:
        wait_until(lambda: node.api.get("cluster")["position"] >= position, "a node to follow")
    return cluster


def test_a_user_made_on_any_node_logs_in_on_all(cluster):
    users = [node.add_user() for node in cluster]
    for node in everywhere(cluster):
        for user in users:
            node.connect(user=user)
            assert node.api.get(f"users/{user.username}")["enabled"]
    wait_same_file(cluster)


def test_changes_on_all_nodes_at_once_all_take_effect(cluster):
    """Each kind of edit is redone when another node comes first, and must report it once."""
    prefix = unique("many")

    def change(node):
        name = f"{prefix}-{node.name}"
        node.add_user(name)
        node.api.patch(f"users/{name}", {"acl": [rule("changed/#")]})
        node.api.post("bans", {"kind": "clientId", "value": name})
        node.api.put("rules/limits", [{"filter": name, "messagesPerSecond": 5}])
        node.set(maxKeepAlive=1000 + int(node.name[-1]))
        report = node.api.post("import", {"version": 2, "groups": [{"name": name}]})
        assert [each["name"] for each in report["changes"]] == [name]
        report = node.api.post("import/mosquitto", {"passwordFile": f"{name}-m:{HASH}\n"})
        assert report["sections"]["users"]["added"] == 1
        assert sum("takeover" in note["message"] for note in report["notes"]) == 1
        csv = node.dir / "users.csv"
        csv.write_text(f"username\n{name}-c\n")
        done = node.ctl("users", "import", csv, "--json")
        assert done.returncode == 0, done.stderr
        (password,) = re.findall(r'-c",(\S+)', json.loads(done.stdout)["passwords"])
        return User(f"{name}-c", password)

    with ThreadPoolExecutor(len(cluster)) as pool:
        imported = list(pool.map(change, cluster))
    for node in everywhere(cluster):
        assert len(node.api.items("users", q=prefix)) == 9
        assert len(node.api.items("bans", q=prefix)) == 3
        assert len(node.api.items("groups", q=prefix)) == 3
        for user in imported:
            node.connect(user=user)
    wait_same_file(cluster)


def test_of_two_that_conflict_one_is_refused(cluster):
    name = unique()
    with ThreadPoolExecutor(len(cluster)) as pool:
        replies = pool.map(lambda node: node.api.request(
            "POST", "users", {"username": name, "generatePassword": True}), cluster)
    assert sorted(reply.status for reply in replies) == [201, 409, 409]

    tag = everywhere(cluster)[0].api.request("GET", f"users/{name}").headers["ETag"]
    statuses = [node.api.request("PATCH", f"users/{name}", {"enabled": False},
                                 headers={"If-Match": tag}).status for node in cluster[1:]]
    assert statuses == [200, 412]


def test_a_ban_and_a_deletion_disconnect_everywhere(cluster):
    banned, deleted = cluster[0].add_user(), cluster[1].add_user()
    clients = [node.connect(user=user, persistent=True)
               for node in everywhere(cluster) for user in (banned, deleted)]
    cluster[1].api.post("bans", {"kind": "username", "value": banned.username})
    cluster[2].api.delete(f"users/{deleted.username}")
    for client in clients:
        client.expect_closed()
    for node in everywhere(cluster):
        assert node.api.items("clients", username=deleted.username) == []
        for user in banned, deleted:
            with pytest.raises(Refused):
                node.connect(user=user)


def test_a_token_is_made_and_revoked_for_all(cluster):
    made = cluster[1].api.post("tokens", {"name": unique(), "role": "viewer"})

    def statuses():
        headers = {"Authorization": f"Bearer {made['token']}"}
        return {node.web(headers).request("GET", "users").status for node in everywhere(cluster)}

    assert statuses() == {200}
    cluster[2].api.delete(f"tokens/{made['id']}")
    assert statuses() == {401}


def test_the_administrator_has_one_password(cluster):
    before, new = cluster[2].login(), "another password"
    cluster[1].login().patch("profile", {"currentPassword": ADMIN_PASSWORD, "password": new})
    assert everywhere(cluster) and before.request("GET", "users").status == 401
    cluster[0].login(password=new)
    with pytest.raises(RestError, match="401"):
        cluster[2].login()

    # A lost one is still reset in config.json.
    cluster[2].configure({"auth": {"passwordHash": cheap_hash(ADMIN_PASSWORD)}})
    cluster[2].restart("adminsrv")
    cluster[2].login()


def test_an_edit_by_hand_is_refused_and_kept(cluster):
    node = cluster[2]
    agreed = stored(everywhere(cluster)[2])
    edited = json.loads(agreed)
    edited["groups"].append({"name": unique("by-hand")})
    (node.data_dir / "edit").write_text(json.dumps(edited))
    (node.data_dir / "edit").replace(node.data_dir / "users.json")
    assert node.api.items("groups", q="by-hand") == []
    assert "elxmqttctl import" in node.wait_event(reason="edit_refused")["detail"]
    assert stored(node) == agreed

    done = node.ctl("import", node.data_dir / "users.refused.json")
    assert done.returncode == 0, done.stderr
    assert len(everywhere(cluster)[0].api.items("groups", q="by-hand")) == 1


def test_clients_are_listed_explained_and_kicked_from_any_node(cluster):
    topic = unique()
    watcher = cluster[2].connect(user=cluster[2].add_user(acl=[rule("$SYS/brokers/#")]))
    watcher.subscribe("$SYS/brokers/+/clients/far/connected", qos=1)
    client = cluster[1].connect("far", persistent=True)
    client.subscribe(topic, qos=1)
    assert watcher.message().topic == "$SYS/brokers/node2/clients/far/connected"
    for node in everywhere(cluster):
        shown = node.api.get("clients/far")
        validate_as(shown, "ClientDetail")
        assert (shown["connected"], shown["node"]) == (True, "node2")
        receivers = node.api.post("explain", {"action": "publish", "topic": topic})["receivers"]
        assert [(each["clientId"], each["outcome"]) for each in receivers] == [("far", "sent")]
    assert re.search(r"NODE[^\n]*\nfar +- +true +node2", cluster[0].ctl(
        "clients", "list", "--search", "far").stdout)

    cluster[0].api.post("publish", {"topic": topic, "payload": "by the API", "qos": 1})
    assert client.message().payload == b"by the API"
    cluster[0].api.delete("clients/far")
    client.expect_closed()
    wait_until(lambda: cluster[2].api.get("clients/far")["node"] is None, "it to be offline")
    cluster[2].api.delete("clients/far", session=True)
    assert {node.api.request("GET", "clients/far").status for node in everywhere(cluster)} == {404}


def test_stored_messages_are_deleted_from_any_node(cluster):
    branch, client = unique(), cluster[0].connect()
    for number in range(3):
        client.publish(f"{branch}/{number}", "kept", qos=1, retain=True)
        client.publish(f"$delayed/3600/{branch}/{number}", "later", qos=1)
    counted = everywhere(cluster)[1].api.delete("retained", filter=f"{branch}/#", dryRun=True)
    client.publish(f"{branch}/new", "kept", qos=1, retain=True)
    assert cluster[2].api.delete("retained", filter=f"{branch}/#", upTo=counted["upTo"]) == {
        "count": 3}

    cluster[2].api.delete(f"delayed/{cluster[1].api.items('delayed')[1]['id']}")
    for node in everywhere(cluster):
        assert [each["topic"] for each in node.api.items("retained", filter=f"{branch}/#")] == [
            f"{branch}/new"]
        assert [each["topic"] for each in node.api.items("delayed")] == [
            f"{branch}/0", f"{branch}/2"]
    cluster[1].api.delete("delayed")
    assert [node.api.items("delayed") for node in everywhere(cluster)] == [[], [], []]


def test_the_history_is_read_from_any_node(cluster):
    topic = unique()
    cluster[1].api.put("rules/history", [{"filter": topic}])
    for qos, node in enumerate(everywhere(cluster)):
        node.connect().publish(topic, node.name, qos=qos)
    for node in cluster:
        kept = wait_until(lambda: len(items := node.api.items("history", filter=topic)) >= 3
                          and items, f"the history of {node.name}")
        assert sorted(each["payload"] for each in kept) == ["node1", "node2", "node3"]


def test_sessions_cannot_be_imported(cluster):
    reply = cluster[1].api.request("POST", "import/sessions", {"sessions": [{"clientId": "a"}]})
    assert reply.status == 400 and "seed" in reply.error["message"]


def test_metrics_add_up_over_the_nodes(cluster):
    def figures(name):
        return [float(re.search(rf"^elxmqtt_{name} (.*)", node.api.request(
            "GET", "/metrics").body.decode(), re.M)[1]) for node in cluster]

    for node in cluster[0], cluster[2], cluster[2]:
        node.connect()
    wait_until(lambda: figures("node_clients") == [1, 0, 2], "each node to count its own")
    wait_until(lambda: figures("clients_connected") == [3, 3, 3], "each node to count all")
    assert figures("node_leading") == [1, 0, 0] and figures("store_failing") == [0, 0, 0]
    validate_as(cluster[1].stats(), "Stats")
