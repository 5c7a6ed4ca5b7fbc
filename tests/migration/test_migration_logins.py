"""Who gets in after the import: nobody whom Mosquitto kept out, and nobody is lost unannounced."""

import pytest

from harness import Refused, User
from migration_helpers import PASSWORD, accounts, notes, said, send

ANYWHERE, LOOPBACK = [], ["127.0.0.0/8", "::1"]
OPEN = "allow_anonymous true\n"
CERTIFICATE = "certfile c\nrequire_certificate true\n"


@pytest.mark.parametrize("config, includes, admitted", [
    ("listener 1\nlistener_allow_anonymous true\nlistener 2", {}, None),
    ("listener 1\nlistener_allow_anonymous false\nlistener 2\nallow_anonymous true", {}, None),
    ("listener 1\nlistener_allow_anonymous true", {}, ANYWHERE),
    ("per_listener_settings true\nlistener 1\ninclude_dir a", {"a": OPEN}, None),
    (f"per_listener_settings true\ninclude_dir a\n{OPEN}", {"a": "listener 1"}, None),
    (f"per_listener_settings true\nlistener 1\ninclude_dir a\n{OPEN}",
     {"a": f"listener 2\n{OPEN}"}, ANYWHERE),
    (f"include_dir a\n{OPEN}include_dir b", {"a": "listener 1", "b": "allow_anonymous false"},
     None),
    (f"{OPEN}listener 1\n{CERTIFICATE}", {}, None),
    (f"{OPEN}listener 1\n{CERTIFICATE}listener 2", {}, ANYWHERE),
    (f"{OPEN}listener 1\npsk_hint site", {}, None),
    (f"{OPEN}listener 0 /run/mqtt.sock", {}, None),
    (f"{OPEN}listener 1 0.0.0.0", {}, ANYWHERE),
    (f"{OPEN}listener 1 127.0.0.1\nlistener 2", {}, ANYWHERE),
    (OPEN, {}, LOOPBACK),
    (f"{OPEN}listener 1 ::1", {}, LOOPBACK),
    (f"{OPEN}bind_address localhost", {}, LOOPBACK),
    (f"{OPEN}listener 1\nbind_interface lo", {}, LOOPBACK),
    (f"{OPEN}listener 1 localhost\nlistener 2\n{CERTIFICATE}", {}, LOOPBACK),
    (f"{OPEN}listener 1 198.51.100.7", {}, ["198.51.100.0/24"]),
    (f"{OPEN}listener 1 2001:db8::7", {}, ["2001:db8::/64"]),
    (f"per_listener_settings true\nlistener 1 198.51.100.7\n{OPEN}listener 2", {},
     ["198.51.100.0/24"]),
    (f"{OPEN}listener 1 broker.example", {}, None),
    (f"{OPEN}listener 1\nbind_interface missing0", {}, None),
    (f"{OPEN}listener 1\nauth_plugin /go-auth.so", {}, None),
    (f"{OPEN}listener 1\nplugin /lib/mosquitto_dynamic_security.so", {}, None),
    (f"{OPEN}listener 1\nglobal_plugin /lib/mosquitto_persist_sqlite.so", {}, ANYWHERE),
])
def test_strangers_are_admitted_only_where_mosquitto_did(open_broker, config, includes, admitted):
    files = [{"name": f"{name}/x.conf", "text": text} for name, text in includes.items()]
    report = send(open_broker, config=config, includes=files)
    settings = open_broker.api.get("settings")["broker"]
    assert (settings["anonymousFrom"] if settings["allowAnonymous"] else None) == admitted
    assert ("nobody can log in" in said(report, "warning")) == (admitted is None)


def test_a_listener_on_one_network_admits_nobody_from_another(broker):
    send(broker, config=f"{OPEN}listener 1883 198.51.100.7")
    with pytest.raises(Refused):
        broker.connect()
    send(broker, config=f"{OPEN}listener 1883 127.0.0.1")
    broker.connect().ping()


@pytest.mark.parametrize("passwords", [None, "", accounts("a")], ids=["no", "empty", "one user"])
def test_the_same_names_get_in_as_with_mosquitto(broker, make_mosquitto, tmp_path, passwords):
    def admits(server, user):
        try:
            return server.connect(user=user).publish("x", qos=1) < 0x80
        except Refused:
            return False

    (tmp_path / "passwd").write_text(passwords or "")
    mosquitto = make_mosquitto("" if passwords is None else f"password_file {tmp_path}/passwd")
    send(broker, config=(mosquitto.dir / "mosquitto.conf").read_text(), passwordFile=passwords)
    logins = [None, User("DVES_USER", "DVES_PASS"), User("a", PASSWORD), User("a", "wrong")]
    assert [admits(broker, user) for user in logins] == [admits(mosquitto, user) for user in logins]


def test_a_login_plugin_is_a_warning_and_opens_nothing(broker):
    report = send(broker, passwordFile=accounts("a"), config=(
        f"{OPEN}listener 1883\nauth_plugin /go-auth.so\nauth_opt_pg_password hunter22\n"
        "auth_opt_password_file /its/own/format"))
    assert ("config", 3) in notes(report, "warning") and not notes(report, "error")
    assert "hunter22" not in str(report)
    assert broker.connect(user=User("a", PASSWORD)).publish("x", qos=1) == 0x87
    with pytest.raises(Refused):
        broker.connect()


def test_a_listener_that_had_no_acl_is_named(shared_broker):
    report = send(shared_broker, aclFile="topic a", dryRun=True, config=(
        f"per_listener_settings true\nlistener 1 localhost\n{OPEN}listener 2\n{OPEN}acl_file a"))
    assert ("config", 2) in notes(report, "warning") and ("config", 4) not in notes(
        report, "warning")
    assert report["configJson"]["mqtt"]["tcp"] == ":2"
