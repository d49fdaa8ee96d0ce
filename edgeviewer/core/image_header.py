"""An image's format, size, rotation and depth, read without decoding it.

Pillow's readers for JPEG, TIFF, WebP and GIF obey the host program's pixel limit and warn through
its filters, and its TIFF reader refuses colour in floats. Those few fields are read here instead.
"""

import io
import re
import struct
from pathlib import Path
from typing import IO, Any, NamedTuple

from PIL import AvifImagePlugin, BmpImagePlugin, ExifTags, PngImagePlugin

from edgeviewer.core import jpeg_segments
from edgeviewer.core.errors import EdgeviewerError

REPLACE_IT = "Replace the file, or take it out of the dataset."
# What Pillow, pillow-heif and struct raise for a damaged file.
PARSING_ERRORS = (
    EOFError,
    LookupError,
    OSError,
    OverflowError,
    RuntimeError,
    SyntaxError,
    ValueError,
    struct.error,
)

_TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_TIFF_INTEGERS = {1: "B", 3: "H", 4: "I", 8: "h", 9: "i", 16: "Q"}
_TAGS = ExifTags.Base
_WANTED_TAGS = (
    _TAGS.ImageWidth,
    _TAGS.ImageLength,
    _TAGS.BitsPerSample,
    _TAGS.Orientation,
    _TAGS.PhotometricInterpretation,
    _TAGS.PlanarConfiguration,
    _TAGS.SampleFormat,
    _TAGS.SamplesPerPixel,
)
_XMP_ORIENTATION = re.compile(rb'tiff:Orientation(?:="|>)([1-8])')
_TRANSPOSED = (5, 6, 7, 8)


class Header(NamedTuple):
    """`deep` says that the samples have more than eight bits, and so need a pixel range.

    `white` is their highest value, where a deep file states one below what 16 bits can hold.
    """

    stored_size: tuple[int, int]
    orientation: int
    format: str
    deep: bool = False
    white: int | None = None

    @property
    def is_transposed(self) -> bool:
        return self.orientation in _TRANSPOSED

    @property
    def upright_size(self) -> tuple[int, int]:
        return self.stored_size[::-1] if self.is_transposed else self.stored_size


def parse_header(file: IO[bytes], path: str | Path) -> Header:
    """Read the header of whichever format the file's first bytes name, whatever its suffix."""
    cause = "is damaged, or not a JPEG, PNG, BMP, WebP, TIFF, AVIF, HEIC, GIF or PNM image"
    try:
        header = _parse_by_signature(file, path)
    except PARSING_ERRORS as error:
        raise EdgeviewerError(path, cause, REPLACE_IT) from error
    if header is None or min(header.stored_size) <= 0:
        raise EdgeviewerError(path, cause, REPLACE_IT)
    return header


def open_heic(file: IO[bytes], path: str | Path) -> Any:
    """Open the file with pillow-heif, without registering that library with Pillow."""
    try:
        import pillow_heif
    except ImportError as error:
        fix = "Install its reader (pip install pillow-heif), or convert the file to JPEG or PNG."
        raise EdgeviewerError(path, "is a HEIC image", fix) from error
    return pillow_heif.open_heif(file, bgr_mode=True)


def pnm_fields(start: bytes) -> list[int]:
    """Return the width, the height and the value of white that open a PBM, PGM or PPM file."""
    fields = re.sub(rb"#[^\r\n]*", b" ", start[2:]).split(maxsplit=3)
    is_bitmap = start[:2] in (b"P1", b"P4")
    return [int(fields[0]), int(fields[1]), 1 if is_bitmap else int(fields[2])]


def _parse_by_signature(file: IO[bytes], path: str | Path) -> Header | None:
    start = file.read(64)
    file.seek(0)
    if start.startswith(b"\xff\xd8\xff"):
        return _jpeg(file)
    if start.startswith(b"\x89PNG"):
        png = PngImagePlugin.PngImageFile(file)
        orientation = _orientation(png.info.get("exif", b""), png.info.get("xmp", b""))
        return Header(png.size, orientation, "PNG", deep=start[24] > 8)
    if start.startswith(b"BM"):
        return Header(BmpImagePlugin.BmpImageFile(file).size, 1, "BMP")
    if start.startswith(_TIFF_SIGNATURES):
        return _tiff(file)
    if start.startswith(b"RIFF") and start[8:12] == b"WEBP":
        return _webp(file)
    if start.startswith((b"GIF87a", b"GIF89a")):
        width, height = struct.unpack_from("<HH", start, 6)
        return Header((width, height), 1, "GIF")
    if re.match(rb"P[1-6][\s#]", start):
        width, height, white = pnm_fields(file.read(1 << 16))
        # Writers put 65535 on whatever they are given in 16 bits, so that value says nothing.
        stated = white if 255 < white < 65535 else None
        return Header((width, height), 1, "PNM", deep=white > 255, white=stated)
    if start[4:8] == b"ftyp":
        brands = start[8 : int.from_bytes(start[:4])]
        if b"avif" in brands or b"avis" in brands:
            avif = AvifImagePlugin.AvifImageFile(file)  # gives the container's rotation as EXIF
            return Header(avif.size, _orientation(avif.info.get("exif", b"")), "AVIF")
        if re.search(rb"he[iv][cxms]|m[is]f1", brands):
            return Header(open_heic(file, path).size, 1, "HEIC")  # libheif turns it upright
    return None


