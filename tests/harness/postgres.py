"""Debian's PostgreSQL, in a temporary directory."""

import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

from .certificate import shared_certificate
from .ports import Ports
from .process import Process
from .wait import TIMEOUT, wait_until

_ACCESS = "local all all trust\nhost all all 127.0.0.1/32 scram-sha-256\n"
_SMALL = ["shared_buffers=1MB", "max_connections=40", "fsync=off", "autovacuum=off",
          "dynamic_shared_memory_type=mmap"]


def _command(program: str) -> list[str]:
    """The server refuses to run as root."""
    path = max(Path("/usr/lib/postgresql").glob(f"*/bin/{program}"))
    unprivileged = ["setpriv", "--reuid=postgres", "--regid=postgres", "--clear-groups"]
    return [*(unprivileged if os.getuid() == 0 else []), str(path)]


class Postgres:
    """Has the database mqtt, which belongs to the user mqtt with the password mqttpass."""

    def __init__(self) -> None:
        self.dir = Path(tempfile.mkdtemp(prefix="elx"))
        self.cert_path, self._key_path = shared_certificate().write(self.dir)
        self._key_path.chmod(0o600)
        if os.getuid() == 0:
            for path in (self.dir, self.cert_path, self._key_path):
                shutil.chown(path, "postgres")
        self._ports = Ports()
        self.port = self._ports.take()

    def __enter__(self) -> "Postgres":
        subprocess.run([*_command("initdb"), "--no-sync", "--username=admin", "--encoding=UTF8",
                        "--no-locale", "data"], cwd=self.dir, check=True, capture_output=True)
        (self.dir / "data/pg_hba.conf").write_text(_ACCESS)
        self.start()
        self.run("CREATE USER mqtt PASSWORD 'mqttpass'; CREATE DATABASE mqtt OWNER mqtt",
                 user="admin", database="postgres")
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        self._ports.release()
        shutil.rmtree(self.dir)

    def start(self) -> None:
        settings = [*_SMALL, f"port={self.port}", "listen_addresses=127.0.0.1",
                    f"unix_socket_directories={self.dir}", "ssl=on",
                    f"ssl_cert_file={self.cert_path}", f"ssl_key_file={self._key_path}"]
        self._process = Process([*_command("postgres"), "-D", "data",
                                 *(f"--{setting}" for setting in settings)],
                                self.dir / "server.log")
        self._process.wait_for(
            lambda: self._client("SELECT 1", "admin", "postgres").returncode == 0,
            "PostgreSQL to answer")

    def stop(self) -> None:
        """Without waiting for its clients to leave."""
        if self._process.running:
            os.kill(self._process.pid, signal.SIGINT)
        wait_until(lambda: not self._process.running, "PostgreSQL to stop")

    def dsn(self, parameters: str = "") -> str:
        return f"postgres://mqtt:mqttpass@127.0.0.1:{self.port}/mqtt{parameters}"

    def run(self, sql: str, user: str = "mqtt", database: str = "mqtt") -> str:
        """Returns the rows as text, with | between columns. admin is the superuser."""
        done = self._client(sql, user, database)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def _client(self, sql: str, user: str, database: str) -> subprocess.CompletedProcess:
        return subprocess.run(
            [_command("psql")[-1], "--no-psqlrc", "--quiet", "--tuples-only", "--no-align",
             "--set=ON_ERROR_STOP=1", f"--host={self.dir}", f"--port={self.port}",
             f"--username={user}", database],
            input=sql, text=True, capture_output=True, timeout=TIMEOUT)
