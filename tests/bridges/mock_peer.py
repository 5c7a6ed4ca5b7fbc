"""A small broker that treats a bridge as other brokers and cloud services are known to.

Its Ways apply only to bridges, so that tests can publish and listen there with ordinary clients.
"""

import socket
import ssl
import threading
import time
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Callable, Optional

from harness import V5, V311, Packet, Type, packets
from harness.server import Server

HANG_UP, IGNORE = "hang up", "ignore"
WINDOW = 20


@dataclass(frozen=True)
class Ways:
    takes_5: bool = True
    takes_bridge_level: bool = True
    echoes: bool = False  # despite No Local or that level
    echo_delay_s: float = 0
    per_second: int = 0
    saves_up: bool = False  # a second's worth, so that a mock that is held up finds no excess
    excess: object = IGNORE  # or a reason code
    unacknowledged: int = 0  # as Receive Maximum
    max_qos: int = 2  # in 3.1.1 more is not answered
    in_use_on_resend: bool = False
    unreleased: int = 0  # QoS 2 beyond this is acknowledged and discarded
    takes_user_properties: bool = True
    keeps_sessions: bool = True
    session_s: int = 0
    replays_to_wildcards: bool = True
    alpn: str = ""


def matches(topic_filter, topic):
    wanted, levels = topic_filter.split("/"), topic.split("/")
    if wanted[-1] == "#":
        wanted, levels = wanted[:-1], levels[:len(wanted) - 1]
    return len(wanted) == len(levels) and all(a in ("+", b) for a, b in zip(wanted, levels))


class Fields:
    """Takes a client's packet apart."""

    def __init__(self, data):
        self.rest = data

    def take(self, count):
        taken, self.rest = self.rest[:count], self.rest[count:]
        return taken

    def number(self, size=2):
        return int.from_bytes(self.take(size), "big")

    def binary(self):
        return self.take(self.number())

    def properties(self, version):
        if version != V5:
            return b""
        size = self.number(1)
        return self.take(size if size < 128 else size - 128 + 128 * self.number(1))


@dataclass
class Session:
    filters: dict = field(default_factory=dict)  # to their options
    waiting: deque = field(default_factory=deque)
    in_flight: dict = field(default_factory=dict)  # None once released
    unreleased: set = field(default_factory=set)
    last_id: int = 0
    link: Optional["Link"] = None


