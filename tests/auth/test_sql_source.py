"""Against a real MariaDB."""

import hashlib
import socket
import struct
from concurrent.futures import ThreadPoolExecutor

import pytest
from logins import (BAD_CREDENTIALS, UNAVAILABLE, elsewhere, may_publish, may_subscribe, refusal,
                    why_refused)
from harness.mariadb import MariaDb

from harness import TIMEOUT, V311, unique
from harness.broker import cheap_hash

MANUAL_SCHEMA = """
CREATE TABLE mqtt_user (username VARCHAR(128) PRIMARY KEY, password VARCHAR(255));
CREATE TABLE mqtt_acl  (username VARCHAR(128), action VARCHAR(16),
                        permission VARCHAR(16), topic VARCHAR(255));
-- action: publish | subscribe | pubsub;  permission: allow | deny
INSERT INTO mqtt_user VALUES ('dev', SHA2('devpass',256));
INSERT INTO mqtt_acl  VALUES ('dev','pubsub','allow','dev/#');
"""
MANUAL_QUERIES = {
    "passwordQuery": "SELECT password FROM mqtt_user WHERE username = ${username} LIMIT 1",
    "aclQuery": "SELECT action, permission, topic FROM mqtt_acl WHERE username = ${username}",
    "passwordHash": "sha256",
}

EMQX_SCHEMA = """
CREATE TABLE emqx_user (id INT AUTO_INCREMENT PRIMARY KEY, username VARCHAR(100) UNIQUE,
    password_hash VARCHAR(200), salt VARCHAR(35), is_superuser TINYINT(1) DEFAULT 0,
    created DATETIME);
CREATE TABLE emqx_acl (id INT AUTO_INCREMENT PRIMARY KEY, username VARCHAR(100) NOT NULL,
    permission VARCHAR(5) NOT NULL, action VARCHAR(9) NOT NULL, topic VARCHAR(100) NOT NULL,
    qos TINYINT(1), retain TINYINT(1));
"""
EMQX_QUERIES = {
    "passwordQuery": "SELECT password_hash, salt, is_superuser FROM emqx_user"
                     " WHERE username = ${username} LIMIT 1",
    "aclQuery": "SELECT permission, action, topic, qos, retain FROM emqx_acl"
                " WHERE username = '${username}' ORDER BY id",
}

DEV = {"username": "dev", "password": "devpass"}


@pytest.fixture(scope="module")
def database():
    with MariaDb() as running:
        running.run(MANUAL_SCHEMA + EMQX_SCHEMA)
        yield running


def config(database, backend="mariadb", **sql):
    return {"backend": backend, "sql": {"dsn": database.dsn(), **MANUAL_QUERIES, **sql}}


@pytest.fixture
def broker(module_broker, database):
    module_broker.api.put("settings/auth", config(database))
    return module_broker


def test_the_manuals_tables_and_config_json(make_broker, database):
    broker = make_broker(config={"mqttAuth": config(database)})
    client = broker.connect(**DEV)
    assert may_subscribe(client, "dev/#") and may_publish(client, "dev/temp")
    assert client.message().topic == "dev/temp"
    assert not may_publish(client, "other")
    assert why_refused(broker, username="dev", password="x") == (BAD_CREDENTIALS, "wrong_password")
    assert why_refused(broker, username="x", password="x") == (BAD_CREDENTIALS, "unknown_user")


