"""What the tests of logins share."""

import pytest

from harness import Refused, unique, wait_until

NOT_AUTHORIZED, BAD_CREDENTIALS, UNAVAILABLE, BANNED = 0x87, 0x86, 0x88, 0x8A


def refusal(broker, client_id=None, **options):
    """Tries a login that must fail. Returns the code in CONNACK, and the event."""
    client_id = client_id or unique("c")
    before = set()

    def new_events():
        return [event for event in broker.events(clientId=client_id, type="refused")
                if event["id"] not in before]

    before.update(event["id"] for event in new_events())
    with pytest.raises(Refused) as refused:
        broker.connect(client_id, **options)
    return refused.value.code, wait_until(new_events, "the event of the refusal")[0]


def why_refused(broker, client_id=None, **options):
    """The code in CONNACK, and the reason in the event."""
    code, event = refusal(broker, client_id, **options)
    return code, event["reason"]


def may_publish(client, topic, **options):
    return client.publish(topic, "x", **{"qos": 1, **options}) < 0x80


def may_subscribe(client, topic_filter, qos=0):
    return client.subscribe(topic_filter, qos) < 0x80


def topics(client):
    """Of all the messages that wait for a client."""
    return sorted(message.topic for message in client.drain())


def elsewhere(database, parameters=""):
    """Its DSN, still on loopback, but not under a name that counts as this machine."""
    return database.dsn(parameters).replace("127.0.0.1", "127.1")
