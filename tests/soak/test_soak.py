"""The soak passes on the product, and fails on a broker that forgets or leaks."""

import sqlite3
from contextlib import closing

import pytest

from soak.course import Course, empty
from soak.crew import Fault
from soak.databases import fill_event_log
from soak.killer import Killer
from soak.plan import Plan
from soak.site import Site, fill_bridged_ids


def test_a_short_run_does_everything_and_loses_nothing():
    outcome = Course(Plan(duration_s=4, pace=2, cluster=False)).run()
    steady, crashing = outcome.counts["steady"], outcome.counts["crashing"]
    assert crashing.keys() - steady.keys() == {"kills of brokerd", "kills of adminsrv",
                                               "kills of both"}
    assert all(steady.values()) and all(crashing.values())
    assert all(gauge.samples[-1][1] > 0 for gauge in outcome.gauges)


def test_a_broker_that_forgets_at_a_kill_fails_the_run(monkeypatch):
    def kill_and_forget(killer):
        with killer.site.outage("brokerd"):
            killer.site.kill("brokerd")
            for path in killer.site.data_dir.glob("broker.db*"):
                path.unlink()

    monkeypatch.setattr(Killer, "step", kill_and_forget)
    with pytest.raises(Fault, match="lost|twice"):
        Course(Plan(duration_s=4, cluster=False)).run()


def test_a_row_that_nothing_erases_fails_the_run():
    with Site("site", Plan()) as site:
        site.stop("brokerd")
        with closing(sqlite3.connect(site.data_dir / "broker.db")) as db, db:
            db.executescript("CREATE TABLE leaked (id); INSERT INTO leaked VALUES (1)")
        site.start("brokerd")
        with pytest.raises(Fault, match="'leaked': 1"):
            empty(site)


def test_the_event_log_is_filled_with_copies(open_broker):
    open_broker.connect("original")
    open_broker.wait_event(type="connected")
    open_broker.stop("adminsrv")
    fill_event_log(open_broker.data_dir / "admin.db", per_type=30)
    open_broker.start("adminsrv")
    names = [event["clientId"] for event in open_broker.events(type="connected")]
    assert len(set(names)) == 30 and {len(name) for name in names} == {len("original")}


def test_each_message_of_the_fill_leaves_an_id(open_broker):
    fill_bridged_ids(open_broker, 30)
    reader = open_broker.connect()
    reader.subscribe("#", 1)
    fill_bridged_ids(open_broker, 32)
    assert [message.topic for message in reader.drain()] == ["bridged/30", "bridged/31"]
