"""Queues and payloads that are on disk, and the warnings about them."""

import sqlite3
from contextlib import closing

import pytest

from harness import rule, wait_until
from storage_tools import MIB, make_room, payloads, retained, start_without_room, stored_bytes

COUNT = 3000
NUMBERS = [f"{number:0200}" for number in range(COUNT)]


@pytest.fixture
def broker(make_broker):
    return make_broker(anonymous=True, settings={"queueWindowBytes": 16384})


def leave(broker, client_id="away", topic="t", **options):
    with broker.connect(client_id, persistent=True, **options) as client:
        client.subscribe(topic, 1)
        client.disconnect()


def send(broker, topic="t", numbers=NUMBERS, **options):
    with broker.connect() as client:
        assert set(client.publish_all(((topic, text) for text in numbers), **options)) == {0}


def take(client, count):
    return payloads([message for _, message in zip(range(count), client.stream())])


def total(broker, name):
    return next(each for each in broker.api.get("usage")["totals"] if each["name"] == name)


def problems(broker, kind):
    return [each["subject"] for each in broker.stats()["attention"] if each["kind"] == kind]


def test_a_backlog_is_shown_outlives_a_kill_and_gives_its_space_back(broker):
    leave(broker)
    send(broker, numbers=NUMBERS * 10)
    broker.restart("brokerd", kill=True)
    [backlog] = broker.api.get("usage")["backlogs"]
    assert (backlog["name"], backlog["messages"]) == ("away", 10 * COUNT)
    assert backlog["messagesOnDisk"] > 10 * COUNT - 100
    metrics = broker.api.request("GET", "/metrics").body.decode()
    assert f'elxmqtt_backlog_messages{{client="away"}} {10 * COUNT}\n' in metrics
    assert f" {10 * COUNT} " in broker.ctl("usage", "show").stdout
    assert stored_bytes(broker) > 6 * MIB

    client = broker.connect("away", persistent=True)
    assert take(client, 10 * COUNT) == NUMBERS * 10
    client.expect_nothing()
    wait_until(lambda: stored_bytes(broker) < 2 * MIB, "the file to shrink")
    assert broker.stats()["messages"]["dropped"] == 0


def test_a_slow_clean_session_loses_nothing(broker):
    client = broker.connect(receive_maximum=10)
    client.subscribe("t", 1)
    send(broker)
    assert broker.api.get("usage")["backlogs"][0]["messagesOnDisk"] > COUNT - 100
    assert take(client, COUNT) == NUMBERS


def test_what_comes_back_from_disk_is_checked_for_rights_and_expiry(broker):
    user = broker.add_user(acl=[rule("t/#")])
    leave(broker, topic="t/#", user=user)
    send(broker, "t/secret")
    send(broker, "t/brief", message_expiry=1)
    send(broker, "t/kept")
    broker.api.patch(f"users/{user.username}", {"acl": [rule("t/brief"), rule("t/kept")]})
    send(broker, "probe", ["x"], retain=True, message_expiry=1)
    wait_until(lambda: not retained(broker), "the expiry")
    client = broker.connect("away", persistent=True, user=user)
    assert {message.topic for _, message in zip(range(COUNT), client.stream())} == {"t/kept"}
    assert broker.stats()["drops"] == {"read_denied": COUNT, "message_expired": COUNT + 1}


def test_a_full_disk_still_gives_its_backlog(broker):
    leave(broker)
    send(broker)
    broker.stop()
    start_without_room(broker)
    client = broker.connect("away", persistent=True)
    assert take(client, COUNT) == NUMBERS
    client.ping()
    make_room(broker)
    assert broker.stats()["queued"]["messages"] == 0


def test_a_changed_byte_costs_one_message_and_raises_a_problem(broker):
    leave(broker)
    send(broker)
    broker.stop("brokerd")
    with closing(sqlite3.connect(broker.data_dir / "broker.db")) as db, db:
        text = NUMBERS[1500].encode()
        [(row, entries)] = db.execute("SELECT id, entries FROM chunks WHERE instr(entries, ?)",
                                      [text])
        db.execute("UPDATE chunks SET entries = ? WHERE id = ?",
                   [entries.replace(text, b"x" + text[1:]), row])
    broker.start("brokerd")
    client = broker.connect("away", persistent=True)
    assert take(client, COUNT - 1) == NUMBERS[:1500] + NUMBERS[1501:]
    assert broker.stats()["drops"] == {"message_unreadable": 1}
    wait_until(lambda: problems(broker, "messages_lost") == ["away"], "the problem")


