"""A sink that publishes, between two MQTT 3.1.1 bridges."""

import time

from bridging import add_bridge, bridge_rule, payloads
from harness import V311, wait_until

PROOF_S = 120  # what the sink is given may be tested first, and a rest follows


def add_detour(broker, peer, source, select, **publish):
    """Takes the peer's topic source through the sink, and gives it back as "made"."""
    add_bridge(broker, peer.port, bridge_rule(source, "in", 1, localPrefix="in/"), name="in",
               protocolVersion=V311)
    add_bridge(broker, peer.port, bridge_rule("made", "out", 1), name="out", protocolVersion=V311)
    broker.api.post("sinks", {"name": "detour", "sql": f'SELECT {select} FROM "in/#"',
                              "kind": "publish", "publish": {"topic": "made", **publish}})


def test_a_loop_is_stopped_though_each_lap_has_another_payload(open_broker, make_mosquitto):
    add_detour(open_broker, make_mosquitto("set_tcp_nodelay true"), "made", "id")
    client = open_broker.connect()
    for count in (1, 2):
        client.publish("in/made", "start", 1)
        wait_until(lambda: open_broker.stats()["drops"].get("bridge_loop") == count, "its end")
    event = open_broker.wait_event(type="bridge", reason="bridge_loop")
    assert 'sink "detour"' in event["detail"] and 'bridge "out"' in event["detail"]


def test_a_sensor_that_repeats_the_last_row_loses_nothing(open_broker, make_mosquitto):
    peer = make_mosquitto("max_queued_messages 0\nset_tcp_nodelay true")
    add_detour(open_broker, peer, "sensor", "payload", format="text", template="${payload}")
    writer, reader, sent, until = peer.connect(), peer.connect(), 0, time.monotonic() + 3
    reader.subscribe("made")
    while time.monotonic() < until:  # for longer than a proof takes
        writer.publish("sensor", "21.5", 1)
        sent += 1
        open_broker.api.get("sinks/detour")
    assert payloads(reader.messages(sent)) == [b"21.5"] * sent
    assert not open_broker.events(reason="bridge_loop")


def test_a_loop_is_stopped_though_each_lap_has_the_same_payload(open_broker, make_mosquitto):
    add_detour(open_broker, make_mosquitto("set_tcp_nodelay true"), "made", "payload",
               format="text", template="${payload}")
    open_broker.connect().publish("in/made", "start", 1)
    wait_until(lambda: open_broker.stats()["drops"].get("bridge_loop"), "its end", PROOF_S)


def test_a_probe_that_waits_for_its_row_loses_nothing(open_broker, make_mosquitto):
    """Its QoS is below the sink's, and is no tracer's for that."""
    peer = make_mosquitto("set_tcp_nodelay true")
    add_detour(open_broker, peer, "probe", "payload", format="text", template="${payload}", qos=2)
    writer, reader = peer.connect(), peer.connect()
    reader.subscribe("made", qos=1)

    def probe():
        for _ in range(20):
            writer.publish("probe", "same", 1)
            while not reader.message().qos:  # the tracer
                pass
        return open_broker.events(reason="bridge_loop")

    assert "not dropped" in wait_until(probe, "its test", PROOF_S)[0]["detail"]
    probe()
    assert not open_broker.stats()["drops"].get("bridge_loop")
