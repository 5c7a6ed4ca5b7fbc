"""dynamic-security.json, with Mosquitto's own plugin as the yardstick."""

import itertools
import json
import random
from pathlib import Path

import pytest

from harness import Refused, User, rule
from migration_helpers import HASH, PASSWORD, said, send

PLUGIN = next(Path("/usr/lib").glob("*/mosquitto_dynamic_security.so"))
SEND, RECEIVE, PATTERN = "publishClientSend", "publishClientReceive", "subscribePattern"
TOPICS = ["/".join(levels) for depth in (1, 2, 3)
          for levels in itertools.product("ab", repeat=depth)]
NAMES = ["u1", "u2", "u3", "u4"]


def client(name, *roles, **more):
    _, _, iterations, salt, password = HASH.split("$")
    return {"username": name, "iterations": int(iterations), "salt": salt, "password": password,
            "roles": [{"rolename": role} for role in roles], **more}


def role(name, *acls, **more):
    return {"rolename": name, **more, "acls": [
        {"acltype": kind, "topic": topic, "allow": allow} for kind, topic, allow in acls]}


def bring(broker, document, **options):
    return send(broker, dynamicSecurity=json.dumps(document), **options)


def random_document(chance):
    def ranked(key, names):
        return [{key: name, "priority": chance.randint(0, 2)}
                for name in chance.sample(names, chance.randint(0, 3))]

    def acl():
        levels = chance.choices("ab+", k=chance.randint(0, 2))
        levels += ["#"] if not levels or chance.random() < 0.6 else []
        return {"acltype": chance.choice([SEND, RECEIVE, PATTERN]), "topic": "/".join(levels),
                "allow": chance.random() < allowing, "priority": chance.randint(0, 1)}

    def acls():
        drawn = (acl() for _ in range(chance.randint(1, 5)))
        return list({(each["acltype"], each["topic"]): each for each in drawn}.values())

    allowing, roles = chance.choice([0.6, 0.8, 1]), ["r1", "r2", "r3", "g1"]
    return {
        "defaultACLAccess": {key: chance.random() < 0.4 for key in (SEND, RECEIVE, "subscribe")},
        "roles": [{"rolename": "writer", "acls": [{"acltype": SEND, "topic": "#", "allow": True}]},
                  *({"rolename": name, "acls": acls()} for name in roles)],
        "groups": [{"groupname": name, "roles": ranked("rolename", roles),
                    "clients": ranked("username", NAMES)} for name in ("g1", "g2")],
        "anonymousGroup": "g2",
        "clients": [client("writer", "writer"),
                    *({**client(name), "roles": ranked("rolename", roles)} for name in NAMES)],
    }


def rights(server):
    """What each client may publish, and what reaches it when it subscribes to each topic."""
    clients = {name: server.connect(user=User(name, PASSWORD) if name else None)
               for name in ["", *NAMES]}
    found = {(name, "write", topic) for name, each in clients.items() for topic, code
             in zip(TOPICS, each.publish_all((topic, "") for topic in TOPICS)) if code < 0x80}
    for each, topic in itertools.product(clients.values(), TOPICS):
        each.subscribe(topic)
    server.connect(user=User("writer", PASSWORD)).publish_all((topic, "") for topic in TOPICS)
    found |= {(name, "read", message.topic)
              for name, each in clients.items() for message in each.drain()}
    server.close_clients()
    return found


def test_random_roles_and_groups_give_the_rights_that_mosquitto_gives(broker, make_mosquitto,
                                                                      tmp_path):
    path, total, in_groups = tmp_path / "dynamic-security.json", 0, 0
    for seed in range(25):
        document = random_document(random.Random(seed))
        path.write_text(json.dumps(document))
        mosquitto = make_mosquitto(
            f"plugin {PLUGIN}\nplugin_opt_config_file {path}\nset_tcp_nodelay true")
        bring(broker, document, config=(mosquitto.dir / "mosquitto.conf").read_text(),
              overwrite=True)
        expected = rights(mosquitto)
        assert rights(broker) == expected, f"seed {seed}: {document}"
        mosquitto.stop()
        total += len(expected)
        in_groups += sum(len(user["groups"]) > 1 for user in broker.api.items("users"))
    assert total > 1000 and in_groups > 20


