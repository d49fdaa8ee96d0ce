"""Images deeper than eight bits get one range that suits their dataset."""

import struct

import cv2
import numpy as np
import pytest

from edgeviewer import DEMO_DATASET, EdgeviewerError
from edgeviewer.core.images import ImageFile, find_pixel_range, read_header, read_image

COLOUR = cv2.resize(cv2.imread(str(DEMO_DATASET / "images" / "belt_001.jpg")), (192, 128))
COLOUR[:8, :8] = 0
COLOUR[-8:, -8:] = 255
GREY = COLOUR[..., 1]


def files_of(folder, images, suffix="png"):
    files = [ImageFile(folder / f"{index}.{suffix}") for index in range(len(images))]
    for file, image in zip(files, images, strict=True):
        assert cv2.imwrite(str(file.path), image)
    return files


def read_first(files):
    return files[0]._replace(pixel_range=find_pixel_range(files)).read()


@pytest.mark.parametrize("bits", [8, 10, 12, 14, 16])
@pytest.mark.parametrize("suffix", ["png", "tif", "pnm"])
@pytest.mark.parametrize("picture", [GREY, COLOUR], ids=["grey", "colour"])
def test_a_cameras_depth_is_found(tmp_path, bits, suffix, picture):
    step = 1 << (bits - 8)
    noise = np.random.default_rng(bits).integers(step, size=picture.shape, dtype=np.uint16)
    files = files_of(tmp_path, [picture.astype(np.uint16) * step + noise], suffix)
    assert read_header(files[0].path).deep
    assert find_pixel_range(files) == (0, 2**bits - 1)
    assert (read_first(files) == np.atleast_3d(picture)).all()


@pytest.mark.parametrize(
    ("dtype", "black", "step"),
    [
        ("uint16", 7400, 3),
        ("uint16", 29000, 8),
        ("int16", -1000, 12),
        ("int32", 0, 4000),
        ("float32", 0, 1 / 255),
        ("float32", 0, 1),
        ("float32", 290, 0.1),
        ("float64", -1, 2 / 255),
    ],
)
@pytest.mark.parametrize("picture", [GREY, COLOUR], ids=["grey", "colour"])
def test_bands_signs_and_floats_fill_the_range(tmp_path, dtype, black, step, picture):
    files = files_of(tmp_path, [(black + picture.astype(float) * step).astype(dtype)], "tif")
    assert np.abs(read_first(files).astype(int) - np.atleast_3d(picture)).max() <= 1


@pytest.mark.parametrize(("black", "step"), [(0, 16), (7400, 3)])
def test_hot_and_dead_pixels_do_not_count(tmp_path, black, step):
    image = black + GREY.astype(np.uint16) * step
    generator = np.random.default_rng(0)
    image.flat[generator.integers(image.size, size=30)] = generator.integers(20000, 65536, 30)
    image.flat[generator.integers(image.size, size=30)] = 0
    image[60:66, 60:66] = 65535
    assert (
        np.abs(read_first(files_of(tmp_path, [image]))[..., 0] - GREY.astype(int)) > 1
    ).sum() < 99


def test_gaps_in_a_float_image_do_not_count(tmp_path):
    image = GREY / np.float32(255)
    image[20:30] = np.nan
    image[30:32] = np.inf
    image[32:40] = -9999
    files = files_of(tmp_path, [image, np.full_like(image, np.nan)], "tif")
    assert find_pixel_range(files) == (0, 1)
    assert not read_first(files)[20:30].any()


def test_a_dark_image_stays_darker_than_the_rest(tmp_path):
    files = files_of(tmp_path, [GREY.astype(np.uint16) * 2, GREY.astype(np.uint16) * 16])
    assert (read_first(files)[..., 0] == GREY // 8).all()


def test_dark_pictures_in_the_full_range_are_not_brightened(tmp_path):
    files = files_of(tmp_path, [(GREY // 8).astype(np.uint16) * 257])
    assert find_pixel_range(files) == (0, 65535)


def test_eight_bit_and_unreadable_files_are_left_alone(tmp_path):
    files = [*files_of(tmp_path, [COLOUR]), ImageFile(tmp_path / "absent.png")]
    assert find_pixel_range(files) is None
    assert find_pixel_range([]) is None
    assert (files[0]._replace(pixel_range=(100, 120)).read() == COLOUR).all()


def test_a_lone_image_gets_its_own_range(tmp_path):
    (file,) = files_of(tmp_path, [GREY.astype(np.uint16) * 16])
    assert (read_image(file.path)[..., 0] == GREY).all()


def with_tiff_tag(path, tag, old, new):
    before, after = (struct.pack("<HHIH", tag, 3, 1, value) for value in (old, new))
    path.write_bytes(path.read_bytes().replace(before, after))
    return path


def test_a_deep_tiff_may_say_that_zero_is_white(tmp_path):
    (file,) = files_of(tmp_path, [65535 - GREY.astype(np.uint16) * 257], "tif")
    assert (read_image(with_tiff_tag(file.path, 262, 1, 0))[..., 0] == GREY).all()


def test_deep_planes_are_refused_not_scrambled(tmp_path):
    (file,) = files_of(tmp_path, [COLOUR.astype(np.uint16) * 257], "tif")
    with pytest.raises(EdgeviewerError, match="separate planes"):
        read_image(with_tiff_tag(file.path, 284, 1, 2))
