"""The brokers to measure. A contender starts a fresh target for every measurement."""

import os
import shlex
import socket
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Callable, ContextManager, Iterator, Optional, Protocol

from harness import DAEMONS, Broker, Mosquitto, Process, is_listening, rule
from harness.server import Server

from .load import Job, Load, Result

# The benchmark's topics match the last rule, so every check walks the whole list.
ACL = (rule("$u/#"), rule("admin/#", allow=False), rule("status/+", "read"), rule("bench/#"))


@dataclass
class Target:
    """A running broker."""

    urls: dict[str, str]
    pids: Callable[[], list[int]]
    options: dict[str, Any] = field(default_factory=dict)
    broker: Optional[Broker] = None
    _load_cpus: Optional[list[int]] = None
    _jobs: list[Job] = field(default_factory=list)

    def spawn(self, load: Load) -> Job:
        load = load.with_defaults(url=self.urls[load.transport], pid=self.pids(), **self.options)
        self._jobs.append(Job(load, self._load_cpus))
        return self._jobs[-1]

    def run(self, load: Load) -> Result:
        return self.spawn(load).result()

    def pin(self) -> None:
        """Confines every thread of the broker to one core, and the loads to the others."""
        *self._load_cpus, core = sorted(os.sched_getaffinity(0))
        for pid in self.pids():
            for thread in Path(f"/proc/{pid}/task").iterdir():
                with suppress(ProcessLookupError):
                    os.sched_setaffinity(int(thread.name), [core])

    def __enter__(self) -> "Target":
        return self

    def __exit__(self, *_: object) -> None:
        for job in self._jobs:
            job.cancel()


class Contender(Protocol):
    name: str

    def start(self) -> ContextManager[Target]: ...


def _urls(server: Server, ws_port: int) -> dict[str, str]:
    return {"tcp": f"mqtt://{server.host}:{server.port}",
            "tls": f"mqtts://{server.host}:{server.tls_port}",
            "ws": f"ws://{server.host}:{ws_port}/mqtt"}


class Product:
    """As shipped: both daemons, persistence on, and clients logged in under an ACL.

    prepare is called with the running Broker; further keywords are options of Broker.
    """

    def __init__(self, name: str = "elxmqttbroker",
                 prepare: Optional[Callable[[Broker], object]] = None, **options: Any) -> None:
        self.name = name
        self._prepare = prepare
        self._options = options

    @contextmanager
    def start(self) -> Iterator[Target]:
        with Broker(**self._options) as broker:
            login = broker.add_user("device", ACL)._asdict()
            if self._prepare:
                self._prepare(broker)
            with Target(_urls(broker, broker.web_port),
                        lambda: [pid for name in DAEMONS if (pid := broker.pid(name))],
                        {**login, "ca": broker.cert_path}, broker) as target:
                yield target


class MosquittoPeer:
    """At its cheapest: anonymous, without an ACL, storing nothing, and with ample queues."""

    def __init__(self, nodelay: bool, config: str = "") -> None:
        self.name = f"Mosquitto, Nagle {'off' if nodelay else 'on'}"
        self._config = (f"set_tcp_nodelay {str(nodelay).lower()}\nmax_inflight_messages 0\n"
                        f"max_queued_messages 100000\n{config}")

    @contextmanager
    def start(self) -> Iterator[Target]:
        server = Mosquitto(self._config)
        ws_port = server.ports.take()
        server.config += (f"\nlistener {ws_port} {server.host}\nprotocol websockets\n"
                          "socket_domain ipv4")
        with server, Target(_urls(server, ws_port), lambda: [server.pid()],
                            {"ca": server.cert_path}) as target:
            server.process.wait_for(lambda: is_listening(ws_port), "Mosquitto's WebSocket listener")
            yield target


class RunningPeer:
    """NAME=URL,PID: a broker that is running already, and so is not fresh for each measurement."""

    _TRANSPORTS = {"mqtt": "tcp", "mqtts": "tls", "ws": "ws"}

    def __init__(self, text: str) -> None:
        self.name, rest = text.split("=", 1)
        url, *pids = rest.split(",")
        transport = self._TRANSPORTS.get(url.partition(":")[0])
        if not transport or not pids:
            raise ValueError(text)
        self._urls = {transport: url}
        self._pids = [int(pid) for pid in pids]

    def start(self) -> Target:
        return Target(self._urls, lambda: self._pids, {"insecure": True})


class _CommandServer(Server):
    def __init__(self, command: str) -> None:
        super().__init__()
        self.ws_port = self.ports.take()
        self.process: Optional[Process] = None
        self._command = command

    def start(self) -> None:
        command = self._command
        for name, value in {"port": self.port, "tls_port": self.tls_port, "ws_port": self.ws_port,
                            "cert": self.cert_path, "key": self.key_path, "dir": self.dir}.items():
            command = command.replace(f"{{{name}}}", str(value))
        self.process = Process(shlex.split(command), self.dir / "peer.log")
        self.process.wait_for(self._accepts, "the peer to listen")

    def _accepts(self) -> bool:
        """is_listening() would take the port from under a server without SO_REUSEADDR."""
        with socket.socket() as probe:
            return probe.connect_ex((self.host, self.port)) == 0

    def close(self) -> None:
        if self.process:
            self.process.kill()
        super().close()


class CommandPeer:
    """NAME=COMMAND: a broker that stays in the foreground and listens on the ports it is given."""

    _PLACEHOLDERS = {"tcp": "{port}", "tls": "{tls_port}", "ws": "{ws_port}"}

    def __init__(self, text: str) -> None:
        self.name, self._command = text.split("=", 1)
        if "{port}" not in self._command:
            raise ValueError(text)

    @contextmanager
    def start(self) -> Iterator[Target]:
        with _CommandServer(self._command) as server:
            urls = {transport: url for transport, url in _urls(server, server.ws_port).items()
                    if self._PLACEHOLDERS[transport] in self._command}
            with Target(urls, lambda: [server.process.pid, *server.process.children().values()],
                        {"ca": server.cert_path}) as target:
                yield target
