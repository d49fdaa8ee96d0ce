"""A faulty image is read if nearly all of its picture is there, and refused if not."""

import io
import random
from contextlib import suppress

import cv2
import numpy as np
import pytest
from PIL import Image

from edgeviewer import DEMO_DATASET, EdgeviewerError
from edgeviewer.core.image_damage import DamagedError, check_loss
from edgeviewer.core.images import read_image

END = b"\xff\xd9"
SCENE = cv2.imread(str(DEMO_DATASET / "images" / "belt_001.jpg"))[100:420, 100:580]
JPEG_KINDS = {
    "baseline": ("RGB", {}),
    "optimised": ("RGB", {"optimize": True, "subsampling": 0}),
    "progressive": ("RGB", {"progressive": True}),
    "restarts": ("RGB", {"restart_marker_rows": 1}),
    "many restarts": ("RGB", {"restart_marker_blocks": 4}),
    "grey": ("L", {}),
    "cmyk": ("CMYK", {}),
}
every_jpeg = pytest.mark.parametrize("kind", JPEG_KINDS)


def saved(pixels, format, mode="RGB", **options):
    file = io.BytesIO()
    Image.fromarray(pixels[..., ::-1]).convert(mode).save(file, format, **options)
    return file.getvalue()


def jpeg(kind, pixels=SCENE):
    mode, options = JPEG_KINDS[kind]
    return saved(pixels, "JPEG", mode, quality=90, **options)


@pytest.fixture
def read(tmp_path):
    def read_data(data, **options):
        (tmp_path / "photo.jpg").write_bytes(data)
        return read_image(tmp_path / "photo.jpg", **options)

    return read_data


def share_wrong(pixels, sound):
    return (cv2.absdiff(pixels, sound).max(axis=2) > 16).mean()


@every_jpeg
def test_a_sound_jpeg_has_opencvs_pixels(read, kind):
    data = jpeg(kind, SCENE[:317, :475])
    modes = {None: cv2.IMREAD_COLOR, 150: cv2.IMREAD_REDUCED_COLOR_2, 9: cv2.IMREAD_REDUCED_COLOR_8}
    for enough, mode in modes.items():
        expected = cv2.imdecode(np.frombuffer(data, np.uint8), mode)
        assert np.array_equal(read(data, enough=enough), expected)


@every_jpeg
def test_faults_that_lose_nothing_change_nothing(read, kind):
    data = jpeg(kind)
    tables = data.index(b"\xff\xdb")
    for faulty in (
        data[:-2],
        data[:-1],
        data + b"trailing \xff\xd8 bytes",
        data[:-2] + bytes(3000),
        data[:-2] + bytes(3000) + END,
        data[:-2] + b"a camera's padding, of some length" + END,
        data[:tables] + b"stray" + data[tables:],
    ):
        assert np.array_equal(read(faulty), read(data))


@every_jpeg
@pytest.mark.parametrize("ending", [b"", END, bytes(20), bytes(18) + END])
def test_a_jpeg_may_lack_its_last_bytes(read, kind, ending):
    data = jpeg(kind)
    assert share_wrong(read(data[:-20] + ending), read(data)) < 0.01


@every_jpeg
@pytest.mark.parametrize("share", [0.1, 0.5])
def test_a_jpeg_that_lost_much_is_refused(read, kind, share):
    data = jpeg(kind)
    kept = data[: int(len(data) * share)]
    zeros = bytes(len(data) - len(kept))
    for ending in (b"", END, zeros, zeros + END):
        with pytest.raises(EdgeviewerError, match=r"photo\.jpg: .*damaged"):
            read(kept + ending)


@every_jpeg
def test_a_patch_in_the_middle_is_refused(read, kind):
    data = jpeg(kind)
    start = len(data) // 3
    length = len(data) // 10
    for patch in (b"", bytes(length), random.Random(0).randbytes(length)):
        with pytest.raises(EdgeviewerError, match="damaged"):
            read(data[:start] + patch + data[start + length :])


def test_restart_markers_confine_a_small_patch(read):
    data = jpeg("many restarts")
    start = data.index(b"\xff\xd3", len(data) // 2) + 6
    assert share_wrong(read(data[:start] + data[start + 30 :]), read(data)) < 0.01


def test_a_progressive_jpeg_needs_more_than_its_first_pass(read):
    data = jpeg("progressive")
    second_scan = data.index(b"\xff\xda", data.index(b"\xff\xda") + 2)
    with pytest.raises(EdgeviewerError, match="blurred"):
        read(data[:second_scan] + END)


@every_jpeg
def test_real_grey_is_not_taken_for_loss(read, kind):
    half_grey = SCENE.copy()
    half_grey[160:] = 128
    data = jpeg(kind, half_grey)
    for nearly_whole in (data, data[:-2], data[:-4], data[:-4] + END):
        assert share_wrong(read(nearly_whole), read(data)) < 0.001


@pytest.mark.parametrize("format", ["PNG", "WEBP", "GIF", "AVIF"])
def test_zeros_may_follow_a_picture_but_not_replace_it(read, format):
    data = saved(SCENE, format)
    assert np.array_equal(read(data + bytes(5000)), read(data))
    with pytest.raises(EdgeviewerError, match="damaged"):
        read(data[: len(data) // 2].ljust(len(data), b"\0"))


@pytest.mark.parametrize("format", ["PNG", "BMP", "PPM", "WEBP", "GIF"])
def test_other_formats_may_lack_their_last_bytes(read, format):
    data = saved(SCENE, format)
    for missing in (1, 2) if format == "GIF" else (1, 12):
        assert share_wrong(read(data[:-missing]), read(data)) < 0.02


@pytest.mark.parametrize("format", ["PNG", "BMP", "PPM", "WEBP", "GIF", "TIFF", "AVIF", "JPEG"])
def test_a_cut_file_is_nearly_whole_or_refused(read, format):
    data = saved(SCENE[:160, :240], format)
    sound = read(data)
    lengths = random.Random(0).sample(range(len(data)), 25)
    for length in [*lengths, *range(0, 60, 3), *range(len(data) - 400, len(data), 40)]:
        with suppress(EdgeviewerError):
            assert share_wrong(read(data[:length]), sound) < 0.03


@pytest.mark.parametrize(
    ("format", "options"),
    [
        ("PNG", {}),
        ("GIF", {}),
        ("WEBP", {}),
        ("AVIF", {}),
        ("TIFF", {"compression": "tiff_lzw"}),
        ("TIFF", {"compression": "tiff_adobe_deflate"}),
    ],
)
def test_other_formats_with_a_patch_are_refused(read, format, options):
    data = saved(SCENE, format, **options)
    start = len(data) // 3
    with pytest.raises(EdgeviewerError, match="damaged"):
        read(data[:start] + bytes(start) + data[2 * start :])


@pytest.mark.parametrize("format", ["PNG", "BMP", "PPM", "WEBP", "GIF", "TIFF", "AVIF", "JPEG"])
def test_a_scrambled_header_gives_pixels_or_our_own_error(read, format):
    data = saved(SCENE[:24, :32], format)
    generator = random.Random(0)
    for _ in range(60):
        scrambled = bytearray(data)
        scrambled[generator.randrange(min(len(data), 300))] = generator.randrange(256)
        with suppress(EdgeviewerError):
            pixels = read(bytes(scrambled))
            assert (pixels.dtype, pixels.shape[2]) == (np.uint8, 3)


def test_a_loss_just_above_the_allowance_does_not_read_as_within_it():
    with pytest.raises(DamagedError, match=r"2\.1% of the picture is lost, and at most 2% may be"):
        check_loss(0.0201)
