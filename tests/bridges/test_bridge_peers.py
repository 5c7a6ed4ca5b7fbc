"""A backlog across cut links, to each kind of peer that users bridge to. See tests/bridges/run."""

from dataclasses import replace

import pytest

from bridging import (DEBUG, FULL_SIZE, add_bridge, bridge_rule, emptied, listen_to, payloads,
                      publish_numbers, retained, settle, status, wait_compared, wait_error,
                      wait_retained, wait_state)
from harness import V5, V311, wait_until
from harness.cable import Cable
from harness.authority import Authority
from mock_peer import Ways

BACKLOG, PATIENCE_S = (10_000, 600) if FULL_SIZE else (300, 60)

EMQX = Ways(echoes=True, in_use_on_resend=True, unacknowledged=32)
AWS = Ways(per_second=100, unacknowledged=100, max_qos=1, takes_bridge_level=False, echoes=True,
           session_s=3600, replays_to_wildcards=False)
AZURE = Ways(takes_user_properties=False, max_qos=1, session_s=3600)
CLEAN_ONLY = Ways(takes_5=False, takes_bridge_level=False, keeps_sessions=False)
OLD = {"protocolVersion": V311}
AWS_PRESET = {"messagesPerSecond": 90, "maxInflight": 100}

# name: the peer, the bridge's settings, and what the peer allows: order, and QoS 2 once.
PEERS = {
    "mosquitto 5.0": ("real", {}, True, True),
    "mosquitto 3.1.1": ("real", OLD, True, True),
    "ours 5.0": ("ours", {}, True, True),
    "ours 3.1.1": ("ours", OLD, True, True),
    "emqx 5.0": (EMQX, {}, True, True),
    "emqx 3.1.1": (EMQX, OLD, True, True),
    "aws with its preset": (replace(AWS, saves_up=not FULL_SIZE), AWS_PRESET, True, False),
    "aws 3.1.1": (AWS, OLD, False, False),
    "aws refusing the excess": (replace(AWS, excess=0x97), {}, False, False),
    "azure": (AZURE, {}, True, False),
    "clean sessions only": (CLEAN_ONLY, {**OLD, "cleanSession": True}, True, False),
    "no bridge level": (Ways(takes_bridge_level=False), OLD, True, True),
}
if FULL_SIZE:
    PEERS |= {"aws 5.0": (AWS, {}, False, False),
              "discarding beyond 20": (Ways(unreleased=20), OLD, True, True)}


@pytest.mark.parametrize("name", PEERS)
def test_a_backlog_crosses_three_cuts(make_broker, make_mosquitto, make_mock, free_port, name):
    kind, settings, keeps_order, has_qos_2 = PEERS[name]
    ours = make_broker(anonymous=True, config=DEBUG)
    peer = (make_mosquitto("max_queued_messages 0") if kind == "real"
            else make_broker(anonymous=True) if kind == "ours" else make_mock(kind))
    writers = {"here": ours.connect(), "there": peer.connect()}
    values = {f"{side}/{topic}": "old" for side in writers for topic in ("steady", "door", "gone")}
    for topic in values:
        writers[topic.partition("/")[0]].publish(topic, "old", 1, retain=True)
    # In 3.1.1 not even that, so the rules name each topic.
    rules = map(bridge_rule, ["data", "marker", *values] if name == "aws 3.1.1" else ["#"])
    with Cable(free_port(), peer.port) as cable:
        add_bridge(ours, cable.port, *rules, **settings)
        wait_compared(ours)
        if name.startswith("aws") and settings != OLD:  # a wildcard brings them only live
            for topic in list(values)[3:]:
                writers["there"].publish(topic, "old", 1, retain=True)
        wait_retained(values, ours, peer)
        emptied(ours)
        near, far = ours.connect(), peer.connect()
        for reader in near, far:
            reader.subscribe("#")
            reader.drain()
        settle(near, far, qos=0)  # behind the acknowledgements of the fetch

        with cable.outage():
            wait_state(ours, "connecting")
            for side, writer in writers.items():
                writer.publish(f"{side}/door", "open", retain=True)
                writer.publish(f"{side}/gone", "", retain=True)
            publish_numbers(ours, "data", 2, BACKLOG)
        for _ in range(3):
            cable.carry(BACKLOG * 4, PATIENCE_S)
            cable.cut()
        cable.allowance = None
        assert emptied(ours, PATIENCE_S)["dropped"] == 2  # those at QoS 0, which are made up for
        wait_retained({"here/steady": "old", "here/door": "open", "there/steady": "old",
                       "there/door": "open"}, ours, peer, timeout=PATIENCE_S)  # behind any echoes
        heard_here, heard_there = settle(near, far)

    numbers = [int(message.payload) for message in heard_there if message.topic == "data"]
    firsts = numbers if has_qos_2 else list(dict.fromkeys(numbers))
    assert (firsts if keeps_order else sorted(firsts)) == list(range(BACKLOG))
    assert [int(m.payload) for m in heard_here if m.topic == "data"] == list(range(BACKLOG))
    assert not [m for m in heard_here + heard_there if m.topic.endswith("/steady")]
    assert [m.payload for m in heard_here if m.topic.startswith("here/")] == [b"open", b""]
    if name == "aws with its preset":
        assert peer.excess == 0


