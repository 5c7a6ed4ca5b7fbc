"""elxmqttbroker-setup.exe, in its silent mode."""

import os
import signal

import pytest

from harness import DAEMONS, LAUNCHER, Process, wait_until
from wine import BUILD, LOADER

UNINSTALL_KEY = r"HKLM\Software\Microsoft\Windows\CurrentVersion\Uninstall\ELXMQTTBroker"


class Setup:
    def __init__(self, wine):
        self.wine = wine
        self.programs = wine.drive_c / "Program Files/ELX MQTT Broker"

    def install(self, *flags):
        return self.wine.run(BUILD / "bin/elxmqttbroker-setup.exe", "/S", *flags).returncode

    def is_listed(self):
        return self.wine.run("reg", "query", UNINSTALL_KEY).returncode == 0

    def uninstall(self):
        """The uninstaller leaves the work to a copy of itself, and returns at once."""
        self.wine.run(self.programs / "uninstall.exe", "/S")
        wait_until(lambda: not self.programs.exists() and not self.is_listed(), "the uninstaller")


@pytest.fixture
def installer(wine, home):
    made = Setup(wine)
    yield made
    if made.programs.exists():
        made.uninstall()


def test_install_upgrade_uninstall(installer, home):
    assert installer.install() == 0
    assert sorted(os.listdir(installer.programs)) == [
        "LICENSES.txt", "elxmqttbroker.exe", "elxmqttctl.exe", "uninstall.exe"]
    assert installer.is_listed()
    before = home.processes()
    assert set(before) == {LAUNCHER, *DAEMONS}
    home.retain("through an upgrade")
    config = home.config.read_text()

    (installer.programs / "elxmqttctl.exe").write_text("an older version")
    assert installer.install() == 0
    for name in ("elxmqttbroker.exe", "elxmqttctl.exe"):
        assert (installer.programs / name).read_bytes() == (BUILD / "bin" / name).read_bytes()
    assert not set(home.processes().values()) & set(before.values())
    assert home.retained() == b"through an upgrade"

    installer.uninstall()
    assert not home.processes() and not home.registration()
    assert home.config.read_text() == config and (home.path / "data/broker.db").exists()


def test_an_upgrade_remembers_that_no_service_was_wanted(installer, home):
    assert installer.install("/NOSERVICE", "/NOFIREWALL") == 0
    assert installer.install() == 0
    assert installer.is_listed() and not home.registration()


def test_a_second_try_installs_the_service_that_the_first_could_not(installer, home):
    config = home.config.read_text()
    home.config.write_text("{")
    assert installer.install() == 2
    home.config.write_text(config)
    assert installer.install() == 0
    assert set(home.processes()) == {LAUNCHER, *DAEMONS}


def test_another_administrator_can_upgrade(installer, home, give_away):
    assert installer.install() == 0
    give_away(home.config)
    assert installer.install() == 0
    assert set(home.processes()) == {LAUNCHER, *DAEMONS}


def test_an_upgrade_does_not_move(installer, home, wine):
    assert installer.install("/NOSERVICE") == 0
    assert installer.install(r"/D=C:\elsewhere") == 2
    assert not (wine.drive_c / "elsewhere").exists()


def test_an_upgrade_that_meets_a_running_program_changes_nothing(installer, home, tmp_path):
    assert installer.install() == 0
    (installer.programs / "LICENSES.txt").write_text("an older version")
    follower = Process([LOADER, installer.programs / "elxmqttctl.exe", "events", "--follow"],
                       tmp_path / "follower.log")
    try:
        home.connect().close()
        follower.wait_for(lambda: "connect" in follower.log(), "an event")
        os.kill(follower.pid, signal.SIGSTOP)  # or it would end with the service
        assert installer.install() == 2
    finally:
        follower.kill()
    assert (installer.programs / "LICENSES.txt").read_text() == "an older version"
    assert set(home.processes()) == {LAUNCHER, *DAEMONS}


def test_a_folder_that_another_user_has_prepared_is_refused(installer, home, give_away):
    give_away(home.path)
    assert installer.install("/NOSERVICE") == 2
