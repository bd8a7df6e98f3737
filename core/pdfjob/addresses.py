"""Email addresses as people type them. Exactly one passes, so none can add a header or a recipient."""

import re
from email.headerregistry import Address

from email_validator import EmailNotValidError, validate_email

_NAMED = re.compile(r"([^<>@\r\n]*)<([^<>]*)>")


def parse_address(text: str) -> Address | None:
    """Parse `a@example.com` or `Name <a@example.com>`. The domain comes back in lower case and ASCII."""
    named = _NAMED.fullmatch(text.strip())
    name, bare = named.groups() if named else ("", text)
    try:
        parsed = validate_email(bare.strip(), check_deliverability=False, test_environment=True)
    except EmailNotValidError:
        return None
    # A mail library would decode `=?` into some other address, and U+FFFD stands for bytes that were not UTF-8.
    if "=?" in bare or "\ufffd" in bare:
        return None
    return Address(name.strip().strip('"'), parsed.local_part, parsed.ascii_domain)
