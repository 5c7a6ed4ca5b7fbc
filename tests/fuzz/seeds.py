"""seeds.py DIRECTORY: writes each target's first inputs to DIRECTORY/TARGET/, and its dictionary
to DIRECTORY/TARGET.dict. The head of each file in targets/ says what an input means."""

import base64
import hashlib
import io
import json
import random
import re
import shutil
import struct
import sys
import tarfile
from pathlib import Path
from typing import Any, Union

ROOT = Path(__file__).resolve().parents[2]
sys.path.append(str(ROOT / "tests/harness"))

import packets as mqtt  # noqa: E402
from packets import V5, V31, V311, Type  # noqa: E402

Seeds = dict[str, Union[str, bytes]]

NOW_MS = 1700000000000  # the clock of brokerd/core/test_rig.h
SALT = base64.b64encode(b"twelve bytes").decode()
OUR_HASH = f"pbkdf2-sha256$1${SALT}${base64.b64encode(bytes(32)).decode()}"
HASH_6 = f"$6${SALT}${base64.b64encode(bytes(64)).decode()}"
HASH_7 = HASH_6.replace("$6$", "$7$3$")
RULE = {"filter": "$u/#", "access": "readwrite", "allow": True}
EMQX_RULES = [
    {"permission": "deny", "action": "publish", "topic": "t/#", "retain": True},
    {"permission": "deny", "action": "sub", "topic": "+/${clientid}/x", "qos": "1,2"},
    {"permission": "allow", "action": "all", "topics": ["t/+/%u", "eq news/#"], "qos": [0, 1]},
    RULE,
]
MESSAGE_PROPERTIES = dict(payload_format=1, message_expiry=60, content_type="text/plain",
                          response_topic="reply", correlation_data=b"\1\2",
                          user_properties=[("name", "värde")])
SOURCES = {
    "sql": {"backend": "mariadb", "sql": {
        "dsn": "mqtt:pass@tcp(db.invalid:3306)/mqtt?tls=true", "passwordHash": "pbkdf2",
        "passwordQuery": "SELECT password FROM t WHERE name = ${username} AND c = '${clientid}'",
        "aclQuery": "SELECT * FROM acl WHERE name = ?", "saltPosition": "suffix",
        "digest": "sha512", "iterations": 10, "timeoutSeconds": 1.5, "cacheSeconds": 60}},
    "jwt": {"backend": "jwt", "jwt": {
        "algorithm": "HS256", "secret": "c2VjcmV0", "secretBase64": True, "from": "username",
        "issuer": "us", "audience": "mqtt", "usernameClaim": "name", "claims": {"id": "%c"}}},
    "http": {"backend": "http", "http": {
        "url": "https://me:pass@auth.invalid:8443/mqtt?key=1", "headers": {"X-Key": "secret"}}},
    "chain": {"backend": "chain", "chain": ["builtin", "jwt", "postgres"], "sql": {
        "dsn": "postgres://me:p%40ss@db.invalid:5432/mqtt?sslmode=require&port=1",
        "passwordQuery": "SELECT ${username}"}, "jwt": {
        "jwksUrl": "https://me:pass@id.invalid/keys?a=1", "issuer": "us", "audience": "mqtt",
        "groupsClaim": "a.b", "attributeClaims": {"tenant": "org"}}},
}
INFLUX_SINK = {"name": "i", "sql": "SELECT topic, qos FROM '#'", "kind": "http", "http": {
    "url": "http://db.invalid/write?db=a&precision=ms", "format": "influx",
    "template": "m,t=${topic} v=${qos}", "headers": {"Authorization": "Token a-long-secret"}}}
TABLES_AND_TOPICS = {
    "postgres": {"dsn": "postgres://me:pass@db.invalid/mqtt", "table": "a.b"},
    "mysql": {"dsn": "me:pass@tcp(db.invalid)/mqtt", "table": "t"},
    "publish": {"topic": "a/${topic}", "format": "text", "template": "${topic}"},
}
SECTIONS = {
    "settings": {"broker": {"allowAnonymous": True, "anonymousAcl": [RULE], "maxInflight": 2,
                            "maxQueuedMessages": 3, "messagesPerSecond": 5}},
    "rules": {
        "rewrite": [{"action": "all", "filter": "a/#", "regex": "^a/(.+)$",
                     "destination": "%u/$1/%c"}],
        "autosubscribe": [{"filter": "$share/g/%c/#", "qos": 1, "retainHandling": 1}],
        "limits": [{"filter": "b/#", "messagesPerSecond": 0.5, "burst": 5, "scope": "user"}]},
    "bridges": [{"name": "up", "address": "[::1]:1883", "protocolVersion": 5, "rules": [
        {"filter": "#", "direction": "both", "qos": 1, "localPrefix": "a/", "remotePrefix": ""}]}],
    "sinks": [{"name": "s", "sql": "SELECT topic, client_attrs.a FROM '#'", "kind": "http",
               "http": {"url": "http://u:p@h/${topic}", "headers": {"K": "${a}"},
                        "template": "[${a}]"}}],
    "bans": [{"id": "1", "kind": "address", "value": "::/1", "until": "2099-01-01T00:00:00Z"}],
}


def compact(value: Any) -> str:
    return json.dumps(value, separators=(",", ":"))


def packet_seeds() -> Seeds:
    will = mqtt.Will("gone", "bye", qos=1, retain=True, properties={"will_delay": 5})
    seeds: Seeds = {}
    for v in (V31, V311, V5):
        seeds |= {
            f"connect-{v}": mqtt.connect(v, "id", username="me", password="pass", will=will,
                                         session_expiry=9, receive_maximum=2, auth_method="x"),
            f"publish-{v}": mqtt.publish(v, "a/b", "hi", qos=1, topic_alias=1,
                                         subscription_ids=[300], **MESSAGE_PROPERTIES),
            f"filters-{v}": (mqtt.subscribe(v, 1, [("a/+", 1), ("#", 2)], subscription_ids=[7])
                             + mqtt.unsubscribe(v, 2, ["a/+"]) + mqtt.PINGREQ),
        }
    return seeds | {
        "connack": mqtt.frame(Type.CONNACK, b"\1\0" + mqtt.encode_properties(V5, {
            "maximum_qos": 1, "assigned_client_id": "id", "maximum_packet_size": 99})),
        "acks": b"".join(mqtt.ack(kind, 1) for kind in mqtt.ACKS),
        "refusals": (mqtt.ack(Type.PUBREC, 1, 0x87, reason_string="no")
                     + mqtt.frame(Type.SUBACK, b"\0\1\0\x80")
                     + mqtt.disconnect(4, session_expiry=1)),
    }


