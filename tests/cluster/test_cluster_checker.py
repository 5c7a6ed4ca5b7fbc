"""The fault test's checker finds each thing that it looks for, and excuses what MQTT allows."""

import pytest

from faults.checker import violations
from faults.course import longest_gap
from faults.history import NEVER, Delivery, History, Reading, Tenure, Write


def kinds(history):
    return [violation.kind for violation in violations(history)]


@pytest.mark.parametrize("qos, shares, whole, found", [
    (2, [[0, 1, 2, 3]], True, []),
    (2, [[0, 1, 3]], True, []),
    (2, [[0, 2, 3]], True, ["lost"]),
    (1, [[0, 1, 2]], True, ["lost"]),
    (1, [[]], True, ["lost"] * 3),
    (1, [[0, 1, 0, 1, 3]], True, []),
    (2, [[0, 1, 1, 3]], True, ["doubled"]),
    (0, [[0, 1, 1, 3]], True, ["doubled"]),
    (1, [[1, 0, 3]], True, ["disordered"]),
    (2, [[0, 1, 3, 4]], True, ["invented"]),
    (2, [[0, 3], [1]], True, []),
    (2, [[0, 3], [0, 1]], True, ["doubled"]),
    (2, [[3, 0], [1]], True, ["disordered"]),
    (1, [[3, 0], [0, 1]], True, []),
    (1, [[0], [3]], True, ["lost"]),
    (2, [[1]], False, []),
    (2, [[0, 3]], False, ["lost"]),
    (1, [[1, 0, 1]], False, []),
    (1, [[0, 3, 1]], False, ["disordered"]),
])
def test_messages(qos, shares, whole, found):
    """Of four, number 2 was never acknowledged."""
    history = History(streams={"source": [1, 2, NEVER, 4]})
    history.audiences["audience"].whole = whole
    for member, numbers in enumerate(shares):
        history.audiences["audience"].members[str(member)] = [
            Delivery("source", number, qos, 5) for number in numbers]
    assert kinds(history) == found


@pytest.mark.parametrize("old, new, found", [
    ((0, 1, 2.5), (2, 3, 9), []),
    ((0, 1, 3.5), (2, 3, 9), ["two owners"]),
    ((0, 1, 3.5), (2, 3, -NEVER), ["two owners"]),
    ((0, 1, 9), (2, NEVER, -NEVER), []),
    ((0, 1, 9), (0, 3, -NEVER), []),
    ((0, 1, 9), (0, 3, 4), ["two owners"]),
])
def test_owners(old, new, found):
    """Each is when it asked, was accepted, and last sent what was acknowledged."""
    assert kinds(History(rivals={"id": [Tenure("id", 1, *old), Tenure("id", 2, *new)]})) == found


@pytest.mark.parametrize("resumed, found", [(True, []), (False, ["lost"])])
def test_sessions(resumed, found):
    tenures = [Tenure("id", 1, 0), Tenure("id", 1, 1, 2), Tenure("id", 2, 3, 4, resumed=resumed)]
    assert kinds(History(sessions={"id": tenures})) == found


@pytest.mark.parametrize("values, found", [
    ({"t": b"acknowledged"}, []), ({"t": b"unsure"}, []),
    ({"t": b"old"}, ["retained"]), ({}, ["retained"]), ({"t": b"later"}, ["retained"])])
def test_retained_values(values, found):
    writes = [Write(b"old", 0, 1), Write(b"acknowledged", 2, 3), Write(b"unsure", 4),
              Write(b"later", 7, 8)]
    assert kinds(History(writes={"t": writes}, readings=[Reading(1, 5, 6, values)])) == found


@pytest.mark.parametrize("mortal, times, found", [
    (Tenure("id", 1, 0, 1, 2), [3], []),
    (Tenure("id", 1, 0, 1, 2), [], ["lost"]),
    (Tenure("id", 1, 0, 1, 2), [3, 4], ["doubled"]),
    (Tenure("id", 1, 0, 1, 4), [3], ["will"]),
    (Tenure("id", 1, 0, 1, said_goodbye=True), [], []),
    (Tenure("id", 1, 0), [], []),
    (Tenure("another", 1, 0), [3], ["will"]),
])
def test_wills(mortal, times, found):
    assert kinds(History(mortals=[mortal], wills={"id": times} if times else {})) == found


def test_a_pause_may_reach_either_end_of_a_fault():
    assert [longest_gap(times, 10, 20) for times in ([1, 17, 19], [11, 12, 30], [])] == [7, 8, 10]
