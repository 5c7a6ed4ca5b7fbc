"""Moving from Mosquitto: its real tools make the files, and the real broker is the yardstick."""

import json
import os
import random
import signal
import socket
import subprocess

import pytest

from harness import V5, V311, Closed, Refused, User, rule, wait_until
from migration_helpers import PASSWORD, accounts, notes, run, said, send

NAMES = ["a", "b", "c d", "%c"]
LEVELS = ["a", "b", "c d", "$u", "$c", "%u", "id-a", "x-a", ""]


def test_files_of_mosquitto_passwd_log_in_with_the_same_passwords(broker, tmp_path):
    users = {"sha512": User("old", "pw"), "sha512-pbkdf2": User("admin", "pässword: with blanks")}
    (tmp_path / "passwd").touch(0o600)
    for kind, user in users.items():
        subprocess.run(["mosquitto_passwd", "-H", kind, "-b", tmp_path / "passwd", *user],
                       check=True)
    (tmp_path / "conf.d").mkdir()
    (tmp_path / "conf.d/auth.conf").write_text("password_file passwd\nmax_queued_messages 500\n")
    (tmp_path / "conf.d/auth.conf.old").write_text("nonsense\n")
    (tmp_path / "main.conf").write_text(f"include_dir {tmp_path}/conf.d\n")

    done = broker.ctl("import", "mosquitto", tmp_path / "main.conf", "--no-retained")
    assert done.returncode == 0, done.stderr
    assert f"{tmp_path}/conf.d/auth.conf:2: max_queued_messages 500" in done.stdout
    kinds = {user["passwordHash"][:3] for user in broker.api.get("export")["users"]}
    assert kinds == {"$6$", "$7$"}
    for user in users.values():
        assert broker.connect(user=user).publish("anything", qos=1) in (0, 0x10)
        with pytest.raises(Refused):
            broker.connect(user=User(user.username, user.password + "x"))


def random_acl(chance):
    def rule_line():
        keyword = chance.choice(["topic", "topic", "pattern"])
        extra = ["%u", "%c", "x-%u"] if keyword == "pattern" else []
        levels = [chance.choice([*LEVELS, *extra, *"+" * 6]) for _ in range(chance.randint(0, 2))]
        levels += ["#"] if chance.random() < 0.6 or not any(levels) else []
        topic = "/".join(levels)
        accesses = ["read ", "write ", "readwrite ", "deny "] + ([] if " " in topic else [""])
        return f"{keyword} {chance.choice(accesses)}{topic}\n"

    blocks = ["", *(f"user {chance.choice(NAMES)}\n" for _ in range(6))]
    return "".join(block + "".join(rule_line() for _ in range(chance.randint(1, 4)))
                   for block in blocks)


def deliveries(server, topics):
    """Who receives what from whom, when everybody subscribes to and publishes everything."""
    clients = {name: server.connect(f"id-{name}", version=V311 if name == "b" else V5,
                                    user=User(name, PASSWORD) if name else None)
               for name in ["", *NAMES]}
    for client in clients.values():
        client.subscribe("#")
        client.subscribe("$u/#")
        client.subscribe("$c/#")
    for name, client in clients.items():
        client.publish_all((topic, name or "-") for topic in topics)
    found = {(name, message.topic, message.payload)
             for name, client in clients.items() for message in client.drain()}
    server.close_clients()
    return found


def test_random_acl_files_deliver_what_mosquitto_delivers(broker, make_mosquitto, tmp_path):
    (tmp_path / "passwd").write_text(accounts(*NAMES))
    total = 0
    for seed in range(15):
        chance = random.Random(seed)
        acl = random_acl(chance)
        (tmp_path / "acl").write_text(acl)
        mosquitto = make_mosquitto(f"password_file {tmp_path}/passwd\nacl_file {tmp_path}/acl\n"
                                   "set_tcp_nodelay true")
        send(broker, passwordFile=accounts(*NAMES), aclFile=acl, overwrite=True,
             config="listener 1883\nallow_anonymous true")
        topics = {"/".join(chance.choices(LEVELS, k=chance.randint(1, 3))) or "a"
                  for _ in range(120)}
        expected = deliveries(mosquitto, topics)
        assert deliveries(broker, topics) == expected, f"seed {seed}:\n{acl}"
        total += len(expected)
        mosquitto.stop()
    assert total > 1000


