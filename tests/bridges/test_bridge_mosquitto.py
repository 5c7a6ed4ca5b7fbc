"""Bridges to and from a real Mosquitto."""

import pytest

from bridging import (DEBUG, add_bridge, bridge_rule, connack, listen_to, payloads, settle, status,
                      wait_compared, wait_error, wait_state)
from harness import V5, V311, make_certificate, wait_until
from harness.cable import Cable
from harness.authority import Authority

every_variant = pytest.mark.parametrize("version, tls", [
    (V311, False), (V311, True), (V5, False), (V5, True)])


def check_one_copy_each_way(ours, theirs):
    readers = listen_to(ours), listen_to(theirs)
    sent = []
    for side, server in enumerate((ours, theirs)):
        writer = server.connect()
        for qos in (0, 1, 2):
            for payload in [f"{side} {qos} {n}" for n in range(10)] + [f"same {qos}"] * 2:
                writer.publish("data", payload, qos)
                sent.append((payload.encode(), qos))
    for heard in settle(*readers):
        assert sorted((message.payload, message.qos) for message in heard) == sorted(sent)


@every_variant
def test_we_bridge_to_mosquitto(open_broker, make_mosquitto, version, tls):
    peer = make_mosquitto()
    add_bridge(open_broker, peer.tls_port if tls else peer.port, protocolVersion=version, tls=tls,
               ca=peer.cert_path.read_text())
    check_one_copy_each_way(open_broker, peer)
    counters = status(open_broker)["counters"]
    assert (counters["sent"], counters["received"]) == (38, 38)  # with two markers each way
    assert (counters["dropped"], counters["connects"]) == (0, 1)
    assert len(open_broker.api.items("clients")) == 2  # the test's own, without the bridge


@every_variant
def test_mosquitto_bridges_to_us(make_broker, make_mosquitto, version, tls):
    broker = make_broker(anonymous=True)
    user = broker.add_user()
    peer = make_mosquitto("\n".join([
        "connection ours", f"address {broker.host}:{broker.tls_port if tls else broker.port}",
        f"bridge_protocol_version {'mqttv50' if version == V5 else 'mqttv311'}",
        f"remote_username {user.username}", f"remote_password {user.password}",
        f"bridge_cafile {broker.cert_path}" if tls else "",
        "notifications false", "topic # both 2"]))
    wait_until(lambda: broker.api.items("subscriptions"), "Mosquitto to subscribe")
    check_one_copy_each_way(broker, peer)


@pytest.mark.parametrize("refusal", [connack(V311, code=1), b""], ids=["connack", "hang-up"])
def test_echoes_are_cancelled_where_the_bridge_level_is_refused(open_broker, make_mosquitto,
                                                                free_port, refusal):
    peer = make_mosquitto()
    with Cable(free_port(), peer.port,
               lambda opening: refusal if b"MQTT\x84" in opening else None) as cable:
        add_bridge(open_broker, cable.port, protocolVersion=V311)
        check_one_copy_each_way(open_broker, peer)


@pytest.mark.parametrize("version", (V311, V5))
def test_retained_messages_cross_once(make_broker, make_mosquitto, free_port, version):
    ours, peer = make_broker(anonymous=True, config=DEBUG), make_mosquitto()
    ours.connect().publish("ours", "ours", qos=1, retain=True)
    peer.connect().publish("theirs", "theirs", qos=1, retain=True)
    readers = listen_to(ours), listen_to(peer)
    with Cable(free_port(), peer.port) as cable:
        add_bridge(ours, cable.port, protocolVersion=version)
        wait_compared(ours)
        assert [payloads(heard) for heard in settle(*readers)] == [[b"ours", b"theirs"],
                                                                   [b"theirs", b"ours"]]
        wait_until(lambda: status(ours)["counters"]["queued"] == 0, "acknowledgements")
        settle(*readers, qos=0)
        cable.cut()
        wait_until(lambda: status(ours)["counters"]["connects"] == 2, "a new connection")
        wait_state(ours, "connected")
        peer.connect().publish("live", "live", qos=1, retain=True)
        assert [payloads(heard) for heard in settle(*readers)] == [[b"live"], [b"live"]]
    for server in ours, peer:
        assert sorted(payloads(listen_to(server).drain())) == [b"live", b"ours", b"theirs"]


def test_a_peer_that_lost_everything_is_sent_the_retained_messages_again(open_broker,
                                                                         make_mosquitto):
    peer = make_mosquitto()
    add_bridge(open_broker, peer.port)
    open_broker.connect().publish("state", "on", qos=1, retain=True)
    wait_until(lambda: status(open_broker)["counters"]["queued"] == 0, "the acknowledgement")
    peer.kill()
    peer.start()
    assert listen_to(peer).message().payload == b"on"


def test_without_forward_retain_nothing_is_retained_across(open_broker, make_mosquitto):
    peer = make_mosquitto()
    for name, server in ("ours", open_broker), ("theirs", peer):
        server.connect().publish(f"{name}/old", name, qos=1, retain=True)
    add_bridge(open_broker, peer.port, forwardRetain=False)
    readers = listen_to(open_broker), listen_to(peer)
    for name, server in ("ours", open_broker), ("theirs", peer):
        server.connect().publish(f"{name}/new", name, qos=1, retain=True)
    assert [len(heard) for heard in settle(*readers)] == [3, 3]
    assert payloads(listen_to(open_broker).drain()) == [b"ours"] * 2
    assert payloads(listen_to(peer).drain()) == [b"theirs"] * 2


