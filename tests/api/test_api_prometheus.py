"""The Grafana dashboard's queries and the alerting rules, in a real Prometheus."""

import http.client
import json
import re
import subprocess

from harness import ROOT, TIMEOUT, Process, Rest, is_listening, wait_until

RULES = ROOT / "deploy/monitoring/alerts.yml"
DASHBOARD = json.loads((ROOT / "deploy/monitoring/grafana.json").read_text())


def test_every_query_has_data_and_the_alerts_notice_trouble(open_broker, free_port, request):
    subprocess.run(["promtool", "check", "rules", RULES], check=True)
    broker, port = open_broker, free_port()
    broker.api.post("bridges", {"name": "up", "address": f"127.0.0.1:{free_port()}"})
    broker.api.post("sinks", {"name": "out", "sql": 'SELECT topic FROM "t"', "kind": "http",
                              "http": {"url": f"http://127.0.0.1:{free_port()}/"}})
    broker.set(maxRetainedBytes=1)
    away = broker.connect("away", persistent=True)
    away.subscribe("t", qos=1)
    away.disconnect()
    token = broker.api.post("tokens", {"name": "prometheus", "role": "metrics"})["token"]
    (broker.dir / "prometheus.yml").write_text(json.dumps({
        "global": {"scrape_interval": "500ms", "evaluation_interval": "500ms"},
        "rule_files": [str(RULES)],
        "scrape_configs": [{"job_name": "any", "authorization": {"credentials": token},
                            "static_configs": [{"targets": [f"127.0.0.1:{broker.web_port}"]}]}]}))
    server = Process(["prometheus", "--config.file=prometheus.yml", "--storage.tsdb.path=tsdb",
                      f"--web.listen-address=127.0.0.1:{port}"], broker.dir / "prometheus.log")
    request.addfinalizer(server.kill)
    server.wait_for(lambda: is_listening(port), "Prometheus to listen")
    prometheus = Rest(lambda: http.client.HTTPConnection("127.0.0.1", port, TIMEOUT))
    wait_until(lambda: prometheus.request("GET", "/-/ready").status == 200, "Prometheus")

    def query(expression):
        for variable, value in ("$instance", ".*"), ("$__rate_interval", "1m"):
            expression = expression.replace(variable, value)
        return prometheus.get("/api/v1/query", query=expression)["data"]["result"]

    def alerts():
        return {series["metric"]["alertname"] for series in query("ALERTS")}

    def losses_are_noticed():
        client.publish("a", "too much", retain=True)
        return alerts() >= {"ElxmqttBridgeDown", "ElxmqttLimitReached"}

    client = broker.connect()
    client.publish("t", "waits", qos=1)
    wait_until(losses_are_noticed, "the alerts")
    queries = [target["expr"] for panel in DASHBOARD["panels"] for target in panel["targets"]]
    queries += re.findall(r"elxmqtt_\w+", RULES.read_text() + json.dumps(DASHBOARD["templating"]))
    # A scrape that takes longer than its interval fails, and leaves a gap.
    for expression in queries:
        wait_until(lambda: query(expression), f"data for {expression}")
    assert not alerts() & {"ElxmqttBrokerDown", "ElxmqttStoreFailing",
                           "ElxmqttAcknowledgedMessagesLost"}

    broker.stop("brokerd")
    wait_until(lambda: "ElxmqttBrokerDown" in alerts(), "the alert")
    broker.stop("adminsrv")
    wait_until(lambda: {"ElxmqttUnreachable", "ElxmqttAbsent"} <= alerts(), "the alerts")
