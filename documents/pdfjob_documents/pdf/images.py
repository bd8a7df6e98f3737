"""Copies images into a new file, with areas blanked in their own samples.

Colour space, depth and masks stay as they are. A blank takes the image's darkest colour and is opaque. An image
without blanks keeps its compressed data, less whatever rides along in it; where that cannot be told apart, as in a
fax, its samples are compressed anew.
"""

import io
import math
import re
import zlib
from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np
import pikepdf
from numpy.typing import NDArray
from pikepdf import Array, Dictionary, Name, Stream
from PIL import Image, ImageDraw, JpegImagePlugin

from pdfjob_documents.pdf import copying, limits, pdfium, values
from pdfjob_documents.pdf.copying import Copier
from pdfjob_documents.pdf.files import MalformedError
from pdfjob_documents.pdf.geometry import Matrix, corners, multiply
from pdfjob_documents.pdf.values import Value, get

Samples = NDArray[np.uint8]

_JPEG, _JPX = "/DCTDecode", "/JPXDecode"
_BILEVEL = ("/CCITTFaxDecode", "/JBIG2Decode")
#: A JPEG marker. A stuffed zero and the restart markers are part of a scan's data.
_MARKER = re.compile(rb"\xff+([^\0\xd0-\xd7\xff])")
_START_OF_IMAGE, _END_OF_IMAGE, _START_OF_SCAN, _APP0, _APP14 = 0xD8, 0xD9, 0xDA, 0xE0, 0xEE
#: JPEG 2000 markers: the two that open a codestream (SOC and SIZ), the start of its data (SOD), and a comment (COM).
_JPX_START, _JPX_DATA, _JPX_COMMENT = b"\xff\x4f\xff\x51", b"\xff\x93", b"\xff\x64"
#: From this Predictor on, each row starts with a byte that names its PNG filter.
_FIRST_PNG_PREDICTOR = 10

Image.MAX_IMAGE_PIXELS = None  # The policy's limit is checked instead, before anything is decoded.


def make_compressed_stream(target: pikepdf.Pdf, data: bytes, entries: Dictionary | None = None) -> Value:
    stream = target.make_stream(b"", entries or Dictionary())
    stream.write(zlib.compress(data, 4), filter=Name.FlateDecode)
    return stream


def list_planes(image: Value) -> Iterator[tuple[str, Value]]:
    """Yield the image's own samples under no key, then each of its masks."""
    yield "", image
    for key in "/SMask", "/Mask":
        if isinstance(mask := get(image, key), Stream) and min(limits.size(mask)):
            yield key, mask


def is_stencil(image: Value) -> bool:
    return get(image, "/ImageMask") is True


def stored_size(image: Value) -> tuple[int, int]:
    """Return the size that decoding gives. A JPEG has a size of its own, whatever the dictionary says."""
    if _find_codec(image) in (_JPEG, _JPX):
        with suppress(OSError), Image.open(io.BytesIO(_read_encoded(image)), formats=["JPEG", "JPEG2000"]) as picture:
            return max(picture.size, limits.size(image), key=math.prod)
    return limits.size(image)


def copy_blanked(copier: Copier, image: Value, blanks: Sequence[Matrix]) -> Value:
    """Copy an image and its masks, with parts blanked.

    `blanks` take the unit square to parts of the image's unit square.
    """
    copies = {
        key: _copy_plane_blanked(copier, plane, blanks, key == "/SMask") if blanks else _copy_cleaned(copier, plane)
        for key, plane in list_planes(image)
    }
    copy = copies.pop("")
    for key, mask in copies.items():
        copy[key] = mask
    if isinstance(colour_key := get(image, "/Mask"), Array):
        copy.Mask = [int(level) for level in values.numbers(colour_key)]
    return copy


