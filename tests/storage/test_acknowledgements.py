"""With the disk stalled, each promise waits for it, and nothing else does."""

import select
import threading

import pytest

from harness import V5, V311, Type, Will, packets, resident_bytes, wait_until
from storage_tools import MIB, payloads, retained, stalled_disk


@pytest.fixture
def broker(make_broker):
    return make_broker(anonymous=True, programs=["brokerd"])


def silent(broker, clients):
    """The names of those that have no answer, though the broker has had every chance."""
    with broker.connect() as witness:
        witness.expect_nothing()
    readable, _, _ = select.select([client.transport for client in clients.values()], [], [], 0)
    return {name for name, client in clients.items() if client.transport not in readable}


@pytest.mark.parametrize("version", [V311, V5])
def test_every_promise_waits_for_its_commit(broker, version):
    def session(name, *filters):
        client = broker.connect(name, version=version, persistent=True)
        for each in filters:
            client.subscribe(each, qos=2)
        return client

    def publish(topic, qos, **options):
        return packets.publish(version, topic, "x", qos=qos, **options)

    session("away", "queued").disconnect()
    session("doomed").disconnect()
    releasing, receiving = session("releasing"), session("receiving", "first")
    releasing.send(publish("first", 2))
    releasing.expect(Type.PUBREC)
    delivery = receiving.message(ack=False)
    keep = {"clean": False, "session_expiry": 60}
    steps = {
        "queued": (broker.connect(version=version), publish("queued", 1), Type.PUBACK),
        "retained": (broker.connect(version=version), publish("r", 1, retain=True), Type.PUBACK),
        "delayed": (broker.connect(version=version), publish("$delayed/99/d", 1), Type.PUBACK),
        "receipt": (session("sender"), publish("second", 2), Type.PUBREC),
        "release": (releasing, packets.ack(Type.PUBREL, 1), Type.PUBCOMP),
        "received": (receiving, packets.ack(Type.PUBREC, delivery.packet_id), Type.PUBREL),
        "packet id": (session("second", "second"), b"", Type.PUBLISH),
        "subscribe": (session("joiner"), packets.subscribe(version, 9, [("s", 1)]), Type.SUBACK),
        "unsubscribe": (session("leaver", "u"), packets.unsubscribe(version, 9, ["u"]),
                        Type.UNSUBACK),
        "new session": (broker.open(version), packets.connect(version, "new", **keep),
                        Type.CONNACK),
        "erasure": (broker.open(version), packets.connect(version, "doomed"), Type.CONNACK),
        "will": (broker.open(version), packets.connect(version, "w", will=Will("w")), Type.CONNACK),
    }
    with stalled_disk(broker):
        for client, request, _ in steps.values():
            client.send(request)
        assert silent(broker, {name: step[0] for name, step in steps.items()}) == set(steps)
    for client, _, answer in steps.values():
        assert client.expect(answer).code == 0


def test_traffic_that_stores_nothing_never_waits(broker):
    with stalled_disk(broker):
        broker.connect().publish("pending", "x", retain=True)
        reader, writer = broker.connect(), broker.connect(version=V311)
        reader.subscribe("t", qos=2)
        for qos in range(3):
            writer.publish("t", str(qos), qos)
        assert payloads(reader.messages(3)) == ["0", "1", "2"]
        reader.unsubscribe("t")


def test_acknowledgements_keep_their_order_behind_a_held_one(broker):
    client = broker.connect()
    with stalled_disk(broker):
        client.send(packets.publish(V5, "stored", "x", qos=1, retain=True, packet_id=1),
                    packets.publish(V5, "passing", "x", qos=1, packet_id=2))
        assert silent(broker, {"client": client})
    assert [client.expect(Type.PUBACK).packet_id for _ in range(2)] == [1, 2]


def test_a_disk_that_falls_behind_slows_publishers(make_broker):
    broker = make_broker(anonymous=True, programs=["brokerd"],
                         env={"ASAN_OPTIONS": "quarantine_size_mb=1"})
    writer, sent, total = broker.connect(), [], 120

    def flood():
        for number in range(total):
            writer.publish("big", str(number).ljust(MIB), retain=True)
            sent.append(number)

    def stands_still():
        before = len(sent)
        for _ in range(100):
            witness.ping()
        return len(sent) == before > 0

    witness, flooder = broker.connect(), threading.Thread(target=flood)
    with stalled_disk(broker):
        resident_before = resident_bytes(broker.pid())
        flooder.start()
        wait_until(stands_still, "the publisher to be held")
        assert len(sent) < total / 2
        assert resident_bytes(broker.pid()) - resident_before < total / 2 * MIB
    flooder.join()
    writer.publish("end", "x", qos=1, retain=True)
    broker.restart(kill=True)
    assert int(retained(broker)["big"]) == total - 1
