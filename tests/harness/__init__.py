"""Runs the product and talks to it. The tests and the benchmark share this; it needs no pytest.

    with Broker(anonymous=True) as broker:
        reader, writer = broker.connect(), broker.connect(version=V311)
        reader.subscribe("a/#", qos=1)
        writer.publish("a/b", "hello", qos=1)
        assert reader.message().payload == b"hello"
        reader.expect_nothing()
"""

from .broker import ADMIN_PASSWORD, ALLOW_ALL, DAEMONS, LAUNCHER, ROOT, Broker, binary, rule
from .certificate import Certificate, make_certificate, shared_certificate
from .client import Client, Closed, Refused, Transport, open_socket, unique
from .mosquitto import Mosquitto
from .packets import V5, V31, V311, Packet, Type, Violation, Will
from .ports import Ports, is_listening
from .postgres import Postgres
from .process import Process, cpu_seconds, peak_bytes, resident_bytes
from .rest import Reply, Rest, RestError
from .server import User
from .wait import TIMEOUT, wait_until

__all__ = [
    "ADMIN_PASSWORD", "ALLOW_ALL", "Broker", "Certificate", "Client", "Closed", "DAEMONS",
    "LAUNCHER", "Mosquitto", "Packet", "Ports", "Process", "ROOT", "Refused", "Reply", "Rest",
    "RestError", "TIMEOUT", "Transport", "Type", "User", "V31", "V311", "V5", "Violation", "Will",
    "Postgres", "binary", "cpu_seconds", "is_listening", "make_certificate", "open_socket",
    "peak_bytes", "resident_bytes", "rule", "shared_certificate", "unique", "wait_until",
]