def test_a_backlog_outlives_the_replacement_of_a_corrupt_file(broker):
    leave(broker)
    send(broker)
    send(broker, "r", ["the damaged value"], retain=True)
    broker.stop("brokerd")
    path = broker.data_dir / "broker.db"
    path.write_bytes(path.read_bytes().replace(b"the damaged value", b"THE damaged value"))
    broker.start("brokerd")
    broker.wait_event(reason="store_corrupt")
    assert take(broker.connect("away", persistent=True), COUNT) == NUMBERS


def test_filling_comes_before_a_loss_and_both_outlive_a_restart(broker):
    broker.set(maxQueuedMessages=1000)
    leave(broker)
    send(broker, numbers=NUMBERS[:800])
    wait_until(lambda: problems(broker, "queue_filling") == ["away"], "the warning")
    assert not problems(broker, "messages_lost")
    send(broker, numbers=NUMBERS[800:])
    assert broker.stats()["drops"] == {"queue_full": 2000}
    broker.restart(kill=True)
    wait_until(lambda: problems(broker, "messages_lost") == problems(broker, "queue_filling")
               == ["away"], "both problems")
    assert [loss["messages"] for loss in broker.api.get("usage")["losses"]] == [2000]

    assert take(broker.connect("away", persistent=True), 1000) == NUMBERS[2000:]
    assert broker.ctl("usage", "clear-losses").returncode == 0
    broker.restart("brokerd", kill=True)
    wait_until(lambda: not problems(broker, "messages_lost"), "the problem to end")


def test_offline_sessions_near_their_cap_are_a_problem(broker):
    broker.set(maxOfflineSessions=4)
    for number in range(3):
        leave(broker, f"s{number}")
    wait_until(lambda: problems(broker, "total_filling") == ["offlineSessions"], "the problem")


def test_retained_and_delayed_payloads_go_to_disk_when_memory_is_short(broker):
    broker.set(maxMemoryBytes=48 * MIB)
    values = {f"r/{number}": bytes([65 + number % 26]) * 100_000 for number in range(60)}
    with broker.connect() as client:
        client.publish("$delayed/3600/never", b"d" * 1000, 1)
        client.publish("$delayed/3/later", b"l" * 1000, 1, retain=True)
        assert set(client.publish_all(values.items(), retain=True)) == {0}
    for _ in range(2):
        held = total(broker, "payloadBytes")
        assert held["used"] <= held["limit"] < 3 * MIB
        listed = broker.api.get("retained?filter=r/%23&maxPayload=4")["items"]
        assert {each["topic"]: each["payload"].encode() for each in listed} == {
            topic: value[:4] for topic, value in values.items()}
        reader = broker.connect()
        reader.subscribe("r/#")
        assert {each.topic: each.payload for each in reader.messages(len(values))} == values
        broker.restart("brokerd", kill=True)
    assert broker.api.get("delayed")["items"][-1]["payload"] == "d" * 1000
    reader = broker.connect()
    reader.subscribe("later")
    assert reader.message().payload == b"l" * 1000


def test_one_large_message_for_many_absent_sessions_is_stored_once(broker):
    for number in range(30):
        leave(broker, f"s{number}")
    send(broker, numbers=["f" * MIB, "after"])
    broker.restart("brokerd")
    assert stored_bytes(broker) < 3 * MIB
    for number in range(30):
        assert take(broker.connect(f"s{number}", persistent=True), 2) == ["f" * MIB, "after"]


def stored(broker, query):
    broker.stop("brokerd")
    with closing(sqlite3.connect(broker.data_dir / "broker.db")) as db:
        return db.execute(query).fetchall()


def test_a_payload_that_was_being_sent_when_stored_need_not_be_loaded(broker):
    broker.connect().subscribe("t")
    for number in range(8):
        leave(broker, f"s{number}")
    send(broker, numbers=["x" * 20_000] * 10)
    assert stored(broker, "SELECT count(*), min(pageable) FROM messages") == [(10, 1)]


def test_others_payloads_do_not_make_a_backlog_take_memory(broker):
    broker.set(maxMemoryBytes=48 * MIB)
    leave(broker)
    for number in range(5):
        send(broker, numbers=["x" * 600])
        send(broker, f"r/{number}", ["r" * 3 * MIB], retain=True)
    send(broker, numbers=NUMBERS)
    assert stored(broker, "SELECT count(*) FROM pins") == [(0,)]


def test_a_fleet_that_loses_in_turn_keeps_the_same_names(broker):
    broker.set(maxQueuedMessages=1)
    for number in range(60):
        leave(broker, f"s{number}")
    send(broker, numbers=["1", "2"])
    named = {loss["name"] for loss in broker.api.get("usage")["losses"]}
    send(broker, numbers=["3"])
    usage = broker.api.get("usage")
    assert {loss["name"] for loss in usage["losses"]} == named and usage["lostByOthers"] == 80
