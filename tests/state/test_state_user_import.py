"""Users from CSV: through the route, and through elxmqttctl."""

import csv
import io
import json

import pytest

from harness import Broker, Refused, User, rule, unique
from harness.broker import cheap_hash

CLEAN = "username,enabled,groups,tenant\nm1,true,meters,acme\nm2,false,meters|spare,工場\n"


@pytest.fixture(scope="module")
def _broker():
    with Broker() as running:
        for name in "meters", "spare":
            running.api.post("groups", {"name": name, "acl": [rule("${tenant}/#")]})
        running.api.post("import/users", CLEAN.encode())
        yield running


@pytest.fixture
def broker(_broker):
    yield _broker
    _broker.close_clients()


def send(broker, text, headers=None, **query):
    body = text if isinstance(text, bytes) else text.encode()
    return broker.api.request("POST", "import/users", body, headers=headers, **query)


def counts(report):
    return [report["sections"]["users"][effect] for effect in ("added", "changed", "unchanged")]


def rows_of(text, **dialect):
    return list(csv.reader(io.StringIO(text), **dialect))


def test_each_kind_of_password_logs_in_and_a_second_import_changes_nothing(broker):
    text = ("username,password,passwordHash,noPassword,groups,tenant\n"
            f'chosen,"a,""b"" cde",,,meters,acme\nhashed,,{cheap_hash("pw")},,,\n'
            "made,,,,,\ncertified,,,yes,,\n")
    preview = send(broker, text, dryRun=True).json
    assert (counts(preview), preview["generated"], preview["passwords"]) == ([4, 0, 0], 1, "")
    assert preview["attributes"] == ["tenant"] and not broker.api.items("users", q="chosen")

    report = send(broker, text, {"If-Match": preview["etag"]}).json
    header, made = rows_of(report["passwords"])
    assert header == ["username", "password"] and made[1] not in broker.log()
    clients = [broker.connect(user=User(*login))
               for login in (made, ("chosen", 'a,"b" cde'), ("hashed", "pw"))]
    assert clients[1].publish("acme/x", qos=1) < 0x80
    assert broker.api.get("users/certified")["noPassword"]

    assert send(broker, text, {"If-Match": preview["etag"]}).status == 412
    for dry_run in True, False:
        assert counts(send(broker, text, dryRun=dry_run).json) == [0, 0, 4]
    for client in clients:
        client.ping()
    assert counts(send(broker, "username,password\nmade,another-one\n").json) == [0, 1, 0]
    with pytest.raises(Refused):
        broker.connect(user=User(*made))


def test_a_row_changes_only_what_has_a_column(broker):
    user = broker.add_user(groups=["meters"], enabled=False,
                           attributes={"siteId": "1", "room": "2", "floor": "3"})
    before = broker.api.get(f"users/{user.username}")
    assert counts(send(broker, f"username,SITEID,room\n{user.username},1,\n").json) == [0, 1, 0]
    assert broker.api.get(f"users/{user.username}") \
        == {**before, "attributes": {"siteId": "1", "floor": "3"}}


@pytest.mark.parametrize("text", [
    "\ufeff" + CLEAN.replace("\n", "\r\n"), CLEAN.replace("\n", "\r"), CLEAN.replace(",", ";"),
    CLEAN.replace(",", "\t"), CLEAN.replace(",", ", "), CLEAN.replace("\n", ",,\n"), CLEAN[:-1],
    'Fleet of 2026, 5" boxes\n,,,\n' + CLEAN.replace("\nm", "\n\n,,,\nm"), "sep=,\n" + CLEAN,
    "Tenant;User Name;GROUP;Enabled\nacme; m1 ;meters;TRUE\n工場;m2;meters, spare;No\n"])
def test_files_as_spreadsheets_save_them_give_the_clean_result(broker, text):
    report = send(broker, text).json
    assert counts(report) == [0, 0, 2] and report["attributes"] == ["tenant"]
    assert broker.api.get("users/m2") == {
        "username": "m2", "enabled": False, "acl": [], "groups": ["meters", "spare"],
        "attributes": {"tenant": "工場"}, "clientIds": []}


