"""MQTT packets of all versions: encodes whatever it is told, decodes only what a server may send.

Properties are a dict by the names in PROPERTIES. The two that may repeat hold lists.
"""

from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, Iterable, Mapping, Optional, Union

V31, V311, V5 = 3, 4, 5

Data = Union[str, bytes]
Properties = Mapping[str, Any]


class Type(IntEnum):
    CONNECT = 1
    CONNACK = 2
    PUBLISH = 3
    PUBACK = 4
    PUBREC = 5
    PUBREL = 6
    PUBCOMP = 7
    SUBSCRIBE = 8
    SUBACK = 9
    UNSUBSCRIBE = 10
    UNSUBACK = 11
    PINGREQ = 12
    PINGRESP = 13
    DISCONNECT = 14
    AUTH = 15


ACKS = (Type.PUBACK, Type.PUBREC, Type.PUBREL, Type.PUBCOMP)
_REPLIES = (Type.CONNACK, *ACKS, Type.SUBACK, Type.UNSUBACK, Type.DISCONNECT, Type.AUTH)

# name: (identifier, form, the packets in which a server may send it)
PROPERTIES = {
    "payload_format": (0x01, "byte", (Type.PUBLISH,)),
    "message_expiry": (0x02, "u32", (Type.PUBLISH,)),
    "content_type": (0x03, "string", (Type.PUBLISH,)),
    "response_topic": (0x08, "string", (Type.PUBLISH,)),
    "correlation_data": (0x09, "binary", (Type.PUBLISH,)),
    "subscription_ids": (0x0B, "varint", (Type.PUBLISH,)),
    "session_expiry": (0x11, "u32", (Type.CONNACK,)),
    "assigned_client_id": (0x12, "string", (Type.CONNACK,)),
    "server_keep_alive": (0x13, "u16", (Type.CONNACK,)),
    "auth_method": (0x15, "string", (Type.CONNACK, Type.AUTH)),
    "auth_data": (0x16, "binary", (Type.CONNACK, Type.AUTH)),
    "request_problem_info": (0x17, "byte", ()),
    "will_delay": (0x18, "u32", ()),
    "request_response_info": (0x19, "byte", ()),
    "response_info": (0x1A, "string", (Type.CONNACK,)),
    "server_reference": (0x1C, "string", (Type.CONNACK, Type.DISCONNECT)),
    "reason_string": (0x1F, "string", _REPLIES),
    "receive_maximum": (0x21, "u16", (Type.CONNACK,)),
    "topic_alias_maximum": (0x22, "u16", (Type.CONNACK,)),
    "topic_alias": (0x23, "u16", (Type.PUBLISH,)),
    "maximum_qos": (0x24, "byte", (Type.CONNACK,)),
    "retain_available": (0x25, "byte", (Type.CONNACK,)),
    "user_properties": (0x26, "pair", (Type.PUBLISH, *_REPLIES)),
    "maximum_packet_size": (0x27, "u32", (Type.CONNACK,)),
    "wildcards_available": (0x28, "byte", (Type.CONNACK,)),
    "subscription_ids_available": (0x29, "byte", (Type.CONNACK,)),
    "shared_available": (0x2A, "byte", (Type.CONNACK,)),
}
_PROPERTY_NAMES = {row[0]: name for name, row in PROPERTIES.items()}
_REPEATABLE = ("subscription_ids", "user_properties")

_PUBLISH_CODES = bytes.fromhex("00 10 80 83 87 90 91 97 99")
_SERVER_CODES_V5 = {
    Type.CONNACK: bytes(range(0x80, 0x8B)) + bytes.fromhex("00 8c 90 95 97 99 9a 9b 9c 9d 9f"),
    Type.PUBACK: _PUBLISH_CODES,
    Type.PUBREC: _PUBLISH_CODES,
    Type.PUBREL: bytes.fromhex("00 92"),
    Type.PUBCOMP: bytes.fromhex("00 92"),
    Type.SUBACK: bytes.fromhex("00 01 02 80 83 87 8f 91 97 9e a1 a2"),
    Type.UNSUBACK: bytes.fromhex("00 11 80 83 87 8f 91"),
    Type.DISCONNECT: bytes.fromhex("00 80 81 82 83 87 89 8b 8c 8d 8e 8f 90") + bytes(
        range(0x93, 0xA3)),
    Type.AUTH: bytes.fromhex("00 18"),
}
_SERVER_CODES_V3 = {Type.CONNACK: bytes(range(6)), Type.SUBACK: bytes.fromhex("00 01 02 80")}


class Violation(AssertionError):
    """The server sent what the standard forbids."""


@dataclass
class Packet:
    type: Type
    packet_id: int = 0
    code: int = 0
    codes: list[int] = field(default_factory=list)
    session_present: bool = False
    topic: str = ""
    payload: bytes = b""
    qos: int = 0
    retain: bool = False
    dup: bool = False
    properties: dict[str, Any] = field(default_factory=dict)

    def __repr__(self) -> str:
        shown = (f"{name}={value!r:.100}" for name, value in vars(self).items()
                 if value and name != "type")
        return f"{self.type.name}({', '.join(shown)})"


