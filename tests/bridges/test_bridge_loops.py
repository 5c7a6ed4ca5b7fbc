"""Loops that no path reveals are stopped; equal messages that are no loop still cross."""

import time

import pytest

from bridging import add_bridge, bridge_rule, payloads, status
from harness import V5, V311, wait_until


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


@pytest.mark.parametrize("direction, version, theirs", [
    ("out", V311, V311), ("out", V5, V5), ("in", V5, V5), ("out", V311, V5)])
def test_a_ring_through_mosquitto(open_broker, make_mosquitto, direction, version, theirs):
    peer = make_mosquitto("\n".join([
        "connection back", f"address {open_broker.host}:{open_broker.port}", "clientid back",
        f"bridge_protocol_version {'mqttv50' if theirs == V5 else 'mqttv311'}",
        "notifications false", f"topic # {direction} 1"]))
    add_bridge(open_broker, peer.port, bridge_rule(direction=direction), protocolVersion=version)
    wait_until(lambda: open_broker.api.items("clients"), "Mosquitto's bridge")
    text = check_it_stops(open_broker)
    assert 'bridge "peer"' in text and 'client "back"' in text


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