def raw_step(guest: int, data: bytes) -> bytes:
    return b"R%d%c%s" % (guest, len(data), data)


def any_script(seed: int) -> str:
    """Four clients and a bridge that stay connected for the most part, in a random order."""
    rng = random.Random(seed)

    def digits(*counts: int) -> str:
        return "".join(chr(ord("0") + rng.randrange(count)) for count in counts)

    def connect(guest: int) -> str:
        if guest == 4:
            return f"C4{digits(2, 3, 4, 6)} A400"
        will = rng.random() < 0.5
        return (f"C{guest}{guest}{guest}{digits(3)}{2 * will}{digits(5, 6)}"
                + (digits(4, 8, 4, 6, 10) if will else ""))

    steps = [f"B{1 + seed % 4}", *map(connect, range(5)), "M0"]
    for _ in range(50):
        guest = rng.randrange(5)
        steps += rng.choice([
            *3 * [[f"P{guest}{digits(8, 4, 6, 9, 3)}"]], *2 * [[f"A{guest}{digits(4, 2)}"]],
            [f"S{guest % 4}{digits(12, 3, 3)}"], [f"S{guest % 4}{digits(6, 3, 3)}"],
            [f"M{digits(2)}"], [f"M{digits(7)}"], [connect(guest)], [f"T{digits(6)}"],
            [f"L{digits(18, 5)}"], [f"W{guest}{digits(5)}"], [f"H{guest}"], [f"G{digits(16)}"],
            [f"X{digits(2)}", *map(connect, range(5))] if rng.random() < 0.3 else [],
        ])
    return " ".join(steps)


def conversation_seeds() -> Seeds:
    return {
        "qos-2-across-a-crash": "C0 010040 S0 220 C1 110040 P1 11200 M0 M0 A0 10 M0 X0"
                                " C0 010040 M0 A0 00 C1 110040 K1 20 M5",
        "wills-and-expiry": "C0 010220 1 01420 C1 130:30 2 41100 C2 210100 S2 210 M0 H0 T2 T4 T5",
        "shared-group": "C0 010041 S0 411 C1 120101 S1 420 C2 210100 P2 12102 M0 H1 A0 00 X1"
                        " C0 010040 M0 A0 00 U0 4 D0 2",
        "slow-login": "C0 010500 P0 01100 P0 01100 D0 0 H0 E0 C1 150500 E0 C2 020400 Y32 E0",
        "failing-disk": "C0 010040 S0 220 C1 110000 C2 211000 M0 P1 01100 P2 01100 C3 310040 M2"
                        " P1 01400 S0 010 U0 2 M0 M3 P1 01100 M4 C2 211000 M1 M6 M5",
        "limits": "L13 L22 L33 L81 G3 C0 010040 S0 210 W0 1 C1 110100 P1 03102 T3 P1 04500 W0 0",
        "users": "C0 010040 C1 120040 S1 620 C2 240040 C3 300040 M0 Y01 Y14 Y22 G@ Y30 X1",
        "bridge": "B1 C4 0000 A4 00 C0 010100 S0 220 P0 01501 M0 A4 03 A4 03 E1 P4 11200 M0 A4 00"
                  " H4 C4 1004 P4 11160 P4 11160 L72 I4 1 P4 13100 B3 C4 0000 B0",
        "bridge-that-is-hung-up-on": "B2 C0 010100 P0 01101 M0 O4 H4" + 6 * " C4 1000 A4 00 H4",
        **{f"raw-{name}": b"O0 O1" + raw_step(0, mqtt.connect(int(name[-1]), "raw"))
           + raw_step(int(name.startswith("connect")), data)
           for name, data in packet_seeds().items() if name[-1].isdigit()},
        "raw-bridge": b"B1 O4" + raw_step(4, packet_seeds()["connack"]),
        **{f"mixed-{seed}": any_script(seed) for seed in range(24)},
    }


def change(kind: int, number: int, *fields: Union[int, str, bytes], action: int = 1) -> bytes:
    """As brokerd/store/change.h encodes it, with the fields of brokerd/store/fields.c."""
    def varint(value: int) -> bytes:
        value %= 1 << 64
        return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + varint(value >> 7)

    body = b"".join(varint(field) if isinstance(field, int)
                    else varint(len(field)) + mqtt.as_bytes(field) for field in fields)
    tail = b"" if action == 3 else struct.pack("<I", len(body)) + body
    return bytes([action << 4 | kind]) + varint(number) + tail


