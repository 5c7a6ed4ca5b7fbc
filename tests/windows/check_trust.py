"""Without a ca of their own, OpenSSL and libcurl go by Windows' trusted roots."""

import pytest

from harness import wait_until


@pytest.fixture
def peer(make_broker, free_port):
    return make_broker(anonymous=True, config={"web": {"tlsAddr": f"127.0.0.1:{free_port()}"}})


def test_a_bridge(wine, peer, make_broker):
    with wine.trusting(peer.cert_path.read_text()):
        broker = make_broker()
        broker.api.post("bridges", {"name": "peer", "address": f"localhost:{peer.tls_port}",
                                    "tls": True, "rules": [{"filter": "#", "direction": "in"}]})
        wait_until(lambda: broker.api.get("bridges/peer")["state"] == "connected", "the bridge")


def test_the_http_source(wine, peer, make_broker):
    def complaint():
        source = {"backend": "http", "http": {"url": f"https://{peer.config['web']['tlsAddr']}/"}}
        return make_broker().api.post("settings/auth/test", source)["message"]

    assert "certificate" in complaint()
    with wine.trusting(peer.cert_path.read_text()):
        assert "answered HTTP" in complaint()