def test_directions_prefixes_and_qos(open_broker, make_mosquitto):
    peer = make_mosquitto()
    add_bridge(open_broker, peer.port, bridge_rule("marker"),
               bridge_rule("up/#", "out", 1, remotePrefix="site/"),
               bridge_rule("#", "in", 0, localPrefix="cloud/", remotePrefix="down/"),
               bridge_rule("down/a", "in", 2))
    readers = listen_to(open_broker), listen_to(peer)
    for server, topics in (open_broker, ("up/a", "cloud/b", "c")), (peer, ("down/a", "site/up/b")):
        for topic in topics:
            server.connect().publish(topic, qos=2)
    ours, theirs = ({(m.topic, m.qos) for m in heard} for heard in settle(*readers))
    assert ours == {("up/a", 2), ("cloud/b", 2), ("c", 2), ("cloud/a", 0)}
    assert theirs == {("down/a", 2), ("site/up/b", 2), ("site/up/a", 1)}


def test_properties_cross_both_ways_and_ours_stay_home(open_broker, make_mosquitto):
    peer = make_mosquitto()
    add_bridge(open_broker, peer.port)
    properties = {"content_type": "text/plain", "response_topic": "reply", "payload_format": 1,
                  "correlation_data": b"\0\1", "user_properties": [("a", "1"), ("a", "2")]}
    for source, sink in (open_broker, peer), (peer, open_broker):
        with listen_to(sink) as reader:
            source.connect().publish("data", "x", qos=1, message_expiry=1000, **properties)
            received = reader.message().properties
        assert 900 < received.pop("message_expiry") <= 1000
        assert received == properties


def test_failures_are_put_in_plain_words(broker, make_mosquitto, free_port, tmp_path):
    authority, elsewhere = Authority(tmp_path / "ca"), make_certificate("DNS:elsewhere.example")
    misnamed_port, strict_port = free_port(), free_port()
    peer = make_mosquitto("\n".join([
        f"listener {misnamed_port} 127.0.0.1",
        *(f"{key} {path}" for key, path in zip(("certfile", "keyfile"), elsewhere.write(tmp_path))),
        f"listener {strict_port} 127.0.0.1", f"certfile {broker.cert_path}",
        f"keyfile {broker.key_path}", f"cafile {authority.cert_path}", "require_certificate true"]))
    trusting = {"tls": True, "ca": peer.cert_path.read_text()}
    cases = {
        "connection refused": (free_port(), {}),
        "certificate is for another name": (misnamed_port, {"tls": True, "ca": elsewhere.cert}),
        "certificate is not trusted": (peer.tls_port, {"tls": True}),
        "is this its TLS port?": (peer.port, trusting),
        "check tls and protocolVersion": (peer.tls_port, {}),
        "peer requires a client certificate": (strict_port, trusting),
        "login refused: not authorized": (broker.port, {}),
        "wrong user name or password": (broker.port, {"username": "nobody", "password": "x"}),
    }
    for number, (words, (port, fields)) in enumerate(cases.items()):
        add_bridge(broker, port, name=f"b{number}", wait=False, **fields)
        wait_error(broker, words, f"b{number}")
        assert status(broker, f"b{number}")["state"] == "connecting"
    assert "connection refused" in broker.wait_event(type="bridge", clientId="b0")["detail"]

    ours = authority.issue("/CN=bridge")
    add_bridge(broker, strict_port, name="certified", cert=ours.cert, key=ours.key, **trusting)
    add_bridge(broker, misnamed_port, name="insecure", tls=True, insecure=True)
    add_bridge(broker, 0, name="named", address=f"localhost:{peer.tls_port}", **trusting)
    assert status(broker, "named")["lastError"] == ""


@pytest.mark.parametrize("version", (V311, V5))
def test_a_message_too_large_for_us_blocks_nothing_else(make_broker, make_mosquitto, version):
    ours, peer = make_broker(anonymous=True, settings={"maxPacketSize": 1000}), make_mosquitto()
    add_bridge(ours, peer.port, protocolVersion=version)
    reader, writer = listen_to(ours), peer.connect()
    for payload in bytes(2000), b"small":
        writer.publish("data", payload, qos=1)
    assert reader.message().payload == b"small"


@pytest.mark.parametrize("version", (V311, V5))
def test_a_quick_and_equal_answer_is_no_echo(open_broker, make_mosquitto, version):
    peer = make_mosquitto("set_tcp_nodelay true")
    add_bridge(open_broker, peer.port, protocolVersion=version)
    here, there = listen_to(open_broker), listen_to(peer)
    for payload in b"on", b"off", b"on", b"on":
        here.publish("lamp", payload, 1)
        there.publish("lamp", there.message().payload, 1)
        there.message()
        assert payloads(here.messages(2)) == [payload] * 2
