"""Real NATS servers with JetStream, and enough of a client to look at what they hold."""

import json
import os
import shutil
import signal
import socket
import subprocess
import tempfile
from contextlib import nullcontext
from functools import cache
from pathlib import Path
from typing import Any, Callable, ContextManager, Iterator, Optional, Sequence

from .broker import ROOT
from .ports import HOST, Ports
from .process import Process
from .service import Service
from .wait import TIMEOUT, wait_until

NATS_USER, NATS_PASSWORD = "mqtt", "nats-test-password"

# The import lets a node see whether the servers sync every write.
_JSZ = '"$SYS.REQ.SERVER.PING.JSZ"'
_EXPORTS = f"exports: [{{service: {_JSZ}, response_type: stream}}]"
_IMPORTS = f"imports: [{{service: {{account: SYS, subject: {_JSZ}}}}}]"


@cache
def nats_program() -> str:
    """$ELX_NATS_SERVER, or Debian 13's."""
    return os.environ.get("ELX_NATS_SERVER") or subprocess.run(
        [ROOT / "deploy/fetch-nats"], check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


class NatsServer(Service):
    """One server. Its attributes are read at each start, so a test may change them in between.

    host        is where clients reach it, and route_host where the other servers do
    namespace   is the network namespace that it runs in, which must have those addresses
    entered     puts the caller where it can reach the server
    sync        is `sync_interval: always`
    tells_sync  lets the brokers' account ask about that
    extra       is added to its configuration
    """

    def __init__(self, name: str = "nats", *, host: str = HOST, route_host: Optional[str] = None,
                 namespace: Optional[str] = None, jetstream: bool = True, sync: bool = True,
                 tells_sync: bool = True, extra: str = "") -> None:
        self.name, self.host, self.route_host = name, host, route_host or host
        self.namespace, self.extra = namespace, extra
        self.jetstream, self.sync, self.tells_sync = jetstream, sync, tells_sync
        self.dir = Path(tempfile.mkdtemp(prefix="elx"))
        self._ports = Ports()
        self.port, self.route_port = self._ports.take(), self._ports.take()
        self.url = f"nats://{host}:{self.port}"
        self.entered: Callable[[], ContextManager[None]] = nullcontext
        self.peers: Sequence[NatsServer] = ()
        self.process: Optional[Process] = None

    def _config(self) -> str:
        enabled = "jetstream: enabled" if self.jetstream else ""
        lines = [f"server_name: {self.name}", f"listen: {self.host}:{self.port}",
                 "system_account: SYS", "accounts {", f"SYS {{ {_EXPORTS} }}", "MQTT {", enabled,
                 f"users: [{{user: {NATS_USER}, password: {NATS_PASSWORD}}}]",
                 _IMPORTS if self.tells_sync else "", "}", "}"]
        if self.jetstream:
            lines += ["jetstream {", f'store_dir: "{self.dir}/store"',
                      "sync_interval: always" if self.sync else "", "}"]
        if self.peers:
            routes = ", ".join(f"nats://{peer.route_host}:{peer.route_port}" for peer in self.peers)
            lines += ["cluster {", "name: tests", f"listen: {self.route_host}:{self.route_port}",
                      f"routes: [{routes}]", "}"]
        return "\n".join([*lines, self.extra, ""])

    def spawn(self) -> None:
        assert not self.process, f"{self.name} is already running"
        (self.dir / "nats.conf").write_text(self._config())
        inside = ["ip", "netns", "exec", self.namespace] if self.namespace else []
        self.process = Process([*inside, nats_program(), "-c", "nats.conf"], self.dir / "nats.log")

    def start(self) -> None:
        """Until it takes clients. JetStream may have no leader yet: see Nats.wait_ready()."""
        before = self.log().count("Server is ready")
        self.spawn()
        self.process.wait_for(lambda: self.log().count("Server is ready") > before,
                              f"{self.name} to listen")

    def stop(self) -> None:
        """Hands over what it leads first."""
        self.resume()
        os.kill(self.process.pid, signal.SIGINT)
        self.process.wait()
        self.process = None

    def kill(self) -> None:
        self.process.kill()
        self.process = None

    def restart(self, kill: bool = False) -> None:
        (self.kill if kill else self.stop)()
        self.start()

    def pause(self) -> None:
        os.kill(self.process.pid, signal.SIGSTOP)

    def resume(self) -> None:
        os.kill(self.process.pid, signal.SIGCONT)

    def wipe(self) -> None:
        """While it is down: as if it had a new disk."""
        assert not self.process
        shutil.rmtree(self.dir / "store")

    def close(self) -> None:
        if self.process:
            self.kill()
        self._ports.release()
        shutil.rmtree(self.dir)

    def log(self) -> str:
        path = self.dir / "nats.log"
        return path.read_text(errors="replace") if path.exists() else ""

    def request(self, subject: str, body: Any = None, timeout: float = TIMEOUT) -> Any:
        """The JSON reply, or None if nobody answers. body is JSON, or bytes."""
        data = body if isinstance(body, bytes) else json.dumps(body).encode() if body else b""
        inbox = f"_INBOX.{os.urandom(8).hex()}"
        login = json.dumps({"user": NATS_USER, "pass": NATS_PASSWORD, "verbose": False,
                            "headers": True, "no_responders": True})
        try:
            with socket.create_connection((self.host, self.port), timeout) as link:
                link.sendall(f"CONNECT {login}\r\nSUB {inbox} 1\r\n"
                             f"PUB {subject} {inbox} {len(data)}\r\n".encode() + data + b"\r\n")
                with link.makefile("rb") as replies:
                    for line in replies:
                        if line.startswith(b"MSG "):
                            return json.loads(replies.read(int(line.split()[-1])))
                        if line.startswith(b"HMSG "):
                            break
        except (TimeoutError, ConnectionError):
            pass
        return None


class Nats(Service, Sequence[NatsServer]):
    """Three servers that form a cluster. Give servers, or the options of NatsServer for all."""

    def __init__(self, servers: Sequence[NatsServer] = (), **options: Any) -> None:
        self.servers = list(servers) or [NatsServer(f"nats{n}", **options) for n in (1, 2, 3)]
        for server in self.servers:
            server.peers = [peer for peer in self.servers if peer is not server]

    def __getitem__(self, index: Any) -> Any:
        return self.servers[index]

    def __len__(self) -> int:
        return len(self.servers)

    def start(self) -> None:
        """Those that are down."""
        new = not any((server.dir / "store").exists() for server in self.servers)
        for attempts_left in (2, 1, 0):
            for server in self.servers:
                if not server.process:
                    with server.entered():
                        server.start()
            self.wait_ready()
            if not new or self._knows_all_servers():
                return
            assert attempts_left, "JetStream keeps leaving a server out"
            for server in self.servers:
                server.kill()
                server.wipe()

    def _knows_all_servers(self) -> bool:
        """In a few of a hundred first starts, 2.10.27 leaves one out of its group for good."""
        def placed() -> bool:
            config = {"name": "probe", "num_replicas": len(self), "storage": "memory"}
            return "error" not in self.api("STREAM.CREATE.probe", config)

        try:
            wait_until(placed, timeout=10)
        except TimeoutError:
            return False
        self.api("STREAM.DELETE.probe")
        return True

    def wait_ready(self) -> None:
        """Until JetStream has a leader."""
        self.api("INFO")

    def close(self) -> None:
        for server in self.servers:
            server.close()

    def _replies(self, subject: str, body: Any) -> Iterator[Any]:
        for server in self.servers:
            with server.entered():
                reply = server.request(subject, body, timeout=1) if server.process else None
            if reply and reply.get("error", {}).get("code") != 503:
                yield reply

    def api(self, operation: str, body: Any = None) -> Any:
        """Such as STREAM.INFO.name. Asks until a leader answers; the answer may be an error."""
        return wait_until(lambda: next(self._replies(f"$JS.API.{operation}", body), None),
                          f"JetStream to answer {operation}")

    def leader(self, stream: str) -> NatsServer:
        name = wait_until(lambda: self.api(f"STREAM.INFO.{stream}")["cluster"].get("leader"),
                          f"{stream} to have a leader")
        return next(server for server in self.servers if server.name == name)

    def wait_current(self, stream: str) -> None:
        """Until every server has all of the stream, so that another may be taken away."""
        def current() -> bool:
            cluster = self.api(f"STREAM.INFO.{stream}").get("cluster", {})
            others = [peer["current"] for peer in cluster.get("replicas", ())]
            return "leader" in cluster and others == [True] * (len(self) - 1)

        wait_until(current, f"all replicas of {stream} to be current")
