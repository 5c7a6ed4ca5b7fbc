"""One installation of the product, in a directory and on ports of its own."""

import base64
import hashlib
import http.client
import json
import os
import re
import signal
import subprocess
from pathlib import Path
from typing import Any, Iterable, Mapping, Optional

from .client import unique
from .io_threads import io_threads
from .ports import is_listening
from .process import Process, sanitizer_report
from .rest import Rest, RestError, UnixConnection
from .server import Server, User
from .wait import TIMEOUT, wait_until

Json = Mapping[str, Any]

ROOT = Path(__file__).resolve().parents[2]
DAEMONS = ("brokerd", "adminsrv")
LAUNCHER = "elxmqttbroker"
ADMIN_PASSWORD = "test-admin-password"
_LISTENING = "00010000"
_LSAN_OPTIONS = f"suppressions='{Path(__file__).with_name('leaks.txt')}':print_suppressions=0"
_DEFAULTS_OF_1 = {"durability": "crash", "maxQueuedMessages": 100_000, "maxQueuedBytes": 64 << 20,
                  "maxTotalQueuedBytes": 1 << 30}


def binary(name: str) -> Path:
    """A program in $ELX_BIN."""
    return Path(os.environ.get("ELX_BIN", ROOT / "build-test/bin")).resolve() / name


def rule(topic_filter: str, access: str = "readwrite", allow: bool = True) -> dict[str, Any]:
    return {"filter": topic_filter, "access": access, "allow": allow}


ALLOW_ALL = (rule("#"), rule("$SYS/#", "read"))


def cheap_hash(password: str) -> str:
    """The product's stored form, with one iteration."""
    salt = os.urandom(16)
    key = hashlib.pbkdf2_hmac("sha256", password.encode(), salt, 1)
    return f"pbkdf2-sha256$1${base64.b64encode(salt).decode()}${base64.b64encode(key).decode()}"


def merged(base: Json, changes: Json) -> dict[str, Any]:
    """Merges objects at every depth. None removes a key."""
    result = dict(base)
    for key, value in changes.items():
        if value is None:
            result.pop(key, None)
        elif isinstance(value, Mapping):
            result[key] = merged(result.get(key, {}), value)
        else:
            result[key] = value
    return result


def _accepts(path: Path) -> bool:
    """Whether a Unix socket is listened on. Asks the kernel, so as not to disturb the listener."""
    return any(row.endswith(f" {path}") and row.split()[3] == _LISTENING
               for row in Path("/proc/net/unix").read_text(errors="replace").splitlines())