def copy_verbatim(copier: Copier, image: Value) -> Value:
    """Copy one plane without its masks, and with its data untouched."""
    copy = copier.target.make_stream(b"", copier.copy_entries(image, copying.IMAGE))
    copy.write(image.read_raw_bytes(), type_check=False)
    for key in "/Filter", "/DecodeParms":
        if (value := get(image, key)) is not None:
            copy[key] = copier.copy(value, copying.FILTER)
    copy.Subtype = Name.Image
    return copy


def _get_last(image: Value, key: str) -> Value:
    """Return the last item of an entry that may be an array, or None if it has none."""
    listed = values.items(get(image, key))
    return listed[-1] if listed else None


def _find_codec(image: Value) -> str:
    """Return the image codec that is the last filter, or "" if there is none."""
    name = values.name(_get_last(image, "/Filter"))
    name = {"/DCT": _JPEG, "/CCF": _BILEVEL[0]}.get(name, name)
    return name if name in (_JPEG, _JPX, *_BILEVEL) else ""


def _read_encoded(image: Value) -> bytes:
    """Return the data as the last filter, which is an image codec, gets it."""
    *outer, _ = values.items(image.Filter)
    if not outer:
        return bytes(image.read_raw_bytes())
    with pikepdf.new() as scratch:
        inner = scratch.make_stream(image.read_raw_bytes())
        inner.Filter = Array(outer)
        if parameters := values.items(get(image, "/DecodeParms"))[: len(outer)]:
            inner.DecodeParms = Array([Copier(scratch).copy(item, copying.FILTER) for item in parameters])
        return limits.decode(inner)


def _measure_samples(image: Value) -> tuple[int, int, int]:
    """Count the samples in a pixel, bits in a sample, and bytes in a row."""
    count = copying.count_components(get(image, "/ColorSpace"))
    bits = int(values.number(get(image, "/BitsPerComponent"), 8))
    if is_stencil(image) or _find_codec(image) in _BILEVEL:
        count = bits = 1
    if bits not in (1, 2, 4, 8, 16) or not 0 < count <= 32:
        raise MalformedError("no such image")
    row = (limits.size(image)[0] * count * bits + 7) // 8
    if row * limits.size(image)[1] > limits.STREAM_BYTES:
        raise limits.exceeded("bytes in one decoded stream", limits.STREAM_BYTES)
    return count, bits, row


def _copy_cleaned(copier: Copier, image: Value) -> Value:
    """Copy one plane that has no blanks, without the metadata and spare bytes in its data."""
    copy, codec = copy_verbatim(copier, image), _find_codec(image)
    if codec == _JPEG:
        parameters = _get_last(copy, "/DecodeParms")
        copy.write(strip_jpeg(_read_encoded(image)), filter=Name.DCTDecode, decode_parms=parameters)
    elif codec == _JPX:
        copy.write(_strip_jpx(_read_encoded(image)), filter=Name.JPXDecode)
    elif codec:
        return _copy_plane_blanked(copier, image, (), is_alpha=False)
    elif not _holds_only_samples(image):
        needed = _measure_samples(image)[2] * limits.size(image)[1]
        copy.write(zlib.compress(memoryview(limits.decode_or_drop(image))[:needed], 4), filter=Name.FlateDecode)
    return copy


def _holds_only_samples(image: Value) -> bool:
    """Tell whether an image's data is its samples and no more.

    Rows below the last, and bytes after the end of the compressed data, could hold anything.
    """
    if list(map(values.name, values.items(get(image, "/Filter")))) != ["/FlateDecode"]:
        return False
    parameters = _get_last(image, "/DecodeParms")
    _, _, row = _measure_samples(image)
    if values.number(get(parameters, "/Predictor")) >= _FIRST_PNG_PREDICTOR:
        row += 1
    room = row * limits.size(image)[1]
    inflater = zlib.decompressobj()
    with suppress(zlib.error):
        room -= len(inflater.decompress(image.read_raw_bytes(), room + 1))
    return room >= 0 and inflater.eof and not inflater.unused_data.strip()


