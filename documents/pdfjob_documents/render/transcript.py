"""The built-in transcript: its data, and what it prints."""

import unicodedata
from datetime import UTC, datetime
from typing import Annotated, Any

from pydantic import Field, PlainValidator

from pdfjob_documents.render.data import Data
from pdfjob_documents.render.schema import DataModel, Filled, ShortText, unfit

MAX_MESSAGES = 20_000

_CUSTOMER_ROLES = ("customer", "user", "enduser", "client", "visitor", "patient", "guest")
_NOT_NAMES = (*_CUSTOMER_ROLES, "", "you", "me", "anonymous", "unknown")


def _fold(word: str) -> str:
    """Keep a word's letters and digits in lower case, so that "End user" and "Customer:" are known roles."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", word).casefold()))


def _parse_time(value: Any) -> datetime:
    """Parse an ISO 8601 time, and convert it to UTC if it has a zone."""
    try:
        moment = datetime.fromisoformat(value.strip().upper())
        return moment.astimezone(UTC) if moment.tzinfo else moment
    except (AttributeError, ValueError, OverflowError):
        raise unfit("expected a time such as 2026-03-14T09:02:11Z") from None


class ChatCustomer(DataModel):
    name: ShortText = ""
    email: ShortText = ""


class Message(DataModel):
    at: Annotated[datetime, PlainValidator(_parse_time)]
    role: Filled
    author: ShortText = ""
    text: Annotated[str, Field(max_length=1_000_000)]

    @property
    def from_customer(self) -> bool:
        return _fold(self.role) in _CUSTOMER_ROLES


class Transcript(DataModel):
    title: Filled
    revision: ShortText = ""
    customer: ChatCustomer | None = None
    messages: Annotated[list[Message], Field(max_length=MAX_MESSAGES)]

    def printed(self) -> Data:
        """Return what the template shows, under the paths of the data that it came from."""
        return {
            "title": self.title,
            "revision": self.revision,
            "customer": self.customer.wire() if self.customer else {},
            "utc": all(message.at.tzinfo for message in self.messages),
            "messages": [
                {
                    "at": message.at.isoformat(timespec="minutes")[:16].split("T"),
                    "role": message.role.strip().capitalize(),
                    "author": message.author,
                    "text": message.text,
                    "fromCustomer": message.from_customer,
                }
                for message in self.messages
            ],
        }

    def customer_names(self) -> list[str]:
        """List the names of whoever writes as the customer, whether or not `customer` names them."""
        authors = dict.fromkeys(message.author for message in self.messages if message.from_customer)
        return [author for author in authors if _fold(author) not in _NOT_NAMES]
