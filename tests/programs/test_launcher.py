"""The launcher's care of its two daemons."""

import os
import select
import shutil
import signal
import socket

import pytest

from harness import DAEMONS, LAUNCHER, TIMEOUT, Process, binary, wait_until

CANNOT_START = 78
SERVER_SHUTTING_DOWN = 0x8B


@pytest.fixture
def launched(make_broker):
    return make_broker(anonymous=True, programs=[LAUNCHER])


def test_restarts_only_the_daemon_that_died(launched):
    client, brokerd = launched.connect(), launched.pid("brokerd")
    launched.kill("adminsrv")
    launched.wait_ready()
    client.ping()
    assert launched.pid("brokerd") == brokerd

    adminsrv = launched.pid("adminsrv")
    launched.kill("brokerd")
    launched.wait_ready()
    launched.connect().ping()
    assert launched.pid("adminsrv") == adminsrv
    assert "brokerd ended by signal 9" in launched.log()


@pytest.mark.parametrize("number, status", [
    (signal.SIGTERM, 0), (signal.SIGINT, 0), (signal.SIGKILL, -signal.SIGKILL)])
def test_daemons_stop_cleanly_however_the_launcher_ends(launched, number, status):
    client = launched.connect()
    daemons = [os.pidfd_open(launched.pid(name)) for name in DAEMONS]
    os.kill(launched.pid(LAUNCHER), number)
    assert launched.wait_exit(LAUNCHER) == status
    assert client.expect_closed() == SERVER_SHUTTING_DOWN
    for daemon in daemons:
        assert select.select([daemon], [], [], TIMEOUT if status else 0)[0]
        os.close(daemon)
    for name in DAEMONS:
        launched.wait_log(f"{name}: stopped")


def test_adminsrv_that_cannot_return_leaves_brokerd_serving(launched):
    client = launched.connect()
    launched.wait_log("is ready")
    launched.configure({"persistence": "half edited"})
    launched.kill("adminsrv")
    launched.wait_log("adminsrv cannot start; MQTT goes on")
    client.ping()


def test_hangup_costs_the_clients_nothing(launched):
    client = launched.connect()
    for name in (LAUNCHER, *DAEMONS):
        os.kill(launched.pid(name), signal.SIGHUP)
    wait_until(lambda: launched.log().count("SIGHUP ignored") == 3)
    client.ping()


@pytest.mark.parametrize("key, port", [
    ("mqtt.tcp", "port"), ("mqtt.tls", "tls_port"), ("web.addr", "web_port")])
def test_taken_port_ends_it_without_a_restart(make_broker, key, port):
    broker = make_broker(start=False)
    address = broker.host, getattr(broker, port)
    with socket.create_server(address):
        broker.spawn(LAUNCHER)
        assert broker.wait_exit(LAUNCHER) == CANNOT_START
    log = broker.log()
    assert log.count(f"{key}: cannot listen on {address[0]}:{address[1]}: address already in") == 1
    assert "restarting" not in log and "is ready" not in log


def test_damaged_users_file_ends_it_and_is_kept(make_broker):
    broker = make_broker(anonymous=True, start=False)
    users = broker.data_dir / "users.json"
    users.write_text('{"version": 1, "users": [')
    broker.spawn(LAUNCHER)
    assert broker.wait_exit(LAUNCHER) == CANNOT_START
    assert "users.json" in broker.log() and "restarting" not in broker.log()
    assert users.read_text() == '{"version": 1, "users": ['


def test_missing_daemon_is_named(make_broker):
    broker = make_broker(start=False)
    for name in (LAUNCHER, "brokerd"):
        shutil.copy(binary(name), broker.dir)
    assert Process([broker.dir / LAUNCHER], broker.dir / "launcher.log").wait() == CANNOT_START
    assert f"cannot run {broker.dir}/adminsrv: no such file" in broker.log()
