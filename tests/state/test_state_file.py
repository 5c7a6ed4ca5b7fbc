"""users.json: each daemon without the other, resynchronisation and damage."""

import json
import socket
import ssl
import subprocess

import jwt
import pytest

from harness import DAEMONS, Refused, User, rule, wait_until


def jwt_source(secret):
    return {"backend": "jwt", "jwt": {"algorithm": "HS256", "secret": secret * 32}}


def stored(broker):
    return json.loads((broker.data_dir / "users.json").read_text())


def test_changes_made_while_brokerd_is_down_hold_when_it_returns(broker):
    doomed = broker.add_user()
    broker.connect("kept", user=doomed, persistent=True).disconnect()
    broker.kill("brokerd")
    newcomer = broker.add_user()
    broker.api.delete(f"users/{doomed.username}")
    successor = broker.add_user(doomed.username)
    assert broker.api.request("PUT", "settings/auth", jwt_source("a")).status == 503

    broker.start("brokerd")
    broker.connect(user=newcomer)
    assert not broker.connect("kept", user=successor, persistent=True).connack.session_present
    broker.connect(user=broker.add_user())


def test_what_brokerd_would_refuse_is_refused_while_it_is_down(broker):
    pem = subprocess.run(["openssl", "req", "-x509", "-newkey", "rsa:512", "-noenc", "-keyout", "-",
                          "-subj", "/CN=weak"], check=True, capture_output=True, text=True).stdout
    bridge = {"name": "weak", "address": f"{broker.host}:{broker.ports.take()}", "tls": True,
              "ca": broker.cert_path.read_text(), "cert": pem[pem.index(ssl.PEM_HEADER):],
              "key": pem}
    refusal = broker.api.request("POST", "bridges", bridge).error
    assert "cert: cannot be used" in refusal["message"]
    broker.stop("brokerd")
    assert broker.api.request("POST", "bridges", bridge).error == refusal
    broker.api.post("bridges", {**bridge, "cert": "", "key": ""})
    broker.start("brokerd")


def test_brokerd_starts_and_takes_logins_without_adminsrv(broker):
    user = broker.add_user()
    broker.kill()
    earlier = len(broker.log("brokerd"))
    broker.start("brokerd")
    client = broker.connect(user=user)
    broker.start("adminsrv")
    client.ping()
    assert "read again" not in broker.log("brokerd")[earlier:]


def test_peers_that_hang_up_before_the_handshake_do_not_end_the_link(make_broker):
    broker = make_broker(programs=["brokerd"])
    for _ in range(20):
        with socket.socket(socket.AF_UNIX) as peer:
            peer.connect_ex(str(broker.run_dir / "broker.ipc"))
    broker.start("adminsrv")
    broker.connect(user=broker.add_user())
    # nng does not free a connection that its failed listener had taken, which a sanitizer reports.
    broker.kill("brokerd")


def test_a_file_that_brokerd_missed_disturbs_only_the_clients_that_it_affects(broker):
    users = {name: broker.add_user(name) for name in ("same", "narrowed", "removed", "reborn")}
    clients = {name: broker.connect(name, user=user, persistent=True)
               for name, user in users.items()}
    broker.kill("adminsrv")
    document = stored(broker)
    by_name = {user["username"]: user for user in document["users"]}
    by_name["narrowed"]["acl"] = [rule("only/this")]
    by_name["reborn"]["id"] = document["lastUserId"] + 1
    document["users"].remove(by_name["removed"])
    (broker.data_dir / "users.json").write_text(json.dumps(document, indent=4))

    broker.start("adminsrv")
    for name in ("narrowed", "removed", "reborn"):
        clients[name].expect_closed()
    clients["same"].ping()
    narrowed = broker.connect("narrowed", user=users["narrowed"], persistent=True)
    assert narrowed.connack.session_present
    assert narrowed.subscribe("other") == 0x87
    reborn = broker.connect("reborn", user=users["reborn"], persistent=True)
    assert not reborn.connack.session_present
    with pytest.raises(Refused):
        broker.connect(user=users["removed"])


