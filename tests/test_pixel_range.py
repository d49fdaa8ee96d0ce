"""Images deeper than eight bits get one range that suits their dataset."""

import struct

import cv2
import numpy as np
import pytest

from edgeviewer import DEMO_DATASET, EdgeviewerError, open_dataset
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
    return files[0]._replace(pixel_range=find_pixel_range(files).ends).read()


@pytest.mark.parametrize("bits", [8, 10, 12, 14, 16])
@pytest.mark.parametrize("suffix", ["png", "tif", "pnm"])
@pytest.mark.parametrize("picture", [GREY, COLOUR], ids=["grey", "colour"])
def test_a_cameras_depth_is_found(tmp_path, bits, suffix, picture):
    step = 1 << (bits - 8)
    noise = np.random.default_rng(bits).integers(step, size=picture.shape, dtype=np.uint16)
    files = files_of(tmp_path, [picture.astype(np.uint16) * step + noise], suffix)
    assert read_header(files[0].path).deep
    assert find_pixel_range(files).ends == (0, 2**bits - 1)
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
    assert find_pixel_range(files).ends == (0, 1)
    assert not read_first(files)[20:30].any()


def test_a_dark_image_stays_darker_than_the_rest(tmp_path):
    files = files_of(tmp_path, [GREY.astype(np.uint16) * 2, GREY.astype(np.uint16) * 16])
    assert (read_first(files)[..., 0] == GREY // 8).all()


def test_dark_pictures_in_the_full_range_are_not_brightened(tmp_path):
    files = files_of(tmp_path, [(GREY // 8).astype(np.uint16) * 257])
    assert find_pixel_range(files).ends == (0, 65535)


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


def with_bits(bits):
    step = 1 << (bits - 8)
    noise = np.random.default_rng(bits).integers(step, size=GREY.shape, dtype=np.uint16)
    return GREY.astype(np.uint16) * step + noise


def worst_error(dataset):
    pictures = (dataset.image(index).read()[..., 0] for index in range(len(dataset)))
    return max(np.abs(picture.astype(int) - GREY).max() for picture in pictures)


WIDENED = GREY.astype(np.uint16) * 257
UNIT = GREY / np.float32(255)


@pytest.mark.parametrize(
    "images",
    [
        [with_bits(16)] + [with_bits(12)] * 5,
        [with_bits(12)] * 3 + [with_bits(16)] + [with_bits(12)] * 60,  # not among those sampled
        [with_bits(12), WIDENED, WIDENED],
        [UNIT, with_bits(16)],
        [UNIT, WIDENED],
        [UNIT, UNIT, GREY.astype(np.float32)],
    ],
)
def test_an_image_of_another_depth_does_not_darken_the_rest(tmp_path, images):
    files_of(tmp_path, images, "tif")
    dataset = open_dataset(tmp_path)
    assert worst_error(dataset) <= 1
    assert not dataset.doubt


@pytest.mark.parametrize("others", [10, 12, 16])
def test_a_stated_white_is_honoured(tmp_path, others):
    for name, samples, bits in (("a", with_bits(10) // 4, 10), ("b", with_bits(others), others)):
        header = b"P5 192 128 %d\n" % (2**bits - 1)
        (tmp_path / f"{name}.pgm").write_bytes(header + samples.astype(">u2").tobytes())
    dataset = open_dataset(tmp_path)
    assert (dataset.image(0).read()[..., 0] == GREY // 4).all()
    assert (dataset.image(1).read()[..., 0] == GREY).all()
    assert (read_image(tmp_path / "a.pgm")[..., 0] == GREY // 4).all()
    assert open_dataset(tmp_path, pixel_range=(0, 256)).image(0).read().max() == 255


def test_night_frames_keep_the_range_of_the_few_bright_ones(tmp_path):
    files_of(tmp_path, [with_bits(16) // dimming for dimming in (1, 17, 22, 25, 30, 45, 60, 70)])
    dataset = open_dataset(tmp_path)
    assert (dataset.pixel_range, dataset.doubt) == ((0, 65535), "")
    assert (dataset.image(4).read()[..., 0] == GREY // 30).mean() > 0.9


@pytest.mark.parametrize(
    "images", [[with_bits(12), with_bits(16)] * 3, [GREY.astype(np.float32), with_bits(16)]]
)
def test_depths_that_cannot_be_told_apart_are_doubted(tmp_path, images):
    files_of(tmp_path, images, "tif")
    assert "--pixel-range" in open_dataset(tmp_path).doubt
    assert not open_dataset(tmp_path, pixel_range=(0, 65535)).doubt
