"""What the clients sent and were told. Times are those of time.monotonic()."""

import math
from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

NEVER = math.inf


class Delivery(NamedTuple):
    source: str
    number: int
    qos: int
    at: float


@dataclass
class Audience:
    """Those who share one subscription: a single client, or the members of a shared group."""

    members: dict[str, list[Delivery]] = field(default_factory=lambda: defaultdict(list))
    whole: bool = True  # it was subscribed throughout, and not just for one connection


@dataclass
class Tenure:
    """One connection under a client id."""

    client_id: str
    node: int
    asked_at: float
    accepted_at: float = NEVER
    served_at: float = -NEVER  # when the last publish that it got an acknowledgement for was sent
    resumed: bool = False
    said_goodbye: bool = False


@dataclass
class Write:
    """Of a retained value. An empty one deletes."""

    value: bytes
    sent_at: float
    acknowledged_at: float = NEVER


@dataclass
class Reading:
    """All retained values, as a new subscriber got them."""

    node: int
    began_at: float
    ended_at: float = NEVER
    values: dict[str, bytes] = field(default_factory=dict)


@dataclass
class History:
    # For each source, when each of its numbered messages was acknowledged.
    streams: dict[str, list[float]] = field(default_factory=lambda: defaultdict(list))
    audiences: dict[str, Audience] = field(default_factory=lambda: defaultdict(Audience))
    # The connections of each persistent session, and of each client id that several contend for.
    sessions: dict[str, list[Tenure]] = field(default_factory=lambda: defaultdict(list))
    rivals: dict[str, list[Tenure]] = field(default_factory=lambda: defaultdict(list))
    # Connections with a will, whose client ids never return.
    mortals: list[Tenure] = field(default_factory=list)
    wills: dict[str, list[float]] = field(default_factory=lambda: defaultdict(list))
    writes: dict[str, list[Write]] = field(default_factory=lambda: defaultdict(list))
    readings: list[Reading] = field(default_factory=list)
    # When each node acknowledged a probe, and when QoS 0 from one node arrived at another.
    acknowledgements: dict[int, list[float]] = field(default_factory=lambda: defaultdict(list))
    crossings: dict[tuple[int, int], list[float]] = field(default_factory=lambda: defaultdict(list))
