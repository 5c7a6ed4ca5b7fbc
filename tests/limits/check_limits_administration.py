"""The largest that an administrator may store or import, and one more."""

import json
import re

import pytest

from harness import rule, wait_until
from harness.broker import cheap_hash
from pressure import GIB, MIB

HASH = cheap_hash("password")
NO_RULE = "SELECT topic FROM 'none'"


def numbered(count, make):
    return [make(f"n{number}") for number in range(count)]


def groups(count):
    return numbered(count, lambda name: {"name": name})


def user(**fields):
    return {"users": [{"id": 1, "username": "u", "passwordHash": HASH, **fields}]}


LISTS = {
    "groups": (10_000, lambda count: {"groups": groups(count)}),
    "admins": (1000, lambda count: {"admins": numbered(count, lambda name: {
        "username": name, "passwordHash": HASH, "role": "viewer"})}),
    "sinks": (256, lambda count: {"sinks": numbered(count, lambda name: {
        "name": name, "sql": NO_RULE, "kind": "publish", "publish": {"topic": "t"}})}),
    "history": (250, lambda count: {"rules": {"history": numbered(count, lambda name: {
        "filter": f"{name}/#"})}}),
    "memberships": (256, lambda count: {"groups": groups(300),
                                        **user(groups=numbered(count, str))}),
    "attributes": (64, lambda count: user(attributes=dict.fromkeys(numbered(count, str),
                                                                   "x" * 1024))),
    "clientIds": (64, lambda count: user(clientIds=numbered(count, str))),
    "url": (64 * 1024, lambda size: {"sinks": [{
        "name": "s", "sql": NO_RULE, "kind": "http",
        "http": {"url": "http://127.0.0.1/".ljust(size, "x")}}]}),
    "sql": (16 * 1024, lambda size: {"sinks": [{
        "name": "s", "sql": NO_RULE.ljust(size), "kind": "publish", "publish": {"topic": "t"}}]}),
}


@pytest.mark.parametrize("kind", LISTS)
def test_a_list_takes_its_most_and_no_more(broker, pressure, kind):
    most, make = LISTS[kind]
    present = broker.api.get("export")
    with pressure():
        refusal = broker.api.request("POST", "import", {**present, **make(most + 1)})
        assert refusal.status // 100 == 4 and str(most) in refusal.error["message"]
        broker.api.post("import", {**present, **make(most)})


def listed(count, pattern):
    return ", ".join(pattern.format(n=number) for number in range(count))


@pytest.mark.parametrize("sql, complaint", [
    (f"SELECT {'+'.join('1' * 4000)} AS n FROM 't'", "2000 words|too complex|too deeply"),
    (f"SELECT {'(' * 4000}1{')' * 4000} AS n FROM 't'", "too deeply"),
    (f"SELECT {listed(65, '1 AS c{n}')} FROM 't'", "64 columns"),
    ("SELECT topic FROM " + listed(65, "'t{n}'"), "64 filters"),
    (f"SELECT {listed(17, 'client_attrs.a{n} AS c{n}')} FROM 't'", "16 attributes"),
], ids=["words", "depth", "columns", "filters", "attributes"])
def test_an_intricate_rule_is_refused(broker, pressure, sql, complaint):
    with pressure():
        refusal = broker.api.request("POST", "sinks", {
            "name": "s", "sql": sql, "kind": "publish", "publish": {"topic": "t"}})
    assert refusal.status == 400 and re.search(complaint, refusal.error["message"])


def test_a_subscription_that_takes_too_long_to_judge_is_checked_at_each_delivery(broker, pressure):
    """Each rule that allows is hidden by one that denies, which only a long search would show."""
    user = broker.add_user(acl=[rule(f"{number}/#", "read", allows)
                                for allows in (False, True) for number in range(5000)])
    with pressure():
        reader = broker.connect(user=user)
        assert reader.subscribe("#", qos=1) == 1
        broker.connect().publish("7/secret", "x", 1)
        reader.expect_nothing()


def test_a_csv_file_takes_200000_rows_and_64_mib(broker, pressure):
    def send(text):
        return broker.api.request("POST", "import/users", text.encode(),
                                  headers={"Content-Type": "text/csv"})

    rows = "username\n" + "".join(f"meter-{number}\n" for number in range(200_000))
    with pressure(brokerd=150 * MIB, adminsrv=400 * MIB):
        assert "at most 200000 users" in send(rows + "surplus\n").error["message"]
        assert send("username\n" + "\n" * 64 * MIB).status == 413
        assert "16384 cells" in send("username\na" + "," * 20_000).error["message"]
        assert "131072 bytes" in send("username\n" + "a" * 200_000).error["message"]
        assert send(rows).status == 200
    assert broker.api.get("users", limit=1)["total"] == 200_000


def test_the_names_of_100000_deleted_users_are_kept(broker, pressure):
    names = sorted(numbered(99_999, str))
    broker.api.post("import", {**broker.api.get("export"), "deletedUsers": {"names": names}})
    with pressure(adminsrv=200 * MIB):
        for name, overflowed in (("last", False), ("surplus", True)):
            broker.api.delete(f"users/{broker.add_user(name).username}")
            deleted = broker.api.get("export")["deletedUsers"]
            assert (len(deleted["names"]), deleted["overflowed"]) == (100_000, overflowed)


def test_roles_that_take_too_long_to_combine_are_refused(broker, pressure):
    acls = [{"acltype": kind, "topic": f"{kind}/{number}/+", "allow": True}
            for kind in ("subscribePattern", "publishClientReceive") for number in range(5000)]
    document = {"clients": [], "roles": [{"rolename": "r", "acls": acls}]}
    with pressure():
        reply = broker.api.request("POST", "import/mosquitto",
                                   {"dynamicSecurity": json.dumps(document)})
    assert "too many rules to be combined" in reply.error["message"]


def test_provision_files_past_32_mib_are_refused(broker, pressure):
    folder = broker.dir / "provision"
    folder.mkdir()
    (folder / "a.json").write_text("{}")
    broker.configure({"provision": str(folder)})
    broker.restart("adminsrv")
    with pressure(adminsrv=150 * MIB):
        for name in "bcdefgh":
            (folder / f"{name}.json").write_text("{}".ljust(20 * MIB))
        wait_until(lambda: "may hold 32 MiB in all" in broker.log("adminsrv"), "the refusal")


def test_a_variables_file_past_1_mib_is_refused(make_broker, tmp_path):
    with (tmp_path / "huge").open("wb") as file:
        file.truncate(100 * GIB)
    broker = make_broker(start=False, env={"ELXMQTT_AUTH_PASSWORD_FILE": file.name})
    assert broker.spawn("brokerd").wait(timeout=3) != 0
    broker.wait_exit("brokerd")
    assert "ELXMQTT_AUTH_PASSWORD_FILE" in broker.log() and "larger than" in broker.log()
