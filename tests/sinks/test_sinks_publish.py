"""Sinks that publish."""

import json

from sinks import Sink

from harness import unique


def test_a_row_takes_the_publish_path(hub):
    out = unique("alarm")
    sink = Sink(hub, "publish", {"topic": out + "/${room}/${topic}", "retain": True},
                "payload.room, topic")
    sink.publish('{"room": "a/#"}')
    sink.wait(sent=1)
    reader = hub.connect()
    reader.subscribe(f"{out}/#", qos=2)
    message = reader.message()
    assert (message.topic, message.qos) == (f"{out}/a%2F%23/{sink.topic}/x", 1)
    assert json.loads(message.payload) == {"room": "a/#", "topic": f"{sink.topic}/x"}

    sink.patch(publish={"topic": "$SYS/${room}"})
    assert sink.trial("test", '{"room": "a"}')["detail"] == "clients cannot publish to this topic"
    sink.publish('{"room": "a"}')
    sink.wait(setAside=1, dropped=0)


def test_many_rows_keep_their_order(hub):
    out = unique("copy")
    sink = Sink(hub, "publish", {"topic": out, "format": "text", "template": "${n}"})
    reader = hub.connect()
    reader.subscribe(out)
    assert sink.trial("test", '{"n": -1}')["outcome"] == "taken"
    sink.publish_numbers(range(3000))
    assert [int(message.payload) for message in reader.messages(3000)] == list(range(3000))


def test_sinks_that_feed_each_other_come_to_an_end(hub):
    first = Sink(hub, "publish", {"topic": "${topic}/again"}, "topic")
    first.publish("1")
    first.wait(matched=1, sent=1, queued=0)

    second = Sink(hub, "publish", {"topic": f"{first.topic}/back"}, "topic")
    first.patch(publish={"topic": f"{second.topic}/forth"})
    first.publish("2")
    first.wait(matched=3, sent=2, dropped=1, queued=0)
    second.wait(matched=1, sent=1, queued=0)
    hub.wait_event(type="dropped", reason="sink_loop", clientId=first.name)


def test_a_chain_ends_after_four_sinks(hub):
    chain = [Sink(hub, "publish", {"topic": unique()})]
    while len(chain) < 5:
        chain.insert(0, Sink(hub, "publish", {"topic": f"{chain[0].topic}/x"}))
    chain[0].publish_numbers([1])
    chain[3].wait(sent=1)
    chain[4].wait(sent=0, dropped=1)
