"""Peers that push back: what is kept, in which order, and what is given up."""

import time

import pytest

from bridging import (FULL_SIZE, add_bridge, bridge_rule, emptied, payloads, publish_numbers,
                      status, wait_error, wait_field, wait_state)
from harness import V5, V311, wait_until
from mock_peer import HANG_UP, IGNORE

OUT = bridge_rule(direction="out")


def listen(peer):
    reader = peer.connect()
    reader.subscribe("#")
    return reader


@pytest.mark.parametrize("version, verdict", [(V5, 0x80), (V311, HANG_UP)])
def test_a_full_disk_costs_neither_a_message_nor_their_order(open_broker, make_mock, version,
                                                             verdict):
    peer, refused, noticed = make_mock(), [], []

    def judge(message):
        """Full from the 11th message on, until it is noticed and two probes have failed."""
        number = int(message.payload)
        if number < 10 or refused[-1:] == ["mended"]:
            return None
        if noticed and refused.count(10) > 4 and refused[-1] >= 12 and number == 10:
            refused.append("mended")
            return None
        refused.append(number)
        return verdict

    peer.judge, reader = judge, listen(peer)
    add_bridge(open_broker, peer.port, OUT, protocolVersion=version)
    publish_numbers(open_broker, "data", 1, 100)
    wait_state(open_broker, "stalled")
    wait_until(lambda: [item for item in open_broker.stats()["attention"]
                        if item["kind"] == "bridge_down"], "a problem")
    noticed.append(True)
    assert emptied(open_broker)["dropped"] == 0
    assert list(dict.fromkeys(map(int, payloads(reader.drain())))) == list(range(100))
    wait_field(open_broker, "peer", "lastError", lambda error: not error)
    assert status(open_broker)["state"] == "connected"


@pytest.mark.parametrize("version, verdict, reason", [
    *((V5, code, "rejected_by_client") for code in (0x80, 0x87, 0x99)),
    (V311, HANG_UP, "peer_hangs_up"), *[(V311, IGNORE, "peer_ignores")] * FULL_SIZE])
def test_messages_that_are_never_taken_block_nothing_else(open_broker, make_mock, version, verdict,
                                                          reason):
    peer, tries = make_mock(), []
    peer.judge = lambda message: tries.append(message.payload) or (
        verdict if message.topic == "unwanted" else None)
    reader = listen(peer)
    add_bridge(open_broker, peer.port, OUT, protocolVersion=version, maxInflight=1)
    open_broker.connect().publish_all([("data", "0"), ("unwanted", "a"), ("unwanted", "b"),
                                       *(("data", payload) for payload in "123")])
    assert emptied(open_broker, 300)["dropped"] == 2
    assert payloads(reader.drain()) == [b"0", b"1", b"2", b"3"] and tries.count(b"a") >= 3
    open_broker.wait_event(type="dropped", reason=reason)


@pytest.mark.parametrize("topics", (1, 20))
def test_a_peer_whose_rights_are_down_for_a_while_costs_no_message(open_broker, make_mock, topics):
    peer, tries = make_mock(), []

    def judge(message):
        """The tenth and all after it are refused, until the tenth is tried for the sixth time."""
        tries.append(int(message.payload))
        return 0x87 if tries[-1] >= 10 and tries.count(10) < 6 else None

    peer.judge, reader = judge, listen(peer)
    add_bridge(open_broker, peer.port, OUT, maxInflight=20)
    open_broker.connect().publish_all((f"data/{n % topics}", str(n)) for n in range(200))
    assert emptied(open_broker)["dropped"] == 0
    assert list(map(int, payloads(reader.drain()))) == list(range(200))


def test_forbidden_topics_hold_up_no_other_and_excuse_no_other_loss(open_broker, make_mock):
    peer, down = make_mock(), []
    peer.judge = lambda message: 0x87 if message.topic != "data" or down and down.pop() else None
    reader, writer = listen(peer), open_broker.connect()
    add_bridge(open_broker, peer.port, OUT, maxInflight=1)
    writer.publish_all([("secret", "")] * 300 + [("data", "0")])
    for number in range(1, 6):
        writer.publish_all([(f"secret/{number}/{n % 20}", "") for n in range(60)]
                           + [("data", str(number))])
    assert emptied(open_broker)["dropped"] == 600
    down += [True] * 5
    writer.publish("data", "6", 1)
    assert list(map(int, payloads(reader.messages(7)))) == list(range(7))


def test_a_peer_that_takes_nothing_is_believed_only_of_a_rule_that_was_removed(open_broker,
                                                                               make_mock):
    peer = make_mock()
    peer.judge = lambda message: 0x87 if message.topic != "far/data" else None
    reader = listen(peer)
    open_broker.set(maxInflight=10)  # so no probe gets past the forbidden ones
    add_bridge(open_broker, peer.port, bridge_rule("#", "out", remotePrefix="far/"))
    open_broker.connect().publish_all([("secret", "")] * 30 + [("data", "0")])
    wait_error(open_broker, "code 0x87")
    assert status(open_broker)["counters"]["dropped"] == 0
    open_broker.api.patch("bridges/peer", {"rules": [bridge_rule("data", "out",
                                                                 remotePrefix="far/")]})
    assert reader.message().payload == b"0" and emptied(open_broker)["dropped"] == 30


def test_a_quota_of_one_topic_is_waited_for(open_broker, make_mock):
    peer, tries = make_mock(), []
    peer.judge = lambda message: 0x97 if message.topic == "slow" and (
        tries.append(1) or len(tries) <= 10) else None
    reader = listen(peer)
    add_bridge(open_broker, peer.port, OUT, maxInflight=1)
    open_broker.connect().publish_all([("slow", "0"), *(("other", n) for n in "12345")])
    assert list(map(int, payloads(reader.messages(6)))) == list(range(6))


def test_an_ignored_message_is_sent_again_and_shown(open_broker, make_mock):
    peer, verdicts = make_mock(), [IGNORE]
    peer.judge = lambda _: verdicts.pop() if verdicts else None
    reader = listen(peer)
    add_bridge(open_broker, peer.port, OUT, protocolVersion=V311)
    open_broker.connect().publish("data", "patient", 1)
    assert reader.message().payload == b"patient"
    assert "did not acknowledge" in open_broker.wait_event(reason="bridge_down")["detail"]


def test_qos_0_passes_a_message_that_nothing_follows(open_broker, make_mock):
    peer = make_mock()
    peer.judge = lambda message: 0x97 if message.qos else None
    reader, writer = listen(peer), open_broker.connect()
    add_bridge(open_broker, peer.port, OUT)
    writer.publish("data", "refused", 1)
    wait_error(open_broker, "peer refuses messages (code 0x97: not now); they are kept")
    writer.publish("data", "chatter")
    assert reader.message().payload == b"chatter"
    assert status(open_broker)["counters"]["queued"] == 1


def test_no_second_holds_more_than_messages_per_second(open_broker, make_mock):
    peer, started = make_mock(), time.monotonic()
    add_bridge(open_broker, peer.port, OUT, messagesPerSecond=100)
    publish_numbers(open_broker, "data", 1, 101)
    emptied(open_broker)
    assert time.monotonic() - started > 1
