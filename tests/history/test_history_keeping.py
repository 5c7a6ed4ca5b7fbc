"""What the history keeps through kills, full disks and wrong clocks, and when it lets go."""

import json
import os
import random
import resource
import signal
import tarfile
import time
from contextlib import contextmanager

from keeping import DAY, files, keep, past, payloads, settled

from harness import V5, V311, wait_until
from harness.actors import Publisher, Stage
from harness.clock import FakeClock

KILLS = int(os.environ.get("ELX_CRASH_KILLS", 6))
SEED = int(os.environ.get("ELX_CRASH_SEED", 1))
DEPARTURES = "$SYS/brokers/+/clients/+/disconnected"


def departures(broker):
    return [(each["clientid"], each["reason"])
            for each in map(json.loads, payloads(broker, DEPARTURES))]


def numbers(count, start=0):
    return [str(number) for number in range(start, start + count)]


def size_on_disk(broker):
    return sum(path.stat().st_size for path in (broker.data_dir / "history").iterdir())


@contextmanager
def full_disk(broker):
    """No file can be written past its first 4 KiB."""
    pid = broker.pid()
    before = resource.prlimit(pid, resource.RLIMIT_FSIZE)
    resource.prlimit(pid, resource.RLIMIT_FSIZE, (4096, before[1]))
    yield
    resource.prlimit(pid, resource.RLIMIT_FSIZE, before)


def test_without_a_rule_there_is_nothing(open_broker):
    open_broker.connect().publish("a", "1", qos=1)
    assert open_broker.stats()["history"] is None
    assert past(open_broker) == []
    assert not (open_broker.data_dir / "history").exists()
    assert b"history" not in open_broker.api.request("GET", "/metrics").body


def test_kills_lose_and_double_nothing(make_broker):
    """At QoS 2 a publisher's own repeats are no new messages, so each must be there just once."""
    dice = random.Random(SEED)
    broker = make_broker(anonymous=True, settings={"maxInflight": 200})
    keep(broker, ("stream/#", DAY), ("stream/b", 2 * DAY))
    publishers = [Publisher("a", V5, dice, 2), Publisher("b", V311, dice, 2)]
    for publisher in publishers:
        publisher.prepare(broker)
    for _ in range(KILLS):
        stage = Stage(broker, publishers)
        stage.play(dice.randint(100, 1500))
        if dice.random() < 0.5:
            stage.turn()
        os.kill(broker.pid(), signal.SIGKILL)
        assert broker.wait_exit("brokerd") == -signal.SIGKILL
        stage.hear_out()
        broker.start("brokerd")
    stage = Stage(broker, publishers)
    while any(publisher.unfinished for publisher in publishers):
        stage.turn()
    settled(broker)
    broker.restart("brokerd", kill=True)
    stage.hear_out()
    settled(broker)
    for publisher in publishers:
        kept = past(broker, f"stream/{publisher.name}")
        assert [message["payload"] for message in kept] == numbers(publisher.sent)
        assert {message["clientId"] for message in kept} == {publisher.name}


def test_messages_wait_for_a_failing_history_even_through_a_kill(open_broker):
    obstacle = open_broker.data_dir / "history"
    obstacle.touch()
    keep(open_broker, "#")
    client = open_broker.connect()
    for number in numbers(1500):
        client.publish("at/qos0", number)
    assert client.publish("at/qos1", "last", qos=1) == 0
    assert str(obstacle) in open_broker.wait_event(reason="history_failing")["detail"]
    wait_until(lambda: ("store_failing", "history") in [
        (problem["kind"], problem["subject"]) for problem in open_broker.stats()["attention"]])
    metrics = open_broker.api.request("GET", "/metrics").body.decode().splitlines()
    assert {"elxmqtt_history_failing 1", "elxmqtt_history_queued_messages 1501"} <= set(metrics)

    open_broker.restart("brokerd", kill=True)
    wait_until(lambda: open_broker.stats()["history"]["failing"])
    obstacle.unlink()
    open_broker.wait_event(reason="history_recovered")
    settled(open_broker)
    assert payloads(open_broker) == [*numbers(1500), "last"]


def test_a_full_disk_loses_nothing_and_stops_nobody(open_broker):
    keep(open_broker, "kept/#")
    client, reader = open_broker.connect(), open_broker.connect()
    reader.subscribe("#")
    client.publish("kept/a", "0", qos=1)
    settled(open_broker)
    with full_disk(open_broker):
        client.publish("kept/a", "1")
        wait_until(lambda: (now := open_broker.stats())["history"]["failing"]
                   and now["store"]["failing"])
        for number in numbers(100, 2):
            client.publish("kept/a", number)
        assert client.publish("kept/a", "refused", qos=1) >= 0x80
        assert len(reader.drain()) == 102
        assert payloads(open_broker) == ["0"]
    assert settled(open_broker)["dropped"] == 0
    assert payloads(open_broker) == numbers(102)