@pytest.mark.parametrize("text, message", [
    ("name,password\nok,x\n", "the file needs a header row"), ("username\n", "the file has no"),
    ("username\nok\n".encode("utf-16"), "the file is UTF-16"),
    ("username\nok\n工場\n".encode("cp932"), "row 3: username: is not UTF-8"),
    ("Title\n\nusername,groups\nok,\n\nb,metres\n", 'row 6: groups: there is no group "metres"'),
    ("username\nok\nok\n", 'row 3: username: "ok" is in row 2 too'),
    ("username\nok\nadmin\n", "row 3: username: \"admin\" is the administrator's"),
    ("username\nok\n3.56938E+14\n", "row 3: username: is a long number"),
    ("username\nok\nUsername\n", "row 3: repeats the header"),
    ("username,site\nok,a\nb,#N/A\n", "row 3: site: is the spreadsheet's error"),
    ("username,site\nok,a\nb, #N/A \n", "row 3: site: is the spreadsheet's error"),
    ("username,site\nok,a\n,b\n", "row 3: username: must be 1 to 64"),
    ("username,site\nok,a\nTotal: 1\n", "row 3: has 1 of the header's 2 cells"),
    ("username,site\nok,1\nTotal,1\n", "row 3: looks like a row of totals"),
    ("username,site\nok,a\nb,c,d\n", "row 3: column 3 has no heading"),
    ('username,site\nok,a\n"b,c\n', "row 3: a quotation mark"),
    ("username,enabled\nok,\nb,maybe\n", "row 3: enabled: must be true or false"),
    ("username,password\nok,\nb,short\n", "row 3: password: must be at least 8"),
    ("username,password\nok,\nb,long-enough \n", "row 3: password: starts or ends with a space"),
    ("username,passwordHash\nok,\nb,long-enough\n", "row 3: passwordHash: is neither"),
    ("username,Passwd\nok,long-enough\n", 'row 1: column "Passwd": would be kept as an attribute'),
    ("username,Disabled\nok,yes\n", 'row 1: column "Disabled": would be kept as an attribute'),
    ("username,site,Site\nok,a,b\n", 'row 1: there are two columns "site"')])
def test_a_bad_file_names_the_row_and_the_cause_and_imports_nothing(broker, text, message):
    reply = send(broker, text)
    assert reply.status == 400 and reply.error["message"].startswith(message)
    assert reply.error["values"].get("row") == (message[4] if message[:3] == "row" else None)
    assert b"long-enough" not in reply.body
    assert broker.api.request("GET", "users/ok").status == 404


def test_no_cell_of_the_passwords_acts_as_a_formula(broker):
    names = ["=1+1", "+SUM(A1)", "-2+3", "@cmd", "＝1", 'a";=1']
    text = io.StringIO()
    csv.writer(text, delimiter=";").writerows([["username", "x"], *([n, ""] for n in names)])
    reply = send(broker, text.getvalue(), {"Accept": "text/csv"})
    rows = rows_of(reply.body.decode(), delimiter=";")[1:]
    assert [row[0] for row in rows] == [f"'{name}" for name in names[:-1]] + names[-1:]
    broker.connect(user=User("=1+1", rows[0][1]))
    assert counts(send(broker, reply.body).json) == [0, 0, len(names)]


def test_progress_is_told_and_a_caller_who_leaves_gets_no_import(broker):
    left, stays = unique(), unique()
    connection = broker.api.connect()
    connection.request("POST", "/api/import/users", f"username,password\n{left},long-enough\n")
    connection.close()
    text = f"username,password\n{stays}1,long-enough\n{stays}2,long-enough\n{stays}3,\n"
    lines = send(broker, text, {"Accept": "text/event-stream"}).body.decode().splitlines()
    events = [json.loads(line[5:]) for line in lines if line.startswith("data:")]
    assert events[-2] == {"done": 2, "total": 2} and counts(events[-1]) == [3, 0, 0]
    assert not broker.api.items("users", q=left)


def test_the_command_keeps_generated_passwords_safe(broker, tmp_path):
    source, target = tmp_path / "fleet.csv", tmp_path / "passwords.csv"
    source.write_text("username,password,site\nc1,,a\nc2,long-enough,b\n")
    preview = broker.ctl("users", "import", source, "--dry-run", "--passwords", target)
    assert "Generated passwords: 1" in preview.stdout and not target.exists()
    assert broker.ctl("users", "import", source, "--passwords", tmp_path / "no/dir").returncode == 1

    done = broker.ctl("users", "import", source, "--passwords", target)
    assert done.returncode == 0 and "1 of 1 passwords hashed" in done.stderr
    assert target.stat().st_mode & 0o777 == 0o600
    broker.connect(user=User(*rows_of(target.read_text())[1]))
    assert "exists" in broker.ctl("users", "import", source, "--passwords", target).stderr

    piped = broker.ctl("users", "import", "-", stdin="username\nc3\n")
    broker.connect(user=User(*rows_of(piped.stdout)[1]))
    refused = broker.ctl("users", "import", "-", stdin="username,groups\nc4,none\n")
    assert refused.returncode == 1 and "row 2: groups" in refused.stderr
