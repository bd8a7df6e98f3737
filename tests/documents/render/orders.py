"""Work for the templates' tests."""

import io
import json
from pathlib import Path

import pytest
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen

from pdfjob.resources.policy import DEFAULT_RULES
from pdfjob.resources.reasons import Problem
from pdfjob_documents.api import produce
from pdfjob_documents.work import Template, Work

EXAMPLES = Path(__file__).parents[3] / "examples"


def example(name, **changes):
    return json.loads((EXAMPLES / f"{name}.json").read_bytes()) | changes


def work(data, template="receipt", rules=DEFAULT_RULES, **options):
    source = data if isinstance(data, bytes) else json.dumps(data).encode()
    return Work((source,), rules, template=Template(template) if isinstance(template, str) else template, **options)


def own(body, **files):
    main = f"#let data = json(bytes(sys.inputs.data))\n{body}".encode()
    return Template(files={"main.typ": main} | {name.replace("_", "."): data for name, data in files.items()})


def said(*texts, **changes):
    messages = [{"at": "2026-03-14T09:02:11Z", "role": "agent", "text": text} for text in texts]
    return work(example("transcript", messages=messages, **changes), "transcript")


def refusal(given, step=produce):
    with pytest.raises(Problem) as raised:
        step(given)
    return f"{raised.value.reason}: {raised.value.message}"


def font(family, character):
    """Build a font that draws one character, as a triangle."""
    pen, builder = TTGlyphPen(None), FontBuilder(1000)
    pen.moveTo((0, 0))
    pen.lineTo((400, 700))
    pen.lineTo((800, 0))
    pen.closePath()
    glyphs = {".notdef": TTGlyphPen(None).glyph(), "only": pen.glyph()}
    builder.setupGlyphOrder(list(glyphs))
    builder.setupCharacterMap({ord(character): "only"})
    builder.setupGlyf(glyphs)
    builder.setupHorizontalMetrics(dict.fromkeys(glyphs, (900, 0)))
    builder.setupHorizontalHeader(ascent=800, descent=-200)
    builder.setupNameTable({"familyName": family, "styleName": "Regular", "psName": family})
    builder.setupOS2(fsType=0)
    builder.setupPost()
    builder.save(saved := io.BytesIO())
    return saved.getvalue()
