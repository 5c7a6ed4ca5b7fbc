"""The Grafana dashboard's queries and the alerting rules, in a real Prometheus."""

import http.client
import json
import re
import subprocess

import pytest

from harness import ROOT, TIMEOUT, Process, Rest, is_listening, wait_until
from harness.nats import Nats

RULES = ROOT / "deploy/monitoring/alerts.yml"
DASHBOARD = json.loads((ROOT / "deploy/monitoring/grafana.json").read_text())
PANELS = {panel["title"]: [target["expr"] for target in panel["targets"]]
          for panel in DASHBOARD["panels"]}


class Prometheus:
    """Scrapes the brokers as one job, and evaluates the rules."""

    def __init__(self, brokers, port, request):
        directory = brokers[0].dir
        token = brokers[0].api.post("tokens", {"name": "prometheus", "role": "metrics"})["token"]
        (directory / "prometheus.yml").write_text(json.dumps({
            "global": {"scrape_interval": "500ms", "evaluation_interval": "500ms"},
            "rule_files": [str(RULES)],
            "scrape_configs": [{"job_name": "any", "authorization": {"credentials": token},
                                "static_configs": [{"targets": list(map(instance, brokers))}]}]}))
        server = Process(["prometheus", "--config.file=prometheus.yml", "--storage.tsdb.path=tsdb",
                          f"--web.listen-address=127.0.0.1:{port}"], directory / "prometheus.log")
        request.addfinalizer(server.kill)
        server.wait_for(lambda: is_listening(port), "Prometheus to listen")
        self.api = Rest(lambda: http.client.HTTPConnection("127.0.0.1", port, TIMEOUT))
        wait_until(lambda: self.api.request("GET", "/-/ready").status == 200, "Prometheus")

    def query(self, expression, instances=".*"):
        for variable, value in ("$instance", instances), ("$__rate_interval", "1m"):
            expression = expression.replace(variable, value)
        return self.api.get("/api/v1/query", query=expression)["data"]["result"]

    def values(self, expression, instances=".*"):
        return [float(series["value"][1]) for series in self.query(expression, instances)]

    def alerts(self):
        return {series["metric"]["alertname"] for series in self.query("ALERTS")}

    def wait_data_for_every_query(self):
        queries = [expression for panel in PANELS.values() for expression in panel]
        queries += re.findall(r"elxmqtt_\w+",
                              RULES.read_text() + json.dumps(DASHBOARD["templating"]))
        # A scrape that takes longer than its interval fails, and leaves a gap.
        for expression in queries:
            wait_until(lambda: self.query(expression), f"data for {expression}")


def instance(broker):
    return f"127.0.0.1:{broker.web_port}"


def fill_queues(broker, free_port):
    """One message waits for a session, a sink and a bridge. Returns its publisher."""
    broker.api.post("bridges", {"name": "up", "address": f"127.0.0.1:{free_port()}",
                                "rules": [{"filter": "t", "direction": "out", "qos": 1}]})
    broker.api.post("sinks", {"name": "out", "sql": 'SELECT topic FROM "t"', "kind": "http",
                              "http": {"url": f"http://127.0.0.1:{free_port()}/"}})
    away = broker.connect("away", persistent=True)
    away.subscribe("t", qos=1)
    away.disconnect()
    client = broker.connect()
    client.publish("t", "waits", qos=1)
    return client


def test_every_query_has_data_and_the_alerts_notice_trouble(open_broker, free_port, request):
    subprocess.run(["promtool", "check", "rules", RULES], check=True)
    broker = open_broker
    broker.set(maxRetainedBytes=1)
    client = fill_queues(broker, free_port)
    prometheus = Prometheus([broker], free_port(), request)
    alerts = prometheus.alerts

    def losses_are_noticed():
        client.publish("a", "too much", retain=True)
        return alerts() >= {"ElxmqttBridgeDown", "ElxmqttLimitReached"}

    wait_until(losses_are_noticed, "the alerts")
    prometheus.wait_data_for_every_query()
    assert not alerts() & {"ElxmqttBrokerDown", "ElxmqttStoreFailing",
                           "ElxmqttAcknowledgedMessagesLost"}

    broker.stop("brokerd")
    wait_until(lambda: "ElxmqttBrokerDown" in alerts(), "the alert")
    broker.stop("adminsrv")
    wait_until(lambda: {"ElxmqttUnreachable", "ElxmqttAbsent"} <= alerts(), "the alerts")


@pytest.fixture
def nats():
    with Nats() as servers:
        yield servers


def test_a_cluster_is_counted_once_and_its_alerts_notice_trouble(nats, make_cluster, free_port,
                                                                 request):
    leader, second, third = cluster = make_cluster(nats, anonymous=True)
    client = fill_queues(leader, free_port)
    client.publish("kept", "once", qos=1, retain=True)
    leader.set(maxRetainedBytes=1)
    client.publish("a", "too much", retain=True)
    second.connect()
    prometheus = Prometheus(cluster, free_port(), request)
    wait_until(lambda: prometheus.values("sum(elxmqtt_node_serving)") == [3], "three scrapes")
    prometheus.wait_data_for_every_query()

    expected = {PANELS["Connected clients"][0]: [2], PANELS["Messages held"][1]: [1],
                PANELS["Sinks: messages waiting"][0]: [1],
                PANELS["Bridges: messages waiting"][0]: [1]}
    for chosen in cluster, [leader], [second], [second, third]:
        instances = "|".join(map(instance, chosen))
        for expression, values in expected.items():
            wait_until(lambda: prometheus.values(expression, instances) == values,
                       f"{values} from {expression} for {instances}")
    assert not prometheus.alerts() & {"ElxmqttNodeMissing", "ElxmqttNodeUnavailable"}

    third.stop()
    wait_until(lambda: prometheus.values('ALERTS{alertname="ElxmqttNodeMissing"}') == [1],
               "one alert for the missing node")
    for server in nats:
        server.kill()
    wait_until(lambda: prometheus.values('ALERTS{alertname="ElxmqttNodeUnavailable"}') == [1, 1],
               "an alert for each node that is cut off")
