"""How many I/O threads a test's brokers get, whatever cores the machine has."""

import os
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path
from typing import Callable, ContextManager, Iterator, TypeVar

T = TypeVar("T")

_LISTED = Path(__file__).with_name("io_threads.txt").read_text().splitlines()
THREADED_FILES = frozenset(line for line in _LISTED if line and not line.startswith("#"))


def io_threads() -> int:
    """$ELX_IO_THREADS if that is set; else 3 in the files of io_threads.txt, and 0 elsewhere."""
    if forced := os.environ.get("ELX_IO_THREADS"):
        return int(forced)
    file = os.environ.get("PYTEST_CURRENT_TEST", "").partition("::")[0]
    return 3 if Path(file).name in THREADED_FILES else 0


@contextmanager
def one_per_thread_count(make: Callable[[], ContextManager[T]]) -> Iterator[Callable[[], T]]:
    """For a broker that files share: gives the one that suits the running test."""
    with ExitStack() as stack:
        started = cache(lambda _: stack.enter_context(make()))
        yield lambda: started(io_threads())
