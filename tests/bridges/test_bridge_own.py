"""Bridges between our own brokers: loops, outages and changes."""

import subprocess

import pytest

from bridging import (add_bridge, bridge_rule, emptied, listen_to, payloads, publish_numbers,
                      settle, status, wait_error, wait_retained, wait_state)
from harness import V5, V311, rule, wait_until
from harness.cable import Cable


def check_one_copy_on_each(brokers):
    readers, sent = [listen_to(broker) for broker in brokers], []
    for number, broker in enumerate(brokers):
        writer = broker.connect()
        for qos in (0, 1, 2):
            for payload in f"{number} {qos}".encode(), b"same":
                writer.publish("data", payload, qos, retain=qos == 1)
                sent.append(payload)
    for heard in settle(*readers):
        assert sorted(payloads(heard)) == sorted(sent)
        assert not any(message.properties for message in heard)


@pytest.mark.parametrize("direction", ("both", "out"))
def test_a_ring_of_three_gives_one_copy_on_each(make_broker, direction):
    ring = [make_broker(anonymous=True) for _ in range(3)]
    for broker, following in zip(ring, ring[1:] + ring[:1]):
        add_bridge(broker, following.port, bridge_rule(direction=direction))
    check_one_copy_on_each(ring)


@pytest.mark.parametrize("version", (V311, V5))
def test_a_bridge_defined_on_both_sides_gives_one_copy_on_each(make_broker, version):
    pair = [make_broker(anonymous=True) for _ in range(2)]
    add_bridge(pair[0], pair[1].port, protocolVersion=version)
    add_bridge(pair[1], pair[0].port, protocolVersion=version)
    for broker in pair:
        wait_until(lambda: [client["protocolVersion"] for client in broker.api.items(
            "clients", state="connected")] == [V5], "its peer's bridge to speak 5.0")
    for broker in pair:
        wait_state(broker, "connected")
    check_one_copy_on_each(pair)


@pytest.mark.parametrize("incoming, topic", [
    (bridge_rule("$share/sites/jobs/#", "in"), "jobs/1"),
    (bridge_rule("$share/sites/jobs/#", "in", localPrefix="far/"), "far/jobs/1"),
    (bridge_rule("#", "in", remotePrefix="$share/sites/jobs/", localPrefix="mine/"), "mine/1")])
def test_a_bridge_can_be_a_member_of_a_shared_group(make_broker, incoming, topic):
    near, far = (make_broker(anonymous=True) for _ in range(2))
    reader = listen_to(near)
    add_bridge(near, far.port, incoming)
    far.connect().publish("jobs/1", "work", qos=1)
    assert reader.message().topic == topic

    refused = near.api.request("PATCH", "bridges/peer",
                               {"rules": [{**incoming, "direction": "both"}]})
    assert refused.error["message"].startswith("rules[0].direction: must be in")


@pytest.mark.parametrize("direction, version, count", [
    ("out", V5, 100_000), ("in", V5, 10_000), ("out", V311, 10_000), ("in", V311, 10_000)])
def test_cuts_and_crashes_in_mid_stream_lose_nothing(make_broker, free_port, direction, version,
                                                     count):
    near, far = (make_broker(anonymous=True, settings={"maxQueuedMessages": 0}) for _ in range(2))
    source, sink = (near, far) if direction == "out" else (far, near)
    with listen_to(sink, client_id="reader", persistent=True) as reader:
        reader.disconnect()

    with Cable(free_port(), far.port) as cable:
        add_bridge(near, cable.port, bridge_rule(direction=direction), protocolVersion=version)
        cable.allowance = 0
        # Each stream is longer than three of these, whatever the version.
        for qos, total in (1, count), (2, 5000):
            publish_numbers(source, f"qos{qos}", qos, total)
            for mishap in cable.cut, lambda: near.restart("brokerd", kill=True), \
                    lambda: far.restart("brokerd", kill=True):
                cable.carry(total * 4)
                mishap()
            cable.allowance = None
            with sink.connect("reader", persistent=True) as reader:
                source.connect().publish("end", "-1", qos)
                stream = reader.stream()
                numbers = list(iter(lambda: int(next(stream).payload), -1))
                reader.disconnect()
            assert (list(dict.fromkeys(numbers)) if qos == 1 else numbers) == list(range(total))
            cable.allowance = 0
    assert status(near)["counters"]["dropped"] == 0


def test_editing_one_bridge_disturbs_no_other(make_broker):
    near, far = make_broker(anonymous=True), make_broker(anonymous=True)
    add_bridge(near, far.port, bridge_rule("marker"), name="steady")
    add_bridge(near, far.port, bridge_rule("old", "in"), name="edited")
    near.api.patch("bridges/edited", {"rules": [bridge_rule("new", "in")]})
    wait_until(lambda: {item["filter"] for item in far.api.items("subscriptions")}
               == {"marker", "new"}, "the peer's subscriptions to follow")

    near.api.delete("bridges/edited")
    wait_until(lambda: len(far.api.items("clients")) == 1, "the peer to discard the session")
    assert status(near, "steady")["counters"]["connects"] == 1
    assert settle(listen_to(near), listen_to(far)) == [[], []]


