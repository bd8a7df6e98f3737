"""One SMTP conversation, cut in two at the point of no return: up to RCPT nothing is sent; after DATA it may be.

A server's own words may quote the recipient, so only its codes and its queue ID are kept.
"""

import asyncio
import contextlib
import re
import ssl
from collections.abc import AsyncIterator
from functools import cache

import aiosmtplib

from pdfjob.clock import Clock
from pdfjob.record.ledger import SendResult
from pdfjob.resources.reasons import Problem, Reason
from pdfjob_workers.delivery.message import Message
from pdfjob_workers.settings import MailSettings

_ENHANCED_CODE = re.compile(r"[245]\.\d{1,3}\.\d{1,3}\b")
_QUEUE_ID = re.compile(r"(?:queued as |id=|^Ok )<?([-\w]{6,80})(?=[>\s]|$)", re.IGNORECASE | re.ASCII)
#: "Authentication required" is about our settings, not about this message.
_NOT_LOGGED_IN = 530
#: The server is shutting down, or has too many clients.
_CLOSING = 421
_START_INPUT, _TAKEN = 354, 250
_LEADING_DOT = re.compile(rb"^\.", re.MULTILINE)
#: The next piece of a message is written once less than this waits for the network.
_BUFFER_BYTES = 2**20
_BUFFER_POLL_SECONDS = 0.005


class MailOutage(Problem):
    """The server would take no email now, whoever it is for."""

    def __init__(self, cause: str) -> None:
        super().__init__(Reason.MAIL_UNAVAILABLE, cause=cause)
        self.cause = cause


def summarize_reply(code: int, text: str, recipient: str = "") -> str:
    """Reduce a server's reply to its codes and its queue ID."""
    parts = [str(code)]
    enhanced = _ENHANCED_CODE.match(text)
    if enhanced:
        parts.append(enhanced[0])
    queued = _QUEUE_ID.search(text)
    # What looks like a queue ID may be a part of the recipient's address.
    if queued and code < 300 and queued[1].lower() not in recipient.lower():
        parts.append(f"queued as {queued[1]}")
    return " ".join(parts)


@cache
def _make_tls_context(ca: str | None) -> ssl.SSLContext:
    return ssl.create_default_context(cadata=ca)


def _describe_outage(error: Exception) -> MailOutage:
    """Turn a failure before DATA into `MailUnavailable`, in words that quote nothing of the server's."""
    cause = f"the mail server could not be reached ({type(error).__name__})"
    if isinstance(error, aiosmtplib.SMTPResponseException):
        cause = f"the mail server answered {summarize_reply(error.code, error.message)}"
    elif isinstance(error, ssl.SSLError) or isinstance(error.__cause__, ssl.SSLError):
        cause = "the mail server's TLS certificate or handshake was refused"
    elif type(error) is aiosmtplib.SMTPException:
        cause = "the mail server lacks STARTTLS or a login method that the settings need"
    return MailOutage(cause)


def _abort(client: aiosmtplib.SMTP) -> None:
    """Drop the connection. To close it would wait for a server that has stopped reading."""
    if isinstance(client.transport, asyncio.WriteTransport):
        client.transport.abort()
    client.close()


