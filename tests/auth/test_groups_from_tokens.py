"""Groups and attributes that a token brings: in stored sessions, and in claims to client ids."""

import json

import jwt
import pytest
from logins import topics, why_refused

from harness import DAEMONS, Refused, rule

SECRET = "a-secret-of-at-least-thirty-two-bytes"


@pytest.fixture
def broker(make_broker):
    running = make_broker(anonymous=True)
    running.api.put("settings/auth", {
        "backend": "chain", "chain": ["builtin", "jwt"],
        "jwt": {"algorithm": "HS256", "secret": SECRET, "groupsClaim": "groups",
                "attributeClaims": {"tenant": "org"}}})
    return running


def token(name, tenant, *groups):
    claims = {"username": name, "org": tenant, "groups": ["unknown-here", *groups]}
    return {"username": name, "password": jwt.encode(claims, SECRET)}


def test_a_stored_session_keeps_them_and_follows_its_group(broker):
    broker.api.post("groups", {"name": "apps", "acl": [rule("${tenant}/a")]})
    login = token("app", "acme", "apps")
    client = broker.connect("app", persistent=True, **login)
    client.subscribe("#", qos=1)
    client.disconnect()
    broker.restart()
    broker.api.patch("groups/apps", {"acl": [rule("${tenant}/+")]})
    broker.connect().publish_all([(topic, "") for topic in ("acme/a", "other/a", "acme/b")])
    shown = broker.api.get("clients/app")
    assert (shown["attributes"], shown["queued"]) == ({"tenant": "acme"}, 2)
    assert topics(broker.connect("app", persistent=True, **login)) == ["acme/a", "acme/b"]


def test_no_deletion_frees_a_token_of_its_groups_limits(broker):
    broker.api.post("groups", {"name": "barred", "acl": [rule("a"), rule("keys", allow=False)]})
    broker.api.post("groups", {"name": "confined", "clientIds": ["${tenant}-*"]})
    broker.api.post("groups", {"name": "open", "acl": [rule("#")]})
    login = token("app", "acme", "barred", "confined", "open")
    for name in "barred", "confined":
        refused = broker.api.request("DELETE", f"groups/{name}")
        assert refused.status == 400 and f'name the group "{name}"' in refused.error["message"]
    without = {**broker.api.get("export"), "groups": []}
    refused = broker.api.request("POST", "import", without, mode="replace", dryRun=True)
    assert refused.status == 400 and "tokens may still name" in refused.error["message"]

    assert why_refused(broker, "other-1", **login)[1] == "client_id_not_allowed"
    client = broker.connect("acme-1", persistent=True, **login)
    client.subscribe("#", qos=1)
    client.disconnect()
    broker.connect().publish_all([("keys", ""), ("news", "")])
    assert topics(broker.connect("acme-1", persistent=True, **login)) == ["news"]

    broker.api.delete("groups/open")
    broker.api.patch("groups/barred", {"acl": []})
    broker.api.delete("groups/barred")
    broker.api.put("settings/auth", {"backend": "builtin"})
    broker.api.delete("groups/confined")


def test_no_edit_by_hand_frees_a_token_either(broker):
    path = broker.data_dir / "users.json"

    def edit(**changes):
        path.write_text(json.dumps({**json.loads(path.read_text()), **changes}))

    broker.stop()
    edit(groups=[{"name": "barred", "acl": [rule("keys", allow=False)]}, {"name": "open"}])
    broker.start()
    assert broker.api.post("import", broker.api.get("export"), mode="replace")["warnings"] == []
    broker.stop()
    edit(groups=[])
    for name in DAEMONS:
        broker.spawn(name)
        assert broker.wait_exit(name) != 0
        assert 'name the group "barred"' in broker.log(name)
        assert "out of restrictingGroups" in broker.log(name)
    edit(restrictingGroups=[])
    broker.start()


def test_tokens_get_their_client_ids_and_take_no_built_in_users(broker):
    broker.api.post("groups", {"name": "tenants", "clientIds": ["${tenant}-*"]})
    broker.api.post("groups", {"name": "named", "clientIds": ["$u"]})
    short, long = token("a", "web", "tenants"), token("b", "web-eu", "tenants")
    squatters = [broker.connect("web-eu-1", **short), broker.connect("web-eu-2")]
    for squatter in squatters:
        broker.connect(squatter.client_id, **long)
        squatter.expect_closed()
    assert why_refused(broker, "web-eu-1", **short)[1] == "session_owned"
    assert why_refused(broker, "web-1", **long)[1] == "client_id_not_allowed"

    broker.add_user(groups=["tenants"], attributes={"tenant": "acme"})
    broker.connect("acme-2", **token("c", "acme", "tenants"))
    for login in token("acme-x-1", "", "named"), token("d", "acme-x", "tenants"), token("e", ""):
        assert why_refused(broker, "acme-x-1", **login)[1].startswith("client_id_")
    broker.connect("device", user=broker.add_user(), persistent=True).disconnect()
    assert why_refused(broker, "device", **token("device", "", "named"))[1] == "session_owned"


def test_whoever_comes_first_a_token_gets_its_client_id(broker):
    for name, pattern in ("tenants", "${tenant}-*"), ("apps", "app-$u"), ("named", "$u"):
        broker.api.post("groups", {"name": name, "clientIds": [pattern]})
    built_in, plain = {"user": broker.add_user()}, token("plain", "")
    acme = token("a", "acme", "tenants")
    nameless = [{"username": "x", "password": jwt.encode(claims, SECRET)}
                for claims in ({"org": "acme", "groups": ["tenants"]}, {"org": "other"})]
    cases = [("acme-1", acme, built_in), ("acme-2", acme, plain),
             ("acme-3", acme, token("acme-3", "", "named")), ("acme-4", *nameless),
             ("app-b", token("b", "", "apps"), built_in), ("c", token("c", "", "named"), plain)]
    for takeover in "sameUser", "anyUser":
        broker.set(takeover=takeover)
        for client_id, owner, other in cases:
            squatter = broker.connect(client_id, persistent=True, **other)
            client = broker.connect(client_id, persistent=True, **owner)
            squatter.expect_closed()
            with pytest.raises(Refused) as refused:
                broker.connect(client_id, **other)
            assert refused.value.code == 0x85
            client.ping()
            broker.api.delete(f"clients/{client_id}", session=True)
