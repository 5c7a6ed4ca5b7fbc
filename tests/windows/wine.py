"""A private Wine installation, and what the tests need to see of it from outside."""

import ctypes
import hashlib
import os
import shlex
import shutil
import ssl
import struct
import subprocess
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryFile
from typing import Iterator

from harness import DAEMONS, LAUNCHER, ROOT, TIMEOUT

BUILD = ROOT / "build-windows"
# The loader itself, not Debian's wrapper, so that a child's process id is the program's.
LOADER = "/usr/lib/wine/wine64"
SERVER = "/usr/lib/wine/wineserver"
AWKWARD_NAME = "ELX ブローカー"
ROOTS_KEY = r"HKLM\Software\Microsoft\SystemCertificates\Root\Certificates"
HASH_PROPERTY, CERTIFICATE_PROPERTY = 3, 32
ADDR_NO_RANDOMIZE = 0x40000


class Wine:
    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self.drive_c = directory / "prefix/drive_c"
        self.env = {"WINEPREFIX": str(directory / "prefix"), "WINEDEBUG": "-all",
                    "WINEDLLOVERRIDES": "mscoree,mshtml,winemenubuilder.exe=", "LC_ALL": "C.UTF-8"}

    def boot(self) -> None:
        """The server stays until shut_down(), so that a service outlives its start command."""
        self.drive_c.parent.mkdir(parents=True)
        # Linux now and then puts the loader's heap on 0x7ffe0000, which Wine needs for itself, and
        # the program ends at once with status 1. Every child of this process inherits the remedy.
        assert ctypes.CDLL(None).personality(ADDR_NO_RANDOMIZE) != -1
        # Any first program sets Wine up, but the service manager of that run has no PATH.
        anything = [LOADER, "cmd", "/c", "exit"]
        for command in (anything, [SERVER, "--wait"], [SERVER, "--persistent"], anything):
            subprocess.run(command, env={**os.environ, **self.env}, check=True,
                           stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL,
                           timeout=10 * TIMEOUT)

    def shut_down(self) -> None:
        """Ends the processes of this installation, and no others."""
        for flag in ("--kill", "--wait"):
            subprocess.run([SERVER, flag], env={**os.environ, **self.env}, timeout=TIMEOUT)

    def run(self, *command: object) -> subprocess.CompletedProcess:
        """Output goes to files, since a helper that Wine starts would hold a pipe open."""
        with TemporaryFile() as out, TemporaryFile() as err:
            done = subprocess.run([LOADER, *map(str, command)], env={**os.environ, **self.env},
                                  stdin=subprocess.DEVNULL, stdout=out, stderr=err,
                                  timeout=4 * TIMEOUT)
            out.seek(0)
            err.seek(0)
            done.stdout, done.stderr = (file.read().decode(errors="replace") for file in (out, err))
        return done

    @contextmanager
    def trusting(self, pem: str) -> Iterator[None]:
        """Has the certificate among Windows' trusted roots meanwhile."""
        der = ssl.PEM_cert_to_DER_cert(pem)
        thumbprint = hashlib.sha1(der).digest()
        key = rf"{ROOTS_KEY}\{thumbprint.hex().upper()}"
        blob = b"".join(struct.pack("<III", number, 1, len(value)) + value for number, value
                        in [(HASH_PROPERTY, thumbprint), (CERTIFICATE_PROPERTY, der)])
        self.run("reg", "add", key, "/v", "Blob", "/t", "REG_BINARY", "/d", blob.hex(),
                 "/f").check_returncode()
        try:
            yield
        finally:
            self.run("reg", "delete", key, "/f").check_returncode()

    def processes(self, argument: str) -> dict[str, int]:
        """Our programs that have this in their command line, by name. Wine's have no parent."""
        found = {}
        for process in Path("/proc").glob("[0-9]*"):
            try:
                words = (process / "cmdline").read_text(errors="replace").split("\0")
                name = words[0].replace("\\", "/").rpartition("/")[2].removesuffix(".exe")
                if (name in (LAUNCHER, *DAEMONS) and any(argument in word for word in words[1:])
                        and self.env["WINEPREFIX"].encode() in (process / "environ").read_bytes()):
                    found[name] = int(process.name)
            except (FileNotFoundError, ProcessLookupError):
                continue  # it ended meanwhile
        return found

    def install_commands(self) -> Path:
        """A directory for ELX_BIN. Under a daemon's name, the exe is that daemon."""
        directory = self.directory / AWKWARD_NAME
        directory.mkdir()
        for name in (LAUNCHER, *DAEMONS, "elxmqttctl"):
            exe = directory / f"{name}.exe"
            shutil.copy(BUILD / "bin" / f"{LAUNCHER if name in DAEMONS else name}.exe", exe)
            script = directory / name
            # Tests fill the disk by RLIMIT_FSIZE, whose signal no Windows program can ignore.
            script.write_text('#!/bin/sh\ntrap "" XFSZ\n'
                              f'exec {LOADER} {shlex.quote(str(exe))} "$@"\n')
            script.chmod(0o755)
        return directory


def windows_path(path: Path) -> str:
    return "Z:" + str(path).replace("/", "\\")