@dataclass
class Will:
    topic: Data
    payload: Data = b""
    qos: int = 0
    retain: bool = False
    properties: Properties = field(default_factory=dict)


def as_bytes(data: Data) -> bytes:
    return data.encode() if isinstance(data, str) else data


def u16(value: int) -> bytes:
    return value.to_bytes(2, "big")


def varint(value: int) -> bytes:
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + varint(value >> 7)


def string(data: Data) -> bytes:
    raw = as_bytes(data)
    return u16(len(raw)) + raw


_ENCODERS = {
    "byte": lambda value: bytes([value]),
    "u16": u16,
    "u32": lambda value: value.to_bytes(4, "big"),
    "varint": varint,
    "string": string,
    "binary": string,
    "pair": lambda pair: string(pair[0]) + string(pair[1]),
}


def encode_properties(version: int, properties: Optional[Properties]) -> bytes:
    """A list repeats its property, whether or not the standard lets it."""
    if version != V5:
        return b""
    body = b""
    for name, values in (properties or {}).items():
        identifier, form, _ = PROPERTIES[name]
        for value in values if isinstance(values, list) else [values]:
            body += bytes([identifier]) + _ENCODERS[form](value)
    return varint(len(body)) + body


def frame(kind: int, body: bytes = b"", flags: Optional[int] = None) -> bytes:
    return bytes([kind << 4 | (_fixed_flags(kind) if flags is None else flags)]) + varint(
        len(body)) + body


def _fixed_flags(kind: int) -> int:
    return 2 if kind in (Type.PUBREL, Type.SUBSCRIBE, Type.UNSUBSCRIBE) else 0


def connect(version: int, client_id: Data, *, clean: bool = True, keep_alive: int = 0,
            username: Optional[Data] = None, password: Optional[Data] = None,
            will: Optional[Will] = None, level: Optional[int] = None, **properties: Any) -> bytes:
    flags = clean << 1 | (username is not None) << 7 | (password is not None) << 6
    payload = string(client_id)
    if will:
        flags |= 4 | will.qos << 3 | will.retain << 5
        payload += encode_properties(version, will.properties)
        payload += string(will.topic) + string(will.payload)
    payload += b"".join(string(part) for part in (username, password) if part is not None)
    header = string("MQIsdp" if version == V31 else "MQTT")
    header += bytes([version if level is None else level, flags]) + u16(keep_alive)
    return frame(Type.CONNECT, header + encode_properties(version, properties) + payload)


def publish(version: int, topic: Data, payload: Data = b"", *, qos: int = 0, retain: bool = False,
            dup: bool = False, packet_id: int = 1, **properties: Any) -> bytes:
    body = string(topic) + (u16(packet_id) if qos else b"")
    body += encode_properties(version, properties) + as_bytes(payload)
    return frame(Type.PUBLISH, body, dup << 3 | qos << 1 | retain)


def ack(kind: Type, packet_id: int, code: int = 0, **properties: Any) -> bytes:
    return frame(kind, u16(packet_id) + _code_and_properties(code, properties))


def subscribe(version: int, packet_id: int, filters: Iterable[tuple[Data, int]],
              **properties: Any) -> bytes:
    """filters holds (filter, options byte)."""
    body = b"".join(string(name) + bytes([options]) for name, options in filters)
    return frame(Type.SUBSCRIBE, u16(packet_id) + encode_properties(version, properties) + body)


def unsubscribe(version: int, packet_id: int, filters: Iterable[Data], **properties: Any) -> bytes:
    body = b"".join(string(name) for name in filters)
    return frame(Type.UNSUBSCRIBE, u16(packet_id) + encode_properties(version, properties) + body)


def disconnect(code: int = 0, **properties: Any) -> bytes:
    return frame(Type.DISCONNECT, _code_and_properties(code, properties))


def _code_and_properties(code: int, properties: Properties) -> bytes:
    return bytes([code]) + encode_properties(V5, properties) if code or properties else b""


PINGREQ = frame(Type.PINGREQ)


def require(condition: object, fault: str, subject: object = None) -> None:
    """subject is only printed on failure: this runs many times for each packet."""
    if not condition:
        raise Violation(fault if subject is None else f"{fault}: {subject!r}")


