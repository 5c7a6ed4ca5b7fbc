"""HTTP itself: bad requests, limits, methods, streams and the dashboard's files."""

import gzip
import re
import select
import socket
from contextlib import ExitStack, closing

import pytest

from harness import RestError, open_socket, unique, wait_until
from harness.api_contract import validate_as


@pytest.mark.parametrize("method, path, body, status, start", [
    ("POST", "publish", b'{"topic": }', 400, "body: line 1, column"),
    ("POST", "publish", b'{"topic": "\xff"}', 400, "body:"),
    ("POST", "publish", b"[" * 1000 + b"]" * 1000, 400, "body:"),
    ("POST", "publish", b"7", 400, "body:"),
    ("POST", "publish", b"[]", 400, "body:"),
    ("POST", "publish", None, 400, "topic:"),
    ("POST", "login", {"username": 1, "password": "x"}, 400, "username:"),
    ("POST", "login", b" " * 70_000, 413, "body:"),
    ("POST", "settings/smtp/test", {"to": "a@example.com"}, 400, "smtp.host:"),
    ("GET", "clients?limit=0", None, 400, "limit:"),
    ("GET", "clients?limit=ten", None, 400, "limit:"),
    ("GET", "clients?limit=1&limit=2", None, 400, "limit:"),
    ("GET", "clients?q=%ff", None, 400, "q:"),
    ("GET", "clients/a%00b", None, 400, "path:"),
    ("DELETE", "clients/a?session=perhaps", None, 400, "session:"),
    ("DELETE", "retained", None, 400, "filter:"),
    ("DELETE", "retained?filter=", None, 400, "filter:"),
    ("GET", "watch?filter=a/%23/b", None, 400, "filter:"),
    ("GET", "events?type=refused,nonsense", None, 400, "type:"),
    ("GET", "events?cursor=x", None, 400, "cursor:"),
    ("GET", "events?since=yesterday", None, 400, "since:"),
    ("GET", "stats/history?range=31d", None, 400, "range:"),
    ("GET", "stats/history?range=1", None, 400, "range:"),
    ("GET", "nothing", None, 404, "there is no such route"),
    ("GET", "/../config.json", None, 404, "there is no such page"),
    ("PUT", "stats", None, 405, "this route takes GET"),
], ids=lambda value: str(value)[:30])
def test_a_bad_request_is_named(shared_broker, method, path, body, status, start):
    reply = shared_broker.api.request(method, path, body)
    validate_as(reply.json, "Error")
    assert reply.status == status and reply.error["message"].startswith(start)


@pytest.mark.parametrize("way", ["ctl", "web"])
def test_a_caller_that_sends_all_first_still_hears_the_refusal(shared_broker, way):
    api = shared_broker.api if way == "ctl" else shared_broker.web()
    reply = api.request("POST", "login", b" " * 20_000_000)
    assert reply.status == 413 and reply.error["message"].startswith("body:")


def test_a_body_is_refused_unread(shared_broker):
    for path, status in (("/api/login", b"413"), ("/api/import", b"401")):
        with open_socket(shared_broker.web_port) as raw:
            raw.sendall(f"POST {path} HTTP/1.1\r\nHost: x\r\n"
                        "Content-Length: 100000000\r\n\r\n".encode())
            assert raw.recv(100).split()[1] == status


def test_a_chunked_body_has_the_same_limit(shared_broker):
    with closing(shared_broker.web().connect()) as connection:
        connection.request("POST", "/api/login", iter([b" " * 50_000] * 3))
        assert connection.getresponse().status == 413


@pytest.mark.parametrize("framing", ["Transfer-Encoding: chunked\r\nContent-Length: 3",
                                     "Transfer-Encoding: gzip"])
def test_a_request_with_no_clear_end_is_the_last(shared_broker, framing):
    with open_socket(shared_broker.web_port) as raw:
        raw.sendall(f"POST /api/login HTTP/1.1\r\nHost: x\r\n{framing}\r\n\r\n0\r\n\r\n"
                    "GET /healthz HTTP/1.1\r\nHost: x\r\n\r\n".encode())
        assert re.findall(rb"HTTP/1.1 (\d+)", raw.makefile("rb").read()) == [b"400"]


def test_a_connection_is_kept_through_errors_and_head(shared_broker):
    viewer = shared_broker.token(read_only=True)
    with closing(viewer.connect()) as connection:
        connection.connect()
        first = connection.sock
        for method, path, status in (("HEAD", "stats", 200), ("OPTIONS", "users", 204),
                                     ("POST", "users", 403), ("HEAD", "export", 403),
                                     ("GET", "nothing", 404), ("GET", "stats", 200)):
            connection.request(method, f"/api/{path}", headers=viewer.headers)
            response = connection.getresponse()
            response.read()
            assert response.status == status and connection.sock is first
    assert set(viewer.request("OPTIONS", "users").headers["Allow"].split(", ")) == {
        "GET", "HEAD", "POST", "OPTIONS"}


