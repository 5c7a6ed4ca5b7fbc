"""Users and tokens over REST, and what a change does to clients."""

import json
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import pytest

from harness import ALLOW_ALL, Refused, User, rule, unique


def generated(name, **fields):
    return {"username": name, "generatePassword": True, "acl": ALLOW_ALL, **fields}


def test_a_password_is_stored_only_as_a_hash_and_never_returned(broker):
    body = {"username": "sensor-42", "password": "s3nsorPass!", "acl": [rule("$u/#")]}
    reply = broker.api.request("POST", "users", body)
    shown = {"username": "sensor-42", "enabled": True, "acl": [rule("$u/#")], "groups": [],
             "attributes": {}, "clientIds": []}
    assert (reply.status, reply.json) == (201, shown)
    assert broker.api.get("users/sensor-42") == shown
    broker.connect(user=User("sensor-42", "s3nsorPass!"))

    text = (broker.data_dir / "users.json").read_text()
    assert json.loads(text)["users"][0]["passwordHash"].startswith("pbkdf2-sha256$210000$")
    assert "s3nsorPass!" not in text + broker.log() + json.dumps(broker.events())
    assert "sensor-42" in broker.wait_event(type="admin", reason="user_created")["detail"]

    broker.api.patch("users/sensor-42", {"password": "newPass12345", "enabled": False})
    changed = broker.wait_event(type="admin", reason="user_updated")
    assert changed["detail"] == "user sensor-42, new password, disabled"


@pytest.mark.parametrize("body, code, start", [
    ({"password": "long enough"}, "invalid_input", "username:"),
    (generated(""), "invalid_input", "username:"),
    (generated("é" * 65), "invalid_input", "username:"),
    (generated("a\nb"), "invalid_input", "username:"),
    (generated("admin"), "reserved", "username:"),
    ({"username": "u"}, "invalid_input", "password:"),
    ({"username": "u", "password": "ééééééé"}, "invalid_input", "password:"),
    (generated("u", password="long enough"), "invalid_input", "password:"),
    (generated("u", enabled="yes"), "invalid_input", "enabled:"),
    (generated("u", acls=[]), "invalid_input", "acls:"),
    (generated("u", acl=[rule("a"), rule("a/#/b")]), "invalid_input", "acl[1].filter:"),
    ([generated("u"), generated("v", acl=7)], "invalid_input", "[1].acl:"),
    ([generated("u"), generated("u")], "duplicate", "[1].username:"),
    ([generated("u"), None], "invalid_input", "[1]:"),
    ([{"username": f"u{i}", "password": "long enough"} for i in range(101)],
     "invalid_input", "[100].password:"),
])
def test_a_refused_creation_names_the_field_and_changes_nothing(shared_broker, body, code, start):
    path = shared_broker.data_dir / "users.json"
    before = path.read_bytes()
    error = shared_broker.api.request("POST", "users", body).error
    assert error["code"] == code
    assert error["message"].startswith(start)
    assert path.read_bytes() == before
    assert shared_broker.api.request("GET", "users/u").status == 404


def test_names_are_counted_in_characters_and_may_hold_a_slash(shared_broker):
    for name in ("é" * 64, unique("a/b %")):
        user = shared_broker.add_user(name)
        assert shared_broker.api.get("users/" + quote(name, safe=""))["username"] == name
        assert shared_broker.api.request("POST", "users", generated(name)).status == 409
        shared_broker.connect(user=user)


def test_a_patch_changes_what_is_sent_and_closes_only_that_users_connections(shared_broker):
    user, other = shared_broker.add_user(), shared_broker.add_user()
    path = f"users/{user.username}"
    client, bystander = shared_broker.connect(user=user), shared_broker.connect(user=other)

    shared_broker.api.patch(path, {"enabled": True, "acl": ALLOW_ALL})
    client.ping()
    assert shared_broker.api.patch(path, {"acl": [rule("a")]})["enabled"] is True
    client.expect_closed()
    client = shared_broker.connect(user=user)
    assert client.subscribe("b") == 0x87

    changed = shared_broker.api.patch(path, {"generatePassword": True})
    assert changed["acl"] == [rule("a")]
    client.expect_closed()
    with pytest.raises(Refused):
        shared_broker.connect(user=user)
    user = User(user.username, changed["generatedPassword"])
    client = shared_broker.connect(user=user)

    shared_broker.api.patch(path, {"enabled": False})
    client.expect_closed()
    with pytest.raises(Refused):
        shared_broker.connect(user=user)
    bystander.ping()
    assert shared_broker.api.request("PATCH", path, {"username": "other"}).status == 400


def test_a_user_made_again_under_its_name_inherits_no_session(shared_broker):
    user, client_id = shared_broker.add_user(), unique("c")
    client = shared_broker.connect(client_id, user=user, persistent=True)
    assert shared_broker.api.request("DELETE", f"users/{user.username}").status == 204
    client.expect_closed()
    assert shared_broker.api.request("DELETE", f"users/{user.username}").status == 404
    again = shared_broker.connect(client_id, user=shared_broker.add_user(user.username),
                                  persistent=True)
    assert not again.connack.session_present


def test_a_large_array_is_paged_searched_and_in_force(broker):
    broker.set(maxInflight=9)  # a first start may reread the file; after a change that is over
    earlier = len(broker.log("brokerd"))
    names = [f"Dev-{i:04}" for i in range(1200)]
    made = broker.api.post("users", [generated(name) for name in reversed(names)])
    for entry in made[::299]:
        broker.connect(user=User(entry["username"], entry["generatedPassword"]))

    first = broker.api.get("users", limit=500)
    assert (first["total"], len(first["items"])) == (1200, 500)
    broker.api.delete("users/Dev-0000")
    broker.api.delete("users/Dev-0500")
    rest = broker.api.get("users", limit=1000, cursor=first["next"])
    assert ([user["username"] for user in rest["items"]], rest["next"]) == (names[501:], None)
    found = broker.api.items("users", q="dev-011", limit=3)
    assert [user["username"] for user in found] == names[110:120]
    assert broker.api.get("users", q="dev-011", limit=3)["total"] == 10
    assert "read again" not in broker.log("brokerd")[earlier:]


def test_changes_made_at_once_all_count(broker):
    def create(index):
        return broker.api.request("POST", "users", generated(f"u{index // 2}")).status

    with ThreadPoolExecutor(8) as pool:
        statuses = list(pool.map(create, range(40)))
    assert sorted(statuses) == [201] * 20 + [409] * 20
    assert len(json.loads((broker.data_dir / "users.json").read_text())["users"]) == 20


def test_a_token_is_shown_once_and_works_until_revoked(shared_broker):
    made = shared_broker.api.post("tokens", {"name": unique("ci")})
    caller = shared_broker.web({"Authorization": f"Bearer {made['token']}"})
    secret = made.pop("token")
    assert caller.items("tokens", q=made["name"]) == [made]
    assert secret not in (shared_broker.data_dir / "users.json").read_text()
    shared_broker.api.delete(f"tokens/{made['id']}")
    assert caller.request("GET", "tokens").status == 401


def test_an_expired_token_is_refused(broker):
    past = "2001-01-01T00:00:00Z"
    error = broker.api.request("POST", "tokens", {"name": "t", "expiresAt": past}).error
    assert error["message"].startswith("expiresAt:")
    caller = broker.token()
    exported = caller.get("export")
    exported["tokens"][0]["expiresAt"] = past
    broker.api.post("import", exported)
    assert caller.request("GET", "stats").status == 401
