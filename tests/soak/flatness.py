"""Whether a figure stays flat over the second half of a run."""

import statistics
from dataclasses import dataclass
from typing import Sequence

Sample = tuple[float, float]  # seconds into the run, and the value

FEWEST_SAMPLES = 10


@dataclass(frozen=True)
class Band:
    """Where a figure mostly is: its first and its last decile."""

    low: float
    high: float

    @classmethod
    def of(cls, samples: Sequence[Sample], start_s: float, end_s: float) -> "Band":
        values = [value for time_s, value in samples if start_s <= time_s <= end_s]
        if len(values) < FEWEST_SAMPLES:
            raise ValueError(f"only {len(values)} samples from {start_s:.0f} s to {end_s:.0f} s")
        deciles = statistics.quantiles(values, n=10, method="inclusive")
        return cls(deciles[0], deciles[-1])


@dataclass(frozen=True)
class Trend:
    """The first third of the second half beside its last third.

    Queues and files swing by more than a leak adds, so like is compared with like: a leak lifts
    the troughs, and a swing that grows lifts the crests.
    """

    before: Band
    after: Band

    @classmethod
    def of(cls, samples: Sequence[Sample], duration_s: float) -> "Trend":
        sixth = duration_s / 6
        return cls(Band.of(samples, 3 * sixth, 4 * sixth), Band.of(samples, 5 * sixth, duration_s))

    def rise(self, troughs: bool) -> float:
        crests = self.after.high - self.before.high
        return max(crests, self.after.low - self.before.low) if troughs else crests