def store_seeds() -> Seeds:
    message, session, subscription, delivery, receipt, retained, delayed, will = range(8)
    clock, note, backlog, chunk, pin, loss = range(8, 14)
    for_ever, soon = 2 ** 32 - 1, NOW_MS + 5000
    text = change(message, 10, "a/b", "hi", b"\x03\0\1t", "a", "root", "", NOW_MS, soon, 2, 1)
    client = change(session, 2, "a", "root", "", 0, 1, 1, 3600, NOW_MS - 5)
    queued = (change(message, 12, "a/c", "queued", "", "a", "root", "", NOW_MS, 0, 1, 0)
              + change(delivery, 13, "", 2, 12, 0, 0, 0x11)
              + change(delivery, 14, b"\x0b\x09", 2, 10, 0, 0, 0x12, "b/b", action=2))
    return {
        "queue": (text + client + change(subscription, 11, "a/+", "a", 2, 2, 9, 12)
                  + change(delivery, 13, b"\x0b\x09", 2, 10, 0, 1, 0x12)
                  + change(delivery, 14, "", 2, 0, 0, 2, 0x12)
                  + change(delivery, 15, "", 2, 10, 0, 0, 0x09) + change(receipt, 2 << 16 | 1)),
        "kept": (text + change(retained, 10) + client + change(will, 2, 11, 3, 60)
                 + change(message, 11, "a", "bye", "", "", "", "", NOW_MS, 0, 1, 1)
                 + change(message, 12, "a", "later", "", "", "", "", NOW_MS, 0, 1, 0)
                 + change(delayed, 12, soon)),
        "group": (text + client + change(session, 3, "$share/g/a/#", "", "", 1, 6, 0, for_ever, 0)
                  + change(session, 4, "b", "token", compact([RULE]), 0, 3, 0, for_ever, 0)
                  + change(subscription, 11, "$share/g/a/#", "", 2, 1, 0, 0)
                  + change(subscription, 12, "$share/g/a/#", "", 4, 2, 0, 0)
                  + change(delivery, 13, "", 3, 10, 3, 0, 0x11)
                  + change(delivery, 14, "", 4, 10, 3, 1, 0x11)),
        "bridge": (change(message, 10, "a", "x", "", "", "", 16 * "1" + "," + 16 * "9", 1, 0, 1, 1)
                   + change(retained, 10) + change(session, 1, "", "", "", 100, 0, 7, 0, 0)
                   + change(session, 2, "up", "", "", 2, 6, 0, for_ever, 0)
                   + change(subscription, 11, "#", "", 2, 0x1e, 0, 0)
                   + change(delivery, 12, "", 2, 10, 0, 1, 0x11)),
        "history": (text + client + change(message, 10, action=3) + change(will, 5, action=3)
                    + change(session, 2, "c", "", "", 0, 0, 0, 60, 0, action=2)),
        "backlog": (text + client + change(subscription, 11, "a/+", "", 2, 2, 0, 0)
                    + change(backlog, 1, 2, 1, 0, 4, 900, 200, 0, 20, 0, 12, NOW_MS, 0)
                    + change(chunk, 1 << 41, 2, "", queued)
                    + change(chunk, 1 << 41 | 3, 0, bytes(12), queued) + change(pin, 10, 1)),
        "notes": (change(clock, 1, NOW_MS, NOW_MS, NOW_MS, 5, 1, "boot")
                  + change(session, 1, "", "", "", 100, 0, 7, 0, 0)
                  + change(session, 2, "up", "", "", 2, 6, 0, for_ever, 0)
                  + b"".join(change(note, number, *fields) for number, fields in enumerate([
                      (1, "seen", bytes(range(32))), (1, "node", b"\5"), (2, "ca/b", bytes(8)),
                      (2, b"e" + bytes(16), b"\1\0\0\0"), (2, "fx/#", "1"), (2, "s", "#"),
                      (2, "p", "3 e10 peer.invalid:1883 up"),
                      (2, "r", compact(SECTIONS["bridges"][0]["rules"]))], 20))
                  + change(loss, 1, 0, "a", "root", "queue_full", 3, NOW_MS)),
        "undamaged": "damage\n",
        **{f"damaged-{page}": b"damage\n" + struct.pack(">BHB", page, offset, 2) + b"\xff\1"
           for page, offset in ((0, 52), (1, 6), (2, 8180), (3, 8), (17, 3), (19, 0), (255, 40))},
    }


def command_seeds() -> Seeds:
    crowd = "!G0 C0 010240 1 01400 S0 221 C1 120040 S1 410 H1 P0 11400 P0 31590 P0 61100 M0"
    user = {"id": 1, "username": "root", "acl": [RULE], "passwordHash": OUR_HASH}
    message = {"topic": "a/b", "payload": "aGk=", "encoding": "base64", "qos": 1, "properties": {
        "payloadFormatIndicator": 1, "messageExpiryInterval": 9, "contentType": "t",
        "responseTopic": "r", "correlationData": "AQ==",
        "userProperties": [{"name": "n", "value": "v"}]}}
    page = {"limit": 1, "q": "a", "cursor": "", "maxPayload": 1}

    def lines(*requests: Union[str, tuple[str, Any]]) -> str:
        return "\n".join([crowd, *(
            request if isinstance(request, str)
            else compact({"version": 1, "command": request[0], "args": request[1]})
            for request in requests)])

    def transaction(changes: Any) -> list[tuple[str, Any]]:
        return [("state.prepare", {"transaction": 1, "base": "", "part": 0, "change": changes}),
                ("state.commit", {"transaction": 1, "digest": ""})]

    return {
        "status": lines(("hello", {}), ("stats", {}), ("listeners", {}), ("state.sync", {}),
                        ("events.read", {"boot": "", "after": 1, "limit": 5})),
        "clients": lines(("clients.list", page | {"state": "offline", "username": "a"}),
                         ("clients.get", {"clientId": "a"}), ("subscriptions.list", page),
                         ("clients.delete", {"clientId": "a", "session": True})),
        "retained": lines(("retained.list", page | {"filter": "+/b"}),
                          ("topics.list", page | {"prefix": "a"}),
                          ("retained.delete", {"filter": "#", "dryRun": False})),
        "sessions": lines(
            ("sessions.import", {"sessions": [{"clientId": "c", "expirySeconds": 9}]}),
            ("sessions.import", {"subscriptions": [{"clientId": "c", "filter": "#", "qos": 1}]}),
            ("sessions.import", {"queued": [{"clientId": "c", "identifier": 1,
                                             "message": {**message, "qos": 1}}]})),
        "trials": lines(*[(command, {"sink": SECTIONS["sinks"][0], "message": message})
                          for command in ("sinks.preview", "sinks.test")],
                        *transaction({"sinks": SECTIONS["sinks"]}), ("sinks.status", {}),
                        *[(f"aside.{verb}", {"sink": "s", "id": "1"})
                          for verb in ("list", "retry", "delete")]),
        "import": lines(("retained.import", {"messages": [message], "overwrite": True})),
        "delayed": lines(("delayed.list", page), ("delayed.delete", {"id": "9"})),
        "watch": lines(("watch.open", {"filter": "a/#", "maxPayload": 1}),
                       ("publish", message | {"retain": True}), ("watch.read", {"id": 1}),
                       ("watch.close", {"id": 1})),
        "explain": lines(*[("explain", {
            "username": "root", "clientId": "a", "action": action, "topic": "a/b", "qos": 1,
            "acl": [RULE], "rewrite": SECTIONS["rules"]["rewrite"]})
            for action in ("publish", "subscribe")]),
        "users": lines(*transaction({"put": [user]}), *transaction({"remove": ["root"]}),
                       ("state.abort", {"transaction": 1})),
        **{name: lines(*transaction({name: section}),
                       "!C4 0000 A4 00 C0 010040 P0 11101 P0 31101 S0 110", ("bridges.status", {}))
           for name, section in SECTIONS.items()},
        "source": lines(("auth.test", SOURCES["jwt"] | {"login": {
            "username": "me", "password": "pass", "clientId": "c", "peerhost": "::1"}})),
        "replies": '{"version":1,"result":{}}\n{"version":1,"error":{"code":"x","message":"y"}}',
    }


