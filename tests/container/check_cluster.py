"""The cluster of the compose file and of the chart, in network namespaces with no way out. Debian's
NATS and HAProxy stand in for their images."""

import json
import subprocess

import pytest

from harness import ROOT, TIMEOUT, unique, wait_until
from harness.nats import nats_program
from podman import CHART, IMAGE, SENSOR, Release, passes, read_compose, run

SUBNET = "172.28.83"
SETTLE = 4 * TIMEOUT


@pytest.fixture
def host():
    """Makes a namespace with an address on one shared bridge, and returns its name."""
    made = []

    def add_namespace():
        made.append(unique("elx"))
        run("ip", "netns", "add", made[-1])
        return made[-1]

    def make(address):
        name, port = add_namespace(), f"port{len(made)}"
        run("ip", "-n", switch, "link", "add", port, "up", "master", "switch", "type", "veth",
            "peer", "name", "eth0", "netns", name)
        run("ip", "-n", name, "address", "add", f"{address}/24", "dev", "eth0")
        for link in "lo", "eth0":
            run("ip", "-n", name, "link", "set", link, "up")
        return name

    switch = add_namespace()
    run("ip", "-n", switch, "link", "add", "switch", "up", "type", "bridge")
    yield make
    for name in made:
        run("ip", "netns", "delete", name)


def joined(namespace, names):
    return [f"--network=ns:/run/netns/{namespace}",
            *(f"--add-host={name}:{address}" for name, address in names.items())]


def launch_nats(launch, variables, mounts, options, command):
    return launch(variables, {**mounts, "/usr/bin/nats-server": nats_program()},
                  [*options, "--volume=/data"], ["localhost/bare", *command])


def wait_whole(node):
    def whole():
        result = run("podman", "exec", node.name, "elxmqttctl", "cluster", "--json", check=False)
        cluster = json.loads(result.stdout) if result.returncode == 0 else {"nodes": []}
        return ([each["state"] for each in cluster["nodes"]] == ["serving"] * 3
                and cluster["nats"]["currentReplicas"] == 3 and cluster)

    assert wait_until(whole, "three nodes that serve", SETTLE)["nats"]["sync"] == "always"


def test_the_compose_file_keeps_a_message_when_a_node_and_its_nats_die(host, launch, request):
    services = read_compose(ROOT / "deploy/container/cluster")
    names = {f"nats{n}": f"{SUBNET}.2{n}" for n in (1, 2, 3)}
    running = {}
    for name, address in names.items():
        service = services[name]
        running[name] = launch_nats(launch, service["environment"], service["mounts"],
                                    joined(host(address), names), service["command"])
    for name in "node1", "node2", "node3":
        service = services[name]
        namespace = host(service["networks"]["mqtt"]["ipv4_address"])
        running[name] = launch(service["environment"], service["mounts"], joined(namespace, names))
    balancer = services["haproxy"]["networks"]["mqtt"]["ipv4_address"]
    haproxy = subprocess.Popen(["ip", "netns", "exec", host(balancer), "haproxy", "-db", "-f",
                                *services["haproxy"]["mounts"].values()])
    request.addfinalizer(lambda: (haproxy.kill(), haproxy.wait()))
    outside = host(f"{SUBNET}.99")

    def client(program, *arguments):
        def works():
            result = run("ip", "netns", "exec", outside, "timeout", TIMEOUT, program,
                         "-h", balancer, *SENSOR, *arguments, check=False)
            return result.returncode == 0 and result

        return wait_until(works, f"{program} to work", SETTLE).stdout

    wait_whole(running["node1"])
    client("mosquitto_sub", "-c", "-i", "logger", "-E")
    client("mosquitto_pub", "-m", "21.5")
    assert any(f"{SUBNET}.99" in running[f"node{n}"].ctl("events", "--json") for n in (1, 2, 3))
    run("podman", "kill", running["node1"].name, running["nats1"].name)
    assert client("mosquitto_sub", "-c", "-i", "logger", "-C", "1") == "21.5\n"
    running["nats1"].start()
    running["node1"].start()
    wait_whole(running["node1"])
    running["node1"].wait_healthy()


def test_the_chart_keeps_a_message_when_a_pod_is_replaced(host, launch, tmp_path):
    release = Release(tmp_path, {"replicas": 3, "admin": {"password": "a password"}, "provision": {
        "users": [{"username": "sensor-42", "password": "s3nsorPass!",
                   "acl": [{"filter": "$u/#", "access": "readwrite", "allow": True}]}]}})
    (broker,), (sidecar,) = release.pod["containers"], release.pod["initContainers"]
    service = release.objects["StatefulSet", "mqtt"]["spec"]["serviceName"]
    assert release.objects["Service", service]["spec"]["clusterIP"] == "None"
    names = {f"mqtt-{n}.{service}.default.svc": f"{SUBNET}.1{n}" for n in range(3)}
    nodes, servers = [], []
    for name, address in names.items():
        pod, options = name.split(".")[0], joined(host(address), names)
        servers.append(launch_nats(launch, release.variables(sidecar, pod), release.mounts(sidecar),
                                   options, sidecar["command"]))
        nodes.append(launch(release.variables(broker, pod), release.mounts(broker), options))
        if len(nodes) == 1:
            wait_until(lambda: passes(nodes[0], broker, "startupProbe"), "a lone pod to start")
            assert passes(nodes[0], broker, "livenessProbe")
            assert not passes(nodes[0], broker, "readinessProbe")

    def wait_ready(node):
        url = sidecar["readinessProbe"]["exec"]["command"][-1]
        wait_until(lambda: passes(node, broker, "readinessProbe")
                   and node.beside("curl", "-fsS", url, check=False).returncode == 0,
                   "the pod to be ready", SETTLE)

    for node in nodes:
        wait_ready(node)
    wait_whole(nodes[0])
    wait_until(lambda: "sensor-42" in nodes[2].ctl("users", "list"), "the provisioned user")
    nodes[2].beside("mosquitto_sub", *SENSOR, "-c", "-i", "logger", "-E")
    nodes[2].beside("mosquitto_pub", *SENSOR, "-m", "21.5")

    run("podman", "exec", nodes[2].name, *broker["lifecycle"]["preStop"]["exec"]["command"])
    assert not passes(nodes[2], broker, "readinessProbe")
    for container in nodes[2], servers[2]:
        run("podman", "stop", container.name)
    assert nodes[2].inspect()["State"]["ExitCode"] == 0
    for container in servers[2], nodes[2]:
        container.start()
    wait_ready(nodes[2])
    kept = nodes[0].beside("mosquitto_sub", *SENSOR, "-c", "-i", "logger", "-C", "1")
    assert kept.stdout == "21.5\n"


@pytest.mark.parametrize("values, message", [
    ("replicas=2", "replicas must be 1 or 3"),
    ("replicas=3,persistence.existingClaim=one", "a cluster needs one for each pod"),
])
def test_the_chart_refuses_what_cannot_be_a_cluster(values, message):
    result = run("helm", "template", CHART, "--set", f"image.repository={IMAGE},admin.password=x",
                 "--set", values, check=False)
    assert result.returncode != 0 and message in result.stderr
