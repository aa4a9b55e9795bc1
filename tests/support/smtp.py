"""A real SMTP server on loopback, with optional TLS and login, whose faults a test can script."""

import asyncio
import email
import email.policy
import ssl
import tempfile
import warnings
from contextlib import contextmanager
from dataclasses import dataclass, field
from email.message import EmailMessage
from pathlib import Path

import trustme
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult

from tests.support.needs import free_port


@dataclass
class Received:
    sender: str
    recipients: list[str]
    message: EmailMessage


@dataclass
class MailServer:
    """`settings` is the `smtp:` section that reaches this server.

    Faults: `refuse` maps an address to its reply, such as "550 No such user". `replies` are given, one each,
    in place of accepting the next messages, such as "451 Try later". `hooks` maps "rcpt", "data" (the message has
    arrived) or "accepted" (it is kept, but the client has not been told) to a function that runs once, at that
    moment. If it returns True, the server hangs up.
    """

    settings: dict
    received: list[Received] = field(default_factory=list)
    logins: list[str] = field(default_factory=list)
    tokens: list[str] = field(default_factory=list)  # those that it takes
    refuse: dict[str, str] = field(default_factory=dict)
    replies: list[str] = field(default_factory=list)
    hooks: dict = field(default_factory=dict)

    @property
    def port(self):
        return self.settings["port"]

    @property
    def recipients(self):
        """One entry for each delivery, sorted."""
        return sorted(address for mail in self.received for address in mail.recipients)

    async def auth_XOAUTH2(self, server, arguments):
        """As Google's does, it gives the reason for a refusal as a second challenge."""
        user, bearer, *rest = (await server.challenge_auth("")).decode().split("\x01")
        self.logins.append(user.removeprefix("user="))
        if rest == ["", ""] and bearer in [f"auth=Bearer {token}" for token in self.tokens]:
            return AuthResult(success=True)
        if await server.challenge_auth('{"status": "401"}'):
            self.logins.append("a second try")
        return AuthResult(success=False, handled=False)

    async def handle_RCPT(self, server, session, envelope, address, options):
        await self._hung_up("rcpt", server)
        if address in self.refuse:
            return self.refuse[address]
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        if await self._hung_up("data", server):
            return "421 Closing"
        if self.replies:
            return self.replies.pop(0)
        message = email.message_from_bytes(envelope.content, policy=email.policy.default)
        self.received.append(Received(envelope.mail_from, list(envelope.rcpt_tos), message))
        await self._hung_up("accepted", server)
        return "250 OK"

    async def _hung_up(self, moment, server):
        hook = self.hooks.pop(moment, None)
        if hook is None or await asyncio.to_thread(hook) is not True:
            return False
        if server.transport:
            server.transport.abort()
        return True


@contextmanager
def smtp_server(*, security="none", login=None, port=None, without=(), refusal=None):
    """`security` is none, starttls or tls; `login` is a (username, password) that the server then demands.

    It offers no mechanism that is in `without`, and answers a wrong password with `refusal`.
    """
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Requiring AUTH while not requiring TLS")
        warnings.filterwarnings("ignore", "Session.login_data is deprecated")
        server = MailServer({"host": "127.0.0.1", "port": port or free_port(), "security": security})
        options = {}
        if security != "none":
            context = certified(Path(folder) / "ca.pem")
            server.settings["ca_file"] = str(Path(folder) / "ca.pem")
            options = {"ssl_context": context} if security == "tls" else {"tls_context": context}
        if login:
            server.settings |= {"username": login[0], "password": login[1]}

            def authenticate(_server, _session, _envelope, _mechanism, given):
                server.logins.append(given.login.decode())
                is_right = (given.login.decode(), given.password.decode()) == login
                return AuthResult(success=is_right, handled=False, message=None if is_right else refusal)

            options |= {"authenticator": authenticate, "auth_required": True, "auth_require_tls": False}
        controller = Controller(
            server,
            hostname="127.0.0.1",
            port=server.port,
            server_hostname="localhost",
            ready_timeout=30,
            require_starttls=security == "starttls",
            auth_exclude_mechanism=without,
            **options,
        )
        controller.start()
        try:
            yield server
        finally:
            controller.stop()


def certified(ca_file):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(ca_file)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1", "localhost").configure_cert(context)
    return context