DOCUMENT = {
    "defaultACLAccess": {RECEIVE: True},
    "roles": [role("meter", (SEND, "meters/%u/#", True), (PATTERN, "commands/%c", True)),
              role("staff", ("subscribeLiteral", "all/#", False),
                   ("subscribeLiteral", "news/+", True),
                   (PATTERN, "$share/team/jobs/#", True), (SEND, "$CONTROL/#", True))],
    "groups": [{"groupname": "staff", "roles": [{"rolename": "staff"}],
                "clients": [{"username": "b"}]}],
    "clients": [client("a", "meter", clientid="a*$u"), client("b"), client("c", disabled=True),
                {"username": "d", "encoded_password": HASH}, {"username": "e"}],
}


def test_roles_and_groups_become_groups(broker):
    report = bring(broker, DOCUMENT)
    staff = [rule("news/+", "read"), rule("jobs/#", "read")]
    assert {group["name"]: group["acl"] for group in broker.api.items("groups")} == {
        "meter": [rule("commands/$c", "read"), rule("meters/$u/#", "write")],
        "role:staff": staff, "staff": staff}
    assert [user["groups"] for user in broker.api.items("users")] == [
        ["meter"], ["staff"], [], [], []]
    assert "$CONTROL" in said(report, "skipped") and "wildcards" in said(report, "changed")

    assert broker.connect("a*$u", user=User("a", PASSWORD)).publish("meters/a/1", qos=1) == 0
    broker.connect(user=User("d", PASSWORD))
    for client_id, name in (("a1$u", "a"), (None, "c"), (None, "e")):
        with pytest.raises(Refused):
            broker.connect(client_id, user=User(name, PASSWORD))

    before = broker.api.get("export")
    bring(broker, DOCUMENT)
    assert broker.api.get("export") == before
    broker.api.patch("groups/meter", {"acl": []})
    assert "exists and differs" in said(bring(broker, DOCUMENT), "warning")
    assert broker.api.get("groups/meter")["acl"] == []


def test_a_literal_wildcard_that_mosquitto_refuses_grants_nothing(broker):
    allow = role("z", ("subscribeLiteral", "a/#", True), ("subscribeLiteral", "b/#", True))
    bring(broker, {"defaultACLAccess": {RECEIVE: True},
                   "roles": [allow, role("x", ("subscribeLiteral", "a/#", False)),
                             role("y", allowwildcardsubs=False)],
                   "clients": [client("a", "x", "z"), client("b", "y", "z")]})
    assert [(user["acl"], user["groups"]) for user in broker.api.items("users")] == [
        ([rule("b/#", "read")], []), ([], [])]


@pytest.mark.parametrize("document, message", [
    ({"roles": [role("r", (SEND, "a/#/b", False))], "clients": []}, "role r: acls[0].topic: "),
    ({"roles": [role("r", ("publish", "a", False))], "clients": []}, "role r: acls[0].acltype: "),
    ({"clients": [{"username": "a", "encoded_password": "$argon2id$v=19$"}]}, "client a: argon2"),
    ({"roles": [{"name": "r"}], "clients": []}, "role without a name: "),
    ({"clients": {}}, "clients: "),
])
def test_a_file_that_is_not_understood_changes_nothing(shared_broker, document, message):
    body = {"dynamicSecurity": json.dumps(document)}
    error = shared_broker.api.request("POST", "import/mosquitto", body).error
    assert error["message"].startswith(f"dynamicSecurity: {message}")
    assert shared_broker.api.items("groups") == []