def test_a_peer_without_qos_2_is_found_out(open_broker, make_mock):
    peer = make_mock(max_qos=1)
    reader = peer.connect()
    reader.subscribe("#")
    add_bridge(open_broker, peer.port, bridge_rule(direction="out"), **OLD)
    open_broker.connect().publish("data", "once", qos=2)
    assert reader.message().payload == b"once"
    open_broker.wait_event(type="bridge", reason="bridge_qos_lowered")
    wait_error(open_broker, "does not answer at QoS 2, so QoS 1 is used")


def test_a_peer_that_needs_a_setting_names_it(open_broker, make_mock):
    peer = make_mock(CLEAN_ONLY)
    add_bridge(open_broker, peer.port, wait=False)
    wait_error(open_broker, "try protocolVersion 4")
    open_broker.api.patch("bridges/peer", OLD)
    wait_error(open_broker, "needs cleanSession")


def test_alpn_and_the_test_of_a_bridge(open_broker, make_mock):
    peer = make_mock(replace(AWS, alpn="x-amzn-mqtt-ca"))
    bridge = {"name": "peer", "address": f"{peer.host}:{peer.tls_port}", "tls": True,
              "ca": peer.cert_path.read_text(), "password": "s3cret"}
    report = open_broker.api.post("bridges/test", bridge)
    assert not report["ok"] and "hung up" in report["error"]
    report = open_broker.api.post("bridges/test", {**bridge, "alpn": "x-amzn-mqtt-ca"})
    assert (report["ok"], report["maxQos"], report["sessionSeconds"]) == (True, 1, 3600)
    assert not open_broker.api.items("bridges")

    open_broker.api.post("bridges", {**bridge, "alpn": "x-amzn-mqtt-ca"})
    wait_state(open_broker, "connected")
    assert open_broker.ctl("bridges", "test", "peer").returncode == 0
    assert open_broker.ctl("bridges", "test", "peer", "alpn=").returncode != 0
    assert status(open_broker)["counters"]["connects"] == 1
    moved = open_broker.api.request("POST", "bridges/test", {
        **status(open_broker), "address": f"{peer.host}:{peer.port}"})
    assert moved.status == 400 and "password" in moved.error["message"]
    open_broker.api.post("bridges", {**bridge, "name": "test", "enabled": False})
    assert status(open_broker, "test")["state"] == "disabled"


def test_an_ip_address_as_the_common_name(open_broker, make_mosquitto, free_port, tmp_path):
    authority, ports = Authority(tmp_path / "ca"), {}
    lines = []
    for name in "127.0.0.1", "127.0.0.2":
        ports[name] = free_port()
        paths = authority.issue(f"/CN={name}").write(tmp_path, name)
        lines += [f"listener {ports[name]} 127.0.0.1", f"certfile {paths[0]}",
                  f"keyfile {paths[1]}"]
    peer = make_mosquitto("\n".join(lines))

    def error(name, ca=authority.cert_path):
        return open_broker.api.post("bridges/test", {
            "name": "peer", "address": f"127.0.0.1:{ports[name]}", "tls": True,
            "ca": ca.read_text()})["error"]

    assert error("127.0.0.1") == ""
    assert "another name" in error("127.0.0.2")
    assert "not trusted" in error("127.0.0.1", peer.cert_path)


