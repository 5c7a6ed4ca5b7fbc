"""Loops that no path reveals are stopped; equal messages that are no loop still cross."""

import time

import pytest

from bridging import FULL_SIZE, add_bridge, bridge_rule, payloads, status
from harness import V5, V311, wait_until
from harness.cable import Cable
from harness.ports import HOST


def problem(broker):
    return next((item["message"] for item in broker.stats()["attention"]
                 if item["kind"] == "bridge_loop"), None)


def check_it_stops(broker, *others):
    """Returns the problem's text. A later message goes round only a few times."""
    everyone = broker, *others
    broker.connect().publish("data", "first", 1)
    text = wait_until(lambda: next(filter(None, map(problem, everyone)), None), "the problem")

    def stopped():
        return sum(each.stats()["drops"].get("bridge_loop", 0) for each in everyone)

    reader, before = broker.connect(), wait_until(stopped, "the first to be dropped")
    reader.subscribe("second")
    reader.publish("second", "", 1)
    wait_until(lambda: stopped() > before and len(payloads(reader.drain())) == 0, "the second")
    return text


def test_two_of_ours_that_cannot_tell_that_they_are(make_broker):
    pair = [make_broker(anonymous=True) for _ in range(2)]
    for name, (near, far) in ("east", pair), ("west", pair[::-1]):
        add_bridge(near, far.port, name=name, clientId=name, protocolVersion=V311)
    text = check_it_stops(*pair)
    assert all(f'"{word}"' in text for word in ("data", "east", "west"))
    for broker in pair:
        broker.api.delete(f"bridges/{broker.api.items('bridges')[0]['name']}")
        wait_until(lambda: not problem(broker), "the problem to end")


HIDDEN = "try_private false\nnotifications false"


def bridge_back(port, topics, version=V311, more="notifications false", name="back"):
    """Lines of mosquitto.conf."""
    return "\n".join([f"connection {name}", f"address {HOST}:{port}", f"clientid {name}",
                      f"bridge_protocol_version {'mqttv50' if version == V5 else 'mqttv311'}",
                      more, f"topic {topics}\n"])


def wait_for_bridges(broker, count=1):
    wait_until(lambda: len(broker.api.items("clients")) >= count, "Mosquitto's bridge")


def wait_for_subscription(broker, client_id):
    wait_until(lambda: any(each["clientId"] == client_id
                           for each in broker.api.items("subscriptions")), "its subscription")


@pytest.mark.parametrize("direction, version, theirs", [
    ("out", V311, V311), ("out", V5, V5), ("in", V5, V5), ("out", V311, V5)])
def test_a_ring_through_mosquitto(open_broker, make_mosquitto, direction, version, theirs):
    peer = make_mosquitto(bridge_back(open_broker.port, f"# {direction} 1", theirs))
    add_bridge(open_broker, peer.port, bridge_rule(direction=direction), protocolVersion=version)
    wait_for_bridges(open_broker)
    text = check_it_stops(open_broker)
    assert 'bridge "peer"' in text and 'client "back"' in text


def wait_until_still(broker, topic):
    """Until a loop is named and dropped, and nothing more comes between two looks."""
    text = wait_until(lambda: problem(broker), "the problem")
    assert f'"{topic}"' in text
    reader = broker.connect()
    reader.subscribe(topic)
    wait_until(lambda: not reader.drain() and broker.stats()["drops"].get("bridge_loop")
               and not reader.drain(), "the loop to end")
    return text


@pytest.mark.parametrize("ours, theirs", [("both", "both"), ("in", "in")])
def test_a_ring_through_a_bridge_that_hides(open_broker, make_mosquitto, ours, theirs):
    peer = make_mosquitto("set_tcp_nodelay true\n"
                          + bridge_back(open_broker.port, f"# {theirs} 1", more=HIDDEN))
    add_bridge(open_broker, peer.port, bridge_rule(direction=ours))
    wait_for_subscription(open_broker, "back")
    open_broker.connect().publish("data", "first", 1)
    text = wait_until_still(open_broker, "data")
    assert 'bridge "peer"' in text and 'client "back"' in text


