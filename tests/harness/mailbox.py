"""A real SMTP server that keeps what it is sent."""

import email
import email.policy
import queue
import ssl

from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult

from .certificate import shared_certificate
from .wait import TIMEOUT

LOGIN = {"username": "mailer", "password": "pässword: 1"}


class Mailbox:
    """Insists on a login, and on TLS unless security is "none"."""

    def __init__(self, port, directory, security):
        self.mails = queue.Queue()
        self.login = dict(LOGIN)
        self.refused = []
        self.settings = {"host": "127.0.0.1", "port": port, "security": security,
                         "ca": shared_certificate().cert, "from": "broker@example.com", **LOGIN}
        tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        tls.load_cert_chain(*shared_certificate().write(directory))
        options = {"none": {}, "tls": {"ssl_context": tls},
                   "starttls": {"tls_context": tls, "require_starttls": True}}[security]
        self.server = Controller(self, "127.0.0.1", port, ready_timeout=TIMEOUT, **options,
                                 server_hostname="localhost", authenticator=self.authenticate,
                                 auth_required=True, auth_require_tls=security == "starttls")

    def authenticate(self, server, session, envelope, mechanism, given):
        right = [given.login.decode(), given.password.decode()] == list(self.login.values())
        return AuthResult(success=right, handled=False)

    async def auth_GSSAPI(self, server, arguments):
        """Offered, as by Exchange, but nobody here has a ticket."""
        return AuthResult(success=False, handled=False)

    async def handle_RCPT(self, server, session, envelope, address, options):
        if address in self.refused:
            return "550 No such mailbox"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        mail = email.message_from_bytes(envelope.content, policy=email.policy.default)
        assert [address.addr_spec for address in mail["To"].addresses
                if address.addr_spec not in self.refused] == envelope.rcpt_tos
        assert mail["Date"].datetime and mail["Message-ID"]
        self.mails.put(mail)
        return "250 OK"

    def expect(self, subject, text=""):
        mail = self.mails.get(timeout=TIMEOUT)
        assert mail["Subject"].endswith(subject) and text in mail.get_body().get_content()
