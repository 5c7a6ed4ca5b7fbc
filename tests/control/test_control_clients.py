"""The lists of clients and subscriptions, kicking, and the figures in stats and $SYS."""

import re
from urllib.parse import quote

from harness import V5, V311, Type, Will, packets, rule, unique


def pick(item, *keys):
    return tuple(item[key] for key in keys)


def ids(items):
    return [item["clientId"] for item in items]


def test_a_connected_client(shared_broker, shaped):
    user = shared_broker.add_user(acl=[rule("$u/#")])
    branch = user.username
    client = shared_broker.connect(
        unique("a/b é%"), user=user, tls=True, keep_alive=600, session_expiry=90, receive_maximum=1,
        will=Will(f"{branch}/will", "x", 1, True, {"will_delay": 5}))
    client.subscribe(f"{branch}/+", 2, retain_as_published=True, retain_handling=1,
                     subscription_ids=7)
    client.publish_all([(f"{branch}/a", "x")] * 3 + [("forbidden", "x")])

    shown = shaped("ClientDetail", shared_broker.api.get(f"clients/{quote(client.client_id, '')}"))
    assert pick(shown, "clientId", "username", "source", "acl") == (
        client.client_id, branch, "builtin", [rule("$u/#")])
    assert pick(shown, "connected", "transport", "address", "protocolVersion", "keepAlive") == (
        True, "tls", "%s:%d" % client.transport.getsockname(), 5, 600)
    assert pick(shown, "persistent", "sessionExpiry", "expiresAt", "disconnectedAt") == (
        True, 90, None, None)
    assert pick(shown, "queued", "inflight", "messagesReceived", "messagesSent", "drops") == (
        2, 1, 4, 1, {"publish_denied": 1})
    assert shown["will"] == {"topic": f"{branch}/will", "qos": 1, "retain": True, "delaySeconds": 5}
    assert shown["subscriptions"] == [{
        "clientId": client.client_id, "filter": f"{branch}/+", "qos": 2, "noLocal": False,
        "retainAsPublished": True, "retainHandling": 1, "identifier": 7}]


def test_clients_are_paged_searched_and_filtered(open_broker, shaped):
    api, user = open_broker.api, open_broker.add_user("Fleet")
    clients = [open_broker.connect(f"dev{n}", persistent=True, user=user if n % 2 else None,
                                   version=V311 if n == 0 else V5) for n in range(7)]
    for client in clients[:3]:
        client.disconnect()

    listed = shaped("Client", api.items("clients", limit=2))
    assert ids(listed) == [f"dev{n}" for n in range(7)]
    assert [(c["connected"], bool(c["expiresAt"])) for c in listed[:4]] == [
        (False, False), (False, True), (False, True), (True, False)]
    port = clients[4].transport.getsockname()[1]
    for query, numbers in (({"state": "offline"}, [0, 1, 2]),
                           ({"state": "connected"}, [3, 4, 5, 6]),
                           ({"username": "Fleet"}, [1, 3, 5]), ({"username": "fleet"}, []),
                           ({"q": "fLEE", "state": "connected"}, [3, 5]), ({"q": "V6"}, [6]),
                           ({"q": f":{port}"}, [4])):
        assert ids(api.items("clients", limit=2, **query)) == [f"dev{n}" for n in numbers], query
        assert api.get("clients", limit=1, **query)["total"] == len(numbers), query


def test_paging_survives_changes_and_very_long_ids(open_broker):
    api = open_broker.api
    names = ["x" * 40_000 + str(n) for n in range(4)] + ["y0", "y1", "y2"]
    clients = {name: open_broker.connect(name) for name in names}
    assert ids(api.items("clients", limit=1)) == names

    page = api.get("clients", limit=5)
    for gone in (names[0], "y1"):
        clients[gone].disconnect()
    assert ids(api.get("clients", cursor=page["next"])["items"]) == ["y2"]


