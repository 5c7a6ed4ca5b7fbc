"""Waiting for conditions."""

import time
from typing import Callable, Optional, TypeVar

T = TypeVar("T")

# Only a failing test waits this long, so it can be generous to a loaded machine.
TIMEOUT = 30.0


def wait_until(condition: Callable[[], Optional[T]], what: str = "the condition",
               timeout: float = TIMEOUT) -> T:
    """Returns the first true result of condition()."""
    deadline = time.monotonic() + timeout
    pause = 0.005
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout:g} s for {what}")
        time.sleep(pause)
        pause = min(pause * 1.3, 0.1)
    return result
