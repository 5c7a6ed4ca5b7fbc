"""What the Windows build lacks, it names when it is configured."""

from harness import LAUNCHER


def test_a_unix_socket_for_mysql(broker):
    source = {"backend": "mysql", "sql": {"dsn": "u:p@unix(/run/db.sock)/d",
                                          "passwordQuery": "SELECT 1"}}
    assert "does not work on Windows" in broker.api.post("settings/auth/test", source)["message"]


def test_a_cluster(make_broker):
    broker = make_broker(start=False, config={"cluster": {"url": "nats://127.0.0.1", "node": "a"}})
    broker.spawn(LAUNCHER)
    assert broker.wait_exit(LAUNCHER) == 78
    assert "cluster: the Windows version cannot be a node of a cluster" in broker.log()
