"""Logins in a real PostgreSQL, alone and beside the other sources."""

import json
from datetime import datetime, timedelta, timezone

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from logins import BAD_CREDENTIALS, UNAVAILABLE, elsewhere, may_publish, refusal, why_refused
from provider import Key, publish

from harness import Postgres, open_socket, rule, shared_certificate, unique
from harness.authority import Authority

TABLES = """
CREATE EXTENSION citext; CREATE EXTENSION pgcrypto;
CREATE TABLE mqtt_user (username citext PRIMARY KEY, password text, is_superuser boolean);
CREATE TABLE mqtt_acl (username char(40), action text, permission text, topic text, retain boolean);
INSERT INTO mqtt_user VALUES ('dev', encode(sha256('devpass'), 'hex'), false),
                             ('root', encode(sha256('rootpass'), 'hex'), true),
                             ('温度''計', encode(sha256('devpass'), 'hex'), NULL);
INSERT INTO mqtt_acl VALUES ('dev', 'pubsub', 'allow', 'dev/#', false),
                            ('gateway', 'publish', 'allow', 'site/#', NULL);
"""
DEV = {"username": "dev", "password": "devpass"}
UUID = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"


@pytest.fixture(scope="module")
def database():
    with Postgres() as running:
        running.run(TABLES)
        yield running


@pytest.fixture
def broker(module_broker):
    return module_broker


def config(database, **changes):
    return {"backend": "postgres", "sql": {
        "dsn": database.dsn(),
        "passwordQuery": "SELECT * FROM mqtt_user WHERE username = ${username}",
        "aclQuery": "SELECT * FROM mqtt_acl WHERE username = '${username}'", **changes}}


def test_passwords_and_rules(broker, database):
    broker.api.put("settings/auth", config(database))
    client = broker.connect(**DEV)
    assert may_publish(client, "dev/a") and not may_publish(client, "other")
    assert not may_publish(client, "dev/a", retain=True)
    assert may_publish(broker.connect(username="root", password="rootpass"), "other")
    assert not may_publish(broker.connect(username="温度'計", password="devpass"), "dev/a")
    assert why_refused(broker, username="dev", password="x") == (BAD_CREDENTIALS, "wrong_password")
    for name in ("DEV", "dev ", "' OR ''='", "dev\\"):
        assert why_refused(broker, username=name, password="devpass")[1] == "unknown_user"


@pytest.mark.parametrize("kind, columns", [
    ("bcrypt", "crypt('devpass', gen_salt('bf', 4)) AS password_hash"),
    ("sha256", r"""encode(sha256('\x00ff'::bytea || 'devpass'), 'hex') AS "Password",
                   '\x00ff'::bytea AS salt"""),
    ("plain", "'dev' || 'pass' WHERE ${clientid} LIKE ${username} || '%'"),
])
def test_kinds_of_columns(broker, database, kind, columns):
    broker.api.put("settings/auth",
                   config(database, passwordQuery=f"SELECT {columns}", passwordHash=kind))
    broker.connect(unique("dev"), **DEV).ping()
    assert why_refused(broker, unique("dev"), username="dev", password="x")[1] == "wrong_password"


@pytest.mark.parametrize("kind, name, respelled, unfit", [
    ("uuid", UUID, UUID.upper(), "hidden"), ("integer", "7", "007", "9" * 20)])
def test_a_name_that_is_cast_to_another_type(broker, database, kind, name, respelled, unfit):
    broker.api.put("settings/auth", config(database, passwordHash="plain", passwordQuery=f"""
        SELECT 'devpass' FROM (VALUES ('{name}'::{kind})) AS devices (id)
        WHERE id = ${{username}}::{kind} AND id::text = ${{username}}"""))
    code, event = refusal(broker, username=unfit, password="devpass")
    assert (code, event["reason"]) == (BAD_CREDENTIALS, "source_denied")
    assert "passwordQuery" in event["detail"] and unfit not in event["detail"]
    assert why_refused(broker, username=respelled, password="devpass")[1] == "unknown_user"
    broker.connect(username=name, password="devpass").ping()


