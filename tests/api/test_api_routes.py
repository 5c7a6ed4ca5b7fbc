"""Every route, for every kind of caller, against openapi.json and with an eye out for secrets."""

import itertools
import json
from urllib.parse import quote

import pytest

from harness import ADMIN_PASSWORD, Broker, Ports, Reply, rule, unique, wait_until
from harness.api_contract import DOCUMENT, check_reply, check_request, operations

SMTP_PASSWORD, BRIDGE_PASSWORD = "smtp-secret-value", "bridge-secret-value"
JWT_SECRET, DSN_PASSWORD, HEADER = "jwt-secret-value", "dsn-secret-value", "header-secret-value"
OWN_SECRETS = (SMTP_PASSWORD, BRIDGE_PASSWORD, JWT_SECRET, DSN_PASSWORD, HEADER, "pbkdf2-sha256$")
HOLD_SECRETS = ("/api/export", "/api/backup")
RANKS = ["anyone", "metrics", "newcomer", "viewer", "operator", "admin"]
PEOPLE = ("viewer", "operator", "admin")
# Spelled out, so that a route cannot be opened to a lesser role by a slip. All other routes are
# for viewers if they are a GET, and for admins if not.
BELOW_ADMIN = {
    "anyone": {"POST /api/login", "GET /api/session", "GET /healthz"},
    "metrics": {"GET /metrics"},
    "newcomer": {"POST /api/logout", "GET /api/profile", "PATCH /api/profile"},
    "viewer": {"POST /api/explain"},
    "operator": {"DELETE /api/clients/{clientId}", "POST /api/bans", "DELETE /api/bans/{id}",
                 "POST /api/publish", "DELETE /api/retained", "DELETE /api/delayed",
                 "DELETE /api/delayed/{id}", "POST /api/set-aside/{name}",
                 "DELETE /api/set-aside/{name}", "DELETE /api/presence/{clientId}",
                 "DELETE /api/usage/losses"},
}
READ_BY_ADMINS = {*HOLD_SECRETS, "/api/setup-code", "/api/admins", "/api/admins/{name}"}
# A single broker refuses these; tests/cluster has their replies and their records.
IN_A_CLUSTER = "/api/cluster/"


