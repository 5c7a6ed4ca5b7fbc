"""Floods under a cap on memory, with default settings. Sanitizers cannot run under one."""

import itertools
import resource
from contextlib import suppress

import pytest

from harness import Closed, Refused, binary, peak_bytes
from pressure import KIB, MIB, subscribe_all

FULL = 0x97


def until_refused(client, messages, **options):
    while FULL not in client.publish_all(itertools.islice(messages, 5000), **options):
        pass


def retained(broker):
    client = broker.connect()
    # More than the cap, so they are paged out.
    assert set(client.publish_all(((f"large/{n}", bytes(64 * KIB)) for n in range(9000)),
                                  retain=True)) == {0}
    until_refused(client, ((f"small/{n}", bytes(400)) for n in itertools.count()), retain=True)
    until_refused(client, itertools.repeat(("$delayed/3600/t", bytes(400))))


def queued(broker):
    for number in range(200):
        client = broker.connect(persistent=True)
        client.subscribe(f"queue/{number}", 1)
        client.subscribe("noise", 0)
        if number % 2:
            client.disconnect()
    sender = broker.connect()
    for topic, size, count in (("queue/{}", 2 * KIB, 300_000), ("noise", 100 * KIB, 6000)):
        messages = ((topic.format(n % 200), bytes(size)) for n in range(count))
        assert set(sender.publish_all(messages)) == {0}


def subscriptions(broker):
    for number in itertools.count():
        client = broker.connect(persistent=True)
        if FULL in subscribe_all(client, (f"{number}/{n}/+/{'x' * 200}" for n in range(50_000))):
            return


def sessions(broker):
    with pytest.raises(Refused):
        for number in itertools.count():
            with suppress(Closed):
                broker.connect(f"{number}".ljust(900, "x"), persistent=True).close()


@pytest.mark.parametrize("kind", ["RLIMIT_AS", "RLIMIT_DATA"])
@pytest.mark.parametrize("cap", [256 * MIB, 512 * MIB], ids=["256", "512"])
def test_floods_end_in_refusals_and_the_next_start_succeeds(make_broker, request, tmp_path,
                                                            monkeypatch, kind, cap):
    flag = {"RLIMIT_AS": "-v", "RLIMIT_DATA": "-d"}[kind]
    for program in binary("brokerd").parent.iterdir():
        capped = f"ulimit {flag} {cap // KIB}\n" if program.name == "brokerd" else ""
        (tmp_path / program.name).write_text(f'#!/bin/sh\n{capped}exec "{program}" "$@"\n')
        (tmp_path / program.name).chmod(0o700)
    monkeypatch.setenv("ELX_BIN", str(tmp_path))
    broker = make_broker(anonymous=True)
    assert resource.prlimit(broker.pid(), getattr(resource, kind))[0] == cap
    assert 0 < broker.api.get("usage")["maxMemoryBytes"] < cap
    other = broker.add_user()

    for flood in (retained, queued, subscriptions, sessions):
        flood(broker)
    before, peak = broker.stats(), peak_bytes(broker.pid())
    request.node.user_properties.append(("figures", f"{peak // MIB:7} {'':16}"))
    assert not before["drops"].keys() & {"store_failing", "memory_full", "message_unreadable"}

    broker.restart("brokerd", kill=True)
    after = broker.stats()
    assert (after["retained"], after["delayed"]) == (before["retained"], before["delayed"])
    assert after["queued"]["messages"] >= 300_000
    client = broker.connect(user=other, persistent=True)
    assert client.subscribe("large/0", 1) == 1
    assert client.message().payload == bytes(64 * KIB)
