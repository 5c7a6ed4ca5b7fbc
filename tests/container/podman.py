"""Runs what the compose files and the chart describe, with neither Docker nor Kubernetes."""

import base64
import json
import re
import subprocess

import yaml

from harness import ROOT, TIMEOUT, unique, wait_until

IMAGE = "localhost/elxmqttbroker"
CHART = ROOT / "deploy/helm"
LOCKED_DOWN = ["--read-only", "--read-only-tmpfs=false", "--cap-drop=ALL",
               "--security-opt=no-new-privileges"]
SENSOR = ["-u", "sensor-42", "-P", "s3nsorPass!", "-q", "1", "-t", "sensor-42/温度"]
# A password for NATS that starts like a number, which its parser would take it for.
GIVEN = {"ADMIN_PASSWORD": "пароль-админа", "SENSOR_PASSWORD": "s3nsorPass!",
         "NATS_PASSWORD": "10e5a7c0ffee"}


def run(*command, check=True):
    result = subprocess.run([str(word) for word in command], text=True, capture_output=True,
                            timeout=4 * TIMEOUT)
    assert not check or result.returncode == 0, result.stdout + result.stderr
    return result


class Container:
    def __init__(self, variables, mounts, options=("--network=none",), command=(IMAGE,)):
        self.name = unique("broker")
        run("podman", "create", "--name", self.name, *LOCKED_DOWN, *options,
            *(f"--env={name}={value}" for name, value in variables.items()),
            *(f"--volume={source}:{target}:ro" for target, source in mounts.items()), *command)

    def start(self):
        run("podman", "start", self.name)

    def wait_healthy(self):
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


def read_compose(folder):
    """The services, each with `mounts` for the files and folders among its volumes."""
    text = re.sub(r"\$\{(\w+)[^}]*\}", lambda found: GIVEN[found[1]],
                  (folder / "compose.yaml").read_text())
    services = yaml.safe_load(text)["services"]
    for service in services.values():
        service["mounts"] = {volume.split(":")[1]: (folder / volume.split(":")[0]).resolve()
                             for volume in service["volumes"] if volume.startswith(".")}
    return services


class Release:
    """The chart with these values, and its Secrets and ConfigMaps laid out as folders."""

    def __init__(self, directory, values, secrets=()):
        self.directory = directory
        path = directory / "values.yaml"
        path.write_text(json.dumps({"image": {"repository": IMAGE}, **values}))
        run("helm", "lint", "--strict", CHART, "-f", path)
        text = run("helm", "template", "mqtt", CHART, "-f", path).stdout
        self.objects = {(item["kind"], item["metadata"]["name"]): item
                        for item in yaml.safe_load_all(text)}
        self.pod = self.objects["StatefulSet", "mqtt"]["spec"]["template"]["spec"]
        for name in secrets:
            self._lay_out("Secret", name, secrets[name])
        for (kind, name), item in self.objects.items():
            if decode := {"Secret": base64.b64decode, "ConfigMap": str.encode}.get(kind):
                self._lay_out(kind, name, {key: decode(text) for key, text in item["data"].items()})

    def _lay_out(self, kind, name, files):
        (self.directory / kind / name).mkdir(parents=True)
        for key, content in files.items():
            (self.directory / kind / name / key).write_bytes(content)

    def secret(self, reference):
        return (self.directory / "Secret" / reference["name"] / reference["key"]).read_text()

    def variables(self, container, pod_name="mqtt-0"):
        found = {}
        for item in container["env"]:
            if "value" in item:
                value = re.sub(r"\$\((\w+)\)", lambda name: found[name[1]], item["value"])
            elif "secretKeyRef" in item["valueFrom"]:
                value = self.secret(item["valueFrom"]["secretKeyRef"])
            else:
                assert item["valueFrom"] == {"fieldRef": {"fieldPath": "metadata.name"}}
                value = pod_name
            found[item["name"]] = value
        return found

    def mounts(self, container):
        folders = {volume["name"]: f"Secret/{volume['secret']['secretName']}" if "secret" in volume
                   else f"ConfigMap/{volume['configMap']['name']}"
                   for volume in self.pod["volumes"]}
        return {mount["mountPath"]: self.directory / folders[mount["name"]]
                for mount in container["volumeMounts"] if mount["mountPath"] != "/data"}


def passes(running, container, probe):
    asked = container[probe]
    if "exec" in asked:
        return run("podman", "exec", running.name, *asked["exec"]["command"],
                   check=False).returncode == 0
    ports = {port["name"]: port["containerPort"] for port in container["ports"]}
    url = f"localhost:{ports[asked['httpGet']['port']]}{asked['httpGet']['path']}"
    return running.beside("curl", "-fsS", url, check=False).returncode == 0