def test_emqx_tables(broker, database):
    database.run("""
        INSERT INTO emqx_user (username, password_hash, salt, is_superuser) VALUES
            ('plain', SHA2(CONCAT('pw', 'slt'), 256), 'slt', 0),
            ('root', SHA2(CONCAT('pw', 'slt'), 256), 'slt', 1);
        INSERT INTO emqx_acl (username, permission, action, topic, qos, retain) VALUES
            ('plain', 'deny', 'publish', 't/#', NULL, 1),
            ('plain', 'allow', 'all', 't/${username}/#', NULL, NULL),
            ('plain', 'allow', 'subscribe', 'eq news/#', 1, NULL),
            ('root', 'deny', 'all', '#', NULL, NULL)""")
    broker.api.put("settings/auth",
                   config(database, "mysql", saltPosition="suffix", **EMQX_QUERIES))
    client, root = (broker.connect(username=name, password="pw") for name in ("plain", "root"))
    assert may_publish(client, "t/plain/x") and not may_publish(client, "t/plain/x", retain=True)
    assert not may_subscribe(client, "news/#", 0) and not may_subscribe(client, "news/1", 1)
    assert may_subscribe(client, "news/#", 1) and may_publish(root, "news/1")
    assert client.message().topic == "news/1"


@pytest.mark.parametrize("settings, stored", [
    ({"passwordHash": "plain", "saltPosition": "disable"}, "U*U"),
    ({"passwordHash": "sha256"}, hashlib.sha256(b"sltU*U").hexdigest().upper()),
    ({"passwordHash": "sha512", "saltPosition": "suffix"}, hashlib.sha512(b"U*Uslt").hexdigest()),
    ({"passwordHash": "bcrypt"}, "$2a$05$CCCCCCCCCCCCCCCCCCCCC.E5YPO9kmyuRGyh0XouQYb4YMJKvyOeW"),
    ({"passwordHash": "pbkdf2"}, cheap_hash("U*U")),
    ({"passwordHash": "pbkdf2", "iterations": 50},
     hashlib.pbkdf2_hmac("sha256", b"U*U", b"slt", 50).hex()),
    ({"passwordHash": "pbkdf2", "digest": "sha512"},
     hashlib.pbkdf2_hmac("sha512", b"U*U", b"slt", 4096, 20).hex()),
], ids=["plain", "sha256", "sha512", "bcrypt", "pbkdf2", "pbkdf2-hex", "pbkdf2-sha512"])
def test_every_kind_of_hash(broker, database, settings, stored):
    name = unique()
    database.run(f"INSERT INTO emqx_user (username, password_hash, salt)"
                 f" VALUES ('{name}', '{stored}', 'slt')")
    broker.api.put("settings/auth", config(database, **EMQX_QUERIES, **settings))
    broker.connect(username=name, password="U*U")
    for wrong in ("U*U*", "U*U\0x"):
        assert why_refused(broker, username=name, password=wrong)[1] == "wrong_password"


def test_names_are_data_and_match_byte_for_byte(broker, database):
    odd = "o'br\"ien\\%_?é"
    database.run(f"INSERT INTO mqtt_user VALUES (X'{odd.encode().hex()}', SHA2('devpass', 256))")
    broker.connect(username=odd, password="devpass")
    for name in ("' OR '1'='1", "dev' -- ", "d%", "DEV", "dév", "dev ", "d" * 65535):
        assert why_refused(broker, username=name, password="devpass")[1] == "unknown_user"

    broker.api.put("settings/auth", config(database, passwordQuery=(
        "SELECT password FROM mqtt_user"
        " WHERE username = CONVERT(${username} USING utf8mb4) COLLATE utf8mb4_general_ci")))
    broker.connect(username="DEV", password="devpass")


def test_exact_matching_still_uses_the_index(broker, database):
    def rows_scanned():
        return int(database.run("SELECT SUM(VARIABLE_VALUE) FROM information_schema.GLOBAL_STATUS"
                                " WHERE VARIABLE_NAME LIKE 'Handler_read%next'"))

    database.run("INSERT INTO mqtt_user SELECT CONCAT('a', seq), 'x' FROM seq_1_to_5000")
    before = rows_scanned()
    broker.connect(**DEV)
    assert rows_scanned() - before < 2500