def strip_jpeg(data: bytes) -> bytes:
    """Return a JPEG without EXIF, XMP, thumbnails, comments and trailers. Nothing is compressed again."""
    kept, position = [b"\xff\xd8"], 0
    while found := _MARKER.search(data, position):
        marker = found[1][0]
        if marker == _END_OF_IMAGE:
            break
        start, end = found.end() - 2, found.end()
        if marker != _START_OF_IMAGE:  # which has no length
            end += int.from_bytes(data[start + 2 : start + 4])
        if marker == _START_OF_SCAN:  # whose data runs on to the next marker
            following = _MARKER.search(data, end)
            end = following.start() if following else len(data)
        position = end
        # JFIF and Adobe segments say how colours are coded, so they stay, cut down to their fixed fields.
        if marker == _APP0 and data[start + 4 : start + 9] == b"JFIF\0":
            kept.append(b"\xff\xe0\0\x10JFIF\0\1\1\0\0\1\0\1\0\0")
        elif marker == _APP14 and data[start + 4 : start + 9] == b"Adobe":
            kept.append(b"\xff\xee\0\x0e" + data[start + 4 : start + 16])
        elif 0xC0 <= marker < _APP0 and marker != _START_OF_IMAGE:  # frames, tables and scans
            kept.append(data[start:end])
    return b"".join([*kept, b"\xff\xd9"])


def _strip_jpx(data: bytes) -> bytes:
    """Keep only the boxes that decoding needs, and blank the comments."""
    kept, position = [], 0
    while data[4:8] == b"jP  " and position + 8 <= len(data):
        length = int.from_bytes(data[position : position + 4])
        if length == 1:  # The real length follows the box's type, in 64 bits.
            length = int.from_bytes(data[position + 8 : position + 16])
        elif length == 0:  # The box runs to the end.
            length = len(data)
        if data[position + 4 : position + 8] in (b"jP  ", b"ftyp", b"rreq", b"jp2h", b"jp2c"):
            kept.append(data[position : position + length])
        position += max(length, 8)
    bare = bytearray(b"".join(kept) or data)
    position = bare.find(_JPX_START) + 2
    while position > 1:
        marker = bytes(bare[position : position + 2])
        if marker in (b"", _JPX_DATA):
            break
        end = min(position + 2 + int.from_bytes(bare[position + 2 : position + 4]), len(bare))
        if marker == _JPX_COMMENT:
            bare[position + 6 : end] = b" " * (end - position - 6)
        position = end
    return bytes(bare)


def find_covered(blank: Matrix, width: int, height: int) -> tuple[slice, slice, NDArray[np.bool_]]:
    """Find the rows and columns around a blank, and which pixels there it touches."""
    points = corners(multiply(blank, (width, 0, 0, -height, 0, height)))
    xs, ys = zip(*points, strict=True)
    left, right = (min(max(n, 0), width) for n in (math.floor(min(xs)), math.ceil(max(xs))))
    top, bottom = (min(max(n, 0), height) for n in (math.floor(min(ys)), math.ceil(max(ys))))
    is_upright = min(abs(xs[0] - xs[1]), abs(ys[0] - ys[1])) < 0.5
    mask = Image.new("1", (right - left, bottom - top), is_upright)
    if not is_upright:
        ImageDraw.Draw(mask).polygon([(x - left, y - top) for x, y in points], fill=1, outline=1)
    return slice(top, bottom), slice(left, right), np.asarray(mask).reshape(bottom - top, right - left)


