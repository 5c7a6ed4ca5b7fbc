"""The upgrade and the frames, on the web port and on brokerd's own listeners."""

import pytest

from harness import V5, Type, packets, unique
from harness.ways import WEBSOCKET_WAYS
from harness.wsclient import BINARY, CLOSE, CONTINUATION, PING, PONG, TEXT, WebSocket, frame

pytestmark = pytest.mark.parametrize("way", WEBSOCKET_WAYS)


def test_the_subprotocol_is_agreed(every_way, way):
    for offer, answer in ("mqttv3.1", "mqttv3.1"), ("chat, mqttv3.1, mqtt", "mqtt"):
        with WebSocket(every_way.socket(way), {"Sec-WebSocket-Protocol": offer}) as ws:
            assert (ws.status, ws.headers["Sec-WebSocket-Protocol"]) == (101, answer)


def test_a_bad_upgrade_names_the_header(every_way, way):
    for name in ("Upgrade", "Sec-WebSocket-Version", "Sec-WebSocket-Key", "Sec-WebSocket-Protocol"):
        with WebSocket(every_way.socket(way), {name: "other"}) as ws:
            assert ws.status == 400
            assert f"{name}: must".encode() in ws.body
            assert ws.headers["Sec-WebSocket-Version"] == "13"  # RFC 6455 section 4.2.2


def test_a_connect_sent_with_the_request_is_not_lost(every_way, way):
    ws = WebSocket(every_way.socket(way), early=frame(packets.connect(V5, unique())))
    assert every_way.open(transport=ws).expect(Type.CONNACK).code == 0


def test_packets_need_not_line_up_with_frames(every_way, way):
    client, topic = every_way.enter(way), unique()
    client.subscribe(topic)
    ws, stream = client.transport, packets.publish(V5, topic, "1") + packets.publish(V5, topic, "2")
    ws.sock.sendall(frame(stream[:1], final=False) + frame(b"there?", PING))
    assert ws.read_frame() == (PONG, b"there?")
    ws.sock.sendall(frame(stream[1:-1], CONTINUATION) + frame(b"") + frame(stream[-1:], BINARY))
    assert [message.payload for message in client.messages(2)] == [b"1", b"2"]


def test_close_is_answered_after_the_messages_before_it(every_way, way):
    reader, topic = every_way.connect(), unique()
    reader.subscribe(topic)
    ws = every_way.enter(way).transport
    ws.sock.sendall(frame(packets.publish(V5, topic, "last")) + frame(packets.u16(1000), CLOSE))
    assert ws.read_frame() == (CLOSE, packets.u16(1000))
    assert ws.read_frame() is None
    assert reader.message().payload == b"last"


def test_a_text_frame_ends_the_connection(every_way, way):
    """MQTT-6.0.0-1"""
    client = every_way.enter(way)
    client.transport.sock.sendall(frame(packets.PINGREQ, TEXT))
    assert client.transport.read_frame() == (CLOSE, packets.u16(1003))
    event = every_way.wait_event(clientId=client.client_id, type="disconnected")
    assert event["reason"] == "websocket_error"
