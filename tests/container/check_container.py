"""The image that tests/container/run built, as a single broker. Each container has a network of its
own with only loopback, which the clients enter."""

import json
import re
from pathlib import Path

import pytest
import yaml

from harness import ROOT, make_certificate
from podman import CHART, GIVEN, IMAGE, LOCKED_DOWN, SENSOR, Release, passes, read_compose, run


@pytest.fixture
def start(launch):
    def make(variables, mounts):
        broker = launch(variables, mounts)
        broker.wait_healthy()
        return broker

    return make


def test_there_is_no_default_password():
    result = run("podman", "run", "--rm", "--network=none", *LOCKED_DOWN, IMAGE, check=False)
    assert result.returncode == 78 and "ELXMQTT_AUTH_PASSWORD" in result.stderr


def test_the_compose_file_passes_a_message_and_keeps_it(start):
    service = read_compose(ROOT / "deploy/container")["broker"]
    broker = start({**service["environment"], "ELXMQTT_LOG_FORMAT": "json"}, service["mounts"])
    facts = broker.inspect()
    assert [mount["Destination"] for mount in facts["Mounts"] if mount["RW"]] == ["/data"]
    assert re.search(r"Uid:\s+65532", Path(f"/proc/{facts['State']['Pid']}/status").read_text())

    broker.beside("mosquitto_sub", *SENSOR, "-c", "-i", "logger", "-E")
    broker.beside("mosquitto_pub", *SENSOR, "-m", "21.5")
    run("podman", "stop", broker.name)
    assert broker.inspect()["State"]["ExitCode"] == 0
    assert all(json.loads(line)["level"] == "info" for line in broker.log().splitlines())
    broker.start()
    broker.wait_healthy()
    kept = broker.beside("mosquitto_sub", *SENSOR, "-c", "-i", "logger", "-C", "1")
    assert kept.stdout == "21.5\n"
    broker.beside("curl", "-fsS", "-H", "Origin: http://localhost:8567", "localhost:8567/api/login",
                  "-d", json.dumps({"username": "admin", "password": GIVEN["ADMIN_PASSWORD"]}))
    broker.ctl("backup", "/data/backup.tar")
    broker.ctl("restore", "/data/backup.tar", "/data/copy")


def test_every_driver_can_be_loaded(start):
    broker = start({"ELXMQTT_AUTH_PASSWORD": "a password"}, {})
    root = Path(f"/proc/{broker.inspect()['State']['Pid']}/root")
    drivers = {name.decode() for program in (root / "usr/local/bin").iterdir()
               for name in re.findall(rb"lib[\w-]+\.so(?:\.\d+)+", program.read_bytes())}
    assert {"libcurl.so.4", "libmariadb.so.3"} <= drivers
    assert any(name.startswith("libnats.") for name in drivers)
    result = run("podman", "exec", f"--env=LD_PRELOAD={':'.join(drivers)}", broker.name,
                 "elxmqttctl", "status")
    assert result.stderr == ""


def start_pod(start, release):
    container, = release.pod["containers"]
    broker = start(release.variables(container), release.mounts(container))
    for probe in "startupProbe", "readinessProbe", "livenessProbe":
        assert passes(broker, container, probe)
    broker.ctl("provision")
    return broker


def test_the_chart_needs_only_a_password(start, tmp_path):
    run("helm", "lint", CHART)
    refused = run("helm", "template", CHART, "--set", "image.repository=x", check=False)
    assert refused.returncode != 0 and "there is no default password" in refused.stderr
    start_pod(start, Release(tmp_path, {"admin": {"password": "a password"}}))


def test_the_chart_with_secrets_tls_and_a_service_monitor(start, tmp_path):
    example = (ROOT / "docs/guides/containers.md").read_text().split("```yaml")[1].split("```")[0]
    example = example.replace("\n# ", "\n")  # with its optional lines
    cert, key = make_certificate().write(tmp_path, "tls")
    release = Release(tmp_path, yaml.safe_load(example), {
        "mqtt-admin": {"password": b"a password\n"}, "devices": {"sensor-42": b"s3nsorPass!"},
        "mqtt-tls": {"tls.crt": cert.read_bytes(), "tls.key": key.read_bytes()}})
    broker = start_pod(start, release)
    secure = [*SENSOR, "-h", "localhost", "-p", "8883", "--cafile", cert]
    broker.beside("mosquitto_pub", *secure, "-m", "21.5", "--retain")
    assert broker.beside("mosquitto_sub", *secure, "-C", "1").stdout == "21.5\n"
    assert broker.beside("mosquitto_pub", *SENSOR, "-m", "plain", check=False).returncode != 0

    monitor = release.objects["ServiceMonitor", "mqtt"]["spec"]
    assert (monitor["selector"]["matchLabels"].items()
            <= release.objects["Service", "mqtt-web"]["metadata"]["labels"].items())
    token = release.secret(monitor["endpoints"][0]["authorization"]["credentials"])
    assert "\nelxmqtt_up 1\n" in broker.beside(
        "curl", "-fsS", "-H", f"Authorization: Bearer {token}", "localhost:8567/metrics").stdout
