"""Runs Jinja on a template's files. Every value is escaped, and a template cannot turn that off."""

import traceback
from decimal import Decimal
from typing import Any

from jinja2 import FunctionLoader, StrictUndefined, TemplateNotFound, TemplateSyntaxError, nodes
from jinja2.sandbox import SandboxedEnvironment

from pdfjob.resources.reasons import Problem, Reason
from pdfjob_documents.render.data import Data
from pdfjob_documents.render.faults import TemplateFault, template_fault
from pdfjob_documents.render.template import HTML, Files, read_sources

MAX_CHARACTERS = 16 * 2**20


class _Environment(SandboxedEnvironment):
    def __init__(self, texts: dict[str, str]) -> None:
        loader = FunctionLoader(lambda name: (self._escaping(texts[name], name), name, None) if name in texts else None)
        super().__init__(loader=loader, autoescape=True, undefined=StrictUndefined, finalize=_printed)
        self.filters["decimal"] = lambda value: Decimal(str(value))
        # The same work must give the same bytes.
        del self.filters["random"], self.globals["lipsum"]

    def _escaping(self, source: str, name: str) -> str:
        for node in self.parse(source, name).find_all((nodes.EvalContextModifier, nodes.Filter)):
            if not isinstance(node, nodes.Filter) or node.name == "safe":
                raise TemplateSyntaxError("values are always escaped: no `safe`, no `autoescape`", node.lineno, name)
        return source

    def getattr(self, obj: Any, attribute: str) -> Any:
        """Look up an attribute. `order.items` is the order's items, not the method of a dictionary."""
        return obj[attribute] if isinstance(obj, dict) and attribute in obj else super().getattr(obj, attribute)

    def call_filter(self, name: str, *arguments: Any, **options: Any) -> Any:
        if name == "safe":  # as in map("safe")
            raise TemplateSyntaxError("values are always escaped: no `safe`", 1, HTML)
        return super().call_filter(name, *arguments, **options)


def _printed(value: Any) -> Any:
    return "" if value is None else value


def check(files: Files) -> None:
    """Refuse a template that is wrong whatever its data."""
    environment = _Environment(read_sources(files))
    try:
        for name in (name for name in files if name.endswith(".html")):
            environment.get_template(name)
    except (TemplateSyntaxError, RecursionError, SyntaxError) as error:
        raise _fault(files, error) from None


def fill(files: Files, data: Data) -> str:
    pieces, room = [], MAX_CHARACTERS
    try:
        for piece in _Environment(read_sources(files)).get_template(HTML).generate({"data": data} | data):
            pieces.append(piece)
            if (room := room - len(piece)) < 0:
                break
    except MemoryError:
        room = -1
    except Exception as error:  # A template can raise whatever Python can.
        raise _fault(files, error) from None
    if room < 0:
        raise Problem(Reason.INVALID_TEMPLATE, cause=f"with this data it writes over {MAX_CHARACTERS} characters")
    return "".join(pieces)


def _fault(files: Files, error: Exception) -> Problem:
    if isinstance(error, TemplateSyntaxError):  # It has seen no data.
        cause = f"{error.name}, line {error.lineno}: {(error.message or '').partition('. ')[0].rstrip('.')}"
        return TemplateFault(cause, f"{error.name}, line {error.lineno}: {error.message}")
    frames = [(frame.f_code.co_filename, line) for frame, line in traceback.walk_tb(error.__traceback__)]
    where = next((f"{name}, line {line}" for name, line in reversed(frames) if name in files), HTML)
    if isinstance(error, ArithmeticError):
        cause = f"{where}: a value is no number, or cannot be calculated with"
        return TemplateFault(cause, f"{cause} ({type(error).__name__}: {error})")
    return template_fault(
        files, where, f"file not found: {error}" if isinstance(error, TemplateNotFound) else str(error)
    )