class MailTransaction:
    """A conversation in which the server has accepted the sender and the recipient."""

    def __init__(self, client: aiosmtplib.SMTP, message: Message, clock: Clock) -> None:
        self._client, self._message, self._clock = client, message, clock

    async def send(self, pdf: bytes) -> SendResult:
        """Send the message with that PDF, and say how it ended. A result without a reply means that none came."""
        try:
            answer = await self._client.execute_command(b"DATA")
            if answer.code != _START_INPUT:
                return self._judge_refusal(answer)
            for piece in self._message.encode(pdf):
                await self._write(_LEADING_DOT.sub(b"..", piece))
        except (aiosmtplib.SMTPException, OSError):
            _abort(self._client)
            # A server takes a message only at the line that ends it, and that was not written.
            return SendResult(result="Deferred", at=self._clock.now())
        try:
            answer = await self._client.execute_command(b".")
        except (aiosmtplib.SMTPException, OSError):
            return SendResult(result="Uncertain", at=self._clock.now())
        if answer.code == _TAKEN:
            reply = summarize_reply(answer.code, answer.message, self._message.recipient)
            return SendResult(result="Sent", reply=reply, at=self._clock.now())
        if 400 <= answer.code < 600:
            return self._judge_refusal(answer)
        return SendResult(result="Uncertain", at=self._clock.now())

    def _judge_refusal(self, answer: aiosmtplib.SMTPResponse) -> SendResult:
        reply = summarize_reply(answer.code, answer.message)
        return SendResult(result="Refused" if answer.code >= 500 else "Deferred", reply=reply, at=self._clock.now())

    async def _write(self, piece: bytes) -> None:
        """Write a piece of the message, and wait for the network to take most of it.

        The library's own `data` rewrites the whole message several times, on the event loop.
        """
        transport = self._client.transport
        if not isinstance(transport, asyncio.WriteTransport) or transport.is_closing():
            raise ConnectionResetError
        transport.write(piece)
        await asyncio.sleep(0)  # Also on a fast network, the Lease is renewed between pieces.
        async with asyncio.timeout(self._client.timeout):
            # The transport tells only the library when it has room.
            while not transport.is_closing() and transport.get_write_buffer_size() > _BUFFER_BYTES:  # noqa: ASYNC110
                await asyncio.sleep(_BUFFER_POLL_SECONDS)


def _list_mail_options(client: aiosmtplib.SMTP, message: Message, size: int) -> list[str]:
    """List the options of MAIL FROM. Raises `MailRefused` if the server has said that it cannot take this email."""
    options = []
    if message.needs_utf8:
        if not client.supports_extension("smtputf8"):
            raise Problem(Reason.MAIL_REFUSED, cause="the address is not ASCII, and the mail server lacks SMTPUTF8")
        options.append("SMTPUTF8")
    if client.supports_extension("size"):
        limit = client.esmtp_extensions["size"].strip()
        if limit.isdecimal() and 0 < int(limit) < size:  # No number, or 0, means that the server states no limit.
            raise Problem(Reason.MAIL_REFUSED, cause=f"it has {size} bytes, and the mail server's SIZE is {int(limit)}")
        options.append(f"SIZE={size}")
    return options


async def _begin_transaction(client: aiosmtplib.SMTP, message: Message, pdf_size: int) -> None:
    """Send MAIL FROM and RCPT TO. Raises a plain `Problem` for an answer that concerns this email alone."""
    await client.ehlo()
    options = _list_mail_options(client, message, message.measure(pdf_size))
    encoding = "utf-8" if message.needs_utf8 else "ascii"
    try:
        await client.mail(message.sender, options=options, encoding=encoding)
        await client.rcpt(message.recipient, encoding=encoding)
    except (aiosmtplib.SMTPSenderRefused, aiosmtplib.SMTPRecipientRefused) as error:
        whom = "sender" if isinstance(error, aiosmtplib.SMTPSenderRefused) else "recipient"
        if error.code in (_NOT_LOGGED_IN, _CLOSING) or (error.code < 500 and whom == "sender"):
            raise
        cause = f"the mail server answered {summarize_reply(error.code, error.message)} to the {whom}"
        raise Problem(Reason.MAIL_UNAVAILABLE if error.code < 500 else Reason.MAIL_REFUSED, cause=cause) from None


@contextlib.asynccontextmanager
async def open_transaction(
    mail: MailSettings, message: Message, pdf_size: int, clock: Clock
) -> AsyncIterator[MailTransaction]:
    """Connect, log in, and have the server accept the sender, the recipient and the size. Nothing is sent yet."""
    client = aiosmtplib.SMTP(
        hostname=mail.host,
        port=mail.port,
        username=mail.username,
        password=mail.password.get_secret_value() if mail.password else None,
        local_hostname=message.sender.rpartition("@")[2],
        use_tls=mail.security == "TLS",
        start_tls=mail.security == "StartTLS",
        timeout=mail.timeout_seconds,
    )
    try:
        try:
            await client.connect(tls_context=None if mail.security == "None" else _make_tls_context(mail.ca))
            await _begin_transaction(client, message, pdf_size)
        except (aiosmtplib.SMTPException, OSError) as error:
            raise _describe_outage(error) from None
        yield MailTransaction(client, message, clock)
        with contextlib.suppress(aiosmtplib.SMTPException, OSError):  # The result is recorded, so this is a courtesy.
            await client.quit(timeout=1)
    finally:
        _abort(client)
