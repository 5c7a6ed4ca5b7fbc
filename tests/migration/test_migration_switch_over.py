"""The steps of docs/mosquitto.md, with a real Mosquitto that bridges to another."""

import itertools
import json
import threading
from contextlib import contextmanager

import pytest

from harness import V311, Mosquitto, Type, User, packets, wait_until
from migration_helpers import PASSWORD, accounts, run

DEVICE = User("device", PASSWORD)


@pytest.fixture
def make_site(make_mosquitto, tmp_path):
    """A Mosquitto with a database, and its configuration's path."""
    def make(more=""):
        (tmp_path / "passwd").write_text(accounts("device", "sleeper"))
        site = make_mosquitto(f"password_file {tmp_path}/passwd\npersistence true\n"
                              f"persistence_location {tmp_path}\nmax_queued_messages 0\n{more}")
        return site, site.dir / "mosquitto.conf"

    return make


def bridge_to(cloud: Mosquitto, more=""):
    return (f"connection up\naddress {cloud.host}:{cloud.port}\n"
            f"topic commands/# in 1\ntopic readings/# out 1\n{more}")


def wait_for_bridge(cloud, site):
    """Until a command crosses, and so the bridge has subscribed."""
    sender, receiver = cloud.connect(), site.connect()
    receiver.subscribe("commands/probe")
    wait_until(lambda: sender.publish("commands/probe", qos=1) == 0, "the bridge")
    receiver.message()
    receiver.disconnect()


@contextmanager
def commands_flowing(cloud):
    """Gives the list of those that the cloud has acknowledged, which grows meanwhile."""
    sender, sent, stop = cloud.connect(), [], threading.Event()

    def send():
        for number in itertools.count():
            assert sender.publish("commands/door", str(number), qos=1) == 0
            sent.append(number)
            if stop.wait(0.003):
                return

    thread = threading.Thread(target=send)
    thread.start()
    try:
        yield sent
    finally:
        stop.set()
        thread.join()


def numbers(messages):
    return [int(message.payload) for message in messages]


def receive_up_to(client, last):
    received = []
    while last not in received[-1:]:
        received += numbers([client.message()])
    return received


def test_no_command_is_lost_while_traffic_flows(broker, make_mosquitto, make_site):
    cloud = make_mosquitto("max_queued_messages 0\nset_tcp_nodelay true")
    site, config = make_site(bridge_to(cloud))
    wait_for_bridge(cloud, site)
    logins = {"device": {"user": DEVICE, "version": V311, "persistent": True},
              "sleeper": {"user": User("sleeper", PASSWORD), "persistent": True}}
    device, sleeper = (site.connect(name, **login) for name, login in logins.items())
    for client in (device, sleeper):
        client.subscribe("commands/door", qos=1)
    sleeper.disconnect()

    with commands_flowing(cloud) as sent:
        tag = run(broker, config, "--dry-run", "--no-retained")[1]["etag"]
        assert run(broker, config, "--if-match", tag, "--no-retained")[0] == 0
        early = broker.ctl("import", "mosquitto", config, "--switch-over")
        assert early.returncode == 1 and "still answers" in early.stderr
        assert broker.api.get("bridges/up")["state"] == "disabled"
        # The device takes some, and leaves the rest in flight and in its queue.
        received = numbers(device.messages(20))
        wait_until(lambda: len(sent) > 60, "more commands")
        assert received == sent[:20] and "already connected" not in cloud.log()

        site.stop()
        status, report = run(broker, config, "--switch-over")
        assert (status, report["switchOver"]["sessions"]["copied"]) == (0, 2)
        broker.configure({"mqtt": {"tcp": f"{site.host}:{site.port}"}})
        broker.port = site.port
        broker.restart()
        device, sleeper = (broker.connect(name, **login) for name, login in logins.items())
        so_far = len(sent)
        wait_until(lambda: len(sent) > so_far + 20, "more commands")

    # QoS 1 may repeat what was in flight, but keeps the order of first arrivals.
    assert list(dict.fromkeys(received + receive_up_to(device, sent[-1]))) == sent
    assert list(dict.fromkeys(receive_up_to(sleeper, sent[-1]))) == sent


def test_a_mosquitto_on_another_port_is_not_taken_for_stopped(broker, make_site, free_port,
                                                              tmp_path):
    site, config = make_site()
    site.stop()  # so its database looks final
    site.start()
    # As a container's are, whose ports are published under other numbers.
    for port in site.port, site.tls_port:
        config.write_text(config.read_text().replace(f"listener {port}", f"listener {free_port()}"))
    copy = tmp_path / "copy.conf"
    copy.write_text(config.read_text())
    before, relocated = broker.api.get("export"), (copy, "--relocate", f"/mosquitto={tmp_path}")
    for arguments, words in [((config,), f"as process {site.pid()}"), (relocated, "add --from"), (
            (*relocated, "--from", f"{site.host}:{site.port}"), "still answers")]:
        assert words in broker.ctl("import", "mosquitto", *arguments, "--switch-over").stderr
    assert broker.api.get("export") == before


