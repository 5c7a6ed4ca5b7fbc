"""Debian's MariaDB, in a temporary directory."""

import getpass
import shutil
import subprocess
import tempfile
from pathlib import Path

from .certificate import shared_certificate
from .ports import Ports
from .process import Process
from .wait import TIMEOUT

SMALL = ["--innodb-buffer-pool-size=8M", "--innodb-log-file-size=4M",
         "--aria-pagecache-buffer-size=1M",
         "--key-buffer-size=1M", "--innodb-flush-method=nosync", "--innodb-use-native-aio=0"]


class MariaDb:
    """Has the database mqtt, which the user mqtt may read with the password mqttpass."""

    def __init__(self):
        self.dir = Path(tempfile.mkdtemp(prefix="elx"))
        self.socket = self.dir / "db.sock"
        self.cert_path, self._key_path = shared_certificate().write(self.dir)
        self._ports = Ports()
        self.port = self._ports.take()
        self._options = ["--no-defaults", f"--datadir={self.dir / 'data'}",
                         f"--user={getpass.getuser()}", *SMALL]
        self._process = None

    def __enter__(self):
        subprocess.run(["mariadb-install-db", *self._options, "--skip-test-db",
                        "--skip-name-resolve",
                        "--auth-root-authentication-method=normal"], check=True,
                       capture_output=True)
        self.start()
        self.run("CREATE DATABASE mqtt CHARACTER SET utf8mb4;"
                 "CREATE USER mqtt IDENTIFIED BY 'mqttpass'; GRANT SELECT ON mqtt.* TO mqtt",
                 "mysql")
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._ports.release()
        shutil.rmtree(self.dir)

    def start(self, tls=True):
        # Given none, a server from 11.4 on would make a certificate of its own.
        certificate = ([f"--ssl-cert={self.cert_path}", f"--ssl-key={self._key_path}"] if tls
                       else ["--skip-ssl"])
        self._process = Process(
            ["/usr/sbin/mariadbd", *self._options, *certificate, f"--socket={self.socket}",
             "--bind-address=127.0.0.1", f"--port={self.port}", "--skip-name-resolve"],
            self.dir / "server.log")
        self._process.wait_for(lambda: self._client("SELECT 1", "mysql").returncode == 0,
                               "MariaDB to answer")

    def stop(self):
        self._process.stop()

    @property
    def pid(self):
        return self._process.pid

    def dsn(self, parameters=""):
        return f"mqtt:mqttpass@tcp(127.0.0.1:{self.port})/mqtt{parameters}"

    def run(self, sql, database="mqtt"):
        """As root. Returns the rows as text."""
        done = self._client(sql, database)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def _client(self, sql, database):
        return subprocess.run(
            ["mariadb", "--no-defaults", "--skip-ssl", f"--socket={self.socket}", "--user=root",
             "--skip-column-names",
             "--default-character-set=utf8mb4", database],
            input=sql, text=True, capture_output=True, timeout=TIMEOUT)
