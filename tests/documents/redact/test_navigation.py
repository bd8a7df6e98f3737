"""Links, bookmarks and tags."""

import io
import random
from itertools import pairwise

import pikepdf
import pytest
from pikepdf import Array, Dictionary, Name, String

from pdfjob.resources.policy import Region, Rules
from pdfjob_documents import pipeline
from pdfjob_documents.redact import bookmarks
from pdfjob_documents.redact.screen import Screen
from tests.documents.making import EMAIL, NAME, SSN, Doc, line, work

#: The region holds the line at y=200, on the first page.
RULES = Rules(detectors=("email", "ssn"), regions=(Region(box=(0, 80, 400, 110), pages=(1,)),))
BY_POSITION = "Ottoline Vexley"


def redact(*sources):
    result = pipeline.redact_uploads(work(*sources, rules=RULES), lambda _: None)
    assert not result.doubts
    return pikepdf.open(io.BytesIO(result.pdf))


def marked(mcid, text, tag="P", **place):
    return f"/{tag} <</MCID {mcid}>> BDC {line(text, **place)} EMC "


def two_pages():
    """Make a document whose first page will be edited, and return it with its pages."""
    doc = Doc()
    doc.page(marked(7, BY_POSITION) + marked(3, "Rent is due", y=150))
    doc.page(marked(0, "House rules") + marked(1, "No pets", y=150) + "/Artifact BMC 0 0 9 9 re f EMC")
    return doc, *(page.obj for page in doc.pdf.pages)


def link(doc, **entries):
    return doc.annotation("Link", **{"Border": [0, 0, 0], **entries})


def test_inner_links_stay_explicit_and_right_after_joining(judge):
    doc, first, second = two_pages()
    doc.pdf.Root.Dests = Dictionary(Old=[first, Name.FitH, 120])
    leaf = Dictionary(Names=[String(NAME), Dictionary(D=[second, Name.XYZ, 10, 529478163, None])])
    doc.pdf.Root.Names = Dictionary(Dests=(tree := doc.pdf.make_indirect(Dictionary())))
    tree.Kids = [tree, leaf]
    first.Annots = [
        link(doc, Dest=[second, Name.Fit], Contents=String(NAME), Border=[0, 0, 1]),
        link(doc, A=Dictionary(S=Name.GoTo, D=String(NAME), Next=Dictionary(S=Name.URI, URI=String(EMAIL)))),
        link(doc, Dest=Name.Old),
        link(doc, A=Dictionary(S=Name.Named, N=Name.NextPage)),
        link(doc, A=Dictionary(S=Name.URI, URI=String("https://example.org/"))),
        link(doc, A=Dictionary(S=Name.GoToR, F=String("other.pdf"), D=[0, Name.Fit])),
        link(doc, Dest=String("missing")),
        link(doc, Dest=[second, Name.Fit], F=2),
    ]
    result = redact(Doc().page(), doc.pdf)
    links = result.pages[1].Annots
    assert [(pikepdf.Page(each.Dest[0]).index, *list(each.Dest)[1:]) for each in links] == [
        (2, "/Fit"),
        (2, "/XYZ", 10, None, None),
        (1, "/FitH", 120),
        (2, "/Fit"),
    ]
    assert {key for each in links for key, _ in each.items()} <= {
        "/Type",
        "/Subtype",
        "/Rect",
        "/Border",
        "/F",
        "/Dest",
    }


def outline(doc, items, parent=None):
    """Give a document bookmarks, each a title, a page or None, and its children."""
    if parent is None:
        parent = doc.pdf.Root.Outlines = doc.pdf.make_indirect(Dictionary())
    written = [doc.pdf.make_indirect(Dictionary(Title=String(title), Parent=parent)) for title, *_ in items]
    for item, (_, page, *children) in zip(written, items, strict=True):
        if page is not None:
            item.Dest = [page, Name.Fit]
        if children:
            outline(doc, children, item)
    for one, other in pairwise(written):
        one.Next = other
    parent.First = written[0]
    return written


def titles(pdf):
    def read(items):
        return [(item.title, read(item.children)) if item.children else item.title for item in items]

    return read(pdf.open_outline().root)


def test_bookmarks_stay_only_where_they_can_repeat_nothing():
    doc, edited, clean = two_pages()
    written = outline(
        doc,
        [
            ("Applicant", edited),
            ("Parent of both", clean, ("Details", edited), ("Règles", clean)),
            ("Annex", None, ("Pets", clean)),
            ("Nowhere", None),
            (f"Signed by {NAME}", clean),
            (f"Number {SSN}", clean, ("Parking", clean)),
            ("Rules for ms vexley", clean),
            ("i.thack71%40example.org", clean),
        ],
    )
    written[-1].Next = written[0]
    other = Doc()
    outline(other, [("Lease", other.page().pages[0].obj), ("Ottoline's lease", other.pdf.pages[0].obj)])
    result = redact(doc.pdf, other.pdf)
    assert titles(result) == ["Règles", ("Annex", ["Pets"]), "Parking", "Lease"]
    assert pikepdf.Page(result.Root.Outlines.Last.Dest[0]).index == 2