@pytest.mark.parametrize("version, more", [(V311, "try_private false"), (V5, HIDDEN)])
def test_a_ring_of_hidden_bridges_alone(open_broker, make_mosquitto, version, more):
    """In 3.1.1 their wills give them away, and in 5.0 a subscription's options."""
    make_mosquitto("set_tcp_nodelay true\n" + "".join(
        bridge_back(open_broker.port, f"data {way} 1", version, more, name=way)
        for way in ("in", "out")))
    wait_for_bridges(open_broker, 2)
    wait_for_subscription(open_broker, "in")
    open_broker.connect().publish("data", "first", 1)
    text = wait_until_still(open_broker, "data")
    assert 'in by client "out" and leaving by client "in"' in text


if FULL_SIZE:  # layouts_test.c has these on a clock of its own
    @pytest.mark.parametrize("direction, more", [("out", "notifications false"), ("in", HIDDEN)])
    def test_one_message_on_a_slow_lap(open_broker, make_mosquitto, free_port, direction, more):
        with Cable(free_port(), open_broker.port) as cable:
            peer = make_mosquitto("set_tcp_nodelay true\n"
                                  + bridge_back(cable.port, f"data {direction} 0", more=more))
            add_bridge(open_broker, peer.port, bridge_rule("data", direction),
                       bridge_rule("beat", direction), protocolVersion=V311)
            wait_for_bridges(open_broker)
            if direction == "in":
                wait_for_subscription(open_broker, "back")
            near, far = open_broker.connect(), peer.connect()
            sensor, reader = (near, far) if direction == "out" else (far, near)
            reader.subscribe("beat")
            cable.delay_s, beats = 1.2, 0
            open_broker.connect().publish("data", "first")
            while '"data"' not in (problem(open_broker) or ""):
                assert beats < 600, "the loop went unnoticed"
                sensor.publish("beat", "alive", 1)
                assert reader.message().payload == b"alive"
                beats += 1
                time.sleep(1)  # the sensor's rhythm
            assert open_broker.stats()["drops"]["bridge_loop"] == 1


def test_a_stream_of_equal_messages_passes_through(open_broker, make_mosquitto):
    """loops_test.c has other rhythms, on a clock of its own."""
    source, sink = (make_mosquitto("max_queued_messages 0\nset_tcp_nodelay true") for _ in range(2))
    add_bridge(open_broker, source.port, bridge_rule(direction="in"), name="in")
    add_bridge(open_broker, sink.port, bridge_rule(direction="out"))
    writer, reader, sent, until = source.connect(), sink.connect(), 0, time.monotonic() + 3
    reader.subscribe("data")
    while time.monotonic() < until:  # for longer than a proof takes
        writer.publish("data", "same", 1)
        sent += 1
        status(open_broker)
    assert payloads(reader.messages(sent)) == [b"same"] * sent
    assert not open_broker.events(reason="bridge_loop")


@pytest.mark.parametrize("direction, qos", [("out", 1), ("in", 1), ("out", 2)])
def test_a_probe_that_waits_for_its_own_message_loses_nothing(open_broker, make_mosquitto,
                                                              direction, qos):
    peer = make_mosquitto("set_tcp_nodelay true")
    add_bridge(open_broker, peer.port, bridge_rule("probe", direction, qos), protocolVersion=V311)
    near, far = open_broker.connect(), peer.connect()
    writer, reader = (near, far) if direction == "out" else (far, near)
    reader.subscribe("probe", qos=qos)
    tracers = []

    def probe():
        writer.publish("probe", "same", qos)
        while (message := reader.message()).qos < qos:
            tracers.append(message)
            if qos == 2:
                break

    wait_until(lambda: [probe() for _ in range(100)] and tracers, "a tracer")
    for _ in range(100):
        probe()
    reader.expect_nothing()
    assert "not dropped" in wait_until(lambda: problem(open_broker), "the problem")
    assert not open_broker.stats()["drops"].get("bridge_loop")


def test_a_client_that_repeats_its_request_at_each_answer_is_no_loop(open_broker, make_mock):
    peer = make_mock()
    add_bridge(open_broker, peer.port, bridge_rule("request", "out"), bridge_rule("answer", "in"),
               protocolVersion=V311)
    asker, hearer, device = open_broker.connect(), open_broker.connect(), peer.connect()
    hearer.subscribe("answer")
    device.subscribe("request")
    rounds, until = 0, time.monotonic() + 3  # for longer than a proof takes
    while rounds < 200 or time.monotonic() < until:
        asker.publish("request", "same")
        device.message()
        device.publish("answer", "same")
        hearer.message()
        rounds += 1
    assert not open_broker.events(reason="bridge_loop")
