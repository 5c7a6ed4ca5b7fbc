"""Ways to make brokerd's disk stall or fill, and small helpers of the storage tests."""

import ctypes
import os
import re
import resource
import time
from contextlib import contextmanager
from pathlib import Path
from typing import Iterator

from harness import Broker, Packet, wait_until

MIB = 1 << 20

_PTRACE_DETACH, _PTRACE_SEIZE, _PTRACE_INTERRUPT = 17, 0x4206, 0x4207
_ANY_THREAD = 0x40000000


def payloads(messages: list[Packet]) -> list[str]:
    return [message.payload.decode() for message in messages]


def retained(broker: Broker, topic_filter: str = "#") -> dict[str, bytes]:
    with broker.connect() as reader:
        reader.subscribe(topic_filter)
        return {message.topic: message.payload for message in reader.drain()}


def restored(broker: Broker) -> str:
    """The counts that the latest start logged."""
    return re.findall(r"state restored (.*)", broker.log("brokerd"))[-1]


def stored_bytes(broker: Broker) -> int:
    return sum(path.stat().st_size for path in broker.data_dir.glob("broker.db*"))


def let_pass(seconds: float, since: float) -> None:
    """Until a deadline set at since, on time.time(), lies behind."""
    wait_until(lambda: time.time() > since + seconds, "the deadline")


@contextmanager
def file_size_limit(broker: Broker, size: int, daemon: str = "brokerd") -> Iterator[None]:
    pid = broker.pid(daemon)
    before = resource.prlimit(pid, resource.RLIMIT_FSIZE)
    resource.prlimit(pid, resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        if broker.pid(daemon) == pid:
            resource.prlimit(pid, resource.RLIMIT_FSIZE, before)


def start_without_room(broker: Broker) -> None:
    """No file can grow past 4 KiB, which holds the logs but not a page of a database."""
    for log in broker.dir.glob("*.log"):
        log.write_bytes(b"")
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (4096, before[1]))
    try:
        for name in broker.programs:
            broker.spawn(name)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
    broker.wait_ready()


def make_room(broker: Broker) -> None:
    for name in broker.programs:
        resource.prlimit(broker.pid(name), resource.RLIMIT_FSIZE,
                         resource.getrlimit(resource.RLIMIT_FSIZE))
    wait_until(lambda: not broker.stats()["store"]["failing"], "the store to recover")


def _ptrace(request: int, thread: int) -> None:
    libc = ctypes.CDLL(None, use_errno=True)
    if libc.ptrace(ctypes.c_long(request), ctypes.c_long(thread), None, None):
        raise OSError(ctypes.get_errno(), "ptrace")


def _writer_thread(broker: Broker) -> Path:
    """The thread that writes most, given something to write."""
    with broker.connect() as client:
        for payload in (bytes(MIB), b""):
            client.publish("ballast", payload, qos=1, retain=True)
    return max(Path(f"/proc/{broker.pid()}/task").iterdir(),
               key=lambda task: int(re.search(r"wchar: (\d+)", (task / "io").read_text())[1]))


@contextmanager
def stalled_disk(broker: Broker) -> Iterator[None]:
    """Holds the store's thread still, as a write that does not return would."""
    task = _writer_thread(broker)
    thread = int(task.name)

    def hold() -> bool:
        _ptrace(_PTRACE_SEIZE, thread)
        _ptrace(_PTRACE_INTERRUPT, thread)
        os.waitpid(thread, _ANY_THREAD)
        # Outside a system call it might hold a lock that the loop needs.
        if (task / "syscall").read_text().startswith("-1"):
            _ptrace(_PTRACE_DETACH, thread)
            return False
        return True

    wait_until(hold, "the store's thread to rest")
    try:
        yield
    finally:
        _ptrace(_PTRACE_DETACH, thread)
