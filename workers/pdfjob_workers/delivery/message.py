"""The email that carries a PDF. Its wording is the chart's or the template's; a job adds only its opaque IDs."""

import re
from datetime import datetime
from email.headerregistry import Address
from email.message import EmailMessage
from email.policy import SMTP
from email.utils import format_datetime

import yaml
from pydantic import ConfigDict, ValidationError

from pdfjob.addresses import parse_address
from pdfjob.model import Model
from pdfjob.record.snapshots import Snapshot
from pdfjob.resources.reasons import Problem, Reason
from pdfjob_workers.settings import MailSettings

#: In a template's ConfigMap, this file overrides the chart's wording.
WORDING_FILE = "email.yaml"
_MAX_WORDING_BYTES = 2**16
_PLACEHOLDER = re.compile(r"\{(subject|job|correlationID)\}")
# Everything is encoded to seven bits, so that no relay has a reason to touch it.
_POLICY = SMTP.clone(cte_type="7bit")


class Wording(Model):
    """What a template's `email.yaml` may set. The sender's address stays the administrator's to choose."""

    model_config = ConfigDict(extra="forbid")

    from_name: str | None = None
    reply_to: str | None = None
    subject: str | None = None
    body: str | None = None
    filename: str | None = None


def _read_wording(snapshot: Snapshot) -> Wording:
    """Read the template's own wording. It is empty if the template has none."""
    saved = snapshot.inputs.template_files.get(WORDING_FILE, b"")
    try:
        if len(saved) <= _MAX_WORDING_BYTES:
            return Wording.model_validate(yaml.load(saved, yaml.BaseLoader) or {})
    except (yaml.YAMLError, ValidationError, RecursionError):
        pass
    expected = "fromName, replyTo, subject, body and filename"
    raise Problem(Reason.INVALID_WORDING, cause=f"{WORDING_FILE} must be YAML of at most 64 KiB, with only {expected}")


def _make_header_safe(text: str) -> str:
    """Put the text on one line, so that it cannot add a header."""
    printable = "".join(each if each.isprintable() else " " for each in text)
    one_line = " ".join(printable.split())
    # The email library would decode what follows `=?`, perhaps into a line break.
    return one_line.replace("=?", "= ?")


def _parse_header_address(text: str | None, setting: str, name: str | None = None) -> Address:
    """Parse the address of a `setting`, and give it the display name `name` if there is one."""
    address = parse_address(text or "")
    if address is None:
        raise Problem(Reason.MAIL_UNAVAILABLE, cause=f"{setting} is not one email address")
    return Address(_make_header_safe(name or address.display_name), address.username, address.domain)


def compose(mail: MailSettings, snapshot: Snapshot, pdf: bytes, now: datetime) -> EmailMessage:
    """Build the email, with the PDF attached."""
    header, own = snapshot.header, _read_wording(snapshot)
    values = {"subject": header.subject, "job": header.job, "correlationID": header.correlation_id}

    def fill_in(text: str) -> str:
        return _PLACEHOLDER.sub(lambda found: values[found[1]], text)

    sender = _parse_header_address(mail.sender, "mail.from", own.from_name)
    message = EmailMessage(_POLICY)
    message["From"] = sender
    message["To"] = _parse_header_address(snapshot.inputs.recipient, "the recipient")
    reply_to = own.reply_to or mail.reply_to
    if reply_to:
        message["Reply-To"] = _parse_header_address(reply_to, "replyTo")
    message["Subject"] = _make_header_safe(fill_in(own.subject or mail.subject))
    message["Date"] = format_datetime(now)
    # The same in every attempt and resend, so that a mailbox can fold a second copy into the first.
    message["Message-ID"] = f"<{(header.intake.delivery_key or '')[:32]}@{sender.domain}>"
    message["Auto-Submitted"] = "auto-generated"
    message.set_content(fill_in(own.body or mail.body))
    filename = re.sub(r"[/\\:]", "-", _make_header_safe(fill_in(own.filename or mail.filename)))
    message.add_attachment(pdf, maintype="application", subtype="pdf", filename=filename)
    return message
