"""The keys of config.json from ELXMQTT_ variables."""

import json
import os
import re
import subprocess

import pytest

from harness import ROOT, TIMEOUT, binary
from harness.broker import cheap_hash


def run(directory, variables, *flags, program="brokerd"):
    return subprocess.run([binary(program), *flags], env={**os.environ, **variables}, cwd=directory,
                          text=True, capture_output=True, timeout=TIMEOUT)


def check(directory, variables, *flags):
    return run(directory, variables, "-config", "config.json", "-check", *flags)


def table(result):
    assert result.returncode == 0, result.stderr
    return {key: (origin, value) for key, origin, value in
            (line.split(maxsplit=2) for line in result.stdout.splitlines()[:-1])}


def test_flags_beat_variables_which_beat_the_file(tmp_path):
    (tmp_path / "config.json").write_text(json.dumps({
        "mqtt": {"tcp": ":1", "ws": ":2"}, "web": {"addr": ":3"},
        "auth": {"passwordHash": cheap_hash("from-the-file")}}))
    (tmp_path / "secret").write_bytes("\ufeffпароль-из-файла\r\n".encode())
    (tmp_path / "name").write_bytes(b"night shift \r\n \t\r\n  ")
    result = check(tmp_path, {
        "ELXMQTT_AUTH_USERNAME_FILE": "name",
        "ELXMQTT_MQTT_TCP": ":11", "ELXMQTT_WEB_ADDR": ":13", "ELXMQTT_MQTT_TLS": "",
        "ELXMQTT_DATA_DIR": "данные", "ELXMQTT_PERSISTENCE": "Off\r",
        "ELXMQTT_WEB_TRUSTED_PROXIES": "10.0.0.0/8, ::1,", "ELXMQTT_AUTH_PASSWORD_FILE": "secret",
        "ELXMQTT_MQTT_AUTH": json.dumps({"backend": "jwt", "jwt": {
            "algorithm": "HS256", "secret": "a-long-secret-that-signs-the-tokens"}}),
    }, "-web", ":23")
    values = table(result)
    assert values["mqtt.ws"] == ("file", ":2")
    assert values["mqtt.tcp"] == ("ELXMQTT_MQTT_TCP", ":11")
    assert values["web.addr"] == ("-web", ":23")
    assert values["logLevel"] == ("default", "info")
    assert values["mqtt.ioThreads"] == ("default", "auto")
    assert values["mqtt.tls"] == ("ELXMQTT_MQTT_TLS", "-")
    assert values["persistence"] == ("ELXMQTT_PERSISTENCE", "false")
    assert values["runDir"][0] == "default"
    assert values["runDir"][1].replace("\\", "/").removeprefix("Z:") == f"{tmp_path}/данные/run"
    assert json.loads(values["web.trustedProxies"][1]) == ["10.0.0.0/8", "::1"]
    assert values["auth.password"] == ("ELXMQTT_AUTH_PASSWORD_FILE", "********")
    assert values["auth.username"] == ("ELXMQTT_AUTH_USERNAME_FILE", "night shift ")
    assert values["auth.passwordHash"] == ("default", "-")
    assert values["mqttAuth"] == ("ELXMQTT_MQTT_AUTH", "********")
    assert not re.search("пароль|a-long-secret", result.stdout + result.stderr)


def test_the_manual_lists_every_key(tmp_path):
    manual = (ROOT / "docs/reference/configuration.md").read_text()
    assert [key for key in table(check(tmp_path, {})) if f"`{key}`" not in manual] == []


