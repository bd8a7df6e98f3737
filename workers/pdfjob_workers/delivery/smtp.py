"""One SMTP conversation, cut in two at the point of no return: up to RCPT nothing is sent; from DATA on it may be.

A server's own words may quote the recipient, so only its codes and its queue ID are kept.
"""

import contextlib
import re
import ssl
from collections.abc import AsyncIterator
from email.message import EmailMessage
from email.policy import SMTP
from functools import cache
from typing import Literal

import aiosmtplib

from pdfjob.clock import Clock
from pdfjob.record.ledger import SendResult
from pdfjob.resources.reasons import Problem, Reason
from pdfjob_workers.settings import MailSettings

_ENHANCED_CODE = re.compile(r"[245]\.\d{1,3}\.\d{1,3}\b")
_QUEUE_ID = re.compile(r"(?:queued as |id=|^Ok )<?([-\w]{6,80})(?=[>\s]|$)", re.IGNORECASE | re.ASCII)
#: "Authentication required" is about our settings, not about this message.
_NOT_LOGGED_IN = 530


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


def _describe_outage(error: Exception) -> Problem:
    """Turn a failure before DATA into `MailUnavailable`, in words that quote nothing of the server's."""
    cause = f"the mail server could not be reached ({type(error).__name__})"
    if isinstance(error, aiosmtplib.SMTPResponseException):
        cause = f"the mail server answered {summarize_reply(error.code, error.message)}"
    elif isinstance(error, ssl.SSLError) or isinstance(error.__cause__, ssl.SSLError):
        cause = "the mail server's TLS certificate or handshake was refused"
    elif type(error) is aiosmtplib.SMTPException:
        cause = "the mail server lacks STARTTLS or a login method that the settings need"
    return Problem(Reason.MAIL_UNAVAILABLE, cause=cause)


class MailTransaction:
    """A conversation in which the server has accepted the sender and the recipient."""

    def __init__(self, client: aiosmtplib.SMTP, data: bytes, recipient: str, clock: Clock) -> None:
        self._client, self._data, self._recipient, self._clock = client, data, recipient, clock

    async def send(self) -> SendResult:
        """Send DATA, and say how it ended. Anything but a clear answer is `Uncertain`."""
        result: Literal["Sent", "Deferred", "Refused", "Uncertain"]
        try:
            answer = await self._client.data(self._data)
            result, reply = "Sent", summarize_reply(answer.code, answer.message, self._recipient)
        except (aiosmtplib.SMTPException, OSError) as error:
            result, reply = "Uncertain", None
            if isinstance(error, aiosmtplib.SMTPDataError) and 400 <= error.code < 600:
                result = "Deferred" if error.code < 500 else "Refused"
                reply = summarize_reply(error.code, error.message)
        return SendResult(result=result, reply=reply, at=self._clock.now())


async def _begin_transaction(client: aiosmtplib.SMTP, message: EmailMessage, clock: Clock) -> MailTransaction:
    """Send MAIL FROM and RCPT TO. Raises `MailRefused` if the server refuses either for good."""
    sender, recipient = (message[name].addresses[0].addr_spec for name in ("From", "To"))
    needs_utf8 = not (sender + recipient).isascii()
    await client.ehlo()
    if needs_utf8 and not client.supports_extension("smtputf8"):
        raise Problem(Reason.MAIL_REFUSED, cause="the address is not ASCII, and the mail server lacks SMTPUTF8")
    data = message.as_bytes(policy=SMTP.clone(utf8=needs_utf8))
    encoding = "utf-8" if needs_utf8 else "ascii"
    try:
        await client.mail(sender, options=["SMTPUTF8"] if needs_utf8 else [], encoding=encoding)
        await client.rcpt(recipient, encoding=encoding)
    except (aiosmtplib.SMTPSenderRefused, aiosmtplib.SMTPRecipientRefused) as error:
        if error.code < 500 or error.code == _NOT_LOGGED_IN:
            raise
        whom = "sender" if isinstance(error, aiosmtplib.SMTPSenderRefused) else "recipient"
        cause = f"the mail server answered {summarize_reply(error.code, error.message)} to the {whom}"
        raise Problem(Reason.MAIL_REFUSED, cause=cause) from None
    return MailTransaction(client, data, recipient, clock)


@contextlib.asynccontextmanager
async def open_transaction(mail: MailSettings, message: EmailMessage, clock: Clock) -> AsyncIterator[MailTransaction]:
    """Connect, log in, and have the server accept the sender and the recipient. Nothing is sent until `send`."""
    client = aiosmtplib.SMTP(
        hostname=mail.host,
        port=mail.port,
        username=mail.username,
        password=mail.password.get_secret_value() if mail.password else None,
        local_hostname=message["From"].addresses[0].domain,
        use_tls=mail.security == "TLS",
        start_tls=mail.security == "StartTLS",
        timeout=mail.timeout_seconds,
    )
    try:
        try:
            await client.connect(tls_context=None if mail.security == "None" else _make_tls_context(mail.ca))
            transaction = await _begin_transaction(client, message, clock)
        except (aiosmtplib.SMTPException, OSError) as error:
            raise _describe_outage(error) from None
        yield transaction
        with contextlib.suppress(aiosmtplib.SMTPException, OSError):  # The result is recorded, so this is a courtesy.
            await client.quit(timeout=1)
    finally:
        client.close()
