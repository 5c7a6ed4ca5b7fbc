"""A blocking MQTT client that does nothing unasked, and checks all that the server sends."""

import itertools
import secrets
import socket
import ssl
from collections import deque
from typing import Any, Iterable, Iterator, Optional, Protocol

from . import packets
from .packets import V5, Data, Packet, Type, require
from .ports import HOST
from .wait import TIMEOUT


class Transport(Protocol):
    """A socket, or anything with these of its methods. recv() must time out by itself."""

    def sendall(self, data: bytes) -> None: ...

    def recv(self, size: int) -> bytes: ...

    def close(self) -> None: ...


class Closed(ConnectionError):
    """The server ended the connection. code is that of its DISCONNECT, if it sent one."""

    def __init__(self, code: Optional[int] = None) -> None:
        super().__init__("the server closed the connection" + (f": {code:#x}" if code else ""))
        self.code = code


class Refused(ConnectionError):
    def __init__(self, connack: Packet) -> None:
        super().__init__(f"the server refused the connection: {connack.code:#x}")
        self.connack = connack
        self.code = connack.code


def unique(prefix: str = "t") -> str:
    """A client id, user name or topic level that no other test uses."""
    return prefix + secrets.token_hex(6)


def open_socket(port: int, tls: Optional[ssl.SSLContext] = None) -> socket.socket:
    sock = socket.create_connection((HOST, port), TIMEOUT)
    sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return tls.wrap_socket(sock, server_hostname="localhost") if tls else sock


