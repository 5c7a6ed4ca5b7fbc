"""What is started for a `with` block."""

from typing import TypeVar

S = TypeVar("S", bound="Service")


class Service:
    """As a context manager, it starts on entry, and closes on exit or if the start fails."""

    def __enter__(self: S) -> S:
        try:
            self.start()
        except BaseException:
            self.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def start(self) -> None:
        raise NotImplementedError

    def close(self) -> None:
        raise NotImplementedError
