"""$delayed/{seconds}/{topic}, and its routes."""

import time

import pytest

from harness import V311, Closed, rule
from storage_tools import let_pass, payloads, restored, retained


def test_a_message_is_held_for_its_interval(open_broker):
    reader, writer = open_broker.connect(), open_broker.connect()
    reader.subscribe("alarm/#", qos=2)
    reader.subscribe("$delayed/#")
    sent = time.monotonic()
    assert writer.publish("$delayed/2/alarm/b", "last", qos=2, retain=True,
                          content_type="text/plain") == 0
    writer.publish("$delayed/600/alarm/never", "never", qos=1, retain=True)
    for number in range(20):
        writer.publish("$delayed/1/alarm/a", str(number), qos=number % 2)

    early = [message for message in reader.messages(20) if time.monotonic() - sent >= 1]
    last = reader.message()
    assert time.monotonic() - sent >= 2
    assert payloads(early) == [str(number) for number in range(20)]
    assert (last.topic, last.qos, last.properties) == ("alarm/b", 2, {"content_type": "text/plain"})
    reader.expect_nothing()
    assert retained(open_broker) == {"alarm/b": b"last"}
    assert open_broker.stats()["delayed"] == 1


@pytest.mark.parametrize("rest", ["0/t", "-1/t", "1.5/t", " 1/t", "x/t", "/t", "4294968/t",
                                  "18446744073709551617/t", "5", "5/"])
def test_a_bad_interval_is_refused(shared_broker, rest):
    before = shared_broker.stats()["delayed"]
    assert shared_broker.connect().publish(f"$delayed/{rest}", "x", qos=1) == 0x90
    assert shared_broker.stats()["delayed"] == before


def test_rewrite_and_rights_apply_to_the_inner_topic(broker):
    broker.api.put("rules/rewrite", [{"action": "publish", "filter": "old/#", "regex": "^old/(.+)$",
                                      "destination": "own/$1"}])
    writer = broker.connect(user=broker.add_user(acl=[rule("own/#"), rule("$delayed/#")]))
    assert writer.publish("$delayed/600/other/t", "x", qos=1) == 0x87
    assert writer.publish("$delayed/600/$SYS/t", "x", qos=1) == 0x87
    assert writer.publish("$delayed/600/old/t", "x", qos=1) == 0
    assert [item["topic"] for item in broker.api.items("delayed")] == ["own/t"]


def test_a_full_queue_refuses(make_broker):
    broker = make_broker(anonymous=True, programs=["brokerd"], settings={"maxDelayedMessages": 2})
    assert broker.connect().publish_all([("$delayed/600/t", "x")] * 3) == [0, 0, 0x97]
    with pytest.raises(Closed):
        broker.connect(version=V311).publish("$delayed/600/t", "x", qos=1)


def test_what_fell_due_while_down_is_delivered_at_the_start_and_once(make_broker):
    broker = make_broker(anonymous=True, programs=["brokerd"])
    reader = broker.connect("reader", persistent=True)
    reader.subscribe("t", qos=2)
    reader.disconnect()
    writer = broker.connect()
    for seconds, payload in [(600, "not yet"), (1, "first"), (1, "second")]:
        writer.publish(f"$delayed/{seconds}/t", payload, qos=2)
    published = time.time()
    broker.kill()
    let_pass(1.1, published)
    broker.start()

    reader = broker.connect("reader", persistent=True)
    assert payloads(reader.drain()) == ["first", "second"]
    reader.subscribe("barrier")
    broker.restart(kill=True)
    assert restored(broker).endswith("delayed=1")
    broker.connect("reader", persistent=True).expect_nothing()


def test_listing_and_cancelling(open_broker):
    broker, api = open_broker, open_broker.api
    writer = broker.connect()
    writer.publish_all([("$delayed/4294967/far", b"\xff"), ("$delayed/600/near", "a"),
                        ("$delayed/900/mid", "b")])
    near, mid, far = api.items("delayed", limit=2)
    assert (near["topic"], near["payload"], near["encoding"]) == ("near", "a", "text")
    assert 540 < near["secondsLeft"] <= 600
    assert (far["payload"], far["encoding"]) == ("/w==", "base64")
    assert [item["id"] for item in api.items("delayed", q="mi")] == [mid["id"]]

    assert api.request("DELETE", f"delayed/{mid['id']}").status == 204
    broker.restart("brokerd", kill=True)
    assert [item["id"] for item in api.items("delayed")] == [near["id"], far["id"]]
    for gone in (mid["id"], "nonsense"):
        assert api.request("DELETE", f"delayed/{gone}").status == 404

    assert api.request("DELETE", "delayed").status == 204
    broker.restart("brokerd", kill=True)
    assert api.items("delayed") == []