CONFIG = """\
listener 1884 192.0.2.1
listener 8884
certfile /certs/server.pem
keyfile /certs/server.key
listener 9001 # for browsers
protocol websockets
listener 1885
allow_anonymous true  # until all have logins
max_connections -1
max_inflight_messages 20
persistent_client_expiration 2d
mount_point site/
log_dest stdout

connection cloud
address peer.example:8883 other.example:8883
start_type manual
remote_username edge
remote_password bridge secret
bridge_protocol_version mqttv50
topic # out 1 site/ ""
topic "room 1/+" in # from the cloud
topic "" both 2 here there
"""
ACL = "topic read public/#\n\nuser a\ntopic a/#\ntopic deny a/key\npattern write log/%c\n"
FILES = {"config": CONFIG, "passwordFile": accounts("a", "b"), "aclFile": ACL}


def test_the_report_says_what_came_over_and_a_second_run_changes_nothing(broker):
    empty = broker.api.get("export")
    preview = send(broker, **FILES, dryRun=True)
    assert broker.api.get("export") == empty
    report = broker.api.request("POST", "import/mosquitto", FILES,
                                headers={"If-Match": preview.pop("etag")}).json
    assert report == {**preview, "dryRun": False, "applied": True}
    assert report["configJson"] == {
        "mqtt": {"tcp": "192.0.2.1:1884", "tls": ":8884", "ws": ":9001"},
        "tls": {"cert": "/certs/server.pem", "key": "/certs/server.key"}}
    assert sorted(notes(report, "skipped")) == [("config", 7), ("config", 13)]
    assert notes(report, "warning") == [("config", 12)]
    assert "bridge secret" not in json.dumps(report)

    after = broker.api.get("export")
    assert after["settings"]["broker"] == {
        "maxConnections": 0, "allowAnonymous": True, "takeover": "anyUser",
        "anonymousFrom": [], "unknownUsers": "refuse",
        "maxInflight": 20, "maxSessionExpiry": 2 * 86400,
        "anonymousAcl": [rule("public/#", "read")], "sharedAcl": [rule("log/$c", "write")]}
    assert [user["acl"] for user in after["users"]] == [
        [rule("a/key", allow=False), rule("a/#")], []]
    bridge, = after["bridges"]
    assert [bridge[key] for key in ("address", "enabled", "password", "protocolVersion")] == [
        "peer.example:8883", False, "bridge secret", 5]
    assert [list(each.values()) for each in bridge["rules"]] == [
        ["#", "out", 1, "site/", ""], ["room 1/+", "in", 0, "", ""],
        ["", "both", 2, "here", "there"]]

    again = send(broker, **FILES)
    assert not any(each["added"] or each["changed"] for each in again["sections"].values())
    assert broker.api.get("export") == after


VARIANTS = {
    "BOM": lambda text: "\ufeff" + text,
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "blanks": lambda text: text.replace("\n", " \t\n  ").replace(":$", " : $"),
    "tabs": lambda text: text.replace("topic ", "topic\t").replace("user ", "user\t "),
    "no last line break": lambda text: text.rstrip(),
}


def test_files_as_editors_save_them_read_as_clean_ones(broker):
    send(broker, **FILES)
    clean = broker.api.get("export")
    for name, vary in VARIANTS.items():
        send(broker, **{key: vary(text) for key, text in FILES.items()}, overwrite=True)
        assert broker.api.get("export") == clean, name


