"""elxmqttbroker-setup.exe, in its silent mode."""

import os

import pytest

from harness import DAEMONS, LAUNCHER, wait_until
from wine import BUILD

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


def test_a_service_that_cannot_start_fails_the_install(installer, home):
    home.config.write_text("{")
    assert installer.install() == 2