def _copy_plane_blanked(copier: Copier, image: Value, blanks: Sequence[Matrix], is_alpha: bool) -> Value:
    """Copy one plane with its blanks filled. A JPEG or JPEG 2000 keeps its codec, and the rest become Flate."""
    count, bits, row = _measure_samples(image)
    copy = copy_verbatim(copier, image)
    codec = _find_codec(image)
    if codec in (_JPEG, _JPX):
        _blank_picture(copy, Image.open(io.BytesIO(_read_encoded(image))), blanks, is_alpha, codec)
        return copy
    width, height = limits.size(image)
    data = _decode_bilevel(image) if codec else limits.decode_or_drop(image)
    rows = np.zeros((height, row), np.uint8)
    rows.reshape(-1)[: len(data)] = np.frombuffer(data, np.uint8)[: rows.size]
    del data

    def unpack(band: Samples) -> Samples:
        """Return the samples with the last axis holding one pixel: its bytes, or its bits."""
        if bits >= 8:
            return band.reshape(len(band), width, count * bits // 8)
        return np.unpackbits(band, axis=1, count=width * count * bits).reshape(len(band), width, count * bits)

    level = _find_fill_level(copy, is_alpha)
    if level is None:
        x, y = _find_darkest(copy)
        fill = unpack(rows[y : y + 1])[0, x].copy()
    else:
        fill = np.uint8(level * (255 if bits >= 8 else 1))
    for blank in blanks:
        down, across, inside = find_covered(blank, width, height)
        band = unpack(rows[down])
        band[:, across][inside] = fill
        if bits < 8 and band.size:
            rows[down] = np.packbits(band.reshape(len(band), -1), axis=1)
    copy.write(zlib.compress(rows.data, 4), filter=Name.FlateDecode)
    return copy


def _find_fill_level(image: Value, is_alpha: bool) -> int | None:
    """Tell whether black, or opaque, is all zeros or all ones, where the dictionary alone tells."""
    space = get(image, "/ColorSpace")
    family = values.name([*values.items(space), None][0])
    is_plain = family in ("/DeviceGray", "/DeviceRGB", "/CalGray", "/CalRGB", "/ICCBased")
    if not (is_alpha or is_stencil(image) or (is_plain and copying.count_components(space) < 4)):
        return None
    first, second, *_ = *values.numbers(get(image, "/Decode")), 0, 1
    return int((first > second) != is_alpha)


def _find_darkest(image: Value) -> tuple[int, int]:
    """Find the column and the row of the darkest pixel."""
    with pikepdf.new() as scratch:
        grey = pdfium.decode_samples(scratch, copy_verbatim(Copier(scratch), image))
    y, x = divmod(int(grey.argmin()), grey.shape[1])
    return x, y


def _decode_bilevel(image: Value) -> bytes:
    """Decode the packed bits of a fax or JBIG2 image."""
    with pikepdf.new() as scratch:
        copy = copy_verbatim(Copier(scratch), image)
        copy.ImageMask, copy.ColorSpace, copy.BitsPerComponent = False, Name.DeviceGray, 1
        copy.Decode = [0, 1]
        return np.packbits(pdfium.decode_samples(scratch, copy) > 127, axis=1).tobytes()


def _blank_picture(copy: Value, picture: Image.Image, blanks: Sequence[Matrix], is_alpha: bool, codec: str) -> None:
    """Fill the blanks in a JPEG or JPEG 2000 picture, and write it to `copy` in the same codec."""
    level = _find_fill_level(copy, is_alpha)
    if level is None or picture.mode not in ("L", "RGB"):
        x, y = _find_darkest(copy)
        fill = picture.getpixel((min(x, picture.width - 1), min(y, picture.height - 1)))
    else:
        fill = (255 * level,) * len(picture.getbands())
    for blank in blanks:
        down, across, inside = find_covered(blank, *picture.size)
        if inside.size:
            picture.paste(fill, (across.start, down.start), Image.fromarray(inside))  # type: ignore[arg-type]
    buffer = io.BytesIO()
    picture.info.clear()
    if codec == _JPX:
        picture.save(buffer, "JPEG2000", irreversible=True, quality_mode="dB", quality_layers=[46])
    else:
        # The same tables and sampling, so that the blocks that were not touched come out almost as they went in.
        assert isinstance(picture, JpegImagePlugin.JpegImageFile)
        picture.save(buffer, "JPEG", qtables=picture.quantization, subsampling=JpegImagePlugin.get_sampling(picture))
    copy.write(buffer.getvalue(), filter=Name(codec))
