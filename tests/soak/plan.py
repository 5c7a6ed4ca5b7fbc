"""What a run is asked to do."""

import random
from dataclasses import dataclass
from typing import Iterable, Iterator, TypeVar

T = TypeVar("T")

# In a shorter run, caches and files are still filling during the second half.
SHORTEST_JUDGED_S = 1200
FILL_EVENT_LOG_AT_S = 60


@dataclass(frozen=True)
class Plan:
    duration_s: float = 1800
    seed: int = 1
    pace: float = 1
    cluster: bool = True

    @property
    def judges_flatness(self) -> bool:
        return self.duration_s >= SHORTEST_JUDGED_S

    @property
    def cycle_s(self) -> float:
        """The mean time between kills. Stalls and reconnections follow it."""
        return min(15, self.duration_s / 4)

    def dice(self, *owner: str) -> random.Random:
        return random.Random(f"{self.seed} {owner}")


def rounds(dice: random.Random, choices: Iterable[T]) -> Iterator[T]:
    """Shuffled rounds without end, so that even a short run meets every choice."""
    choices = list(choices)
    while True:
        yield from dice.sample(choices, len(choices))