def test_files_expire_by_the_present_rules(open_broker):
    keep(open_broker, ("brief", 1), ("raised", 3), ("lowered", DAY), ("removed", 2 * DAY))
    client = open_broker.connect()
    client.publish_all((topic, topic) for topic in ("brief", "raised", "lowered", "removed"))
    assert settled(open_broker)["stored"] == 4
    keep(open_broker, ("brief", 1), ("raised", DAY), ("lowered", 4))
    wait_until(lambda: [path.stem.partition("-")[2] for path in files(open_broker)]
               == ["3", str(2 * DAY)], "two files to expire")
    assert payloads(open_broker) == ["raised", "removed"]

    keep(open_broker, ("#", 1))
    wait_until(lambda: not files(open_broker), "the others to expire")
    keep(open_broker)
    wait_until(lambda: open_broker.stats()["history"] is None, "the history to end")
    assert not (open_broker.data_dir / "history").exists()
    assert open_broker.stats()["messages"]["dropped"] == 0


def test_the_size_limit_takes_the_oldest_of_the_largest_series(make_broker):
    broker = make_broker(anonymous=True, settings={"maxHistoryBytes": 1 << 20})
    keep(broker, ("meter", 30 * DAY), ("flood", DAY))
    client = broker.connect()
    client.publish("meter", "first", qos=1)
    client.publish_all(("flood", number.ljust(2000)) for number in numbers(1000))
    assert (1 << 19) < settled(broker)["bytes"] <= (1 << 20)
    broker.wait_event(reason="history_full")
    broker.stop("brokerd")
    assert size_on_disk(broker) <= 1 << 20
    left = [payload.strip() for payload in payloads(broker, "flood")]
    assert len(left) > 100 and left == numbers(len(left), 1000 - len(left))
    assert payloads(broker, "meter") == ["first"]


def test_a_wrong_clock_costs_nothing(make_broker):
    broker = make_broker(anonymous=True, start=False)
    clock = FakeClock(broker)
    broker.start()
    keep(broker, "#")
    for shift in (0, -3600, 400 * DAY, 0):
        clock.shift(shift)
        broker.api.post("publish", {"topic": "a", "payload": str(shift)})
        settled(broker)
    assert payloads(broker) == ["-3600", "0", "0", str(400 * DAY)]


def test_a_damaged_or_deleted_file_costs_only_itself(open_broker):
    def publish(topic, payload):
        open_broker.api.post("publish", {"topic": topic, "payload": payload})
        settled(open_broker)

    keep(open_broker, ("a", DAY), ("b", 2 * DAY))
    publish("a", "damaged")
    publish("b", "intact")
    open_broker.stop("brokerd")
    files(open_broker)[0].write_bytes(b"\xff" * 8192)
    open_broker.start("brokerd")
    assert files(open_broker)[0].name in open_broker.wait_event(reason="history_damaged")["detail"]
    publish("a", "deleted")
    files(open_broker)[-1].unlink()
    publish("a", "new")
    assert payloads(open_broker) == ["intact", "new"]
    assert open_broker.api.get("history")["damagedFiles"] == 1
    result = open_broker.ctl("history")
    assert result.returncode == 1 and "intact" in result.stdout and "damaged" in result.stderr


def test_a_delayed_message_that_fell_due_while_the_broker_was_down_is_kept(open_broker):
    keep(open_broker, "late")
    client = open_broker.connect("sender")
    client.publish("$delayed/1/late", "at QoS 0")
    client.publish("stored", "with it", qos=1, retain=True)
    due = time.time() + 1
    open_broker.kill("brokerd")
    wait_until(lambda: time.time() > due)
    open_broker.start("brokerd")
    [message] = wait_until(lambda: past(open_broker))
    assert (message["payload"], message["clientId"]) == ("at QoS 0", "sender")


def test_it_works_without_persistence(make_broker):
    broker = make_broker(anonymous=True, config={"persistence": False})
    keep(broker, "#", DEPARTURES)
    broker.connect("pump").publish_all(("a", number) for number in numbers(50))
    broker.restart("brokerd")
    assert payloads(broker) == numbers(50)
    assert departures(broker) == [("pump", "shutdown")]


def test_the_departures_of_a_shutdown_are_there_before_the_next_start(open_broker):
    keep(open_broker, DEPARTURES)
    open_broker.connect("pump")
    open_broker.stop("brokerd")
    assert departures(open_broker) == [("pump", "shutdown")]
    open_broker.start("brokerd")
    settled(open_broker)
    assert departures(open_broker) == [("pump", "shutdown")]


def test_a_backup_has_the_history_if_asked(make_broker):
    broker = make_broker(anonymous=True, settings={"maxHistoryBytes": 2 << 20})
    keep(broker, "#")
    sent = [number.ljust(1000) for number in numbers(300)]
    broker.connect().publish_all(("a", payload) for payload in sent)
    assert settled(broker)["files"] > 1
    assert broker.ctl("backup", "plain.tar").returncode == 0
    with tarfile.open(broker.dir / "plain.tar") as tar:
        assert not [name for name in tar.getnames() if "history" in name]

    assert broker.ctl("backup", "--history", "whole.tar").returncode == 0
    new = make_broker(start=False)
    config = new.config_path.read_text()
    new.config_path.unlink()
    assert broker.ctl("restore", "whole.tar", new.dir).returncode == 0
    new.config_path.write_text(config)
    new.start()
    settled(new)
    assert payloads(new) == sent
