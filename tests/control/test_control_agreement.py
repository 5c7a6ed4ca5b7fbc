"""What explain foretells about random rules, queues and clients is what real clients then meet."""

import random
from collections import Counter

import pytest

from harness import Refused, rule

TOPICS = ["a/a", "a/b", "b/a", "u0/a", "u1/b"]
FILTERS = ["#", "a/#", "+/a", "b/+", "a/b"]
USERS = ["u0", "u1", "u2"]
ROUNDS = 10


def random_acl(rng, least=0):
    return [rule(rng.choice([*FILTERS, "$u/#"]), rng.choice(["read", "write", *["readwrite"] * 3]),
                 allow=rng.random() < 0.8) for _ in range(rng.randint(least, 3))]


def explain(broker, action, topic, **more):
    return broker.api.post("explain", {"action": action, "topic": topic, **more})


@pytest.mark.parametrize("seed", [1, 2])
def test_trying_unsaved_rights_foretells_what_they_do_once_saved(broker, seed):
    rng = random.Random(seed)
    users = {name: broker.add_user(name) for name in USERS}
    broker.connect("taken", user=broker.add_user("owner"), persistent=True).disconnect()
    broker.api.post("bans", {"kind": "clientId", "value": "barred"})
    broker.api.patch("users/u2", {"enabled": False})
    met = Counter()
    for _ in range(ROUNDS):
        unsaved = {"sharedAcl": random_acl(rng), "anonymousAcl": random_acl(rng),
                   "allowAnonymous": rng.random() < 0.7}
        own = random_acl(rng)
        questions = []
        for _ in range(12):
            action = rng.choice(["publish", "subscribe"])
            name = rng.choice(["", "", "u0", "u0", "u1", "u1", "u2"])
            question = {"action": action, "username": name, "broker": unsaved,
                        "topic": rng.choice(TOPICS if action == "publish" else FILTERS),
                        "clientId": rng.choice([*["c"] * 8, "barred", "taken"]),
                        **({"acl": own} if name == "u0" else {})}
            questions.append((question, broker.api.post("explain", question)))

        broker.set(**unsaved)
        broker.api.patch("users/u0", {"acl": own})
        for question, answer in questions:
            try:
                client = broker.connect(question["clientId"], user=users.get(question["username"]))
            except Refused as refusal:
                reason = {0x85: "session_owned", 0x86: "user_disabled", 0x8A: "banned",
                          0x87: "anonymous_not_allowed"}[refusal.code]
            else:
                act = client.publish if question["action"] == "publish" else client.subscribe
                reason = "" if act(question["topic"], qos=1) < 0x80 else (
                    question["action"] + "_denied")
                client.disconnect()
            assert (answer["allowed"], answer["reason"]) == (not reason, reason), question
            met[reason] += 1
        broker.api.patch("users/u1", {"acl": random_acl(rng)})
    assert len(met) == 7, met


class Subscriber:
    """A persistent session that reads what it is sent, but acknowledges nothing until the end."""

    def __init__(self, broker, rng, name, user):
        self.broker, self.name, self.user = broker, name, user
        self.client = broker.connect(name, user=user, persistent=True, receive_maximum=1,
                                     maximum_packet_size=rng.choice([1000, 1000, 100]))
        shared = rng.random() < 0.4
        self.filter = ("$share/g/" if shared else "") + rng.choice(FILTERS[:2 if shared else None])
        self.client.subscribe(self.filter, rng.choice([0, 1, 1, 2]))
        self.party = self.filter if shared else name
        if rng.random() < 0.4:
            self.client.disconnect()
            self.client = None


@pytest.mark.parametrize("seed", [1, 2])
def test_a_trace_foretells_what_becomes_of_the_message(broker, seed):
    rng = random.Random(seed)
    users = [broker.add_user(name) for name in USERS]
    sender = broker.connect("sender", user=broker.add_user("sender"))
    met = Counter()
    for _ in range(ROUNDS):
        drop_newest = rng.random() < 0.7
        broker.set(maxQueuedMessages=rng.randint(1, 2),
                   queueOverflow="dropNewest" if drop_newest else "dropOldest")
        for user in users:
            broker.api.patch(f"users/{user.username}", {"acl": [*random_acl(rng), rule("#")]})
        subscribers = [Subscriber(broker, rng, f"s{n}", rng.choice(users)) for n in range(5)]
        for _ in range(10):
            topic, qos = rng.choice(TOPICS), rng.choice([0, 1, 1, 2])
            answer = explain(broker, "publish", topic, clientId="sender", qos=qos)
            # A group has one outcome, which its members that may read the topic all show.
            told = {}
            for receiver in sorted(answer["receivers"], key=lambda each: each["allowed"]):
                party = next(s.party for s in subscribers if s.name == receiver["clientId"])
                told[party] = (receiver["outcome"], receiver["reason"])
            before = broker.stats()
            sender.publish(topic, qos=qos)
            sender.ping()
            sent = {s.party for s in subscribers if s.client and s.client.arrived()}
            after = broker.stats()

            outcomes = Counter(outcome for outcome, _ in told.values())
            assert sent == {party for party in told if told[party][0] == "sent"}, told
            drops = Counter(after["drops"]) - Counter(before["drops"])
            foretold = Counter(why for outcome, why in told.values() if outcome == "dropped")
            # Beyond those, a message that is queued may push one older message out.
            pushed_out = drops - foretold
            assert not foretold - drops and set(pushed_out) <= {"queue_full"}, (told, drops)
            assert pushed_out["queue_full"] <= outcomes["queued"], (told, drops)
            grown = after["queued"]["messages"] - before["queued"]["messages"]
            assert 0 <= grown + pushed_out["queue_full"] - outcomes["queued"] <= len(sent), told
            met.update(told.values())
        for subscriber in subscribers:
            broker.api.delete(f"clients/{subscriber.name}", session=True)
    assert len(met) == 5, met


def test_a_publish_tells_who_got_it_and_who_lost_it(open_broker):
    open_broker.set(maxQueuedMessages=1, queueOverflow="dropNewest")
    small = open_broker.connect(maximum_packet_size=100)
    reader, away = open_broker.connect(), open_broker.connect(persistent=True)
    for client in (small, reader, away):
        client.subscribe("a", 1)
    away.disconnect()

    def publish(topic="a", **more):
        reply = open_broker.api.post("publish", {"topic": topic, **more})
        return reply["sent"], reply["queued"], reply["drops"], reply["delaySeconds"]

    assert publish(qos=0) == (2, 0, {"offline_qos0": 1}, 0)
    assert publish(qos=1) == (2, 1, {}, 0)
    assert publish(qos=1, payload="x" * 100) == (
        1, 0, {"queue_full": 1, "too_large_for_client": 1}, 0)
    assert publish("$delayed/600/a") == (0, 0, {}, 600)
    assert open_broker.stats()["drops"] == {"offline_qos0": 1, "queue_full": 1,
                                            "too_large_for_client": 1}
    assert (len(small.drain()), len(reader.drain())) == (2, 3)
