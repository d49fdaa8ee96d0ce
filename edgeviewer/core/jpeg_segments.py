"""The structure of a JPEG file: its segments, its frame and its scans (ITU-T T.81, annex B)."""

import io
import math
import re
import struct
from collections.abc import Iterator
from typing import IO, NamedTuple

START_OF_IMAGE = b"\xff\xd8"
END_OF_IMAGE = b"\xff\xd9"
FRAME_MARKERS = frozenset(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
START_OF_SCAN = 0xDA
RESTART_INTERVAL = 0xDD
APP1 = 0xE1
RESTART_MARKER = re.compile(rb"\xff[\xd0-\xd7]")

_PROGRESSIVE_MARKERS = (0xC2, 0xCA)
_TABLE_MARKERS = (0xC4, 0xCC, 0xDB, RESTART_INTERVAL)
_WITHOUT_PAYLOAD = frozenset({0x00, 0x01, *range(0xD0, 0xD9)})
_END_OF_SCAN = re.compile(rb"\xff[^\x00\xd0-\xd7\xff]")


class Frame(NamedTuple):
    """`unit` is the width and height of a minimum coded unit, in pixels."""

    marker: int
    size: tuple[int, int]
    unit: tuple[int, int]
    components: bytes

    @property
    def is_progressive(self) -> bool:
        return self.marker in _PROGRESSIVE_MARKERS

    @property
    def units_across(self) -> int:
        return math.ceil(self.size[0] / self.unit[0])

    @property
    def unit_count(self) -> int:
        return self.units_across * math.ceil(self.size[1] / self.unit[1])


class Scan(NamedTuple):
    """One pass over the picture. `head` holds the segments between it and the scan before."""

    head: bytes
    coded: bytes
    components: bytes
    coefficients: range
    is_refinement: bool
    reaches_last_bit: bool


class Structure(NamedTuple):
    """A file without its metadata. `is_cut` says that it ends inside its last scan."""

    frame: Frame
    scans: list[Scan]
    restart_interval: int
    is_cut: bool

    def with_last_scan(self, coded: bytes) -> bytes:
        """Return a whole file in which the last scan holds these bytes."""
        return joined([*self.scans[:-1], self.scans[-1]._replace(coded=coded)])


def joined(scans: list[Scan]) -> bytes:
    return START_OF_IMAGE + b"".join(scan.head + scan.coded for scan in scans) + END_OF_IMAGE


def before_first_scan(file: IO[bytes]) -> Iterator[tuple[int, bytes]]:
    """Yield each segment's marker and payload, up to the first scan."""
    while (segment := _next_segment(file)) and segment[0] != START_OF_SCAN:
        yield segment


def find_frame(data: bytes) -> Frame:
    for marker, payload in before_first_scan(io.BytesIO(data)):
        if marker in FRAME_MARKERS:
            return parse_frame(marker, payload)
    raise ValueError("no frame")


def parse_frame(marker: int, payload: bytes) -> Frame:
    height, width, component_count = struct.unpack_from(">HHB", payload, 1)
    sampling = payload[7::3] if component_count > 1 else b"\x11"
    unit_width = 8 * max(1, *(factors >> 4 for factors in sampling))
    unit_height = 8 * max(1, *(factors & 15 for factors in sampling))
    return Frame(marker, (width, height), (unit_width, unit_height), payload[6::3])


def parse_structure(data: bytes) -> Structure:
    """Split the file into its scans, leaving out all that libjpeg would only warn about."""
    frame = find_frame(data)
    file = io.BytesIO(data)
    scans: list[Scan] = []
    head = b""
    restart_interval = 0
    is_cut = False
    while segment := _next_segment(file):
        marker, payload = segment
        if marker == RESTART_INTERVAL:
            restart_interval = int.from_bytes(payload)
        if marker in FRAME_MARKERS or marker in _TABLE_MARKERS:
            head += _written(marker, payload)
        if marker != START_OF_SCAN:
            continue
        if not frame.is_progressive:
            payload = payload[:-3] + b"\x00\x3f\x00"  # some cameras leave these fields at zero
        ending = _END_OF_SCAN.search(data, file.tell())
        is_cut = ending is None
        coded = file.read(ending.start() - file.tell()) if ending else file.read()
        first, last, bits = payload[-3:]
        scan = Scan(
            head=head + _written(marker, payload),
            coded=coded.rstrip(b"\xff"),
            components=payload[1:-3:2],
            coefficients=range(first, last + 1),
            is_refinement=bits >> 4 > 0,
            reaches_last_bit=bits & 15 == 0,
        )
        scans.append(scan)
        head = b""
        if not frame.is_progressive and len(scan.components) == len(frame.components):
            break
    return Structure(frame, scans, restart_interval, is_cut)


def with_size(head: bytes, size: tuple[int, int]) -> bytes:
    """Return the first scan's head, changed to describe a picture of another size."""
    file = io.BytesIO(head)
    changed = b""
    while segment := _next_segment(file):
        marker, payload = segment
        if marker in FRAME_MARKERS:
            payload = payload[:1] + struct.pack(">HH", size[1], size[0]) + payload[5:]
        changed += _written(marker, payload)
    return changed


def _written(marker: int, payload: bytes) -> bytes:
    return struct.pack(">BBH", 0xFF, marker, len(payload) + 2) + payload


def _next_segment(file: IO[bytes]) -> tuple[int, bytes] | None:
    """Return the next whole segment, passing over stray bytes as libjpeg does."""
    previous = b""
    while byte := file.read(1):
        marker = byte[0]
        if previous == b"\xff" and marker != 0xFF and marker not in _WITHOUT_PAYLOAD:
            if previous + byte == END_OF_IMAGE:
                return None
            length = max(int.from_bytes(file.read(2)) - 2, 0)
            payload = file.read(length)
            return (marker, payload) if len(payload) == length else None
        previous = byte
    return None
