"""Sinks that call a web service, and with them what all kinds share."""

import json
import resource
import threading

import pytest
from sinks import Sink, endure, problems

from harness import shared_certificate, wait_until
from harness.web_target import WebTarget


def numbers(web):
    return [row["n"] for row in web.rows()]


def test_a_threshold(hub, web):
    sink = Sink(hub, "http", {"url": f"{web.url}/in", "headers": {"X-Key": "k"}},
                "payload.temp AS temp, payload.on, topic(2) AS room", "WHERE payload.temp > 30")
    assert sink.created["state"] == "idle"
    sink.publish('{"temp": 30}', '{"temp": "50"}', "not JSON", b"\xff", "",
                 '{"temp": 31.5, "on": true}', '{"temp": 40}')
    assert sink.wait(matched=7, filtered=5, sent=2, queued=0)["state"] == "working"
    assert web.rows() == [{"temp": 31.5, "on": True, "room": "x"},
                          {"temp": 40, "on": None, "room": "x"}]
    request = web.taken[0]
    assert (request.method, request.path) == ("POST", "/in")
    assert (request.headers["X-Key"], request.headers["Content-Type"]) == ("k", "application/json")
    assert f'elxmqtt_sink_sent_total{{sink="{sink.name}"}} 2\n'.encode() in wait_until(
        lambda: b'sink_sent_total' in (text := hub.api.request("GET", "/metrics").body) and text)


def test_rows_go_in_batches_and_in_order(hub, web):
    sink = Sink(hub, "http", {"url": web.url}, batchSize=100)
    sink.publish_numbers(range(3000))
    sink.wait(sent=3000, queued=0)
    assert numbers(web) == list(range(3000))
    assert max(len(json.loads(request.body)) for request in web.taken) == 100


def test_a_payload_stays_data_in_the_url_the_headers_and_the_body(hub, web):
    sink = Sink(hub, "http", {"url": web.url + "/a/${v}?b=${v}", "method": "PUT",
                              "headers": {"X-Value": "is ${v}"},
                              "template": '{"text": "It is ${v}."}'}, "payload.v")
    odd = '../x?y=1&z#", "admin": "é\\'
    sink.publish(*(json.dumps({"v": v}) for v in (odd, "a\r\nX-Admin: 1", "..", None, "last")))
    sink.wait(sent=2, setAside=3, queued=0)
    first, last = web.taken
    encoded = "..%2Fx%3Fy%3D1%26z%23%22%2C%20%22admin%22%3A%20%22%C3%A9%5C"
    assert (first.method, first.path) == ("PUT", f"/a/{encoded}?b={encoded}")
    assert first.headers["X-Value"].encode("latin-1").decode() == f"is {odd}"
    assert json.loads(first.body) == {"text": f"It is {odd}."}
    assert last.path == "/a/last?b=last"
    assert [item["reason"] for item in sink.set_aside()] == [
        "header X-Value: ${v} holds a control character, which a header cannot",
        "url: ${v} is . or .., which would lead to another path", "url: ${v} is NULL"]


def test_the_line_protocol(hub, web):
    sink = Sink(hub, "http", {"url": web.url, "format": "influx",
                              "template": "air,room=${room} t=${t},h=${h}i ${at}"},
                "topic(2) AS room, payload.t, payload.h, payload.at")
    sink.publish('{"t": 21.5, "h": 40, "at": 7}', '{"h": 41, "at": 8}', level="living room")
    sink.wait(sent=2)
    assert b"".join(request.body for request in web.taken) == (
        b"air,room=living\\ room t=21.5,h=40i 7\nair,room=living\\ room h=41i 8\n")