def test_a_file_edited_under_a_running_adminsrv_is_never_overwritten(broker):
    path = broker.data_dir / "users.json"
    first = broker.add_user()
    document = stored(broker)
    path.write_text('{"version": 1, "users": [')
    reply = broker.api.request("POST", "users", {"username": "u", "generatePassword": True})
    assert (reply.status, path.read_text()) == (503, '{"version": 1, "users": [')
    assert "line 1" in reply.error["message"]
    broker.connect(user=first)

    document["settings"]["broker"]["maxTopicAliases"] = 7
    path.write_text(json.dumps(document))
    client = broker.connect(user=broker.add_user())
    assert client.connack.properties["topic_alias_maximum"] == 7

    path.unlink()
    broker.add_user()
    assert len(stored(broker)["users"]) == 3


def test_a_user_renamed_by_hand_has_the_new_names_rights(broker):
    user = broker.add_user("before", [rule("$u/#")])
    broker.connect(user=user, persistent=True).disconnect()
    broker.stop()
    path = broker.data_dir / "users.json"
    path.write_text(path.read_text().replace('"before"', '"after"'))
    broker.start()
    client = broker.connect(user=User("after", user.password))
    assert client.publish_all([("before/x", "x"), ("after/x", "x")]) == [0x87, 0]


def test_a_change_that_cannot_be_written_is_not_in_force(broker):
    user = broker.add_user()
    client = broker.connect(user=user)
    obstacle = broker.data_dir / "users.json.tmp"
    obstacle.mkdir()
    assert broker.api.request("DELETE", f"users/{user.username}").status == 503
    client.ping()
    assert broker.api.get("users")["total"] == 1

    obstacle.rmdir()
    broker.connect(user=broker.add_user())
    client.ping()


@pytest.mark.parametrize("text, cause", [
    ("", "ends too early"),
    ('{"version": 1,\n "users": [{"id": 1, "usern', "line 2"),
    ('{"version": 1, "settings": {"broker": {"maxInflight": -1}}}', "settings.broker.maxInflight"),
    ('{"version": 3, "people": []}', "newer release"),
])
def test_a_damaged_or_newer_file_stops_the_start_and_stays(make_broker, text, cause):
    broker = make_broker(start=False)
    broker.data_dir.mkdir(0o700)
    path = broker.data_dir / "users.json"
    path.write_text(text)
    for name in DAEMONS:
        broker.spawn(name)
        assert broker.wait_exit(name) != 0
        assert str(path) in broker.log(name)
        assert cause in broker.log(name)
    assert path.read_text() == text


def test_text_beyond_ascii_is_read_back(broker):
    user = broker.add_user("温度計", [rule("温度/#")])
    broker.set(sharedAcl=[rule("température/#")])
    broker.restart()
    client = broker.connect(user=user)
    assert [client.publish(topic, qos=1) < 0x80
            for topic in ("温度/1", "température/1", "other")] == [True, True, False]


def test_an_id_is_not_given_again_even_if_the_file_is_lost(broker):
    broker.add_user()
    first = stored(broker)["users"][0]["id"]
    broker.stop()
    (broker.data_dir / "users.json").unlink()
    broker.start()
    broker.add_user()
    assert stored(broker)["users"][0]["id"] > first


def test_mqtt_auth_of_the_config_applies_once_for_each_edit(make_broker):
    broker = make_broker(config={"mqttAuth": jwt_source("a")})
    assert stored(broker)["mqttAuth"] == jwt_source("a")
    broker.api.put("settings/auth", {"backend": "builtin"})
    user = broker.add_user()
    broker.restart()
    broker.connect(user=user)

    broker.configure({"mqttAuth": jwt_source("b")})
    broker.restart("brokerd")
    with pytest.raises(Refused):
        broker.connect(user=user)
    wait_until(lambda: stored(broker)["mqttAuth"] == jwt_source("b"), "adminsrv to record it")


@pytest.mark.parametrize("state", [None, {"users": []}], ids=["no file", "a file"])
def test_a_start_does_not_depend_on_writing_the_file(make_broker, state):
    broker = make_broker(start=False, state=state, config={"mqttAuth": jwt_source("a")})
    obstacle = broker.data_dir / "users.json.tmp"
    broker.data_dir.mkdir(0o700, exist_ok=True)
    obstacle.mkdir()
    broker.start()
    broker.connect(user=User("dev", jwt.encode({"sub": "dev"}, "a" * 32)))

    obstacle.rmdir()
    broker.restart("brokerd")
    wait_until(lambda: broker.api.get("settings/auth")["backend"] == "jwt", "it to be recorded")
