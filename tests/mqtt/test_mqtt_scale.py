"""Many retained messages, and readers that do not read."""

import itertools
import socket

import pytest

from harness import V5, V311, packets, peak_bytes

MIB = 1 << 20


@pytest.fixture
def measured_broker(make_broker):
    """AddressSanitizer would otherwise keep 256 MiB of freed memory."""
    return make_broker(anonymous=True, env={"ASAN_OPTIONS": "quarantine_size_mb=4"})


def test_100_000_retained_messages_all_arrive_past_the_queue_limits(make_broker):
    broker = make_broker(anonymous=True, settings={"maxQueuedMessages": 10, "maxQueuedBytes": MIB})
    names = [f"many/{number % 100}/{number}" for number in range(100_000)]
    writer = broker.connect(version=V311)
    writer.publish_all(((name, "x") for name in names), retain=True)
    for qos in (0, 1):
        reader = broker.connect(version=V311)
        reader.subscribe("many/#", qos)
        received = [message.topic for message in itertools.islice(reader.stream(), len(names))]
        reader.expect_nothing()
        assert sorted(received) == sorted(names)
    assert broker.stats()["messages"]["dropped"] == 0


def test_readers_that_never_read_cost_only_themselves(measured_broker):
    """One at QoS 0 and one at QoS 1 are sent 1 GiB. The second one's waits on disk."""
    broker, size, count = measured_broker, 64 * 1024, 16384
    broker.set(maxTotalQueuedBytes=2048 * MIB)  # whatever room this machine has
    writer, bystander, *stalled = (broker.connect() for _ in range(4))
    for qos, reader in enumerate(stalled):
        reader.subscribe("flood", qos)
    bystander.subscribe("calm", 1)
    for number in range(count // 128):
        assert set(writer.publish_all([("flood", bytes(size))] * 128)) == {0}
        writer.publish("calm", str(number), 1)
        assert int(bystander.message().payload) == number

    assert peak_bytes(broker.pid()) < 200 * MIB
    assert broker.api.get(f"clients/{bystander.client_id}")["dropped"] == 0
    for reader, drops in zip(stalled, (["queue_full"], [])):
        listed = broker.api.get(f"clients/{reader.client_id}")
        assert listed["connected"] and list(listed["drops"]) == drops
        assert sum(1 for _ in itertools.islice(reader.stream(), count - listed["dropped"])) > 500
        reader.expect_nothing()


def test_a_client_that_asks_and_never_listens_is_slowed(measured_broker):
    """The broker stops reading from it, so that its answers cannot pile up."""
    broker = measured_broker
    deaf, bystander = broker.connect(), broker.connect()
    request = packets.subscribe(V5, 1, [("a", 0)] * 1000) + packets.PINGREQ * 30_000
    deaf.transport.settimeout(1)
    with pytest.raises(socket.timeout):
        for _ in range(256 * MIB // len(request)):
            deaf.send(request)
    bystander.ping()
    assert peak_bytes(broker.pid()) < 200 * MIB
