"""What the tests of the history share."""

from datetime import datetime, timezone

from harness import wait_until

DAY = 86400


def keep(broker, *rules):
    """Each is a filter, or a filter and its seconds."""
    broker.api.put("rules/history", [
        {"filter": rule} if isinstance(rule, str) else {"filter": rule[0], "keepSeconds": rule[1]}
        for rule in rules])


def settled(broker):
    """The history's figures, once all that it has been handed is written."""
    return wait_until(lambda: not (now := broker.stats()["history"])["queued"] and now,
                      "the history to be written")


def past(broker, topic_filter="#", **query):
    return broker.api.items("history", **{"filter": topic_filter, "order": "oldest", "limit": 1000,
                                          **query})


def payloads(broker, topic_filter="#", **query):
    return [message["payload"] for message in past(broker, topic_filter, **query)]


def files(broker):
    return sorted((broker.data_dir / "history").glob("*.db"))


def to_ms(time):
    return round(datetime.fromisoformat(time).timestamp() * 1000)


def to_time(ms):
    return datetime.fromtimestamp(ms / 1000, timezone.utc).isoformat(timespec="milliseconds")
