"""Rows a CPU second for each kind of sink and for a Paho script; idle sinks; runaway rules."""

import json
import sys
import threading
from contextlib import ExitStack, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, Callable, Iterator

from bench import Bench, Load, Product
from harness import Broker, Process, cpu_seconds, wait_until
from harness.mariadb import MariaDb
from harness.postgres import Postgres

MESSAGES, SHARE = 300_000, 20_000
RULE = 'SELECT topic, payload.temp, payload.humidity FROM "room/+" WHERE payload.temp > 30'
TABLE = "CREATE TABLE readings (topic text, temp double precision, humidity double precision)"
MIB = 1 << 20

Pids = Callable[[], list[int]]


class Taker(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(204)
        self.end_headers()

    def log_message(self, *_: object) -> None:
        """Silent."""


def readings(start: int) -> Iterator[tuple[str, str]]:
    """Every other one is above the threshold."""
    for n in range(start, start + SHARE):
        yield f"room/{n % 100}", json.dumps({
            "temp": 20.5 + n % 2 * 15, "humidity": 40 + n % 7, "battery": 3.05, "rssi": -71,
            "firmware": "2.4.1", "n": n})


def feed(broker: Broker, parts: list[Pids], waiting: Callable[[], int]) -> list[float]:
    """CPU seconds of each group of processes, for all the messages."""
    def used() -> list[float]:
        return [sum(map(cpu_seconds, pids())) for pids in parts]

    client = broker.connect()
    before = used()
    for start in range(0, MESSAGES, SHARE):
        client.publish_all(readings(start))
        wait_until(lambda: waiting() <= SHARE, "the backlog to shrink", 300)
    wait_until(lambda: waiting() == 0, "the backlog to drain", 300)
    return [now - then for now, then in zip(used(), before)]


def backends(postgres: Postgres) -> list[int]:
    """Of the connections over TCP. One that begins later has used no CPU yet."""
    return list(map(int, postgres.run("SELECT pid FROM pg_stat_activity WHERE client_port > 0",
                                      user="admin").split()))


def line(name: str, broker_s: float, script_s: float, server_s: float) -> list[object]:
    rows = MESSAGES / 2
    return [name, rows / (broker_s + script_s),
            rows / (broker_s + script_s + server_s) if server_s else None,
            broker_s / MESSAGES * 1e6, script_s / MESSAGES * 1e6 or None]


def measure_sink(name: str, kind: str, section: dict[str, Any], server: Pids) -> list[object]:
    with Broker(anonymous=True) as broker:
        broker.api.post("sinks", {"name": "s", "sql": RULE, "kind": kind, kind: section})
        broker_s, server_s = feed(broker, [lambda: [broker.pid()], server],
                                  lambda: broker.api.get("sinks/s")["counters"]["queued"])
        assert broker.api.get("sinks/s")["counters"]["sent"] == MESSAGES / 2
    return line(name, broker_s, 0, server_s)


def measure_script(postgres: Postgres) -> list[object]:
    postgres.run("TRUNCATE readings")
    with Broker(anonymous=True) as broker:
        script = Process([sys.executable, Path(__file__).parents[1] / "paho_sink.py", broker.port,
                          postgres.dsn("?sslmode=disable"), MESSAGES], broker.dir / "script.out")
        try:
            script.wait_for(lambda: "subscribed" in script.log(), "the script")
            used = feed(broker, [lambda: [broker.pid()], lambda: [script.pid],
                                 lambda: backends(postgres)],
                        lambda: broker.api.get("clients/script")["queued"])
            script.wait_for(lambda: "done" in script.log(), "the script's last batch")
        finally:
            script.kill()
    assert int(postgres.run("SELECT count(*) FROM readings")) == MESSAGES / 2
    return line("A Paho script, to PostgreSQL", *used)


def rates(bench: Bench) -> None:
    with ExitStack() as stack:
        postgres, mariadb = stack.enter_context(Postgres()), stack.enter_context(MariaDb())
        web = stack.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), Taker))
        threading.Thread(target=web.serve_forever, daemon=True).start()
        stack.callback(web.shutdown)
        postgres.run(TABLE)
        mariadb.run(f"{TABLE}; GRANT INSERT ON mqtt.* TO mqtt")
        url = f"http://127.0.0.1:{web.server_port}"
        influx = {"format": "influx", "template": "air,topic=${topic} t=${temp},h=${humidity}"}
        rows = [
            measure_sink("postgres", "postgres",
                         {"dsn": postgres.dsn("?sslmode=disable"), "table": "readings"},
                         lambda: backends(postgres)),
            measure_script(postgres),
            measure_sink("mysql", "mysql", {"dsn": mariadb.dsn(), "table": "readings"},
                         lambda: [mariadb.pid]),
            measure_sink("http, a JSON array", "http", {"url": url}, list),
            measure_sink("http, the line protocol", "http", {"url": url, **influx}, list),
            measure_sink("publish", "publish", {"topic": "hot/${topic}"}, list),
        ]
    bench.table("A rule that passes every other QoS 1 message",
                ["Sink", "Rows a CPU second", "With the database's CPU", "Broker, µs a message",
                 "Script, µs a message"], rows)