@pytest.mark.parametrize("key, text", [
    ("aclFile", "topic #\ntopic deny a/#/b"),
    ("aclFile", "topic #\ntopic Deny a"),
    ("aclFile", "topic #\ndeny a"),
    ("aclFile", "topic #\ntopic deny caf\ufffd"),
    ("passwordFile", accounts("a") + "b:hunter22"),
    ("passwordFile", accounts("a") + "b:$argon2id$v=19$m=47104,t=1,p=1$aaaa$bbbb"),
    ("passwordFile", accounts("a") + accounts("a").replace("$101$", "$102$")),
    ("config", "listener 1883\nacl_fil /etc/acl"),
    ("config", "allow_anonymous true\nacl_file /etc/acl"),
    ("config", "connection c\nbridge_cafile /etc/ca.pem\naddress 127.0.0.1:1"),
])
def test_a_line_that_is_not_understood_stops_the_import(shared_broker, key, text):
    before = shared_broker.api.get("export")
    error = shared_broker.api.request("POST", "import/mosquitto", {key: text}).error
    assert error["message"].startswith(f"{key}: line 2:")
    assert shared_broker.api.get("export") == before
    report = send(shared_broker, **{key: text}, dryRun=True)
    assert notes(report, "error") == [(key, 2)]
    assert "hunter22" not in json.dumps(report)
    assert (key, 2) in notes(send(shared_broker, **{key: text}, dryRun=True, skipInvalid=True),
                             "skipped")


def test_skipping_a_bad_user_line_gives_its_rights_to_nobody(broker, tmp_path):
    (tmp_path / "passwd").write_text(accounts("a", "b"))
    (tmp_path / "acl").write_text("user a\ntopic a\nUser b\ntopic #\n")
    config = tmp_path / "main.conf"
    config.write_text("password_file passwd\nacl_file acl\n")
    status, report = run(broker, config, "--no-retained")
    assert (status, notes(report, "error")) == (1, [(str(tmp_path / "acl"), 3)])
    assert broker.api.get("users")["total"] == 0

    assert run(broker, config, "--no-retained", "--skip-invalid")[0] == 0
    assert [user["acl"] for user in broker.api.items("users")] == [[rule("a")], []]

    (tmp_path / "acl").write_bytes("# café\ntopic deny café\n".encode("latin-1"))
    done = broker.ctl("import", "mosquitto", config, "--no-retained")
    assert "line 2 is not UTF-8" in done.stderr


def test_an_existing_user_is_overwritten_only_on_request(broker):
    user = broker.add_user("a")
    assert notes(send(broker, passwordFile=accounts("a")), "skipped") == [("passwordFile", 1)]
    broker.connect(user=user)
    report = send(broker, passwordFile=accounts("a"), overwrite=True)
    assert notes(report, "changed") == [("passwordFile", 1)]
    broker.connect(user=User("a", PASSWORD))


def test_a_user_that_exists_gets_the_rules_and_keeps_its_password(broker):
    users = [broker.add_user(name, acl=[rule("own/#")]) for name in ("a", "b")]
    files = {"passwordFile": accounts("a"), "aclFile": "user a\ntopic a\nuser b\ntopic b\n"}
    report = send(broker, **files)
    assert report["sections"]["users"]["changed"] == 2
    assert "1 other rules" in said(report, "warning")
    for user in users:
        assert broker.api.get(f"users/{user.username}")["acl"] == [
            rule(user.username), rule("own/#")]
        assert broker.connect(user=user).publish(user.username, qos=1) == 0

    # A denial that has been put in front since then stays in front.
    edited = [rule("+", allow=False), rule("b")]
    broker.api.patch("users/b", {"acl": edited})
    assert send(broker, **files)["sections"]["users"]["changed"] == 0
    send(broker, passwordFile=accounts("b"))
    assert broker.api.get("users/b")["acl"] == edited

    send(broker, **files, overwrite=True)
    assert [user["acl"] for user in broker.api.items("users")] == [[rule("a")], [rule("b")]]
    broker.connect(user=users[1])


