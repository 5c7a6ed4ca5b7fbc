"""elxmqttbroker.exe, alone in a folder."""

import json
import os
import re
import shutil
import signal
import socket
import subprocess

import pytest

from harness import DAEMONS, LAUNCHER, Process, wait_until
from wine import AWKWARD_NAME, BUILD, LOADER, windows_path

SYSTEM_DLLS = {"advapi32", "bcrypt", "crypt32", "iphlpapi", "kernel32", "msvcrt", "psapi",
               "secur32", "shell32", "shlwapi", "user32", "userenv", "version", "ws2_32"}
LIBRARIES = ["curl", "jansson", "json-c", "libarchive", "libcsv", "libjwt", "libmicrohttpd",
             "libuv1", "libxcrypt", "mariadb", "nng", "openssl", "pcre2", "postgresql-15",
             "sqlite3", "xxhash"]


@pytest.fixture
def exe(tmp_path):
    folder = tmp_path / AWKWARD_NAME
    folder.mkdir()
    return folder / os.path.basename(shutil.copy(BUILD / "bin/elxmqttbroker.exe", folder))


@pytest.fixture
def listeners(free_port):
    return [word for flag in ("-mqtt", "-mqtts", "-web")
            for word in (flag, f"127.0.0.1:{free_port()}")]


@pytest.fixture
def launch(exe, listeners, tmp_path):
    started = []

    def start():
        started.append(Process([LOADER, exe, *listeners], tmp_path / "output.log"))
        started[-1].wait_for(lambda: "is ready" in started[-1].log(), "the launcher")
        return started[-1]

    yield start
    for process in started:
        process.kill()


@pytest.mark.parametrize("name", ["elxmqttbroker.exe", "elxmqttctl.exe"])
def test_imports_only_system_dlls(name):
    headers = subprocess.check_output(["x86_64-w64-mingw32-objdump", "-p", BUILD / "bin" / name],
                                      text=True)
    imported = set(re.findall(r"dll name: (.*)\.dll", headers.lower()))
    assert "kernel32" in imported and imported <= SYSTEM_DLLS


def test_every_library_has_its_licence():
    text = (BUILD / "bin/LICENSES.txt").read_text(errors="replace")
    assert re.findall(r"^(\S+) \d\S*, from Debian$", text, re.M) == LIBRARIES


def test_version_and_help(wine, exe):
    assert re.match(r"elxmqttbroker \d+\.\d+\.\d+\nOpenSSL 3", wine.run(exe, "-version").stdout)
    assert "-service ACTION" in wine.run(exe, "-help").stdout
    assert list(exe.parent.iterdir()) == [exe]


def test_first_start_makes_its_files_beside_it_and_ctrl_c_stops_it(wine, exe, launch, listeners):
    launcher = launch()
    assert set(wine.processes(listeners[1])) == {LAUNCHER, *DAEMONS}
    assert "passwordHash" in json.loads((exe.parent / "config.json").read_text())["auth"]
    assert {"cert.pem", "key.pem", "broker.db", "admin.db"} <= set(os.listdir(exe.parent / "data"))
    status = wine.run(BUILD / "bin/elxmqttctl.exe", "status", "--config",
                      windows_path(exe.parent / "config.json"))
    assert "up for" in status.stdout, status.stderr

    os.kill(launcher.pid, signal.SIGINT)
    assert launcher.wait() == 0
    assert not wine.processes(listeners[1])


def test_the_daemons_end_with_a_killed_launcher(wine, launch, listeners):
    os.kill(launch().pid, signal.SIGKILL)
    wait_until(lambda: not wine.processes(listeners[1]), "the daemons to end")


def test_config_saved_by_notepad(exe, launch):
    config = {"dataDir": windows_path(exe.parent / "данные")}
    text = json.dumps(config, indent=2, ensure_ascii=False)
    (exe.parent / "config.json").write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert launch().stop() == 0
    assert (exe.parent / "данные/broker.db").exists()


@pytest.mark.parametrize("text, encoding, complaint", [
    ('{\n"dataDir": }', "utf-8", "line 2"),
    (r'{"dataDir": "D:\mqtt"}', "utf-8", "write a backslash as"),
    (r'{"dataDir": "D:\temp"}', "utf-8", "write a backslash as"),
    ('{"dataDir": "данные"}', "cp1251", "not UTF-8"),
    ("{}", "utf-16", "not UTF-8"),
])
def test_bad_config_names_the_file(wine, exe, text, encoding, complaint):
    (exe.parent / "config.json").write_text(text, encoding)
    result = wine.run(exe)
    assert result.returncode == 78
    assert AWKWARD_NAME in result.stderr and complaint in result.stderr


def test_taken_port(wine, exe, listeners):
    with socket.create_server(("127.0.0.1", int(listeners[1].partition(":")[2]))):
        result = wine.run(exe, *listeners)
    assert result.returncode == 78
    assert f"cannot listen on {listeners[1]}: address already in use" in result.stderr


def test_a_port_taken_on_loopback_is_not_free_for_all_addresses(wine, exe, listeners):
    port = int(listeners[1].partition(":")[2])
    with socket.create_server(("127.0.0.1", port)):
        result = wine.run(exe, *listeners, "-mqtt", f":{port}")
    assert result.returncode == 78
    assert f"cannot listen on :{port}: address already in use" in result.stderr


def test_machine_figures(broker):
    machine = wait_until(lambda: broker.stats()["machine"], "a sample")
    assert machine["cpu"]["cores"] == os.cpu_count()
    assert all(min(machine[part].values()) > 0 for part in ("memory", "disk"))
