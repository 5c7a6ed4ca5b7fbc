"""One run of elxmqttbench."""

import json
import os
import subprocess
from typing import Any, Iterable, Optional

from harness import binary

Result = dict[str, Any]

_STATUS_UNSOUND = 1


class LoadFailed(Exception):
    """The load could not run, or messages were lost, doubled or out of order."""


class Load:
    """A load by name. Keywords are its options: qos=1 is --qos 1, and keep=True is --keep.

    transport picks one of the target's URLs: tcp, tls or ws. None leaves out an option that the
    target would set, so username=None, password=None logs in anonymously.
    """

    def __init__(self, name: str, transport: str = "tcp", **options: Any) -> None:
        self.name = name
        self.transport = transport
        self.options = options

    def with_defaults(self, **defaults: Any) -> "Load":
        return Load(self.name, self.transport, **{**defaults, **self.options})

    def command(self) -> list[str]:
        words = [str(binary("elxmqttbench")), self.name, "--json"]
        for name, value in self.options.items():
            flag = "--" + name.replace("_", "-")
            if value is True:
                words.append(flag)
            elif value is not None and value is not False:
                values = value if isinstance(value, list) else [value]
                words += [f"{flag}={each}" for each in values]
        return words


class Job:
    """A load under way, in the background."""

    def __init__(self, load: Load, cpus: Optional[Iterable[int]] = None) -> None:
        self._child = subprocess.Popen(load.command(), stdout=subprocess.PIPE,
                                       stderr=subprocess.PIPE, text=True)
        if cpus:
            os.sched_setaffinity(self._child.pid, cpus)

    @property
    def running(self) -> bool:
        return self._child.poll() is None

    def result(self) -> Result:
        """Waits for the end. The keys are those of elxmqttbench --json."""
        output, errors = self._child.communicate()
        if self._child.returncode == _STATUS_UNSOUND and output:
            raise LoadFailed("{lost} lost, {duplicated} doubled, {disordered} out of order".format(
                **json.loads(output)))
        if self._child.returncode:
            raise LoadFailed(errors.strip())
        return json.loads(output)

    def cancel(self) -> None:
        if self.running:
            self._child.kill()
            self._child.communicate()
