"""Holds a history against what the cluster promises."""

import itertools
from collections import defaultdict
from typing import Iterator, NamedTuple

from .history import NEVER, Audience, Delivery, History


class Violation(NamedTuple):
    kind: str
    at: float
    text: str


def _by_source(deliveries: list[Delivery]) -> dict[str, list[Delivery]]:
    found = defaultdict(list)
    for delivery in deliveries:
        found[delivery.source].append(delivery)
    return found


def _all_deliveries(audience: Audience) -> dict[str, list[Delivery]]:
    return _by_source(list(itertools.chain(*audience.members.values())))


def lost_messages(history: History) -> Iterator[Violation]:
    """An audience of one connection is owed what lies between the first and the last it got."""
    for name, audience in history.audiences.items():
        heard = _all_deliveries(audience)
        for source in history.streams if audience.whole else heard:
            acknowledged = history.streams[source]
            numbers = {delivery.number for delivery in heard[source]}
            owed = (range(len(acknowledged)) if audience.whole
                    else range(heard[source][0].number, min(max(numbers), len(acknowledged))))
            for number in owed:
                if acknowledged[number] != NEVER and number not in numbers:
                    yield Violation("lost", acknowledged[number],
                                    f"{name} never got message {number} of {source}")


def doubled_messages(history: History) -> Iterator[Violation]:
    """Only QoS 1 may repeat."""
    for name, audience in history.audiences.items():
        for source, deliveries in _all_deliveries(audience).items():
            seen = set()
            for _, number, qos, at in deliveries:
                if number in seen and qos != 1:
                    yield Violation("doubled", at,
                                    f"{name} got message {number} of {source} twice at QoS {qos}")
                if number >= len(history.streams[source]):
                    yield Violation("invented", at, f"{source} never sent {number} to {name}")
                seen.add(number)


def disordered_messages(history: History) -> Iterator[Violation]:
    """First copies count. At QoS 1 the first copy may have gone to another member of a group, or
    have come before the subscription."""
    for audience in history.audiences.values():
        for member, received in audience.members.items():
            for source, deliveries in _by_source(received).items():
                seen, highest = set(), -1
                for _, number, qos, at in deliveries:
                    excused = qos == 1 and (len(audience.members) > 1 or (
                        not audience.whole and number < deliveries[0].number))
                    if number < highest and number not in seen and not excused:
                        yield Violation("disordered", at,
                                        f"{member} got {number} of {source} after {highest}")
                    seen.add(number)
                    highest = max(highest, number)


def lost_sessions(history: History) -> Iterator[Violation]:
    for client_id, tenures in history.sessions.items():
        for tenure in [each for each in tenures if each.accepted_at != NEVER][1:]:
            if not tenure.resumed:
                yield Violation("lost", tenure.accepted_at,
                                f"node {tenure.node} did not have the session of {client_id}")


def double_owners(history: History) -> Iterator[Violation]:
    """Once two connections have their CONNACK, the older one is served no more. Where their
    CONNECTs crossed, either may be the older."""
    for client_id, tenures in history.rivals.items():
        accepted = sorted((each for each in tenures if each.accepted_at != NEVER),
                          key=lambda each: each.accepted_at)
        for index, old in enumerate(accepted):
            for new in itertools.takewhile(lambda each: each.accepted_at < old.served_at,
                                           accepted[index + 1:]):
                if new.asked_at > old.accepted_at or new.served_at > new.accepted_at:
                    yield Violation("two owners", old.served_at,
                                    f"node {old.node} served {client_id} after node {new.node} "
                                    "had accepted it")


def wrong_retained_values(history: History) -> Iterator[Violation]:
    """A reader gets the last value acknowledged before it subscribed, or a later one."""
    for reading in history.readings:
        for topic, writes in history.writes.items():
            allowed = [b""]
            for write in itertools.takewhile(lambda each: each.sent_at < reading.ended_at, writes):
                if write.acknowledged_at < reading.began_at:
                    allowed.clear()
                allowed.append(write.value)
            if (found := reading.values.get(topic, b"")) not in allowed:
                yield Violation("retained", reading.began_at,
                                f"node {reading.node} had {found!r} on {topic}, not {allowed}")


def lost_wills(history: History) -> Iterator[Violation]:
    """Nothing acknowledges a DISCONNECT, so after one the will may come or not."""
    for mortal in history.mortals:
        if mortal.accepted_at != NEVER and not (mortal.said_goodbye
                                                or history.wills.get(mortal.client_id)):
            yield Violation("lost", mortal.accepted_at,
                            f"the will of {mortal.client_id}, on node {mortal.node}, never came")


def wrong_wills(history: History) -> Iterator[Violation]:
    """Any other client with a will is one that returns at once whenever it is closed."""
    mortals = {mortal.client_id: mortal for mortal in history.mortals}
    for client_id, times in history.wills.items():
        if client_id not in mortals:
            yield Violation("will", times[0], f"{client_id} returned, but its will was published")
        elif times[0] < mortals[client_id].served_at:
            yield Violation("will", times[0], f"{client_id} was still served after its will")
        if len(times) > 1:
            yield Violation("doubled", times[1], f"the will of {client_id} came twice")


def outstanding(history: History) -> list[Violation]:
    """Those that may yet be mended by waiting."""
    return [*lost_messages(history), *lost_wills(history)]


def violations(history: History) -> list[Violation]:
    checks = (outstanding, doubled_messages, disordered_messages, lost_sessions, double_owners,
              wrong_retained_values, wrong_wills)
    return sorted((each for check in checks for each in check(history)), key=lambda each: each.at)
