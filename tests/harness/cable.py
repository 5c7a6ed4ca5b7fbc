"""A link that can be cut, slowed or stopped."""

import selectors
import socket
import threading
import time
from contextlib import contextmanager, suppress
from typing import Callable, Iterator, Optional

from .ports import HOST
from .wait import TIMEOUT, wait_until

Pair = tuple[socket.socket, ...]


class Cable:
    """A TCP relay to a port, on a thread. answer(opening) may return bytes to refuse a client with.

    It carries allowance bytes, or any number if that is None, and then holds the rest. While it is
    unplugged, it hangs up on every client. Each piece that it carries takes delay_s.
    """

    def __init__(self, port: int, to_port: int,
                 answer: Optional[Callable[[bytes], Optional[bytes]]] = None) -> None:
        self.port = port
        self.allowance, self.unplugged, self.delay_s = None, False, 0
        self._to_port, self._answer = to_port, answer
        self._listener = socket.create_server((HOST, port))
        self._pairs = []
        self._cutting = self._closing = False
        self._thread = threading.Thread(target=self._run)
        self._thread.start()

    def cut(self) -> None:
        """Ends the open connections, with whatever is on its way through them."""
        self._cutting = True
        wait_until(lambda: not self._cutting, "the cable to be cut")

    @contextmanager
    def outage(self) -> Iterator[None]:
        self.unplugged = True
        self.cut()
        yield
        self.unplugged = False

    def carry(self, count: int, timeout: float = TIMEOUT) -> None:
        """Lets count more bytes through, and returns once they have passed."""
        self.allowance = count
        wait_until(lambda: self.allowance == 0, f"{count} bytes to cross", timeout)

    def __enter__(self) -> "Cable":
        return self

    def __exit__(self, *_: object) -> None:
        self._closing = True
        self._thread.join()

    def _run(self) -> None:
        with self._listener, selectors.DefaultSelector() as self._selector:
            self._selector.register(self._listener, selectors.EVENT_READ)
            while not self._closing:
                if self._cutting:
                    self._drop(*self._pairs)
                    self._cutting = False
                if self.allowance == 0:
                    time.sleep(0.01)
                    continue
                for key, _ in self._selector.select(0.01)[:1]:
                    if key.data:
                        self._forward(key.fileobj, *key.data)
                    else:
                        self._accept()
            self._drop(*self._pairs)

    def _accept(self) -> None:
        near, _ = self._listener.accept()
        near.settimeout(TIMEOUT)
        try:
            refusal = b"" if self.unplugged else None
            if self._answer and not self.unplugged:
                refusal = self._answer(near.recv(4096, socket.MSG_PEEK))
            if refusal is None:
                self._join(near, socket.create_connection((HOST, self._to_port), TIMEOUT))
                return
            near.recv(4096)
            near.sendall(refusal)
        except OSError:
            pass  # either end may be down
        near.close()

    def _join(self, *pair: socket.socket) -> None:
        self._pairs.append(pair)
        for source, sink in pair, pair[::-1]:
            source.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self._selector.register(source, selectors.EVENT_READ, (sink, pair))

    def _forward(self, source: socket.socket, sink: socket.socket, pair: Pair) -> None:
        allowance = self.allowance
        if allowance == 0:
            return
        with suppress(OSError):
            if data := source.recv(min(allowance or 65536, 65536)):
                if self.delay_s:
                    time.sleep(self.delay_s)
                sink.sendall(data)
                if allowance:
                    self.allowance = allowance - len(data)
                return
        self._drop(pair)

    def _drop(self, *pairs: Pair) -> None:
        for pair in pairs:
            self._pairs.remove(pair)
            for end in pair:
                self._selector.unregister(end)
                end.close()
