"""The image that tests/container/run built. Each container has a network of its own with only
loopback, which the clients enter. The compose file and the chart are read here and given to podman:
neither Docker nor Kubernetes runs."""

import base64
import json
import re
import subprocess
from pathlib import Path

import pytest
import yaml

from harness import ROOT, TIMEOUT, make_certificate, unique, wait_until

IMAGE = "localhost/elxmqttbroker"
CHART = ROOT / "deploy/helm"
LOCKED_DOWN = ["--network=none", "--read-only", "--read-only-tmpfs=false", "--cap-drop=ALL",
               "--security-opt=no-new-privileges"]
SENSOR = ["-u", "sensor-42", "-P", "s3nsorPass!", "-q", "1", "-t", "sensor-42/温度"]


def run(*command, check=True):
    result = subprocess.run([str(word) for word in command], text=True, capture_output=True,
                            timeout=4 * TIMEOUT)
    assert not check or result.returncode == 0, result.stdout + result.stderr
    return result


class Container:
    def __init__(self, variables, mounts):
        self.name = unique("broker")
        run("podman", "create", "--name", self.name, *LOCKED_DOWN,
            *(f"--env={name}={value}" for name, value in variables.items()),
            *(f"--volume={source}:{target}:ro" for target, source in mounts.items()), IMAGE)

    def start(self):
        run("podman", "start", self.name)
        wait_until(self.healthy, "the health check to pass")

    def healthy(self):
        assert self.inspect()["State"]["Running"], self.log()
        return run("podman", "healthcheck", "run", self.name, check=False).returncode == 0

    def inspect(self):
        return json.loads(run("podman", "inspect", self.name).stdout)[0]

    def log(self):
        return run("podman", "logs", self.name).stderr

    def beside(self, *command, check=True):
        return run("nsenter", "--net", "--target", self.inspect()["State"]["Pid"], *command,
                   check=check)

    def ctl(self, *arguments):
        return run("podman", "exec", self.name, "elxmqttctl", *arguments).stdout


@pytest.fixture
def start():
    made = []

    def make(variables, mounts):
        made.append(Container(variables, mounts))
        made[-1].start()
        return made[-1]

    yield make
    for container in made:
        run("podman", "rm", "--force", "--volumes", container.name)


def test_there_is_no_default_password():
    result = run("podman", "run", "--rm", *LOCKED_DOWN, IMAGE, check=False)
    assert result.returncode == 78 and "ELXMQTT_AUTH_PASSWORD" in result.stderr


def test_the_compose_file_passes_a_message_and_keeps_it(start):
    folder = ROOT / "deploy/container"
    service = yaml.safe_load((folder / "compose.yaml").read_text())["services"]["broker"]
    given = {"ADMIN_PASSWORD": "пароль-админа", "SENSOR_PASSWORD": "s3nsorPass!"}
    variables = {name: re.sub(r"\$\{(\w+):\?.*\}", lambda found: given[found[1]], value)
                 for name, value in service["environment"].items()}
    mounts = {volume.split(":")[1]: folder / volume.split(":")[0]
              for volume in service["volumes"] if volume.startswith(".")}
    broker = start({**variables, "ELXMQTT_LOG_FORMAT": "json"}, mounts)
    facts = broker.inspect()
    assert [mount["Destination"] for mount in facts["Mounts"] if mount["RW"]] == ["/data"]
    assert re.search(r"Uid:\s+65532", Path(f"/proc/{facts['State']['Pid']}/status").read_text())

    broker.beside("mosquitto_sub", *SENSOR, "-c", "-i", "logger", "-E")
    broker.beside("mosquitto_pub", *SENSOR, "-m", "21.5")
    run("podman", "stop", broker.name)
    assert broker.inspect()["State"]["ExitCode"] == 0
    assert all(json.loads(line)["level"] == "info" for line in broker.log().splitlines())
    broker.start()
    kept = broker.beside("mosquitto_sub", *SENSOR, "-c", "-i", "logger", "-C", "1")
    assert kept.stdout == "21.5\n"
    broker.beside("curl", "-fsS", "-H", "Origin: http://localhost:8567", "localhost:8567/api/login",
                  "-d", json.dumps({"username": "admin", "password": given["ADMIN_PASSWORD"]}))
    broker.ctl("backup", "/data/backup.tar")
    broker.ctl("restore", "/data/backup.tar", "/data/copy")


