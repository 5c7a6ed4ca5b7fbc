"""Who gets in without a password: anonymous clients, unknown names, and nobody else."""

import socket

import pytest
from logins import BAD_CREDENTIALS, NOT_AUTHORIZED, may_publish, refusal, why_refused

from harness import ALLOW_ALL, TIMEOUT, Will, rule, unique


@pytest.fixture
def broker(module_broker):
    module_broker.set(allowAnonymous=True, anonymousAcl=[rule("open/#"), rule("$u/#")],
                      anonymousFrom=[], unknownUsers="refuse", minPasswordLength=8)
    return module_broker


def coming_from(broker, address):
    server = ("127.0.0.1", broker.port)
    return {"transport": socket.create_connection(server, TIMEOUT, (address, 0))}


def test_anonymous_clients_come_only_from_the_listed_ranges(broker):
    will = Will("open/gone", "x")
    inside = broker.connect(**coming_from(broker, "127.0.1.9"))
    outside = broker.connect(**coming_from(broker, "127.0.2.9"), will=will)
    inside.subscribe("open/#")
    broker.set(anonymousFrom=["fd00::/8", "127.0.1.0/24"])
    broker.wait_event(type="disconnected", reason="anonymous_not_allowed",
                      clientId=outside.client_id)
    assert inside.message().topic == "open/gone"
    code, event = refusal(broker, **coming_from(broker, "127.0.2.9"))
    assert (code, event["detail"]) == (NOT_AUTHORIZED, "its address is not in anonymousFrom")
    assert may_publish(broker.connect(**coming_from(broker, "127.0.1.10")), "open/a")


@pytest.mark.parametrize("text", ["10.0.0.0/33", "lan", ""])
def test_a_range_that_cannot_be_read_is_refused(broker, text):
    reply = broker.api.request("PATCH", "settings", {"broker": {"anonymousFrom": ["::1", text]}})
    assert reply.status == 400 and "anonymousFrom[1]" in reply.error["message"]


def test_an_unknown_name_can_count_as_none(broker):
    known, disabled = unique("known"), unique("disabled")
    broker.api.post("users", [{"username": known, "generatePassword": True},
                              {"username": disabled, "generatePassword": True, "enabled": False}])
    firmware = {"username": "firmware", "password": "fixed"}
    assert why_refused(broker, **firmware) == (BAD_CREDENTIALS, "unknown_user")

    broker.set(unknownUsers="anonymous", anonymousFrom=["127.0.0.1"])
    client = broker.connect(**firmware)
    assert may_publish(client, "open/a") and not may_publish(client, "firmware/a")
    assert why_refused(broker, username=known, password="fixed")[1] == "wrong_password"
    assert why_refused(broker, username=disabled, password="fixed")[1] == "user_disabled"
    assert why_refused(broker, **firmware, **coming_from(broker, "127.0.2.9"))[1] == "unknown_user"
    broker.set(allowAnonymous=False)
    assert why_refused(broker, **firmware)[1] == "unknown_user"


def test_the_shortest_password_is_a_setting(broker):
    user = {"username": unique("old"), "password": "1234"}
    assert "at least 8" in broker.api.request("POST", "users", user).error["message"]
    broker.set(minPasswordLength=4)
    broker.api.post("users", user)
    broker.set(minPasswordLength=12)
    broker.connect(**user)
    reply = broker.api.request("PATCH", f"users/{user['username']}", {"password": "elevenchars"})
    assert reply.status == 400 and "at least 12" in reply.error["message"]


def test_no_password_fits_a_user_that_has_none(broker):
    name = unique("certified")
    path = f"users/{name}"
    made = broker.api.post("users", {"username": name, "noPassword": True, "acl": ALLOW_ALL})
    assert made["noPassword"] is True
    broker.set(unknownUsers="anonymous")
    for password in (None, "", "anything"):
        assert why_refused(broker, username=name, password=password)[0] == BAD_CREDENTIALS
    assert broker.api.patch(path, {"enabled": True}) == made
    assert broker.api.request("PATCH", path, {"noPassword": False}).status == 400

    password = broker.api.patch(path, {"generatePassword": True})["generatedPassword"]
    assert "noPassword" not in broker.api.get(path)
    client = broker.connect(username=name, password=password)
    broker.ctl("users", "passwd", name, "--no-password")
    broker.wait_event(type="disconnected", reason="user_changed", clientId=client.client_id)
    exported = next(user for user in broker.api.get("export")["users"] if user["username"] == name)
    assert exported["noPassword"] is True and "passwordHash" not in exported
