"""A child process whose output goes to a log file."""

import os
import re
import signal
import subprocess
from pathlib import Path
from typing import Callable, Mapping, Optional, Sequence

from .wait import TIMEOUT, wait_until

_SANITIZER_REPORT = re.compile(r"^.*(?:(?:ERROR|WARNING): \w+Sanitizer|: runtime error: )", re.M)


def sanitizer_report(log: str) -> Optional[str]:
    found = _SANITIZER_REPORT.search(log)
    return log[found.start():][:8000] if found else None


def resident_bytes(pid: int) -> int:
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


def peak_bytes(pid: int) -> int:
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) * 1024


def cpu_seconds(pid: int) -> float:
    """User and system time of all threads."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


class Process:
    def __init__(self, command: Sequence[object], log_path: Path,
                 env: Optional[Mapping[str, str]] = None) -> None:
        self.name = Path(str(command[0])).name
        self.log_path = log_path
        with log_path.open("ab") as log:
            self._child = subprocess.Popen(
                [str(word) for word in command], stdin=subprocess.DEVNULL, stdout=log, stderr=log,
                cwd=log_path.parent, env={**os.environ, **(env or {})})
        self.pid = self._child.pid
        self._terminated = False

    @property
    def running(self) -> bool:
        return self._child.poll() is None

    def log(self) -> str:
        return self.log_path.read_text(errors="replace")

    def children(self) -> dict[str, int]:
        """Process ids by program name."""
        found = {}
        for listing in Path(f"/proc/{self.pid}/task").glob("*/children"):
            try:
                for pid in listing.read_text().split():
                    found[Path(f"/proc/{pid}/comm").read_text().strip()] = int(pid)
            except (FileNotFoundError, ProcessLookupError):
                continue  # it ended meanwhile
        return found

    def wait_for(self, ready: Callable[[], object], what: str) -> None:
        """Like wait_until, but gives up as soon as the process ends."""
        def ready_while_running() -> object:
            if not self.running:
                raise RuntimeError(f"{self.name} ended with status {self._child.returncode}:\n"
                                   f"{self.log()[-4000:]}")
            return ready()

        wait_until(ready_while_running, what)

    def wait(self, timeout: float = TIMEOUT) -> int:
        """Returns the exit status, negative for a signal."""
        return self._child.wait(timeout)

    def terminate(self) -> None:
        """SIGTERM, once."""
        if not self._terminated:
            self._terminated = True
            self._child.terminate()

    def stop(self) -> int:
        """SIGTERM, and SIGKILL if that is ignored. Returns the exit status."""
        self.terminate()
        try:
            return self.wait()
        except subprocess.TimeoutExpired:
            return self.kill()

    def kill(self) -> int:
        """SIGKILL, for its children too. Returns the exit status."""
        children = self.children().values() if self.running else ()
        self._child.kill()
        for pid in children:
            try:
                os.kill(pid, signal.SIGKILL)
            except ProcessLookupError:
                continue  # it went with its parent
        return self.wait()
