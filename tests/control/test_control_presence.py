"""Who is there: the $SYS messages, and the list that outlives both daemons."""

import json
import socket
import time
from datetime import datetime
from urllib.parse import quote

import pytest

from harness import ALLOW_ALL, V31, V311, rule, unique, wait_until

BRANCH = f"$SYS/brokers/{socket.gethostname()}/clients"


def listed(broker, **query):
    return {row["clientId"]: row for row in broker.api.items("presence", **query)}


def wait_state(broker, client_id, online, reason):
    def matching():
        return [row for row in broker.api.items("presence", clientId=client_id)
                if (row["online"], row["reason"]) == (online, reason)]

    return wait_until(matching, f"{client_id} to be listed with {online} and {reason}")[0]


def seconds(text):
    return datetime.fromisoformat(text.replace("Z", "+00:00")).timestamp()


def monitor(broker, **options):
    client = broker.connect(user=broker.add_user(acl=[rule("$SYS/brokers/#", "read")]), **options)
    assert client.subscribe("$SYS/brokers/+/clients/+/+", 1) == 1
    return client


def notice(client, ending):
    """The next about a topic that ends so; other tests' clients may still be leaving."""
    while not (message := client.message()).topic.endswith(ending):
        pass
    assert message.topic == f"{BRANCH}/{ending}" and not message.retain
    return json.loads(message.payload)


def test_the_messages_are_those_of_emqx(shared_broker):
    broker, user, odd = shared_broker, shared_broker.add_user(), unique("a/+#%温")
    level = odd.replace("%", "%25").replace("/", "%2F").replace("+", "%2B").replace("#", "%23")
    watcher, began_ms = monitor(broker), time.time() * 1000
    device = broker.connect(odd, user=user, keep_alive=45, session_expiry=60)
    came = notice(watcher, f"{level}/connected")
    assert began_ms - 1 <= came.pop("ts") <= time.time() * 1000
    connected_at = came.pop("connected_at")
    common = {"clientid": odd, "username": user.username, "ipaddress": "127.0.0.1",
              "sockport": broker.port, "protocol": "mqtt", "proto_name": "MQTT", "proto_ver": 5}
    assert came == {**common, "keepalive": 45, "clean_start": True, "expiry_interval": 60}

    device = broker.connect(odd, user=user, version=V311, tls=True)
    left = notice(watcher, f"{level}/disconnected")
    assert abs(left.pop("connected_at") - connected_at) < 50
    assert left.pop("ts") == left.pop("disconnected_at") >= connected_at
    assert left == {**common, "reason": "takenover"}
    assert notice(watcher, f"{level}/connected")["sockport"] == broker.tls_port
    device.disconnect()
    assert notice(watcher, f"{level}/disconnected")["reason"] == "normal"

    old = broker.connect("old", version=V31)
    old.transport.close()
    left = notice(watcher, "old/disconnected")
    assert (left["username"], left["proto_name"], left["reason"]) == (None, "MQIsdp", "tcp_closed")

    longest = "/" * 65535
    broker.connect(longest)
    assert notice(watcher, "%2F" * 16384 + "/connected")["clientid"] == longest


@pytest.mark.parametrize("topic_filter", ["$SYS/#", "$SYS/+/+/clients/#", "$share/g/$SYS/#"])
def test_a_rule_for_all_of_sys_does_not_reveal_them(shared_broker, topic_filter):
    broker = shared_broker
    reader = broker.connect(user=broker.add_user(acl=[rule("$SYS/#"), *ALLOW_ALL]))
    assert reader.subscribe(topic_filter) == 0
    assert reader.subscribe("$SYS/brokers/#") == 0x87
    watcher = monitor(broker)
    notice(watcher, f"{broker.connect().client_id}/connected")
    assert [message for message in reader.drain() if "/brokers/" in message.topic] == []
    assert broker.events(clientId=reader.client_id, reason="read_denied") == []


def test_a_bridge_for_all_of_sys_does_not_send_them(broker, shared_broker):
    far, prefix = shared_broker.connect(), unique("far")
    far.subscribe(f"{prefix}/+/$SYS/brokers/#")
    for name, topic_filter in (("all", "$SYS/#"), ("spelled", "$SYS/brokers/#")):
        broker.api.post("bridges", {
            "name": unique(name), "address": f"127.0.0.1:{shared_broker.port}", "rules": [
                {"filter": topic_filter, "direction": "out", "remotePrefix": f"{prefix}/{name}/"}]})
    wait_until(lambda: all(link["state"] == "connected" for link in broker.api.items("bridges")),
               "the bridges to connect")
    broker.connect("device", user=broker.add_user()).disconnect()
    assert [message.topic for message in (far.message(), far.message(), *far.drain())] == [
        f"{prefix}/spelled/{BRANCH}/device/{what}" for what in ("connected", "disconnected")]


