"""One SMTP conversation, cut in two at the point of no return: up to RCPT nothing is sent; from DATA on it may be.

A server's own words may quote the recipient, so only its codes and its queue ID are kept.
"""

import contextlib
import re
import ssl
from collections.abc import AsyncIterator
from datetime import UTC, datetime
from email.message import EmailMessage
from email.policy import SMTP
from functools import cache
from typing import Literal

import aiosmtplib

from pdfjob.record.ledger import SendResult
from pdfjob.resources.reasons import Problem, Reason
from pdfjob_workers.settings import Mail

_ENHANCED_CODE = re.compile(r"[245]\.\d{1,3}\.\d{1,3}\b")
_QUEUE_ID = re.compile(r"(?:queued as |id=|^Ok )<?([-\w]{6,80})(?=[>\s]|$)", re.IGNORECASE | re.ASCII)
#: "Authentication required" is about our settings, not about this message.
_NOT_LOGGED_IN = 530


def summary(code: int, text: str, recipient: str = "") -> str:
    enhanced, queued = _ENHANCED_CODE.match(text), _QUEUE_ID.search(text)
    queue_id = queued[1] if queued and code < 300 and queued[1].lower() not in recipient.lower() else None
    return " ".join(filter(None, (str(code), enhanced and enhanced[0], queue_id and f"queued as {queue_id}")))


@cache
def _tls(ca: str | None) -> ssl.SSLContext:
    return ssl.create_default_context(cadata=ca)


def _outage(error: Exception) -> Problem:
    cause = f"the mail server could not be reached ({type(error).__name__})"
    if isinstance(error, aiosmtplib.SMTPResponseException):
        cause = f"the mail server answered {summary(error.code, error.message)}"
    elif isinstance(error, ssl.SSLError) or isinstance(error.__cause__, ssl.SSLError):
        cause = "the mail server's TLS certificate or handshake was refused"
    elif type(error) is aiosmtplib.SMTPException:
        cause = "the mail server lacks STARTTLS or a login method that the settings need"
    return Problem(Reason.MAIL_UNAVAILABLE, cause=cause)


class Envelope:
    """A conversation in which the server has accepted the sender and the recipient."""

    def __init__(self, client: aiosmtplib.SMTP, data: bytes, recipient: str) -> None:
        self._client, self._data, self._recipient = client, data, recipient

    async def send(self) -> SendResult:
        result: Literal["Sent", "Deferred", "Refused", "Uncertain"]
        try:
            answer = await self._client.data(self._data)
            result, reply = "Sent", summary(answer.code, answer.message, self._recipient)
        except (aiosmtplib.SMTPException, OSError) as error:
            result, reply = "Uncertain", None
            if isinstance(error, aiosmtplib.SMTPDataError) and 400 <= error.code < 600:
                result, reply = "Deferred" if error.code < 500 else "Refused", summary(error.code, error.message)
        return SendResult(result=result, reply=reply, at=datetime.now(UTC))


async def _address(client: aiosmtplib.SMTP, message: EmailMessage) -> Envelope:
    sender, recipient = (message[name].addresses[0].addr_spec for name in ("From", "To"))
    wide = not (sender + recipient).isascii()
    await client.ehlo()
    if wide and not client.supports_extension("smtputf8"):
        raise Problem(Reason.MAIL_REFUSED, cause="the address is not ASCII, and the mail server lacks SMTPUTF8")
    data, encoding = message.as_bytes(policy=SMTP.clone(utf8=wide)), "utf-8" if wide else "ascii"
    try:
        await client.mail(sender, options=["SMTPUTF8"] if wide else [], encoding=encoding)
        await client.rcpt(recipient, encoding=encoding)
    except (aiosmtplib.SMTPSenderRefused, aiosmtplib.SMTPRecipientRefused) as error:
        if error.code < 500 or error.code == _NOT_LOGGED_IN:
            raise
        whom = "sender" if isinstance(error, aiosmtplib.SMTPSenderRefused) else "recipient"
        cause = f"the mail server answered {summary(error.code, error.message)} to the {whom}"
        raise Problem(Reason.MAIL_REFUSED, cause=cause) from None
    return Envelope(client, data, recipient)


@contextlib.asynccontextmanager
async def addressed(mail: Mail, message: EmailMessage) -> AsyncIterator[Envelope]:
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
            await client.connect(tls_context=None if mail.security == "None" else _tls(mail.ca))
            envelope = await _address(client, message)
        except (aiosmtplib.SMTPException, OSError) as error:
            raise _outage(error) from None
        yield envelope
        with contextlib.suppress(aiosmtplib.SMTPException, OSError):
            await client.quit(timeout=1)
    finally:
        client.close()
