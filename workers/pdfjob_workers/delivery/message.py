"""The email that carries a PDF. Its wording is the chart's or the template's; a job adds only its opaque IDs."""

import re
from datetime import UTC, datetime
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
from pdfjob_workers.settings import Mail

#: In a template's ConfigMap, this file overrides the chart's wording.
WORDING_FILE = "email.yaml"
_MAX_WORDING_BYTES = 2**16
_PLACEHOLDER = re.compile(r"\{(subject|job|correlationID)\}")
# Everything is encoded to seven bits, so that no relay has a reason to touch it.
_POLICY = SMTP.clone(cte_type="7bit")


class Wording(Model):
    """The sender's address is not here: it stays the administrator's to choose."""

    model_config = ConfigDict(extra="forbid")

    from_name: str | None = None
    reply_to: str | None = None
    subject: str | None = None
    body: str | None = None
    filename: str | None = None


def _wording(snapshot: Snapshot) -> Wording:
    saved = snapshot.inputs.template_files.get(WORDING_FILE, b"")
    try:
        if len(saved) <= _MAX_WORDING_BYTES:
            return Wording.model_validate(yaml.load(saved, yaml.BaseLoader) or {})
    except (yaml.YAMLError, ValidationError, RecursionError):
        pass
    expected = "fromName, replyTo, subject, body and filename"
    raise Problem(Reason.INVALID_WORDING, cause=f"{WORDING_FILE} must be YAML of at most 64 KiB, with only {expected}")


def _one_line(text: str) -> str:
    """Also breaks up `=?`, which the email library would decode, perhaps into a line break."""
    return " ".join("".join(each if each.isprintable() else " " for each in text).split()).replace("=?", "= ?")


def _address(text: str | None, setting: str, name: str | None = None) -> Address:
    address = parse_address(text or "")
    if address is None:
        raise Problem(Reason.MAIL_UNAVAILABLE, cause=f"{setting} is not one email address")
    return Address(_one_line(name or address.display_name), address.username, address.domain)


def compose(mail: Mail, snapshot: Snapshot, pdf: bytes) -> EmailMessage:
    header, own = snapshot.header, _wording(snapshot)
    values = {"subject": header.subject, "job": header.job, "correlationID": header.correlation_id}

    def filled(text: str) -> str:
        return _PLACEHOLDER.sub(lambda found: values[found[1]], text)

    sender = _address(mail.sender, "mail.from", own.from_name)
    message = EmailMessage(_POLICY)
    message["From"] = sender
    message["To"] = _address(snapshot.inputs.recipient, "the recipient")
    if reply_to := own.reply_to or mail.reply_to:
        message["Reply-To"] = _address(reply_to, "replyTo")
    message["Subject"] = _one_line(filled(own.subject or mail.subject))
    message["Date"] = format_datetime(datetime.now(UTC))
    # The same in every attempt and resend, so that a mailbox can fold a second copy into the first.
    message["Message-ID"] = f"<{(header.intake.delivery_key or '')[:32]}@{sender.domain}>"
    message["Auto-Submitted"] = "auto-generated"
    message.set_content(filled(own.body or mail.body))
    filename = re.sub(r"[/\\:]", "-", _one_line(filled(own.filename or mail.filename)))
    message.add_attachment(pdf, maintype="application", subtype="pdf", filename=filename)
    return message
