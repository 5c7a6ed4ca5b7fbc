"""What holds on all six ways in."""

import os
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from queue import Queue

import paho.mqtt.client as paho
import pytest

from harness import TIMEOUT, V5, V311, Type, packets, unique
from harness.ways import TLS_WAYS, WAYS, WEBSOCKET_WAYS, EveryWayBroker
from harness.wsclient import WebSocket


@pytest.mark.parametrize("way", WAYS)
def test_payloads_around_record_and_frame_sizes_return_intact(every_way, way):
    client, topic = every_way.enter(way), unique()
    client.subscribe(topic, qos=1)
    for size in (0, 100, 16384, 65530, 65536, 3_000_000):
        payload = os.urandom(size)
        client.publish(topic, payload, qos=1)
        assert client.message().payload == payload


@pytest.mark.parametrize("way", WAYS)
def test_a_reader_that_fell_behind_gets_everything_in_order(every_way, way):
    reader, writer, topic = every_way.enter(way), every_way.connect(), unique()
    reader.subscribe(topic)
    payloads = [os.urandom(40_000) for _ in range(400)]  # more than the sockets between them hold
    writer.send(*(packets.publish(V5, topic, payload) for payload in payloads))
    writer.ping()
    assert [message.payload for message in reader.messages(len(payloads))] == payloads


@pytest.mark.parametrize("way", WAYS)
def test_last_words_reach_a_client_that_is_still_sending(every_way, way):
    client = every_way.enter(way)
    client.send(packets.frame(Type.PINGREQ, flags=1), bytes(1_000_000))
    assert client.expect_closed() == 0x81


@pytest.mark.parametrize("way, transport", zip(WAYS, ("tcp", "tls", "ws", "wss", "ws", "wss")))
def test_the_client_list_shows_address_and_transport(every_way, way, transport):
    client = every_way.enter(way)
    sock = client.transport.sock if way in WEBSOCKET_WAYS else client.transport
    listed = every_way.api.get(f"clients/{client.client_id}")
    assert (listed["address"], listed["transport"]) == ("%s:%d" % sock.getsockname(), transport)


@pytest.mark.parametrize("way", WAYS)
def test_a_vanished_client_leaves_its_will(every_way, way):
    watcher, topic = every_way.connect(), unique()
    watcher.subscribe(topic)
    every_way.enter(way, will=packets.Will(topic, "gone")).close()
    assert watcher.message().payload == b"gone"


@pytest.mark.parametrize("way", TLS_WAYS)
def test_many_tls_handshakes_at_once(every_way, way):
    context = every_way.tls_context()
    with ThreadPoolExecutor(20) as pool:
        clients = list(pool.map(lambda _: every_way.enter(way, context=context), range(40)))
    assert [client.connack.code for client in clients] == [0] * 40


@pytest.mark.parametrize("way, version", zip(WEBSOCKET_WAYS, (V5, V311, V311, V5)))
def test_paho_and_mqtt_js_exchange_messages(every_way, way, version):
    topic, payload, inbox, subscribed = unique(), os.urandom(100_000), Queue(), Queue()
    client = paho.Client(transport="websockets", protocol=version)
    client.on_message = lambda _client, _data, message: inbox.put(message.payload)
    client.on_connect = lambda *_: client.subscribe(f"{topic}/pong", qos=2)
    client.on_subscribe = lambda *_: subscribed.put(True)
    if way in TLS_WAYS:
        client.tls_set_context(every_way.tls_context())
    client.connect(every_way.host, every_way.way_ports[way])
    client.loop_start()
    subscribed.get(timeout=TIMEOUT)

    url = f"{'wss' if way in TLS_WAYS else 'ws'}://{every_way.host}:{every_way.way_ports[way]}/mqtt"
    node = subprocess.Popen(
        ["node", Path(__file__).parent / "mqttjs/echo.mjs", url, str(version), topic],
        env={**os.environ, "NODE_EXTRA_CA_CERTS": str(every_way.cert_path)})
    try:
        assert inbox.get(timeout=TIMEOUT) == b"ready"
        client.publish(f"{topic}/ping", payload, qos=2)
        assert inbox.get(timeout=TIMEOUT) == payload
        assert node.wait(TIMEOUT) == 0
    finally:
        node.kill()
        node.wait()
        client.disconnect()
        client.loop_stop()


def test_clients_carry_on_and_log_in_with_adminsrv_killed():
    with EveryWayBroker(anonymous=False) as broker:
        user = broker.add_user()
        clients = {way: broker.enter(way, user=user) for way in WAYS}
        for client in clients.values():
            client.subscribe("news")
        broker.kill("adminsrv")

        clients.pop("web.tlsAddr").expect_closed()  # the one way that adminsrv relays
        for way in ("mqtt.tcp", "mqtt.tls", "mqtt.ws", "mqtt.wss"):
            broker.enter(way, user=user).publish("news", way, qos=1)
            assert {client.message().payload for client in clients.values()} == {way.encode()}

        broker.start("adminsrv")
        broker.enter("web.addr", user=user).publish("news", "back", qos=1)
        assert clients["web.addr"].message().payload == b"back"


def test_a_user_made_while_brokerd_is_down_logs_in_when_it_returns():
    with EveryWayBroker(anonymous=False) as broker:
        broker.kill("brokerd")
        user = broker.add_user()
        for way in ("web.addr", "web.tlsAddr"):
            with WebSocket(broker.socket(way)) as refused:
                assert refused.status == 503
        broker.start("brokerd")
        assert broker.enter("web.addr", user=user).connack.code == 0


def test_a_clean_stop_is_announced_on_every_way():
    with EveryWayBroker() as broker, socket.create_connection((broker.host, broker.tls_port)):
        clients = [broker.enter(way) for way in WAYS]
        broker.stop("brokerd")
        assert [client.expect_closed() for client in clients] == [0x8B] * len(WAYS)