def test_a_page_with_something_under_a_cover_counts_as_edited():
    doc, _, clean = two_pages()
    covered = doc.page(line("Probation") + "0 g 35 195 100 16 re f").pages[2].obj
    outline(doc, [("Pets", clean), ("History", covered)])
    assert titles(redact(doc.pdf)) == ["Pets"]


def test_an_outline_that_is_too_large_is_dropped(monkeypatch):
    monkeypatch.setattr(bookmarks, "_MOST_ITEMS", 5)
    doc, _, clean = two_pages()
    outline(doc, [("Pets", clean)] * 6)
    assert "/Outlines" not in redact(doc.pdf).Root


def test_the_verifier_finds_a_bookmark_that_was_not_screened(monkeypatch):
    monkeypatch.setattr(Screen, "may_stay", lambda *_: True)
    doc, _, clean = two_pages()
    outline(doc, [(f"Für {NAME} ✓", clean)])
    result = pipeline.redact_uploads(work(doc.pdf, rules=RULES), lambda _: None)
    assert [(doubt.kind, doubt.is_leak) for doubt in result.doubts] == [("term", True)]


def element(doc, role, *kids, **entries):
    entries = {key: String(value) if isinstance(value, str) else value for key, value in entries.items()}
    return doc.pdf.make_indirect(Dictionary(S=Name(f"/{role}"), K=Array(kids), **entries))


def tag(doc, *elements, **entries):
    doc.pdf.Root.StructTreeRoot = Dictionary(K=element(doc, "Document", *elements), **entries)
    return doc.pdf


def describe(node):
    """Describe the tree under an element, and check that each way down has its way back."""
    kids = []
    for kid in node.K:
        if isinstance(kid, Dictionary) and "/S" in kid:
            assert kid.P.objgen == node.objgen
            kids.append(describe(kid))
            continue
        root = node
        while "/P" in root:
            root = root.P
        parents = pikepdf.NumberTree(root.ParentTree)
        if not isinstance(kid, int) and "/Obj" in kid:
            assert parents[kid.Obj.StructParent].objgen == node.objgen
            kids.append("link")
            continue
        mcid, holder = (kid, node.Pg) if isinstance(kid, int) else (kid.MCID, kid.get("/Stm", kid.Pg))
        assert parents[holder.StructParents][mcid].objgen == node.objgen
        assert b"/MCID %d>>" % mcid in holder.get("/Contents", holder).read_bytes()
        kids.append(mcid)
    return str(node.S)[1:], *(str(node[key]) for key in ("/Alt", "/ActualText", "/E", "/T") if key in node), *kids


def test_a_tagged_source_keeps_its_structure_without_text_that_leads_to_an_edit(judge):
    doc, edited, clean = two_pages()
    clean.Annots = [link(doc, Dest=[edited, Name.Fit])]
    header = element(doc, "TH", 0, Pg=clean, ID=NAME, C=Name("/Imogen_Thackeray"), E="Regulations")
    cell = element(doc, "TD", 1, Pg=clean, A=[Dictionary(O=Name.Table, Headers=[String(NAME)], ColSpan=2)], T=EMAIL)
    table = element(doc, "Table", element(doc, "TR", header, cell), A=Dictionary(Summary=String("Rules")))
    heading = element(doc, "Ottoline", 7, Pg=edited, Alt="The applicant", ActualText="O. V.", Lang=f"fr-x-{SSN}")
    to_edited = element(doc, "Link", Dictionary(Type=Name.OBJR, Obj=clean.Annots[0]), Pg=clean, Alt="See her")
    section = element(doc, "Sect", heading, element(doc, "Vexley", 3, Pg=edited), table, to_edited, T="Her form")
    section.K.append(section)
    doc.pdf.Root.Lang = String("en-GB")
    roles = Dictionary(Ottoline=Name.Heading, Heading=Name.H1, Vexley=Name.Vexley)
    classes = Dictionary(Imogen_Thackeray=Dictionary(O=Name.Table, Scope=Name.Column))
    result = redact(tag(doc, section, RoleMap=roles, ClassMap=classes))
    top = result.Root.StructTreeRoot.K
    rows = ("TR", ("TH", "Regulations", 0), ("TD", 1))
    assert describe(top) == ("Document", ("Sect", ("H1", 0), ("NonStruct", 1), ("Table", rows), ("Link", "link")))
    heading, _, table, _ = top.K[0].K
    header, cell = table.K[0].K
    assert (result.Root.Lang, heading.Lang, result.Root.MarkInfo.Marked) == ("en-GB", "fr", True)
    assert (table.A[0].Summary, header.A[0].Scope, cell.A[0].ColSpan) == ("Rules", "/Column", 2)
    assert pikepdf.NameTree(result.Root.StructTreeRoot.IDTree)[str(cell.A[0].Headers[0])].objgen == header.objgen
    assert b"/Artifact BMC" in result.pages[1].Contents.read_bytes()
    result.save(buffer := io.BytesIO())
    assert not judge.leaks(buffer.getvalue(), (NAME, EMAIL, SSN, BY_POSITION))


