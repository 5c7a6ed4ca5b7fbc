"""A sink on a topic of its own."""

import os

from harness import unique, wait_until


class Sink:
    """rest is what follows FROM and its filter."""

    def __init__(self, broker, kind, section, select="payload.n", rest="", **fields):
        self.broker, self.name, self.topic = broker, unique("sink"), unique("data")
        self.path = f"sinks/{self.name}"
        self.config = {"name": self.name, "kind": kind, kind: section,
                       "sql": f'SELECT {select} FROM "{self.topic}/#" {rest}', **fields}
        self.created = broker.api.post("sinks", self.config)

    def publish(self, *payloads, level="x", **options):
        """At QoS 1."""
        with self.broker.connect() as client:
            codes = client.publish_all(((f"{self.topic}/{level}", each) for each in payloads),
                                       **options)
        assert set(codes) == {0}

    def publish_numbers(self, numbers):
        self.publish(*(f'{{"n": {number}}}' for number in numbers))

    def get(self):
        return self.broker.api.get(self.path)

    def patch(self, **changes):
        return self.broker.api.patch(self.path, changes)

    def wait(self, **counters):
        def reached():
            self.latest = self.get()
            return counters.items() <= self.latest["counters"].items() and self.latest

        try:
            return wait_until(reached, str(counters))
        except TimeoutError as error:
            raise TimeoutError(f"{error}; the sink is {self.latest}")

    def wait_error(self, words=""):
        return wait_until(lambda: words in (error := self.get()["lastError"]) and error,
                          f"an error with {words!r}")

    def set_aside(self):
        return self.broker.api.items(f"set-aside/{self.name}")

    def trial(self, route, payload, changes=(), **body):
        return self.broker.api.post(f"sinks/{route}", {
            "sink": {"name": self.name, **dict(changes)},
            "message": {"topic": f"{self.topic}/x", "payload": payload}, **body})


def problems(broker, name):
    return [item["kind"] for item in broker.stats()["attention"] if item["subject"] == name]


def endure(sink, server, arrived, dead_end):
    """Publishes numbers while brokerd is killed again and again, and the server is restarted once.
    ELX_SINK_MESSAGES and ELX_SINK_KILLS say how many. Before each kill a backlog builds up, as the
    sink has the settings dead_end, and the kill comes as soon as that has begun to drain."""
    count = int(os.environ.get("ELX_SINK_MESSAGES", 4000))
    kills = int(os.environ.get("ELX_SINK_KILLS", 2))
    kind = sink.config["kind"]
    ends = [count * (number + 1) // kills for number in range(kills)]
    backlogs = []
    for number, (first, end) in enumerate(zip([0, *ends], ends)):
        sink.patch(**{kind: dead_end})
        for start in range(first, end, 20000):
            sink.publish_numbers(range(start, min(start + 20000, end)))
        sent = sink.get()["counters"]["sent"]
        sink.patch(**{kind: sink.config[kind]})
        wait_until(lambda: sink.get()["counters"]["sent"] > sent, "the backlog to begin to drain")
        if number == kills // 2:
            server.stop()
        sink.broker.kill("brokerd")
        if number == kills // 2:
            server.start()
        backlogs.append(end - len(set(arrived())))
        sink.broker.start("brokerd")
    wait_until(lambda: sink.get()["counters"]["queued"] == 0, "the backlog to drain", 300)
    numbers = arrived()
    print(f"{count} messages: {len(numbers) - count} repeated; backlogs at the kills: {backlogs}")
    first_arrivals_are_in_order = list(dict.fromkeys(numbers)) == list(range(count))
    assert first_arrivals_are_in_order
    if count // kills >= 100_000:  # a smaller one can drain before the kill
        assert min(backlogs) > 0
