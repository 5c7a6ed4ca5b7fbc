import json
import os
import shutil

import pytest

from harness import ALLOW_ALL, V5, Client, open_socket
from wine import BUILD

SERVICE_KEY = r"HKLM\System\CurrentControlSet\Services\ELXMQTTBroker"


class Home:
    """The service's directory in ProgramData, with a config.json that keeps to loopback."""

    windows_path = r"C:\ProgramData\ELX MQTT Broker"

    def __init__(self, wine, free_port):
        self.wine = wine
        self.path = wine.drive_c / "ProgramData/ELX MQTT Broker"
        self.config = self.path / "config.json"
        self.log = self.path / "elxmqttbroker.log"
        self.port = free_port()
        (self.path / "data").mkdir(parents=True)
        self.config.write_text(json.dumps({"mqtt": {"tcp": f"127.0.0.1:{self.port}", "tls": ""},
                                           "web": {"addr": f"127.0.0.1:{free_port()}"}}))
        (self.path / "data/users.json").write_text(json.dumps({"version": 1, "settings": {
            "broker": {"allowAnonymous": True, "anonymousAcl": ALLOW_ALL}}}))

    def processes(self):
        return self.wine.processes(self.windows_path)

    def registration(self):
        """What the registry has on the service; empty if it is not installed."""
        result = self.wine.run("reg", "query", SERVICE_KEY)
        return result.stdout if result.returncode == 0 else ""

    def connect(self):
        client = Client(open_socket(self.port), V5)
        client.connect()
        return client

    def retain(self, payload):
        client = self.connect()
        client.publish("kept", payload, qos=1, retain=True)
        client.close()

    def retained(self):
        client = self.connect()
        client.subscribe("kept")
        payload = client.message().payload
        client.close()
        return payload


@pytest.fixture
def home(wine, free_port):
    made = Home(wine, free_port)
    yield made
    wine.run(BUILD / "bin/elxmqttbroker.exe", "-service", "uninstall")
    shutil.rmtree(made.path)


@pytest.fixture
def give_away():
    """Makes a file another user's."""
    if os.geteuid() != 0:
        pytest.skip("Only root can give a file to another user.")
    return lambda path: shutil.chown(path, "nobody")
