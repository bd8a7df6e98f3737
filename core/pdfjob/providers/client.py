"""What every provider's client shares: one bounded HTTP exchange, and what its failures mean.

Nothing that a provider says is passed on, but for a status code, a host and a job ID: it may quote the document.
"""

import base64
import json
import re
from abc import ABC, abstractmethod
from collections.abc import Mapping
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from fnmatch import fnmatchcase
from typing import Any, Literal, Self

import aiohttp
from yarl import URL

from pdfjob.model import Model
from pdfjob.providers.settings import Renderer
from pdfjob.resources.reasons import Problem, Reason

_MAX_JSON_BYTES = 16 * 2**20  # It may hold the PDF.
_INLINE = "data:application/pdf;base64,"
_MAX_REDIRECTS = 3
#: The most that a job's status can state.
_MAX_WAIT_SECONDS = 30 * 86400
_ID = re.compile(r"\w[-\w.:=]{0,199}", re.ASCII)


class Ticket(Model):
    """What a provider gave for a document: a job to ask after, or at once the PDF's address."""

    version: Literal[1] = 1
    job_id: str | None = None
    url: str | None = None


class ProviderError(Exception):
    """An exchange that brought no progress."""

    def __init__(self, problem: Problem, *, unsure: bool = False, dead: bool = False) -> None:
        self.problem = problem
        self.unsure = unsure
        """The provider may have acted on the request."""
        self.dead = dead
        """The provider's job will never give a PDF."""
        super().__init__(problem.message)


def _parse_date(text: str) -> datetime | None:
    try:
        moment = parsedate_to_datetime(text)
    except (ValueError, OverflowError):
        return None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def retry_after(headers: Mapping[str, str], now: datetime) -> float:
    """Read Retry-After as seconds, or 0 if there is none. A date is read against the reply's own clock."""
    value = headers.get("Retry-After", "").strip()
    if re.fullmatch(r"[0-9]+(\.[0-9]+)?", value):
        return min(float(value), _MAX_WAIT_SECONDS)
    until, since = _parse_date(value), _parse_date(headers.get("Date", "")) or now
    return min(max((until - since).total_seconds(), 0), _MAX_WAIT_SECONDS) if until else 0


async def _read_bounded(reply: aiohttp.ClientResponse, max_bytes: int) -> bytes | None:
    """Read the body, or return None as soon as it is too long."""
    content = bytearray()
    async for piece in reply.content.iter_chunked(2**16):
        content += piece
        if len(content) > max_bytes:
            return None
    return bytes(content)


