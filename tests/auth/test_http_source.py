import socket
import threading
import time

import pytest
from logins import BAD_CREDENTIALS, UNAVAILABLE, may_publish, may_subscribe, why_refused
from web_source import WebSource

from harness import TIMEOUT, V5, V311, Type, packets, rule, shared_certificate, unique, wait_until

ALLOW = (200, {"result": "allow", "acl": [rule("$u/#")]})
WORKERS = 32
DEV = {"username": "dev", "password": "pass"}


@pytest.fixture
def broker(module_broker, service):
    module_broker.api.put("settings/auth", service.config())
    return module_broker


def test_the_request_holds_the_four_values_on_a_kept_connection(broker, service):
    broker.api.put("settings/auth", service.config(headers={"X-Key": "k1"}))
    service.requests.clear()
    service.answers['d"é\\v'] = ALLOW
    for client_id in "abc":
        broker.connect(client_id, username='d"é\\v', password="p\n%s").disconnect()

    login, headers, _ = service.requests[0]
    assert login == {"username": 'd"é\\v', "password": "p\n%s", "clientid": "a",
                     "peerhost": "127.0.0.1"}
    assert (headers["X-Key"], headers["Content-Type"]) == ("k1", "application/json")
    assert len(service.requests) == 3 and len({peer for _, _, peer in service.requests}) == 1


def test_replies_that_allow(broker, service):
    emqx = [{"permission": "allow", "action": "all", "topic": "${username}/#"}]
    for answer, has_rules in [(ALLOW, True), ((200, {"result": "allow", "acl": emqx}), True),
                              ((200, {"result": "allow", "is_superuser": True}), True),
                              ((200, {"result": "allow"}), False), ((200,), False),
                              ((204,), False),
                              (dies_after(b"HTTP/1.0 200 OK\r\n\r\n"), False),
                              ((200, b"", {"Content-Type": "application/json"}), False)]:
        service.answers["dev"] = answer
        assert may_publish(broker.connect(**DEV), "dev/x") == has_rules, answer


def endless(handler):
    handler.reply(200, b'{"result":"allow"', {"Content-Length": 100 << 20})
    for _ in range(100):
        handler.wfile.write(b" " * (1 << 20))


def cut_short(handler):
    handler.reply(200, b"", {"Content-Length": 20})
    handler.close_connection = True


def dies_after(start):
    def answer(handler):
        handler.wfile.write(start)
        handler.close_connection = True

    return answer


def test_replies_that_refuse(broker, service):
    denied = (BAD_CREDENTIALS, "source_denied")
    odd, failed = (UNAVAILABLE, "source_bad_reply"), (UNAVAILABLE, "source_unavailable")
    for answer, expected in [
        ((200, {"result": "deny"}), denied), ((200, {"result": "ignore"}), denied),
        ((401,), denied), ((403, ALLOW[1]), denied),
        ((307, b"", {"Location": service.url}), odd), ((201,), odd), ((404,), odd),
        ((200, b"<html>allow</html>"), odd), ((200, b"allow"), odd), ((200, b"null"), odd),
        ((200, {}), odd), ((200, ["allow"]), odd), ((200, {"result": True}), odd),
        ((200, {"result": "allow", "acl": [{"topic": "#"}]}), odd),
        ((200, b'{"result":"allow"} trailing'), odd), ((200, b"[" * 100000), odd), (endless, odd),
        ((200, {"result": "allow", "expire_at": 1}), (BAD_CREDENTIALS, "token_expired")),
        ((500, ALLOW[1]), failed), (cut_short, failed),
        (dies_after(b"HTTP/1.1 200 OK\r\n"), failed),
        (dies_after(b"HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 204 OK\r\nDa"), failed),
        (dies_after(b"HTTP/1.0 200 OK\r\nContent-Type: application/json\r\n\r\n"), failed),
    ]:
        name = unique()
        service.answers[name] = answer
        assert why_refused(broker, username=name, password="p") == expected, answer
        assert service.asked_about(name) == 1

    service.answers["dev"] = ALLOW
    assert why_refused(broker, username="dev", password=b"\xff")[1] == "wrong_password"


def stall(broker, service, queued):
    """Holds every worker until the service is released, and queues further logins behind them.
    Returns the clients of both kinds."""
    def send_logins(count):
        clients = [broker.open() for _ in range(count)]
        for client in clients:
            client.send(packets.connect(V5, unique(), username="stalled", password="p"))
        return clients

    service.answers["stalled"] = lambda handler: (service.released.wait(), handler.reply(403))
    held = send_logins(WORKERS)
    wait_until(lambda: service.asked_about("stalled") == WORKERS, "every worker to be held")
    waiting = send_logins(queued)
    assert why_refused(broker)[1] == "anonymous_not_allowed"  # so those before it have been read
    return held, waiting


