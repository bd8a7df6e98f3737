"""The place that a pass over a content stream has reached, and the tidying of each operator's operands."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from pdfjob_documents.pdf import syntax
from pdfjob_documents.pdf.geometry import Matrix
from pdfjob_documents.pdf.glyphs import Style
from pdfjob_documents.pdf.page_content import DROPPED, Clip, ContentStream, Pen, Use
from pdfjob_documents.pdf.values import Value, get

if TYPE_CHECKING:
    from pdfjob_documents.pdf.content.reader import PageReading

_FIRST_PEN = Pen()


@dataclass(slots=True)
class State:
    ctm: Matrix
    style: Style
    leading: float = 0
    fill: float = 0
    stroke: float = 0
    """The brightness of each colour, as in `colours`."""
    pen: Pen = _FIRST_PEN
    clip: Clip | None = None

    def copy(self) -> "State":
        return State(self.ctm, self.style, self.leading, self.fill, self.stroke, self.pen, self.clip)


class InterpreterState:
    """Each handler of an operator gets its index and its operands."""

    def __init__(
        self,
        reading: "PageReading",
        content_stream: ContentStream,
        named: dict[bytes, Value],
        state: State,
        is_seen: bool,
        depth: int,
    ) -> None:
        self.reading, self.content, self.content_stream, self.operators = (
            reading,
            reading.content,
            content_stream,
            content_stream.operators,
        )
        self.named, self.state, self.is_seen, self.depth = named, state, is_seen, depth
        self.is_hidden = content_stream.is_hidden
        self._resources: dict[tuple[str, bytes], tuple[bytes, Value]] = {}
        self.begin()

    def begin(self) -> None:
        """Set up the state for a pass. Each kind of operator adds its own."""

    def drop(self, index: int, operands: bytes = b"") -> None:
        if operands:
            self.content.asides.append(operands)
        self.operators[index] = DROPPED

    def set_operands(self, index: int, operands: bytes) -> None:
        self.content.asides.append(self.operators[index][0])
        self.operators[index] = operands, self.operators[index][1]

    def bare(self, index: int, operands: bytes) -> None:
        if operands and not operands.isspace():
            self.set_operands(index, b"")

    def numbers(self, index: int, operands: bytes, count: int) -> list[float]:
        """Exactly that many; or none, and the operator is dropped."""
        try:
            if len(found := list(map(float, operands.split()))) == count and len(operands) < 300:
                return found
        except ValueError:
            pass
        if len(found := syntax.numbers(operands)[-count:]) < count or max(map(abs, found)) > 1e30:
            self.drop(index, operands)
            return []
        self.set_operands(index, syntax.format_numbers(*found))
        return found

    def resource(self, category: str, operands: bytes) -> tuple[bytes, Value]:
        if (key := (category, operands)) not in self._resources:
            name = (syntax.names(operands) or [b"/"])[-1]
            text = syntax.unescaped_name(name).decode("utf-8", "surrogateescape")
            own = get(self.content_stream.resources, category, text)
            self._resources[key] = name, get(self.content.root.resources, category, text) if own is None else own
        return self._resources[key]

    def use(
        self, index: int, category: str, name: bytes, value: Value, before: bytes = b"", after: bytes = b""
    ) -> None:
        self.content_stream.uses[index] = Use(category, name, value)
        self.operators[index] = before + name + b" " + after, self.operators[index][1]