@pytest.mark.parametrize("query, unit_ns, template", [
    ("", 1, "air ms=${timestamp}"),
    ("?db=precision=s&precision=us", 1000, "air ms=${timestamp} ${none}"),
    ("?precision=s&db=iot", 10**9, "air ms=${timestamp}"),
])
def test_a_line_without_a_time_gets_that_of_its_message(hub, web, query, unit_ns, template):
    """InfluxDB keeps one point for each series and time."""
    sink = Sink(hub, "http", {"url": f"{web.url}/write{query}", "format": "influx",
                              "template": template}, "timestamp, payload.none")
    sink.publish_numbers(range(100))
    sink.wait(sent=100)
    lines = b"".join(request.body for request in web.taken).decode().splitlines()
    points = [tuple(map(int, line.removeprefix("air ms=").split())) for line in lines]
    coarser_ns = max(unit_ns, 10**6)
    assert all(time * unit_ns // coarser_ns == ms * 10**6 // coarser_ns for ms, time in points)
    assert len({time for _, time in points}) == 100 or unit_ns > 10**6


def test_a_rejected_row_is_set_aside_and_retried(hub, web):
    web.answer = lambda request: 400 if b"-" in request.body else 200
    sink = Sink(hub, "http", {"url": web.url})
    sink.publish_numbers(-n if n in (7, 8, 150) else n for n in range(200))
    sink.wait(sent=197, rejected=3, setAside=3, queued=0, dropped=0)
    assert numbers(web) == [n for n in range(200) if n not in (7, 8, 150)]
    seven, eight, _ = sink.set_aside()
    assert (seven["payload"], seven["reason"]) == ('{"n": -7}',
                                                   "the service answered HTTP 400: because")
    wait_until(lambda: problems(hub, sink.name) == ["sink_set_aside"], "the problem")
    hub.wait_event(type="sink", reason="set_aside", clientId=sink.name)

    path = f"set-aside/{sink.name}"
    assert len(hub.api.items(path, limit=1)) == 3
    assert hub.api.post(path, id=seven["id"]) == {"retrying": 1}
    sink.wait(rejected=4, setAside=3)
    assert hub.api.request("DELETE", path, id="").status == 400
    assert hub.api.delete(path, id=eight["id"]) == {"deleted": 1}
    assert hub.api.request("DELETE", path, id=eight["id"]).status == 404
    sink.patch(sql=sink.config["sql"].replace("payload.n", "abs(payload.n) AS n"))
    assert hub.api.post(path) == {"retrying": 2}
    sink.wait(sent=199, setAside=0)
    assert numbers(web)[-2:] == [7, 150]
    wait_until(lambda: not problems(hub, sink.name), "the problem to end")


def test_a_refusal_shows_no_secret_that_the_service_quotes(hub, web):
    """Viewers read the reason, but not the URL's path and query, nor the headers."""
    web.answer = lambda request: 400
    sink = Sink(hub, "http", {"url": f"{web.url}/hook/in-the-path?apikey=in-the-query&n=${{n}}",
                              "headers": {"Authorization": "Token in-a-header"}})
    replies = {
        '{"path":"/hook/in-the-path?apikey=in-the-query"}':
            '{"path":"/hook/********?apikey=********"}',
        "n is too small for in-a-header": "n is too small for ********",
        "." * 190 + "in-the-path": "." * 190 + "********",
    }
    for count, reply in enumerate(replies, 1):
        web.reply = reply.encode()
        sink.publish_numbers([count])
        sink.wait(setAside=count)
    assert [row["reason"] for row in sink.set_aside()] == [
        f"the service answered HTTP 400: {shown}" for shown in replies.values()]


def test_rows_that_crash_or_hang_the_service_block_nothing(hub, web):
    """All the sinks at once, as each takes up to 8 s."""
    ended = threading.Event()

    def answer(request):
        if b"-" in request.body and request.path == "/hangs":
            ended.wait(60)
        return 200 if b"-" not in request.body else {"/used": 500, "/proxy": 504}.get(request.path)

    def arrived(path):
        return [row["n"] for each in web.taken if each.path == path
                for row in json.loads(each.body)]

    web.answer = answer
    used, new, proxy = (Sink(hub, "http", {"url": f"{web.url}/{name}"})
                        for name in ("used", "new", "proxy"))
    hangs = Sink(hub, "http", {"url": f"{web.url}/hangs"}, timeoutSeconds=1)
    used.publish_numbers([1, *range(-50, 0), 2, -51, 3])
    new.publish_numbers([-1, 11, 12])
    for sink in (proxy, hangs):
        sink.publish_numbers([1, -1, 2])
    used.wait(sent=3, setAside=51, queued=0)
    new.wait(sent=2, setAside=1, queued=0)
    for sink in (proxy, hangs):
        sink.wait(sent=2, setAside=1, queued=0)
    ended.set()
    assert used.set_aside()[0]["reason"] == "the service answered HTTP 500"
    assert "timed out" in hangs.set_aside()[0]["reason"]
    assert arrived("/used") == sorted(arrived("/used"))
    assert arrived("/proxy") == [1, 1, 2], "the probe repeats a row"


@pytest.mark.parametrize("status", [401, 404, 429, 500, 502, 503])
def test_an_outage_sets_nothing_aside(hub, web, status):
    web.answer = lambda request: status
    sink = Sink(hub, "http", {"url": web.url})
    sink.publish_numbers(range(20))
    sink.wait_error(f"HTTP {status}")
    web.answer = lambda request: 200
    assert sink.wait(sent=20, setAside=0, queued=0)["lastError"] == ""
    assert numbers(web) == list(range(20))


def test_a_target_that_hangs_holds_up_no_other_sink(hub, web):
    released = threading.Event()
    web.answer = lambda request: 200 if request.path != "/slow" or released.wait(30) else 500
    slow = Sink(hub, "http", {"url": f"{web.url}/slow"}, timeoutSeconds=20)
    quick = Sink(hub, "http", {"url": web.url})
    slow.publish_numbers(range(2000))
    quick.publish_numbers([1])
    quick.wait(sent=1)
    assert slow.get()["counters"]["queued"] == 2000
    released.set()
    slow.wait(sent=2000)


def test_a_runaway_rule_costs_one_message(hub, web):
    sink = Sink(hub, "http", {"url": web.url}, "qos", "WHERE payload LIKE '%aaaaaaaaaab'")
    sink.publish("a" * 1000000, "a" * 2000000, "aaaaaaaaaaab")
    sink.wait(sent=1, setAside=2)
    assert [item["reason"] for item in sink.set_aside()] == [
        "the rule was stopped: it works through too much text",
        "the payload is larger than the 1 MiB that a rule reads"]


def test_the_service_is_checked_against_ca(hub, free_port, tmp_path):
    files = shared_certificate().write(tmp_path)
    with WebTarget(free_port(), files) as secure:
        sink = Sink(hub, "http", {"url": secure.url})
        sink.publish_numbers([1])
        sink.wait_error("certificate")
        sink.patch(http={"ca": files[0].read_text()})
        assert secure.wait_rows(1) == [{"n": 1}]


def test_a_disabled_sink_keeps_its_backlog_and_takes_nothing_new(hub, web):
    web.stop()
    sink = Sink(hub, "http", {"url": web.url})
    sink.publish_numbers([1])
    sink.wait_error()
    assert sink.patch(enabled=False)["state"] == "disabled"
    with hub.connect() as client:
        client.publish(f"{sink.topic}/x", '{"n": 2}', qos=1)
    web.start()
    sink.patch(enabled=True)
    sink.publish_numbers([3])
    sink.wait(sent=2, queued=0)
    assert numbers(web) == [1, 3]


def test_an_outage_and_a_kill_lose_nothing_at_any_qos(open_broker, web):
    broker = open_broker
    sink = Sink(broker, "http", {"url": web.url},
                "id, time, payload.n, qos, clientid, username, client_attrs.site, "
                "user_properties.unit")
    web.answer = lambda request: 503
    user = broker.add_user(attributes={"Site": "a+b/#"})
    client = broker.connect("meter", user=user)
    for n in range(30):
        client.publish(f"{sink.topic}/x", f'{{"n": {n}}}', qos=n % 3,
                       user_properties=[("unit", "C")])
    sink.wait_error("HTTP 503")
    wait_until(lambda: problems(broker, sink.name) == ["sink_down"], "the problem")
    broker.wait_event(type="sink", reason="sink_down", clientId=sink.name)
    broker.api.delete(f"users/{user.username}")
    broker.restart("brokerd", kill=True)
    sink.wait_error("HTTP 503")
    assert sink.get()["counters"]["queued"] == 30

    web.answer = lambda request: 200
    rows = web.wait_rows(30)
    assert [(row["n"], row["qos"]) for row in rows] == [(n, n % 3) for n in range(30)]
    assert {(row["clientid"], row["username"], row["site"], row["unit"]) for row in rows} == {
        ("meter", user.username, "a+b/#", "C")}
    assert json.loads(web.refused[0].body)[0] == rows[0], "the id and the time are stable"
    assert len({row["id"] for row in rows}) == 30
    broker.wait_event(type="sink", reason="sink_up", clientId=sink.name)


def test_all_arrives_in_order_across_kills_and_a_restart(open_broker, web):
    sink = Sink(open_broker, "http", {"url": web.url})
    web.answer = lambda request: 503 if request.path == "/closed" else 200
    endure(sink, web, lambda: numbers(web), {"url": f"{web.url}/closed"})


def test_what_is_set_aside_outlives_a_restart_but_not_its_sink(open_broker, web):
    broker = open_broker
    sink = Sink(broker, "http", {"url": web.url})
    sink.publish_numbers([1])
    sink.wait(sent=1)
    assert not (broker.data_dir / "sinks.db").exists()
    web.answer = lambda request: 422
    sink.publish_numbers([2, 3])
    sink.wait(setAside=2, queued=0)
    client = broker.connect()
    client.publish(f"$delayed/1/{sink.topic}/x", '{"n": 4}', qos=0)
    client.ping()
    broker.restart("brokerd")
    sink.wait(setAside=3, queued=0)
    assert numbers(web) == [1], "a clean stop repeats nothing"
    assert b"data/sinks.db" in broker.api.request("GET", "backup").body

    broker.api.delete(sink.path)
    broker.api.post("sinks", sink.config)
    assert sink.set_aside() == []
    broker.stop("brokerd")
    (broker.data_dir / "sinks.db").write_bytes(b"not a database" * 100)
    broker.start("brokerd")
    sink.publish_numbers([5])
    sink.wait(setAside=1)
    assert len(list(broker.data_dir.glob("sinks.db.corrupt-*"))) == 1


def test_a_full_disk_stops_no_row_that_needs_no_disk(open_broker, web):
    broker = open_broker
    web.answer = lambda request: 400 if b"-" in request.body else 200
    sink = Sink(broker, "http", {"url": web.url})
    client = broker.connect()
    limits = resource.prlimit(broker.pid(), resource.RLIMIT_FSIZE)
    resource.prlimit(broker.pid(), resource.RLIMIT_FSIZE, (1, limits[1]))
    assert client.publish(f"{sink.topic}/x", '{"n": 1}', qos=1) >= 0x80
    for n in (-2, 3):
        client.publish(f"{sink.topic}/x", f'{{"n": {n}}}')
    sink.wait_error("sinks.db")
    sink.wait(sent=2, setAside=0)
    resource.prlimit(broker.pid(), resource.RLIMIT_FSIZE, limits)
    assert sink.wait(setAside=1, dropped=0)["lastError"] == ""
    assert numbers(web) == [1, 3]


def test_presence_is_a_source_through_a_restart(open_broker, web):
    open_broker.api.post("sinks", {
        "name": "presence", "kind": "http", "http": {"url": web.url},
        "sql": 'SELECT payload.clientid, topic(6) AS event FROM "$SYS/brokers/+/clients/+/+"'})
    open_broker.connect("pump")
    web.wait_rows(1)
    open_broker.restart("brokerd")
    assert web.wait_rows(2) == [{"clientid": "pump", "event": "connected"},
                                {"clientid": "pump", "event": "disconnected"}]
