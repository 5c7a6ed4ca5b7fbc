"""The load generator runs every load, and notices a broker that misbehaves."""

import json
import os
import socket
import socketserver
import subprocess
import sys
import threading
import time
from contextlib import suppress

import pytest

from bench import Job, Load
from harness import ROOT, TIMEOUT, Type, binary, packets, rule, unique, wait_until


def bench(name, **options):
    load = Load(name, **options).with_defaults(clients=3, duration=0.15, warmup=0, prefix=unique(),
                                               timeout=TIMEOUT)
    return subprocess.run(load.command(), capture_output=True, text=True, timeout=4 * TIMEOUT)


def sound(name, **options):
    done = bench(name, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return json.loads(done.stdout)


def url(server):
    return f"mqtt://{server.host}:{server.port}"


@pytest.mark.parametrize("name, copies, options", [
    ("pairs", 1, {"mqtt": 3, "topics": 11}),
    ("pairs", 1, {"qos": 2, "mqtt": 5, "properties": True}),
    ("pairs", 1, {"qos": 1, "size": 300_000, "window": 2}),
    ("pairs", 1, {"qos": 1, "clients": 5, "threads": 3, "will": True}),
    ("tree", 1, {"filters": 250, "topics": 2}),
    ("fanout", 3, {"qos": 1}),
    ("fanin", 1, {"qos": 1}),
    ("shared", 1, {"qos": 1, "members": 2, "topics": 2}),
    ("retained", 1, {"qos": 1, "messages": 3000}),
])
def test_every_message_is_accounted_for(shared_broker, name, copies, options):
    result = sound(name, url=url(shared_broker), **options)
    assert result["delivered"] == result["sent"] * copies > 0


@pytest.mark.parametrize("size", [16, 70_000])
def test_tls_and_websocket(shared_broker, size):
    for address in (f"mqtts://localhost:{shared_broker.tls_port}",
                    f"ws://{shared_broker.host}:{shared_broker.web_port}/mqtt"):
        assert sound("pairs", url=address, ca=shared_broker.cert_path, qos=1, size=size)["sent"]


def test_a_fixed_rate_is_never_exceeded(shared_broker):
    started = time.monotonic()
    result = sound("pairs", url=url(shared_broker), rate=1000, duration=0.3)
    assert 0 < result["sent"] + result["unsent"] <= 1 + 1000 * (time.monotonic() - started)
    assert result["delivered"] == result["sent"]


def test_cpu_counts_every_thread_of_the_given_process(shared_broker):
    spinner = ("import threading\n"
               "def spin():\n print(flush=True)\n while True: pass\n"
               "threading.Thread(target=spin).start()")
    with subprocess.Popen([sys.executable, "-c", spinner], stdout=subprocess.PIPE) as child:
        try:
            child.stdout.readline()
            result = sound("idle", url=url(shared_broker), pid=child.pid, duration=0.5)
        finally:
            child.kill()
    assert result["cpuPercent"] > 1
    busiest = max(result["threadCpuPercent"], key=result["threadCpuPercent"].get)
    assert not busiest.endswith(f"/{child.pid}")
    assert result["residentBytes"] > 1 << 20


def test_logins_sessions_and_retained_messages(broker, tmp_path):
    users = [broker.add_user(acl=[rule("bench/#")]) for _ in range(3)]
    logins = tmp_path / "logins"
    logins.write_text("\ufeff" + "".join(f"{name}:{word}\r\n\r\n" for name, word in users))
    options = {"url": url(broker), "logins": logins, "prefix": "bench"}

    sound("pairs", **options, qos=1, persistent=True)
    sound("retained", **options, messages=10)
    assert broker.api.items("clients") == broker.api.items("retained") == []

    assert sound("storm", **options, persistent=True, keep=True)["connections"] == 3
    assert {client["username"] for client in broker.api.items("clients")} == {
        user.username for user in users}

    for refused, cause in [({"prefix": "other"}, "refused a subscription"),
                           ({"logins": None}, "refused the login"),
                           ({"url": f"mqtts://localhost:{broker.tls_port}"}, "self-signed")]:
        done = bench("pairs", **{**options, **refused})
        assert (done.returncode, done.stdout) == (3, "")
        assert cause in done.stderr


class Meddler(socketserver.BaseRequestHandler):
    """Relays to the broker, and passes the fifth and sixth deliveries through server.meddle."""

    def handle(self):
        with socket.create_connection(self.server.broker, TIMEOUT) as broker:
            upstream = threading.Thread(target=self.relay_up, args=[broker])
            upstream.start()
            with suppress(OSError):
                self.relay_down(broker)
                self.request.shutdown(socket.SHUT_WR)
            upstream.join()

    def relay_up(self, broker):
        with suppress(OSError):
            while data := self.request.recv(65536):
                broker.sendall(data)
            broker.shutdown(socket.SHUT_WR)

    def relay_down(self, broker):
        pending, deliveries, fifth = b"", 0, b""
        while data := broker.recv(65536):
            pending += data
            while (size := packets.packet_size(pending)) and size <= len(pending):
                packet, pending = pending[:size], pending[size:]
                deliveries += packet[0] >> 4 == Type.PUBLISH
                if deliveries == 5:
                    fifth = packet
                else:
                    self.request.sendall(
                        self.server.meddle(fifth, packet) if deliveries == 6 else packet)


def bench_through(broker, meddle, name):
    with socketserver.ThreadingTCPServer((broker.host, 0), Meddler) as relay:
        relay.broker, relay.meddle = (broker.host, broker.port), meddle
        threading.Thread(target=relay.serve_forever, args=[0.01]).start()
        try:
            return bench(name, url="mqtt://%s:%d" % relay.server_address, clients=1, members=1,
                         timeout=3)
        finally:
            relay.shutdown()


@pytest.mark.parametrize("name, meddle, faults", [
    ("pairs", lambda a, b: a + b, (0, 0, 0)),
    ("pairs", lambda a, b: b, (1, 0, 0)),
    ("pairs", lambda a, b: a + b + a, (0, 1, 0)),
    ("pairs", lambda a, b: b + a, (0, 0, 1)),
    ("shared", lambda a, b: b + a + a, (0, 1, 1)),
], ids=["faithful", "loss", "doubling", "disorder", "shared"])
def test_faults_are_counted(shared_broker, name, meddle, faults):
    done = bench_through(shared_broker, meddle, name)
    result = json.loads(done.stdout)
    assert (result["lost"], result["duplicated"], result["disordered"]) == faults
    assert done.returncode == any(faults)


def test_a_damaged_payload_is_noticed(shared_broker):
    done = bench_through(shared_broker, lambda a, b: a[:-1] + b"!" + b, "pairs")
    assert done.returncode == 3
    assert "damaged" in done.stderr


@pytest.mark.parametrize("name, options, cause", [
    ("pears", {}, "pears: unknown load"),
    ("pairs", {"qos": 3}, "--qos: must be a whole number from 0 to 2"),
    ("pairs", {"size": "1k"}, "--size"),
    ("pairs", {"colour": 1}, "--colour=1: unknown option"),
    ("pairs", {"properties": True}, "needs --mqtt 5"),
    ("fanin", {"threads": 2}, "--threads: only for"),
    ("pairs", {"threads": 4}, "--threads: at most --clients"),
    ("pairs", {"url": "http://127.0.0.1"}, "must be like mqtt://"),
    ("pairs", {"logins": __file__}, "line 1: must be name:password"),
])
def test_bad_usage_is_named(free_port, name, options, cause):
    done = bench(name, **{"url": f"mqtt://127.0.0.1:{free_port()}", **options})
    assert done.returncode == 2
    assert cause in done.stderr


def test_the_runner_compares_with_mosquitto_and_other_peers(make_mosquitto):
    running = make_mosquitto()
    done = subprocess.run(
        [ROOT / "tests/bench/run", "latency", "--rounds=1", "--duration=0.1", "--no-pin",
         f"--peer=Running={url(running)},{running.pid()}",
         "--peer-command=Started=/usr/sbin/mosquitto -p {port}"],
        env={**os.environ, "ELX_BIN": str(binary("").resolve())}, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert ("| Load | elxmqttbroker | Mosquitto, Nagle on | Mosquitto, Nagle off | Running "
            "| Started | Ratio |") in done.stdout


def test_a_storm_keeps_to_its_rate(open_broker):
    result = sound("storm", url=f"mqtt://localhost:{open_broker.port}", clients=21, rate=50)
    assert result["connections"] == 21 and result["seconds"] >= 0.39


def test_a_storm_from_several_threads_and_addresses(open_broker):
    result = sound("storm", url=f"mqtts://localhost:{open_broker.tls_port}", clients=7, threads=2,
                   ca=open_broker.cert_path, sources=3, subscribe=True, persistent=True, keep=True)
    assert result["connections"] == open_broker.stats()["subscriptions"] == 7
    events = wait_until(lambda: len(found := open_broker.events(type="connected")) == 7 and found,
                        "the logins to be recorded")
    assert {event["address"].partition(":")[0] for event in events} == {
        "127.0.0.1", "127.0.0.2", "127.0.0.3"}


def test_idle_clients_ping_and_have_wills(open_broker):
    watcher = open_broker.connect()
    watcher.subscribe("bench/will/#")
    job = Job(Load("idle", url=url(open_broker), clients=1, will=True, keep_alive=1, duration=60))
    try:
        wait_until(lambda: open_broker.stats()["subscriptions"] == 2, "the subscription")
        before = open_broker.stats()["bytes"]["received"]
        wait_until(lambda: open_broker.stats()["bytes"]["received"] > before, "a ping")
    finally:
        job.cancel()
    assert watcher.message().topic == "bench/will/0"
