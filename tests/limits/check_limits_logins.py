"""What logins leave behind, and what an identity provider can send."""

import base64
import json
import sqlite3
import ssl
import time
from contextlib import closing

import pytest

from auth.web_source import WebSource
from harness import Refused, make_certificate, open_socket, rule, wait_until
from pressure import MIB

KEY = {"kty": "EC", "crv": "P-256", "x": "beTEGEO1fZ9QX4c-iBM9g1LIN2DUzqscjq6BO-_D2TE",
       "y": "ATIozs2BkPBw_U1tGeWJiehmo61K_Qmph137Z1EKYS0"}


def test_tls_sessions_past_8_mib_push_out_the_oldest(broker, pressure):
    """A session holds its client's certificate, and this one has 50 kB."""
    names = ",".join(f"DNS:{number:060}" for number in range(800))
    cert, key = make_certificate(names).write(broker.dir, "client")
    broker.configure({"tls": {"clientCa": str(cert), "clientAuth": "require"}})
    broker.restart("brokerd")
    context = broker.tls_context()
    context.load_cert_chain(cert, key)
    context.maximum_version = ssl.TLSVersion.TLSv1_2
    context.options |= ssl.OP_NO_TICKET

    def visit(session=None):
        link = context.wrap_socket(open_socket(broker.tls_port), server_hostname="localhost",
                                   session=session)
        with broker.connect(transport=link):
            return link.session, link.session_reused

    with pressure(brokerd=60 * MIB):
        oldest, _ = visit()
        assert visit(oldest)[1]
        for _ in range(400):
            newest, _ = visit()
        assert visit(newest)[1] and not visit(oldest)[1]


@pytest.fixture
def provider(broker, free_port):
    with WebSource(free_port()) as service:
        service.document = (200, {"keys": [{**KEY, "kid": str(number)} for number in range(100)]})
        service.section = {"backend": "jwt", "jwt": {"jwksUrl": service.url, "issuer": "us",
                                                     "audience": "mqtt"}}
        yield service


def test_made_up_key_ids_fetch_the_set_every_5_s(broker, pressure, provider):
    broker.api.put("settings/auth", provider.section)
    began = time.monotonic()
    with pressure():
        for number in range(2000):
            parts = (json.dumps({"alg": "ES256", "kid": f"x{number}"}).encode(), b"{}", bytes(64))
            with pytest.raises(Refused):
                broker.connect(username="dev", password=b".".join(
                    base64.urlsafe_b64encode(part).rstrip(b"=") for part in parts))
            if time.monotonic() > began + 8:
                break
    assert 3 < provider.fetches <= 2 + 3 + 1 + (time.monotonic() - began) / 5


@pytest.mark.parametrize("keys, padding, words", [(101, 0, "more than 100 keys"),
                                                  (1, 200 * MIB, "1048576 bytes")])
def test_a_large_key_set_is_refused(broker, pressure, provider, keys, padding, words):
    provider.document = (200, json.dumps({"keys": [KEY] * keys}).encode() + b" " * padding)
    with pressure():
        assert words in broker.api.request("PUT", "settings/auth", provider.section).body.decode()


def test_offline_devices_past_200000_cost_only_their_user(broker, pressure):
    hog, modest = broker.add_user("hog"), broker.add_user("modest")
    broker.connect("first", user=modest).disconnect()
    wait_until(lambda: broker.api.items("presence", online=False), "the device to be listed")
    broker.stop("adminsrv")
    with closing(sqlite3.connect(broker.data_dir / "admin.db")) as db, db:
        db.executemany("INSERT INTO presence VALUES (?, 'hog', 0, ?, '', '', NULL)",
                       ((f"old{n}", int(time.time() * 1000)) for n in range(199_000)))
    broker.start("adminsrv")
    with pressure():
        for number in range(3000):
            broker.connect(f"new{number}", user=hog).disconnect()
        assert broker.api.get("presence", online=False, limit=1)["total"] < 200_000
    assert broker.api.get("presence", username="modest")["total"] == 1


def test_a_presence_topic_has_16_kib_of_a_client_id(broker, pressure):
    watcher = broker.connect(user=broker.add_user(acl=[rule("$SYS/brokers/#", "read")]))
    start = "%2F" * (16 << 10)
    watcher.subscribe(f"$SYS/brokers/+/clients/{start}/connected")
    with pressure():
        for number in range(500):
            client_id = str(number).rjust(65535, "/")
            broker.connect(client_id).disconnect()
            assert json.loads(watcher.message().payload)["clientid"] == client_id
