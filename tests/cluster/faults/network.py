"""Network namespaces on one bridge, with no way out. They go when this process does."""

import ctypes
import os
import subprocess
from contextlib import contextmanager
from typing import Iterator

_CLONE_NEWNET = 0x40000000
_OWN = "/proc/thread-self/ns/net"
_NOBODYS_MAC = "02:00:00:00:00:00"
_libc = ctypes.CDLL(None, use_errno=True)


def _succeed(result: int) -> None:
    if result:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()), "a network namespace")


@contextmanager
def _excursion() -> Iterator[None]:
    with open(_OWN) as home:
        try:
            yield
        finally:
            _succeed(_libc.setns(home.fileno(), _CLONE_NEWNET))


class Namespace:
    def __init__(self) -> None:
        with _excursion():
            _succeed(_libc.unshare(_CLONE_NEWNET))
            self._file = open(_OWN)
        self.path = f"/proc/{os.getpid()}/fd/{self._file.fileno()}"
        self.ip("link set lo up")

    @contextmanager
    def entered(self) -> Iterator[None]:
        """The sockets and processes that this thread makes meanwhile stay in the namespace."""
        with _excursion():
            _succeed(_libc.setns(self._file.fileno(), _CLONE_NEWNET))
            yield

    def ip(self, *commands: str) -> None:
        with self.entered():
            subprocess.run(["ip", "-batch", "-"], input="\n".join(commands), text=True, check=True)


class Network:
    """Hosts are numbered from 1."""

    def __init__(self, count: int) -> None:
        self._switch = Namespace()
        self._switch.ip("link add name switch up type bridge")
        self.hosts = {number: Namespace() for number in range(1, count + 1)}
        self._cuts: set[tuple[int, int]] = set()
        for number, host in self.hosts.items():
            self._switch.ip(f"link add name port{number} up master switch type veth "
                            f"peer name eth0 netns {host.path}")
            host.ip(f"address add {self.address(number)}/24 dev eth0", "link set eth0 up")

    @staticmethod
    def address(number: int) -> str:
        return f"192.0.2.{number}"

    def cut(self, sender: int, receiver: int) -> None:
        """In one direction. Frames for a wrong MAC address vanish with no error to the sender."""
        self.hosts[sender].ip(
            f"neighbour replace {self.address(receiver)} lladdr {_NOBODYS_MAC} dev eth0")
        self._cuts.add((sender, receiver))

    def mend(self) -> None:
        while self._cuts:
            sender, receiver = self._cuts.pop()
            self.hosts[sender].ip(f"neighbour delete {self.address(receiver)} dev eth0")