def transport_seeds() -> Seeds:
    def frame(first: int, payload: bytes, length: bytes = b"") -> bytes:
        return bytes([first]) + (length or bytes([128 | len(payload)])) + b"mask" + payload

    signature = b"proxy\n\r\n\r\n\0\r\nQUIT\n"
    return {
        "fragments": b"frames\n" + frame(2, b"one") + frame(0x89, b"ping") + frame(0x80, b"two")
                     + frame(0x88, b"\3\xe8"),
        "long-frames": b"frames\n" + frame(0x82, bytes(130), b"\xfe\0\x82")
                       + frame(0x82, b"end", b"\xff" + (70000).to_bytes(8, "big")),
        "upgrade": "upgrade\nGET /mqtt HTTP/1.1\r\nHost: h\r\nConnection: keep-alive, Upgrade\r\n"
                   "Upgrade: websocket\r\nSec-WebSocket-Version: 13\r\n"
                   f"Sec-WebSocket-Key: {22 * 'A'}==\r\nSec-WebSocket-Protocol: mqtt\r\n\r\nmore",
        "proxy-1-ipv4": "proxy\nPROXY TCP4 192.0.2.1 192.0.2.2 50000 1883\r\nmore",
        "proxy-1-ipv6": "proxy\nPROXY TCP6 2001:db8::1 ::1 50000 1883\r\n",
        "proxy-1-unknown": "proxy\nPROXY UNKNOWN\r\n",
        "proxy-2-ipv4": signature + b"\x21\x11\0\x10" + bytes(range(12)) + b"\4\0\1xmore",
        "proxy-2-ipv6": signature + b"\x21\x21\0\x24" + bytes(range(36)),
        "handover": b"handover\n\1\1" + bytes(range(18)) + b"early",
        "forwarded": "forwarded\n192.0.2.7:80, [2001:db8::1]:443, 10.1.2.3",
        "route": "route\nGET /api/users/a%2Fb%C3%A9",
        "history": "parameters\n0filter=a/#&cursor=1700000000000-5&order=oldest&maxPayload=9&q=a",
        "series": "parameters\n1field=a.0.b\\.c&points=60&seconds=9&to=2030-01-31T12:00:00Z",
        "topics": "parameters\n2prefix=a/&limit=1&cursor=a/b&from=2020-01-31T12:00:00Z",
        "presence": "parameters\n3online=false&cursor=2:idname&username=name&clientId=id",
        "names": "names\n" + compact({"acl": [RULE], "attributes": {"a": "b\u00a0"}}),
    }


def settings_seeds() -> Seeds:
    config = {
        "dataDir": "data", "runDir": "/run/x", "logLevel": "debug", "logFormat": "json",
        "auth": {"username": "admin", "passwordHash": OUR_HASH}, "persistence": False,
        "mqtt": {"tcp": ":1883", "tls": "[::1]:8883", "ws": "localhost:80", "wss": "",
                 "proxyProtocolFrom": ["10.0.0.0/8"]},
        "web": {"addr": "127.0.0.1:8567", "tlsAddr": ":8568", "trustedProxies": ["::1"]},
        "tls": {"cert": "c.pem", "key": "k.pem", "hosts": ["localhost"], "clientCa": "ca.pem",
                "clientAuth": "require", "usernameFromCn": True},
        "mqttAuth": {"backend": "builtin"},
    }
    node = {"mqtt": {"ioThreads": 2}, "provision": "p", "cluster": {
        "url": "nats://[::1]:4222,nats://h:1", "node": "a", "name": "b", "credentials": "u:p",
        "snapshotBytes": "auto"}}
    access = {
        "version": 2, "groups": [{"name": "g", "acl": [RULE], "clientIds": ["${t}-*"]}],
        "admins": [{"username": "a", "passwordHash": OUR_HASH, "role": "viewer"}],
        "deletedUsers": {"names": ["gone"]}, "provisioned": [{"part": "groups", "names": ["g"]}],
        "restrictingGroups": ["g"], "rules": {"history": [{"filter": "a/#", "keepSeconds": 9}]},
        "users": [{"id": 1, "username": "u", "groups": ["g"], "attributes": {"t": "a"}}]}
    variables = ["AUTH_PASSWORD_FILE=p", "MQTT_TCP=:1884", "MQTT_IO_THREADS=2", "PERSISTENCE=on",
                 "TLS_HOSTS=a, b\n", "CLUSTER_URL=nats://h:1", "CLUSTER_NODE=n", "PORT=tcp://h:1",
                 "PORT_1883_TCP_ADDR=h", f"MQTT_AUTH={compact(SOURCES['jwt'])}"]
    return {
        "config": "config\n" + compact(config),
        "node": "config\n" + compact(node),
        "variables": "\fELXMQTT_".join(["environment\n\ufeffa password\r\n", *variables]),
        "unknown-variable": "environment\n\fELXMQTT_LOG_LEVL_FILE=x",
        "marker": "marker\n" + compact({"name": "b", "id": 7, "founder": 1, "reload": False,
                                        "setAside": 0}),
        "access": "users\n" + compact(access),
        "targets": "users\n" + compact({"version": 2, "sinks": [
            {"name": kind, "sql": "SELECT topic FROM '#'", "kind": kind, kind: target}
            for kind, target in TABLES_AND_TOPICS.items()]}),
        "postgres": "postgres\npostgresql://me:p%40ss@[::1]:1,h/db?sslmode=require&options=-c%20a",
        "users": "users\n" + compact(json.loads(
            (ROOT / "tests/state/data/users-v1.json").read_text())),
        "one-user": "users\n" + compact({"version": 1, "users": [
            {"id": 1, "username": "é", "enabled": False, "acl": [RULE], "passwordHash": HASH_7}]}),
        **{f"users-{name}": "users\n" + compact({"version": 1, name: section})
           for name, section in (SECTIONS | {"mqttAuth": SOURCES["sql"]}).items()},
        **{f"auth-{name}": f"auth\n{compact(source)}\n{compact(source)}"
           for name, source in SOURCES.items()},
        "dsn-tcp": "dsn\nme:p@ss@tcp([::1]:3306)/db?timeout=1m1.5s&charset=utf8&tls=skip-verify",
        "dsn-unix": "dsn\nme@unix(/run/db.sock)/d%62?readTimeout=500ms&collation=utf8_bin",
        "ipv4": "address\n192.0.2.0/24",
        "ipv6": "address\n2001:db8::ffff:192.0.2.1",
        "time": "time\n2024-02-29T12:30:59.125+05:30",
        "base64": "encodings\naGVsbG8=",
        "text": 'encodings\n{"é":["\\n\u202e",1.5]}',
    }