def test_joined_sources_forms_and_stamps_are_all_in_the_tree():
    doc = Doc()
    form = doc.add("XObject", "X", doc.form(marked(4, "In a form")))
    doc.add("Properties", "M", Dictionary(MCID=9))
    field = doc.annotation("Stamp", line("Two", x=2, y=8))
    page = doc.page(f"/X Do /P /M BDC {line('Named', y=50)} EMC", Annots=[field]).pages[0].obj
    kids = Dictionary(Type=Name.MCR, Stm=form, MCID=4), 9, Dictionary(Type=Name.OBJR, Obj=field)
    doc.pdf.Root.Lang = String("de")
    first = Doc().page()
    first.Root.Lang = String("en")
    result = redact(first, tag(doc, element(doc, "P", *kids, Pg=page)))
    top = result.Root.StructTreeRoot.K
    assert describe(top) == ("Document", ("Div", ("P", 0)), ("P", 0, 0, 1))
    assert top.K[1].Lang == "de"


def deep(doc, page):
    node = element(doc, "P", 0, Pg=page)
    for _ in range(2000):
        node = element(doc, "Div", node)
    return node


def shared(doc, page):
    kids = doc.pdf.make_indirect(Array([Name.Nothing] * 1000))
    for _ in range(30):
        kids = doc.pdf.make_indirect(Array([Dictionary(S=Name.Div, K=kids), Dictionary(S=Name.Div, K=kids)]))
    return Dictionary(S=Name.Div, K=kids, Pg=page)


@pytest.mark.parametrize("make", [deep, shared, lambda doc, _: element(doc, "P", "x", 99, None, Pg=3, A=5, C=1)])
def test_a_broken_tree_is_dropped(make, monkeypatch):
    monkeypatch.setattr("pdfjob_documents.redact.tags._MOST_NODES", 5000)
    doc, _, clean = two_pages()
    assert "/StructTreeRoot" not in redact(tag(doc, make(doc, clean))).Root


KEYS = "S K Pg A C ID Alt Lang Obj MCID Stm Headers RowSpan BBox RoleMap ClassMap First Next Title Dest D Names Kids"


@pytest.mark.parametrize("seed", range(4))
def test_trees_of_anything_never_reject_a_file(seed):
    chance, (doc, edited, clean) = random.Random(seed), two_pages()
    nodes = [doc.pdf.make_indirect(Dictionary()) for _ in range(60)]
    odd = [pikepdf.Object.parse(spelling) for spelling in (b"/#ff", b"/", b"<feffd800>", b"[]")]
    plain = [0, 1, -5, 2**40, 1.5, True, Name.P, Name.GoTo, Name.XYZ, String("x"), edited, clean, doc.stream(""), *odd]

    def pick():
        return chance.choice(chance.choice((nodes, plain)))

    for node in nodes:
        for key in chance.sample(KEYS.split(), 16):
            node[f"/{key}"] = pick() if chance.random() < 0.6 else Array([pick() for _ in range(4)])
    doc.pdf.Root.Outlines, doc.pdf.Root.Names = Dictionary(First=nodes[0]), Dictionary(Dests=nodes[1])
    clean.Annots = [link(doc, Dest=pick(), A=pick()) for _ in range(20)]
    result = redact(tag(doc, element(doc, "P", 0, Pg=clean), *nodes, RoleMap=pick(), ClassMap=pick()))
    assert describe(result.Root.StructTreeRoot.K)[1] == ("P", 0)


def test_replacement_text_on_an_edited_page_stays_only_for_a_ligature(judge):
    doc = Doc()
    spans = "".join(
        f"/Span <</ActualText ({text}) /Alt (Her name)>> BDC {line(shown, y=y)} EMC "
        for text, shown, y in (("Miss V", "Tenant", 150), ("ffi", "f", 100))
    )
    doc.page(line(BY_POSITION) + spans)
    result = redact(doc.page(spans))
    assert [page.Contents.read_bytes().count(b"/ActualText") for page in result.pages] == [1, 2]