class Provider(ABC):
    throttling: tuple[int, ...] = (429,)

    def __init__(self, name: str, settings: Renderer, key: str) -> None:
        self.name, self.settings, self._key = name, settings, key
        self.asked_to_wait: float = 0
        """The Retry-After of the last reply, whatever its status."""

    async def __aenter__(self) -> Self:
        if not re.fullmatch("[!-~]+", self._key):
            raise self.unavailable(f"the Secret {self.settings.existing_secret} has no usable `key`")
        seconds = self.settings.timeout_seconds
        self._session = aiohttp.ClientSession(
            timeout=aiohttp.ClientTimeout(total=seconds, connect=seconds / 3),
            cookie_jar=aiohttp.DummyCookieJar(),
            proxy=self.settings.proxy or None,
        )
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._session.close()

    @property
    def is_idempotent(self) -> bool:
        """Whether a submission that is repeated under one token makes one job."""
        return False

    @property
    @abstractmethod
    def authorization(self) -> str: ...

    @abstractmethod
    async def submit(self, html: str, paper: str, token: str) -> Ticket: ...

    @abstractmethod
    async def poll(self, job_id: str) -> str | None:
        """Ask after a job. Returns the PDF's address, or None while the provider works."""

    def address(self, path: str) -> str:
        return self.settings.url.rstrip("/") + path

    def unavailable(self, cause: str, *, unsure: bool = False) -> ProviderError:
        return ProviderError(Problem(Reason.PROVIDER_UNAVAILABLE, name=self.name, cause=cause), unsure=unsure)

    def failed(self, cause: str, *, dead: bool = False) -> ProviderError:
        return ProviderError(Problem(Reason.PROVIDER_FAILED, name=self.name, cause=cause), dead=dead)

    def unexpected(self, what: str) -> ProviderError:
        return self.unavailable(f"its reply has {what}", unsure=True)

    def identifier(self, value: object, field: str) -> str:
        """Check an ID from a reply. It goes into a path and a status, so it must be plain."""
        if type(value) not in (str, int) or not _ID.fullmatch(str(value)):
            raise self.unexpected(f"no usable {field}")
        return str(value)

    async def ask(self, path: str, body: object = None, headers: Mapping[str, str] | None = None) -> dict[str, Any]:
        """Send a GET, or a POST of the body, and return the JSON object that answers it."""
        data = None if body is None else json.dumps(body, sort_keys=True, separators=(",", ":")).encode() + b"\n"
        headers = {"Accept": "application/json", **(headers or {})}
        if data:
            headers["Content-Type"] = "application/json"
        status, _, content = await self._exchange(URL(self.address(path)), _MAX_JSON_BYTES, data, headers)
        if status >= 300:
            raise self._explain_status(status, submitting=data is not None)
        if content is None:
            raise self.unexpected(f"more than {_MAX_JSON_BYTES} bytes")
        try:
            reply = json.loads(content)
        except (ValueError, RecursionError):
            reply = None
        if not isinstance(reply, dict):
            raise self.unexpected("no JSON object")
        return reply

    async def download(self, address: str, max_bytes: int) -> bytes:
        """Fetch the PDF, following redirects only to the allowed origins."""
        if address.startswith(_INLINE):
            try:
                return base64.b64decode(address.removeprefix(_INLINE))
            except ValueError:
                raise self.failed("returned a PDF that is not in Base64", dead=True) from None
        url = URL(self.address("/"))
        for _ in range(_MAX_REDIRECTS + 1):
            url = self._resolve_download_url(url, address)
            status, address, content = await self._exchange(url, max_bytes)
            if status == 200 and content is None:
                raise self.failed(f"returned more than limits.maxBytes, {max_bytes} bytes")
            if status == 200 and content is not None:
                return content
            if status in (400, 404, 410) or (status in (401, 403) and not self._is_own(url)):
                raise self.failed(f"no longer has the PDF ({status})", dead=True)
            if not address or status not in (301, 302, 303, 307, 308):
                raise self._explain_status(status, submitting=False)
        raise self.unavailable("its download redirects too often")

    def _is_own(self, url: URL) -> bool:
        own = URL(self.settings.url)
        return (url.scheme, url.raw_host, url.port) == (own.scheme, own.raw_host, own.port)

    def download_origins(self) -> tuple[str, ...]:
        return self.settings.download_origins

    def _resolve_download_url(self, base: URL, address: str) -> URL:
        """Resolve an address from a reply, and refuse any but an allowed origin.

        A reply must not be able to point a worker at whatever it can reach.
        """
        try:
            url = base.join(URL(address, encoded=address.isascii()))  # as it is, since it may be signed
            origin = f"{url.scheme}://{(url.raw_host or '').lower()}"
            if not url.is_default_port():
                origin += f":{url.port}"
        except ValueError:
            origin = ""
        if not re.fullmatch(r"https?://[-.a-z0-9]{1,253}(:\d+)?", origin) or url.raw_user or url.raw_password:
            raise self.unexpected("no usable address for the PDF")
        if not self._is_own(url) and not any(fnmatchcase(origin, each) for each in self.download_origins()):
            raise self.unavailable(f"it keeps the PDF at {origin}, which is not among its downloadOrigins")
        return url

    def _explain_status(self, status: int, *, submitting: bool) -> ProviderError:
        """Give the error that an HTTP status stands for."""
        if status in self.throttling:
            return ProviderError(Problem(Reason.PROVIDER_THROTTLED, name=self.name, status=status))
        if status in (401, 402, 403):
            return self.unavailable(f"it answered {status}; check the key and the account")
        if submitting and status in (400, 413, 415, 422):
            return ProviderError(Problem(Reason.PROVIDER_REFUSED, name=self.name, status=status))
        if not submitting and status in (404, 410):
            return self.failed(f"does not know the job ({status})")
        # A gateway's error says nothing of what happened behind it.
        return self.unavailable(f"it answered {status}", unsure=status > 500 and status != 503)

    async def _exchange(
        self, url: URL, max_bytes: int, data: bytes | None = None, headers: Mapping[str, str] | None = None
    ) -> tuple[int, str, bytes | None]:
        """Send one request. Returns the status, the Location and the body, which is None if it is too long."""
        headers = dict(headers or {})
        if self._is_own(url):  # Only the provider gets the key.
            headers["Authorization"] = self.authorization
        method = "GET" if data is None else "POST"
        self.asked_to_wait = 0
        try:
            async with self._session.request(method, url, data=data, headers=headers, allow_redirects=False) as reply:
                self.asked_to_wait = retry_after(reply.headers, datetime.now(UTC))
                content = await _read_bounded(reply, max_bytes) if reply.status < 300 else b""
                return reply.status, reply.headers.get("Location", ""), content
        except aiohttp.ClientSSLError:
            raise self.unavailable("its certificate or TLS is not trusted") from None
        except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError, aiohttp.ClientHttpProxyError):
            raise self.unavailable("it cannot be reached") from None
        except TimeoutError:
            raise self.unavailable(f"it did not answer within {self.settings.timeout_seconds} s", unsure=True) from None
        except (aiohttp.ClientError, OSError, ValueError):
            raise self.unavailable("its answer broke off", unsure=True) from None
