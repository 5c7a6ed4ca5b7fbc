"""Rights hold on every node: also on one that lags or was away. And a node's own, at NATS."""

import json
import os
import signal
import socket
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing
from http.client import HTTPConnection

import pytest

from harness import Refused, User, packets, rule, unique, wait_until
from harness.broker import ADMIN_PASSWORD
from harness.cable import Cable
from harness.cluster import Cluster, Node
from harness.nats import NatsServer
from harness.packets import V5, Type
from harness.ports import HOST
from harness.wait import TIMEOUT


@pytest.fixture(scope="module")
def nodes(shared_nats):
    with Cluster(shared_nats, size=2) as cluster:
        yield cluster


@pytest.fixture
def cluster(nodes):
    yield nodes
    nodes.close_clients()


def as_holder(node, made):
    return node.web({"Authorization": f"Bearer {made['token']}"})


def new_password(node, user):
    changed = node.api.patch(f"users/{user.username}", {"generatePassword": True})
    return User(user.username, changed["generatedPassword"])


def test_what_was_withdrawn_meanwhile_holds_on_a_node_that_returns(cluster):
    node, away = cluster
    topic, erased = unique(), unique()
    deleted, disabled, banned, renewed, narrowed = (node.add_user() for _ in range(5))
    token = node.api.post("tokens", {"name": unique(), "role": "viewer"})
    away.stop()
    for client_id, user in (erased, renewed), (narrowed.username, narrowed):
        client = node.connect(client_id, user=user, persistent=True)
        client.subscribe(topic, qos=1)
        client.disconnect()
    node.connect(user=renewed).publish(topic, "secret", qos=1)

    node.api.delete(f"users/{deleted.username}")
    node.api.patch(f"users/{disabled.username}", {"enabled": False})
    node.api.post("bans", {"kind": "username", "value": banned.username})
    node.api.patch(f"users/{narrowed.username}", {"acl": [rule("other")]})
    node.api.delete(f"tokens/{token['id']}")
    node.api.delete(f"clients/{erased}", session=True)
    current = new_password(node, renewed)
    away.start()

    for user in deleted, disabled, banned, renewed:
        with pytest.raises(Refused):
            away.connect(user=user)
    away.connect(erased, user=current, persistent=True).expect_nothing()
    away.connect(narrowed.username, user=narrowed, persistent=True).expect_nothing()
    assert as_holder(away, token).request("GET", "users").status == 401


def test_a_node_that_does_not_serve_shows_a_token_only_how_it_is(cluster):
    node, down = cluster
    token = down.api.post("tokens", {"name": unique(), "role": "admin"})
    caller = as_holder(down, token)
    assert caller.request("GET", "export").status == 200
    down.stop("brokerd")
    try:
        node.api.delete(f"tokens/{token['id']}")
        for path in "export", "backup", "users", "history":
            assert caller.request("GET", path).status == 503
        assert caller.request("GET", "stats").status == 200
        assert down.api.request("GET", "users").status == 200
    finally:
        down.start("brokerd")
    assert caller.request("GET", "stats").status == 401


def test_a_node_that_lags_takes_no_revoked_token_or_old_login(make_cluster, free_port):
    cluster = make_cluster(size=1)
    with Cable(free_port(), cluster.nats[1].port) as cable, ThreadPoolExecutor() as pool:
        slow = cluster.add(config={"cluster": {"url": f"nats://{HOST}:{cable.port}"}})
        cluster.start()
        revoked, kept = (slow.api.post("tokens", {"name": name, "role": "admin"}) for name in "ab")
        login, leaders_login = slow.login(), cluster[0].login()
        late = HTTPConnection(HOST, slow.web_port, timeout=TIMEOUT)
        body = json.dumps({"name": "heir", "role": "admin"}).encode()
        late.request("POST", "/api/tokens", headers={
            "Authorization": f"Bearer {revoked['token']}", "Content-Length": str(len(body))})
        assert as_holder(slow, revoked).request("GET", "export").status == 200

        cable.allowance = 0
        revoking = pool.submit(cluster[0].api.delete, f"tokens/{revoked['id']}")
        leaders_login.patch("profile", {"currentPassword": ADMIN_PASSWORD,
                                        "password": "the new password"})
        revoking.result()
        late.send(body)
        replies = [pool.submit(as_holder(slow, made).request, "GET", "export")
                   for made in (revoked, kept)]
        replies += [pool.submit(late.getresponse), pool.submit(
            login.request, "PATCH", "profile",
            {"currentPassword": ADMIN_PASSWORD, "password": "taken back"})]
        assert not wait(replies, timeout=0.5).done
        cable.allowance = None
        statuses = [reply.result().status for reply in replies]
        # On a busy machine the changes can take so long that the node is given up, and says so.
        given_up = cluster[0].events(reason="node_lost")
        assert statuses == [401, 200, 401, 401] or given_up and statuses == [503] * 4
        late.close()
        slow.stop()


def test_a_node_that_lags_does_not_take_the_old_password(cluster):
    node, slow = cluster
    user = node.add_user()
    connected, late = slow.connect(user=user), slow.open()
    os.kill(slow.pid(), signal.SIGSTOP)
    try:
        new_password(node, user)
        late.send(packets.connect(V5, unique(), **user._asdict()))
    finally:
        os.kill(slow.pid(), signal.SIGCONT)
    assert late.expect(Type.CONNACK).code >= 0x80
    connected.expect_closed()


def test_a_session_is_its_owners_on_every_node(cluster):
    name, owner, other = unique(), cluster[1].add_user(), cluster[1].add_user()
    client = cluster[0].connect(name, user=owner, persistent=True)
    for step in client.ping, client.disconnect:
        step()
        for persistent in True, False:
            with pytest.raises(Refused):
                cluster[1].connect(name, user=other, persistent=persistent)
    cluster[1].connect(name, user=owner, persistent=True)


@pytest.mark.parametrize("role", ["viewer", "operator"])
def test_only_an_admin_drains_or_removes_a_node(cluster, role):
    caller = as_holder(cluster[0], cluster[0].api.post("tokens", {"name": unique(), "role": role}))
    assert len(caller.get("cluster")["nodes"]) == 2
    for method, path in ("POST", "drain"), ("POST", "resume"), ("DELETE", "nodes/node2"):
        assert caller.request(method, f"cluster/{path}").status == 403
    assert cluster[0].web().request("GET", "cluster").status == 401


def test_the_credentials_reach_nats_as_they_were_given():
    user, password = 'a"b', 'c\\d/e":é'
    config = {"cluster": {"credentials": f"{user}:{password}"}}
    info = b'INFO {"version":"2.10.27","jetstream":true,"cluster":"c","max_payload":1048576}\r\n'
    with closing(NatsServer()) as unused, closing(Node(unused, "c", "n", config=config)) as node, \
            socket.create_server((unused.host, unused.port)) as server:
        node.spawn("brokerd")

        def greet():
            with server.accept()[0] as link, link.makefile("rb") as lines:
                link.sendall(info)
                return lines.readline()

        server.settimeout(TIMEOUT)
        login = json.loads(wait_until(greet, "a login").removeprefix(b"CONNECT "))
    assert (login["user"], login["pass"]) == (user, password)
