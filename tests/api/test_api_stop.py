"""Whoever follows the events learns that the connections of a stopped broker have ended."""

import pytest

from harness import DAEMONS, LAUNCHER


def ended(events):
    return sorted((event["clientId"], event["reason"]) for event in events
                  if event["type"] == "disconnected")


@pytest.mark.parametrize("programs", [DAEMONS, [LAUNCHER]], ids=["both at once", "launcher"])
def test_a_follower_sees_every_client_leave_before_its_stream_ends(make_broker, programs):
    broker = make_broker(anonymous=True, programs=programs)
    expected = [(f"device-{number:02}", "shutdown") for number in range(20)]
    for client_id, _ in expected:
        broker.connect(client_id)
    with broker.token().stream("events/stream") as stream:
        for process in broker.processes.values():
            process.terminate()
        assert ended(event for _, event in stream) == expected
    for name in programs:
        assert broker.wait_exit(name) == 0
    broker.start()
    assert ended(broker.events()) == expected


def test_stops_that_adminsrv_missed_are_caught_up_in_order(make_broker):
    broker = make_broker(anonymous=True, programs=["brokerd"])
    for client_id in ("first", "second"):
        broker.connect(client_id)
        broker.restart()
    broker.connect("third")
    broker.start("adminsrv")
    broker.wait_event(clientId="third")
    assert [(event["clientId"], event["type"]) for event in reversed(broker.events())
            if event["clientId"]] == [
        ("first", "connected"), ("first", "disconnected"), ("second", "connected"),
        ("second", "disconnected"), ("third", "connected")]
    assert not broker.events(reason="events_lost")


def test_connections_that_a_crash_ended_are_reported_at_the_next_start(open_broker):
    open_broker.connect("stays")
    open_broker.connect("leaves").disconnect()
    open_broker.wait_event(clientId="leaves", type="disconnected")
    open_broker.restart("brokerd", kill=True)
    open_broker.wait_event(reason="broker_restarted")
    assert ended(open_broker.events()) == [("leaves", "client_disconnected"),
                                           ("stays", "broker_restarted")]