class Scene:
    """A broker that has something of everything, so that no list is checked empty."""

    def __init__(self, broker, dead_port):
        self.broker, self.api, self.dead = broker, broker.api, f"127.0.0.1:{dead_port}"
        self.api.patch("settings", {"smtp": {"host": "127.0.0.1", "port": dead_port,
                                             "username": "mailer", "password": SMTP_PASSWORD}})
        self.auth = {"backend": "builtin", "jwt": {"algorithm": "HS256", "secret": JWT_SECRET},
                     "sql": {"dsn": f"mqtt:{DSN_PASSWORD}@tcp({self.dead})/mqtt"},
                     "http": {"url": f"http://{self.dead}/", "headers": {"X-Key": HEADER}}}
        self.api.put("settings/auth", self.auth)
        self.user, self.numbers = broker.add_user(), itertools.count(600)
        self.secrets = [*OWN_SECRETS, ADMIN_PASSWORD, self.user.password]
        self.rules = {
            "rewrite": [{"action": "all", "filter": "old/#", "regex": "^old/(.*)$",
                         "destination": "kept/$1"}],
            "autosubscribe": [{"filter": "to/%c", "qos": 1}],
            "limits": [{"filter": "kept/#", "messagesPerSecond": 1000, "burst": 1000}],
            "history": [{"filter": "kept/#", "keepSeconds": 3600}],
        }
        for name, rules in self.rules.items():
            self.api.put(f"rules/{name}", rules)
        for make in (self.new_sink, self.new_bridge, self.new_ban,
                     self.new_delayed, self.new_deleted_user,
                     self.new_group):
            make()

    def new_client(self):
        away = self.broker.connect(unique("away"), user=self.user, persistent=True)
        away.subscribe("kept/#", qos=1)
        away.disconnect()
        client_id = unique("site/client")
        client = self.broker.connect(client_id, user=self.user)
        client.subscribe("$share/group/kept/#", qos=1)
        client.publish("kept/text", "hello", qos=1, retain=True, content_type="text/plain")
        client.publish("kept/binary", b"\xff\x00", retain=True)
        client.ping()
        return client_id

    def new_offline_device(self):
        client = self.broker.connect(unique("site/gone"), user=self.user)
        client.disconnect()
        self.broker.wait_event(type="disconnected", clientId=client.client_id)
        return client.client_id

    def bridge(self):
        return {"name": unique("bridge"), "address": self.dead, "username": "edge",
                "password": BRIDGE_PASSWORD, "rules": [{"filter": "far/#", "direction": "both"}]}

    def new_bridge(self):
        return self.api.post("bridges", self.bridge())["name"]

    def group(self):
        return {"name": unique("a/group"), "acl": [rule("${tenant}/#")], "clientIds": ["$u"]}

    def new_group(self):
        return self.api.post("groups", self.group())["name"]

    def sink(self):
        return {"name": unique("sink"), "sql": "SELECT payload.to FROM 'sunk'", "kind": "http",
                "http": {"url": f"http://me:{DSN_PASSWORD}@{self.dead}/${{to}}",
                         "headers": {"X-Key": HEADER}}}

    def new_sink(self):
        return self.api.post("sinks", self.sink())["name"]

    def new_set_aside(self):
        name = self.new_sink()
        self.api.post("publish", {"topic": "sunk"})
        wait_until(lambda: self.api.items(f"set-aside/{name}"), "a message to be set aside")
        self.api.patch(f"sinks/{name}", {"enabled": False})
        return name

    def new_ban(self):
        return self.api.post("bans", {"kind": "clientId", "value": unique()})["id"]

    def new_deleted_user(self):
        name = self.broker.add_user().username
        self.api.delete(f"users/{name}")
        return name

    def new_admin(self):
        """By an import, which takes a hash and so spares the time of making one."""
        name, exported = unique(), self.api.get("export")
        admin = {**exported["admins"][0], "username": name}
        self.api.post("import", {"version": exported["version"], "admins": [admin]})
        return name

    def new_delayed(self):
        self.api.post("publish", {"topic": "$delayed/3600/later", "payload": "x"})
        return self.api.get("delayed")["items"][0]["id"]

    def target(self, path):
        """The path with the id of something that exists."""
        make = {
            "/api/clients/": self.new_client,
            "/api/presence/": self.new_offline_device,
            "/api/users/": lambda: self.broker.add_user().username,
            "/api/deleted-users/": self.new_deleted_user,
            "/api/tokens/": lambda: self.api.post("tokens", {"name": unique()})["id"],
            "/api/admins/": self.new_admin,
            "/api/bridges/": self.new_bridge,
            "/api/groups/": self.new_group,
            "/api/sinks/": self.new_sink,
            "/api/set-aside/": self.new_set_aside,
            "/api/bans/": self.new_ban,
            "/api/delayed/": self.new_delayed,
            "/api/cluster/nodes/": unique,
        }
        start, placeholder, _ = path.partition("{")
        if path in ("/api/clients", "/api/subscriptions", "/api/retained", "/api/topics"):
            self.new_client()
        return start + quote(make[start](), safe="") if placeholder else path

    def body(self, operation):
        if "requestBody" not in operation.spec:
            return None
        return {
            "POST /api/login": lambda: {"username": "admin", "password": ADMIN_PASSWORD},
            "PATCH /api/profile": lambda: {"currentPassword": ADMIN_PASSWORD,
                                           "password": ADMIN_PASSWORD},
            # A new topic each time, as repeats would fold into one event.
            "POST /api/publish": lambda: {"topic": unique("old/api"), "payload": "AAE=", "qos": 1,
                                          "encoding": "base64", "retain": True},
            "POST /api/explain": lambda: {"username": self.user.username, "clientId": "c",
                                          "action": "publish", "topic": "old/text"},
            "POST /api/users": lambda: {"username": unique(), "generatePassword": True,
                                        "acl": [rule("$u/#")]},
            "PATCH /api/users/{name}": lambda: {"enabled": False},
            "POST /api/admins": lambda: {"username": unique(), "password": ADMIN_PASSWORD,
                                         "role": "viewer"},
            "PATCH /api/admins/{name}": lambda: {"role": "operator"},
            "POST /api/groups": self.group,
            "PATCH /api/groups/{name}": lambda: {"acl": []},
            "POST /api/tokens": lambda: {"name": unique(), "expiresAt": "2100-01-01T00:00:00Z"},
            "PATCH /api/settings": lambda: {"broker": {"maxKeepAlive": next(self.numbers)}},
            "POST /api/settings/smtp/test": lambda: {"to": "operator@example.com"},
            "PUT /api/settings/auth": lambda: self.auth,
            "POST /api/settings/auth/test": lambda: {"backend": "builtin",
                                                     "login": self.user._asdict()},
            **{f"PUT /api/rules/{name}": rules.copy for name, rules in self.rules.items()},
            "POST /api/bridges": self.bridge,
            "POST /api/bridges/test": self.bridge,
            "PATCH /api/bridges/{name}": lambda: {"enabled": False},
            "POST /api/sinks": self.sink,
            "PATCH /api/sinks/{name}": lambda: {"enabled": False},
            **{f"POST /api/sinks/{trial}": lambda: {
                "sink": self.sink(), "message": {"topic": "sunk", "payload": '{"to": "a"}'}}
               for trial in ("preview", "test")},
            "POST /api/cluster/drain": lambda: {"clientsPerSecond": 10},
            "POST /api/cluster/resume": dict,
            "POST /api/bans": lambda: {"kind": "username", "value": unique()},
            "POST /api/import": lambda: self.api.get("export"),
            "POST /api/import/users": lambda: f"username,site\n{unique()},a\n".encode(),
            "POST /api/import/retained": lambda: {"messages": [{"topic": unique(), "payload": "x"},
                                                               {"topic": "a/#"}]},
            "POST /api/import/sessions": lambda: {"sessions": [
                {"clientId": unique(), "username": self.user.username}, {"clientId": "nobody's"}]},
            "POST /api/import/mosquitto": lambda: {"config": "max_queued_messages 50\nfoo bar\n",
                                                   "dryRun": True},
        }[str(operation)]()

    def call(self, caller, operation):
        path, body = self.target(operation.path), self.body(operation)
        check_request(operation, body)
        query = {"DELETE /api/retained": {"filter": "kept/binary"},
                 "DELETE /api/deleted-users": {"all": True}}.get(str(operation), {})
        media = operation.spec["responses"].get("200", {}).get("content", ())
        if list(media) != ["text/event-stream"]:
            return caller.request(operation.method, path, body, **query)
        try:
            with caller.stream(path) as stream:
                return Reply(stream.response.status, stream.response.headers, b"")
        except AssertionError as refused:
            return refused.reply


