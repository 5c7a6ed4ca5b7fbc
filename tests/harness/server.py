"""What the product and Mosquitto share: a directory, ports, and clients that end with them."""

import shutil
import ssl
import tempfile
from pathlib import Path
from typing import Any, NamedTuple, Optional

from .certificate import shared_certificate
from .client import Client, Transport, open_socket
from .packets import V5, Data
from .ports import HOST, Ports
from .service import Service

_PERSISTENT_EXPIRY_S = 3600


class User(NamedTuple):
    username: str
    password: str


class Server(Service):
    host = HOST

    def __init__(self) -> None:
        # Short, since the path of a Unix socket holds 107 bytes.
        self.dir = Path(tempfile.mkdtemp(prefix="elx"))
        self.ports = Ports()
        self.port, self.tls_port = self.ports.take(), self.ports.take()
        self.cert_path, self.key_path = shared_certificate().write(self.dir)
        self._clients: list[Client] = []

    def close(self) -> None:
        self.close_clients()
        self.ports.release()
        shutil.rmtree(self.dir)

    def tls_context(self) -> ssl.SSLContext:
        """For a client that trusts cert_path."""
        return ssl.create_default_context(cafile=self.cert_path)

    def open(self, version: int = V5, *, tls: bool = False,
             transport: Optional[Transport] = None) -> Client:
        """A client that has sent nothing yet."""
        if transport is None:
            transport = open_socket(self.tls_port, self.tls_context()) if tls else open_socket(
                self.port)
        self._clients.append(Client(transport, version))
        return self._clients[-1]

    def connect(self, client_id: Optional[Data] = None, *, version: int = V5,
                user: Optional[User] = None, persistent: bool = False, tls: bool = False,
                transport: Optional[Transport] = None, **options: Any) -> Client:
        """A connected client, or Refused. persistent resumes and keeps a session in any version."""
        if user:
            options = {**user._asdict(), **options}
        if persistent:
            options = {"clean": False, "session_expiry": _PERSISTENT_EXPIRY_S, **options}
        client = self.open(version, tls=tls, transport=transport)
        client.connect(client_id, **options)
        return client

    def close_clients(self) -> None:
        while self._clients:
            self._clients.pop().close()
