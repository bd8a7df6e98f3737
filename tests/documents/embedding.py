"""One small typeface, embedded in each of the ways that PDF allows."""

import io
from functools import cache
from importlib.resources import files

from fontTools import agl
from fontTools.fontBuilder import FontBuilder
from fontTools.misc import eexec
from fontTools.misc.psCharStrings import T1CharString
from fontTools.pens.basePen import BasePen
from fontTools.pens.t2CharStringPen import T2CharStringPen
from fontTools.subset import Options, Subsetter
from fontTools.ttLib import TTFont
from pikepdf import Dictionary, Name, String

#: In the order of their codes, which are Latin-1's.
LETTERS = " QXZacfé"
NAMES = [agl.UV2AGL[ord(letter)] for letter in LETTERS]


@cache
def truetype():
    font = TTFont(files("pdfjob_documents") / "render/fonts/SourceSansPro-Regular.ttf")
    subsetter = Subsetter(Options(glyph_names=True, layout_features=[], drop_tables=["GPOS", "GSUB", "DSIG", "BASE"]))
    subsetter.populate(text=LETTERS)
    subsetter.subset(font)
    font.save(buffer := io.BytesIO())
    return buffer.getvalue()


def _glyphs():
    return TTFont(io.BytesIO(truetype())).getGlyphSet()


def cff(wrapped=False):
    glyphs, builder, strings = _glyphs(), FontBuilder(1000, isTTF=False), {}
    for name in [".notdef", *NAMES]:
        glyphs[name].draw(pen := T2CharStringPen(glyphs[name].width, glyphs))
        strings[name] = pen.getCharString()
    builder.setupGlyphOrder(list(strings))
    builder.setupCFF("ABCDEF+Sample", {}, strings, {})
    encoding = [".notdef"] * 256
    for letter, name in zip(LETTERS, NAMES, strict=True):
        encoding[ord(letter)] = name
    builder.font["CFF "].cff[0].Encoding = encoding
    if not wrapped:
        return builder.font["CFF "].compile(builder.font)
    builder.setupHorizontalMetrics({name: (glyphs[name].width, 0) for name in strings})
    builder.setupHorizontalHeader()
    builder.save(buffer := io.BytesIO())
    return buffer.getvalue()


class _Type1Pen(BasePen):
    def __init__(self, glyphs):
        super().__init__(glyphs)
        self.program, self.at = [], (0, 0)

    def _step(self, operator, *points):
        for x, y in points:
            self.program += [round(x) - self.at[0], round(y) - self.at[1]]
            self.at = round(x), round(y)
        self.program.append(operator)

    def _moveTo(self, point):
        self._step("rmoveto", point)

    def _lineTo(self, point):
        self._step("rlineto", point)

    def _curveToOne(self, *points):
        self._step("rrcurveto", *points)

    def _closePath(self):
        self._step("closepath")


def type1():
    """Make a Type 1 program in which each glyph's outline is a subroutine."""

    def entry(start, program, end):
        (string := T1CharString(program=program)).compile()
        code = eexec.encrypt(bytes(4) + string.bytecode, 4330)[0]
        return b"%b %d RD %b %b\n" % (start.encode(), len(code), code, end)

    glyphs, subroutines, strings = _glyphs(), [entry(f"dup {n}", ["return"], b"NP") for n in range(4)], []
    for number, name in enumerate([".notdef", *NAMES], 4):
        glyphs[name].draw(pen := _Type1Pen(glyphs))
        subroutines.append(entry(f"dup {number}", [*pen.program, "return"], b"NP"))
        strings.append(entry(f"/{name}", [0, glyphs[name].width, "hsbw", number, "callsubr", "endchar"], b"ND"))
    encoding = "".join(f"dup {ord(letter)} /{name} put\n" for letter, name in zip(LETTERS, NAMES, strict=True))
    header = (
        "%!PS-AdobeFont-1.0: Sample\n11 dict begin\n/FontName /ABCDEF+Sample def\n/FontType 1 def\n/PaintType 0 def\n"
        "/FontMatrix [0.001 0 0 0.001 0 0] def\n/FontBBox {0 -200 1000 900} def\n/Encoding 256 array\n"
        f"0 1 255 {{1 index exch /.notdef put}} for\n{encoding}readonly def\ncurrentdict end\ncurrentfile eexec\n"
    )
    private = (
        b"zzzzdup /Private 8 dict dup begin\n/RD {string currentfile exch readstring pop} executeonly def\n"
        b"/ND {noaccess def} executeonly def\n/NP {noaccess put} executeonly def\n/password 5839 def\n"
        b"/Subrs %d array\n%bND\n2 index /CharStrings %d dict dup begin\n%bend\nend\nreadonly put\nnoaccess put\n"
        b"dup /FontName get exch definefont pop\nmark currentfile closefile\n"
    ) % (len(subroutines), b"".join(subroutines), len(strings), b"".join(strings))
    return header.encode() + eexec.encrypt(private, 55665)[0] + b"0" * 512 + b"\ncleartomark\n"


def embed(doc, subtype, key, program, encoding=None, **entries):
    """Make a font in which the code of each letter is its byte in Latin-1. A composite one has a CMap for that."""
    glyphs = _glyphs()
    widths = {ord(letter): glyphs[name].width for letter, name in zip(LETTERS, NAMES, strict=True)}
    descriptor = Dictionary(FontName=Name("/ABCDEF+Sample"), Flags=32 if encoding else 4, CharSet=String("/Q/X/Z"))
    descriptor[key] = doc.stream(program, **entries)
    font = Dictionary(Type=Name.Font, Subtype=Name(subtype), BaseFont=descriptor.FontName, FontDescriptor=descriptor)
    if subtype.startswith("/CID"):
        order = TTFont(io.BytesIO(truetype())).getGlyphOrder() if key == "/FontFile2" else [".notdef", *NAMES]
        cids = {code: order.index(name) for code, name in zip(widths, NAMES, strict=True)}
        font.W = [item for code, cid in cids.items() for item in (cid, cid, widths[code])]
        font.CIDSystemInfo = Dictionary(Registry=String("Adobe"), Ordering=String("Identity"), Supplement=0)
        listed = "\n".join(f"<{code:02x}> {cid}" for code, cid in cids.items())
        cmap = "/CIDInit /ProcSet findresource begin 12 dict begin begincmap 1 begincodespacerange <00> <ff> "
        cmap += f"endcodespacerange {len(cids)} begincidchar\n{listed}\nendcidchar endcmap end end"
        font = Dictionary(Type=Name.Font, Subtype=Name.Type0, BaseFont=font.BaseFont, DescendantFonts=[font])
        font.Encoding = doc.stream(cmap, CMapName=Name.Sample)
    else:
        font.FirstChar, font.LastChar, font.Widths = 0, 255, [widths.get(code, 0) for code in range(256)]
        if encoding:
            font.Encoding = encoding
    font.ToUnicode = doc.unicode_map({letter: letter for letter in LETTERS})
    return doc.pdf.make_indirect(font)