class Link:
    """One connection. Its methods run under the peer's lock."""

    def __init__(self, peer, sock):
        self.peer, self.sock, self.ways = peer, sock, Ways()
        self.session = self.will = self.version = None
        self.is_bridge = self.bridge_level = False
        self.second = self.count = 0

    def send(self, data):
        with suppress(OSError):
            self.sock.sendall(data)

    def connack(self, code, present=False, **properties):
        self.send(packets.frame(Type.CONNACK, bytes([present, code])
                                + packets.encode_properties(self.version, properties)))
        return not code

    def on_connect(self, _, fields):
        fields.binary()
        level, flags, _ = fields.number(1), fields.number(1), fields.number()
        self.version, self.bridge_level = level & 0x7F, level > 0x7F
        properties, client_id = fields.properties(self.version), fields.binary().decode()
        self.is_bridge, clean = client_id.startswith("elxbridge"), flags & 2
        ways = self.ways = self.peer.ways if self.is_bridge else Ways()
        if ways.alpn and self.sock.selected_alpn_protocol() != ways.alpn:
            return False
        if (self.version == V5 and not ways.takes_5) or (self.bridge_level
                                                         and not ways.takes_bridge_level):
            self.version = V311
            return self.connack(1)
        if b"elx-" in properties and not ways.takes_user_properties:
            return self.connack(0x83, reason_string="user properties are not supported")
        if not clean and not ways.keeps_sessions:
            return self.connack(0x87 if self.version == V5 else 5)
        if flags & 4:
            fields.properties(self.version)
            self.will = Packet(Type.PUBLISH, topic=fields.binary().decode(),
                               payload=fields.binary(), qos=flags >> 3 & 3, retain=flags & 32)
        sessions = self.peer.sessions
        present = not clean and client_id in sessions
        session = self.session = sessions[client_id] = sessions[client_id] if present else Session()
        session.link = self
        stated = {"session_expiry": ways.session_s, "receive_maximum": ways.unacknowledged,
                  "maximum_qos": ways.max_qos % 2}
        self.connack(0, present, **{name: value for name, value in stated.items() if value})
        for packet_id, message in session.in_flight.items():
            self.send(self.encode(message, packet_id, True) if message
                      else packets.ack(Type.PUBREL, packet_id))
        self.pump()
        return True

    def encode(self, message, packet_id, dup=False):
        properties = message.properties.get("encoded", b"")
        body = packets.string(message.topic) + (packets.u16(packet_id) if message.qos else b"")
        if self.version == V5:
            body += packets.varint(len(properties)) + properties
        return packets.frame(Type.PUBLISH, body + message.payload,
                             dup << 3 | message.qos << 1 | bool(message.retain))

    def pump(self):
        session = self.session
        while session.waiting and len(session.in_flight) < WINDOW:
            message = session.waiting.popleft()
            if message.qos:
                session.last_id = session.last_id % 0xFFFF + 1
                session.in_flight[session.last_id] = message
            self.send(self.encode(message, session.last_id))

    def judge(self, message):
        """None takes it."""
        if not self.is_bridge:
            return None
        if message.qos > self.ways.max_qos:
            assert self.version != V5, "the bridge has exceeded Maximum QoS"
            return IGNORE
        now = time.monotonic()
        if self.ways.saves_up:
            self.second, self.count = now, max(
                0, self.count - (now - self.second) * self.ways.per_second)
        elif now >= self.second + 1:
            self.second, self.count = now, 0
        self.count += 1
        if self.count > self.ways.per_second > 0:
            self.peer.excess += 1
            return self.ways.excess
        return self.peer.judge(message)

    def on_publish(self, flags, fields):
        qos, topic = flags >> 1 & 3, fields.binary().decode()
        packet_id = fields.number() if qos else 0
        message = Packet(Type.PUBLISH, topic=topic, qos=qos, retain=flags & 1,
                         properties={"encoded": fields.properties(self.version)},
                         payload=fields.rest)
        unreleased = self.session.unreleased
        self.peer.unfenced |= self.is_bridge
        if qos == 2 and packet_id in unreleased:
            verdict = 0x91 if self.ways.in_use_on_resend and self.version == V5 else 0
        elif (verdict := self.judge(message)) is None:
            if not (self.version != V5 and qos and len(unreleased) >= self.ways.unreleased > 0):
                self.peer.route(message, self.session)
                unreleased.update([packet_id] * (qos == 2))
        if qos and verdict not in (HANG_UP, IGNORE):
            said = {"reason_string": "not now"} if verdict and verdict != 0x91 else {}
            self.send(packets.ack(Type.PUBREC if qos == 2 else Type.PUBACK, packet_id,
                                  verdict or 0, **said))
        return verdict != HANG_UP

    def on_puback(self, _, fields):
        self.session.in_flight.pop(fields.number(), None)
        self.pump()

    on_pubcomp = on_puback

    def on_pubrec(self, _, fields):
        packet_id = fields.number()
        self.session.in_flight[packet_id] = None
        self.send(packets.ack(Type.PUBREL, packet_id))

    def on_pubrel(self, _, fields):
        packet_id = fields.number()
        self.session.unreleased.discard(packet_id)
        self.send(packets.ack(Type.PUBCOMP, packet_id))

    def answer_list(self, kind, packet_id, codes):
        self.send(packets.frame(kind, packets.u16(packet_id)
                                + packets.encode_properties(self.version, {}) + codes))

    def on_subscribe(self, _, fields):
        packet_id, _ = fields.number(), fields.properties(self.version)
        topic_filter, options = fields.binary().decode(), fields.number(1)
        if options & 3 > self.ways.max_qos:
            assert self.version != V5, "the bridge has exceeded Maximum QoS"
            return
        filters = self.session.filters
        replays = options >> 4 == 0 or (options >> 4 == 1 and topic_filter not in filters)
        filters[topic_filter] = options | (12 if self.bridge_level else 0)
        self.answer_list(Type.SUBACK, packet_id, bytes([options & 3]))
        if replays and (self.ways.replays_to_wildcards or not {"+", "#"} & set(topic_filter)):
            self.session.waiting += (replace(value, qos=min(value.qos, options & 3))
                                     for topic, value in self.peer.retained.items()
                                     if matches(topic_filter, topic))
            self.pump()

    def on_unsubscribe(self, _, fields):
        packet_id, _ = fields.number(), fields.properties(self.version)
        self.session.filters.pop(fields.binary().decode(), None)
        self.answer_list(Type.UNSUBACK, packet_id, b"\0" * (self.version == V5))

    def on_pingreq(self, *_):
        self.peer.unfenced = False
        self.send(packets.frame(Type.PINGRESP))

    def on_disconnect(self, *_):
        self.will = None
        return False

    def leave(self):
        if self.session and self.session.link is self:
            self.session.link = None
            if self.will:
                self.peer.route(self.will, None)


