"""What the Windows build lacks, it names when it is configured."""


def test_a_unix_socket_for_mysql(broker):
    source = {"backend": "mysql", "sql": {"dsn": "u:p@unix(/run/db.sock)/d",
                                          "passwordQuery": "SELECT 1"}}
    assert "does not work on Windows" in broker.api.post("settings/auth/test", source)["message"]
