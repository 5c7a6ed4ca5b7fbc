"""What only the leader does, and how that moves: bridges, sinks, provision files and mail."""

import json
import re
import subprocess

import pytest

from harness import ALLOW_ALL, Refused, User, Will, wait_until
from harness.api_contract import Operation, check_reply, validate_as
from harness.cluster import Node
from harness.mailbox import Mailbox
from harness.nats import NatsServer
from harness.web_target import WebTarget

pytestmark = pytest.mark.filterwarnings("ignore:Requiring AUTH", "ignore:Session.login_data")

METER = User("meter", "pass-of-the-meter")


def problems(node):
    return {(each["kind"], each["subject"]) for each in node.stats()["attention"]}


def wait_leader(nodes, leader):
    for node in nodes:
        wait_until(lambda: node.api.get("cluster")["leader"] == leader.name, "the lead to move")


class Traffic:
    """A bridge both ways at QoS 2, a sink to a web service, and a sink that republishes."""

    def __init__(self, node, peer, target):
        self.peer, self.target, self.count = peer, target, 0
        self.at_peer = peer.connect()
        self.at_peer.subscribe("out", qos=2)
        self.reader = node.connect()
        self.reader.subscribe("in", qos=2)
        self.copies = node.connect()
        self.copies.subscribe("copy", qos=1)
        self.writer = node.connect()
        node.api.post("bridges", {"name": "up", "address": f"127.0.0.1:{peer.port}", "rules": [
            {"filter": "out", "direction": "out", "qos": 2},
            {"filter": "state", "direction": "out", "qos": 0},
            {"filter": "in", "direction": "in", "qos": 2}]})
        node.api.post("sinks", {"name": "web", "sql": 'SELECT id, payload AS n FROM "out"',
                                "kind": "http", "http": {"url": target.url}})
        node.api.post("sinks", {"name": "again", "sql": 'SELECT payload AS n FROM "out"',
                                "kind": "publish", "publish": {"topic": "copy"}})
        self.sent, self.received, self.copied = [], [], set()

    def publish(self, count=10):
        for number in range(self.count, self.count + count):
            self.writer.publish("out", str(number), qos=2)
            self.at_peer.publish("in", str(number), qos=2)
        self.count += count

    def expect_all(self):
        for client, seen in (self.at_peer, self.sent), (self.reader, self.received):
            seen += [int(each.payload) for each in client.messages(self.count - len(seen))]
            assert seen == list(range(self.count))
        while len(self.copied) < self.count:
            self.copied.add(int(json.loads(self.copies.message().payload)["n"]))
        wait_until(lambda: len({row["n"] for row in self.target.rows()}) == self.count, "all rows")
        # A row may come twice, and then under the same id.
        rows = self.target.rows() + [row for request in self.target.refused
                                     for row in json.loads(request.body)]
        assert len({(row["id"], row["n"]) for row in rows}) == self.count


