"""Which optional content a reader sees when the file opens."""

import pikepdf

from pdfjob_documents.pdf import limits, values
from pdfjob_documents.pdf.values import Value, get

#: Conditions can share their parts, so a limit on depth alone would not bound the work.
_MAX_STEPS = 10_000


class Layers:
    def __init__(self, pdf: pikepdf.Pdf) -> None:
        properties = get(pdf.Root, "/OCProperties")
        chosen = get(properties, "/D")

        def identify(groups: Value) -> set[object]:
            return {values.identity(group) for group in values.items(groups) if isinstance(group, pikepdf.Dictionary)}

        self._off = identify(get(chosen, "/OFF"))
        if values.name(get(chosen, "/BaseState")) == "/OFF":
            self._off |= identify(get(properties, "/OCGs")) - identify(get(chosen, "/ON"))
        self._steps = 0

    def hides(self, condition: Value) -> bool:
        """Tell whether content with this OC entry is hidden."""
        self._steps = 0
        return isinstance(condition, pikepdf.Dictionary) and not self._shows(condition, 0)

    def _shows(self, condition: Value, depth: int) -> bool:
        """Evaluate an optional content group, a membership dictionary (OCMD) or a visibility expression."""
        self._steps += 1
        if depth > limits.NESTING or self._steps > _MAX_STEPS:
            raise limits.exceeded("levels of nesting", limits.NESTING)
        if isinstance(condition, pikepdf.Array):
            operator, *operands = values.items(condition) or [None]
            states = [self._shows(operand, depth + 1) for operand in operands]
            return {"/And": all(states), "/Or": any(states), "/Not": not any(states)}.get(values.name(operator), True)
        if not isinstance(condition, pikepdf.Dictionary):
            return True
        if values.name(get(condition, "/Type")) != "/OCMD":
            is_off_screen = values.name(get(condition, "/Usage", "/View", "/ViewState")) == "/OFF"
            return values.identity(condition) not in self._off and not is_off_screen
        if (expression := get(condition, "/VE")) is not None:
            return self._shows(expression, depth + 1)
        states = [self._shows(group, depth + 1) for group in values.items(get(condition, "/OCGs")) if group is not None]
        policies = {"/AllOn": all(states), "/AnyOff": not all(states), "/AllOff": not any(states)}
        return not states or policies.get(values.name(get(condition, "/P")), any(states))
