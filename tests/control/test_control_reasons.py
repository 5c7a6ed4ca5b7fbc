"""Faults that real clients meet can be told apart from the events alone."""

import re
import subprocess

import pytest

from harness import ROOT, TIMEOUT, make_certificate, rule, wait_until


def test_twelve_faults_give_twelve_different_events(make_broker):
    broker = make_broker(settings={"maxQueuedMessages": 1, "maxPacketSize": 1000})
    user = broker.add_user("dev", [rule("dev/#")])
    disabled = broker.add_user("off", enabled=False)
    broker.api.post("bans", {"kind": "clientId", "value": "barred"})
    stranger, _ = make_certificate().write(broker.dir, "stranger")

    def run(program, client_id, *options, login=user, port=broker.port, topic="dev/a"):
        subprocess.run([program, "-h", broker.host, "-p", str(port), "-i", client_id, "-t", topic,
                        "-u", login[0], "-P", login[1], "-q", "1", *map(str, options)],
                       capture_output=True, timeout=TIMEOUT)

    def publish(client_id, *options, payload="x", **more):
        run("mosquitto_pub", client_id, "-m", payload, *options, **more)

    silent = broker.connect("silent", user=user, keep_alive=1)
    publish("unknown", login=("nobody", "password"))
    publish("mistyped", login=("dev", "password"))
    publish("disabled", login=disabled)
    publish("barred")
    publish("confused", "--cafile", broker.cert_path)
    publish("wary", "--cafile", stranger, port=broker.tls_port)
    twin = broker.connect("twin", user=user)
    publish("twin")
    publish("writer", topic="other/a")
    run("mosquitto_sub", "reader", "-E", topic="other/#")
    run("mosquitto_sub", "absent", "-E", "-c")
    publish("filler", "--repeat", 4)
    publish("large", payload="x" * 1000)
    assert (twin.expect_closed(), silent.expect_closed()) == (0x8E, 0x8D)

    expected = {
        ("refused", "unknown_user", "unknown", "nobody", 1),
        ("refused", "wrong_password", "mistyped", "dev", 1),
        ("refused", "user_disabled", "disabled", "off", 1),
        ("refused", "banned", "barred", "dev", 1),
        ("refused", "tls_on_plain_port", "", "", 1),
        ("refused", "certificate_rejected", "", "", 1),
        ("disconnected", "taken_over", "twin", "dev", 1),
        ("disconnected", "keepalive_timeout", "silent", "dev", 1),
        ("denied", "publish_denied", "writer", "dev", 1),
        ("denied", "subscribe_denied", "reader", "dev", 1),
        ("dropped", "queue_full", "absent", "dev", 3),
        ("disconnected", "packet_too_large", "large", "dev", 1),
    }

    def faults():
        return [event for event in broker.events()
                if event["type"] not in ("connected", "admin", "system")
                and event["reason"] not in ("client_disconnected", "connection_closed")]

    wait_until(lambda: sum(event["count"] for event in faults()) >= 14, "the folded count")
    assert {(e["type"], e["reason"], e["clientId"], e["username"], e["count"])
            for e in faults()} == expected
    details = {event["reason"]: event["detail"] for event in faults()}
    assert "other/a" in details["publish_denied"] and "other/#" in details["subscribe_denied"]
    assert broker.host in details["taken_over"]
    assert all(e["address"].startswith(broker.host) for e in faults() if e["type"] != "dropped")


def test_events_are_caught_up_once_across_restarts_of_either_process(open_broker):
    def arrivals():
        return sorted(event["clientId"] for event in open_broker.events(type="connected"))

    open_broker.connect("a")
    open_broker.wait_event(clientId="a")
    open_broker.kill("adminsrv")
    open_broker.connect("b")
    open_broker.start("adminsrv")
    open_broker.wait_event(clientId="b")
    open_broker.restart("brokerd", kill=True)
    open_broker.connect("c")
    open_broker.wait_event(clientId="c")
    assert arrivals() == ["a", "b", "c"]


def test_the_manual_lists_exactly_the_reasons_that_exist():
    tables = "".join(path.read_text() for path in (ROOT / "proto-ipc/reasons").glob("*.def"))
    defined = re.findall(r'REASON\(\w+,\s*"(\w+)"', tables)
    reasons = (ROOT / "docs/reference/events.md").read_text().partition("\n## Reasons\n")[2]
    assert sorted(re.findall(r"^\| `(\w+)` \|", reasons, re.M)) == sorted(defined)


@pytest.mark.parametrize("topic_filter", ["#", "$share/g/#"])
def test_what_the_acl_filters_out_is_no_loss_but_what_it_withdraws_is(open_broker, topic_filter):
    user, writer = open_broker.add_user(acl=[rule("open"), rule("later")]), open_broker.connect()
    writer.publish("secret", "retained", 1, retain=True)
    reader = open_broker.connect(user=user, persistent=True)
    reader.subscribe(topic_filter, 1)
    writer.publish("secret", "live", 1)
    reader.expect_nothing()
    reader.disconnect()
    writer.publish("secret", "while away", 1)
    open_broker.wait_event(type="denied", reason="read_denied")
    assert open_broker.stats()["drops"] == {}

    writer.publish("later", "queued", 1)
    open_broker.api.patch(f"users/{user.username}", {"acl": [rule("open")]})
    open_broker.connect(reader.client_id, user=user, persistent=True).expect_nothing()
    assert open_broker.stats()["drops"] == {"read_denied": 1}