def test_bridges_and_sinks_move_without_loss(make_cluster, make_broker, free_port, tmp_path,
                                             request):
    cluster, peer = make_cluster(anonymous=True), make_broker(anonymous=True)
    first, second, third = cluster
    mailbox = Mailbox(free_port(), tmp_path, "none")
    mailbox.server.start()
    request.addfinalizer(mailbox.server.stop)
    target = WebTarget(free_port())
    target.start()
    request.addfinalizer(target.stop)
    # Of the two others, whichever has served longer is next.
    wait_leader(cluster, first)
    first.api.post("cluster/drain", {"noticeSeconds": 0})
    heir = wait_until(lambda: next((node for node in (second, third)
                                    if node.api.get("cluster")["leader"] == node.name), None))
    last = third if heir is second else second
    first.api.post("cluster/resume")

    traffic = Traffic(first, peer, target)
    wait_until(lambda: heir.api.get("bridges/up")["state"] == "connected", "the bridge")
    for kind in "bridges/up", "sinks/web":
        assert [first.api.get(kind)[key] for key in ("state", "node")] == ["standby", heir.name]
    assert re.search(f"up .* standby +{heir.name}", first.ctl("bridges", "list").stdout)
    traffic.publish()
    traffic.expect_all()

    # The leader dies with rows in flight, and more is published before that is known.
    first.api.patch("settings", {"smtp": mailbox.settings, "alerts": {
        "to": ["one@example.com"], "delaySeconds": 0, "sinkDown": False, "bridgeDown": False}})
    target.answer = lambda request: 503
    traffic.publish()
    wait_until(lambda: target.refused, "the sink to fail")
    heir.kill()
    target.answer = lambda request: 200
    traffic.writer.publish("state", "while nobody led", retain=True)
    traffic.publish()
    traffic.expect_all()
    wait_until(lambda: peer.api.items("retained", filter="state"), "the retained value")
    assert len(peer.api.items("clients", q="elx")) == 1

    leader = last if first.api.get("cluster")["leader"] == last.name else first
    follower = first if leader is last else last
    wait_until(lambda: ("node_missing", heir.name) in problems(follower), "the problem")
    mail = mailbox.mails.get(timeout=30)
    while "node missing" not in mail["Subject"]:
        mail = mailbox.mails.get(timeout=30)
    assert f'Node "{leader.name}" of the cluster' in mail.get_body().get_content()
    assert "lost" in follower.ctl("cluster").stdout
    assert "is running" in follower.ctl("cluster", "remove", leader.name).stderr
    assert follower.ctl("cluster", "remove", heir.name).returncode == 0
    wait_until(lambda: ("node_missing", heir.name) not in problems(leader), "its removal")
    assert follower.wait_event(reason="node_removed")["detail"] == f"node {heir.name}"
    assert not [event for event in follower.events(reason="alert_raised")
                if "was last heard" in event["detail"]]


def provide(node, *names):
    users = [{"username": name, "password": METER.password, "acl": ALLOW_ALL} for name in names]
    (node.dir / "declared.json").write_text(json.dumps({"users": users}))


def test_a_large_message_at_qos_0_reaches_a_groups_member_on_another_node(make_cluster):
    leader, other = make_cluster(size=2, anonymous=True)
    wait_leader([leader, other], leader)
    member = other.connect()
    member.subscribe("$share/g/t")
    payload = b"x" * (2 << 20)
    leader.connect().publish("t", payload)
    assert member.message().payload == payload


def test_another_node_provisions_while_the_leaders_adminsrv_is_down(make_cluster):
    leader, other = cluster = make_cluster(size=2, start=False,
                                           config={"provision": "declared.json"})
    provide(leader, "meter")
    provide(other, "meter", "later")
    cluster.start()
    leader.wait_event(reason="provision_applied")
    leader.stop("adminsrv")
    assert other.wait_event(reason="provision_applied")["detail"] == 'added: users "later"'
    assert other.api.get("cluster")["leader"] == leader.name


def test_a_drain_moves_the_clients_and_the_lead(make_cluster):
    """Both nodes start empty, with provision files and with login sources that differ."""
    cluster = make_cluster(size=2, start=False, config={"provision": "declared.json"})
    first, second = cluster
    provide(first, "meter")
    provide(second, "meter", "later")
    for node, secret in (first, "the first secret " * 2), (second, "the second secret " * 2):
        node.configure({"mqttAuth": {"backend": "builtin",
                                     "jwt": {"algorithm": "HS256", "secret": secret}}})
    cluster.start()
    first.wait_event(reason="provision_applied")
    assert [user["username"] for user in first.api.items("users")] == ["meter"]
    assert "the second secret" in json.dumps(first.api.get("export"))
    wait_until(lambda: second.api.items("users"), "the user")
    assert second.api.request("DELETE", "users/meter").status == 403

    watcher = second.connect(user=METER)
    watcher.subscribe("will", qos=1)
    clients = [first.connect(user=METER, will=Will("will", b"gone")) for _ in range(3)]
    refusal = first.api.request("POST", "cluster/drain", {"node": second.name})
    assert refusal.status == 400 and first.name in refusal.error["message"]
    done = first.ctl("cluster", "drain", "--rate", 20, "--notice", 1)
    assert done.returncode == 0 and "empty" in done.stdout, done.stderr
    for client in clients:
        client.expect_closed()
    assert first.api.request("GET", "/healthz").status == 503
    with pytest.raises(Refused):
        first.connect(user=METER)
    assert "node node1" in first.wait_event(reason="drain_begun")["detail"]

    # The new leader applies its files, and keeps the hash that fits, so nobody is disconnected.
    assert second.wait_event(reason="provision_applied")["detail"] == 'added: users "later"'
    first.add_user()
    watcher.publish("other", qos=1)
    watcher.expect_nothing()
    assert "the second secret" in json.dumps(first.api.get("export"))

    check_reply(Operation("POST", "/api/cluster/resume"),
                first.api.request("POST", "cluster/resume"))
    assert first.api.request("GET", "/healthz").status == 200
    first.connect(user=METER)
    validate_as(first.api.get("cluster"), "Cluster")
    assert first.api.get("cluster")["leader"] == second.name