@pytest.fixture(scope="module")
def scene():
    ports = Ports()
    with Broker(config={"logLevel": "debug"}) as broker:
        scene = Scene(broker, ports.take())
        scene.tokens = {role: broker.token(role=role) for role in ("metrics", *PEOPLE)}
        scene.people = {role: broker.add_admin(role, f"the {role}") for role in PEOPLE}
        scene.cookie = broker.login()
        scene.secrets += [token.headers["Authorization"].split()[1]
                          for token in scene.tokens.values()]
        yield scene
    ports.release()


def least_role(operation):
    for role, routes in BELOW_ADMIN.items():
        if str(operation) in routes:
            return role
    return "viewer" if operation.method == "GET" and operation.path not in READ_BY_ADMINS \
        else "admin"


def refusal(way, role, operation):
    least = least_role(operation)
    if least == "anyone":
        return None
    if way == "nobody":
        return 401, "unauthorized"
    if way == "token" and operation.method != "GET" and least in ("newcomer", "viewer"):
        least = "admin" if least == "newcomer" else "operator"
    if RANKS.index(role) < RANKS.index(least):
        return 403, "read_only" if role == "viewer" else "forbidden"
    if operation.path == "/api/setup-code":
        return 404, "not_found"
    if operation.path.startswith(IN_A_CLUSTER):
        return 400, "invalid_input"
    if operation.path == "/api/settings/smtp/test":
        return 503, "unavailable"
    return None


@pytest.mark.parametrize("operation", operations(), ids=str)
def test_route_for_each_caller(scene, operation):
    """The operations are the rows of the route table: routes_test.c compares the two."""
    assert operation.spec["x-role"] == least_role(operation)
    callers = {("nobody", "anyone"): scene.broker.web(), ("primary", "admin"): scene.cookie,
               **{("person", role): each for role, each in scene.people.items()},
               **{("token", role): each for role, each in scene.tokens.items()},
               ("ctl", "admin"): scene.api}
    for name, caller in callers.items():
        reply = scene.call(caller, operation)
        if refusal(*name, operation):
            assert (reply.status, reply.error["code"]) == refusal(*name, operation), name
        else:
            assert reply.status // 100 == 2, (name, reply.body)
        check_reply(operation, reply)
        if reply.status >= 400 or operation.path not in HOLD_SECRETS:
            text = reply.body.decode().replace("\\/", "/")
            assert not [secret for secret in scene.secrets if secret in text], name
    if operation.path in ("/api/logout", "/api/profile"):
        scene.cookie = scene.broker.login()
    if operation.path == "/api/logout":
        scene.people = {role: scene.broker.login(f"the {role}") for role in PEOPLE}

    scene.secrets.append(scene.cookie.headers["Cookie"].partition("=")[2])
    kept = scene.broker.log() + json.dumps(scene.api.get("events", limit=50))
    assert not [secret for secret in set(scene.secrets) if secret in kept]


@pytest.mark.parametrize("operation", [
    operation for operation in operations() if operation.method != "GET"], ids=str)
def test_a_mistyped_parameter_stops_a_change(scene, operation):
    reply = scene.api.request(operation.method, operation.path, dryrun=True)
    assert (reply.status, reply.error["message"]) == (400, "dryrun: unknown key")


HARMLESS = ("/preview", "login", "logout", "profile", "explain", "test", "mosquitto")


@pytest.mark.parametrize("operation", [
    operation for operation in operations()
    if operation.method != "GET" and not operation.path.endswith(HARMLESS)
    and not operation.path.startswith(IN_A_CLUSTER)], ids=str)
def test_a_change_is_recorded_with_who_made_it(scene, operation):
    for name, author in (("token:", scene.broker.token()), ("the admin", scene.people["admin"])):
        before = scene.api.get("events", type="admin", limit=1)["items"][0]["id"]
        scene.call(author, operation)
        event = scene.api.get("events", type="admin",
                              username=author.get("session")["username"])["items"][0]
        assert event["username"].startswith(name) and event["id"] > before
        assert event["address"] == "127.0.0.1" and event["detail"]


def test_the_document_is_served(scene):
    assert scene.tokens["viewer"].get("openapi.json") == DOCUMENT
