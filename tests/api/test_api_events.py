"""Events as adminsrv keeps and serves them, and the watch stream."""

import pytest

from harness import Refused, packets, unique, wait_until
from harness.api_contract import validate_as


def be_refused(broker, client_id, username="stranger"):
    with pytest.raises(Refused):
        broker.connect(client_id, username=username, password="wrong password")


def test_events_are_filtered_and_paged_newest_first(broker):
    for number in range(5):
        be_refused(broker, f"Dev_{number}%", f"user-{number % 2}")

    def found(**query):
        return [event["clientId"][4] for event in broker.api.items("events", limit=2, **query)]

    everyone = list("43210")
    assert found(type="refused") == found(type="denied,refused") == everyone
    assert found(reason="unknown_user", address="127.0.0.1") == found(q="dev_") == everyone
    assert found(username="user-1") == ["3", "1"] and found(clientId="Dev_2%") == ["2"]
    assert found(address="127.0.0") == found(q="d%v") == found(since="2100-01-01T00:00:00Z") == []
    assert found(type="refused", until="2100-01-01T00:00:00Z") == everyone
    assert broker.api.get("events", type="refused", limit=2)["total"] == 5


def test_times_are_taken_in_every_spelling_of_rfc_3339(broker):
    for number, written in enumerate((
            "2099-01-01T00:00:00Z", "2099-01-01t00:00:00z", "2099-01-01 00:00:00-00:00",
            "2099-01-01T09:00:00.000000000000+09:00", "2098-12-31T23:59:60Z",
            "2098-12-31T15:59:60-08:00")):
        ban = broker.api.post("bans", {"kind": "clientId", "value": f"c{number}", "until": written})
        assert ban["until"] == "2099-01-01T00:00:00.000Z", written
        assert broker.api.items("events", until=written) and not broker.api.items(
            "events", since=written)
    assert broker.api.get("events?until=2099-01-01T09:00:00+09:00")["items"]
    assert not broker.api.items("events", until="1970-01-01T00:00:00Z")
    assert broker.ctl("events", "--since", "2016-12-31 23:59:60Z").returncode == 0


def test_the_stream_reports_new_events_and_growing_counts(broker):
    be_refused(broker, "earlier")
    with broker.api.stream("events/stream", type="refused") as stream:
        be_refused(broker, "repeater")
        name, event = next(stream)
        validate_as(event, "Event")
        assert (name, event["clientId"], event["count"]) == ("message", "repeater", 1)
        be_refused(broker, "repeater")
        assert next(stream) == ("count", {**event, "count": 2})
    assert broker.events(clientId="repeater") == [{**event, "count": 2}]

    resumed = broker.web({**broker.token().headers, "Last-Event-ID": str(event["id"] - 1)})
    with resumed.stream("events/stream", type="refused", after=0) as stream:
        assert next(stream)[1]["clientId"] == "repeater"


def test_events_are_caught_up_once_and_outlive_brokerd(open_broker):
    broker = open_broker
    broker.connect("before")
    broker.wait_event(clientId="before")
    broker.kill("adminsrv")
    for number in range(600):
        broker.connect(f"meanwhile-{number}").disconnect()
    broker.start("adminsrv")
    broker.wait_event(clientId="meanwhile-599", type="disconnected")

    broker.kill("brokerd")
    broker.wait_event(reason="broker_down")
    assert len(broker.events(type="connected")) == 601
    assert broker.api.request("GET", "clients").error["code"] == "unavailable"
    assert broker.web().request("GET", "/healthz").status == 503
    stats = broker.stats()
    validate_as(stats, "Stats")
    assert not stats["broker"]["up"] and stats["attention"][0]["kind"] == "broker_down"

    broker.start("brokerd")
    broker.connect("after")
    broker.wait_event(reason="broker_up")
    broker.wait_event(clientId="after")
    assert len(broker.events(type="connected")) == 602 and not broker.stats()["attention"]
    assert not broker.events(reason="events_lost")


def test_a_gap_is_reported(broker):
    client = broker.connect("c" * 250, user=broker.add_user(acl=[]))
    broker.stop("adminsrv")
    sent = 30_000
    client.send(*(packets.publish(client.version, f"{number:0250}") for number in range(sent)))
    client.ping()
    broker.start("adminsrv")
    lost = int(wait_until(lambda: broker.api.get("events", reason="events_lost")["items"],
                          "the gap")[0]["detail"].split()[0])
    wait_until(lambda: broker.api.get("events", type="denied", limit=1)["items"][0]["detail"]
               .startswith(f"{sent - 1:0250}"), "the last event")
    kept = broker.api.get("events", type="denied", limit=1)["total"]
    assert kept < sent <= kept + lost <= sent + 2


def test_watch_accounts_for_every_message(shared_broker):
    topic, sent = unique(), 3000
    client = shared_broker.connect()
    with shared_broker.api.stream("watch", filter=f"{topic}/#", maxPayload=4) as stream:
        client.publish(f"{topic}/a", "a\n\nlong line")
        name, message = next(stream)
        validate_as(message, "Watched")
        assert (message["payload"], message["size"], message["truncated"]) == ("a\n\nl", 12, True)

        client.send(packets.publish(client.version, topic) * sent)
        accounted = 0
        while accounted < sent:
            name, data = next(stream)
            accounted += data["count"] if name == "skipped" else 1
        assert accounted == sent


def test_repeated_publishes_are_one_event(shared_broker):
    topic = unique()
    for _ in range(3):
        shared_broker.api.post("publish", {"topic": topic})
    [event] = shared_broker.api.items("events", reason="published", q=topic)
    assert (event["username"], event["count"]) == ("ctl", 3)
