"""What the bridge tests share: a scripted peer, and small helpers."""

import os
import socket
from contextlib import suppress

from harness import TIMEOUT, V5, Type, packets, unique, wait_until
from harness.ports import HOST

DEBUG = {"logLevel": "debug"}
FULL_SIZE = bool(os.environ.get("ELX_FULL_SIZE"))


def bridge_rule(topic_filter="#", direction="both", qos=2, **prefixes):
    return {"filter": topic_filter, "direction": direction, "qos": qos, **prefixes}


def add_bridge(broker, port, *rules, name="peer", wait=True, **fields):
    broker.api.post("bridges", {"name": name, "address": f"{HOST}:{port}",
                                "rules": list(rules or [bridge_rule()]), **fields})
    if wait:
        wait_state(broker, "connected", name)


def wait_compared(broker):
    """Until the bridge has fetched the retained values, since what a cut leaves of a fetch comes as
    repeats. The broker needs the log level debug."""
    broker.wait_log("the retained messages have been compared")


def status(broker, name="peer"):
    return broker.api.get(f"bridges/{name}")


def wait_field(broker, name, field, accepts):
    try:
        wait_until(lambda: accepts(status(broker, name)[field]), f"another {field} of {name}")
    except TimeoutError as error:
        raise TimeoutError(f"{error}; lastError is {status(broker, name)['lastError']!r}") from None


def wait_state(broker, state, name="peer"):
    wait_field(broker, name, "state", lambda found: found == state)


def wait_error(broker, words, name="peer"):
    wait_field(broker, name, "lastError", lambda found: words in found)


def emptied(broker, timeout=TIMEOUT):
    """The counters, once the queue is empty. There are none while brokerd is slow to answer."""
    def counters_if_empty():
        counters = status(broker)["counters"]
        return counters.get("queued") == 0 and counters

    return wait_until(counters_if_empty, "the queue to empty", timeout)


def retained(server):
    with server.connect() as reader:
        reader.subscribe("#")
        return {message.topic: message.payload.decode() for message in reader.drain()}


def wait_retained(values, *servers, timeout=TIMEOUT):
    for server in servers:
        with suppress(TimeoutError):
            wait_until(lambda: retained(server) == values, timeout=timeout)
        assert retained(server) == values, (type(server).__name__, retained(server))


def publish_numbers(server, topic, qos, count, batch=1000):
    writer = server.connect()
    for start in range(0, count, batch):
        ids = range(1, min(batch, count - start) + 1)
        writer.send(*(packets.publish(V5, topic, str(start + n - 1), qos=qos, packet_id=n)
                      for n in ids))
        assert all(writer.expect(Type.PUBACK if qos == 1 else Type.PUBREC).code < 0x80
                   for _ in ids)
        if qos == 2:
            writer.send(*(packets.ack(Type.PUBREL, n) for n in ids))
            assert not any(writer.expect(Type.PUBCOMP).code for _ in ids)


def listen_to(server, topic_filter="#", **options):
    client = server.connect(**options)
    client.subscribe(topic_filter, qos=2, retain_as_published=client.version == V5)
    return client


def settle(*readers, qos=1):
    """What each reader has received, once nothing more can be on its way.

    A marker from each end in turn follows all that was sent before it over the same links. After
    two rounds, an echo or a second copy would have arrived too.
    """
    heard = [[] for _ in readers]
    for sender in readers * 2:
        marker = unique().encode()
        sender.publish("marker", marker, qos)
        for reader, messages in zip(readers, heard):
            while (message := reader.message()).payload != marker:
                messages.append(message)
    return heard


def payloads(messages):
    return [message.payload for message in messages]


class ScriptedPeer:
    """A listening socket at which the test plays the other broker, one connection at a time."""

    def __init__(self, port):
        self.port = port
        self._listener = socket.create_server((HOST, port))
        self._listener.settimeout(TIMEOUT)
        self._input = self.sock = None

    def accept(self, *reply):
        """Returns the body of the bridge's next CONNECT, and answers it with reply."""
        self.hang_up()
        self.sock, _ = self._listener.accept()
        self.sock.settimeout(TIMEOUT)
        self._input = self.sock.makefile("rb")
        connect = self.expect(Type.CONNECT)
        self.sock.sendall(b"".join(reply))
        return connect

    def read(self):
        """The next packet, as (type, body, all of it)."""
        header = b""
        while (size := packets.packet_size(header)) is None:
            byte = self._input.read(1)
            assert byte, "the bridge hung up"
            header += byte
        body = self._input.read(size - len(header))
        return header[0] >> 4, body, header + body

    def expect(self, kind, whole=False):
        """The next packet's body. Pings before it are answered."""
        while (packet := self.read())[0] == Type.PINGREQ != kind:
            self.sock.sendall(packets.frame(Type.PINGRESP))
        assert packet[0] == kind
        return packet[2 if whole else 1]

    def message(self, version=V5):
        return packets.decode(version, self.expect(Type.PUBLISH, whole=True))

    def acknowledge(self, message, code=0, **properties):
        self.sock.sendall(packets.ack(Type.PUBACK, message.packet_id, code, **properties))

    def hang_up(self):
        if self.sock:
            self._input.close()
            self.sock.close()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.hang_up()
        self._listener.close()


def connack(version=V5, code=0, present=False, **properties):
    return packets.frame(Type.CONNACK,
                         bytes([present, code]) + packets.encode_properties(version, properties))
