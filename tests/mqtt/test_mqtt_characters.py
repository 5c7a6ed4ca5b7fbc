"""Characters that make strict subscribers hang up (5.0 section 5.4.9) are not passed on."""

import subprocess

import pytest

from harness import TIMEOUT, V311, Will, unique

DISALLOWED = "\x01\t\n\x1f\x7f\x80\x9f\ufdd0\ufdef\ufffe\uffff\U0001fffe\U0010ffff"
ALLOWED = " ~\xa0\ufdcf\ufdf0\ufeff\ufffd\U00010000\U0001fffd\U0010fffd"


def messages_with(topic, text):
    yield f"{topic}/{text}", {}
    yield topic, {"content_type": text}
    yield topic, {"response_topic": text}
    yield topic, {"user_properties": [("a", "b"), (text, "value")]}
    yield topic, {"user_properties": [("name", text)]}


@pytest.mark.parametrize("characters, code", [(DISALLOWED, 0x83), (ALLOWED, 0)],
                         ids=["disallowed", "allowed"])
def test_the_topic_and_every_text_property_is_checked(shared_broker, characters, code):
    writer = shared_broker.connect()
    for offset, character in enumerate(characters):
        for text in character, "x" * offset + character + "x" * 9:
            for topic, properties in messages_with(unique(), text):
                assert writer.publish(topic, qos=1, **properties) == code, (topic, properties)
    assert writer.publish(unique(), DISALLOWED, qos=1, correlation_data=DISALLOWED.encode()) == 0


def test_one_publisher_cannot_lock_a_strict_subscriber_out(open_broker):
    broker = open_broker
    broker.connect(version=V311).publish("t/a\x01", "3.1.1", qos=1, retain=True)
    broker.connect().publish("t/b", "property", qos=1, retain=True, content_type="\n")
    broker.connect().publish("$delayed/1/t/c\x01", "delayed", qos=1, retain=True)
    broker.connect("testator", will=Will("t/d\x01", "will", retain=True)).drop()
    broker.wait_event(reason="disallowed_character", clientId="testator")
    assert broker.api.request("POST", "publish", {"topic": "t/e\x01", "retain": True}).status == 400
    assert broker.stats()["drops"] == {"disallowed_character": 5}

    broker.connect().publish("t/z", "good", qos=1, retain=True)
    assert subprocess.run(["mosquitto_sub", "-V", "5", "-h", broker.host, "-p", str(broker.port),
                           "-t", "t/#", "-C", "1"], capture_output=True,
                          timeout=TIMEOUT).stdout == b"good\n"


def test_a_setting_lets_them_through(open_broker):
    open_broker.set(allowControlCharacters=True)
    client = open_broker.connect()
    client.subscribe("t/#")
    for topic, properties in messages_with("t", DISALLOWED):
        client.publish(topic, **properties)
        assert client.message().topic == topic