def test_a_bridge_keeps_its_backlog_and_the_id_of_another_host(broker, make_mosquitto, make_site,
                                                               tmp_path):
    cloud = make_mosquitto()
    site, config = make_site(bridge_to(cloud, "clientid container.up"))
    wait_for_bridge(cloud, site)
    cloud.stop()
    site.connect().publish_all(("readings/1", str(number)) for number in range(50))
    site.stop()
    cloud.start()
    reader = cloud.connect()
    reader.subscribe("readings/#", qos=1)

    # As if Mosquitto had made the id from the name of its container.
    config.write_text(config.read_text().replace("clientid container.up", ""))
    done = broker.ctl("import", "mosquitto", config, "--switch-over")
    assert "Queued messages: 50 taken over." in done.stdout, done.stderr
    assert numbers(reader.messages(50)) == list(range(50))
    bridge = broker.api.get("bridges/up")
    assert (bridge["clientId"], bridge["stateTopic"]) == (
        "container.up", "$SYS/broker/connection/container.up/state")

    status, report = run(broker, config, "--switch-over")
    assert (status, report["switchOver"]["queued"]) == (0, {"copied": 0, "kept": 50, "failed": 0})


def test_sessions_and_retained_messages_come_over_whole(broker, make_site):
    site, config = make_site()
    owners = {"named": DEVICE, "anonymous-1": None, "anonymous-2": None, "anonymous-3": None}
    for client_id, user in owners.items():
        client = site.connect(client_id, user=user, persistent=True)
        client.subscribe("a/#", qos=2, retain_as_published=True, subscription_ids=[7])
        client.disconnect()
    writer = site.connect("writer", persistent=True)
    properties = {"content_type": "raw", "correlation_data": b"\0\1"}
    writer.publish("a/rich", b"\xff\0", qos=2, retain=True, message_expiry=1000, **properties)
    writer.publish("$aws/state", "new", qos=1, retain=True)
    writer.send(packets.publish(writer.version, "a/held", "x", qos=2, packet_id=9))
    writer.expect(Type.PUBREC, 9)
    broker.api.post("publish", {"topic": "$aws/state", "payload": "old", "retain": True})
    site.stop()

    status, report = run(broker, config, "--switch-over")
    assert (status, report["switchOver"]["retained"]["copied"]) == (0, 2)
    broker.restart(kill=True)
    assert broker.api.get("retained", filter="$aws/state")["items"][0]["payload"] == "new"
    for client_id, user in owners.items():
        rich, held = broker.connect(client_id, user=user, persistent=True).drain()
        assert 900 < rich.properties.pop("message_expiry") <= 1000
        assert (rich.payload, rich.qos, rich.retain) == (b"\xff\0", 2, True)
        assert rich.properties == {**properties, "subscription_ids": [7]}
        assert (held.topic, held.properties) == ("a/held", {"subscription_ids": [7]})

    broker.api.post("publish", {"topic": "$aws/state", "payload": "newer", "retain": True})
    outcome = run(broker, config, "--switch-over")[1]["switchOver"]
    assert [outcome[key]["copied"] for key in ("retained", "sessions", "queued")] == [0, 0, 0]


def test_a_session_belongs_to_whom_its_login_would_be_here(make_broker):
    broker = make_broker(anonymous=True, settings={"unknownUsers": "anonymous"})
    sessions = [{"clientId": "plug", "username": "DVES_USER"},
                {"clientId": "meter", "username": "meter", "byCertificate": True}]
    assert broker.api.post("import/sessions", {"sessions": sessions})["copied"] == 2
    broker.restart()
    assert [(each["clientId"], each["username"]) for each in broker.api.items("clients")] == [
        ("meter", "meter"), ("plug", "")]
    login = {"username": "DVES_USER", "password": "x", "clean": False}
    assert broker.open().connect("plug", **login).session_present


def test_what_does_not_come_over_is_said(broker, make_site, tmp_path):
    site, config = make_site("autosave_interval 1")
    for name in ("device", "sleeper"):
        client = site.connect(name, user=User(name, PASSWORD), persistent=True)
        client.subscribe("a", qos=1)
        client.disconnect()
    site.connect().publish_all([("a", "one"), ("a", "two"), ("a", "three")])
    database = tmp_path / "mosquitto.db"
    wait_until(lambda: database.exists() and b"three" in database.read_bytes(), "an autosave")
    site.kill()

    whole, before = database.read_bytes(), broker.api.get("export")
    for content, message in ((whole[:-3], "cut short"), (b"SQLite format 3\0", "an SQLite")):
        database.write_bytes(content)
        done = broker.ctl("import", "mosquitto", config, "--switch-over")
        assert done.returncode == 1 and message in done.stderr
    database.write_bytes(whole)
    assert "may still run" in broker.ctl("import", "mosquitto", config, "--switch-over").stderr
    assert broker.api.get("export") == before

    (tmp_path / "passwd").write_text(accounts("device"))
    config.write_text(config.read_text().replace("max_queued_messages 0", "max_queued_messages 2"))
    done = broker.ctl("import", "mosquitto", config, "--switch-over", "--killed", "--json")
    outcome = json.loads(done.stdout)["switchOver"]
    assert (done.returncode, outcome["database"]) == (1, "autosave")
    assert outcome["sessions"] == {"copied": 1, "kept": 0, "failed": 1}
    assert outcome["queued"] == {"copied": 2, "kept": 3, "failed": 1}
    assert "sleeper: there is no such user" in done.stderr