def rights_seeds() -> Seeds:
    def part(value: Any) -> str:
        return base64.urlsafe_b64encode(compact(value).encode()).decode().rstrip("=")

    header = {"alg": "HS256", "typ": "JWT"}
    claims = {"sub": "dev", "name": 7, "iss": "us", "aud": ["mqtt"], "for": "c-c1", "nbf": "1.5",
              "exp": 4e9, "acl": {"pub": ["up/${username}"], "sub": ["eq a/#"], "all": ["%c/+"]},
              "a": {"b": ["g", 10**20], "c.d": ["x"]}}
    keys = compact({"keys": [
        {"kid": "e", "kty": "EC", "crv": "P-256", "use": "sig", "key_ops": ["verify"],
         "x": "beTEGEO1fZ9QX4c-iBM9g1LIN2DUzqscjq6BO-_D2TE",
         "y": "ATIozs2BkPBw_U1tGeWJiehmo61K_Qmph137Z1EKYS0"},
        {"kid": "r", "kty": "RSA", "alg": "RS256", "e": "AQAB", "n": 341 * "x" + "w"}]})
    return {
        **{f"keys-{kid}": f"keys\n{part({'alg': alg, 'kid': kid, 'typ': 'at+jwt'})}.{part({})}."
                          f"{length * 'B'}\n{keys}"
           for kid, alg, length in (("e", "ES256", 86), ("r", "RS256", 342))},
        "forged": f"token\n{part(header)}.{part({'sub': 'dev'})}.{43 * 'A'}",
        "unsigned": f"token\n{part({'alg': 'none'})}.{part({'sub': 'dev'})}.",
        "claims": f"claims\n{compact(header)}\n{compact(claims)}",
        "superuser": f"claims\n{compact(header)}\n{compact({'username': 'u', 'is_superuser': 1})}",
        "reply": "reply\n0" + compact({"result": "allow", "expire_at": 4e9, "acl": EMQX_RULES}),
        "denial": 'reply\n0{"result":"deny","is_superuser":false}',
        "emqx-rules": "rules\ndev\nc1\nt/+/#\nt/c1/dev\n" + compact(EMQX_RULES),
        "own-rules": "rules\na\nb\n+/#\na/b\n" + compact([
            {"filter": "+/$c/+", "access": "read", "allow": False}, RULE,
            {"filter": "#", "access": "read", "allow": True}]),
        "stored": "stored\n" + compact([RULE]),
        "stored-groups": "stored\n" + compact({"acl": [RULE], "groups": ["g"],
                                               "attributes": {"t": "a"}}),
        "user": "user\ndev\na-1\n$share/w/a/#\na/dev\n" + compact({
            "groups": ["g", "gone"], "attributes": {"T": "a"}, "clientIds": ["${t}-*", "$u$*"],
            "acl": [{"filter": "$share/${x}/#", "access": "read", "allow": False},
                    {"filter": "${t}/$u/#", "access": "read", "allow": True}]}),
        "revoked": b"certificate\n\xda\x39\xa3\xee\2\1\7",
        "chain": b"certificate\n\xda\x39\xa3\xee\2\2\1\0abcd\2\1\7",
        **{f"hash-{i}": "hash\n" + text
           for i, text in enumerate([OUR_HASH, HASH_6, HASH_7, 32 * "aF", "$2b$04$" + 53 * "a"])},
    }


def reply_seeds() -> Seeds:
    manifest = dict.fromkeys("format cluster founder snapshot position utcMs usersBytes storeBytes "
                             "logBytes start previousSequence previousPosition previousStart"
                             .split(), 1)
    server = {"data": {"meta_cluster": {"cluster_size": 2}, "config": {"sync_always": True}}}
    return {
        "greeting": "greeting\nINFO " + compact({"version": "2.10.27", "jetstream": True,
                                                 "cluster": "c", "max_payload": 1 << 20}),
        "syncing": f"syncing\n{compact(server)}\f{compact(server)}",
        "appended": "append\n" + compact({"stream": "log", "seq": 5}),
        "full": "append\n" + compact({"error": {"err_code": 10077, "description": "no room"}}),
        "subject": "subject\nelxmqtt.c.log.77",
        "snapshot": f"snapshot\n{compact(manifest)}\fchecksum!",
        "taken": f"sink\n0{compact(SECTIONS['sinks'][0])}\n",
        "rejected": f"sink\n1{compact(INFLUX_SINK)}\nbad line, Token a-long-secret\r\n",
        "busy": f"sink\n4{compact(INFLUX_SINK)}\n12345678",
    }


