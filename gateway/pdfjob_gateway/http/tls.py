"""The certificate from a mounted Secret. A renewed one is taken up without a restart."""

import asyncio
import ssl
from pathlib import Path

from pdfjob.telemetry.logs import log

_CHECK_SECONDS = 2


class Certificate:
    def __init__(self, folder: Path) -> None:
        self._files = folder / "tls.crt", folder / "tls.key"
        self._seen = self._read()
        self._current = self._load()
        #: For the listening socket. Each handshake moves on to the current certificate.
        self.context = self._load()
        self.context.sni_callback = lambda connection, _name, _context: setattr(connection, "context", self._current)

    def _read(self) -> list[bytes]:
        return [file.read_bytes() for file in self._files]

    def _load(self) -> ssl.SSLContext:
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        context.load_cert_chain(*self._files)
        return context

    async def renew(self) -> None:
        """Take up the files whenever they change, until cancelled."""
        while True:
            await asyncio.sleep(_CHECK_SECONDS)
            try:
                if (now := self._read()) != self._seen:
                    self._seen = now
                    self._current = self._load()
                    log.info("certificate renewed")
            except OSError as error:
                log.warning("keeping the old certificate", error=type(error).__name__)