def test_the_queue_outlives_edits_and_restarts_but_not_the_bridge(make_broker, free_port):
    near, far = make_broker(anonymous=True), make_broker(anonymous=True)
    for name in "kept", "deleted":
        add_bridge(near, free_port(), bridge_rule(direction="out"), name=name, wait=False)
    near.connect().publish("data", "queued", qos=1)
    near.api.patch("bridges/kept", {"enabled": False})
    wait_state(near, "disabled", "kept")
    near.connect().publish("data", "while disabled", qos=1)
    near.api.delete("bridges/deleted")
    near.restart("brokerd")
    assert status(near, "kept")["counters"]["queued"] == 1

    reader = listen_to(far)
    add_bridge(near, far.port, bridge_rule("data", "out"), name="deleted")
    assert status(near, "deleted")["counters"]["sent"] == 0
    near.api.patch("bridges/kept", {"enabled": True, "address": f"{far.host}:{far.port}"})
    near.connect().publish("end", "end", qos=1)
    assert payloads(reader.messages(2)) == [b"queued", b"end"]


def test_refusals_by_the_peers_acl_block_nothing_else(make_broker):
    near, far = make_broker(anonymous=True), make_broker(anonymous=True)
    user = far.add_user(acl=[rule("marker")])
    add_bridge(near, far.port, bridge_rule("secret/#"), bridge_rule("marker"), **user._asdict())
    wait_error(near, "subscription refused: secret/#")
    near.connect().publish("secret/x", qos=1)
    assert settle(listen_to(near), listen_to(far)) == [[], []]
    assert emptied(near)["dropped"] == 1


def test_a_topic_limit_at_one_of_our_brokers_costs_neither_a_message_nor_their_order(make_broker,
                                                                                     free_port):
    near, far = make_broker(anonymous=True), make_broker(anonymous=True)
    far.api.put("rules/limits", [{"filter": "data", "messagesPerSecond": 2000, "burst": 10}])
    add_bridge(near, free_port(), bridge_rule(direction="out"), wait=False)
    publish_numbers(near, "data", 1, 1000)
    reader = listen_to(far)
    near.api.patch("bridges/peer", {"address": f"{far.host}:{far.port}"})
    assert [int(message.payload) for message in reader.messages(1000)] == list(range(1000))
    assert far.stats()["drops"]["topic_limit"] and status(near)["counters"]["dropped"] == 0


@pytest.mark.parametrize("kill", (False, True))
def test_a_message_is_let_in_once_across_a_restart(open_broker, kill):
    def send(number):
        bridge = open_broker.connect(user_properties=[("elx-broker", "0123456789abcdef")])
        path = f"{number:016x},0123456789abcdef"
        assert bridge.publish("data", str(number), 1, user_properties=[("elx-path", path)]) < 0x80

    listen_to(open_broker, client_id="reader", persistent=True).disconnect()
    send(1)
    open_broker.restart("brokerd", kill=kill)
    send(1)
    send(2)
    assert payloads(open_broker.connect("reader", persistent=True).drain()) == [b"1", b"2"]


def test_edits_made_while_brokerd_is_down_reach_the_peer(make_broker):
    near, far = make_broker(anonymous=True), make_broker(anonymous=True)
    near.connect().publish("ours", "1", 1, retain=True)
    far.connect().publish("theirs", "2", 1, retain=True)

    def rules(prefix):
        return [bridge_rule("ours", "out", remotePrefix=prefix),
                bridge_rule("theirs", "in", localPrefix=prefix)]

    add_bridge(near, far.port, *rules("a/"), bridge_rule("$share/sites/jobs", "in"))
    wait_retained({"ours": "1", "a/theirs": "2"}, near)
    near.stop("brokerd")
    near.api.patch("bridges/peer", {"rules": rules("b/")})
    near.start("brokerd")
    wait_until(lambda: [item["filter"] for item in far.api.items("subscriptions")] == ["theirs"],
               "the shared filter to be removed")
    wait_retained({"ours": "1", "a/theirs": "2", "b/theirs": "2"}, near)
    wait_retained({"theirs": "2", "a/ours": "1", "b/ours": "1"}, far)


@pytest.mark.parametrize("version", (V311, V5))
def test_a_full_disk_at_one_of_our_brokers_costs_neither_a_message_nor_their_order(make_broker,
                                                                                   version):
    """Only the first message needs the disk, so the second could be taken for a witness."""
    def limit_file_size(limit):
        subprocess.run(["prlimit", f"--pid={far.pid()}", f"--fsize={limit}:"], check=True)

    near, far = make_broker(anonymous=True), make_broker(anonymous=True)
    add_bridge(near, far.port, bridge_rule(direction="out"), protocolVersion=version)
    reader = listen_to(far)
    limit_file_size(100_000)
    far.connect().publish("$delayed/3600/large", "x" * 200_000)
    far.wait_event(reason="store_failing")
    writer = near.connect()
    for payload in "first", "second":
        writer.publish("data", payload, 1, retain=payload == "first")
    # In 3.1.1 that is past the first probe.
    wait_until(lambda: status(near)["counters"]["connects"] > (7 if version == V311 else 2),
               "many attempts")
    limit_file_size("unlimited")
    assert payloads(reader.messages(2)) == [b"first", b"second"]