def csv_seeds() -> Seeds:
    return {
        "plain": f'username,passwordHash,groups,site\ndev,{OUR_HASH},"a,b",x\n=new,,,"y""z"\n',
        "saved": "\ufeffFleet;\r\n\r\nPassword;User name;Enabled;clientIds;noPassword\r\n"
                 "long-enough;one;NO;$u|x-*;\r\n;;;;\r\n;two;;;yes\r\n",
    }


def mosquitto_seeds() -> Seeds:
    passwords = f"dev:{HASH_7}\nold/er:{HASH_6}\n# a remark\ndev:plain\n"
    acl = ("topic read $SYS/#\nuser dev\ntopic readwrite a b/#\ntopic deny a/+\nuser cert\n"
           "topic x\npattern write %u/%c/#\npattern deny $x/%u\n")
    kinds = ("publishClientSend", "publishClientReceive", "subscribePattern", "subscribeLiteral")
    dynamic = {
        "defaultACLAccess": {"publishClientReceive": True}, "anonymousGroup": "g",
        "roles": [{"rolename": name, "allowwildcardsubs": name == "r", "acls": [
            {"acltype": kind, "topic": topic, "allow": kind != kinds[1], "priority": 1}
            for kind in kinds for topic in ("a/%u/#", "+/b", "$share/s/c")]} for name in "rg"],
        "groups": [{"groupname": "g", "roles": [{"rolename": "g"}],
                    "clients": [{"username": "u"}]}],
        "clients": [{"username": "u", "clientid": "c", "encoded_password": HASH_7,
                     "roles": [{"rolename": "r"}]}]}
    return {
        "dynamic": "0plugin_load d mosquitto_dynamic_security.so\nplugin_opt_config_file d\n"
                   f"allow_anonymous true\nlistener 1 10.0.0.1\f\f\f{json.dumps(dynamic)}",
        "users": f"0allow_anonymous true\npassword_file p\nacl_file a\n\f{passwords}\f{acl}",
        "limits": "1max_inflight_messages 20\nmax_queued_messages 0 # all\nmax_keepalive 60\n"
                  "message_size_limit 1024\npersistent_client_expiration 2w\npersistence true\n"
                  "include_dir d\n\f\f\f\fmax_packet_size 99\nplugin x.so\n",
        "listeners": "0per_listener_settings true\nport 1884\nlistener 8883 ::1\ncertfile c\n"
                     "keyfile k\ncafile a\nrequire_certificate true\n"
                     "use_identity_as_username true\nlistener 80\nprotocol websockets\n"
                     f"mount_point m/\n\f\f{acl}",
        "bridges": "1connection up\naddress a.invalid:8883 b.invalid\nremote_username me\n"
                   'remote_password p\ntopic # both 1 a/ ""\ntopic "x y" in\n'
                   "bridge_protocol_version mqttv50\nkeepalive_interval 9\ncleansession true\n"
                   "connection tls\naddress [::1]\nbridge_cafile ca.pem\nbridge_insecure true\n",
    }


def query_seeds() -> Seeds:
    rules = [
        "SELECT payload.v, payload.n / 2 AS n, topic FROM \"a/+\", 'b' WHERE n BETWEEN 1 AND 9",
        "SELECT *, CASE WHEN payload.on THEN upper(payload.v) || topic(2) ELSE hex(payload) END "
        "AS v, round(-payload.list[-1] % 3, 1) AS n FROM '#' WHERE clientid NOT LIKE 'x%'",
        "SELECT split_part(payload_text, ',', 1) AS v, CAST(payload.v AS REAL) AS n, topic, "
        "client_attrs.a, user_properties.b FROM '#' WHERE qos IN (0, 1, 2) OR topic =~ 'a/#';",
    ]
    # In the order of enum query_format.
    templates = ['{"a": ${v}, "b": "${n} ${topic}"}', "${v} ${n}", "a=${v}&b=${n}",
                 'm,t=${topic} a=${v},b=${n}i,c="${v}" ${n}', "/a/${v}?b=${n}", "Bearer ${v}",
                 "x/${v}/${topic}"]
    payload = compact({"v": 'é, a="b"\\', "n": 4, "on": True, "list": [1, 2.5]})
    topics = ["a/b c", "a/b c", b"&\0\1a\0\2hi".hex()]
    return {f"rule-{i}-format-{j}": f"{j}{rule}\f{template}\f{topics[i]}\f{payload}"
            for i, rule in enumerate(rules) for j, template in enumerate(templates)}


def output_seeds() -> Seeds:
    rule = "SELECT topic, time, payload.v, payload_bytes, user_properties.name FROM '#'"
    targets = TABLES_AND_TOPICS | {
        "publish": {"topic": "out/${v}/${name}"},
        "http": {"url": "http://db.invalid/${v}?a=${name}", "headers": {"X-V": "${v} ${name}"}}}
    sinks = [INFLUX_SINK] + [{"name": kind, "sql": rule, "kind": kind, kind: target}
                             for kind, target in targets.items()]

    def marked(names: list[str]) -> bytes:
        pairs = [("name", "värde")] + [("elx-sink", f"{1:016x}/{name}") for name in names]
        return b"".join(b"&" + mqtt.string(name) + mqtt.string(value) for name, value in pairs)

    return {f"{sink['name']}-{len(names)}":
            f'{compact(sink)}\n{{"v":"x"}}\n'.encode() + marked(names)
            for sink in sinks for names in ([], ["publish"], list("abc"), list("abcd"))}


