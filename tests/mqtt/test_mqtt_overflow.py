"""What a full queue gives up: QoS 0 first, and nothing else for QoS 0."""

import random

import pytest

from harness import V5, packets

KIB = 1024

either_overflow = pytest.mark.parametrize("overflow", ("dropOldest", "dropNewest"))


def stalled(broker, topic_filter):
    """A reader whose window is full. Gives a function that reads what has waited since."""
    reader = broker.connect(receive_maximum=1)
    reader.subscribe(topic_filter, 1)
    for _ in range(2):  # the second waits, so that QoS 0 has to as well
        reader.publish(topic_filter.rpartition("/")[2], "-1", 1)
    held = reader.message(ack=False)

    def read():
        reader.acknowledge(held)
        return [(int(m.payload), m.qos) for m in reader.drain()]

    return read


def publish(broker, topic, messages, size=0):
    """messages are (number, QoS). They have been routed on return."""
    writer = broker.connect()
    for number, qos in messages:
        assert writer.publish(topic, str(number).ljust(size), qos) == 0
    writer.ping()


@either_overflow
@pytest.mark.parametrize("topic_filter", ("a", "$share/g/a"))
@pytest.mark.parametrize("limit", [{"maxQueuedMessages": 11}, {"maxQueuedBytes": 105 * KIB},
                                   {"maxTotalQueuedBytes": 108 * KIB}], ids=lambda s: min(s))
def test_qos_0_gives_way(make_broker, limit, topic_filter, overflow):
    """There is room for ten."""
    broker = make_broker(anonymous=True, settings={**limit, "queueOverflow": overflow})
    read = stalled(broker, topic_filter)
    levels = [1] * 4 + [0] * 30 + [1] * 4 + [0] * 30
    publish(broker, "a", enumerate(levels), 10 * KIB)
    received = read()
    assert [n for n, qos in received if qos] == [-1, 0, 1, 2, 3, 34, 35, 36, 37]
    assert received == sorted(received) and len(received) == 11
    assert sum(broker.stats()["drops"].values()) == len(levels) - 10


@either_overflow
def test_qos_0_in_one_queue_displaces_nothing_in_another(make_broker, overflow):
    broker = make_broker(anonymous=True,
                         settings={"maxTotalQueuedBytes": 108 * KIB, "queueOverflow": overflow})
    read_large, read_small = stalled(broker, "a"), stalled(broker, "b")
    publish(broker, "a", [(number, 1) for number in range(8)], 10 * KIB)
    publish(broker, "b", [(number, 0) for number in range(20)], 10 * KIB)
    publish(broker, "a", [(8, 1), (9, 1)], 10 * KIB)
    fast = broker.connect()
    fast.subscribe("c")
    publish(broker, "c", [(0, 0)], 20 * KIB)
    assert int(fast.message().payload) == 0
    assert (read_large(), read_small()) == ([(number, 1) for number in range(-1, 10)], [(-1, 1)])


@either_overflow
def test_any_mix_keeps_what_the_rule_says(make_broker, overflow):
    room, chance = 12, random.Random(15)
    broker = make_broker(anonymous=True,
                         settings={"maxQueuedMessages": room, "queueOverflow": overflow})
    for round_number in range(20):
        topic, share = f"t{round_number}", chance.random()
        read, waiting = stalled(broker, topic), [(-1, 1)]
        messages = [(number, int(chance.random() < share / 2)) for number in range(50)]
        for message in messages:
            if len(waiting) == room:
                evictable = ([m for m in waiting if not m[1]] if message[1]
                             or overflow == "dropOldest" else [])
                if message[1] and overflow == "dropOldest":
                    evictable += waiting
                if not evictable:
                    continue
                waiting.remove(evictable[0])
            waiting.append(message)
        publish(broker, topic, messages)
        assert read() == waiting


def test_a_flood_at_qos_0_leaves_a_backlog_whole_by_default(open_broker):
    reader, writer = open_broker.connect(persistent=True), open_broker.connect()
    reader.subscribe("a", 1)
    writer.publish_all(("a", str(number)) for number in range(5000))
    writer.send(packets.publish(V5, "a", "-1") * 110_000)
    writer.ping()
    reader.close()
    returned = open_broker.connect(reader.client_id, persistent=True)
    assert [int(m.payload) for m in returned.drain() if m.qos] == list(range(5000))
