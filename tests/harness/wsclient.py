"""A WebSocket client that sends any frames it is told to, as a transport for harness.Client."""

import base64
import http.client
import os
import socket
import struct
from typing import Mapping, Optional

CONTINUATION, TEXT, BINARY, CLOSE, PING, PONG = 0, 1, 2, 8, 9, 10


def frame(payload: bytes, opcode: int = BINARY, final: bool = True) -> bytes:
    size = len(payload)
    if size < 126:
        length = struct.pack("!B", 0x80 | size)
    else:
        length = struct.pack("!BH", 0xFE, size) if size < 65536 else struct.pack("!BQ", 0xFF, size)
    mask = os.urandom(4)
    key = int.from_bytes((mask * (size // 4 + 1))[:size], "big")
    masked = (int.from_bytes(payload, "big") ^ key).to_bytes(size, "big")
    return bytes([final << 7 | opcode]) + length + mask + masked


class WebSocket:
    """Asks for the upgrade on a connected socket. early goes out in one piece with the request."""

    def __init__(self, sock: socket.socket, headers: Optional[Mapping[str, str]] = None,
                 early: bytes = b"") -> None:
        self.sock = sock
        self._input = sock.makefile("rb")
        fields = {"Host": "localhost", "Upgrade": "websocket", "Connection": "Upgrade",
                  "Sec-WebSocket-Key": base64.b64encode(os.urandom(16)).decode(),
                  "Sec-WebSocket-Version": "13", "Sec-WebSocket-Protocol": "mqtt",
                  **(headers or {})}
        lines = "".join(f"{name}: {value}\r\n" for name, value in fields.items())
        sock.sendall(f"GET /mqtt HTTP/1.1\r\n{lines}\r\n".encode() + early)
        status_line = self._input.readline()
        if not status_line:
            raise ConnectionResetError("the upgrade got no answer")
        self.status = int(status_line.split()[1])
        self.headers = http.client.parse_headers(self._input)
        self.body = self._input.read(int(self.headers.get("Content-Length", 0)))

    def read_frame(self) -> Optional[tuple[int, bytes]]:
        """Returns (opcode, payload), or None at the end of the stream."""
        header = self._input.read(2)
        if len(header) < 2:
            return None
        assert header[0] & 0xF0 == 0x80 and header[1] < 128, f"unexpected header {header}"
        width = {126: 2, 127: 8}.get(header[1])
        size = int.from_bytes(self._input.read(width), "big") if width else header[1]
        return header[0] & 0x0F, self._input.read(size)

    def sendall(self, data: bytes) -> None:
        self.sock.sendall(frame(data))

    def recv(self, _size: int) -> bytes:
        opcode, payload = self.read_frame() or (CLOSE, b"")
        assert opcode in (BINARY, CLOSE)
        return payload if opcode == BINARY else b""

    def close(self) -> None:
        self._input.close()
        self.sock.close()

    def __enter__(self) -> "WebSocket":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
