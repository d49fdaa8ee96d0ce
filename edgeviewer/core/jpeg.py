"""Decoding a JPEG, and judging a faulty one by how much of its picture was lost.

libjpeg paints what it lacks in grey and only warns. OpenCV and Pillow drop that warning, so the
decoding goes through simplejpeg, which raises it and gives the same pixels.
"""

import math
import random
import re

import cv2
import numpy as np
import simplejpeg

from edgeviewer.core import jpeg_segments
from edgeviewer.core.image_damage import MOST_LOST, DamagedError, check_loss
from edgeviewer.core.jpeg_seams import has_seam
from edgeviewer.core.jpeg_segments import END_OF_IMAGE, Frame, Scan, Structure
from edgeviewer.core.objects import Array

_OPENCV_MODES = {
    1: cv2.IMREAD_COLOR,
    2: cv2.IMREAD_REDUCED_COLOR_2,
    4: cv2.IMREAD_REDUCED_COLOR_4,
    8: cv2.IMREAD_REDUCED_COLOR_8,
}
_MOST_UNREFINED = 0.5  # of the picture, where only the last bit of its finest detail is missing
_MOST_PADDING = 8  # bytes before a restart marker; some webcams write a few
_NOISE = random.Random(0).randbytes(1024).replace(b"\xff", b"\x55")
_LEFT_OVER = re.compile(r"(\d+) extraneous bytes")
_BLANK_RUN = bytes(48)
_IN_THE_MIDDLE = "is damaged in the middle, which shifts or stains the picture from there on"


def decode_jpeg(data: bytes, reduction: int = 1) -> Array:
    """Return BGR pixels, `reduction` (1, 2, 4 or 8) times smaller. Raises DamagedError."""
    frame = jpeg_segments.find_frame(data)
    try:
        pixels = _decode(data, frame, reduction, strict=True)
    except ValueError:
        return _decode_faulty(data, reduction)
    # A progressive file that was closed after its first scans draws no warning.
    if frame.is_progressive and data.count(b"\xff\xda") < 6:
        scans = jpeg_segments.parse_structure(data).scans
        if not _covers(scans, frame.components[:1]):
            raise DamagedError("is cut short or damaged: only its first, blurred passes are there")
    return pixels


def _decode(data: bytes, frame: Frame, reduction: int = 1, *, strict: bool = False) -> Array:
    """Decode the file. With `strict`, whatever libjpeg warns about raises ValueError."""
    if len(frame.components) == 4:  # the libraries turn CMYK into different colours
        if strict and (complaint := _complaint(data)):
            raise ValueError(complaint)
        return _decode_with_opencv(data, reduction)
    width, height = (math.ceil(side / reduction) for side in frame.size)
    smallest = {"min_width": width, "min_height": height} if reduction > 1 else {}
    try:
        pixels: Array = simplejpeg.decode_jpeg(data, "BGR", strict=strict, **smallest)
    except ValueError:
        if strict:
            raise
        return _decode_with_opencv(data, reduction)  # it knows more kinds of chroma subsampling
    return pixels


def _decode_with_opencv(data: bytes, reduction: int) -> Array:
    mode = _OPENCV_MODES[reduction] | cv2.IMREAD_IGNORE_ORIENTATION
    pixels = cv2.imdecode(np.frombuffer(data, np.uint8), mode)
    if pixels is None:
        raise DamagedError
    return pixels


def _complaint(data: bytes) -> str:
    """Return libjpeg's first complaint about the file, or nothing if it is sound."""
    try:
        simplejpeg.decode_jpeg(data, "BGR", min_width=1, min_height=1)
    except ValueError as error:
        return "" if "subsampling" in str(error) else str(error)
    return ""