def aside_seeds() -> Seeds:
    def row(id: int = 1, size: int = 200, mark: bytes = b"another") -> bytes:
        return b"\f".join(mqtt.as_bytes(column) for column in (
            *map(str, (id, size, 0, "a reason", NOW_MS, 1, 1, 1, 0, "a/b", "c", "u")),
            b"&" + mqtt.string("elx-sink") + mqtt.string(mark),
            b"&" + mqtt.string("a") + mqtt.string("é"), '{"v":1}'))

    return {"intact": row(), "no-id": row(id=0), "negative-id": row(id=-1),
            "huge": row(size=2**63 - 1), "negative": row(size=-2**63), "mark": row(mark=b"\xff")}


def caller_seeds() -> Seeds:
    return {"local": "headers\nlocalhost:8567\nhttp://[::1]:8567\nBearer  token",
            "foreign": "headers\n127.0.0.1\nhttps://localhost.invalid\nBasic YTpi",
            "rebound": "headers\nlocalhost.invalid:8567",
            "right": "code\n2345-ABCD-WXYZ\r\n\f2345 abcd wxyz",
            "longer": "code\n2345-ABCD-WXYZ\f2345-ABCD-WXYZ2", "no-file": "code\n\f"}


def seal_seeds() -> Seeds:
    def digest(text: str) -> str:
        return hashlib.sha256(text.encode()).hexdigest()

    seals = {digest("\n".join(hashes) + "\n"):
             "$6$c2FsdA==$" + base64.b64encode(digest("p" * len(hashes)).encode()).decode()
             for hashes in ("aceg", "bdfh", "abcdefgh")}
    return {"current": compact(seals), "stale": compact(dict.fromkeys(seals, OUR_HASH)),
            "nested": compact(dict.fromkeys(seals, [{}])), "list": "[]"}


def provision_seeds() -> Seeds:
    whole = compact(SECTIONS | {
        "mqttAuth": SOURCES["sql"], "groups": [{"name": "g", "acl": [RULE]}],
        "users": [{"username": "é", "password": {"fromEnv": "S"}, "groups": ["g"]},
                  {"username": "b", "passwordHash": HASH_7, "_note": 1}],
        "tokens": [{"name": "t", "token": {"fromFile": "t"}, "role": "metrics"}],
        "admins": [{"username": "a", "password": "a password", "role": "viewer"}]})
    return {"dropped": whole + '\n{"users":[]}', "pruned": whole + '\n{"prune":true,"bans":[]}',
            "unset": '{"users":[{"username":{"fromEnv":"U"}}]}\n{"bans":[],"bans":[]}'}


def history_seeds() -> Seeds:
    return {
        "payloads": 'numbers\n\ufeff 21.5\f-1e308\f'
                    '{"a":[1,{"b.c":2.5}],"":{"\\\\":3},"s":"4"}\f{"a":[1e308]}',
        "summary": b"numbers\n\x00\x01t\x02" + bytes(31),
        "name": "numbers\n000042-86400.db",
        "rows": "rows\n",
        **{f"rows-{column}-{way}": b"rows\n" + bytes(48 + n for n in (column, 7, way, 8))
           + b"\x7f" + b"\xff" * 7 for column in range(23) for way in (0, 2)},
    }


def ctl_seeds() -> Seeds:
    archive = io.BytesIO()
    members = {"manifest.json": '{"version":1,"files":["tls/key.pem"]}',
               "config.json": '{"tls":{"key":"k"}}', "./tls/key.pem": "key"}
    with tarfile.open(fileobj=archive, mode="w", format=tarfile.USTAR_FORMAT) as tar:
        for name, text in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(text)
            tar.addfile(member, io.BytesIO(text.encode()))
    system = [("version", "mosquitto 2"), ("uptime", "1"), ("retained messages/count", "4"),
              ("uptime", "2")]
    chunks = [(1, bytes(8) + b"\1\x08" + bytes(6)),
              (2, struct.pack(">QQIHHHHHBB", 1, 0, 2, 1, 1, 0, 1, 1883, 1, 1) + b"cahi\2\1\1"),
              (6, struct.pack(">QIHHHH4x", 0, 60, 1, 1, 1883, 1) + b"cu"),
              (3, struct.pack(">QHHBBBB", 1, 1, 1, 1, 11, 0, 1) + b"c\2\x0b\7"),
              (5, struct.pack(">IHHBB2x", 7, 1, 1, 1, 4) + b"ca"), (4, struct.pack(">Q", 1))]
    return {
        "database": b"database\n\0\xb5\0mosquitto db" + struct.pack(">II", 0, 6) + b"".join(
            struct.pack(">II", kind, len(data)) + data for kind, data in chunks),
        "backup": b"backup\n" + archive.getvalue()[:len(members) * 1024],
        "files": "files\n\ufeffpassword_file p\n include_dir d \r\nbridge_cafile ca\n"
                 "\fme:hash\facl_file a\ftopic #\fPEM",
        "retained": b"retained\n" + mqtt.frame(Type.CONNACK, bytes(3))
                    + mqtt.publish(V5, "a", "hi", qos=2, retain=True, **MESSAGE_PROPERTIES)
                    + mqtt.ack(Type.PUBREL, 1)
                    + b"".join(mqtt.publish(V5, f"$SYS/broker/{name}", value, retain=True)
                               for name, value in system) + mqtt.frame(Type.PINGRESP),
    }


def varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number % 128 + 128]) + varint(number >> 7)