def test_the_padding_of_a_char_column_voids_no_denial(broker, database):
    broker.api.put("settings/auth", config(database, aclQuery="""
        SELECT 'all' AS action, 'deny' AS permission, 'dev/secret'::char(20) AS topic
        UNION ALL SELECT 'all', 'allow', 'dev/+/#'::char(7)"""))
    client = broker.connect(**DEV)
    assert may_publish(client, "dev/a") and not may_publish(client, "dev/secret")


@pytest.mark.parametrize("parameters", [
    "?sslmode=require&sslrootcert={missing}",
    "?sslmode=verify-full&sslrootcert={ca}&sslcrl={missing}"])
def test_a_missing_file_does_not_turn_its_check_off(broker, database, tmp_path, parameters):
    dsn = database.dsn(parameters.format(ca=database.cert_path, missing=tmp_path / "missing.pem"))
    report = broker.api.post("settings/auth/test", config(database, dsn=dsn))
    assert not report["ok"] and "missing.pem" in report["message"]


def test_a_list_of_revoked_certificates_must_be_in_pem(broker, database, tmp_path):
    server, now, path = shared_certificate(), datetime.now(timezone.utc), tmp_path / "list"
    revoked = x509.CertificateRevocationListBuilder(
        x509.load_pem_x509_certificate(server.cert.encode()).subject,
        now - timedelta(days=1), now + timedelta(days=1),
    ).sign(serialization.load_pem_private_key(server.key.encode(), None), hashes.SHA256())
    dsn = database.dsn(f"?sslmode=verify-full&sslrootcert={database.cert_path}&sslcrl={path}")
    for encoding, works in [("PEM", True), ("DER", False)]:
        path.write_bytes(revoked.public_bytes(serialization.Encoding(encoding)))
        assert broker.api.post("settings/auth/test", config(database, dsn=dsn))["ok"] == works


def test_kerberos_does_not_take_the_place_of_tls(make_broker, database):
    broker = make_broker(env={"PGGSSENCMODE": "require"})
    report = broker.api.post("settings/auth/test", config(database))
    assert report["ok"], report


def test_an_encrypted_key_is_not_asked_about_at_the_terminal(broker, database, tmp_path):
    cert, key = shared_certificate().write(tmp_path)
    key.write_bytes(serialization.load_pem_private_key(key.read_bytes(), None).private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8,
        serialization.BestAvailableEncryption(b"a pass phrase")))
    key.chmod(0o600)
    dsn = database.dsn(f"?sslmode=require&sslcert={cert}&sslkey={key}")
    report = broker.api.post("settings/auth/test", config(database, dsn=dsn))
    assert not report["ok"] and "private key file" in report["message"]
    assert "pass phrase" not in broker.log()


def test_the_test_names_the_cause_and_no_secret(broker, database):
    for changes, cause in [
        ({"dsn": database.dsn().replace("mqttpass", "wrongpass")}, "authentication failed"),
        ({"dsn": database.dsn("?sslmode=verify-full")}, "root certificate"),
        ({"dsn": "postgres://mqtt:mqttpass@[::1/mqtt"}, "cannot read the connection URI"),
        ({"passwordQuery": "SELECT password FROM nowhere"}, 'passwordQuery: relation "nowhere"'),
        ({"passwordQuery": "SELECT rolpassword FROM pg_authid WHERE rolname = ${username}"},
         "permission denied"),
        ({"passwordQuery": "SELECT 1; SELECT 2"}, "multiple commands"),
        ({"passwordQuery": "SELECT 'in ${username} a string'"}, "passwordQuery: "),
        ({"passwordQuery": "SELECT 1 AS a, 2 AS b"}, "must return a column password"),
        ({"aclQuery": "SELECT topic FROM mqtt_acl"}, "must return the columns"),
    ]:
        report = broker.api.post("settings/auth/test", config(database, **changes))
        assert not report["ok"] and cause in report["message"], changes
        assert "mqttpass" not in report["message"] and "wrongpass" not in report["message"]
    dsn = database.dsn(f"?sslmode=verify-full&sslrootcert={database.cert_path}")
    assert broker.api.post("settings/auth/test", config(database, dsn=dsn))["ok"]


