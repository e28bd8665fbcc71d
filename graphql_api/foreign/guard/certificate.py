"""The guard's certificate, which may be renewed on disk at any time."""

import logging
import ssl
from pathlib import Path

from graphql_api.base.errors import BadInput

log = logging.getLogger(__name__)


class Certificate:
    """Each handshake looks at the files. While they are no good pair, the last good one serves."""

    def __init__(self, certificate: Path, key: Path) -> None:
        self._files = (certificate, key)
        self._seen = self._stamps()
        self._current = self._load()
        self.context = self._current
        self.context.sni_callback = self._on_handshake

    def _on_handshake(
        self, connection: ssl.SSLSocket | ssl.SSLObject, _name: str | None, _context: object
    ) -> None:
        if (stamps := self._stamps()) != self._seen:
            self._seen = stamps
            try:
                self._current = self._load()
                log.info("the guard has a new certificate")
            except BadInput as error:
                log.warning("the guard keeps its old certificate: %s", error)
        connection.context = self._current

    def _stamps(self) -> list[tuple[int, int, int]]:
        try:
            return [(s.st_ino, s.st_mtime_ns, s.st_size) for s in map(Path.stat, self._files)]
        except OSError:
            return []

    def _load(self) -> ssl.SSLContext:
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        try:
            # Without a password, OpenSSL would ask the terminal for that of a locked key.
            context.load_cert_chain(*self._files, password="")
        except OSError as error:
            is_malformed = isinstance(error, ssl.SSLError)
            cause = "they are not a certificate and its key, in PEM" if is_malformed else None
            raise BadInput(
                " and ".join(map(str, self._files)), f"cannot be used: {cause or error.strerror}"
            ) from None
        return context
