"""Packets that arrive in one read are judged and routed as they would be one by one."""

import random

import pytest

from harness import V5, Type, packets, rule

TOPICS = ["open/a", "open/b", "open/" + "x" * 300, "shut/a", "old/a", "$delayed/600/open/a"]


@pytest.mark.parametrize("seed", range(3))
def test_a_burst_is_routed_message_by_message(broker, seed):
    broker.api.put("rules/rewrite", [{"action": "publish", "filter": "old/#", "regex": "^old/(.+)$",
                                      "destination": "open/$1"}])
    client = broker.connect(user=broker.add_user(acl=[rule("open/#")]))
    other = broker.connect(user=broker.add_user(acl=[rule("#")]))
    other.subscribe("#")
    chance = random.Random(seed)
    sent, own, all_of_them, no_local = [], [], [], {}
    topic = TOPICS[0]
    for number in range(1, 400):
        action = chance.random()
        topic = chance.choice(TOPICS) if chance.random() < 0.2 else topic
        routed = topic.replace("old/", "open/")
        if action < 0.1 and routed.startswith("open/"):
            no_local[routed] = chance.random() < 0.5
            sent.append(packets.subscribe(V5, number, [(routed, 4 * no_local[routed])]))
        elif action < 0.15 and routed in no_local:
            del no_local[routed]
            sent.append(packets.unsubscribe(V5, number, [routed]))
        else:
            sent.append(packets.publish(V5, topic, str(number)))
            message = (routed, str(number).encode())
            all_of_them += [message] * routed.startswith("open/")
            own += [message] * (no_local.get(routed) is False)
    end = ("open/end", b"")
    client.send(*sent, packets.subscribe(V5, 400, [(end[0], 0)]), packets.publish(V5, *end))
    answers = ((p.topic, p.payload) for p in iter(client.receive, None) if p.type == Type.PUBLISH)
    assert list(iter(answers.__next__, end)) == own
    assert [(p.topic, p.payload) for p in other.messages(len(all_of_them) + 1)] == [
        *all_of_them, end]


def test_a_verdict_does_not_outlast_its_read(broker):
    broker.api.post("groups", {"name": "writers", "acl": [rule("t")]})
    client = broker.connect(user=broker.add_user(acl=[], groups=["writers"]))
    assert client.publish_all([("t", "x")] * 2) == [0, 0]
    broker.api.patch("groups/writers", {"acl": []})
    assert client.publish_all([("t", "x")] * 2) == [0x87, 0x87]
