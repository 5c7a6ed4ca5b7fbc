"""100 pairs through a bridge between two brokers of one kind, counting the CPU of both."""

from contextlib import contextmanager
from typing import Iterator
from urllib.parse import urlsplit

from bench import Bench, Load, MosquittoPeer, Product, Target
from harness import Client, open_socket


def address_of(target: Target) -> str:
    return urlsplit(target.urls["tcp"]).netloc


def login_of(target: Target) -> dict[str, str]:
    return {key: target.options[key] for key in ("username", "password") if key in target.options}


def connect(target: Target) -> Client:
    client = Client(open_socket(urlsplit(target.urls["tcp"]).port))
    client.connect(**login_of(target))
    return client


def joined(source: Target, sink: Target) -> Target:
    """Publishes at source and subscribes at sink. Returns once the bridge carries messages."""
    with connect(source) as writer, connect(sink) as reader:
        reader.subscribe("bench/ready")
        writer.publish("bench/ready", "up", qos=1, retain=True)
        reader.message()
    return Target(source.urls, lambda: source.pids() + sink.pids(),
                  {**source.options, "subscribe_url": sink.urls["tcp"]})


class OurPair:
    name = "elxmqttbroker"

    @contextmanager
    def start(self) -> Iterator[Target]:
        with Product().start() as source, Product().start() as sink:
            # One login serves both ends of the load.
            sink.broker.api.patch("users/device", {"password": source.options["password"]})
            sink.options.update(login_of(source))
            source.broker.api.post("bridges", {
                "name": "bench", "address": address_of(sink), **login_of(sink),
                "rules": [{"filter": "bench/#", "direction": "out", "qos": 1}]})
            with joined(source, sink) as target:
                yield target


class MosquittoPair:
    def __init__(self, nodelay: bool) -> None:
        self.name = MosquittoPeer(nodelay).name
        self._nodelay = nodelay

    @contextmanager
    def start(self) -> Iterator[Target]:
        with MosquittoPeer(self._nodelay).start() as sink:
            bridge = f"connection bench\naddress {address_of(sink)}\ntopic bench/# out 1"
            with MosquittoPeer(self._nodelay, bridge).start() as source, \
                    joined(source, sink) as target:
                yield target


def run(bench: Bench) -> None:
    bench.compare("CPU per bridged message, µs", {
        "QoS 0": Load("pairs"),
        "QoS 1": Load("pairs", qos=1),
    }, ours=[OurPair()], peers=[MosquittoPair(nodelay=True), MosquittoPair(nodelay=False)])