def test_without_an_acl_file_dollar_topics_are_delivered_or_named(broker):
    report = send(broker, passwordFile=accounts("a"), config=(
        "listener 1883\nconnection hub\naddress 127.0.0.1:1\ntopic twin/# out 1 $iothub/ $iothub/"))
    client = broker.connect(user=User("a", PASSWORD))
    for topic in ("$aws/things/a/shadow/update", "$iothub/twin/GET"):
        client.subscribe(topic)
        client.publish(topic, qos=1)
        assert client.message().topic == topic
    assert client.publish("$other", qos=1) == 0x87
    assert "any other is not delivered" in said(report, "warning")


def test_an_incoming_mosquitto_bridge_reports_its_state(broker, make_mosquitto):
    send(broker, passwordFile=accounts("edge", "watcher"),
         aclFile="user watcher\ntopic read $SYS/#\npattern write $SYS/broker/connection/%c/state")
    watcher = broker.connect(user=User("watcher", PASSWORD))
    watcher.subscribe("$SYS/broker/connection/#")
    edge = make_mosquitto(f"connection up\naddress {broker.host}:{broker.port}\ntopic # out\n"
                          f"clientid site\nusername edge\npassword {PASSWORD}")
    state = watcher.message()
    assert (state.topic, state.payload) == ("$SYS/broker/connection/site/state", b"1")
    edge.kill()
    assert watcher.message().payload == b"0"
    assert [watcher.publish(f"$SYS/broker/{topic}", qos=1)
            for topic in ("connection/site/state", "uptime")] == [0x87, 0x87]


def test_what_a_client_retains_under_sys_is_limited(make_broker):
    broker = make_broker(settings={"maxRetainedBytes": 1000})
    client = broker.connect(user=broker.add_user(acl=[rule("$SYS/#")]))
    first, second = (f"$SYS/broker/connection/{name}/state" for name in "ab")
    assert [client.publish(topic, payload, qos=1, retain=True) for topic, payload in [
        (first, "x" * 600), (second, "x" * 600), (first, ""), (second, "x" * 600),
        ("$SYS/broker/uptime", "0")]] == [0, 0x97, 0, 0, 0x87]


@pytest.mark.parametrize("lines, expected", [
    ("", {"cleanSession": False, "alpn": "", "enabled": False,
          "clientId": f"{socket.gethostname()}.b",
          "stateTopic": f"$SYS/broker/connection/{socket.gethostname()}.b/state"}),
    ("cleansession true\nbridge_alpn x-amzn-mqtt-ca\nnotifications false\ntry_private false",
     {"cleanSession": True, "alpn": "x-amzn-mqtt-ca", "stateTopic": ""}),
    ("clientid site", {"clientId": "site", "stateTopic": "$SYS/broker/connection/site/state"}),
    ("notification_topic up/state", {"stateTopic": "up/state"}),
    ("notification_topic up/state\nnotifications_local_only true", {"stateTopic": ""}),
])
def test_the_options_of_a_bridge(open_broker, lines, expected):
    report = send(open_broker, overwrite=True,
                  config=f'connection b\naddress 127.0.0.1:1\ntopic a in "" ""\n{lines}')
    bridge = open_broker.api.get("bridges/b")
    assert {key: bridge[key] for key in expected} == expected
    assert not notes(report, "skipped")


KINDS = {
    "config": (CONFIG, "a mosquitto.conf"),
    "passwordFile": (accounts("a"), "a password file"),
    "aclFile": (ACL, "an ACL file"),
    "dynamicSecurity": ('{"clients": []}', "a dynamic-security.json"),
    "certificate": ("-----BEGIN CERTIFICATE-----\nAAAA\n", "a certificate or a key"),
    "database": ("\0?\0mosquitto db\0", "Mosquitto's database, mosquitto.db"),
    "compose": ("version: '3'\nservices:\n  mqtt:\n", "a Docker Compose file"),
}


