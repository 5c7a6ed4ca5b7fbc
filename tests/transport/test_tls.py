"""TLS: versions, the reasons for failed handshakes, client certificates and changed files."""

import ssl
import subprocess
import time
from dataclasses import replace

import pytest

from harness import TIMEOUT, V5, Refused, make_certificate, packets, rule, wait_until
from harness.authority import Authority
from harness.ways import TLS_WAYS, EveryWayBroker
from harness.wsclient import WebSocket

VERSIONS = (ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3)
REFUSALS = (ssl.SSLError, ConnectionError)


def context_for(broker, certificate=None, version=ssl.TLSVersion.TLSv1_3):
    context = broker.tls_context()
    context.maximum_version = version
    if certificate:
        context.load_cert_chain(*certificate.write(broker.dir, "client"))
    return context


def refusals(broker, reason):
    return sum(event["count"] for event in broker.events(type="refused", reason=reason))


def expect_refusal(broker, reason, attempt):
    before = refusals(broker, reason)
    attempt()
    wait_until(lambda: refusals(broker, reason) > before, f"a refusal for {reason}")


def expect_failed_handshake(broker, reason, context):
    def attempt():
        with pytest.raises(REFUSALS):
            broker.enter("mqtt.tls", context=context)

    expect_refusal(broker, reason, attempt)


@pytest.mark.parametrize("version", VERSIONS)
def test_both_versions_work_and_resume(every_way, version):
    context = context_for(every_way, version=version)
    first = every_way.enter("mqtt.tls", context=context).transport
    again = context.wrap_socket(every_way.open_plain("mqtt.tls").transport,
                                server_hostname="localhost", session=first.session)
    every_way.connect(transport=again).ping()
    assert again.session_reused
    assert again.version() == version.name.replace("_", ".")


@pytest.mark.parametrize("way, opening, reason", [
    ("mqtt.tls", packets.connect(V5, "c"), "plain_on_tls_port"),
    ("mqtt.tls", b"GET / HTTP/1.1\r\n\r\n", "http_on_tls_port"),
    ("mqtt.tls", b"\x16\x03\x01\x00\x04oops", "tls_error"),
    ("mqtt.tcp", b"GET / HTTP/1.1\r\n\r\n", "http_on_plain_port"),
    ("mqtt.tcp", b"\x16\x03\x01\x00\x04oops", "tls_on_plain_port"),
    ("mqtt.ws", b"\x16\x03\x01\x00\x04oops", "tls_on_plain_port"),
    ("mqtt.ws", packets.connect(V5, "c"), "mqtt_on_websocket_port"),
    ("mqtt.ws", b"GET /" + b"x" * 20_000, "bad_upgrade"),
    ("mqtt.tcp", b"PROXY TCP4 192.0.2.1 192.0.2.2 1 2\r\n", "untrusted_proxy"),
], ids=lambda value: value if isinstance(value, str) else "")
def test_the_wrong_protocol_is_named(every_way, way, opening, reason):
    expect_refusal(every_way, reason, lambda: every_way.open_plain(way).send(opening))
    every_way.wait_log(reason)


@pytest.mark.parametrize("version", VERSIONS)
def test_a_client_that_rejects_our_certificate_is_named(every_way, version):
    context = ssl.create_default_context(cadata=make_certificate().cert)
    context.maximum_version = version
    expect_failed_handshake(every_way, "certificate_rejected", context)
    assert all("alert" in event["detail"]
               for event in every_way.events(reason="certificate_rejected"))


def test_mosquitto_pub_rejecting_the_name_in_our_certificate_is_named(make_broker):
    broker = make_broker(start=False)
    make_certificate("DNS:elsewhere.example").write(broker.dir)
    broker.start()
    expect_refusal(broker, "certificate_rejected", lambda: subprocess.run(
        ["mosquitto_pub", "-h", broker.host, "-p", str(broker.tls_port), "-t", "a", "-n",
         "--cafile", broker.cert_path], capture_output=True, timeout=TIMEOUT))


def test_a_client_that_leaves_after_the_handshake_is_named(every_way):
    expect_refusal(every_way, "tls_abandoned",
                   lambda: every_way.socket("mqtt.tls").unwrap().close())


def broker_trusting(authority, client_auth, **tls):
    return EveryWayBroker(anonymous=False, config={"tls": {
        "clientCa": str(authority.cert_path), "clientAuth": client_auth, **tls}})


