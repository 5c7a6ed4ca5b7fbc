"""elxmqttctl history."""

import csv
import io

from harness import wait_until


def test_past_messages_as_a_table_as_json_and_as_csv(ctl):
    ctl("rules", "add", "history", "filter=#", "keepSeconds=600")
    assert ctl.rows("rules", "list", "history") == [["1", "#", "600"]]
    long = "x" * 5000
    client = ctl.broker.connect("@client")
    client.publish_all([("n", "-3.5"), ("n", "4.5"), ("=topic", "=1+1"), ("t", 'a,"b"\n+c'),
                        ("t", b"\xf8\x00"), ("t", long)])
    wait_until(lambda: ctl.broker.stats()["history"]["stored"] == 6)

    assert [row[1:] for row in ctl.rows("history", "n", "--from", "1h")] == [["n", "-3.5"],
                                                                             ["n", "4.5"]]
    assert ctl.json("history", "--to", "1h") == []
    assert [each["payload"] for each in ctl.json("history", "--newest", "--limit", 1)] == [long]
    assert [row[1:] for row in ctl.rows("history", "series", "n", "--points", 1)] == [
        ["2", "-3.5", "0.5", "4.5"]]

    ctl("history", "--csv", "all.csv")
    with open(ctl.broker.dir / "all.csv", newline="") as file:
        rows = list(csv.DictReader(file))
    assert [(row["topic"], row["payload"], row["encoding"]) for row in rows] == [
        ("n", "-3.5", "text"), ("n", "4.5", "text"), ("'=topic", "'=1+1", "text"),
        ("t", 'a,"b"\n+c', "text"), ("t", "'+AA=", "base64"), ("t", long, "text")]
    assert {row["clientId"] for row in rows} == {"'@client"}
    text = ctl("history", "series", "n", "--points", 1, "--csv", "-")
    [point] = csv.DictReader(io.StringIO(text))
    assert (point["min"], point["max"]) == ("-3.5", "4.5")

    assert "filter" in ctl("history", "a/#/b", "--csv", "bad.csv", status=1)
    assert not list(ctl.broker.dir.glob("bad.csv*"))