@pytest.mark.parametrize("key", list(KINDS)[:4])
def test_a_file_of_the_wrong_kind_is_called_what_it_is(shared_broker, key):
    for text, name in (KINDS[other] for other in KINDS if other != key):
        body = {key: text, "skipInvalid": True, "dryRun": True}
        error = shared_broker.api.request("POST", "import/mosquitto", body).error
        assert error["message"] == f"{key}: is {name}, and not {KINDS[key][1]}"


def test_a_containers_files_are_relocated(broker, tmp_path):
    (tmp_path / "config/conf.d").mkdir(parents=True)
    (tmp_path / "config/passwd").write_text(accounts("a"))
    (tmp_path / "config/acl").write_text("user a\ntopic a\n")
    (tmp_path / "config/conf.d/bridge.conf").write_text(
        f"connection b\naddress 127.0.0.1:1\nbridge_cafile /certs/{broker.cert_path.name}\n")
    config = tmp_path / "config/mosquitto.conf"
    config.write_text(
        "plugin_load pw /usr/lib/mosquitto_password_file.so\n"
        "plugin_opt_password_file /mosquitto/config/passwd\n"
        "plugin_load acl /usr/lib/mosquitto_acl_file.so\n"
        "plugin_opt_acl_file /mosquitto/config/acl\n"
        "include_dir /mosquitto/config/conf.d\nlistener 8883\nplugin_use pw\nplugin_use acl\n"
        f"certfile /certs/{broker.cert_path.name}\nkeyfile /certs-old/server.key\n")
    assert "--relocate" in broker.ctl("import", "mosquitto", config).stderr

    status, report = run(broker, config, "--no-retained", "--relocate", f"/mosquitto/={tmp_path}",
                         "--relocate", f"/certs={broker.dir}")
    assert status == 0
    assert report["configJson"]["tls"] == {"cert": str(broker.cert_path),
                                           "key": "/certs-old/server.key"}
    assert said(report, "warning").startswith("tls.key: there is no /certs-old/server.key")
    assert broker.api.get("bridges/b")["ca"] == broker.cert_path.read_text()
    assert broker.api.get("users/a")["acl"] == [rule("a")]

    done = broker.ctl("import", "mosquitto", tmp_path / "config/acl")
    assert f"{tmp_path}/config/acl: is an ACL file" in done.stderr


def test_a_listener_with_pre_shared_keys_does_not_become_a_plain_one(shared_broker):
    report = send(shared_broker, config="listener 8883\npsk_hint site", dryRun=True)
    assert report["configJson"]["mqtt"] == {"tcp": "", "tls": ""}


@pytest.mark.parametrize("option, same, other, effect", [
    ("queue_qos0_messages", "false", "true", "QoS 0 is not queued"),
    ("upgrade_outgoing_qos", "0", "1", "no higher QoS"),
    ("max_qos", "2", "1", "every QoS"),
    ("retain_available", "true", "false", "may retain"),
    ("check_retain_source", "false", "true", "lost the right"),
    ("allow_zero_length_clientid", "true", "false", "without an id"),
    ("accept_protocol_versions", "3,4,5", "5", "3.1.1"),
])
def test_an_option_that_changed_delivery_is_a_warning(shared_broker, option, same, other, effect):
    report = send(shared_broker, dryRun=True,
                  config=f"listener 1883\n{option} {same}\n{option} {other}")
    assert ("config", 2) in notes(report, "imported")
    assert ("config", 3) in notes(report, "warning") and effect in said(report, "warning")


@pytest.mark.parametrize("config, address", [
    ("persistence true", "127.0.0.1:1883"),
    ("allow_anonymous false", "127.0.0.1:1883"),
    ("allow_anonymous false\nlistener 1883", ":1883"),
])
def test_a_file_without_a_listener_is_said_to_shut_devices_out(shared_broker, config, address):
    report = send(shared_broker, config=config, dryRun=True)
    assert report["configJson"]["mqtt"]["tcp"] == address
    assert ("1.x served every address" in said(report, "warning")) == (address != ":1883")


