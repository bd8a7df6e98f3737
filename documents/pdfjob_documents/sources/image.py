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


def _frames(data: bytes) -> Iterator[Image.Image]:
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
    for picture in _frames(data):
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
    if isinstance(picture, TiffImagePlugin.TiffImageFile):
        tags = picture.tag_v2
        starts, lengths = tags.get(273) or tags.get(324) or (), tags.get(279) or tags.get(325) or ()
        return all(start + length <= len(data) for start, length in zip(starts, lengths, strict=False))
    if picture.format == "PNG":
        return b"\0\0\0\0IEND" in data
    if picture.format == "HEIF":
        position = 0
        while position + 8 <= len(data) and (length := int.from_bytes(data[position : position + 4])):
            position += max(int.from_bytes(data[position + 8 : position + 16]) if length == 1 else length, 8)
        return position <= len(data)
    return images.strip_jpeg(data)[-12:] in data  # That ends in an end marker whether or not the file has one.


def as_pdf(data: bytes) -> bytes:
    with pikepdf.new() as pdf:
        for picture in _frames(data):
            _add_page(pdf, picture, data)
        return files.save(pdf)


def _add_page(pdf: pikepdf.Pdf, picture: Image.Image, data: bytes) -> None:
    profile = picture.info.get("icc_profile")
    across, down = (float(dots) for dots in picture.info.get("dpi", (0, 0)))
    orientation = picture.getexif().get(ExifTags.Base.Orientation, 1)
    turn = IDENTITY
    if picture.format in ("JPEG", "MPO"):
        image = _image(pdf, picture, images.strip_jpeg(data), Name.DCTDecode)
        if picture.mode == "CMYK" and "adobe" in picture.info:
            image.Decode = [1, 0] * 4
        turn = _UPRIGHT.get(orientation, turn)
        size = picture.size[::-1] if turn[1] else picture.size
    else:
        ImageOps.exif_transpose(picture, in_place=True)
        image, size = _decoded(pdf, picture), picture.size
    if profile and profile[16:20] == b"RGB " and image.ColorSpace == Name.DeviceRGB:
        image.ColorSpace = Array([Name.ICCBased, pdf.make_stream(profile, N=3)])
    across, down = (down, across) if orientation in (5, 6, 7, 8) else (across, down)
    if not (90 <= min(across, down) <= max(across, down) <= 4800 and max(size[0] / across, size[1] / down) < 50):
        across = down = max(max(size) * 72 / _PAPER, 96) if max(size) < 3 * min(size) else max(max(size) / 190, 96)
    width, height = round(max(size[0] * 72 / across, 3), 2), round(max(size[1] * 72 / down, 3), 2)
    page = Dictionary(Type=Name.Page, MediaBox=[0, 0, width, height], Resources=Dictionary(XObject=Dictionary(I=image)))
    page.Contents = pdf.make_stream(syntax.format_numbers(*multiply(turn, (width, 0, 0, height, 0, 0))) + b"cm /I Do")
    pdf.pages.append(pikepdf.Page(pdf.make_indirect(page)))


def _decoded(pdf: pikepdf.Pdf, picture: Image.Image) -> Value:
    alpha = None
    if picture.mode.startswith(("I", "F")):
        picture = picture.convert("F").point(lambda level: level / 257).convert("L")
    elif picture.has_transparency_data:
        picture = picture.convert("RGBA")
        alpha = picture.getchannel("A")
    picture = picture if picture.mode in _SPACES else picture.convert("RGB")
    image = _image(pdf, picture, zlib.compress(picture.tobytes(), 4), Name.FlateDecode)
    if alpha and alpha.getextrema() != (255, 255):
        image.SMask = _decoded(pdf, alpha)
    return image


def _image(pdf: pikepdf.Pdf, picture: Image.Image, data: bytes, codec: Name) -> Value:
    image = pdf.make_stream(b"", Subtype=Name.Image, Width=picture.width, Height=picture.height)
    image.ColorSpace, image.BitsPerComponent = Name(_SPACES[picture.mode]), 1 if picture.mode == "1" else 8
    image.write(data, filter=codec)
    return image
