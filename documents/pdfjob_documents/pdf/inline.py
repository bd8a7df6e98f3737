"""Inline images, turned into image objects so that there is one kind of image to read and to blank."""

import pikepdf
from pikepdf import Name

from pdfjob_documents.pdf import values
from pdfjob_documents.pdf.values import Value, get


def make_xobject(pdf: pikepdf.Pdf, instruction: pikepdf.ContentStreamInlineImage, resources: Value) -> Value:
    """Make an image XObject of an inline image. A colour space that it names is looked up in `resources`."""
    inline = instruction.iimage
    stream = pdf.make_stream(inline.read_raw_bytes())
    for key, value in values.entries(inline.obj):
        if key != "/Length":
            stream[key] = value
    stream.Subtype = Name.Image
    if isinstance(space := get(stream, "/ColorSpace"), Name):
        stream.ColorSpace = get(resources, "/ColorSpace", str(space)) or space
    return stream
