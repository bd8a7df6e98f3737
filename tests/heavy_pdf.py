"""Valid PDFs of one blank page that are costly to take in: by their number of objects, or by their size."""

import random
import struct
import zlib

_PAGE = (
    b"<</Type/Catalog/Pages 2 0 R>>",
    b"<</Type/Pages/Kids[3 0 R]/Count 1>>",
    b"<</Type/Page/Parent 2 0 R/MediaBox[0 0 612 792]/Resources<<>>>>",
)
_OBJECTS_A_STREAM = 10_000


def make_heavy_pdf(objects=1_200_000, *, padding=0, spaces=0, seed=0):
    """Make a PDF with that many unused objects, and an unused stream of `padding` random bytes.

    The default has 11 MB, and takes most of a gigabyte to parse. `spaces` end each object stream, and take almost no
    room until it is inflated. Each seed gives another file.
    """
    bodies = [*_PAGE, *(b"<</N %d/S %d>>" % (number, seed) for number in range(objects))]
    pdf = bytearray(b"%PDF-1.7\n")
    # A row of the cross-reference stream: free, at an offset in the file, or at an index in an object stream.
    row = struct.Struct(">BIH").pack
    packed, streams = [row(0, 0, 65535)], []

    def add_stream(entries, data):
        streams.append(row(1, len(pdf), 0))
        pdf.extend(b"%d 0 obj\n<<%b/Length %d>>\nstream\n" % (len(bodies) + len(streams), entries, len(data)))
        pdf.extend(data + b"\nendstream\nendobj\n")

    for start in range(0, len(bodies), _OBJECTS_A_STREAM):
        group, pairs, offset = bodies[start : start + _OBJECTS_A_STREAM], [], 0
        for index, body in enumerate(group):
            packed.append(row(2, len(bodies) + len(streams) + 1, index))
            pairs.append(b"%d %d " % (start + index + 1, offset))
            offset += len(body)
        table = b"".join(pairs)
        entries = b"/Type/ObjStm/N %d/First %d/Filter/FlateDecode" % (len(group), len(table))
        add_stream(entries, zlib.compress(table + b"".join(group) + b" " * spaces, 1))
    add_stream(b"/Seed %d" % seed, random.Random(seed).randbytes(padding))
    position = len(pdf)
    rows = [*packed, *streams, row(1, position, 0)]
    entries = b"/Type/XRef/Size %d/W[1 4 2]/Root 1 0 R/Filter/FlateDecode" % len(rows)
    add_stream(entries, zlib.compress(b"".join(rows), 1))
    return bytes(pdf + b"startxref\n%d\n%%%%EOF\n" % position)