class MockPeer(Server):
    """judge(message) may answer a bridge's PUBLISH with a reason code, HANG_UP or IGNORE."""

    def __init__(self, ways=Ways()):
        super().__init__()
        self.ways, self.excess = ways, 0
        self.unfenced = False  # no ping has followed a bridge's last message
        self.judge: Callable[[Packet], object] = lambda message: None
        self.sessions, self.retained, self.lock = {}, {}, threading.Lock()
        self._sockets, self._threads, self._faults = [], [], []

    def start(self):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self.cert_path, self.key_path)
        context.set_alpn_protocols([self.ways.alpn or "mqtt"])
        for port, tls in (self.port, None), (self.tls_port, context):
            self._spawn(self._accept, socket.create_server((self.host, port)), tls)

    def close(self):
        for sock in self._sockets:
            with suppress(OSError):
                sock.shutdown(socket.SHUT_RDWR)
        for thread in self._threads:
            thread.join()
        super().close()
        assert not self._faults

    def route(self, message, sender):
        if message.retain:
            self.retained.pop(message.topic, None)
            if message.payload:
                self.retained[message.topic] = message
        for session in self.sessions.values():
            matching = [options for topic_filter, options in session.filters.items()
                        if matches(topic_filter, message.topic)]
            own = session is sender
            if not matching or (own and matching[0] & 4 and not self.ways.echoes):
                continue
            copy = replace(message, qos=min(message.qos, max(options & 3 for options in matching)),
                           retain=message.retain and matching[0] & 8)
            if own and self.ways.echo_delay_s:
                threading.Timer(self.ways.echo_delay_s, self._deliver_late, (session, copy)).start()
            else:
                self._deliver(session, copy)

    def _deliver_late(self, session, message):
        with self.lock:
            self._deliver(session, message)

    @staticmethod
    def _deliver(session, message):
        if session.link or message.qos:
            session.waiting.append(message)
        if session.link:
            session.link.pump()

    def _spawn(self, work, sock, *arguments):
        self._sockets.append(sock)
        self._threads.append(threading.Thread(target=work, args=(sock, *arguments)))
        self._threads[-1].start()

    def _accept(self, listener, tls):
        with listener, suppress(OSError):
            while True:
                sock, _ = listener.accept()
                sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                self._spawn(self._serve, tls.wrap_socket(sock, True, False) if tls else sock)

    def _serve(self, sock):
        link = Link(self, sock)
        try:
            with sock, sock.makefile("rb") as stream, suppress(OSError):
                while self._handle(link, stream) is not False:
                    pass
        except Exception as fault:
            self._faults.append(fault)
        with self.lock:
            link.leave()

    def _handle(self, link, stream):
        header = b""
        while (size := packets.packet_size(header)) is None:
            if not (byte := stream.read(1)):
                return False
            header += byte
        body = stream.read(size - len(header))
        with self.lock:
            if len(header + body) < size or (link.session and link.session.link is not link):
                return False
            return getattr(link, f"on_{Type(header[0] >> 4).name.lower()}")(header[0] & 15,
                                                                            Fields(body))
