"""Uploaded pictures, as PDF pages: upright by their EXIF, which is dropped, and never compressed again with loss."""

import io
import warnings
import zlib
from collections.abc import Iterator

import pikepdf
from pikepdf import Array, Dictionary, Name
from PIL import ExifTags, Image, ImageOps, TiffImagePlugin

from pdfjob.resources.policy import Limits
from pdfjob.resources.reasons import Problem, Reason
from pdfjob_documents.pdf import files, images, limits, syntax
from pdfjob_documents.pdf.geometry import IDENTITY, Matrix, multiply
from pdfjob_documents.pdf.values import Value

_SPACES = {"1": "/DeviceGray", "L": "/DeviceGray", "RGB": "/DeviceRGB", "CMYK": "/DeviceCMYK"}
#: For each EXIF orientation, what turns the stored unit square upright.
_UPRIGHT: dict[int, Matrix] = {
    2: (-1, 0, 0, 1, 1, 0),
    3: (-1, 0, 0, -1, 1, 1),
    4: (1, 0, 0, -1, 0, 1),
    5: (0, -1, -1, 0, 1, 1),
    6: (0, -1, 1, 0, 0, 1),
    7: (0, 1, 1, 0, 0, 0),
    8: (0, 1, -1, 0, 1, 0),
}
#: The longer side, in points, of a picture that states no believable resolution: that of A4.
_PAPER = 842
#: A stated resolution is believed in this range of dots to an inch, if it makes each side shorter than so many inches.
_LEAST_DPI, _MOST_DPI, _MOST_INCHES = 90, 4800, 50
#: A picture with no such resolution is given at least this one.
_SCREEN_DPI = 96
#: A picture this many times as long as it is wide is not fitted to A4, but to 190 inches: PDF's limit is 200.
_LONG_RATIO, _LONG_INCHES = 3, 190
_STRIP_OFFSETS, _STRIP_BYTE_COUNTS, _TILE_OFFSETS, _TILE_BYTE_COUNTS = 273, 279, 324, 325  # TIFF tags


def _read_frames(data: bytes) -> Iterator[Image.Image]:
    """Yield a TIFF's pages. Other formats have one: their further frames are previews, depth maps or animation."""
    formats = ["JPEG", "PNG", "TIFF"]
    if data[4:8] == b"ftyp":
        from pi_heif import register_heif_opener

        register_heif_opener(thumbnails=False, depth_images=False, aux_images=False, decode_threads=1)
        formats = ["HEIF"]
    with warnings.catch_warnings(action="ignore"), Image.open(io.BytesIO(data), formats=formats) as picture:
        yield picture
        while picture.format == "TIFF":
            try:
                picture.seek(picture.tell() + 1)
            except EOFError:
                return
            except TypeError:  # how Pillow meets a directory that lies past the end
                raise ValueError("no such page") from None
            yield picture


def measure(number: int, data: bytes, most: Limits) -> list[tuple[int, int]]:
    """Read the size of each page, from the headers."""
    sizes: list[tuple[int, int]] = []
    for picture in _read_frames(data):
        limits.check_pixels(*picture.size, most.max_image_pixels)
        if len(sizes) == most.max_pages:
            raise Problem(Reason.TOO_MANY_PAGES, limit=most.max_pages)
        if not _is_whole(picture, data):
            raise Problem(Reason.TRUNCATED_FILE, source=number)
        if picture.width * picture.height * (1 if picture.mode in ("1", "L") else 3) > limits.STREAM_BYTES:
            raise limits.exceeded("bytes in one decoded stream", limits.STREAM_BYTES)
        sizes.append(picture.size)
    return sizes


def _is_whole(picture: Image.Image, data: bytes) -> bool:
    """Tell whether the file holds all of this frame's data, without decoding it."""
    if isinstance(picture, TiffImagePlugin.TiffImageFile):
        tags = picture.tag_v2
        starts = tags.get(_STRIP_OFFSETS) or tags.get(_TILE_OFFSETS) or ()
        lengths = tags.get(_STRIP_BYTE_COUNTS) or tags.get(_TILE_BYTE_COUNTS) or ()
        return all(start + length <= len(data) for start, length in zip(starts, lengths, strict=False))
    if picture.format == "PNG":
        return b"\0\0\0\0IEND" in data
    if picture.format == "HEIF":
        position = 0
        while position + 8 <= len(data) and (length := int.from_bytes(data[position : position + 4])):
            if length == 1:  # The real length follows the box's type, in 64 bits.
                length = int.from_bytes(data[position + 8 : position + 16])
            position += max(length, 8)
        return position <= len(data)
    return images.strip_jpeg(data)[-12:] in data  # That ends in an end marker whether or not the file has one.


