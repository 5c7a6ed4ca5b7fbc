"""A pytest plug-in that turns the whole-product tests on the Windows build.

The harness gets scripts that start the exe in place of the Linux programs, Ctrl+C in place of
SIGTERM, and the named pipe in place of the ctl socket. Every broker's directory has spaces and
Japanese in its path. Each worker has a Wine of its own.
"""

import fnmatch
import os
import shutil
import signal
import socket
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Iterator, Optional

import pytest

pytest.register_assert_rewrite("harness")

import harness  # noqa: E402
from wine import AWKWARD_NAME, BUILD, LOADER, Wine  # noqa: E402


def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    reason = ""
    for line in Path(__file__).with_name("skipped.txt").read_text().splitlines():
        if not line.startswith(" "):
            reason = line
            continue
        for item in items:
            if fnmatch.fnmatchcase(item.nodeid, f"*{line.strip()}*"):
                item.add_marker(pytest.mark.skip(reason=reason))


def open_pipe(gateway_port: int, ctl_socket: Path) -> Optional[socket.socket]:
    try:
        name = ctl_socket.read_bytes()
    except FileNotFoundError:
        return None
    gateway = socket.create_connection(("127.0.0.1", gateway_port), harness.TIMEOUT)
    gateway.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    gateway.sendall(name + b"\n")
    if gateway.recv(1):
        return gateway
    gateway.close()
    return None


def adapt_ctl_socket(patch: pytest.MonkeyPatch, gateway_port: int) -> None:
    def connect(self: harness.rest.UnixConnection) -> None:
        self.sock = open_pipe(gateway_port, self._path)
        if not self.sock:
            raise ConnectionRefusedError(f"no pipe answers for {self._path}")

    def accepts(path: Path) -> bool:
        """brokerd's pipe is not probed: its ports and /healthz tell as much."""
        if path.name != "ctl.sock":
            return True
        pipe = open_pipe(gateway_port, path)
        if pipe:
            pipe.close()
        return pipe is not None

    patch.setattr(harness.rest.UnixConnection, "connect", connect)
    patch.setattr(harness.broker, "_accepts", accepts)


def adapt_processes(patch: pytest.MonkeyPatch, wine: Wine) -> None:
    def children(self: harness.Process) -> dict[str, int]:
        family = wine.processes(str(self.log_path.parent)) if self.name == harness.LAUNCHER else {}
        return {name: pid for name, pid in family.items() if pid != self.pid}

    terminate = harness.Process.terminate

    def press_ctrl_c(self: harness.Process) -> None:
        self._child.terminate = lambda: self._child.send_signal(signal.SIGINT)
        terminate(self)

    kill = harness.Broker.kill

    def kill_and_free_ports(self: harness.Broker, *names: str) -> None:
        """Wine closes a dead program's listeners later, and they would pass for the next one's."""
        own = "brokerd" in self.processes and "brokerd" in (names or self.processes)
        kill(self, *names)
        harness.wait_until(
            lambda: not (own and any(map(harness.is_listening, (self.port, self.tls_port)))),
            "Wine to close the listeners")

    patch.setattr(harness.Broker, "kill", kill_and_free_ports)
    patch.setattr(harness.Process, "children", children)
    patch.setattr(harness.Process, "terminate", press_ctrl_c)


@pytest.fixture(autouse=True)
def ssl_cert_file(wine: Wine, monkeypatch: pytest.MonkeyPatch) -> Iterator[None]:
    """What a test names in a broker's SSL_CERT_FILE becomes a trusted root."""
    start = harness.Broker.start
    with ExitStack() as stack:
        def start_trusting(self: harness.Broker, *names: str) -> None:
            if path := self.env.pop("SSL_CERT_FILE", None):
                stack.enter_context(wine.trusting(Path(path).read_text()))
            start(self, *names)

        monkeypatch.setattr(harness.Broker, "start", start_trusting)
        yield


@contextmanager
def installed_wine() -> Iterator[Wine]:
    installation = Wine(Path(tempfile.mkdtemp(prefix="wine")))
    ports = harness.Ports()
    try:
        with pytest.MonkeyPatch.context() as patch:
            installation.boot()
            for name, value in installation.env.items():
                patch.setenv(name, value)
            patch.setenv("ELX_BIN", str(installation.install_commands()))
            patch.setattr(harness.server, "tempfile", SimpleNamespace(
                mkdtemp=partial(tempfile.mkdtemp, dir=installation.directory / AWKWARD_NAME)))

            port = ports.take()
            gateway = subprocess.Popen([LOADER, BUILD / "tests/gateway.exe", str(port)],
                                       stdin=subprocess.DEVNULL, env=os.environ)
            harness.wait_until(lambda: harness.is_listening(port), "the gateway")
            adapt_ctl_socket(patch, port)
            adapt_processes(patch, installation)
            yield installation
            gateway.kill()
            gateway.wait()
    finally:
        installation.shut_down()
        ports.release()
        shutil.rmtree(installation.directory)


@pytest.fixture(scope="session", autouse=True)
def wine(pytestconfig: pytest.Config) -> Wine:
    """Ends after every fixture, since a session's broker may be stopped later than this one."""
    stack = ExitStack()
    pytestconfig.add_cleanup(stack.close)
    return stack.enter_context(installed_wine())
