"""Export, import, backup and restore."""

import gzip
import io
import json
import stat
import subprocess
import tarfile
import threading

import pytest

from harness import LAUNCHER, ROOT, User


@pytest.mark.parametrize("command", ["export", "backup"])
def test_only_its_owner_can_read_it(ctl, command):
    ctl(command, "secrets")
    assert stat.S_IMODE((ctl.broker.dir / "secrets").stat().st_mode) == 0o600


def test_export_and_import(ctl):
    broker = ctl.broker
    kept = broker.add_user("kept")
    ctl("export", "all.json")
    ctl("users", "delete", "kept")
    broker.add_user("extra")

    assert ["users", "1", "0", "1", "0"] in ctl.rows("import", "all.json", "--replace", "--dry-run")
    assert [row[0] for row in ctl.rows("users")] == ["extra"]
    ctl("import", "all.json")
    assert [row[0] for row in ctl.rows("users")] == ["extra", "kept"]
    ctl("import", "-", "--replace", stdin=(broker.dir / "all.json").read_text())
    assert [row[0] for row in ctl.rows("users")] == ["kept"]
    broker.connect(user=kept).ping()
    assert "line 2, column " in ctl("import", "-", stdin="{\n,}", status=1)


def test_failed_backup_keeps_the_previous_one(ctl):
    directory = ctl.broker.dir
    (directory / "backup.tar").write_text("yesterday")
    ctl.broker.stop("adminsrv")
    ctl("backup", "backup.tar", status=3)
    assert [path.read_text() for path in directory.glob("backup*")] == ["yesterday"]


def test_backup_under_load_restores_to_a_working_broker(ctl, make_broker):
    old = ctl.broker
    user = old.add_user()
    reader = old.connect("reader", user=user, persistent=True)
    reader.subscribe("load/#", qos=1)
    reader.disconnect()
    writer = old.connect()
    writer.publish("kept", "value", qos=1, retain=True)
    writer.publish("load/x", "0", qos=1)
    backup = threading.Thread(target=ctl, args=("backup", "backup.tar"))
    backup.start()
    for number in range(1, 20000):
        writer.publish("load/x", str(number), qos=1)
        if not backup.is_alive():
            break
    backup.join()

    new = make_broker(programs=[LAUNCHER], start=False)
    own = new.config
    new.config_path.unlink()
    ctl("restore", "backup.tar", new.dir)
    assert not (new.dir / "restore.tmp").exists()
    assert "exists" in ctl("restore", "backup.tar", new.dir, status=1)
    assert new.config["tls"] == {"cert": "tls/cert.pem", "key": "tls/key.pem"}
    new.configure({"mqtt": own["mqtt"], "web": own["web"]})
    new.start()

    reader = new.connect("reader", user=user, persistent=True, tls=True)
    queued = [int(message.payload) for message in reader.drain()]
    assert queued and queued == list(range(len(queued)))
    assert new.api.get("retained")["items"][0]["payload"] == "value"
    assert new.login().get("users")["total"] == 1


def test_a_backup_with_version_1_of_users_json_restores(shared_ctl, make_broker, tmp_path):
    old = (ROOT / "tests/state/data/users-v1.json").read_bytes()
    archive = shared_ctl.broker.api.request("GET", "backup").body
    (tmp_path / "old.tar").write_bytes(
        repack(archive, lambda files: files.update({"data/users.json": old})))
    new = make_broker(start=False)
    own = new.config
    new.config_path.unlink()
    shared_ctl("restore", tmp_path / "old.tar", new.dir)
    new.configure({"mqtt": own["mqtt"], "web": own["web"]})
    new.start()
    new.connect(user=User("sensor", "sensor password")).ping()
    document = new.api.get("export")
    assert (document["version"], document["users"]) == (2, json.loads(old)["users"])


def repack(archive, change):
    with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
        files = {member.name: tar.extractfile(member).read() for member in tar}
    change(files)
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w", format=tarfile.USTAR_FORMAT) as tar:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))
    return packed.getvalue()


def lone_member(**fields):
    member = tarfile.TarInfo("data/users.json")
    for name, value in fields.items():
        setattr(member, name, value)
    return member.tobuf() + bytes(1024)


@pytest.mark.parametrize("form", ["gnu", "pax"])
def test_a_backup_that_was_packed_again_restores(shared_ctl, tmp_path, form):
    files = tmp_path / "files"
    files.mkdir()
    archive = shared_ctl.broker.api.request("GET", "backup").body
    subprocess.run(["tar", "-x", "-C", files], input=archive, check=True)
    subprocess.run(["tar", "-cf", tmp_path / "again.tar", "-H", form, "-C", files, "."], check=True)
    shared_ctl("restore", tmp_path / "again.tar", tmp_path / "new")
    for name in ("data/users.json", "data/broker.db", "data/admin.db"):
        assert (tmp_path / "new" / name).read_bytes() == (files / name).read_bytes()


@pytest.mark.parametrize("damage, message", [
    (lambda archive: archive[:len(archive) // 2], "cut short"),
    (lambda archive: archive[:100], "cut short"),
    (lambda archive: b"", "cut short"),
    (lambda archive: b"{}" * 999, "not a tar"),
    (gzip.compress, "unpack it first"),
    (lambda archive: archive.replace(b"data/users.json", b"data/users.jsom", 1), "damaged"),
    (lambda archive: lone_member(type=tarfile.SYMTYPE, linkname="bad.tar"), "no place"),
    (lambda archive: lone_member(type=tarfile.LNKTYPE, linkname="bad.tar"), "no place"),
    (lambda archive: lone_member(pax_headers={"GNU.sparse.size": "9999999999",
                                              "GNU.sparse.map": "9999999999,0"}), "holes"),
    (lambda archive: repack(archive, lambda files: files.pop("data/users.json")), "lacks data/"),
    (lambda archive: repack(archive, lambda files: files.update({"../out": b"x"})), "no place"),
    (lambda archive: repack(archive, lambda files: files.update(
        {"manifest.json": json.dumps({"version": 2}).encode()})), "newer version"),
])
def test_damaged_backup_leaves_nothing(shared_ctl, tmp_path, damage, message):
    archive = shared_ctl.broker.api.request("GET", "backup").body
    (tmp_path / "bad.tar").write_bytes(damage(archive))
    assert message in shared_ctl("restore", tmp_path / "bad.tar", tmp_path / "new", status=1)
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["bad.tar", "new"]