def test_a_bom_and_a_typed_plus_are_understood(shared_broker):
    api, root = shared_broker.api, unique()
    for level in ("a", " ", "b c"):
        api.post("publish", b'\xef\xbb\xbf{"topic": "%s/%s", "payload": "x",\r\n"retain": true}\r\n'
                 % (root.encode(), level.encode()))
    assert api.get(f"retained?filter={root}/+")["total"] == 3
    assert api.get("retained", filter=f"{root}/ ")["total"] == 1
    assert api.get(f"retained?filter={root}/b+c")["total"] == 1
    assert api.delete(f"retained?&filter={root}/+&&dryRun&")["count"] == 3


def test_assets_are_compressed_and_cached(shared_broker):
    web = shared_broker.web()
    page = web.request("GET", "/")
    assert page.headers["Cache-Control"] == "no-cache"
    assert "default-src 'none'" in page.headers["Content-Security-Policy"]
    assert web.request("GET", "/", headers={"If-None-Match": page.headers["ETag"]}).status == 304

    path = "/" + re.search(r'assets/[^"]+\.js', page.body.decode())[0]
    plain = web.request("GET", path, headers={"Accept-Encoding": "gzip;q=0, br"})
    packed = web.request("GET", path, headers={"Accept-Encoding": "gzip, br;q=0"})
    assert gzip.decompress(packed.body) == plain.body
    assert "immutable" in packed.headers["Cache-Control"]


def test_streams_and_silent_connections_hold_nobody_up(broker):
    with ExitStack() as held:
        for _ in range(50):
            held.enter_context(open_socket(broker.web_port)).sendall(b"GET /api/st")
        token = broker.token()
        for _ in range(128):
            held.enter_context(token.stream("events/stream"))
        with pytest.raises(RestError, match="429"):
            token.stream("events/stream")
        assert token.get("stats")["broker"]["up"]
    wait_until(lambda: token.request("HEAD", "watch").status == 200, "the streams to be released")
    with token.stream("watch") as stream:
        broker.stop("adminsrv")
        assert list(stream) == []


def test_a_request_that_trickles_in_is_cut_off_unless_its_caller_is_known(make_broker):
    def begin(text):
        raw = held.enter_context(open_socket(broker.web_port))
        raw.sendall(text.encode())
        return raw

    def trickle():
        """A byte more on each. True once all the strangers have been cut off."""
        nonlocal left
        left -= upload.send(b" ")
        for raw in list(strangers):
            try:
                if select.select([raw], [], [], 0)[0]:
                    assert raw.recv(1) == b""
                    strangers.remove(raw)
                else:
                    raw.send(b"x")
            except ConnectionError:
                strangers.remove(raw)
        return not strangers

    broker = make_broker(settings={"connectTimeoutSeconds": 2})
    token, topic, left = broker.token(), unique(), 10_000
    with ExitStack() as held:
        stream = held.enter_context(token.stream("watch", filter=topic))
        upload = begin(f"POST /api/publish HTTP/1.1\r\nHost: x\r\nContent-Length: {left}\r\n"
                       f"Authorization: {token.headers['Authorization']}\r\n\r\n")
        strangers = [begin("GET /"), begin("GET / HTTP/1.1\r\nHost: "),
                     begin("POST /api/login HTTP/1.1\r\nHost: x\r\nContent-Length: 9999\r\n\r\n")]
        wait_until(trickle, "the strangers to be cut off")

        upload.sendall(f'{{"topic": "{topic}"}}'.ljust(left).encode())
        assert upload.recv(100).split()[1].startswith(b"2")
        assert next(stream)[1]["topic"] == topic


def test_a_stream_ends_with_its_token(shared_broker):
    made = shared_broker.api.post("tokens", {"name": unique(), "readOnly": True})
    caller = shared_broker.web({"Authorization": f"bearer  {made['token']}"})
    with caller.stream("watch", filter=unique()) as stream:
        shared_broker.api.delete(f"tokens/{made['id']}")
        assert list(stream) == []


def test_a_taken_web_port_ends_the_start(make_broker):
    broker = make_broker(start=False)
    with socket.create_server((broker.host, broker.web_port)):
        broker.spawn("adminsrv")
        assert broker.wait_exit("adminsrv") == 78
    assert "web.addr" in broker.log() and "in use" in broker.log()


def test_an_address_that_the_machine_lacks_is_waited_for(make_broker):
    broker = make_broker(config={"web": {"addr": "192.0.2.1:8567"}}, programs=["adminsrv"])
    assert {"name": "web.addr", "address": "192.0.2.1:8567",
            "state": "waiting"} in broker.stats()["listeners"]