@pytest.mark.parametrize("variables, message", [
    ({"MQTT_TPC": ":1"},
     "ELXMQTT_MQTT_TPC: unknown variable; the nearest is ELXMQTT_MQTT_TCP (mqtt.tcp)"),
    ({"DATADIR": "x"}, "the nearest is ELXMQTT_DATA_DIR (dataDir)"),
    ({"AUTH_PASWORD_FILE": "x"}, "the nearest is ELXMQTT_AUTH_PASSWORD_FILE"),
    ({"log_level": "warn"}, "the nearest is ELXMQTT_LOG_LEVEL"),
    ({"MQTT_PORT": "1883"}, "ELXMQTT_MQTT_PORT: unknown variable"),
    ({"MQTT_TCP": "1883"}, 'ELXMQTT_MQTT_TCP: "1883" is not an address'),
    ({"PERSISTENCE": "maybe"}, "ELXMQTT_PERSISTENCE: must be true or false"),
    ({"MQTT_IO_THREADS": "65"}, "ELXMQTT_MQTT_IO_THREADS: must be a whole number from 0 to 64"),
    ({"MQTT_IO_THREADS": "-1"}, "ELXMQTT_MQTT_IO_THREADS: must be a whole number"),
    ({"TLS_HOSTS": "a;b"}, "ELXMQTT_TLS_HOSTS[0]: must be a host name"),
    ({"MQTT_AUTH": "jwt"}, "ELXMQTT_MQTT_AUTH: line 1"),
    ({"AUTH_PASSWORD": ""}, "ELXMQTT_AUTH_PASSWORD: is empty"),
    ({"AUTH_PASSWORD": "admin"}, "ELXMQTT_AUTH_PASSWORD: is the default password"),
    ({"AUTH_PASSWORD_FILE": "absent"}, "ELXMQTT_AUTH_PASSWORD_FILE: cannot read absent"),
    ({"AUTH_PASSWORD_FILE": "blank"}, "ELXMQTT_AUTH_PASSWORD_FILE: blank is empty"),
    ({"AUTH_PASSWORD_FILE": "wide"}, "ELXMQTT_AUTH_PASSWORD_FILE: wide is not text in UTF-8"),
    ({"AUTH_PASSWORD": "x", "AUTH_PASSWORD_FILE": "pem"}, "together with ELXMQTT_AUTH_PASSWORD"),
    ({"AUTH_PASSWORD": "x", "AUTH_PASSWORD_HASH": cheap_hash("y")[:20]}, "together with"),
    ({"AUTH_REQUIRE_PASSWORD": "true"}, "auth.password: there is no default here"),
    ({"TLS_KEY_FILE": "pem"}, "pem holds no path; to use that file, set ELXMQTT_TLS_KEY to it"),
    ({"TLS_CERT": "pem"}, "with the environment: tls.key: is required"),
], ids=lambda value: "+".join(value) if isinstance(value, dict) else "")
def test_a_bad_variable_stops_the_start(tmp_path, variables, message):
    files = {"blank": b"\n", "wide": "hunter22".encode("utf-16"), "pem": b"-----BEGIN\nhunter22\n"}
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    result = run(tmp_path, {"ELXMQTT_CONFIG": "config.json", "ELXMQTT_LOG_FORMAT": "json",
                            **{f"ELXMQTT_{name}": value for name, value in variables.items()}})
    assert result.returncode == 78
    assert message in json.loads(result.stderr)["msg"]
    assert "hunter22" not in result.stderr
    assert {path.name for path in tmp_path.iterdir()} == set(files)


def test_what_kubernetes_sets_for_a_service_is_passed_over(tmp_path):
    links = {"SERVICE_HOST": "10.0.0.1", "SERVICE_PORT": "1883", "SERVICE_PORT_MQTT_TLS": "8883",
             "PORT": "tcp://10.0.0.1:1883", "PORT_1883_TCP": "tcp://10.0.0.1:1883",
             "PORT_1883_TCP_PROTO": "tcp", "PORT_1883_TCP_PORT": "1883",
             "PORT_53_UDP_ADDR": "10.0.0.1"}
    variables = {f"{service}_{name}": value for service in ("ELXMQTT", "ELXMQTT_WEB")
                 for name, value in links.items()}
    assert table(check(tmp_path, variables)) == table(check(tmp_path, {}))


@pytest.mark.parametrize("has_file", [False, True])
def test_a_start_from_variables_writes_nothing_back(make_broker, has_file):
    broker = make_broker(start=False, config={"auth": {"password": "from-the-file"}})
    before = broker.config_path.read_bytes()
    unwritten = broker.config_path if has_file else broker.dir / "absent/config.json"
    variables = {"ELXMQTT_DATA_DIR": str(broker.data_dir), "ELXMQTT_MQTT_TLS": "",
                 "ELXMQTT_WEB_ADDR": f"{broker.host}:{broker.web_port}",
                 "ELXMQTT_AUTH_PASSWORD": "合言葉-from-a-variable"}
    broker.env.update(variables)
    broker.spawn("adminsrv", "-config", unwritten)
    broker.wait_ready()
    session = broker.login(password="合言葉-from-a-variable")
    reply = session.request("PATCH", "profile", {"currentPassword": "合言葉-from-a-variable",
                                                 "password": "another-password"})
    assert reply.status == 403 and "ELXMQTT_AUTH_PASSWORD" in reply.error["message"]
    assert run("/", variables, "users", "list", program="elxmqttctl").returncode == 0
    assert broker.config_path.read_bytes() == before and unwritten.exists() == has_file
    assert "合言葉" not in broker.log()
    if not has_file:
        assert broker.ctl("backup", "backup.tar").returncode == 0
        assert broker.ctl("restore", "backup.tar", "copy").returncode == 0
        assert "there is no default here" in check(broker.dir / "copy", {}).stderr