def test_required_certificates(tmp_path):
    authority = Authority(tmp_path / "fleet")
    good, revoked = authority.issue("/CN=good"), authority.issue("/CN=lost")
    foreign = Authority(tmp_path / "other").issue("/CN=good")
    authority.revoke(revoked)
    bad = {"missing": None, "invalid": foreign, "revoked": revoked}
    with broker_trusting(authority, "require", clientCrl=str(authority.crl_path)) as broker:
        user = broker.add_user("good")
        for version in VERSIONS:
            for way in ("mqtt.tls", "mqtt.wss"):
                broker.enter(way, context=context_for(broker, good, version), user=user).ping()
            for certificate in bad.values():
                with pytest.raises(REFUSALS):
                    broker.enter("mqtt.tls", context=context_for(broker, certificate, version))
        wait_until(lambda: all(refusals(broker, f"client_certificate_{reason}") == len(VERSIONS)
                               for reason in bad), "each refusal with its reason")

        with pytest.raises(Refused):  # without usernameFromCn a certificate is no login
            broker.enter("mqtt.tls", context=context_for(broker, good))
        for way in ("web.addr", "web.tlsAddr"):
            with WebSocket(broker.socket(way)) as refused:
                assert refused.status == 403

        authority.revoke(good)
        broker.wait_event(reason="certificate_reloaded")
        expect_failed_handshake(broker, "client_certificate_revoked", context_for(broker, good))


@pytest.mark.parametrize("listed", ["root", "root and branch"])
def test_revoking_an_authority_revokes_what_it_issued(tmp_path, listed):
    root = Authority(tmp_path / "root")
    branch = Authority(tmp_path / "branch", root)
    device = branch.issue("/CN=device")
    device = replace(device, cert=device.cert + branch.certificate.cert)
    trusted, lists = tmp_path / "trusted.pem", tmp_path / "lists.pem"
    trusted.write_text(root.certificate.cert + branch.certificate.cert * ("branch" in listed))
    lists.write_text(branch.crl_path.read_text())
    with broker_trusting(root, "require", clientCa=str(trusted), clientCrl=str(lists),
                         usernameFromCn=True) as broker:
        broker.enter("mqtt.tls", context=context_for(broker, device)).ping()
        root.revoke(branch.certificate)
        (tmp_path / "next").write_text(branch.crl_path.read_text() + root.crl_path.read_text())
        (tmp_path / "next").replace(lists)
        broker.wait_event(reason="certificate_reloaded")
        expect_failed_handshake(broker, "client_certificate_revoked", context_for(broker, device))


@pytest.mark.parametrize("ending", ["certificate", "list"])
def test_a_ticket_does_not_outlive_what_it_was_given_for(tmp_path, ending):
    def resume(context, session):
        sock = context.wrap_socket(broker.open_plain("mqtt.tls").transport,
                                   server_hostname="localhost", session=session)
        broker.connect(transport=sock).ping()
        assert sock.session_reused == bool(session)
        return context, sock.session

    authority = Authority(tmp_path / "fleet")
    for seconds in (3, 10, 30):  # a busy machine needs the longer
        until = int(time.time()) + seconds
        device = authority.issue("/CN=device", until if ending == "certificate" else None)
        authority.renew_list(until if ending == "list" else None)
        with broker_trusting(authority, "require", clientCrl=str(authority.crl_path),
                             usernameFromCn=True) as broker:
            try:
                renewed = [resume(*resume(context_for(broker, device, version), None))
                           for version in VERSIONS]
            except REFUSALS:
                assert time.time() >= until
                continue
            wait_until(lambda: time.time() > until + 0.1, f"the {ending} to expire")
            for context, session in renewed:
                with pytest.raises(REFUSALS):
                    resume(context, session)
            wait_until(lambda: refusals(broker, "client_certificate_invalid") >= len(VERSIONS),
                       "the refusals")
            return
    pytest.fail("no handshake was in time")


def test_the_common_name_logs_in(tmp_path):
    authority = Authority(tmp_path / "fleet")
    with broker_trusting(authority, "optional", usernameFromCn=True) as broker:
        user = broker.add_user("sensor-1", [rule("$u/#")])
        named = context_for(broker, authority.issue("/O=Fleet/CN=sensor-1"))
        for way in ("mqtt.tls", "mqtt.wss"):
            client = broker.enter(way, context=named, username="somebody-else")
            assert client.publish("sensor-1/t", qos=1) < 0x80
            assert client.publish("somebody-else/t", qos=1) == 0x87

        assert broker.enter("mqtt.tls", user=user).connack.code == 0
        for certificate in (None, *map(authority.issue, ("/O=Fleet", "/CN=sensor-1/CN=b"))):
            with pytest.raises(Refused):
                broker.enter("mqtt.tls", context=context_for(broker, certificate),
                             username="sensor-1")


def test_changed_files_are_picked_up_unless_they_do_not_match():
    def served():
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        found = set()
        for way in TLS_WAYS:
            with broker.socket(way, context) as sock:
                found.add(ssl.DER_cert_to_PEM_cert(sock.getpeercert(binary_form=True)))
        return found

    with EveryWayBroker() as broker:
        old, renewed = broker.cert_path.read_text(), make_certificate()
        earlier = broker.enter("mqtt.tls")

        broker.cert_path.write_text(renewed.cert)
        broker.wait_event(type="system", reason="certificate_unusable")
        broker.wait_log("keeping the old certificate", "adminsrv")
        assert served() == {old}

        broker.key_path.write_text(renewed.key)
        wait_until(lambda: served() == {renewed.cert}, "the new certificate on every port")
        earlier.ping()
