"""A new user's first commands, as typed in a shell but for the ports and the token."""

import json
import os
import select
import shlex
import subprocess

from harness import TIMEOUT, wait_until

CREATE = r"""curl -X POST http://localhost:8567/api/users \
  -H "Authorization: Bearer TOKEN" -H "Content-Type: application/json" \
  -d '{"username":"sensor-42","password":"s3nsorPass!","enabled":true,
       "acl":[{"filter":"$u/#","access":"readwrite","allow":true}]}'"""
CHANGE = r"""curl -X PATCH http://localhost:8567/api/users/sensor-42 \
  -H "Authorization: Bearer TOKEN" -H "Content-Type: application/json" \
  -d '{"password":"newPass12345","enabled":false}'"""
DELETE = r"""curl -X DELETE http://localhost:8567/api/users/sensor-42 \
  -H "Authorization: Bearer TOKEN" """
PUBLISH = r"""mosquitto_pub -h localhost -p 1883 -u sensor-42 -P s3nsorPass! \
  -t 'sensor-42/temp' -m '21.5'"""
SUBSCRIBE = r"""mosquitto_sub -h localhost -p 1883 -u sensor-42 -P s3nsorPass! \
  -t 'sensor-42/#' -v"""


def test_a_device_is_created_used_changed_and_deleted(broker):
    token = broker.api.post("tokens", {"name": "provisioning"})["token"]

    def words(command):
        command = command.replace("-p 1883", f"-p {broker.port}")
        command = command.replace(":8567", f":{broker.web_port}").replace("TOKEN", token)
        return shlex.split(command.replace("\\\n", ""))

    def run(command):
        return subprocess.run(words(command), capture_output=True, text=True, timeout=TIMEOUT,
                              env={**os.environ, "no_proxy": "localhost"})

    created = json.loads(run(CREATE).stdout)
    assert created["username"] == "sensor-42" and "s3nsorPass!" not in json.dumps(created)
    stored = (broker.data_dir / "users.json").read_text()
    assert "pbkdf2-sha256$210000$" in stored and "s3nsorPass!" not in stored

    with subprocess.Popen(words(SUBSCRIBE), stdout=subprocess.PIPE, text=True) as subscriber:
        try:
            wait_until(lambda: broker.stats()["subscriptions"] == 1, "the subscription")
            assert run(PUBLISH).returncode == 0
            assert select.select([subscriber.stdout], [], [], TIMEOUT)[0]
            assert subscriber.stdout.readline() == "sensor-42/temp 21.5\n"

            changed = json.loads(run(CHANGE).stdout)
            assert changed["enabled"] is False and changed["acl"] == created["acl"]
            assert broker.stats()["clients"]["connected"] == 0
        finally:
            subscriber.kill()

    new_password = PUBLISH.replace("s3nsorPass!", "newPass12345")
    assert "Refused" in run(new_password).stderr
    broker.api.patch("users/sensor-42", {"enabled": True})
    assert run(new_password).returncode == 0
    assert "Refused" in run(PUBLISH).stderr

    assert run(DELETE).stdout == ""
    assert "Refused" in run(new_password).stderr
    assert json.loads(run(DELETE).stdout)["error"]["code"] == "not_found"