def test_every_driver_can_be_loaded(start):
    broker = start({"ELXMQTT_AUTH_PASSWORD": "a password"}, {})
    root = Path(f"/proc/{broker.inspect()['State']['Pid']}/root")
    drivers = {name.decode() for program in (root / "usr/local/bin").iterdir()
               for name in re.findall(rb"lib[\w-]+\.so\.\d+", program.read_bytes())}
    assert {"libcurl.so.4", "libmariadb.so.3"} <= drivers
    result = run("podman", "exec", f"--env=LD_PRELOAD={':'.join(drivers)}", broker.name,
                 "elxmqttctl", "status")
    assert result.stderr == ""


def render(tmp_path, values):
    (tmp_path / "values.yaml").write_text(json.dumps({"image": {"repository": IMAGE}, **values}))
    run("helm", "lint", "--strict", CHART, "-f", tmp_path / "values.yaml")
    text = run("helm", "template", "mqtt", CHART, "-f", tmp_path / "values.yaml").stdout
    return {(item["kind"], item["metadata"]["name"]): item for item in yaml.safe_load_all(text)}


def start_pod(start, tmp_path, objects, secrets):
    """Lays out the Secrets as folders, and runs the pod's container on them."""
    for (kind, name), item in objects.items():
        if kind == "Secret":
            secrets[name] = {key: base64.b64decode(value) for key, value in item["data"].items()}
    for name, files in secrets.items():
        (tmp_path / name).mkdir()
        for key, content in files.items():
            (tmp_path / name / key).write_bytes(content)
    pod = objects["StatefulSet", "mqtt"]["spec"]["template"]["spec"]
    container, = pod["containers"]
    folders = {volume["name"]: tmp_path / volume["secret"]["secretName"]
               for volume in pod["volumes"]}
    broker = start({item["name"]: item["value"] for item in container["env"]},
                   {mount["mountPath"]: folders[mount["name"]]
                    for mount in container["volumeMounts"] if mount["name"] != "data"})
    ports = {port["name"]: port["containerPort"] for port in container["ports"]}
    for probe in "startupProbe", "readinessProbe", "livenessProbe":
        asked = container[probe]["httpGet"]
        broker.beside("curl", "-fsS", f"localhost:{ports[asked['port']]}{asked['path']}")
    broker.ctl("provision")
    return broker


def test_the_chart_needs_only_a_password(start, tmp_path):
    run("helm", "lint", CHART)
    refused = run("helm", "template", CHART, "--set", "image.repository=x", check=False)
    assert refused.returncode != 0 and "there is no default password" in refused.stderr
    start_pod(start, tmp_path, render(tmp_path, {"admin": {"password": "a password"}}), {})


def test_the_chart_with_secrets_tls_and_a_service_monitor(start, tmp_path):
    example = (ROOT / "docs/guides/containers.md").read_text().split("```yaml")[1].split("```")[0]
    objects = render(tmp_path, yaml.safe_load(example))
    cert, key = make_certificate().write(tmp_path, "tls")
    broker = start_pod(start, tmp_path, objects, {
        "mqtt-admin": {"password": b"a password\n"}, "devices": {"sensor-42": b"s3nsorPass!"},
        "mqtt-tls": {"tls.crt": cert.read_bytes(), "tls.key": key.read_bytes()}})
    secure = [*SENSOR, "-h", "localhost", "-p", "8883", "--cafile", cert]
    broker.beside("mosquitto_pub", *secure, "-m", "21.5", "--retain")
    assert broker.beside("mosquitto_sub", *secure, "-C", "1").stdout == "21.5\n"
    assert broker.beside("mosquitto_pub", *SENSOR, "-m", "plain", check=False).returncode != 0

    monitor = objects["ServiceMonitor", "mqtt"]["spec"]
    assert (monitor["selector"]["matchLabels"].items()
            <= objects["Service", "mqtt-web"]["metadata"]["labels"].items())
    credentials = monitor["endpoints"][0]["authorization"]["credentials"]
    token = (tmp_path / credentials["name"] / credentials["key"]).read_text()
    assert "\nelxmqtt_up 1\n" in broker.beside(
        "curl", "-fsS", "-H", f"Authorization: Bearer {token}", "localhost:8567/metrics").stdout
