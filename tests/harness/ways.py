"""A broker with every listener on, and a client for each way in."""

import socket
import ssl
from typing import Any, Optional

from .broker import Broker
from .client import Client, Transport, open_socket
from .wsclient import WebSocket

WEBSOCKET_WAYS = ("web.addr", "web.tlsAddr", "mqtt.ws", "mqtt.wss")
TLS_WAYS = ("mqtt.tls", "mqtt.wss", "web.tlsAddr")
WAYS = ("mqtt.tcp", "mqtt.tls", *WEBSOCKET_WAYS)


class EveryWayBroker(Broker):
    def __init__(self, **options: Any) -> None:
        super().__init__(**{"anonymous": True, **options})
        self.way_ports = {"mqtt.tcp": self.port, "mqtt.tls": self.tls_port,
                          "web.addr": self.web_port}
        for way in ("mqtt.ws", "mqtt.wss", "web.tlsAddr"):
            self.way_ports[way] = self.ports.take()
            section, key = way.split(".")
            self.configure({section: {key: f"{self.host}:{self.way_ports[way]}"}})

    def socket(self, way: str, context: Optional[ssl.SSLContext] = None) -> socket.socket:
        return open_socket(self.way_ports[way],
                           (context or self.tls_context()) if way in TLS_WAYS else None)

    def open_plain(self, way: str) -> Client:
        """A client that has sent nothing, not even a handshake."""
        return self.open(transport=open_socket(self.way_ports[way]))

    def transport(self, way: str, context: Optional[ssl.SSLContext] = None) -> Transport:
        """Past every handshake but MQTT's."""
        sock = self.socket(way, context)
        if way not in WEBSOCKET_WAYS:
            return sock
        upgraded = WebSocket(sock)
        if upgraded.status != 101:
            upgraded.close()
            raise ConnectionError(f"the upgrade got {upgraded.status}: {upgraded.body!r}")
        return upgraded

    def enter(self, way: str, client_id: Optional[str] = None,
              context: Optional[ssl.SSLContext] = None, **options: Any) -> Client:
        return self.connect(client_id, transport=self.transport(way, context), **options)
