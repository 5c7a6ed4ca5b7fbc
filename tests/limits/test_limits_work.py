"""Input that is cheap to send and dear to handle."""

import base64
import itertools
import resource

import pytest

from harness import V5, V311, Refused, Type, packets
from pressure import KIB, MIB, sized


def subscribe_at_once(client, filters, options=0):
    client.send(packets.subscribe(V5, 1, ((name, options) for name in filters)))
    return client.expect(Type.SUBACK).codes


def send_and_wait(client, data):
    """For input that the broker may take longer over than the client's usual patience."""
    client.transport.settimeout(600)
    client.send(data)
    client.ping()


def test_user_properties_by_the_million(broker, pressure):
    count = sized(10_000, 3_000_000)
    properties = packets.varint(5 * count) + b"\x26\0\0\0\0" * count
    packet = packets.frame(Type.PUBLISH, packets.string("t") + properties + b"payload", 1)
    sender, old, new = broker.connect(), broker.connect(version=V311), broker.connect()
    old.subscribe("t")
    with pressure(brokerd=300 * MIB):
        send_and_wait(sender, packet * 3)
        assert [message.payload for message in old.messages(3)] == [b"payload"] * 3
        assert broker.api.get("retained")["total"] == 1
        new.subscribe("t")
        assert len(new.message().properties["user_properties"]) == count
        broker.connect(user_properties=[("", "")] * 10_000).ping()


def test_deep_topics_are_refused(broker, pressure):
    client, deep = broker.connect(), "/" * 65_535
    with pressure():
        assert set(client.publish_all([(deep, "")] * sized(10, 10_000), retain=True)) == {0x90}
        assert set(subscribe_at_once(client, ["+/" * 32_767 + "#"] * sized(10, 200))) == {0x8F}


def test_one_subscribe_of_millions_of_filters(broker, pressure):
    count, limit = sized(20_000, 1_500_000), sized(10_000, 100_000)
    broker.set(maxSubscriptions=limit)
    client = broker.connect(persistent=True)
    with pressure(brokerd=200 * MIB):
        codes = subscribe_at_once(client, map(str, range(count)))
        assert codes == [0] * limit + [0x97] * (count - limit)
        assert client.unsubscribe(*map(str, range(count))) == [0] * limit + [0x11] * (count - limit)


@pytest.mark.parametrize("last", ["a", "z" * 60_000], ids=["short", "long"])
def test_overlapping_wildcards(broker, pressure, last):
    """Every filter is looked at for every message."""
    levels, count = sized((8, 20), (16, 500))
    sender, *readers = (broker.connect() for _ in range(5))
    stems = ["/".join(stem) for stem in itertools.product("a+", repeat=levels)]
    for number, reader in enumerate(readers):
        assert set(subscribe_at_once(reader, [f"{stem}/a" for stem in stems[number::4]])) == {0}
    count = count if last == "a" else 20
    with pressure(brokerd=150 * MIB):
        send_and_wait(sender, packets.publish(V5, f"{stems[0]}/{last}") * count)
    assert {len(reader.drain()) for reader in readers} == {count if last == "a" else 0}


def test_an_alias_for_a_long_topic(broker, pressure):
    client, count = broker.connect(), sized(100, 100_000)
    client.publish("x" * 65_535, topic_alias=1)
    with pressure():
        send_and_wait(client, packets.publish(V5, "", topic_alias=1) * count)
    assert broker.api.get(f"clients/{client.client_id}")["messagesReceived"] == count + 1


def nested(depth):
    return b"[" * depth + b"]" * depth


def test_deep_json_is_refused(broker, pressure):
    with pressure(adminsrv=200 * MIB):
        for api, path, depth in [(broker.web(), "login", 30 * KIB),
                                 (broker.token(), "import", sized(MIB, 50 * MIB))]:
            reply = api.request("POST", path, nested(depth))
            assert (reply.status, "too deep" in reply.error["message"]) == (400, True)


@pytest.mark.parametrize("depth", [2000, 20_000])
def test_deep_json_in_a_token_is_refused(broker, depth):
    """Just within the depth that libjwt's parser follows, and far past it."""
    broker.api.put("settings/auth",
                   {"backend": "jwt", "jwt": {"algorithm": "HS256", "secret": "s" * 64}})
    header = b'{"alg":"HS256","x":%s}' % nested(depth)
    token = b".".join(base64.urlsafe_b64encode(part).rstrip(b"=") for part in (header, b"{}", b"x"))
    with pytest.raises(Refused) as refusal:
        broker.connect(username="dev", password=token)
    assert refusal.value.code == 0x86


def test_deleting_every_retained_message_lets_traffic_through(broker, pressure):
    count, writer = sized(2000, 1_000_000), broker.connect()
    for start in range(0, count, 1000):
        writer.send(*(packets.publish(V5, f"r/{number % 997}/{number}", "x", retain=True)
                      for number in range(start, start + 1000)))
    assert writer.publish("r/last", "x", 1, retain=True) == 0
    with pressure(brokerd=500 * MIB, persistent=True):
        assert broker.stats()["retained"] == count + 1
        broker.api.delete("retained", filter="r/#")
    assert broker.stats()["retained"] == 0


def test_on_a_full_disk_adminsrv_refuses_changes_and_serves_the_rest(broker, pressure):
    pid, path = broker.pid("adminsrv"), broker.data_dir / "users.json"
    user = broker.add_user("kept")
    before, limits = path.read_bytes(), resource.prlimit(pid, resource.RLIMIT_FSIZE)
    with pressure("web.addr"):
        resource.prlimit(pid, resource.RLIMIT_FSIZE, (1, limits[1]))
        api = broker.login()
        for method, route, body in [("POST", "users", {"username": "lost", "password": "password"}),
                                    ("DELETE", "users/kept", None), ("GET", "backup", None)]:
            assert api.request(method, route, body).status // 100 == 5
        broker.connect("meanwhile", user=user).ping()
        with pytest.raises(Refused):
            broker.connect(username="lost", password="password")
        assert api.get("clients/meanwhile")["connected"]
        assert path.read_bytes() == before
        resource.prlimit(pid, resource.RLIMIT_FSIZE, limits)
    broker.wait_event(type="connected", clientId="meanwhile")
    broker.add_user("later")
    assert [user["username"] for user in api.items("users")] == ["kept", "later"]