def _jpeg(file: IO[bytes]) -> Header | None:
    size = None
    exif = b""
    xmp = b""
    for marker, payload in jpeg_segments.before_first_scan(file):
        if marker in jpeg_segments.FRAME_MARKERS:
            size = jpeg_segments.parse_frame(marker, payload).size
        elif marker == jpeg_segments.APP1 and payload.startswith(b"Exif\0\0"):
            exif += payload[6:]
        elif marker == jpeg_segments.APP1:
            xmp += payload
    return Header(size, _orientation(exif, xmp), "JPEG") if size else None


def _tiff(file: IO[bytes]) -> Header:
    tags = tiff_tags(file)
    size = (tags[_TAGS.ImageWidth], tags[_TAGS.ImageLength])
    if tags.get(_TAGS.Orientation) in _TRANSPOSED:  # OpenCV turns a TIFF upright as it decodes
        size = size[::-1]
    return Header(size, 1, "TIFF", deep=tags.get(_TAGS.BitsPerSample, 1) > 8)


def _webp(file: IO[bytes]) -> Header | None:
    start = file.read(30)
    if start[12:16] == b"VP8 ":
        width, height = struct.unpack_from("<HH", start, 26)
        return Header((width & 0x3FFF, height & 0x3FFF), 1, "WEBP")
    if start[12:16] == b"VP8L":
        (bits,) = struct.unpack_from("<I", start, 21)
        return Header(((bits & 0x3FFF) + 1, (bits >> 14 & 0x3FFF) + 1), 1, "WEBP")
    if start[12:16] != b"VP8X" or len(start) < 30:
        return None
    width = int.from_bytes(start[24:27], "little") + 1
    height = int.from_bytes(start[27:30], "little") + 1
    metadata = {b"EXIF": b"", b"XMP ": b""}
    while len(chunk := file.read(8)) == 8 and any(chunk):
        name, length = struct.unpack("<4sI", chunk)
        end = file.tell() + length + length % 2
        if name in metadata:
            metadata[name] = file.read(min(length, 1 << 20))
        file.seek(end)
    return Header((width, height), _orientation(metadata[b"EXIF"], metadata[b"XMP "]), "WEBP")


def _orientation(exif: bytes, xmp: bytes = b"") -> int:
    """Return the EXIF orientation. As in Pillow, XMP counts only where EXIF leaves it out."""
    if not exif:
        return 1
    try:
        tags = tiff_tags(io.BytesIO(exif.replace(b"Exif\0\0", b"", exif[:12].count(b"Exif"))))
    except PARSING_ERRORS:
        return 1  # the picture is sound without it
    if _TAGS.Orientation in tags:
        return tags[_TAGS.Orientation]
    stated = _XMP_ORIENTATION.search(xmp)
    return int(stated[1]) if stated else 1


def tiff_tags(file: IO[bytes]) -> dict[int, int]:
    """Return the first value of each wanted tag, from a TIFF file or an EXIF block."""
    start = file.read(16)
    order = {b"II": "<", b"MM": ">"}[start[:2]]
    is_big = b"+" in start[2:4]
    offset = struct.Struct(order + ("Q" if is_big else "I"))
    count = struct.Struct(order + ("Q" if is_big else "H"))
    entry = struct.Struct(order + ("HHQ8s" if is_big else "HHI4s"))
    file.seek(offset.unpack_from(start, offset.size)[0])
    (entry_count,) = count.unpack(file.read(count.size))
    table = file.read(min(entry_count, 4096) * entry.size)
    tags: dict[int, int] = {}
    for position in range(0, len(table) - entry.size + 1, entry.size):
        tag, kind, value_count, field = entry.unpack_from(table, position)
        if tag not in _WANTED_TAGS or kind not in _TIFF_INTEGERS:
            continue
        value = struct.Struct(order + _TIFF_INTEGERS[kind])
        if value_count * value.size > len(field):  # the field says where the values are
            file.seek(offset.unpack(field)[0])
            field = file.read(value.size)
        tags.setdefault(tag, value.unpack_from(field)[0])
    return tags
