"""Seeded random traffic: sound, against a model; and damaged, which must harm only its sender."""

import random
import socket

import pytest

from harness import V5, V31, V311, Will, packets

TOPICS = ["a", "a/a", "a/b", "b", "b/a"]
MATCHES = {"a": ["a"], "a/#": ["a", "a/a", "a/b"], "+/a": ["a/a", "b/a"], "+": ["a", "b"],
           "#": TOPICS}


class Device:
    """A stored session, and what the standard says that it is owed."""

    def __init__(self, name):
        self.name, self.client, self.filters, self.owed = name, None, {}, []

    def granted(self, topic):
        return max((qos for name, qos in self.filters.items() if topic in MATCHES[name]),
                   default=None)

    def settle(self):
        received = [(m.topic, m.payload, m.qos, m.retain) for m in self.client.drain()]
        assert received == self.owed, self.name
        self.owed = []


@pytest.mark.parametrize("seed", [1, 2])
def test_sessions_get_exactly_what_a_model_says(make_broker, seed):
    broker, chance = make_broker(anonymous=True, programs=["brokerd"]), random.Random(seed)
    devices, retained = [Device(f"d{n}") for n in range(4)], {}
    for step in range(400):
        device, roll = chance.choice(devices), chance.random()
        topic, name, qos = chance.choice(TOPICS), chance.choice(list(MATCHES)), chance.randrange(3)
        if not device.client:
            if roll < 0.1:
                broker.connect(device.name).disconnect()
                device.filters, device.owed = {}, []
            device.client = broker.connect(device.name, version=chance.choice([V31, V311, V5]),
                                           persistent=True, receive_maximum=chance.randint(1, 3))
        elif roll < 0.6:
            payload, retain = chance.choice([b"", b"%d" % step]), chance.random() < 0.3
            device.client.publish(topic, payload, qos, retain=retain)
            device.client.ping()
            if retain:
                retained[topic] = (payload, qos)
            for other in devices:
                granted = other.granted(topic)
                if granted is not None and (other.client or min(qos, granted)):
                    other.owed.append((topic, payload, min(qos, granted), False))
        elif roll < 0.75:
            device.settle()
            device.client.subscribe(name, qos)
            device.filters[name] = qos
            device.owed = [(kept, payload, min(qos, kept_qos), True)
                           for kept, (payload, kept_qos) in sorted(retained.items())
                           if payload and kept in MATCHES[name]]
            device.settle()
        elif roll < 0.85:
            device.client.unsubscribe(name)
            device.filters.pop(name, None)
        else:
            restart = roll > 0.99
            for leaving in devices if restart else [device]:
                if leaving.client:
                    leaving.settle()
                    leaving.client.disconnect()
                    leaving.client = None
            if restart:
                broker.restart()


def conversation(chance, version):
    def name():
        return chance.choice(TOPICS + ["$delayed/1/a", "$SYS/a"])

    def wanted():
        return chance.choice(["", "", "$share/g/"]) + chance.choice(list(MATCHES))

    def small():
        return chance.randint(1, 4)

    will = Will(name(), "w", chance.randrange(3), True, {"will_delay": chance.randrange(2)})
    yield packets.connect(version, f"c{small()}", clean=chance.random() < 0.3, will=will,
                          session_expiry=chance.choice([0, 1, 60]), receive_maximum=small(),
                          maximum_packet_size=chance.choice([30, 1000]))
    for _ in range(chance.randrange(30)):
        yield chance.choice([
            lambda: packets.publish(version, name(), "x" * chance.randrange(40), packet_id=small(),
                                    qos=chance.randrange(3), retain=chance.random() < 0.3,
                                    topic_alias=small(), message_expiry=chance.randrange(3)),
            lambda: packets.subscribe(version, 1, [(wanted(), chance.randrange(3))],
                                      subscription_ids=small()),
            lambda: packets.unsubscribe(version, 1, [wanted()]),
            lambda: packets.ack(chance.choice(packets.ACKS), small()),
        ])()


def test_damaged_conversations_harm_nobody_else(make_broker):
    """The broker's sanitizers are part of the check."""
    broker = make_broker(anonymous=True, programs=["brokerd"], settings={
        "maxQueuedMessages": 5, "maxTotalQueuedBytes": 2000, "maxOfflineSessions": 2})
    chance, bystander = random.Random(3), broker.connect("bystander")
    for _ in range(600):
        version = chance.choice([V31, V311, V5, V5])
        data = bytearray(b"".join(conversation(chance, version)))
        for _ in range(chance.randrange(3)):
            data[chance.randrange(len(data))] ^= 1 << chance.randrange(8)
        with socket.create_connection((broker.host, broker.port)) as rogue:
            rogue.sendall(data)
            bystander.ping()
    broker.restart()
    assert broker.connect().subscribe("#") == 0
