"""Durations on a machine whose wall clock is wrong and then corrected."""

import time

import pytest

from harness import Refused, wait_until
from harness.clock import DAY, FakeClock
from storage_tools import payloads, restored, retained


def leave_things_that_count_down(broker):
    reader = broker.connect("reader", persistent=True, session_expiry=DAY)
    reader.subscribe("t/#", 1)
    reader.disconnect()
    writer = broker.connect()
    writer.publish("t/queued", "queued", qos=1, retain=True, message_expiry=DAY)
    writer.publish("$delayed/3600/t/delayed", "delayed", qos=1)


def assert_all_still_count_down(broker):
    assert restored(broker) == "retained=1 sessions=1 subscriptions=1 delayed=1"
    (message,) = broker.connect("reader", persistent=True).drain()
    assert message.payload == b"queued"
    assert DAY - 600 < message.properties["message_expiry"] <= DAY


@pytest.mark.parametrize("kill", [False, True], ids=["stop", "kill"])
@pytest.mark.parametrize("wrong_by", [1000 - time.time(), -3 * DAY, 3 * DAY],
                         ids=["1970", "behind", "ahead"])
def test_durations_survive_a_correction_and_the_restart_after_it(make_broker, wrong_by, kill):
    broker = make_broker(anonymous=True, programs=["brokerd"], start=False)
    clock = FakeClock(broker)
    clock.shift(wrong_by)
    broker.start()
    leave_things_that_count_down(broker)
    clock.shift(0)
    assert retained(broker) == {"t/queued": b"queued"}
    broker.restart(kill=kill)
    assert_all_still_count_down(broker)


@pytest.mark.parametrize("wrong_by", [1000 - time.time(), 3 * DAY], ids=["1970", "ahead"])
def test_durations_survive_a_start_under_a_wrong_clock(make_broker, wrong_by):
    broker = make_broker(anonymous=True, programs=["brokerd"], start=False)
    clock = FakeClock(broker)
    broker.start()
    leave_things_that_count_down(broker)
    broker.stop()
    clock.shift(wrong_by)
    broker.start()
    assert_all_still_count_down(broker)


def test_a_short_delay_is_not_lengthened_by_a_clock_that_was_ahead(make_broker):
    broker = make_broker(anonymous=True, programs=["brokerd"], start=False)
    clock = FakeClock(broker)
    clock.shift(3 * DAY)
    broker.start()
    reader = broker.connect("reader", persistent=True)
    reader.subscribe("t", 1)
    reader.publish("$delayed/2/t", "due", qos=1)
    reader.disconnect()
    broker.stop()
    clock.shift(0)
    broker.start()
    assert payloads(broker.connect("reader", persistent=True).messages(1)) == ["due"]


def test_the_end_of_a_ban_follows_the_wall_clock(make_broker):
    broker = make_broker(anonymous=True, start=False)
    clock = FakeClock(broker)
    broker.start()
    until = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() + DAY))
    broker.api.post("bans", {"kind": "clientId", "value": "lamp", "until": until})
    with pytest.raises(Refused):
        broker.connect("lamp")
    clock.shift(2 * DAY)
    wait_until(lambda: broker.connect("lamp"), "the ban to end")
