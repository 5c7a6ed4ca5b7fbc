"""What was sent once is one message to a sink and to the history, whenever a kill comes."""

import pytest
from sinks import Sink

from harness import V5, Will, packets, wait_until
from harness.slow_sync import SlowSync


@pytest.mark.parametrize("kind", ["will", "delayed", "qos2"])
def test_a_kill_before_the_commit_doubles_nothing(make_broker, web, kind):
    broker = make_broker(anonymous=True, settings={"willGraceSeconds": 0}, start=False)
    disk = SlowSync(broker, 0)
    broker.start()
    sink = Sink(broker, "http", {"url": web.url}, "id")
    topic = f"{sink.topic}/x"
    broker.api.put("rules/history", [{"filter": topic}])
    reader, other = broker.connect(), broker.connect()
    reader.subscribe(topic)
    session = {"client_id": "sender", "persistent": True}
    sender = broker.connect(**session, will=Will(topic, "once") if kind == "will" else None)
    if kind == "delayed":
        sender.publish(f"$delayed/1/{topic}", "once")
    sender.publish("stored", "and all before it", qos=1, retain=True)
    qos2 = {"qos": 2, "packet_id": 7}

    with disk.holding():
        syncs = disk.syncs()
        other.send(packets.publish(V5, "stored", "for ever", qos=1, packet_id=1, retain=True))
        wait_until(lambda: disk.syncs() > syncs, "the store to be busy")
        if kind == "will":
            sender.drop()
        if kind == "qos2":
            sender.send(packets.publish(V5, topic, "once", **qos2))
        reader.message()
        sink.wait(matched=1)
        broker.stats()
        broker.kill("brokerd")
    broker.start("brokerd")

    def past():
        return [each["payload"] for each in broker.api.items("history", order="oldest")]

    if kind == "qos2":
        broker.connect(**session).send(packets.publish(V5, topic, "once", dup=True, **qos2))
    wait_until(lambda: past() and not broker.api.items("delayed"), "the message")
    broker.connect().publish(topic, "last", qos=1)
    wait_until(lambda: "last" in past(), "the last message")
    sink.wait(queued=0)
    assert past() == ["once", "last"]
    assert len({row["id"] for row in web.rows()}) == 2