def test_a_stalled_source_admits_nobody_and_delays_no_connected_client(broker, service):
    broker.api.put("settings/auth", service.config(timeoutSeconds=30))
    service.answers["dev"] = ALLOW
    connected = broker.connect(**DEV)
    assert may_subscribe(connected, "dev/#")

    held, waiting = stall(broker, service, queued=10)
    connected.publish("dev/x", "flows", 1)
    assert connected.message().payload == b"flows"

    for client in waiting:
        client.drop()
    connected.ping()  # so the broker has seen them leave
    service.released.set()
    assert {client.expect(Type.CONNACK).code for client in held} == {BAD_CREDENTIALS}
    broker.connect(**DEV)
    assert service.asked_about("stalled") == WORKERS, "the logins of those who left were dropped"


def test_a_login_that_waited_half_its_time_is_not_begun(broker, service):
    broker.api.put("settings/auth", service.config(timeoutSeconds=6))
    _, (last,) = stall(broker, service, queued=1)
    threading.Timer(3.1, service.released.set).start()
    assert last.expect(Type.CONNACK).code == UNAVAILABLE
    assert service.asked_about("stalled") == WORKERS


def test_a_time_out_is_unavailable_and_not_cached(broker, service):
    broker.api.put("settings/auth", service.config(timeoutSeconds=1.5, cacheSeconds=600))
    service.answers["dev"] = lambda _: service.released.wait()
    assert why_refused(broker, "slow", version=V311, **DEV) == (3, "source_timeout")
    service.answers["dev"] = (503,)
    assert why_refused(broker, "slow", **DEV) == (UNAVAILABLE, "source_unavailable")
    service.answers["dev"] = ALLOW
    broker.connect("slow", **DEV)


def test_a_source_that_comes_back_is_used_again(module_broker, free_port):
    port = free_port()
    with WebSource(port) as service:
        module_broker.api.put("settings/auth", service.config())
    assert why_refused(module_broker, **DEV) == (UNAVAILABLE, "source_unavailable")
    with WebSource(port) as service:
        service.answers["dev"] = ALLOW
        module_broker.connect(**DEV)


def test_the_cache_is_keyed_on_all_four_values_and_emptied_by_a_switch(broker, service):
    broker.api.put("settings/auth", service.config(cacheSeconds=600))
    service.answers["dev"] = ALLOW
    broker.connect("cached", **DEV).disconnect()
    service.answers["dev"] = (403,)
    assert may_publish(broker.connect("cached", **DEV), "dev/x")

    elsewhere = socket.create_connection((broker.host, broker.port), TIMEOUT, ("127.0.0.2", 0))
    for change in ({"client_id": "other"}, {"username": "Dev"}, {"password": "Pass"},
                   {"transport": elsewhere}):
        asked = len(service.requests)
        with pytest.raises(ConnectionError):
            broker.connect(**{"client_id": "cached", **DEV, **change})
        assert len(service.requests) == asked + 1

    broker.api.put("settings/auth", service.config(cacheSeconds=601))
    with pytest.raises(ConnectionError):
        broker.connect("cached", **DEV)


def test_a_cached_answer_ends_after_cache_seconds(broker, service):
    broker.api.put("settings/auth", service.config(cacheSeconds=1))
    service.answers["dev"] = ALLOW
    began = time.monotonic()

    def asked_again():
        broker.connect("again", **DEV).disconnect()
        return service.asked_about("dev") == 2

    wait_until(asked_again, "the service to be asked again")
    assert time.monotonic() - began >= 0.99


def test_the_certificate_of_the_service_is_verified(module_broker, free_port, tmp_path):
    with WebSource(free_port(), shared_certificate().write(tmp_path)) as service:
        service.answers["dev"] = ALLOW
        report = module_broker.api.post("settings/auth/test", service.config())
        assert not report["ok"] and "certificate" in report["message"]
        assert not service.requests

        module_broker.api.put("settings/auth", service.config(ca=shared_certificate().cert))
        module_broker.connect(**DEV)


def test_a_401_proves_nothing_until_a_real_login_passes(module_broker, service):
    def test(**more):
        report = module_broker.api.post("settings/auth/test", {**service.config(), **more})
        return report["ok"], report["conclusive"], "HTTP 401" in report["message"]

    service.otherwise = (401,)
    assert test() == test(login=DEV) == (True, False, True)
    service.answers["dev"] = ALLOW
    assert test(login=DEV) == (True, True, False)


def test_tls_to_a_plain_port_is_told_in_words(module_broker, service):
    url = service.url.replace("http:", "https:")
    report = module_broker.api.post("settings/auth/test", service.config(url=url))
    assert not report["ok"] and report["message"].endswith("the server does not speak TLS there")
    assert "error:0" not in report["message"]
