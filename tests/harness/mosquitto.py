"""Debian's Mosquitto, as a peer and as a yardstick."""

import getpass
import socket
from typing import Optional

from .ports import is_listening
from .process import Process
from .server import Server
from .wait import TIMEOUT


class Mosquitto(Server):
    """Listens on port and tls_port. config is further lines for mosquitto.conf."""

    def __init__(self, config: str = "", *, anonymous: bool = True,
                 program: str = "/usr/sbin/mosquitto") -> None:
        super().__init__()
        self.config = config
        self.process: Optional[Process] = None
        self._anonymous = anonymous
        self._program = program

    def start(self) -> None:
        path = self.dir / "mosquitto.conf"
        path.write_text("\n".join([
            f"user {getpass.getuser()}",
            f"allow_anonymous {str(self._anonymous).lower()}",
            f"listener {self.port} {self.host}",
            f"listener {self.tls_port} {self.host}",
            f"certfile {self.cert_path}",
            f"keyfile {self.key_path}",
            self.config, ""]))
        self.process = Process([self._program, "-c", path], self.dir / "mosquitto.log")
        self.process.wait_for(lambda: is_listening(self.port) and is_listening(self.tls_port),
                              "Mosquitto to listen")
        # Further listeners open after those. It closes this connection only once all have.
        with socket.create_connection((self.host, self.port), TIMEOUT) as sock:
            sock.shutdown(socket.SHUT_WR)
            sock.recv(1)

    def pid(self) -> int:
        return self.process.pid

    def log(self) -> str:
        return self.process.log()

    def stop(self) -> None:
        self.process.stop()

    def kill(self) -> None:
        self.process.kill()

    def close(self) -> None:
        if self.process:
            self.kill()
        super().close()