@pytest.mark.parametrize("version", (V311, V5))
def test_the_state_topic(open_broker, make_mosquitto, free_port, version):
    peer = make_mosquitto()
    reader = listen_to(peer, "site/state")
    with Cable(free_port(), peer.port) as cable:
        add_bridge(open_broker, cable.port, stateTopic="site/state", protocolVersion=version)
        assert reader.message().payload == b"1"
        cable.cut()
        assert payloads(reader.messages(2)) == [b"0", b"1"]
        assert (retained(peer), retained(open_broker)) == ({"site/state": "1"}, {})
        open_broker.api.patch("bridges/peer", {"enabled": False})
        assert reader.message().payload == b"0"
    assert retained(peer) == {"site/state": "0"}


def test_a_session_that_is_shortened_or_lost_is_an_event(open_broker, make_mock, free_port):
    peer = make_mock(AZURE)
    with Cable(free_port(), peer.port) as cable:
        add_bridge(open_broker, cable.port)
        assert "3600 seconds" in open_broker.wait_event(reason="bridge_session_shortened")["detail"]
        assert not open_broker.events(reason="bridge_session_lost")
        with cable.outage():
            open_broker.restart("brokerd")
            peer.sessions.clear()
        open_broker.wait_event(reason="bridge_session_lost")
    assert len(open_broker.events(reason="bridge_session_shortened")) == 1


def test_a_late_echo_is_told_from_a_clients_answer(make_broker, make_mock):
    ours, echoing, answering = make_broker(anonymous=True), make_mock(
        echoes=True, echo_delay_s=0.5), make_mock()
    add_bridge(ours, echoing.port, bridge_rule("a"))
    add_bridge(ours, answering.port, bridge_rule("b"), name="answering")
    reader, device = listen_to(ours), listen_to(answering)
    reader.publish("a", "first", 1)
    assert payloads(reader.messages(2)) == [b"first"] * 2  # this one cannot be told
    reader.publish("a", "second", 1)
    fenced = False
    for payload in b"on", b"off", b"on":
        reader.publish("b", payload, 1)
        assert device.message().payload == payload
        # Only an echo can come before the answer to the first message's ping.
        wait_until(lambda: fenced or not answering.unfenced, "that ping")
        fenced = True
        answering.connect().publish("b", payload, 1)
        device.message()
    wait_until(lambda: [session.last_id for session in echoing.sessions.values()] == [2], "echoes")
    echoing.connect().publish("a", "end", 1)
    heard = iter(lambda: reader.message().payload, b"end")
    assert list(heard) == [b"second", b"on", b"on", b"off", b"off", b"on", b"on"]


def test_echoes_are_cancelled_across_a_restart(open_broker, make_mock):
    peer = make_mock(EMQX)
    add_bridge(open_broker, peer.port)
    reader = listen_to(open_broker, client_id="reader", persistent=True)
    settle(reader, listen_to(peer))
    reader.disconnect()
    (session,) = (found for name, found in peer.sessions.items() if name.startswith("elxbridge"))
    session.link.pump = lambda: None  # the echo waits for the next connection
    open_broker.connect().publish("data", "once", 1)
    emptied(open_broker)
    open_broker.restart("brokerd")
    reader = open_broker.connect("reader", persistent=True)
    assert payloads(settle(reader, listen_to(peer))[0]) == [b"once"]


def test_no_echo_is_awaited_of_a_refused_message_that_was_on_disk(open_broker, make_mock):
    peer = make_mock(echoes=True)
    open_broker.set(maxMemoryBytes=48 << 20)
    add_bridge(open_broker, peer.port, bridge_rule("photo"))
    reader, remote = listen_to(open_broker, "photo"), peer.connect()
    reader.publish("photo", "the proof of echoes", 1)
    reader.message()
    emptied(open_broker)
    writer, photo = open_broker.connect(), "x" * 100_000
    with peer.lock:  # so it stays in flight while others push it out of memory
        peer.judge = lambda _: 0x99
        writer.publish("photo", photo, 1)
        for number in range(60):
            writer.publish(f"album/{number}", photo, 1, retain=True)
    assert emptied(open_broker)["dropped"] == 1
    reader.message()
    for payload in photo, "end":
        remote.publish("photo", payload, 1)
    assert len(reader.message().payload) == len(photo)
