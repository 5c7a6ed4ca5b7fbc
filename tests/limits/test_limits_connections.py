"""What connections can hold: descriptors, threads and buffers."""

import os
import resource

import pytest

from harness import V5, Refused, Type, packets, wait_until
from pressure import KIB, MIB, QUOTA, is_open, offer, sized

LARGE_PACKET = 16 * MIB


def declare(kind, size):
    return bytes([kind << 4]) + packets.varint(size)


def test_unfinished_connects_share_64_mib(broker, pressure, make_crowd):
    """They cannot push out a client that has logged in, though it holds more than any of them."""
    crowd, sender = make_crowd(), broker.connect()
    packet = packets.publish(V5, "large", bytes(MIB), qos=1)
    sender.send(packet[:-1])
    with pressure(brokerd=300 * MIB):
        for _ in range(sized(400, 10_000)):
            crowd.add(declare(Type.CONNECT, 255 * KIB) + bytes(250 * KIB))
        broker.wait_event(type="refused", reason="buffers_full")
        wait_until(lambda: crowd.open_count() <= 64 * MIB // (250 * KIB), "the surplus to go")
    sender.send(packet[-1:])
    assert sender.expect(Type.PUBACK).code == 0


def test_unfinished_packets_share_the_quota(broker, pressure):
    most = declare(Type.PUBLISH, LARGE_PACKET - 5) + bytes(LARGE_PACKET - 6)
    modest, packet = broker.connect(), packets.publish(V5, "large", bytes(MIB), qos=1)
    modest.send(packet[:-1])
    with pressure(brokerd=QUOTA + 200 * MIB):
        holders = [broker.connect() for _ in range(3 * QUOTA // LARGE_PACKET)]
        for holder in holders:
            offer(holder.transport, most)
        wait_until(lambda: sum(is_open(h.transport) for h in holders) <= QUOTA // LARGE_PACKET,
                   "the surplus to go")
    closed = broker.wait_event(type="disconnected", reason="buffers_full")["clientId"]
    assert next(h for h in holders if h.client_id == closed).expect_closed() == 0x97
    modest.send(packet[-1:])
    assert modest.expect(Type.PUBACK).code == 0


def test_a_packet_that_the_settings_allow_always_fits(broker):
    broker.set(maxTotalQueuedBytes=1000, maxPacketSize=0)
    assert broker.connect().publish("large", bytes(70 * MIB), 1) == 0


def test_unread_output_shares_the_quota(broker, pressure, make_crowd):
    """A long topic is copied for each receiver, which none of the queues' limits sees."""
    broker.set(maxTotalQueuedBytes=64 * MIB, maxQueuedMessages=1)
    crowd, sender, topic = make_crowd(), broker.connect(), "t/" + "x" * 65_000
    for number in range(sized(1100, 4000)):
        crowd.add(packets.connect(V5, f"deaf{number}") + packets.subscribe(V5, 1, [("t/#", 0)]),
                  narrow=True)
    wait_until(lambda: broker.stats()["subscriptions"] == len(crowd.sockets), "the subscriptions")
    with pressure(brokerd=500 * MIB):
        wait_until(lambda: sender.publish(topic, "", 1) or broker.events(reason="buffers_full"),
                   "a reader to be closed")


@pytest.mark.parametrize("way", ["mqtt.tcp", "mqtt.tls", "mqtt.ws", "mqtt.wss"])
def test_a_huge_declared_length_is_refused_on_sight(broker, pressure, way):
    with pressure():
        for _ in range(sized(2, 200)):
            client = broker.enter(way)
            client.send(declare(Type.PUBLISH, 268_435_455))
            assert client.expect_closed() == 0x95
            client.close()


def test_a_declared_length_sets_nothing_aside(broker, pressure, make_crowd):
    crowd, count = make_crowd(), sized(100, 10_000)
    with pressure():
        for number in range(count):
            crowd.add(packets.connect(V5, f"c{number}") + declare(Type.PUBLISH, LARGE_PACKET - 5))
        wait_until(lambda: broker.stats()["clients"]["connected"] >= count, "the logins")
    assert crowd.open_count() == count


@pytest.mark.parametrize("way", ["mqtt.ws", "web.addr"])
def test_a_huge_websocket_frame_is_read_as_it_comes(broker, pressure, way):
    with pressure():
        client = broker.enter(way)
        unmasked = b"\x82\xff" + (1 << 62).to_bytes(8, "big") + bytes(4)
        client.transport.sock.sendall(unmasked + packets.PINGREQ)
        client.expect(Type.PINGRESP)


def test_only_1024_client_hellos_may_be_unfinished(broker, pressure, make_crowd):
    """OpenSSL sets aside the 128 KiB that each of these nine bytes declares."""
    crowd = make_crowd("mqtt.tls")
    with pressure("mqtt.tls", brokerd=400 * MIB):
        for _ in range(sized(1100, 10_000)):
            crowd.add(b"\x16\x03\x01\x00\x04\x01\x02\x00\x00")
        broker.wait_event(reason="handshake_timeout", detail="too many are unfinished")
        wait_until(lambda: crowd.open_count() <= 1024, "the surplus to go")


@pytest.mark.parametrize("way", ["web.addr", "web.tlsAddr"])
def test_a_crowd_leaves_adminsrv_descriptors_to_work_with(broker, pressure, make_crowd, way):
    """Half of it is silent, and half falls silent after one request."""
    limit, api, context = 256, broker.token(), broker.tls_context()
    resource.prlimit(broker.pid("adminsrv"), resource.RLIMIT_NOFILE, (limit, limit))
    crowd = make_crowd(way)
    with api.stream("watch", filter="seen") as watch, pressure():
        upgraded = broker.enter(way)
        for _ in range(sized(150, 1500)):
            crowd.add()
            sock = crowd.add()
            if way == "web.tlsAddr":
                sock = crowd.sockets[-1] = context.wrap_socket(sock, server_hostname="localhost")
            sock.sendall(b"GET /none HTTP/1.1\r\nHost: localhost\r\n\r\n")
            assert sock.recv(1000).startswith(b"HTTP/1.1 404")
        assert len(os.listdir(f"/proc/{broker.pid('adminsrv')}/fd")) < limit - 32
        api.post("users", {"username": "made", "generatePassword": True})
        broker.enter(way).ping()
        upgraded.publish("seen", "still", 1)
        assert any(data.get("payload") == "still" for _, data in watch)


def test_adminsrv_recovers_from_having_no_descriptor(broker, pressure):
    pid = broker.pid("adminsrv")
    before = resource.prlimit(pid, resource.RLIMIT_NOFILE)
    kept = broker.api.connect()
    kept.request("GET", "/healthz")
    kept.getresponse().read()
    with pressure():
        resource.prlimit(pid, resource.RLIMIT_NOFILE, (8, before[1]))
        for way in ("web.addr", "web.tlsAddr"):
            broker.open_plain(way)
        kept.request("POST", "/api/users", '{"username": "lost", "generatePassword": true}',
                     {"Content-Type": "application/json"})
        assert kept.getresponse().status // 100 == 5
        kept.close()
        resource.prlimit(pid, resource.RLIMIT_NOFILE, before)
    broker.add_user("made")
    assert [user["username"] for user in broker.token().items("users")] == ["made"]
    broker.enter("web.tlsAddr").ping()


def test_tls_connections_stop_at_their_share_of_the_memory(broker, make_crowd):
    broker.set(maxMemoryBytes=48 * MIB)
    crowd = make_crowd("mqtt.tls")
    for _ in range(600):
        crowd.add()
    broker.wait_event(type="refused", reason="memory_full")
    wait_until(lambda: crowd.open_count() == 512, "the surplus to be closed")
    broker.set(maxMemoryBytes=None)
    broker.connect().ping()


def test_one_user_leaves_others_memory_for_their_connections(broker):
    broker.set(maxMemoryBytes=48 * MIB)
    greedy, modest = broker.add_user(), broker.add_user()
    with pytest.raises(Refused) as refusal:
        for _ in range(1000):
            broker.connect(user=greedy, tls=True)
    assert refusal.value.code == 0x97
    broker.wait_event(type="refused", reason="memory_full", username=greedy.username)
    for _ in range(30):
        broker.connect(user=modest, tls=True)