def test_the_printed_config_does_not_lose_the_copied_messages(shared_broker):
    report = send(shared_broker, config="persistence false", dryRun=True)
    assert "persistence" not in report["configJson"]
    assert notes(report, "skipped") == [("config", 1)]


def test_a_long_report_keeps_what_bears_on_rights(shared_broker):
    files = {"passwordFile": "no colon\n" * 20001 + accounts("a"), "dryRun": True}
    report = send(shared_broker, **files)
    assert (report["notesOmitted"], notes(report, "warning")) == (1, [("aclFile", 0)])
    report = send(shared_broker, **files, aclFile="topic #\ntopic deny a#", skipInvalid=True)
    assert ("aclFile", 2) in notes(report, "skipped")


def test_a_certificate_user_gets_its_rules_and_no_password(broker):
    send(broker, aclFile="user dev\ntopic dev/#\n", config=(
        "listener 8883\ncertfile c\nkeyfile k\ncafile ca\n"
        "require_certificate true\nuse_identity_as_username true"))
    assert broker.api.get("users/dev")["acl"] == [rule("dev/#")]
    with pytest.raises(Refused):
        broker.connect(user=User("dev", ""))


def test_retained_messages_arrive_whole_with_their_properties(broker, make_mosquitto, tmp_path):
    (tmp_path / "passwd").write_text(accounts("a"))
    mosquitto = make_mosquitto(f"sys_interval 1\npassword_file {tmp_path}/passwd", anonymous=False)
    user = User("a", PASSWORD)
    writer = mosquitto.connect(user=user)
    writer.publish_all(((f"many/{i}", str(i)) for i in range(1500)), retain=True)
    properties = {"content_type": "raw", "correlation_data": b"\0\1", "response_topic": "back"}
    writer.publish("rich", b"\xff\0", qos=2, retain=True, **properties)
    broker.api.post("publish", {"topic": "many/7", "payload": "newer", "retain": True})

    status, report = run(broker, mosquitto.dir / "mosquitto.conf", "--username", "a",
                         "--cafile", mosquitto.cert_path, stdin=PASSWORD + "\n")
    outcome = [report["retained"][key] for key in ("state", "expected", "copied", "kept")]
    assert (status, outcome) == (0, ["complete", 1501, 1500, 1])
    reader = broker.connect(user=user)
    reader.subscribe("rich", qos=2)
    message = reader.message()
    assert (message.payload, message.qos, message.properties) == (b"\xff\0", 2, properties)
    reader.subscribe("many/+")
    assert {each.topic: each.payload for each in reader.messages(1500)} == {
        **{f"many/{i}": str(i).encode() for i in range(1500)}, "many/7": b"newer"}


def test_a_message_with_a_forbidden_property_costs_only_itself(broker, make_mosquitto):
    mosquitto = make_mosquitto("sys_interval 1")
    writer = mosquitto.connect()
    try:
        writer.publish("odd", "x", qos=1, retain=True, response_topic="back/#")
    except Closed:
        pytest.skip("this Mosquitto refuses such a message, and so cannot hold one")
    writer.publish("plain", "x", qos=1, retain=True)
    status, report = run(broker, mosquitto.dir / "mosquitto.conf")
    outcome = [report["retained"][key] for key in ("state", "received", "copied", "failed")]
    assert (status, outcome) == (1, ["partial", 2, 1, 1])