def test_the_client_id_is_a_parameter_and_part_of_the_cache_key_only_if_used(broker, database):
    name = unique()
    login = {"username": name, "password": "devpass"}
    database.run(f"INSERT INTO mqtt_user VALUES ('{name}', SHA2('devpass', 256))")
    broker.api.put("settings/auth", config(database, cacheSeconds=600, passwordQuery=(
        "SELECT password FROM mqtt_user WHERE username = ${username} AND username = ${clientid}")))
    broker.connect(name, **login)
    assert why_refused(broker, **login)[1] == "unknown_user"

    broker.api.put("settings/auth", config(database, cacheSeconds=600))
    broker.connect(**login)
    database.run(f"DELETE FROM mqtt_user WHERE username = '{name}'")
    broker.connect(**login)


@pytest.mark.parametrize("sql, detail", [
    ({"passwordQuery": "SELECT NULL AS password", "passwordHash": "plain"}, "NULL"),
    ({"passwordQuery": "SELECT '' AS password", "passwordHash": "plain"}, "empty"),
    ({"passwordQuery": "SELECT REPEAT('a', LENGTH(${username}) * 9000)"}, "longer than"),
    ({"passwordQuery": "SELECT 'devpass'"}, "passwordHash"),
    ({"passwordQuery": "SELECT ENCRYPT('devpass')", "passwordHash": "bcrypt"}, "passwordHash"),
    ({"aclQuery": "SELECT 'all' action, NULL permission, '#' topic"}, "aclQuery[0].permission"),
    ({"aclQuery": "SELECT 'all' action, 'allow' permission, seq topic FROM seq_1_to_10001"},
     "10000 rules"),
])
def test_an_odd_reply_refuses(broker, database, sql, detail):
    broker.api.put("settings/auth", config(database, **sql))
    code, event = refusal(broker, **DEV)
    assert (code, event["reason"]) == (UNAVAILABLE, "source_bad_reply")
    assert detail in event["detail"]


def test_an_error_among_the_rows_is_named(broker, database):
    database.run("CREATE TABLE twice (n INT); INSERT INTO twice VALUES (1), (1)")
    query = ("SELECT (SELECT n FROM twice b WHERE b.n = a.n) AS password FROM twice a"
             " WHERE ${username} = 'dev'")
    broker.api.put("settings/auth", config(database, passwordQuery=query))
    assert "more than 1 row" in refusal(broker, **DEV)[1]["detail"]


def test_a_bit_column_is_a_flag(broker, database):
    database.run("CREATE TABLE flagged (name TEXT, is_superuser BIT(1));"
                 "INSERT INTO flagged VALUES ('high', 1), ('low', 0)")
    query = "SELECT 'p' AS password, is_superuser FROM flagged WHERE name = ${username}"
    broker.api.put("settings/auth", config(database, passwordQuery=query, passwordHash="plain"))
    assert [may_publish(broker.connect(username=name, password="p"), "any")
            for name in ("high", "low")] == [True, False]


def test_an_unverified_server_gets_no_password_in_clear(module_broker):
    def packet(number, body):
        return struct.pack("<I", len(body) | number << 24) + body

    def ask_in_clear(listener):
        protocol_41, secure_connection, plugin_auth = 0x200, 0x8000, 0x80000
        abilities = struct.pack("<HBHHB10x", protocol_41 | secure_connection | 1, 45, 2,
                                plugin_auth >> 16, 21)
        with listener.accept()[0] as peer:
            peer.settimeout(TIMEOUT)
            peer.sendall(packet(0, b"\x0a8.0.30\0\1\0\0\0aaaaaaaa\0" + abilities
                                + b"bbbbbbbbbbbb\0mysql_native_password\0"))
            heard = peer.recv(4096)
            peer.sendall(packet(2, b"\xfemysql_clear_password\0"))
            return heard + peer.recv(4096)

    with socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor() as pool:
        listener.settimeout(TIMEOUT)
        heard = pool.submit(ask_in_clear, listener)
        dsn = f"account:secret@tcp(127.0.0.1:{listener.getsockname()[1]})/mqtt"
        source = {"backend": "mysql", "sql": {"dsn": dsn, **MANUAL_QUERIES}}
        assert "needs tls=true" in module_broker.api.post("settings/auth/test", source)["message"]
        assert b"account" in heard.result() and b"secret" not in heard.result()