def as_pdf(data: bytes) -> bytes:
    """Make a PDF with a page for each frame of a picture."""
    with pikepdf.new() as pdf:
        for picture in _read_frames(data):
            _add_page(pdf, picture, data)
        return files.save(pdf)


def _add_page(pdf: pikepdf.Pdf, picture: Image.Image, data: bytes) -> None:
    """Append a page that shows a picture upright. A JPEG keeps its compressed data, and is turned by a matrix."""
    profile = picture.info.get("icc_profile")
    across, down = (float(dots) for dots in picture.info.get("dpi", (0, 0)))
    orientation = picture.getexif().get(ExifTags.Base.Orientation, 1)
    turn = IDENTITY
    if picture.format in ("JPEG", "MPO"):
        image = _make_xobject(pdf, picture, images.strip_jpeg(data), Name.DCTDecode)
        if picture.mode == "CMYK" and "adobe" in picture.info:
            image.Decode = [1, 0] * 4
        turn = _UPRIGHT.get(orientation, turn)
        size = picture.size[::-1] if turn[1] else picture.size
    else:
        ImageOps.exif_transpose(picture, in_place=True)
        image, size = _embed_pixels(pdf, picture), picture.size
    if profile and profile[16:20] == b"RGB " and image.ColorSpace == Name.DeviceRGB:
        image.ColorSpace = Array([Name.ICCBased, pdf.make_stream(profile, N=3)])
    if orientation in (5, 6, 7, 8):  # These swap the axes.
        across, down = down, across
    across, down = _choose_resolution(size, across, down)
    # PDF's smallest page is 3 points a side.
    width, height = round(max(size[0] * 72 / across, 3), 2), round(max(size[1] * 72 / down, 3), 2)
    page = Dictionary(Type=Name.Page, MediaBox=[0, 0, width, height], Resources=Dictionary(XObject=Dictionary(I=image)))
    page.Contents = pdf.make_stream(syntax.format_numbers(*multiply(turn, (width, 0, 0, height, 0, 0))) + b"cm /I Do")
    pdf.pages.append(pikepdf.Page(pdf.make_indirect(page)))


def _choose_resolution(size: tuple[int, ...], across: float, down: float) -> tuple[float, float]:
    """Return the stated dots to an inch if they are believable, or else those that fit the picture to a page."""
    is_in_range = _LEAST_DPI <= min(across, down) <= max(across, down) <= _MOST_DPI
    if is_in_range and max(size[0] / across, size[1] / down) < _MOST_INCHES:
        return across, down
    is_long = max(size) >= _LONG_RATIO * min(size)
    fitting = max(size) / _LONG_INCHES if is_long else max(size) * 72 / _PAPER
    dots = max(fitting, _SCREEN_DPI)
    return dots, dots


def _embed_pixels(pdf: pikepdf.Pdf, picture: Image.Image) -> Value:
    """Make an image XObject of a picture's decoded pixels, with its transparency as a soft mask."""
    alpha = None
    if picture.mode.startswith(("I", "F")):
        picture = picture.convert("F").point(lambda level: level / 257).convert("L")  # from 16 bits to 8
    elif picture.has_transparency_data:
        picture = picture.convert("RGBA")
        alpha = picture.getchannel("A")
    picture = picture if picture.mode in _SPACES else picture.convert("RGB")
    image = _make_xobject(pdf, picture, zlib.compress(picture.tobytes(), 4), Name.FlateDecode)
    if alpha and alpha.getextrema() != (255, 255):
        image.SMask = _embed_pixels(pdf, alpha)
    return image


def _make_xobject(pdf: pikepdf.Pdf, picture: Image.Image, data: bytes, codec: Name) -> Value:
    image = pdf.make_stream(b"", Subtype=Name.Image, Width=picture.width, Height=picture.height)
    image.ColorSpace, image.BitsPerComponent = Name(_SPACES[picture.mode]), 1 if picture.mode == "1" else 8
    image.write(data, filter=codec)
    return image