class Broker(Server):
    """brokerd and adminsrv. close() fails on a sanitizer report or an unclean exit.

    config      is merged into config.json; configure() changes that later
    settings    is settings.broker
    anonymous   lets clients in without credentials, with every right
    state       is merged into the first users.json
    programs    is what start() runs: DAEMONS, one of them, or [LAUNCHER]
    env         is added to their environment
    """

    def __init__(self, *, config: Optional[Json] = None, settings: Optional[Json] = None,
                 anonymous: bool = False, state: Optional[Json] = None,
                 programs: Iterable[str] = DAEMONS,
                 env: Optional[Mapping[str, str]] = None) -> None:
        super().__init__()
        self.web_port = self.ports.take()
        self.url = f"http://{self.host}:{self.web_port}"
        self.config_path = self.dir / "config.json"
        self.data_dir = self.dir / "data"
        self.run_dir = self.data_dir / "run"
        self.programs = tuple(programs)
        self.env = {"UBSAN_OPTIONS": "print_stacktrace=1", "LSAN_OPTIONS": _LSAN_OPTIONS,
                    **(env or {})}
        self.processes: dict[str, Process] = {}
        self.api = Rest(lambda: UnixConnection(self.run_dir / "ctl.sock"))

        self.config_path.touch(0o600)
        self.config_path.write_text(json.dumps(merged(self._default_config(), config or {})))
        settings = {**({"allowAnonymous": True, "anonymousAcl": ALLOW_ALL} if anonymous else {}),
                    **(settings or {})}
        if settings or state:
            self.data_dir.mkdir(0o700)
            # Every release reads version 1, but there its defaults do not count as a choice.
            version = 2 if any(each in settings.items() for each in _DEFAULTS_OF_1.items()) else 1
            document = merged({"version": version, "settings": {"broker": settings}}, state or {})
            (self.data_dir / "users.json").write_text(json.dumps(document))

    def _default_config(self) -> Json:
        return {
            "dataDir": "data",
            "auth": {"username": "admin", "passwordHash": cheap_hash(ADMIN_PASSWORD)},
            "mqtt": {"tcp": f"{self.host}:{self.port}", "tls": f"{self.host}:{self.tls_port}",
                     "ioThreads": io_threads()},
            "web": {"addr": f"{self.host}:{self.web_port}"},
            "tls": {"cert": str(self.cert_path), "key": str(self.key_path)},
        }

    @property
    def config(self) -> dict[str, Any]:
        return json.loads(self.config_path.read_text())

    def configure(self, changes: Json) -> None:
        """Changes config.json, for the next start. ports.take() gives further ports."""
        self.config_path.write_text(json.dumps(merged(self.config, changes)))

    # Processes. Without names, a method acts on all of them.

    def spawn(self, name: str, *flags: object) -> Process:
        """Starts a program without waiting for it."""
        assert name not in self.processes, f"{name} is already running"
        self.processes[name] = Process([binary(name), "-config", self.config_path, *flags],
                                       self.dir / f"{name}.log", self.env)
        return self.processes[name]

    def start(self, *names: str) -> None:
        for name in names or self.programs:
            self.spawn(name)
        self.wait_ready()

    def wait_ready(self) -> None:
        """Until every daemon that should run serves and, if both do, they have met."""
        hosts = {name: process for name in DAEMONS
                 if (process := self.processes.get(name) or self.processes.get(LAUNCHER))}
        if "brokerd" in hosts:
            hosts["brokerd"].wait_for(
                lambda: _accepts(self.run_dir / "broker.ipc") and self._listens("mqtt", self.port)
                and self._listens("mqtt", self.tls_port), "brokerd to listen")
        if "adminsrv" in hosts:
            hosts["adminsrv"].wait_for(
                lambda: _accepts(self.run_dir / "ctl.sock") and self._listens("web", self.web_port),
                "adminsrv to listen")
        if len(hosts) == len(DAEMONS):
            hosts["brokerd"].wait_for(lambda: self.api.request("GET", "/healthz").status == 200,
                                      "adminsrv to reach brokerd")

    def _listens(self, section: str, port: int) -> bool:
        """True also where the test has moved the listener or turned it off."""
        return f"{self.host}:{port}" not in self.config[section].values() or is_listening(port)

    def pid(self, name: str = "brokerd") -> Optional[int]:
        """Also of a daemon under the launcher; None while it is down."""
        if name in self.processes:
            return self.processes[name].pid
        return self.processes[LAUNCHER].children().get(name) if LAUNCHER in self.processes else None

    def stop(self, *names: str) -> None:
        """SIGTERM; insists on exit status 0."""
        stopping = [self.processes.pop(name) for name in names or reversed(list(self.processes))]
        statuses = [process.stop() for process in stopping]
        for process, status in zip(stopping, statuses):
            log = process.log()
            assert status == 0, (f"{process.name} ended with status {status}:\n"
                                 f"{sanitizer_report(log) or log[-4000:]}")

    def kill(self, *names: str) -> None:
        """SIGKILL. The launcher brings a daemon of its own back: follow with wait_ready()."""
        for name in names or list(self.processes):
            if name in self.processes:
                status = self.processes.pop(name).kill()
                assert status == -signal.SIGKILL, f"{name} had already ended with status {status}"
            else:
                pid = self.pid(name)
                os.kill(pid, signal.SIGKILL)
                wait_until(lambda: self.pid(name) != pid, f"{name} to die")

    def restart(self, *names: str, kill: bool = False) -> None:
        names = names or tuple(self.processes)
        (self.kill if kill else self.stop)(*names)
        self.start(*names)

    def wait_exit(self, name: str) -> int:
        """For a program that should end by itself. Returns its exit status."""
        status = self.processes[name].wait()
        del self.processes[name]
        return status

    def ctl(self, *arguments: object, stdin: str = "") -> subprocess.CompletedProcess:
        """Runs elxmqttctl from the directory of config.json."""
        return subprocess.run([binary("elxmqttctl"), *map(str, arguments)], input=stdin, text=True,
                              capture_output=True, cwd=self.dir, timeout=TIMEOUT)

    def close(self) -> None:
        try:
            # brokerd is told while its clients are there, and is spared waiting for them to go.
            for process in self.processes.values():
                process.terminate()
            self.close_clients()
            self.stop()
            report = sanitizer_report(self.log())
            assert not report, report
        finally:
            super().close()

    # Logs, kept across restarts. Under the launcher, all is in its log.

    def log(self, name: str = "*") -> str:
        return "".join(path.read_text(errors="replace")
                       for path in sorted(self.dir.glob(f"{name}.log")))

    def wait_log(self, pattern: str, name: str = "*") -> re.Match:
        return wait_until(lambda: re.search(pattern, self.log(name)), f"{pattern!r} in the log")

    # REST. self.api goes through the ctl socket.

    def web(self, headers: Optional[Mapping[str, str]] = None) -> Rest:
        """On the web port, as nobody."""
        return Rest(lambda: http.client.HTTPConnection(self.host, self.web_port, TIMEOUT), headers)

    def token(self, read_only: bool = False, **fields: Any) -> Rest:
        """On the web port, with a new token."""
        made = self.api.post("tokens", {"name": unique("token"), "readOnly": read_only, **fields})
        return self.web({"Authorization": f"Bearer {made['token']}"})

    def login(self, username: str = "admin", password: str = ADMIN_PASSWORD) -> Rest:
        """On the web port, as the dashboard."""
        origin = {"Origin": self.url}
        reply = self.web(origin).request("POST", "login",
                                         {"username": username, "password": password})
        if reply.status // 100 != 2:
            raise RestError("POST login", reply)
        return self.web({**origin, "Cookie": reply.headers["Set-Cookie"].partition(";")[0]})

    def add_admin(self, role: str, username: Optional[str] = None) -> Rest:
        """On the web port, logged in as a new administrator whose password is ADMIN_PASSWORD."""
        username = username or unique(role)
        self.api.post("admins", {"username": username, "password": ADMIN_PASSWORD, "role": role})
        return self.login(username)

    def add_user(self, username: Optional[str] = None, acl: Iterable[Json] = ALLOW_ALL,
                 **fields: Any) -> User:
        """With a generated password, which costs no hashing time."""
        username = username or unique("user")
        made = self.api.post("users", {"username": username, "generatePassword": True,
                                       "acl": list(acl), **fields})
        return User(username, made["generatedPassword"])

    def set(self, **settings: Any) -> None:
        """Changes settings.broker."""
        self.api.patch("settings", {"broker": settings})

    def stats(self) -> Any:
        return self.api.get("stats")

    def events(self, **fields: Any) -> list[Any]:
        """The events so far whose fields have these values."""
        query = {name: fields[name] for name in ("clientId", "type") if name in fields}
        return [event for event in self.api.items("events", **query)
                if all(event.get(name) == value for name, value in fields.items())]

    def wait_event(self, **fields: Any) -> Any:
        try:
            return wait_until(lambda: self.events(**fields), f"an event with {fields}")[0]
        except TimeoutError as error:
            raise TimeoutError(f"{error}; the latest are {self.api.get('events')['items'][:10]}")