def _decode_faulty(data: bytes, reduction: int) -> Array:
    structure = jpeg_segments.parse_structure(data)
    frame = structure.frame
    whole_scans = [scan for scan in structure.scans if scan.reaches_last_bit]
    if not _covers(whole_scans, frame.components):
        raise DamagedError
    if len(structure.scans) > 1 and _complaint(jpeg_segments.joined(structure.scans[:-1])):
        raise DamagedError(_IN_THE_MIDDLE)
    coded = structure.scans[-1].coded
    if _complaint(structure.with_last_scan(coded)):
        coded = coded.rstrip(b"\0")  # padding, or the part of a download that never came
    _check_end(structure, coded)
    if len(structure.scans) == 1 and structure.restart_interval:
        _check_intervals(structure, coded)
    elif not structure.is_cut:
        _check_middle(structure, coded)
    # The file's own metadata is kept, since it says how the colours are coded.
    end = data.rfind(structure.scans[-1].coded) + len(coded)
    return _decode(data[:end] + END_OF_IMAGE, frame, reduction)


def _covers(scans: list[Scan], components: bytes) -> bool:
    """Tell whether the scans hold all 64 coefficients of each of these components."""
    for component in components:
        bands = [scan.coefficients for scan in scans if component in scan.components]
        if len(set().union(*bands)) < 64:
            return False
    return True


def _check_end(structure: Structure, coded: bytes) -> None:
    """Find where the data runs out, by seeing where noise put at its end changes the picture.

    Looking for grey would also find the grey that was really there.
    """
    frame = structure.frame
    plain = _decode(structure.with_last_scan(coded), frame)
    noisy = _decode(structure.with_last_scan(coded[:-3].rstrip(b"\xff") + _NOISE), frame)
    changed = (plain != noisy).any(axis=2)
    # Smoothed chroma reaches one pixel into the units around, so their edges are not looked at.
    width, height = frame.unit
    changed[height - 1 :: height] = False
    changed[:, width - 1 :: width] = False
    rows = np.flatnonzero(changed.any(axis=1))
    if not len(rows):
        return
    unit_row = int(rows[0]) // height
    columns = np.flatnonzero(changed[unit_row * height : (unit_row + 1) * height].any(axis=0))
    units_begun = unit_row * frame.units_across + int(columns[0]) // width + 1
    lost = 1 - units_begun / frame.unit_count
    check_loss(lost, _MOST_UNREFINED if structure.scans[-1].is_refinement else MOST_LOST)


def _check_intervals(structure: Structure, coded: bytes) -> None:
    """Damage ends at the next restart marker, so each interval is tried as a picture by itself."""
    frame = structure.frame
    units = structure.restart_interval
    expected = math.ceil(frame.unit_count / units)
    *intervals, _ = jpeg_segments.RESTART_MARKER.split(coded)
    numbers = [marker[1] % 8 for marker in jpeg_segments.RESTART_MARKER.findall(coded)]
    if numbers != [index % 8 for index in range(len(numbers))]:
        raise DamagedError(_IN_THE_MIDDLE)
    across = math.gcd(units, frame.units_across)
    size = (across * frame.unit[0], min(units // across * frame.unit[1], 0xFFFF))
    scan = structure.scans[0]
    head = jpeg_segments.with_size(scan.head, size)
    damaged = 0
    for interval in intervals:
        complaint = _complaint(jpeg_segments.joined([scan._replace(head=head, coded=interval)]))
        if complaint and not 0 < _bytes_left_over(complaint) <= _MOST_PADDING:
            damaged += 1
    missing = max(expected - len(intervals) - 1, 0)
    if damaged and missing:
        raise DamagedError(_IN_THE_MIDDLE)
    check_loss((damaged + missing) / expected)


def _check_middle(structure: Structure, coded: bytes) -> None:
    """A closed file with too few or too many bytes may have gone wrong anywhere before its end."""
    closed = structure.with_last_scan(coded)
    complaint = _complaint(closed)
    if not complaint:
        return
    if (
        not ("premature end" in complaint or _bytes_left_over(complaint))
        or _bytes_left_over(complaint) > MOST_LOST * len(coded)
        or _BLANK_RUN in coded
        or has_seam(_decode(closed, structure.frame), structure.frame.unit)
    ):
        raise DamagedError(_IN_THE_MIDDLE)


def _bytes_left_over(complaint: str) -> int:
    stated = _LEFT_OVER.search(complaint)
    return int(stated[1]) if stated else 0