def cluster_seeds() -> Seeds:
    steps = ("heartbeat dead quit draining forget order config connect evict leave timeout erase "
             "subscribe unsubscribe receipt note publish progress give return release "
             "cancel_delayed delete_retained hold batch direct packets seconds restart "
             "damage").split()

    def fields(*values: Union[int, str, bytes]) -> bytes:
        return b"".join(varint(value) if isinstance(value, int)
                        else varint(len(value)) + mqtt.as_bytes(value) for value in values)

    def step(name: str, body: bytes = b"") -> bytes:
        return bytes([steps.index(name), len(body)]) + body

    def message(qos: int, retain: int = 0) -> bytes:
        body = fields("t", "payload", "", "", "", "", 0, 0, qos, retain)
        return b"\x10\1" + struct.pack("<I", len(body)) + body

    seen, group = 1 << 20, (1, "$share/g/t")
    connect = step("connect", fields(seen, "there", 4, 0, "", "", bytes(16), 1, "", "", 0, 5, 0,
                                     1, "t", "", "gone", 1, 1, 60, 10, 5, 0, 0))
    subscribe = step("subscribe", fields(0, "there", "t", 2, 3))
    publish = step("publish", fields(0, "there", 0, 0) + message(2, retain=1) + fields(0))
    leave = step("leave", fields(0, "there", "kicked", "", 5, 0))
    return {
        "session": (connect + publish + subscribe + publish + publish
                    + step("receipt", fields(0, "there", 7, 1))
                    + step("progress", fields(0, "there", 200, 2, 2, 1, 0x32, 2, 0x56, 3, "t", "",
                                              "", 1, 1, "t", "t/", 0))
                    + step("restart") + step("unsubscribe", fields(0, "there", "t")) + leave
                    + step("timeout", fields(0, "there", seen, 1, 1, "banned"))),
        "group": (connect + step("subscribe", fields(0, "there", group[1], 1, 0))
                  + step("packets", mqtt.subscribe(V5, 2, [(group[1], 1)])) + publish + publish
                  + step("give", fields(*group, 0, "there", 73))
                  + step("progress", fields(*group, 81)) + step("erase", fields(0, "there"))
                  + step("return", fields(7, group[1], 89) + message(1))
                  + step("direct", bytes([steps.index("give")]) + fields(group[1], 0, "here")
                         + message(0))),
        "messages": (step("publish", fields(16, "", 0, 1) + message(1))
                     + step("release", fields(41, "")) + step("cancel_delayed", fields(41))
                     + step("delete_retained", fields("t", 41)) + step("order", fields(3, 2))
                     + step("direct", bytes([steps.index("publish")]) + message(0))
                     + step("seconds", bytes(2)) + step("note", fields(5, "sink", "key", "value"))),
        "notes": connect + step("damage", b"10\5") + publish + step("damage", b"02\1") + leave,
        "members": (connect + step("heartbeat", fields(1, 1, 5, 1 << 28, 1 << 30, seen, 1))
                    + step("config", fields("", "digest", "{}"))
                    + step("evict", fields(0, "here", seen, 0, bytes(16), 1))
                    + step("batch", b"1" + fields(9, 99, 8, "third", "1.0"))
                    + step("dead", fields(3, 0)) + step("draining", fields(1)) + step("quit")
                    + step("seconds", bytes(40)) + step("forget", fields("third"))),
    }


# Each target's seeds, and the sources whose string literals make its dictionary.
TARGETS = {
    "packets": (packet_seeds, ["common/mqtt/decode.c"]),
    "conversation": (conversation_seeds, ["brokerd/core/api/path.c", "brokerd/core/route/publish.c",
                                          "brokerd/core/route/delayed.c"]),
    "store": (store_seeds, ["brokerd/core/route/subscribe.c", "brokerd/core/route/retained.c"]),
    "commands": (command_seeds, ["brokerd/control/**/*.c", "proto-ipc/model/**/*.c"]),
    "cluster": (cluster_seeds, ["brokerd/core/route/publish.c"]),
    "transport": (transport_seeds, ["brokerd/net/wire/proxy.c", "proto-ipc/websocket/upgrade.c",
                                    "adminsrv/api/traffic/history.c"]),
    "settings": (settings_seeds, ["common/config/*.c", "proto-ipc/model/**/*.c",
                                  "brokerd/cluster/base/marker.c"]),
    "rights": (rights_seeds, ["brokerd/auth/**/*.c", "common/access/acl*.c"]),
    "replies": (reply_seeds, ["brokerd/cluster/**/*.c", "proto-ipc/model/sink.c",
                              "brokerd/sink/target/output.c"]),
    "mosquitto": (mosquitto_seeds, ["adminsrv/mosquitto/*.c"]),
    "query": (query_seeds, ["proto-ipc/query/*.c"]),
    "output": (output_seeds, ["proto-ipc/model/sink.c", "proto-ipc/query/*.c",
                              "brokerd/sink/target/output.c"]),
    "aside": (aside_seeds, ["brokerd/sink/target/output.c"]),
    "caller": (caller_seeds, ["adminsrv/http/caller.c"]),
    "seals": (seal_seeds, ["common/access/password.c"]),
    "provision": (provision_seeds, ["adminsrv/provision/*.c", "proto-ipc/model/**/*.c"]),
    "csv": (csv_seeds, ["adminsrv/csv/*.c"]),
    "history": (history_seeds, ["common/history/*.c"]),
    "ctl": (ctl_seeds,
            ["adminsrv/ctl/commands/transfer/restore.c", "adminsrv/ctl/mosquitto/[dfr]*.c"]),
}


def dictionary(patterns: list[str]) -> str:
    code = "".join(path.read_text() for pattern in patterns for path in ROOT.glob(pattern)
                   if not path.name.endswith("_test.c"))
    words = set(re.findall(r'(?<!include )"([\w$%{}/.#+-]{2,32})"', code, re.ASCII))
    words |= set(re.findall(r'(?<=[" ])[a-z]+_[a-z_]+(?= [a-z_]|")', "".join(
        re.findall(r'"[a-z_ ]+"', code))))  # Mosquitto's options stand in lists
    return "".join(f'"{word}"\n' for word in sorted(words))


def main(directory: Path) -> None:
    shutil.rmtree(directory, ignore_errors=True)
    for target, (seeds, sources) in TARGETS.items():
        (directory / target).mkdir(parents=True)
        (directory / f"{target}.dict").write_text(dictionary(sources))
        for name, seed in seeds().items():
            (directory / target / name).write_bytes(mqtt.as_bytes(seed))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
