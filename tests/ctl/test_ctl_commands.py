"""Each command, judged by what real clients then see."""

import json
import os
import select
import subprocess
import termios
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import jwt
import pytest

from harness import TIMEOUT, Refused, User, binary, unique, wait_until


@contextmanager
def running(broker, *arguments, **options):
    with subprocess.Popen([binary("elxmqttctl"), *arguments], cwd=broker.dir, text=True,
                          stdout=subprocess.PIPE, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def test_life_of_a_user(ctl):
    broker, name = ctl.broker, "a/b ü"
    ctl("users", "add", name, "--readwrite", "own/#", "--read", "news", stdin="pass word 1\r\n")
    client = broker.connect(user=User(name, "pass word 1"))
    assert client.publish("own/x", qos=1) < 0x80 <= client.publish("news", qos=1)
    assert "allow readwrite own/#, allow read news" in ctl("users")
    ctl("users", "add", name, "--generate", status=1)
    assert "password" in ctl("users", "passwd", name, stdin="short\n", status=1)

    user = User(name, ctl("users", "passwd", name, "--generate").strip())
    ctl("users", "disable", name)
    with pytest.raises(Refused):
        broker.connect(user=user)
    ctl("users", "enable", name)
    broker.connect(user=user).ping()
    assert ctl.json("users", "show", name)["enabled"] is True
    ctl("users", "delete", name)
    assert ctl.json("users") == []


def test_password_prompt_asks_twice_and_does_not_echo(shared_broker):
    name = unique("user")
    ours, theirs = os.openpty()
    screen = b""
    with running(shared_broker, "users", "add", name, stdin=theirs, stderr=theirs,
                 start_new_session=True) as process:
        for prompts in (1, 2):
            while screen.count(b"password: ") < prompts:
                assert select.select([ours], [], [], TIMEOUT)[0], screen
                screen += os.read(ours, 999)
            wait_until(lambda: not termios.tcgetattr(theirs)[3] & termios.ECHO, "echo to go off")
            os.write(ours, b"typed-in-secret\n")
        assert process.wait(TIMEOUT) == 0
    assert b"typed" not in screen + os.read(ours, 999)
    os.close(ours)
    os.close(theirs)
    shared_broker.connect(user=User(name, "typed-in-secret")).ping()


def test_acl_order_and_explain(ctl):
    user = ctl.broker.add_user("dev", acl=[])
    ctl("acl", "add", "dev", "$u/#")
    assert ctl.rows("acl", "add", "dev", "$u/key", "--deny", "--access=write", "--at", 1) == [
        ["1", "false", "write", "$u/key"], ["2", "true", "readwrite", "$u/#"]]
    assert ctl.broker.connect(user=user).publish("dev/key", qos=1) == 0x87
    assert "1 of user: deny write $u/key" in ctl("explain", "publish", "dev/key", "--user", "dev",
                                                 status=4)
    assert "position 3" in ctl("acl", "remove", "dev", 3, status=1)
    assert "from 1 to 3" in ctl("acl", "add", "dev", "x", "--at", 4, status=1)
    ctl("acl", "remove", "dev", 1)
    ctl.broker.connect("listener").subscribe("dev/+")
    assert "listener" in ctl("explain", "publish", "dev/key", "--user", "dev")

    assert "goes last" in ctl.broker.ctl("acl", "add", "dev", "$u/late", "--deny").stderr
    ctl("acl", "add", "--shared", "news", "--access", "read")
    assert ctl.json("explain", "subscribe", "news", "--user", "dev")["rule"]["list"] == "sharedAcl"
    ctl("acl", "remove", "--anonymous", 1)
    assert "none matches" in ctl("explain", "publish", "x", status=4)


def test_lists_span_pages(ctl):
    names = [f"u{number:04}" for number in range(1005)]
    ctl.broker.api.post("users", [{"username": name, "generatePassword": True} for name in names])
    assert [user["username"] for user in ctl.json("users")] == names
    assert [row[0] for row in ctl.rows("users", "list", "--limit", 1002)] == names[:1002]
    assert len(ctl.rows("users", "--search", "u100")) == 5


def test_life_of_an_administrator(ctl):
    ctl("admins", "add", "night shift", "operator", stdin="pass word 1\n")
    ctl("admins", "role", "night shift", "viewer")
    ctl("admins", "passwd", "night shift", stdin="pass word 2\n")
    assert ctl.broker.login("night shift", "pass word 2").get("session")["role"] == "viewer"
    assert [(each["username"], each["role"]) for each in ctl.json("admins")] == [
        ("night shift", "viewer")]
    ctl("admins", "delete", "night shift")
    assert ctl.json("admins") == []

    secret = ctl("tokens", "add", "prometheus", "--role", "metrics").strip()
    web = ctl.broker.web({"Authorization": f"Bearer {secret}"})
    assert [web.request("GET", path).status for path in ("/metrics", "retained")] == [200, 403]


def test_tokens_and_bans(ctl):
    secret = ctl("tokens", "add", "metrics", "--read-only", "--expires", "2d").strip()
    web = ctl.broker.web({"Authorization": f"Bearer {secret}"})
    assert [web.request("GET", path).status for path in ("stats", "export")] == [200, 403]
    assert ctl.json("tokens")[0]["expiresAt"]
    ctl("tokens", "delete", ctl.rows("tokens")[0][0])
    assert web.request("GET", "stats").status == 401

    ban = ctl("bans", "add", "clientId", "rogue", "--until", "1h", "--note", "floods").strip()
    with pytest.raises(Refused):
        ctl.broker.connect("rogue")
    assert ctl.rows("bans")[0][-1] == "floods"
    ctl("bans", "delete", ban)
    ctl.broker.connect("rogue").ping()


@pytest.mark.parametrize("client_id", ["..", "a/b?c#%2F", "-x"])
def test_clients_and_kick(shared_ctl, client_id):
    ctl = shared_ctl
    client = ctl.broker.connect(client_id, persistent=True)
    client.subscribe("odd/#", qos=1)
    assert ctl.rows("subscriptions", "--client", client_id) == [[client_id, "1", "odd/#"]]
    ctl("kick", "--", client_id)
    client.expect_closed()
    assert client_id in [row[0] for row in ctl.rows("clients", "--state", "offline")]
    assert ctl.json("clients", "show", "--", client_id)["connected"] is False
    ctl("kick", "--session", "--", client_id)
    ctl("clients", "show", "--", client_id, status=1)


def test_publish_retained_and_delayed(ctl):
    reader = ctl.broker.connect()
    reader.subscribe("t/#", qos=1)
    (ctl.broker.dir / "blob").write_bytes(b"\x00\xff\r\n")
    ctl("publish", "t/cold", "-5", "--retain", "--qos", 1)
    ctl("publish", "t/blob", "--file", "blob", "--retain", "--content-type", "a/b", "--expiry", 999)
    ctl("publish", "t/long", "--file", "-", "--retain", stdin="x" * 5000)
    assert [message.payload for message in reader.messages(3)] == [
        b"-5", b"\x00\xff\r\n", b"x" * 5000]

    listing = ctl("retained")
    assert "base64:AP8NCg==" in listing and "x... (5000 bytes)" in listing
    assert ctl.json("retained", "list", "t/long")[0]["payload"] == "x" * 5000
    assert ctl.json("retained", "list", "t/blob")[0]["properties"]["contentType"] == "a/b"
    assert ctl("retained", "delete", "t/#", "--dry-run") == "3\n"
    ctl("retained", "delete", "t/long")
    assert [row[0] for row in ctl.rows("retained")] == ["t/blob", "t/cold"]

    for number in range(3):
        ctl("publish", "$delayed/999/later", number)
    ctl("delayed", "delete", ctl.rows("delayed")[0][0])
    assert [row[-1] for row in ctl.rows("delayed")] == ["1", "2"]
    ctl("delayed", "clear")
    assert ctl.json("delayed") == []


@pytest.mark.parametrize("command, place, key", [
    ("acl", "dev", ""), ("acl", "--shared", ""), ("rules", "autosubscribe", "filter=")])
def test_edits_at_the_same_time_are_all_kept(ctl, command, place, key):
    ctl.broker.add_user("dev", [])
    filters = [f"t/{number}" for number in range(8)]
    with ThreadPoolExecutor(len(filters)) as pool:
        list(pool.map(lambda each: ctl(command, "add", place, key + each), filters))
        assert sorted(each["filter"] for each in ctl.json(command, "list", place)) == filters
        list(pool.map(lambda _: ctl(command, "remove", place, "1"), filters))
    assert ctl.json(command, "list", place) == []


def test_client_text_cannot_steer_the_terminal(ctl):
    nasty = "a\x1b[2J\x9b\x7f\nb"
    ctl.broker.set(allowControlCharacters=True)
    client = ctl.broker.connect(nasty)
    client.subscribe(nasty)
    client.publish(nasty, nasty, qos=1, retain=True)
    ctl.broker.wait_event(clientId=nasty)
    for command in (["clients"], ["clients", "show", nasty], ["subscriptions"], ["retained"],
                    ["events"], ["explain", "publish", nasty]):
        assert r"a\x1b[2J\u009b\u007f\nb" in ctl(*command)
        for text in (ctl(*command), ctl("--json", *command)):
            assert text.replace("\n", "").isprintable()
    assert ctl.json("clients")[0]["clientId"] == nasty
    assert ctl("clients", "show", nasty + "x", status=1).strip().isprintable()


def test_watch_ends_at_its_count_or_with_the_broker(ctl):
    writer = ctl.broker.connect()

    def publish_until(condition):
        wait_until(lambda: writer.publish("w/1", "a\nb", qos=1) is not None and condition())

    with running(ctl.broker, "watch", "w/#", "--count", "2", "--json") as watcher:
        publish_until(lambda: watcher.poll() is not None)
        assert watcher.returncode == 0
        assert [json.loads(line)["payload"] for line in watcher.stdout] == ["a\nb", "a\nb"]
    with running(ctl.broker, "watch", "w/#") as watcher:
        publish_until(lambda: select.select([watcher.stdout], [], [], 0)[0])
        assert watcher.stdout.readline().endswith(" w/1 a\\nb\n")
        ctl.broker.stop("brokerd")
        assert watcher.wait(TIMEOUT) == 3


def test_events_are_filtered_and_followed(ctl):
    def refuse(client_id):
        with pytest.raises(Refused):
            ctl.broker.connect(client_id, user=User(f"no-{client_id}", "password"))
        ctl.broker.wait_event(clientId=client_id)

    refuse("first")
    refuse("second")
    assert [row[2:4] for row in ctl.rows("events", "--type", "refused", "--since", "1h")] == [
        ["unknown_user", "first"], ["unknown_user", "second"]]
    assert ctl.json("events", "--until", "1h") == []
    with running(ctl.broker, "events", "--follow", "--type=refused", "--limit=1") as follower:
        assert " second " in follower.stdout.readline()
        refuse("third")
        assert " third " in follower.stdout.readline()


def test_settings_take_the_type_of_their_key(ctl):
    ctl("settings", "set", "broker.maxTopicLevels=2", "smtp.username=12345", "smtp.password=@-",
        "smtp.host=localhost", "smtp.from=a@b.example", 'alerts.to=["c@d.example"]',
        "alerts.brokerDown=false", stdin="mail-secret\n")
    assert ctl("settings", "show", "broker.maxTopicLevels") == "2\n"
    assert ctl.json("settings", "show", "smtp.username") == "12345"
    assert "mail-secret" not in ctl("settings") and "mail-secret" in ctl("export")
    assert "maxFun" in ctl("settings", "set", "broker.maxFun=1", status=1)
    assert "maxInflight" in ctl("settings", "set", "broker.maxInflight=many", status=2)
    ctl("settings", "show", "broker.maxFun", status=1)
    ctl("settings", "set", "--file", "-", stdin='\ufeff{"broker":\r\n{"maxInflight": 7}}')
    assert ctl.json("settings")["broker"]["maxInflight"] == 7

    ctl("settings", "set", f"smtp.port={ctl.broker.ports.take()}")
    assert "connect" in ctl("settings", "test-mail", "--to", "c@d.example", status=3).lower()


def test_auth_source_is_tried_then_switched(ctl):
    secret = "1234567890" * 4
    token = jwt.encode({"sub": "dev"}, secret)
    source = ["backend=jwt", "jwt.algorithm=HS256", f"jwt.secret={secret}"]
    ctl("auth", "test", *source, "--login", "dev", stdin=token)
    assert ctl("auth", "show", "backend") == "builtin\n"
    ctl("auth", "set", *source)
    ctl("auth", "set", "jwt.claims.sub=dev")
    ctl.broker.connect(user=User("dev", token)).ping()
    assert secret not in ctl("auth")
    assert not ctl.json("auth", "test", "--login=dev", stdin="junk", status=4)["login"]["allowed"]


def test_rules(ctl):
    ctl("rules", "add", "rewrite", "action=publish", "filter=old/#", "regex=^old/(.+)$",
        "destination=new/$1")
    ctl("rules", "set", "autosubscribe", "-", stdin='[{"filter": "new/#"}]')
    client = ctl.broker.connect()
    client.publish("old/x", qos=1)
    assert client.message().topic == "new/x"
    assert "rewritten  by rule 1" in ctl("explain", "publish", "old/x")
    assert "regex" in ctl("rules", "add", "rewrite", "action=all", "filter=#", "regex=(",
                          "destination=x", status=1)

    ctl("rules", "add", "limits", "filter=1", "messagesPerSecond=5")
    ctl("rules", "add", "limits", "filter=2", "messagesPerSecond=6", "--at", 1)
    assert [row[:3] for row in ctl.rows("rules", "list", "limits")] == [["1", "2", "6"],
                                                                        ["2", "1", "5"]]
    assert [rule["filter"] for rule in ctl.json("rules", "remove", "limits", 1)] == ["1"]


def test_bridges(ctl, make_mosquitto):
    peer = make_mosquitto()
    far = peer.connect()
    far.subscribe("#", qos=1)
    ctl("bridges", "add", "up", f"address={peer.host}:{peer.port}", "protocolVersion=5",
        "--out", "site/#")
    wait_until(lambda: ctl.rows("bridges")[0][2] == "connected")
    ctl("publish", "site/x", "hello", "--qos", 1)
    assert far.message().payload == b"hello"
    assert "bridge         up " in ctl("status")

    ctl("bridges", "disable", "up")
    ctl("bridges", "set", "up", "keepAlive=20", "--both", "a", "--in", "b", "--qos", 0)
    bridge = ctl.json("bridges", "show", "up")
    assert (bridge["state"], bridge["keepAlive"], len(bridge["rules"])) == ("disabled", 20, 2)
    assert ctl.json("bridges", "enable", "up")["enabled"]
    ctl("bridges", "delete", "up")
    assert ctl.json("bridges") == []


def test_groups_and_what_puts_a_user_in_them(ctl):
    ctl("groups", "add", "meters", "--write", "${tenant}/$u/#", "--client-id", "$u")
    ctl("groups", "add", "spare")
    ctl("acl", "add", "--group", "meters", "${tenant}/$u/keys", "--deny", "--at", 1)
    ctl("users", "add", "m1", "--generate", "--group", "spare", "--attribute", "site=a=b")
    ctl("users", "set", "m1", "--join", "meters", "--leave", "spare", "--attribute", "tenant=acme")
    assert ctl.json("users", "show", "m1")["attributes"] == {"site": "a=b", "tenant": "acme"}
    assert [row[:2] for row in ctl.rows("groups")] == [["meters", "1"], ["spare", "0"]]
    assert ctl.rows("users", "list", "--group", "meters") == [["m1", "true", "meters", "-"]]
    assert "2 of group meters" in ctl("explain", "publish", "acme/m1/t", "--user", "m1")
    assert "not in the group" in ctl("users", "set", "m1", "--leave", "spare", status=1)
    assert "still has members" in ctl("groups", "delete", "meters", status=1)
    assert ctl.json("groups", "set", "meters", "--any-client-id")["clientIds"] == []
    assert ctl.json("users", "set", "m1", "--attribute", "site=")["attributes"] \
        == {"tenant": "acme"}
