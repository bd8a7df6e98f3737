"""Opens and saves PDF files, and tells a fault of the file from one of ours."""

import io
from collections.abc import Iterator
from contextlib import contextmanager

import pikepdf

from pdfjob.resources.reasons import Problem, Reason


class MalformedError(Exception):
    """The file says something that the format does not allow."""


@contextmanager
def parse_errors_as(source: int, *also: type[Exception]) -> Iterator[None]:
    """Turn what a parser raises on this source into a reason, without the parser's words.

    Any other error is ours, and passes: blaming the file would end the job for good, and page nobody.
    """
    faults: tuple[type[Exception], ...] = (pikepdf.PikepdfError, MalformedError, *also)
    try:
        yield
    except pikepdf.PasswordError:
        raise Problem(Reason.PASSWORD_PROTECTED, source=source) from None
    except faults:
        raise Problem(Reason.DAMAGED_FILE, source=source) from None


def open_pdf(data: bytes) -> pikepdf.Pdf:
    return pikepdf.open(io.BytesIO(data), inherit_page_attributes=False)


def save(pdf: pikepdf.Pdf, version: str = "1.7") -> bytes:
    """Write the objects that can be reached. Equal objects give equal bytes."""
    buffer = io.BytesIO()
    pdf.save(
        buffer,
        deterministic_id=True,
        min_version=version,
        fix_metadata_version=False,
        stream_decode_level=pikepdf.StreamDecodeLevel.none,
    )
    return buffer.getvalue()
