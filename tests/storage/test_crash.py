"""SIGKILL at random moments loses nothing acknowledged.

ELX_CRASH_KILLS and ELX_CRASH_SEED choose a longer or another run.
"""

import os
import random
import signal
import time

import pytest

from harness import V5, V311
from harness.actors import Publisher, Retainer, Stage, Subscriber, Toggler

KILLS = int(os.environ.get("ELX_CRASH_KILLS", 20))
SEED = int(os.environ.get("ELX_CRASH_SEED", 1))


def cast(dice):
    return ([Publisher("p1", V5, dice, 1), Publisher("p2", V5, dice, 2),
             Publisher("p3", V311, dice, 1), Publisher("p4", V311, dice, 2)],
            [Subscriber("s1", V311, dice, 1), Subscriber("s2", V5, dice, 2),
             Subscriber("s3", V311, dice, 2), Subscriber("s4", V5, dice, 2, "$share/g/stream/+")],
            [Retainer("retainer", V5, dice), Toggler("toggler", V311, dice)])


@pytest.mark.parametrize("window", [8 << 20, 2048], ids=["in_memory", "spilling"])
def test_kills_lose_nothing_acknowledged(make_broker, window):
    dice = random.Random(SEED)
    broker = make_broker(anonymous=True, programs=["brokerd"], start=False,
                         settings={"queueWindowBytes": window})
    publishers, subscribers, editors = cast(dice)

    def start(present):
        broker.start()
        for actor in (*subscribers, *editors, *publishers):
            actor.prepare(broker)
        broker.close_clients()
        return Stage(broker, present)

    for _ in range(KILLS):
        stage = start([*publishers, *editors, *dice.sample(subscribers, dice.randint(2, 4))])
        stage.play(dice.randint(1, dice.choice([100, 4000, 8000])))
        # At once, to catch an acknowledgement that ran ahead; or in the midst of the next work.
        if dice.random() < 0.5:
            stage.turn()
            time.sleep(dice.random() * 0.002)
        os.kill(broker.pid(), signal.SIGKILL)
        assert broker.wait_exit("brokerd") == -signal.SIGKILL
        stage.hear_out()
        if dice.random() < 0.1:
            broker.spawn("brokerd")
            time.sleep(dice.random() * 0.1)
            broker.kill()

    stage = start([*publishers, *subscribers])
    sent = {publisher.name: publisher.sent for publisher in publishers}
    while (any(publisher.unfinished for publisher in publishers)
           or any(each.expected != sent or each.unreleased for each in subscribers)):
        stage.turn()
    broker.kill()
    stage.hear_out()
    print(f"{KILLS} kills, seed {SEED}: {sum(sent.values())} messages, "
          f"{sum(editor.edits for editor in editors)} edits")