class _Reader:
    """Its methods are named after the forms in PROPERTIES."""

    def __init__(self, data: bytes) -> None:
        self._data = data
        self._at = 0

    @property
    def left(self) -> int:
        return len(self._data) - self._at

    def take(self, count: int) -> bytes:
        self._at += count
        if self._at > len(self._data):
            raise Violation("a field runs past the end of its packet")
        return self._data[self._at - count:self._at]

    def byte(self) -> int:
        return self.take(1)[0]

    def u16(self) -> int:
        return int.from_bytes(self.take(2), "big")

    def u32(self) -> int:
        return int.from_bytes(self.take(4), "big")

    def varint(self) -> int:
        value = 0
        for shift in (0, 7, 14, 21):
            digit = self.byte()
            value |= (digit & 127) << shift
            if digit < 128:
                require(digit or not shift, "a variable byte integer is longer than it need be")
                return value
        raise Violation("a variable byte integer has more than four bytes")

    def binary(self) -> bytes:
        return self.take(self.u16())

    def string(self) -> str:
        text = self.binary().decode()
        require("\0" not in text, "a string holds U+0000")
        return text

    def pair(self) -> tuple[str, str]:
        return self.string(), self.string()

    def properties(self, kind: Type) -> dict[str, Any]:
        if not (size := self.varint()):
            return {}
        block, found = _Reader(self.take(size)), {}
        while block.left:
            name = _PROPERTY_NAMES.get(block.byte())
            require(name, "unknown property")
            _, form, allowed_in = PROPERTIES[name]
            require(kind in allowed_in, "a property of another packet", (kind, name))
            value = getattr(block, form)()
            if name in _REPEATABLE:
                found.setdefault(name, []).append(value)
            else:
                require(name not in found, "a property is repeated", name)
                found[name] = value
        return found


def packet_size(data: Union[bytes, bytearray]) -> Optional[int]:
    """The size of the packet that data starts with, or None until its fixed header is whole."""
    if len(data) > 1 and data[1] < 128:
        return 2 + data[1]
    for end in range(3, min(len(data), 5) + 1):
        if data[end - 1] < 128 or end == 5:
            return end + _Reader(bytes(data[1:end])).varint()
    return None


def decode(version: int, data: bytes) -> Packet:
    """Decodes one whole packet from a server."""
    reader = _Reader(data)
    number, flags = divmod(reader.byte(), 16)
    reader.varint()
    require(number in _BODIES, "not a server's packet type", number)
    packet = Packet(Type(number))
    if packet.type == Type.PUBLISH:
        packet.dup, packet.qos, packet.retain = bool(flags & 8), flags >> 1 & 3, bool(flags & 1)
    else:
        require(flags == _fixed_flags(number), "wrong flags", (packet.type, flags))
    _BODIES[packet.type](version, reader, packet)
    require(not reader.left, "bytes are left over", packet)
    allowed = (_SERVER_CODES_V5 if version == V5 else _SERVER_CODES_V3).get(packet.type, b"\0")
    require(not bytes((packet.code, *packet.codes)).translate(None, allowed), "wrong code", packet)
    return packet


def _read_packet_id(reader: _Reader, packet: Packet) -> None:
    packet.packet_id = reader.u16()
    require(packet.packet_id, "packet id 0", packet)


def _read_properties(version: int, reader: _Reader, packet: Packet) -> None:
    if version == V5:
        packet.properties = reader.properties(packet.type)


def _read_connack(version: int, reader: _Reader, packet: Packet) -> None:
    flags, packet.code = reader.byte(), reader.byte()
    may_be_present = version != V31 and packet.code == 0
    require(flags <= may_be_present, f"CONNACK {packet.code:#x} has flags {flags:#x}")
    packet.session_present = bool(flags)
    _read_properties(version, reader, packet)


def _read_publish(version: int, reader: _Reader, packet: Packet) -> None:
    require(packet.qos < 3, "PUBLISH has QoS 3")
    require(packet.qos or not packet.dup, "PUBLISH has DUP at QoS 0")
    packet.topic = reader.string()
    require("+" not in packet.topic and "#" not in packet.topic, "PUBLISH has a wildcard")
    if packet.qos:
        _read_packet_id(reader, packet)
    _read_properties(version, reader, packet)
    packet.payload = reader.take(reader.left)


def _read_optional_code(version: int, reader: _Reader, packet: Packet) -> None:
    require(version == V5, "a form that only 5.0 allows", packet)
    if reader.left:
        packet.code = reader.byte()
    if reader.left:
        _read_properties(version, reader, packet)


def _read_ack(version: int, reader: _Reader, packet: Packet) -> None:
    _read_packet_id(reader, packet)
    if reader.left:
        _read_optional_code(version, reader, packet)


def _read_codes(version: int, reader: _Reader, packet: Packet) -> None:
    _read_packet_id(reader, packet)
    _read_properties(version, reader, packet)
    if version == V5 or packet.type == Type.SUBACK:
        packet.codes = list(reader.take(reader.left))


_BODIES = {
    Type.CONNACK: _read_connack,
    Type.PUBLISH: _read_publish,
    **dict.fromkeys(ACKS, _read_ack),
    Type.SUBACK: _read_codes,
    Type.UNSUBACK: _read_codes,
    Type.PINGRESP: lambda version, reader, packet: None,
    Type.DISCONNECT: _read_optional_code,
    Type.AUTH: _read_optional_code,
}
