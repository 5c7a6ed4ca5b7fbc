"""adminsrv's durations under a clock that is wrong at the start, or is set while it runs."""

import sqlite3
import time
from contextlib import closing
from datetime import datetime

import pytest

from harness import wait_until
from harness.clock import DAY, FakeClock

YEAR = 365 * DAY


@pytest.fixture
def admin(make_broker):
    """Not yet started."""
    broker = make_broker(start=False, programs=["adminsrv"])
    broker.clock = FakeClock(broker)
    return broker


def seconds(text):
    return datetime.fromisoformat(text).timestamp()


def is_logged_in(caller):
    return caller.get("session")["authenticated"]


def query(broker, sql, *values):
    with closing(sqlite3.connect(broker.data_dir / "admin.db")) as db, db:
        return db.execute(sql, values).fetchall()


def history(broker, span="1h"):
    return broker.api.get("stats/history", range=span)["items"]


@pytest.mark.parametrize("behind", [3 * DAY, time.time() - 1000], ids=["days", "1970"])
def test_a_login_outlives_the_correction_and_the_restart_after_it(admin, behind):
    admin.clock.shift(-behind)
    admin.start()
    caller = admin.login()
    admin.clock.shift(0)
    assert is_logged_in(caller)
    admin.restart()
    assert is_logged_in(caller)

    admin.stop()
    admin.clock.shift(DAY + 60)
    admin.start()
    assert not is_logged_in(caller)


def test_a_clock_that_is_set_back_does_not_lengthen_a_login(admin):
    admin.clock.shift(YEAR)
    admin.start()
    caller = admin.login()
    admin.clock.shift(0)
    admin.restart()
    assert is_logged_in(caller)
    admin.stop()
    admin.clock.shift(DAY + 60)
    admin.start()
    assert not is_logged_in(caller)


def test_history_and_problems_move_with_a_corrected_clock(admin):
    def down_since():
        return next(seconds(item["since"]) for item in admin.stats()["attention"]
                    if item["kind"] == "broker_down")

    started = time.time()
    admin.clock.set(1000)
    admin.start()
    wait_until(lambda: history(admin), "a point")
    assert down_since() < DAY
    admin.clock.shift(0)
    wait_until(lambda: abs(down_since() - started) < 60, "the problem to be dated anew")
    assert abs(seconds(history(admin)[0]["time"]) - started) < 60
    assert query(admin, "SELECT time FROM history WHERE time < ?", DAY) == []


@pytest.mark.parametrize("shift", [-3 * DAY, YEAR], ids=["behind", "ahead"])
def test_history_outlives_a_start_with_a_wrong_clock(admin, shift):
    def is_shown():
        return any(point["clients"] == 42 for point in history(admin, "30d"))

    admin.start()
    admin.stop()
    query(admin, "INSERT INTO history (time, clients) VALUES (?, 42)", int(time.time()) - 7200)
    admin.clock.shift(shift)
    admin.start()
    wait_until(lambda: any(abs(seconds(point["time"]) - time.time() - shift) < 60
                           for point in history(admin)), "a point of this run")
    assert is_shown() == (shift < 0)
    admin.stop()
    admin.clock.shift(0)
    admin.start()
    assert is_shown()
