"""Figures, Prometheus's metrics, and mail to a real SMTP server."""

import subprocess

import pytest

from harness import Refused, make_certificate, wait_until
from harness.api_contract import validate_as
from harness.mailbox import Mailbox

pytestmark = pytest.mark.filterwarnings("ignore:Requiring AUTH", "ignore:Session.login_data")


@pytest.fixture
def make_mailbox(free_port, tmp_path):
    made = []

    def make(security="starttls", start=True):
        made.append(Mailbox(free_port(), tmp_path, security))
        if start:
            made[-1].server.start()
        return made[-1]

    yield make
    for mailbox in made:
        mailbox.server.stop()


def turn_alerts_on(broker, mailbox, **alerts):
    broker.api.patch("settings", {"smtp": mailbox.settings, "alerts": {
        "to": ["one@example.com", "two@example.com"], "delaySeconds": 0, **alerts}})


def attention(broker):
    return [item["kind"] for item in broker.stats()["attention"]]


@pytest.mark.parametrize("security", ["starttls", "tls", "none"])
def test_the_test_mail(shared_broker, make_mailbox, security):
    def send(**changes):
        return shared_broker.api.request("POST", "settings/smtp/test", {
            "smtp": {**mailbox.settings, **changes}, "to": "one@example.com"})

    mailbox = make_mailbox(security)
    assert send().json == {"ok": True, "to": ["one@example.com"]}
    mailbox.expect("Test")
    assert "Login denied" in send(password="wrong").error["message"]
    if security == "none":
        assert "STARTTLS" in send(security="starttls").error["message"]
    else:
        assert "certificate" in send(ca="").error["message"]
        assert send(ca="", insecure=True).status == 200


def test_a_password_is_used_where_the_server_offers_gssapi(shared_broker, make_mailbox):
    mailbox = make_mailbox()
    # libcurl takes a name with a domain for one of Kerberos.
    mailbox.login["username"] = "mailer@example.com"
    shared_broker.api.post("settings/smtp/test", {"smtp": {**mailbox.settings, **mailbox.login},
                                                  "to": "one@example.com"})
    mailbox.expect("Test")


def test_a_refused_recipient_is_named_and_the_others_are_reached(broker, make_mailbox):
    mailbox = make_mailbox()
    mailbox.refused.append("one@example.com")
    turn_alerts_on(broker, mailbox)
    reply = broker.api.request("POST", "settings/smtp/test")
    assert reply.status == 503
    assert reply.error["message"].endswith("refused one@example.com (550 No such mailbox)")
    mailbox.expect("Test")

    broker.kill("brokerd")
    mailbox.expect("ALERT: broker down")
    assert "one@example.com" in broker.wait_event(reason="mail_failed")["detail"]
    wait_until(lambda: "mail_failing" in attention(broker), "the refusal to be shown")
    broker.api.patch("settings", {"alerts": {"to": ["two@example.com"]}})
    wait_until(lambda: "mail_failing" not in attention(broker), "the refusal to be cleared")
    assert mailbox.mails.empty()


def test_a_filling_queue_and_then_its_loss_are_mailed(broker, make_mailbox):
    mailbox = make_mailbox()
    turn_alerts_on(broker, mailbox)
    broker.set(maxQueuedMessages=4)
    user = broker.add_user()
    with broker.connect("logger", user=user, persistent=True) as logger:
        logger.subscribe("t", 1)
        logger.disconnect()
    sender = broker.connect(user=user)
    for subject in ("ALERT: queue filling", "ALERT: messages lost"):
        sender.publish_all([("t", "reading")] * 3)
        mailbox.expect(subject, '"logger"')


def test_one_outage_is_one_alert_and_one_all_clear(broker, make_mailbox):
    mailbox = make_mailbox(start=False)
    turn_alerts_on(broker, mailbox)
    broker.kill("brokerd")
    broker.wait_event(reason="mail_failed")
    wait_until(lambda: "mail_failing" in attention(broker), "the failure to be shown")
    mailbox.server.start()
    mailbox.expect("ALERT: broker down", "brokerd does not answer")
    broker.wait_event(reason="alert_raised")
    broker.restart("adminsrv")
    broker.start("brokerd")
    mailbox.expect("All clear: broker down")
    broker.wait_event(reason="alert_cleared")
    assert mailbox.mails.empty() and attention(broker) == []


