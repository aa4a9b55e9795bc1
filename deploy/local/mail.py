"""Stands in for the compose file's mail catcher."""

import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any

from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult


class _Catcher:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    async def handle_DATA(self, _server: Any, _session: Any, envelope: Any) -> str:
        (self.folder / f"{datetime.now():%Y%m%d-%H%M%S-%f}.eml").write_bytes(envelope.content)
        return "250 OK"


@contextmanager
def mail_catcher(folder: Path, port: int, certificate: Path, login: str) -> Iterator[None]:
    """Saves each mail in `folder`. It demands STARTTLS, and the `login`, which is name:password."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, certificate.with_suffix(".key"))

    def authenticate(_server: Any, _session: Any, _envelope: Any, _mechanism: str, given: Any) -> AuthResult:
        return AuthResult(success=b":".join(given) == login.encode(), handled=False)

    controller = Controller(
        _Catcher(folder),
        hostname="127.0.0.1",
        port=port,
        server_hostname="localhost",
        ready_timeout=30,
        tls_context=context,
        require_starttls=True,
        authenticator=authenticate,
        auth_required=True,
    )
    controller.start()
    try:
        yield
    finally:
        controller.stop()