def test_unix_socket(broker, database):
    dsn = f"postgresql://mqtt@/mqtt?host={database.dir}&port={database.port}"
    report = broker.api.post("settings/auth/test", config(database, dsn=dsn))
    assert report["ok"], report


@pytest.mark.parametrize("dsn", [
    "host=/tmp password=hidden", "postgres://u:p@hidden@127.0.0.1/d",
    "postgres://u:1/hidden@127.0.0.1/d", "postgres://u:%hidden@127.0.0.1/d",
    "postgres://u@127.0.0.1/d?password=hidden", "postgres://u@127.0.0.1/d?%70assword=hidden"])
def test_a_password_that_could_not_be_masked_is_refused(broker, database, dsn):
    reply = broker.api.request("PUT", "settings/auth", config(database, dsn=dsn))
    assert reply.status == 400 and reply.error["message"].startswith("sql.dsn: ")
    unused = broker.api.put("settings/auth", {**config(database, dsn=dsn), "backend": "builtin"})
    assert "hidden" not in reply.error["message"] + json.dumps(unused)


def test_the_mask_stands_for_the_password_at_the_same_server_only(broker, database):
    shown = broker.api.put("settings/auth", config(database))
    assert shown["sql"]["dsn"] == database.dsn().replace("mqttpass", "********")
    assert broker.api.post("settings/auth/test", shown)["ok"]
    shown["sql"]["dsn"] += "?host=127.0.0.2"
    assert "given again" in broker.api.request("POST", "settings/auth/test", shown).error["message"]


def test_a_server_that_is_slow_restarted_or_down(broker, database):
    broker.api.put("settings/auth", config(database, timeoutSeconds=1, passwordQuery="""
        SELECT password FROM mqtt_user, pg_sleep(CASE ${clientid} WHEN 'slow' THEN 60 ELSE 0 END)
        WHERE username = ${username}"""))
    assert why_refused(broker, "slow", **DEV) == (UNAVAILABLE, "source_timeout")
    broker.connect(**DEV).ping()
    database.stop()
    database.start()
    broker.connect(**DEV).ping()
    database.stop()
    try:
        code, event = refusal(broker, **DEV)
        assert (code, event["reason"]) == (UNAVAILABLE, "source_unavailable")
        assert "Connection refused" in event["detail"]
    finally:
        database.start()
    broker.connect(**DEV).ping()


def test_passwords_certificates_rows_and_tokens_together(make_broker, database, service, tmp_path):
    authority, key, next_key = Authority(tmp_path / "fleet"), Key(), Key()
    broker = make_broker(config={
        "tls": {"clientCa": str(authority.cert_path), "clientAuth": "optional",
                "usernameFromCn": True},
        "mqttAuth": {**config(database), "backend": "chain", "jwt": publish(service, key),
                     "chain": ["builtin", "jwt", "postgres"]}})

    def certified(name):
        context = broker.tls_context()
        context.load_cert_chain(*authority.issue(f"/CN={name}").write(tmp_path, name))
        return {"transport": open_socket(broker.tls_port, context)}

    broker.api.post("users", {"username": "meter", "noPassword": True, "acl": [rule("$u/#")]})
    person = {"acl": {"all": ["${username}/#"]}}
    clients = {
        "lamp": broker.connect(user=broker.add_user("lamp", [rule("$u/#")])),
        "meter": broker.connect(**certified("meter")),
        "site": broker.connect(**certified("gateway")),
        "dev": broker.connect(**DEV),
        "person": broker.connect(password=key.token(**person)),
    }
    publish(service, next_key)
    clients["later"] = broker.connect(password=next_key.token(sub="later", **person))
    for own, client in clients.items():
        assert [name for name in clients if may_publish(client, f"{name}/x")] == [own]

    broker.api.delete("users/meter")
    assert why_refused(broker, **certified("meter"))[1] == "user_deleted"


def test_a_server_elsewhere_is_verified_unless_the_uri_says_otherwise(broker, database):
    refused = broker.api.post("settings/auth/test", config(database, dsn=elsewhere(database)))
    assert not refused["ok"] and "root certificate" in refused["message"]
    unverified = config(database, dsn=elsewhere(database, "?sslmode=disable"))
    assert broker.api.post("settings/auth/test", unverified)["ok"]