def test_the_other_alerts(broker, make_mailbox, make_mosquitto, free_port):
    mailbox = make_mailbox("tls")
    turn_alerts_on(broker, mailbox, refusedPerMinute=3)
    broker.api.post("bridges", {"name": "cloud", "address": f"127.0.0.1:{free_port()}"})
    mailbox.expect("ALERT: bridge down", '"cloud"')
    broker.api.patch("bridges/cloud", {"address": f"127.0.0.1:{make_mosquitto().port}"})
    mailbox.expect("All clear: bridge down")
    # Giving up on it mends nothing, so the next mail is not an all-clear.
    broker.api.patch("bridges/cloud", {"address": f"127.0.0.1:{free_port()}"})
    mailbox.expect("ALERT: bridge down", '"cloud"')
    broker.api.patch("bridges/cloud", {"enabled": False})
    wait_until(lambda: "bridge_down" not in attention(broker), "the problem to go")

    broker.api.post("sinks", {"name": "hook", "sql": "SELECT topic FROM 'a'", "kind": "http",
                              "http": {"url": f"http://127.0.0.1:{free_port()}"}})
    broker.api.post("publish", {"topic": "a"})
    mailbox.expect("ALERT: sink failing", '"hook"')
    broker.api.patch("sinks/hook", {"kind": "publish", "publish": {"topic": "b"}})
    mailbox.expect("All clear: sink failing")

    make_certificate(days=3).write(broker.dir)
    mailbox.expect("ALERT: certificate near expiry")
    for _ in range(3):
        with pytest.raises(Refused):
            broker.connect()
    mailbox.expect("ALERT: many refused logins", "3 connections")


def test_a_failing_store_is_mailed(open_broker, make_mailbox):
    def limit_file_size(limit):
        subprocess.run(["prlimit", f"--pid={open_broker.pid()}", f"--fsize={limit}:"], check=True)

    mailbox = make_mailbox()
    turn_alerts_on(open_broker, mailbox)
    limit_file_size(100_000)
    open_broker.connect().publish("large", "x" * 200_000, retain=True)
    mailbox.expect("ALERT: store failing", "broker.db")
    limit_file_size("unlimited")
    mailbox.expect("All clear: store failing")


def test_metrics_pass_promtool_and_follow_the_broker(open_broker, free_port):
    def scrape():
        text = viewer.request("GET", "/metrics").body
        subprocess.run(["promtool", "check", "metrics"], input=text, check=True)
        return dict(line.rsplit(" ", 1) for line in text.decode().splitlines() if line[0] != "#")

    broker, viewer = open_broker, open_broker.token(read_only=True)
    broker.api.post("bridges", {"name": 'a "b" \\', "address": f"127.0.0.1:{free_port()}"})
    away = broker.connect("away", persistent=True)
    away.subscribe("a")
    away.disconnect()
    client = broker.connect()
    client.publish("a", "x", retain=True)
    client.ping()
    wait_until(lambda: len(broker.api.items("presence")) == 2, "both devices to be listed")
    assert scrape().items() >= {
        'elxmqtt_devices{state="online"}': "1", 'elxmqtt_devices{state="offline"}': "1",
        "elxmqtt_up": "1", "elxmqtt_clients_connected": "1", "elxmqtt_clients_offline": "1",
        "elxmqtt_retained_messages": "1", "elxmqtt_messages_received_total": "1",
        'elxmqtt_drops_total{reason="offline_qos0"}': "1",
        r'elxmqtt_bridge_up{bridge="a \"b\" \\"}': "0"}.items()

    broker.stop("brokerd")
    down = scrape()
    assert down["elxmqtt_up"] == "0" and down['elxmqtt_problems{kind="broker_down"}'] == "1"
    assert "elxmqtt_clients_connected" not in down


def test_figures_and_their_history(open_broker):
    client = open_broker.connect()

    def rates_show_traffic():
        client.publish("a")
        return (open_broker.stats()["rates"] or {}).get("messagesReceived")

    wait_until(rates_show_traffic, "a rate")
    stats = open_broker.stats()
    assert stats["machine"]["cpu"]["cores"] >= 1 and 0 < stats["machine"]["memory"]["percent"] < 100
    assert stats["certificate"]["subject"] == "CN=localhost"
    assert stats["certificate"]["daysLeft"] == 364
    assert [item["name"] for item in stats["listeners"]] == ["mqtt.tcp", "mqtt.tls", "web.addr"]

    open_broker.stop("brokerd")
    open_broker.restart("adminsrv")
    for span, step in (("1h", 10), ("6h", 60), ("24h", 300), ("30d", 3600)):
        history = open_broker.api.get("stats/history", range=span)
        validate_as(history, "History")
        assert history["stepSeconds"] == step
        assert any(point["brokerMemoryBytes"] for point in history["items"])
