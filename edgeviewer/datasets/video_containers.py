"""What a video's container shows about its frames, where OpenCV does not pass it on.

FFmpeg steps over a broken part of an AVI or Matroska file in silence, and what is left looks like
a sound video of variable rate. Only the container's own structure tells the two apart.
"""

import io
import struct
from collections.abc import Iterator
from enum import Enum, auto
from typing import IO

from edgeviewer.datasets import video_streams

_SEGMENT = 0x18538067
_CLUSTER = 0x1F43B675
_CUES = 0x1C53BB6B
# All that may stand in a Matroska file, its segment or a cluster (RFC 9559).
_MATROSKA_ELEMENTS = frozenset(
    {0x1A45DFA3, _SEGMENT, _CLUSTER, _CUES, 0x114D9B74, 0x1549A966, 0x1654AE6B, 0x1941A469}
    | {0x1043A770, 0x1254C367, 0xE7, 0x5854, 0xA7, 0xAB, 0xA3, 0xA0, 0xAF, 0xEC, 0xBF}
)
_FIRST_MP4_BOXES = (b"ftyp", b"moov", b"mdat", b"wide", b"free")
_UNKNOWN_LENGTH = 0xFFFFFFFF  # of a list in an AVI file that was written to a pipe
_ROUNDING_SECONDS = 0.005

Span = tuple[int, int]


class Container(Enum):
    """What it means when fewer frames are read than OpenCV counts."""

    EXACT = auto()  # the file lists every frame, so the others are lost
    BROKEN = auto()  # part of the file is missing or overwritten, so the others are lost
    ESTIMATED = auto()  # nothing: the count follows from a duration, or includes hidden frames


def examine_container(file: IO[bytes]) -> Container:
    start = file.read(12)
    size = file.seek(0, io.SEEK_END)
    try:
        if start[4:8] in _FIRST_MP4_BOXES:
            return _examine_mp4(file, size)
        if start.startswith(b"RIFF"):
            _walk_avi(file, size)
        elif start.startswith(b"\x1a\x45\xdf\xa3"):
            _walk_matroska(file, size)
        elif start.startswith(video_streams.PROGRAM_STREAM):
            video_streams.walk_program_stream(file, size)
        elif start == video_streams.ASF[:12]:
            video_streams.walk_asf(file, size)
        elif packet_size := video_streams.transport_packet_size(file):
            video_streams.walk_transport_stream(file, packet_size)
    except (IndexError, ValueError, struct.error):
        return Container.BROKEN
    return Container.ESTIMATED


def _walk_avi(file: IO[bytes], size: int) -> None:
    """Raise ValueError unless each chunk leads to the next, up to the end of the last frame."""
    position = 0
    while position + 8 <= size:
        file.seek(position)
        name, length, kind = struct.unpack("<4sI4s", file.read(12).ljust(12, b"\0"))
        if not name.replace(b" ", b"").isalnum():
            raise ValueError("not a chunk")
        end = position + 8 + length
        if name == b"RIFF" or (name == b"LIST" and kind in (b"movi", b"rec ")):
            if kind == b"movi" and end > size and length != _UNKNOWN_LENGTH:
                raise ValueError("cut short")
            position += 12
        elif name == b"idx1":  # the index of the frames before it, which no frame needs
            position = min(end, size)
        elif end > size:
            raise ValueError("cut short")
        else:
            position = end + length % 2


def _walk_matroska(file: IO[bytes], size: int) -> None:
    """Raise ValueError unless each element leads to the next, up to the end of the last frame."""
    file.seek(0)
    segment_end = size
    has_frames = False
    while file.tell() < segment_end:
        element, _ = _variable_integer(file)
        if element not in _MATROSKA_ELEMENTS:
            raise ValueError("not an element")
        if element == _CUES and has_frames:
            return
        marked_length, marker = _variable_integer(file)
        length = marked_length - marker
        is_open_ended = length == marker - 1  # as a live recording writes it
        if element == _SEGMENT:
            segment_end = size if is_open_ended else file.tell() + length
        elif element == _CLUSTER:
            has_frames = True
        elif file.tell() + length > size:
            raise ValueError("cut short")
        else:
            file.seek(length, io.SEEK_CUR)


def _variable_integer(file: IO[bytes]) -> tuple[int, int]:
    """Return an EBML number as it is written, and the bit in it that marks its width."""
    first = file.read(1)
    width = 9 - first[0].bit_length()
    return int.from_bytes(first + file.read(width - 1)), 1 << 7 * width


def _examine_mp4(file: IO[bytes], size: int) -> Container:
    top = list(_boxes(file, (0, size)))
    if any(name in (b"mdat", b"moof") and end > size for name, (_, end) in top):
        return Container.BROKEN
    if any(name == b"moof" for name, _ in top):  # fragments, which the count leaves out
        return Container.ESTIMATED
    movie = _find(file, (0, size), b"moov")
    movie_rate, _ = _rate_and_duration(_payload(file, _find(file, movie, b"mvhd")))
    for name, track in _boxes(file, movie):
        if name != b"trak":
            continue
        media = _find(file, track, b"mdia")
        if _payload(file, _find(file, media, b"hdlr"))[8:12] != b"vide":
            continue
        if b"edts" not in dict(_boxes(file, track)):
            return Container.EXACT
        # Trimming without coding again keeps the frames, and hides them with an edit list.
        edits = _payload(file, _find(file, _find(file, track, b"edts"), b"elst"))
        shown, first_shown = struct.unpack_from(">Qq" if edits[0] else ">Ii", edits, 8)
        media_rate, duration = _rate_and_duration(_payload(file, _find(file, media, b"mdhd")))
        shows_all = shown / movie_rate + _ROUNDING_SECONDS >= duration / media_rate
        if shows_all and 0 <= first_shown <= _first_frame_time(file, media):
            return Container.EXACT
        break
    return Container.ESTIMATED


def _first_frame_time(file: IO[bytes], media: Span) -> int:
    """Return when the first frame is shown, which is after zero where frames are reordered."""
    tables = dict(_boxes(file, _find(file, _find(file, media, b"minf"), b"stbl")))
    if b"ctts" not in tables:
        return 0
    return int.from_bytes(_payload(file, tables[b"ctts"])[12:16], signed=True)


def _boxes(file: IO[bytes], span: Span) -> Iterator[tuple[bytes, Span]]:
    """Yield the name of each MP4 box in this part of the file, and where its payload lies."""
    position, end = span
    while position + 8 <= end:
        file.seek(position)
        length, name = struct.unpack(">I4s", file.read(8))
        if length == 1:
            length = int.from_bytes(file.read(8))
        box_end = position + length if length >= 8 else end
        yield name, (file.tell(), box_end)
        position = box_end


def _find(file: IO[bytes], span: Span, wanted: bytes) -> Span:
    for name, payload in _boxes(file, span):
        if name == wanted:
            return payload
    raise ValueError("a box is missing")


def _payload(file: IO[bytes], span: Span) -> bytes:
    """Return the start of a box's payload, which holds every field that is read here."""
    file.seek(span[0])
    return file.read(32)


def _rate_and_duration(header: bytes) -> tuple[int, int]:
    """Return the ticks in a second and the length in ticks, from a movie's or a medium's header."""
    rate, duration = struct.unpack_from(">20xIQ" if header[0] else ">12xII", header)
    return max(rate, 1), duration