def test_a_slow_query_times_out(broker, database):
    broker.api.put("settings/auth", config(database, timeoutSeconds=1.5, passwordQuery=(
        "SELECT password FROM mqtt_user WHERE username = 'dev'"
        " AND NOT SLEEP(10 * (${username} = 'slow'))")))
    assert why_refused(broker, username="slow", password="x") == (UNAVAILABLE, "source_timeout")
    broker.connect(**DEV)


def test_the_test_says_what_is_wrong(broker, database):
    for sql, message in [
        ({"dsn": database.dsn().replace("mqttpass", "wrong")}, "Access denied"),
        ({"dsn": database.dsn("?tls=true")}, "certificate"),
        ({"passwordQuery": "SELECT password FROM missing"}, "passwordQuery: Table"),
        ({"passwordQuery": "SELECT 'a' username, 'b' pw"}, "password or password_hash"),
        ({"passwordQuery": "SELECT 'a-${username}'"}, "CONCAT"),
        ({"passwordQuery": "DO 1"}, "SELECT"),
        ({"aclQuery": "SELECT topic FROM mqtt_acl"}, "action, permission and topic"),
    ]:
        report = broker.api.post("settings/auth/test", config(database, **sql))
        assert not report["ok"] and message in report["message"]


def test_unix_socket(broker, database):
    dsn = f"mqtt:mqttpass@unix({database.socket})/mqtt?collation=utf8mb4_bin&timeout=9s"
    broker.api.put("settings/auth", config(database, dsn=dsn))
    broker.connect(**DEV)


def test_tls(make_broker, database):
    broker = make_broker(env={"SSL_CERT_FILE": str(database.cert_path)})
    database.run("CREATE USER secure IDENTIFIED BY 'p@s/s:' REQUIRE SSL;"
                 "GRANT SELECT ON mqtt.* TO secure")
    secure = f"secure:p@s/s:@tcp(localhost:{database.port})/mqtt"
    assert not broker.api.post("settings/auth/test", config(database, dsn=secure))["ok"]
    for dsn in (f"{secure}?tls=true", f"{secure}?tls=skip-verify", f"{secure}?tls=preferred"):
        broker.api.put("settings/auth", config(database, dsn=dsn))
        broker.connect(**DEV)


def expect_a_server_elsewhere_to_need_verifying(broker, database):
    refused = broker.api.post("settings/auth/test", config(database, dsn=elsewhere(database)))
    assert not refused["ok"] and "or the DSN tls=false" in refused["message"]
    unverified = config(database, dsn=elsewhere(database, "?tls=false"))
    assert broker.api.post("settings/auth/test", unverified)["ok"]


def test_a_server_elsewhere_is_verified_unless_the_dsn_says_otherwise(broker, database):
    expect_a_server_elsewhere_to_need_verifying(broker, database)


def test_a_restart_costs_only_the_logins_during_it(broker, database):
    connected = broker.connect(**DEV)
    database.run("KILL USER mqtt")
    broker.connect(**DEV)

    database.stop()
    assert why_refused(broker, version=V311, **DEV) == (3, "source_unavailable")
    assert may_publish(connected, "dev/x")
    database.start(tls=False)
    broker.connect(**DEV)

    for mode, works in (("true", False), ("skip-verify", False), ("preferred", True)):
        report = broker.api.post("settings/auth/test",
                                 config(database, dsn=database.dsn(f"?tls={mode}")))
        assert report["ok"] == works
    expect_a_server_elsewhere_to_need_verifying(broker, database)
    database.stop()
    database.start()
    broker.connect(**DEV)
