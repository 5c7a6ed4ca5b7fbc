"""Plays the packet cases."""

import pytest

from harness import V5, Type, packets
from packet_cases import CASES, assemble


def send(client, source):
    client.send(assemble(source, client.version))


def expect(client, source):
    assert client.receive() == packets.decode(client.version, assemble(source, client.version))


def refused(client, source):
    codes = list(bytes.fromhex(source))
    for code in codes[-1:] if client.version == V5 else codes[:-1]:
        assert client.expect(Type.CONNACK).code == code
    assert client.expect_closed() is None


def closed(client, source):
    assert client.expect_closed() == (int(source, 16) if source and client.version == V5 else None)


def accepted(client, _):
    assert client.expect(Type.CONNACK).code == 0


STEPS = {step.__name__: step for step in (send, expect, accepted, refused, closed)}


@pytest.mark.parametrize("case", CASES, ids=str)
def test_case(shared_broker, case):
    bystander, client = shared_broker.connect(), shared_broker.open(case.version)
    if case.connected:
        client.connect()
    for verb, source in case.steps:
        STEPS[verb](client, source)
    if verb not in ("refused", "closed"):
        client.expect_nothing()
    bystander.expect_nothing()
