"""The secrets and the NATS configuration of docs/guides/cluster.md work as printed."""

import re
import subprocess

from harness import ROOT, wait_until
from harness.cluster import Cluster
from harness.nats import NATS_PASSWORD, Nats

GUIDE = (ROOT / "docs/guides/cluster.md").read_text()


def shell(script, directory):
    return subprocess.check_output(["bash", "-ec", script.replace("192.0.2.", "127.0.0.")],
                                   cwd=directory, text=True)


def test_three_servers_with_tls_and_a_password_carry_a_cluster(tmp_path):
    shell(re.search(r"```sh\n(openssl req .*?)```", GUIDE, re.S)[1], tmp_path)
    (tmp_path / "nats.password").write_text(NATS_PASSWORD)
    template = re.search(r"nats-server.conf (<<EOF\n.*?\nEOF\n)", GUIDE, re.S)[1]
    nats = Nats()
    for number, server in enumerate(nats, 1):
        config = shell(f"n={number}; cat {template}", tmp_path)
        config = config.replace("/var/lib/nats", str(server.dir / "store"))
        config = config.replace("/etc/nats", str(tmp_path)).replace(":4222", f":{server.port}")
        for place, peer in enumerate(nats, 1):
            config = config.replace(f"127.0.0.{place}:6222", f"127.0.0.{place}:{peer.route_port}")
        server._config = config.strip
    with nats, Cluster(nats, size=2, anonymous=True) as cluster:
        reader = cluster[0].connect()
        reader.subscribe("a", qos=1)
        cluster[1].connect().publish("a", "across", qos=1)
        assert reader.message().payload == b"across"
        wait_until(lambda: cluster[0].api.get("cluster")["nats"]["sync"] == "always", "the check")
