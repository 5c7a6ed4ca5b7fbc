"""A broker with every listener on, and a client for each way in."""

from harness import Broker, open_socket
from wsclient import WebSocket

WEBSOCKET_WAYS = ("web.addr", "web.tlsAddr", "mqtt.ws", "mqtt.wss")
TLS_WAYS = ("mqtt.tls", "mqtt.wss", "web.tlsAddr")
WAYS = ("mqtt.tcp", "mqtt.tls", *WEBSOCKET_WAYS)


class EveryWayBroker(Broker):
    def __init__(self, **options):
        super().__init__(**{"anonymous": True, **options})
        self.way_ports = {"mqtt.tcp": self.port, "mqtt.tls": self.tls_port,
                          "web.addr": self.web_port}
        for way in ("mqtt.ws", "mqtt.wss", "web.tlsAddr"):
            self.way_ports[way] = self.ports.take()
            section, key = way.split(".")
            self.configure({section: {key: f"{self.host}:{self.way_ports[way]}"}})

    def socket(self, way, context=None):
        return open_socket(self.way_ports[way],
                           (context or self.tls_context()) if way in TLS_WAYS else None)

    def open_plain(self, way):
        """A client that has sent nothing, not even a handshake."""
        return self.open(transport=open_socket(self.way_ports[way]))

    def enter(self, way, client_id=None, context=None, **options):
        transport = self.socket(way, context)
        if way in WEBSOCKET_WAYS:
            transport = WebSocket(transport)
            assert transport.status == 101, transport.body
        return self.connect(client_id, transport=transport, **options)