def test_the_list_has_clean_sessions_too(shared_broker):
    broker, user, other = shared_broker, shared_broker.add_user(), shared_broker.add_user()
    path, prefix = f"users/{user.username}", unique("site/")
    assert "lastSeen" not in broker.api.get(path)
    clean, lasting, stays = (broker.connect(f"{prefix}{number}", user=user, persistent=number == 1)
                             for number in range(3))
    before = time.time()
    for client in (clean, lasting):
        client.transport.close()
        row = wait_state(broker, client.client_id, False, "connection_closed")
        assert before - 0.01 <= seconds(row["since"]) <= time.time()
        assert row["address"].startswith("127.0.0.1:") and row["username"] == user.username
    assert list(listed(broker, username=user.username, online="true")) == [stays.client_id]
    assert [broker.api.get(path)[key] for key in ("online", "lastSeen")] == [True, None]

    # Somebody else with the same id does not make it look alive.
    broker.connect(clean.client_id, user=other)
    wait_state(broker, clean.client_id, True, "")
    assert len(broker.api.items("presence", q=prefix.upper(), limit=1)) == 4
    assert list(listed(broker, q=prefix, online="false")) == [clean.client_id, lasting.client_id]

    forget = "presence/" + quote(stays.client_id, safe="")
    assert broker.api.request("DELETE", forget).status == 404
    stays.disconnect()
    since = wait_state(broker, stays.client_id, False, "client_disconnected")["since"]
    shown = broker.api.get(path)
    assert (shown["online"], shown["lastSeen"]) == (False, since)
    assert broker.api.items("users", q=user.username)[0] == shown
    broker.api.patch(path, shown)
    assert stays.client_id in broker.ctl("presence", "--online", "false", "--search", prefix).stdout
    assert broker.ctl("presence", "forget", stays.client_id).returncode == 0
    assert listed(broker, clientId=stays.client_id) == {}


def test_the_list_is_right_after_either_daemon_was_away(open_broker):
    broker = open_broker
    user = broker.add_user(acl=[rule("$SYS/brokers/#")])
    watcher = broker.connect("watcher", user=user, persistent=True)
    watcher.subscribe(f"{BRANCH}/stays/+", 1)
    watcher.disconnect()
    broker.connect("stays")
    leaves = broker.connect("leaves")
    wait_state(broker, "leaves", True, "")
    broker.kill("adminsrv")
    leaves.disconnect()
    broker.connect("brief").disconnect()
    broker.start("adminsrv")
    for name in ("leaves", "brief"):
        wait_state(broker, name, False, "client_disconnected")
    wait_state(broker, "stays", True, "")

    broker.restart()
    wait_state(broker, "stays", False, "shutdown")
    watcher = broker.connect("watcher", user=user, persistent=True)
    assert [json.loads(m.payload).get("reason") for m in watcher.messages(2)] == [None, "shutdown"]

    wait_state(broker, "watcher", True, "")
    broker.kill("brokerd")
    killed = time.time()
    since = wait_state(broker, "watcher", False, "broker_down")["since"]
    assert killed - 5 < seconds(since) < killed

    broker.start("brokerd")
    broker.connect("stays")
    wait_state(broker, "stays", True, "")
    broker.kill("adminsrv")
    broker.connect("unreported", persistent=True).subscribe("a", 1)
    broker.kill("brokerd")
    broker.start()
    wait_state(broker, "stays", False, "broker_down")
    wait_state(broker, "unreported", False, "")
    assert listed(broker, online="true") == {}
    assert listed(broker)["leaves"]["reason"] == "client_disconnected"


def test_without_its_events_the_list_is_taken_from_the_broker(open_broker):
    broker = open_broker
    broker.connect("stays")
    leaves = broker.connect("leaves")
    since = wait_state(broker, "stays", True, "")["since"]
    wait_state(broker, "leaves", True, "")
    broker.stop("adminsrv")
    outdated = (broker.data_dir / "admin.db").read_bytes()
    broker.start("adminsrv")
    leaves.disconnect()
    crowd = [broker.connect(f"a{number:03}").client_id for number in range(120)]  # over a page
    broker.connect("comes")
    wait_state(broker, "comes", True, "")
    listed(broker)  # which lets brokerd free those events
    broker.stop("adminsrv")
    (broker.data_dir / "admin.db").write_bytes(outdated)
    broker.connect("last")
    broker.start("adminsrv")
    wait_state(broker, "leaves", False, "events_lost")
    online = listed(broker, online="true")
    assert list(online) == [*crowd, "comes", "last", "stays"]
    assert abs(seconds(online["stays"]["since"]) - seconds(since)) < 0.1