def test_subscriptions_are_paged_within_a_session(open_broker, shaped):
    api, big, small = open_broker.api, open_broker.connect("big"), open_broker.connect("big2")
    filters = [f"$share/g/s/{n}" if n % 500 == 0 else f"s/{n}/+" for n in range(5000)]
    big.send(packets.subscribe(V5, 1, [(name, 0) for name in filters]))
    big.expect(Type.SUBACK)
    small.subscribe("other/#", 1, no_local=True)

    everything = api.items("subscriptions", limit=999)
    assert sorted(s["filter"] for s in everything) == sorted(filters + ["other/#"])
    assert shaped("Subscription", everything[-1])["noLocal"]
    assert len(api.get("clients/big")["subscriptions"]) == 1000
    for query, total in (({}, 5001), ({"clientId": "big"}, 5000), ({"clientId": "bi"}, 0),
                         ({"q": "$SHARE"}, 10), ({"q": "g2"}, 1), ({"q": "99/"}, 50)):
        assert api.get("subscriptions", limit=1, **query)["total"] == total, query
        assert len(api.items("subscriptions", limit=max(total // 3, 1) % 1000, **query)) == total

    page = api.get("subscriptions", limit=20, clientId="big")
    big.unsubscribe(*(s["filter"] for s in everything[5:21]))
    assert api.get("subscriptions", limit=1, cursor=page["next"])["items"] == [everything[21]]


def test_a_kick_keeps_the_session_unless_told_to_erase_it(open_broker):
    api, watcher = open_broker.api, open_broker.connect()
    watcher.subscribe("wills")
    client = open_broker.connect("device", persistent=True, will=Will("wills"))
    client.subscribe("a", 1)
    api.delete("clients/device")
    assert client.expect_closed() == 0x98
    assert len(watcher.drain()) == 1
    open_broker.wait_event(clientId="device", type="disconnected", reason="kicked")
    api.delete("clients/device")
    assert api.get("clients/device")["subscriptionCount"] == 1

    api.delete("clients/device", session=True)
    open_broker.restart("brokerd", kill=True)
    for method in ("GET", "DELETE"):
        assert api.request(method, "clients/device").error["code"] == "not_found"


def test_stats_and_sys_count_the_same_traffic(open_broker, shaped, free_port):
    monitor = open_broker.connect("m")
    monitor.subscribe("$SYS/#")
    first = {m.topic.removeprefix("$SYS/broker/"): m.payload.decode() for m in monitor.drain()}
    assert re.fullmatch(r"elxmqttbroker version \d+\.\d+\.\d+", first.pop("version"))
    assert re.fullmatch(r"\d+ seconds", first.pop("uptime"))
    for name, value in first.items():
        assert re.fullmatch(r"\d+\.\d\d" if name.startswith("load/") else r"\d+", value), name
    assert len(first) == 27 + 9 * 3

    gone = open_broker.connect(persistent=True)
    gone.subscribe("a/#", 1)
    gone.subscribe("$share/g/b", 1)
    gone.disconnect()
    monitor.publish("a/1", "12345", 1, retain=True)
    monitor.publish("a/2", "678")
    monitor.publish("$delayed/600/c", "", 1)
    stats = shaped("Stats", open_broker.stats())
    assert stats["clients"] == {"connected": 1, "offline": 1, "maximum": 2}
    assert pick(stats, "subscriptions", "retained", "delayed", "drops") == (
        3, 1, 1, {"offline_qos0": 1})
    assert (stats["messages"]["received"], stats["queued"]["messages"]) == (3, 1)

    open_broker.api.post("bridges", {"name": "far", "address": f"{open_broker.host}:{free_port()}",
                                     "rules": [{"filter": "far/#", "direction": "out"}]})
    expected = {"clients/connected": "1", "clients/disconnected": "1", "clients/total": "2",
                "publish/messages/received": "3", "publish/messages/dropped": "1",
                "publish/bytes/received": "8", "retained messages/count": "1",
                "subscriptions/count": "2", "shared_subscriptions/count": "1",
                "connection/far/state": "0"}
    later = {}
    while not expected.items() <= later.items() or "load/connections/1min" not in later:
        message = monitor.message()
        later[message.topic.removeprefix("$SYS/broker/")] = message.payload.decode()
    assert "version" not in later and float(later["load/connections/1min"]) > 0
    assert open_broker.api.get("retained")["total"] == 1


def test_an_offline_session_keeps_its_counts_and_says_what_it_lost(open_broker):
    device = open_broker.connect("device", persistent=True)
    device.subscribe("plant/#", 1)
    device.publish("plant/temp", qos=1)
    device.drain()
    device.disconnect()
    shown = open_broker.api.get("clients/device")
    assert (shown["messagesReceived"], shown["messagesSent"]) == (1, 1)
    open_broker.restart()
    assert "messagesSent" not in open_broker.api.get("clients/device")

    sender = open_broker.connect()
    for topic in ["plant/temp", "plant/alarm"] * 2:
        sender.publish(topic)
        sender.publish(topic, qos=1)
    open_broker.api.delete("clients/device", session=True)
    for topic in ("plant/temp", "plant/alarm"):
        found = open_broker.api.items("events", q=topic)
        assert sorted(event["reason"] for event in found) == ["erased", "offline_qos0"]
    assert len(open_broker.api.items("events", q="offline qos0")) == 2
    assert len(open_broker.api.items("events", q="no such text", qReasons="banned,erased")) == 2
