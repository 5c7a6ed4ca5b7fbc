"""What a client certificate can still do once its user is gone, or it is revoked."""

import ssl

import jwt
import pytest
from logins import why_refused

from harness import ALLOW_ALL, Will, open_socket, unique, wait_until
from harness.authority import Authority

SECRET = "a secret of thirty-two bytes, or a few more"
SHUT_OUT = {
    "user_deleted": lambda api, name: api.delete(f"users/{name}"),
    "user_disabled": lambda api, name: api.patch(f"users/{name}", {"enabled": False}),
    "banned": lambda api, name: api.post("bans", {"kind": "username", "value": name}),
}


@pytest.fixture
def authority(tmp_path):
    return Authority(tmp_path / "fleet")


@pytest.fixture
def broker(make_broker, authority):
    return make_broker(settings={"sharedAcl": ALLOW_ALL}, config={"tls": {
        "clientCa": str(authority.cert_path), "clientCrl": str(authority.crl_path),
        "clientAuth": "require", "usernameFromCn": True}})


class Device:
    """Resumes its last TLS session whenever it can."""

    def __init__(self, broker, authority, version=ssl.TLSVersion.TLSv1_3, options=0):
        self.broker, self.name, self.session = broker, unique("device"), None
        self.certificate = authority.issue(f"/CN={self.name}")
        self.context = broker.tls_context()
        self.context.maximum_version = version
        self.context.options |= options
        self.context.load_cert_chain(*self.certificate.write(broker.dir, "client"))

    def socket(self):
        return self.context.wrap_socket(open_socket(self.broker.tls_port),
                                        server_hostname="localhost", session=self.session)

    def connect(self, **options):
        client = self.broker.connect(transport=self.socket(), **options)
        assert client.transport.session_reused == bool(self.session)
        self.session = client.transport.session
        return client

    def leave_will(self, delay=3600):
        """Returns the client id under which it waits."""
        client = self.connect(persistent=True,
                              will=Will("gone", self.name, properties={"will_delay": delay}))
        client.disconnect(0x04)
        return client.client_id


@pytest.mark.parametrize("source", ["builtin", "jwt"])
@pytest.mark.parametrize("reason", SHUT_OUT)
def test_shutting_a_user_out_ends_its_certificate_too(broker, authority, reason, source):
    if source == "jwt":
        broker.api.put("settings/auth",
                       {"backend": "jwt", "jwt": {"algorithm": "HS256", "secret": SECRET}})
    device, never_a_user = Device(broker, authority), Device(broker, authority)
    broker.add_user(device.name)
    connected, resumed, waiting = device.connect(), device.connect(), device.leave_will()
    bystander = never_a_user.connect()

    SHUT_OUT[reason](broker.api, device.name)
    assert why_refused(broker, transport=device.socket())[1] == reason
    for client in (connected, resumed):
        client.expect_closed()
    broker.wait_event(type="dropped", clientId=waiting, reason=reason, detail="gone")
    bystander.ping()

    broker.restart("brokerd", kill=True)
    device.session = never_a_user.session = None
    assert why_refused(broker, transport=device.socket())[1] == reason
    never_a_user.connect().ping()


def test_deleting_a_user_ends_what_its_certificate_left_before_it(broker, authority):
    device = Device(broker, authority)
    waiting = device.leave_will()
    assert device.connect().publish("$delayed/3600/later", "x", 1) == 0
    broker.add_user(device.name)
    broker.api.delete(f"users/{device.name}")
    for detail in ("gone", "later: a delayed message"):
        broker.wait_event(type="dropped", reason="user_deleted", detail=detail)
    assert broker.api.request("GET", f"clients/{waiting}").status == 404

    broker.add_user(device.name)
    device.connect().ping()


def test_a_disabled_user_that_is_created_ends_its_certificate(broker, authority):
    broker.api.put("settings/auth",
                   {"backend": "jwt", "jwt": {"algorithm": "HS256", "secret": SECRET}})
    device, bearer = Device(broker, authority), broker.connect(password=jwt.encode({}, SECRET))
    client = device.connect()
    broker.add_user(device.name, enabled=False)
    client.expect_closed()
    bearer.ping()


def test_revoking_ends_connections_however_they_began_and_waiting_wills(broker, authority):
    devices = [Device(broker, authority), Device(broker, authority, ssl.TLSVersion.TLSv1_2),
               Device(broker, authority, ssl.TLSVersion.TLSv1_2, ssl.OP_NO_TICKET)]
    broker.add_user(devices[0].name)
    clients = [device.connect() for device in devices for _ in range(3)]
    waiting = [device.leave_will() for device in devices]
    bystander = Device(broker, authority).connect()

    for device in devices:
        authority.revoke(device.certificate)
    for client in clients:
        client.expect_closed()
        broker.wait_event(type="disconnected", clientId=client.client_id,
                          reason="client_certificate_revoked")
    for client_id in waiting:
        broker.wait_event(type="dropped", clientId=client_id, reason="client_certificate_revoked")
    for device in devices:
        with pytest.raises((ssl.SSLError, ConnectionError)):
            broker.connect(transport=device.socket())
    bystander.ping()


def test_what_was_left_is_judged_by_a_list_that_changed_during_a_stop(broker, authority):
    lost, kept = Device(broker, authority), Device(broker, authority)
    watcher = broker.connect(user=(user := broker.add_user()), persistent=True)
    watcher.subscribe("later", 1)
    watcher.disconnect()
    waiting = lost.leave_will(delay=4)
    for device in (lost, kept):
        assert device.connect().publish("$delayed/4/later", device.name, 1) == 0
    broker.stop("brokerd")
    authority.revoke(lost.certificate)
    broker.start("brokerd")

    watcher = broker.connect(watcher.client_id, user=user, persistent=True)
    assert watcher.message().payload.decode() == kept.name
    wait_until(lambda: broker.events(clientId=waiting, reason="client_certificate_revoked"),
               "the will to be dropped")
