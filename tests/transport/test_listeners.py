"""Addresses, and running out of descriptors."""

import os
import resource
import socket
from pathlib import Path

import pytest

from harness import TIMEOUT, Closed, wait_until


def test_a_bare_port_serves_ipv4_and_ipv6(make_broker):
    broker = make_broker(anonymous=True, start=False)
    broker.configure({"mqtt": {"tcp": f":{broker.port}"}})
    broker.start()
    for ip, shown in ("127.0.0.1", "127.0.0.1:"), ("::1", "[::1]:"):
        client = broker.connect(transport=socket.create_connection((ip, broker.port), TIMEOUT))
        assert broker.api.get(f"clients/{client.client_id}")["address"].startswith(shown)


def test_an_address_that_the_machine_lacks_is_waited_for(make_broker):
    broker = make_broker(anonymous=True, config={"mqtt": {"ws": "203.0.113.1:8080"}})
    assert "mqtt.ws" in broker.wait_event(type="system", reason="listener_waiting")["detail"]
    states = {listener["name"]: listener["state"] for listener in broker.stats()["listeners"]}
    assert (states["mqtt.tcp"], states["mqtt.ws"]) == ("listening", "waiting")
    broker.connect().ping()


def limit_descriptors(broker, count):
    _, hard = resource.prlimit(broker.pid(), resource.RLIMIT_NOFILE)
    resource.prlimit(broker.pid(), resource.RLIMIT_NOFILE, (count, hard))


def open_descriptors(broker):
    return len(os.listdir(f"/proc/{broker.pid()}/fd"))


def test_the_surplus_is_refused_while_the_rest_works(open_broker):
    limit_descriptors(open_broker, 100)
    clients = []
    with pytest.raises((Closed, BrokenPipeError)):
        for _ in range(100):
            clients.append(open_broker.connect())
    open_broker.wait_event(type="refused", reason="out_of_descriptors")

    open_broker.restart("adminsrv")  # needs one of the descriptors that are kept back
    clients[0].publish("kept", "stored", qos=1, retain=True)
    full = open_descriptors(open_broker)
    for client in clients[-5:]:
        client.disconnect()
    wait_until(lambda: open_descriptors(open_broker) <= full - 5, "the sockets to close")
    open_broker.connect().ping()


def sleeps(broker):
    """How often the event loop has waited. One that spins never does."""
    status = Path(f"/proc/{broker.pid()}/status").read_text()
    return int(status.split("\nvoluntary_ctxt_switches:")[1].split()[0])


def test_with_no_descriptor_at_all_the_loop_still_sleeps(open_broker):
    limit_descriptors(open_broker, 16)
    waiting = open_broker.open()
    open_broker.wait_log("out_of_descriptors")
    before = sleeps(open_broker)
    wait_until(lambda: sleeps(open_broker) >= before + 5, "the event loop to sleep")
    limit_descriptors(open_broker, 1024)
    assert waiting.connect().code == 0