class Client:
    """Further keywords of the methods are 5.0 properties, which the older versions leave out."""

    def __init__(self, transport: Transport, version: int = V5) -> None:
        self.transport = transport
        self.version = version
        self.client_id: Data = ""
        self.connack: Optional[Packet] = None
        self._asked: dict[str, Any] = {}
        self._input = bytearray()
        self._set_aside: deque[Packet] = deque()
        self._aliases: dict[int, str] = {}
        self._releasing: set[int] = set()
        self._owed: list[bytes] = []
        self._last_id = 0

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    # Packets

    def send(self, *data: bytes) -> None:
        owed, self._owed = self._owed, []
        self.transport.sendall(b"".join((*owed, *data)))

    def _send_owed(self) -> None:
        if self._owed:
            self.send()

    def next_id(self) -> int:
        self._last_id = self._last_id % 65535 + 1
        return self._last_id

    def receive(self) -> Packet:
        """The next packet, whatever it is."""
        return self._set_aside.popleft() if self._set_aside else self._read()

    def expect(self, kind: Type, packet_id: Optional[int] = None) -> Packet:
        """The next packet of this type. Only deliveries may come first; they are kept for later."""
        packet = next((p for p in self._set_aside if p.type == kind), None)
        if packet:
            self._set_aside.remove(packet)
        else:
            while (packet := self._read()).type != kind:
                if packet.type == Type.DISCONNECT:
                    raise Closed(packet.code)
                require(packet.type in (Type.PUBLISH, Type.PUBREL), "out of turn", packet)
                self._set_aside.append(packet)
        require(packet_id in (None, packet.packet_id), "wrong packet id", packet)
        return packet

    def _read(self) -> Packet:
        while True:
            packet = self._check(self._read_frame())
            if packet.type != Type.PUBREL or packet.packet_id not in self._releasing:
                return packet
            self._releasing.remove(packet.packet_id)
            self.send(packets.ack(Type.PUBCOMP, packet.packet_id))

    def _read_frame(self) -> bytes:
        while (size := packets.packet_size(self._input)) is None or len(self._input) < size:
            self._send_owed()
            try:
                data = self.transport.recv(1 << 18)
            except (ConnectionResetError, ssl.SSLEOFError):
                data = b""
            if not data:
                raise Closed()
            self._input += data
        frame = bytes(self._input[:size])
        del self._input[:size]
        return frame

    def _check(self, frame: bytes) -> Packet:
        """Decodes, and holds the server to what this client's CONNECT asked for."""
        packet = packets.decode(self.version, frame)
        require((packet.type == Type.CONNACK) == (self.connack is None),
                "CONNACK must come first, and once", packet)
        require(len(frame) <= self._asked.get("maximum_packet_size", len(frame)),
                "over the Maximum Packet Size", packet)
        if packet.type == Type.CONNACK:
            self.connack = packet
        elif packet.type == Type.PUBLISH:
            self._resolve_alias(packet)
        elif packet.type != Type.DISCONNECT and self._asked.get("request_problem_info") == 0:
            require(not packet.properties, "unwanted problem information", packet)
        return packet

    def _resolve_alias(self, packet: Packet) -> None:
        alias = packet.properties.pop("topic_alias", None)
        if alias is not None:
            require(0 < alias <= self._asked.get("topic_alias_maximum", 0), f"topic alias {alias}")
            packet.topic = self._aliases[alias] = packet.topic or self._aliases.get(alias, "")
        require(packet.topic, "PUBLISH has no topic")

    # Exchanges

    def connect(self, client_id: Optional[Data] = None, **options: Any) -> Packet:
        """Takes the options of packets.connect(). Raises Refused unless the CONNACK says yes."""
        self.client_id = unique("c") if client_id is None else client_id
        self._asked = options if self.version == V5 else {}
        self.send(packets.connect(self.version, self.client_id, **options))
        connack = self.expect(Type.CONNACK)
        if connack.code:
            raise Refused(connack)
        return connack

    def subscribe(self, topic_filter: Data, qos: int = 0, *, no_local: bool = False,
                  retain_as_published: bool = False, retain_handling: int = 0,
                  **properties: Any) -> int:
        """Returns the code in SUBACK."""
        options = qos | no_local << 2 | retain_as_published << 3 | retain_handling << 4
        packet_id = self.next_id()
        self.send(packets.subscribe(self.version, packet_id, [(topic_filter, options)],
                                    **properties))
        (code,) = self.expect(Type.SUBACK, packet_id).codes
        return code

    def unsubscribe(self, *filters: Data) -> list[int]:
        """Returns the codes in UNSUBACK, which only 5.0 has."""
        packet_id = self.next_id()
        self.send(packets.unsubscribe(self.version, packet_id, filters))
        return self.expect(Type.UNSUBACK, packet_id).codes

    def publish(self, topic: Data, payload: Data = b"", qos: int = 0, **options: Any) -> int:
        """Runs the whole exchange. Returns the code in PUBACK or PUBREC, or 0."""
        packet_id = self.next_id()
        self.send(packets.publish(self.version, topic, payload, qos=qos, packet_id=packet_id,
                                  **options))
        if qos == 0:
            return 0
        code = self.expect(Type.PUBACK if qos == 1 else Type.PUBREC, packet_id).code
        if qos == 2 and code < 0x80:
            self.send(packets.ack(Type.PUBREL, packet_id))
            self.expect(Type.PUBCOMP, packet_id)
        return code

    def publish_all(self, messages: Iterable[tuple[Data, Data]], **options: Any) -> list[int]:
        """Sends many (topic, payload) at QoS 1, a batch at a time. Returns the codes in PUBACK."""
        codes, rest = [], iter(messages)
        while batch := list(itertools.islice(rest, 500)):
            self.send(*(packets.publish(self.version, topic, payload, qos=1, packet_id=number,
                                        **options)
                        for number, (topic, payload) in enumerate(batch, 1)))
            codes += [self.expect(Type.PUBACK, n + 1).code for n in range(len(batch))]
        return codes

    def message(self, ack: bool = True) -> Packet:
        """The next PUBLISH."""
        packet = self.expect(Type.PUBLISH)
        if ack:
            self.acknowledge(packet)
        return packet

    def messages(self, count: int, ack: bool = True) -> list[Packet]:
        if not ack:
            return [self.message(ack=False) for _ in range(count)]
        received = list(itertools.islice(self.stream(), count))
        self._send_owed()
        return received

    def stream(self) -> Iterator[Packet]:
        """Every PUBLISH. The PUBACKs go together, once this client next sends or has to wait."""
        while True:
            message = self.message(ack=False)
            if message.qos == 1:
                self._owed.append(packets.ack(Type.PUBACK, message.packet_id))
            else:
                self.acknowledge(message)
            yield message

    def acknowledge(self, message: Packet) -> None:
        """At QoS 2, PUBCOMP follows by itself when a later read meets the PUBREL."""
        if message.qos == 1:
            self.send(packets.ack(Type.PUBACK, message.packet_id))
        elif message.qos == 2:
            self._releasing.add(message.packet_id)
            self.send(packets.ack(Type.PUBREC, message.packet_id))

    def ping(self) -> None:
        """On return the server has handled all that this client sent before."""
        self.send(packets.PINGREQ)
        self.expect(Type.PINGRESP)

    def _catch_up(self) -> None:
        if self._releasing:
            self.ping()  # completes those exchanges, which makes room in the window
        self.ping()
        self.ping()  # catches what was queued behind the first one's reply

    def expect_nothing(self) -> None:
        """Proves without sleeping that nothing is waiting for this client.

        Whatever could cause a delivery must have been handled: acknowledged, or followed by a
        ping() of its sender.
        """
        self._catch_up()
        require(not self._set_aside, "unexpected", self._set_aside)

    def arrived(self) -> list[Packet]:
        """Returns every message that is waiting, on the terms above, and acknowledges none."""
        self._catch_up()
        return self.messages(len(self._set_aside), ack=False)

    def drain(self) -> list[Packet]:
        """Acknowledges and returns every message that is waiting, on the terms above."""
        received = []
        while True:
            self._catch_up()
            if not self._set_aside:
                return received
            received += self.messages(len(self._set_aside))

    def expect_closed(self) -> Optional[int]:
        """Waits for the server to close. Returns the code of its DISCONNECT, if it sent one."""
        code = None
        try:
            code = self.expect(Type.DISCONNECT).code
            require(False, f"{self._read()} after DISCONNECT")
        except Closed:
            pass
        return code

    def disconnect(self, code: int = 0, **properties: Any) -> None:
        """Sends DISCONNECT, and waits until the server has acted on it."""
        if self._releasing:
            self.ping()
        self.send(packets.disconnect(code, **properties) if self.version == V5
                  else packets.disconnect())
        self.expect_closed()
        self.close()

    def drop(self) -> None:
        """Ends a plain socket without DISCONNECT, and waits until the server has noticed."""
        self.transport.shutdown(socket.SHUT_WR)
        self.expect_closed()
        self.close()

    def close(self) -> None:
        self.transport.close()