def add_idle_sinks(broker: Broker) -> None:
    for n in range(100):
        broker.api.post("sinks", {"name": f"s{n}", "sql": f'SELECT * FROM "site{n}/+/temp"',
                                  "kind": "publish", "publish": {"topic": "out"}})


def thread_times_ms(pid: int) -> dict[str, float]:
    times = {}
    for path in Path(f"/proc/{pid}/task").iterdir():
        with suppress(FileNotFoundError):
            times[path.name] = int((path / "schedstat").read_text().split()[0]) / 1e6
    return times


def runaways(bench: Bench) -> None:
    text, needle = "a" * MIB, "a" * 255 + "b"
    cases = {
        "Searches of 1 MiB": (f"instr(payload_text, '{needle}') OR " * 40, text),
        "Replacements in 1 MiB": ("replace(payload_text, 'a', 'b') = '' OR " * 100, text),
        "Splitting 1 MiB": (f"split_part(payload_text, '{needle}', 2) = '' OR " * 40, text),
        "LIKE that backtracks": (f"payload_text LIKE '%{needle[1:]}' OR " * 40, text[:20000]),
        "Members of a long array": ("payload[-1] = 2 OR " * 100, "[" + "1," * 524000 + "1]"),
        "Members of a wide object": ("payload.b = 2 OR " * 100, "{" + '"a":1,' * 174000 + '"a":1}'),
        "Copies of a long array": ("payload = 2 OR " * 100, "[" + "1," * 524000 + "1]"),
    }
    rows = []
    with Broker(anonymous=True) as broker:
        client = broker.connect()
        for number, (name, (condition, payload)) in enumerate(cases.items()):
            broker.api.post("sinks", {
                "name": str(number), "sql": f"SELECT qos FROM '{number}' WHERE {condition} 0",
                "kind": "publish", "publish": {"topic": "out"}})
            others = thread_times_ms(broker.pid())
            client.publish(str(number), payload, qos=1)
            aside, = wait_until(lambda: broker.api.get(f"sinks/{number}")["counters"]["setAside"]
                                and broker.api.items(f"set-aside/{number}"), "the rule to stop")
            assert "was stopped" in aside["reason"], aside["reason"]
            rows.append([name, max(used for thread, used in thread_times_ms(broker.pid()).items()
                                   if thread not in others)])
    bench.table("A runaway rule, until its message is set aside", ["Rule", "CPU, ms"], rows)


def run(bench: Bench) -> None:
    rates(bench)
    runaways(bench)
    bench.compare("CPU per message beside sinks that match nothing, µs",
                  {"100 pairs, QoS 1": Load("pairs", qos=1)},
                  ours=[Product("No sinks"), Product("100 sinks", add_idle_sinks)], peers=[])
