"""The names of deleted users, which are kept so that their certificates can be refused."""

from urllib.parse import quote

from state_documents import stored

MAX_NAMES = 100_000


def names(broker, **query):
    return [item["username"] for item in broker.api.items("deleted-users", **query)]


def delete(broker, *usernames):
    for name in usernames:
        broker.add_user(name)
        broker.api.delete(f"users/{quote(name)}")


def test_a_name_is_kept_until_it_is_forgotten_or_has_a_user_again(broker):
    delete(broker, "c", "a", "d", "b")
    broker.restart(kill=True)
    assert names(broker, limit=3) == ["a", "b", "c", "d"]
    assert names(broker, q="C") == ["c"]
    readings = broker.log("brokerd").count("read again")
    broker.add_user("a")
    assert broker.ctl("users", "forget", "c").returncode == 0
    assert broker.ctl("users", "deleted").stdout.split() == ["USER", "b", "d"]
    assert broker.api.request("DELETE", "deleted-users/c").status == 404
    assert broker.api.request("DELETE", "deleted-users").status == 400
    assert broker.ctl("users", "forget").returncode == 2
    assert stored(broker)["deletedUsers"] == {"names": ["b", "d"], "overflowed": False}
    assert broker.log("brokerd").count("read again") == readings


def test_an_import_adds_names_and_forgets_only_those_of_its_users(broker):
    broker.add_user("returns")
    document = broker.api.get("export")
    document["deletedUsers"]["names"] = ["from the file", "line\nbreak", "returns"]
    broker.api.delete("users/returns")
    delete(broker, "deleted since")
    broker.add_user("replaced")
    broker.api.post("import", document, mode="replace", dryRun=True)
    assert names(broker) == ["deleted since", "returns"]
    broker.api.post("import", document, mode="replace")
    assert names(broker) == ["deleted since", "from the file", "line\nbreak", "replaced"]
    assert broker.api.get("export")["deletedUsers"]["names"] == names(broker)


def test_a_full_list_loses_no_name_and_says_that_it_overflowed(make_broker):
    full = [f"{number:05}" for number in range(MAX_NAMES)]
    broker = make_broker(programs=["adminsrv"], state={"deletedUsers": {"names": full}})
    assert not broker.api.get("deleted-users")["overflowed"]
    delete(broker, "0")
    assert stored(broker)["deletedUsers"] == {"names": full, "overflowed": True}
    assert "every certificate" in broker.ctl("users", "deleted", "--limit", 1).stderr
    assert broker.ctl("users", "forget", "--all").returncode == 0
    assert stored(broker)["deletedUsers"] == {"names": [], "overflowed": False}
