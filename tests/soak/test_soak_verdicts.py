"""Each of the soak's verdicts can go either way. No broker runs here."""

import random
from types import SimpleNamespace

import pytest

from harness import V5, Closed, Packet, Refused, Type, packets
from soak import crew
from soak.__main__ import judge
from soak.course import Outcome
from soak.gauges import Gauge
from soak.ledger import Ledger
from soak.plan import Plan
from soak.role import Role
from soak.site import Site
from soak.streams import CarelessReader, LedgerReader, Reader


@pytest.fixture
def site(monkeypatch):
    made = Site("site", Plan())
    monkeypatch.setattr(made, "start", lambda *daemons: None)
    yield made
    made.close()


def hear(reader, numbers):
    for number in numbers:
        packet_id = reader.next_id()
        reader.feed(packets.publish(V5, "a/source", str(number), qos=reader.qos,
                                    packet_id=packet_id))


@pytest.mark.parametrize("kind, qos, good, bad", [
    (Reader, 1, [0, 1, 0, 1, 2], 4),  # lost
    (Reader, 2, [0], 2),  # overtaken
    (Reader, 2, [0, 1], 1),  # repeated
    (CarelessReader, 0, [0, 5], 3),
    (CarelessReader, 0, [0, 5], 5),
    (LedgerReader, 2, [1, 0], 1),
    (LedgerReader, 1, [1, 0, 1], None),
])
def test_a_reader_takes_what_its_qos_allows_and_no_more(site, kind, qos, good, bad):
    reader = kind(site, "reader", V5, qos, "a/+", "here")
    for number in range(2):
        site.ledger.allow(("source", number))
    hear(reader, good)
    assert site.counts["delivered here"] == len(good)
    if bad is not None:
        with pytest.raises(AssertionError, match=str(bad)):
            hear(reader, [bad])


def test_a_reader_misses_the_last_messages(site):
    reader = Reader(site, "reader", V5, 1, "a/+", "here", [SimpleNamespace(name="source", sent=3)])
    hear(reader, [0])
    assert reader.missing() == {"source": 2}
    hear(reader, [1, 2])
    assert not reader.missing()


def test_the_ledger_owes_only_what_was_promised_and_has_not_come():
    ledger = Ledger()
    unsure, early, lost, withdrawn = keys = [("source", number) for number in range(4)]
    for key in keys:
        ledger.allow(key)
    ledger.deliver(early, 2)
    ledger.owe(early)
    ledger.owe(lost)
    ledger.forbid(withdrawn)
    assert (ledger.owed(), ledger.owed(longer_than_s=3600)) == ([lost], [])
    ledger.deliver(unsure, 2)
    with pytest.raises(AssertionError, match="though withdrawn"):
        ledger.deliver(withdrawn, 2)
    with pytest.raises(AssertionError, match="but has arrived"):
        ledger.forbid(early)


class Idler(Role):
    def step(self):
        pass


def test_a_run_does_not_end_with_a_message_owed(site, monkeypatch):
    wait_until = crew.wait_until
    monkeypatch.setattr(crew, "wait_until", lambda condition: wait_until(condition, timeout=0.1))
    site.ledger.allow(("source", 7))
    site.ledger.owe(("source", 7))
    with crew.Crew([Idler(site, "idler")]) as running:
        with pytest.raises(crew.Fault, match="never arrived"):
            running.finish()


@pytest.mark.parametrize("killed, error, excused", [
    (["brokerd"], Closed(), True),
    ([], Closed(), False),
    (["adminsrv"], Closed(), False),
    (["brokerd"], TimeoutError(), False),
    (["brokerd"], Refused(Packet(Type.CONNACK, code=0x88)), False),
    (["brokerd"], AssertionError(), False),
])
def test_a_kill_excuses_only_the_connections_that_it_cuts(site, killed, error, excused):
    def step():
        with site.outage(*killed):
            pass
        raise error

    role = Role(site, "role")
    role.rely_on("brokerd")
    if excused:
        role.attempt(step)
        role.rely_on("brokerd")
        killed.clear()
    with pytest.raises(type(error)):
        role.attempt(step)


def swing(second):
    return 50 + second % 40 + random.Random(second).random()


def verdict(curve, duration_s=1800, troughs=True):
    samples = [(second, curve(second)) for second in range(duration_s)]
    gauge = Gauge("memory", None, 2, samples, troughs)
    return judge(Plan(), Outcome({}, [gauge]))


@pytest.mark.parametrize("curve, status", [
    (swing, 0),
    (lambda second: swing(second) + min(second, 900), 0),
    (lambda second: swing(second) + 1000 * (second == 1700), 0),
    (lambda second: swing(second) + second / 200, 1),
    (lambda second: swing(second) + 5 * (second > 1400), 1),
    (lambda second: second % 2 * second, 1),
    (lambda second: 5000 if second % 2 else second, 1),
], ids=["swinging", "warming up", "one spike", "a leak under the swing", "a step",
        "growing crests", "rising troughs"])
def test_growth_in_the_second_half_fails_the_run(capsys, curve, status):
    assert verdict(curve) == status
    assert ("Not flat: memory" in capsys.readouterr().out) == bool(status)


def test_crests_alone_show_a_leak():
    assert verdict(lambda second: swing(second) + second / 200, troughs=False) == 1
    assert verdict(lambda second: 5000 if second % 2 else second, troughs=False) == 0


def test_no_samples_are_no_proof():
    with pytest.raises(ValueError, match="samples"):
        verdict(swing, duration_s=1300)