def test_a_partial_copy_is_not_reported_as_whole(broker, make_mosquitto, tmp_path):
    (tmp_path / "acl").write_text("topic write #\ntopic read open/#\ntopic read $SYS/#\n")
    mosquitto = make_mosquitto(f"sys_interval 1\nacl_file {tmp_path}/acl")
    mosquitto.connect().publish_all([("open/1", "x"), ("closed/1", "x")], retain=True)
    status, report = run(broker, mosquitto.dir / "mosquitto.conf")
    assert (status, report["retained"]["state"]) == (1, "partial")
    assert "only 1 of 2" in report["retained"]["message"]
    assert "max_queued_messages 0" in report["retained"]["message"]

    broker.set(maxRetainedBytes=1)
    mosquitto.connect().publish_all([("open/2", "x"), ("closed/1", "")], retain=True)
    status, report = run(broker, mosquitto.dir / "mosquitto.conf")
    outcome = [report["retained"][key] for key in ("state", "received", "kept", "failed")]
    assert (status, outcome) == (1, ["partial", 2, 1, 1])

    mosquitto.stop()
    status, report = run(broker, mosquitto.dir / "mosquitto.conf")
    assert (status, report["retained"]["state"]) == (0, "unreachable")


def test_a_replay_cut_at_the_queue_limit_is_whole_after_the_remedy(broker, make_mosquitto):
    total = 2000
    mosquitto = make_mosquitto("sys_interval 1\nmax_queued_bytes 1000")
    config = mosquitto.dir / "mosquitto.conf"
    writer = mosquitto.connect()
    for i in range(total):
        writer.publish(f"many/{i}", "x" * 300, retain=True)
    writer.publish("written", qos=1)
    status, report = run(broker, config)
    retained = report["retained"]
    assert (status, retained["state"], retained["expected"]) == (1, "partial", total)
    assert broker.stats()["retained"] == retained["received"] < total
    assert "max_queued_bytes 0" in retained["message"]

    mosquitto.config = ("sys_interval 1\nmax_queued_bytes 0\nmax_queued_messages 0\n"
                        f"persistence true\npersistence_location {mosquitto.dir}/\n")
    config.write_text(config.read_text() + mosquitto.config)
    os.kill(mosquitto.pid(), signal.SIGHUP)
    wait_until(lambda: "Reloading config" in mosquitto.log(), "Mosquitto to reload")
    mosquitto.stop()
    mosquitto.start()
    status, report = run(broker, config)
    assert (status, report["retained"]["state"]) == (0, "complete")
    assert broker.stats()["retained"] == total


def test_a_mosquitto_that_refuses_the_copy_fails_the_command(broker, make_mosquitto, tmp_path):
    mosquitto = make_mosquitto(anonymous=False)
    status, report = run(broker, mosquitto.dir / "mosquitto.conf")
    assert (status, report["retained"]["state"]) == (1, "failed")

    (tmp_path / "moved.conf").write_text(f"listener {broker.port} {broker.host}\n")
    status, report = run(broker, tmp_path / "moved.conf")
    assert (status, report["retained"]["state"]) == (0, "unreachable")
    assert "this broker has that port" in report["retained"]["message"]


def test_an_imported_tls_bridge_carries_messages(open_broker, make_mosquitto, tmp_path):
    peer = make_mosquitto()
    both = tmp_path / "both.pem"
    both.write_text(peer.key_path.read_text() + peer.cert_path.read_text())
    (tmp_path / "main.conf").write_text(
        f"allow_anonymous true\nconnection up\naddress {peer.host}:{peer.tls_port}\n"
        f"bridge_cafile {both}\nbridge_certfile {both}\nbridge_keyfile {both}\n"
        "topic # out 1 site/ edge/\n")
    assert run(open_broker, tmp_path / "main.conf", "--no-retained")[0] == 0
    open_broker.api.patch("bridges/up", {"enabled": True})
    reader = peer.connect()
    reader.subscribe("edge/#")
    wait_until(lambda: open_broker.api.get("bridges/up")["state"] == "connected", "the bridge")
    open_broker.connect().publish("site/temp", "21", qos=1)
    assert reader.message().topic == "edge/temp"
    assert "PRIVATE" not in str(open_broker.token(read_only=True).get("bridges/up"))