def test_a_node_follows_what_it_cannot_use(make_cluster, make_broker, tmp_path):
    """Its OpenSSL finds the bridge's key too weak, and its users.json was edited while it was down.
    """
    strict = tmp_path / "openssl.cnf"
    strict.write_text("openssl_conf = a\n[a]\nssl_conf = b\n[b]\nsystem_default = c\n"
                      "[c]\nCipherString = DEFAULT@SECLEVEL=3\n")
    pem = subprocess.run("openssl req -x509 -newkey rsa:2048 -noenc -keyout - -subj /CN=a".split(),
                         check=True, capture_output=True, text=True).stdout
    key, begin, rest = pem.partition("-----BEGIN CERTIFICATE")
    cluster = make_cluster(size=1, start=False, anonymous=True)
    first, second = cluster[0], cluster.add(env={"OPENSSL_CONF": str(strict)})
    cluster.start()
    bridge = {"name": "up", "address": f"127.0.0.1:{first.tls_port}", "tls": True,
              "insecure": True, "cert": begin + rest, "key": key}
    assert "cert: cannot be used" in second.api.request("POST", "bridges", bridge).error["message"]
    first.api.post("bridges", bridge)
    second.connect(user=second.add_user())

    second.stop("brokerd")
    refusal = second.api.request("POST", "groups", {"name": "a"})
    assert refusal.status == 503 and "brokerd" in refusal.error["message"]
    (second.data_dir / "users.json").write_text('{"version": 2}')
    second.start("brokerd")
    second.wait_event(reason="edit_refused")
    first.api.post("cluster/drain", {"noticeSeconds": 0})
    wait_until(lambda: "on this node: cert" in second.api.get("bridges/up")["lastError"], "why")
    assert len(second.api.items("users")) == 1


def test_a_node_that_waits_for_nats_says_so():
    server = NatsServer()
    node = Node(server, "waiting", "alone")
    try:
        node.launch()
        wait_until(lambda: (node.run_dir / "ctl.sock").exists()
                   and node.ctl("cluster").stdout, "both daemons")
        done = node.ctl("cluster")
        assert done.returncode == 1 and "alone: waiting" in done.stdout and "NATS" in done.stderr
        assert node.ctl("status").returncode == 0
        for request in ("GET", "/healthz"), ("GET", "clients"), ("POST", "groups", {"name": "a"}):
            assert node.api.request(*request).status == 503
        assert "NATS" in node.api.request("POST", "groups", {"name": "a"}).error["message"]
        assert ("node_unavailable", "alone") in problems(node)
        assert not {"broker_down", "store_failing"} & {kind for kind, _ in problems(node)}
        validate_as(node.stats(), "Stats")
        assert not (node.data_dir / "users.json").exists()
    finally:
        node.close()
        server.close()


def test_a_single_broker_is_no_cluster(shared_broker):
    assert shared_broker.api.get("cluster")["enabled"] is False
    assert "single broker" in shared_broker.ctl("cluster").stdout
    assert "not a node" in shared_broker.ctl("cluster", "drain").stderr
