"""A template's data, from bytes to plain values. Numbers with a fraction are decimals, never floats."""

import json
import re
from decimal import Decimal
from typing import Any

from pdfjob.resources.reasons import Problem, Reason
from pdfjob.sources import check_sources
from pdfjob_documents.work import Work

MAX_BYTES = 8 * 2**20
MAX_DEPTH = 32
MAX_VALUES = 250_000

Data = dict[str, Any]


def read_data(work: Work) -> Data:
    """Parse the job's one source as a JSON object, within the limits on its size."""
    check_sources([len(source) for source in work.sources], max_bytes=work.rules.limits.max_bytes, has_template=True)
    source = work.sources[0]
    if not source.strip():
        raise Problem(Reason.EMPTY_FILE, source=1)
    if len(source) > MAX_BYTES:
        raise Problem(Reason.INVALID_JSON, cause=f"it is larger than {MAX_BYTES} bytes")
    data = _parse(source)
    if not isinstance(data, dict):
        raise Problem(Reason.INVALID_DATA, path="the top level", expected="expected an object")
    _check_size(data)
    return data


def _parse(source: bytes) -> Any:
    """Parse JSON. A fault is described without quoting the data."""
    try:
        return json.loads(source, parse_float=Decimal, parse_constant=_refuse_constant, object_pairs_hook=_build_object)
    except json.JSONDecodeError as error:
        cause = f"its syntax breaks at line {error.lineno}, column {error.colno}"
    except UnicodeDecodeError:
        cause = "it is not text in UTF-8 or UTF-16"
    except RecursionError:
        cause = f"it nests deeper than {MAX_DEPTH} levels"
    except (ValueError, ArithmeticError):
        cause = "a number is too long"
    if re.match(rb"%PDF-|\x89PNG|\xff\xd8\xff", source):
        cause = "it is a PDF or an image, which takes no template"
    raise Problem(Reason.INVALID_JSON, cause=cause)


def _build_object(pairs: list[tuple[str, Any]]) -> Data:
    """Build a JSON object, and refuse one with a repeated key."""
    result = dict(pairs)
    if len(result) < len(pairs):
        raise Problem(Reason.INVALID_JSON, cause="an object has the same key twice")
    return result


def _refuse_constant(_: str) -> None:
    raise Problem(Reason.INVALID_JSON, cause="it holds NaN or Infinity")


def _check_size(data: Data) -> None:
    """Refuse data that nests too deeply or has too many values. It is walked level by level, without recursion."""
    level: list[Any] = [data]
    count = 0
    for _ in range(MAX_DEPTH + 1):
        nested = (item.values() if isinstance(item, dict) else item for item in level if isinstance(item, dict | list))
        level = [value for values in nested for value in values]
        if not level:
            return
        count += len(level)
        if count > MAX_VALUES:
            raise Problem(Reason.INVALID_JSON, cause=f"it has more than {MAX_VALUES} values")
    raise Problem(Reason.INVALID_JSON, cause=f"it nests deeper than {MAX_DEPTH} levels")
