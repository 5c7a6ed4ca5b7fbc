"""The -service commands."""

import hashlib
import os
import signal
import socket
import struct

import pytest

from harness import DAEMONS, LAUNCHER, binary, is_listening, wait_until
from wine import BUILD

MAX_LOG_SIZE = 10 << 20


@pytest.fixture
def service(wine):
    return lambda *words: wine.run(binary("elxmqttbroker.exe"), "-service", *words)


@pytest.fixture
def installed(home, service):
    result = service("install", "-config", rf"{home.windows_path}\config.json",
                     "-data", f"{home.windows_path}\\data\\")
    assert result.returncode == 0, result.stderr
    return home


def test_install_start_stop_uninstall(wine, installed, service):
    registration = installed.registration()
    assert rf'elxmqttbroker.exe" -service run -config "{installed.windows_path}' in registration
    assert r"NT SERVICE\ELXMQTTBroker" in registration
    assert "already installed" in service("install").stderr

    assert service("start").returncode == 0
    assert set(installed.processes()) == {LAUNCHER, *DAEMONS}
    installed.retain("through a stop")
    assert "up for" in wine.run(BUILD / "bin/elxmqttctl.exe", "status").stdout

    assert service("stop").returncode == 0
    wait_until(lambda: not installed.processes(), "all three to end")
    log = installed.log.read_text()
    assert "brokerd: stopped" in log and "adminsrv: stopped" in log and "ERROR" not in log

    assert service("start").returncode == 0
    assert installed.retained() == b"through a stop"
    assert service("uninstall").returncode == 0
    wait_until(lambda: not installed.processes() and not installed.registration(), "it to go")
    assert (installed.path / "data/broker.db").exists()


def test_starting_and_stopping_twice_is_no_error(installed, service):
    assert [service(action).returncode for action in ("stop", "start", "start")] == [0, 0, 0]


@pytest.mark.parametrize("victim, other", [DAEMONS, DAEMONS[::-1]])
def test_a_dead_child_is_restarted_alone(installed, service, victim, other):
    assert service("start").returncode == 0
    installed.retain("through a crash")
    before = installed.processes()
    os.kill(before[victim], signal.SIGKILL)
    wait_until(lambda: installed.processes().get(victim, before[victim]) != before[victim]
               and is_listening(installed.port), f"a new {victim}")
    assert installed.retained() == b"through a crash"
    assert installed.processes()[other] == before[other]
    assert f"restarting {victim}" in installed.log.read_text()


def test_a_taken_port_is_told_to_the_log_the_manager_and_the_caller(installed, service):
    with socket.create_server(("127.0.0.1", installed.port)):
        result = service("start")
    assert result.returncode == 1
    assert "address already in use" in result.stderr and "(status 78)" in result.stderr
    assert "address already in use" in installed.log.read_text()
    wait_until(lambda: not installed.processes(), "all three to end")


def test_a_config_broken_later_is_logged(installed, service):
    installed.config.write_text("{")
    assert service("start").returncode == 1
    assert "config.json" in installed.log.read_text()


def test_a_bad_config_is_not_installed(home, service):
    home.config.write_text('{"logLevel": "loud"}')
    result = service("install", "-config", rf"{home.windows_path}\config.json")
    assert result.returncode == 1 and "logLevel" in result.stderr
    assert not home.registration()


@pytest.mark.parametrize("name", [".", "config.json", "data"])
def test_what_another_user_has_prepared_is_not_installed(home, service, give_away, name):
    give_away(home.path / name)
    result = service("install", "-config", rf"{home.windows_path}\config.json")
    assert result.returncode == 1 and "belongs to another user" in result.stderr
    assert not home.registration()


def test_the_account_number_is_the_one_that_windows_derives():
    digest = hashlib.sha1("ELXMQTTBroker".upper().encode("utf-16-le")).digest()
    number = "S-1-5-80-" + "-".join(map(str, struct.unpack("<5I", digest)))
    assert number.encode() + b"\0" in (BUILD / "bin/elxmqttbroker.exe").read_bytes()


def test_a_full_log_is_set_aside(installed, service):
    installed.log.write_bytes(b"\n" * (MAX_LOG_SIZE - 10))
    assert service("start").returncode == 0
    wait_until(lambda: "is ready" in installed.log.read_text(), "the new log")
    assert installed.log.stat().st_size < 10_000
    assert installed.log.with_suffix(".log.1").stat().st_size == MAX_LOG_SIZE - 10


@pytest.mark.parametrize("words, complaint", [
    (["start"], "not installed"),
    (["restart"], "must be install, start, stop or uninstall"),
    ([], "must be install, start, stop or uninstall"),
    (["stop", "-web", ":9000"], "install only"),
    (["install", "-wbe", ":9000"], "unknown flag -wbe"),
])
def test_misuse(service, words, complaint):
    result = service(*words)
    assert result.returncode == 1 and complaint in result.stderr
