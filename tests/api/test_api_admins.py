"""Several administrators. test_api_routes.py tries every route with every role."""

import pytest

from harness import ADMIN_PASSWORD, Refused, User

NEW_PASSWORD = "another password"


def status(caller, path="stats"):
    return caller.request("GET", path).status


def log_in(broker, username, password):
    return broker.web().request("POST", "login", {"username": username, "password": password})


def test_life_of_an_administrator(broker):
    name = "night shift/ü"
    path = "admins/night%20shift%2F%C3%BC"
    person, primary = broker.add_admin("operator", name), broker.login()
    session = person.get("session")
    assert (session["username"], session["role"]) == (name, "operator")
    assert person.get("profile")["username"] == name
    with pytest.raises(Refused):
        broker.connect(user=User(name, ADMIN_PASSWORD))

    broker.restart()
    person.post("bans", {"kind": "clientId", "value": "rogue"})
    broker.api.patch(path, {"role": "viewer"})
    assert person.request("POST", "bans", {"kind": "clientId", "value": "x"}).status == 403

    broker.api.patch(path, {"password": NEW_PASSWORD})
    assert (status(person), log_in(broker, name, ADMIN_PASSWORD).status) == (401, 401)
    person, exported = broker.login(name, NEW_PASSWORD), broker.api.get("export")
    broker.api.delete(path)
    assert (status(person), status(primary)) == (401, 200)

    broker.api.post("import", exported)
    assert (status(person), status(broker.login(name, NEW_PASSWORD))) == (401, 200)
    done = [event["reason"] for event in broker.api.items("events", type="admin", username=name)]
    assert sorted(done) == ["ban_created", "login", "login", "login"]


def test_changing_ones_own_password_touches_nobody_else(broker):
    here, primary = broker.add_admin("viewer", "v"), broker.login()
    elsewhere = broker.login("v")
    here.patch("profile", {"currentPassword": ADMIN_PASSWORD, "password": NEW_PASSWORD})
    assert [status(each) for each in (here, elsewhere, primary)] == [200, 401, 200]
    assert [log_in(broker, name, NEW_PASSWORD).status for name in ("admin", "v")] == [401, 200]

    primary.patch("profile", {"currentPassword": ADMIN_PASSWORD, "password": NEW_PASSWORD})
    broker.restart()
    assert [status(each) for each in (here, elsewhere, primary)] == [200, 401, 200]


def test_a_stream_ends_with_its_administrator(broker):
    with broker.add_admin("viewer", "v").stream("watch", filter="#") as stream:
        broker.api.delete("admins/v")
        stream.response.read()
        assert stream.response.isclosed()


def test_logging_in_between_guesses_does_not_reset_the_wait(broker):
    broker.add_admin("viewer", "v")
    for _ in range(4):
        assert log_in(broker, "admin", "a guess").status == 401
    broker.login("v")
    # The wait starts at a second and doubles, so it soon outlasts the time between two requests.
    assert 429 in [log_in(broker, "admin", "a guess").status for _ in range(4)]


def test_an_import_cannot_replace_the_administrator_of_config_json(broker):
    person = broker.add_admin("admin", "a")
    broker.api.post("admins", {"username": "b", "password": NEW_PASSWORD, "role": "viewer"})
    exported = broker.api.get("export")
    exported["admins"] = [{**exported["admins"][1], "username": "admin"}]
    report = person.request("POST", "import", exported, mode="replace").json
    assert report["sections"]["admins"]["removed"] == 2
    assert [text for text in report["warnings"] if "your own account" in text]
    assert [text for text in report["warnings"] if "cannot log in" in text]
    assert (status(person), log_in(broker, "admin", NEW_PASSWORD).status) == (401, 401)
    assert broker.login().get("session")["role"] == "admin"


@pytest.mark.parametrize("change, code, field", [
    ({"username": "admin"}, "reserved", "username"),
    ({"username": "ctl"}, "reserved", "username"),
    ({"username": "token:ci"}, "reserved", "username"),
    ({"username": "a "}, "invalid_input", "username"),
    ({"password": "short"}, "invalid_input", "password"),
    ({"password": None}, "invalid_input", "password"),
    ({"role": "metrics"}, "invalid_input", "role"),
    ({"role": None}, "invalid_input", "role"),
    ({"passwordHash": "x"}, "invalid_input", "passwordHash"),
])
def test_a_bad_administrator_is_refused(shared_broker, change, code, field):
    body = {"username": "a", "password": NEW_PASSWORD, "role": "viewer", **change}
    error = shared_broker.api.request("POST", "admins", body).error
    assert (error["code"], error["message"].partition(":")[0]) == (code, field)


def test_tokens_from_before_roles_keep_their_rights(broker):
    full, read_only = broker.token(), broker.token(read_only=True)
    exported = broker.api.get("export")
    for token in exported["tokens"]:
        del token["role"]
    broker.api.post("import", exported, mode="replace")
    assert [each.get("session")["role"] for each in (full, read_only)] == ["admin", "viewer"]
    assert [status(read_only, path) for path in ("retained", "/metrics", "export")] == [
        200, 200, 403]
    error = broker.api.request("POST", "tokens",
                               {"name": "t", "role": "admin", "readOnly": True}).error
    assert error["message"] == "readOnly: contradicts the role admin"
