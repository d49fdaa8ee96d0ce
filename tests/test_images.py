import os
import sys

import numpy as np
import pytest
from PIL import Image, ImageOps

import edgeviewer
from edgeviewer import EdgeviewerError
from edgeviewer.core.images import read_header, read_image
from support.files import coco, objects_of, write

ORANGE = (200, 100, 50)
MODES = [
    ("1", "png bmp tif", 1, (255,) * 3),
    ("L", "jpg png bmp tif webp", 100, (100,) * 3),
    ("LA", "png tif", (100, 255), (100,) * 3),
    ("P", "png bmp tif", ORANGE, ORANGE),
    ("RGB", "jpg png bmp tif webp", ORANGE, ORANGE),
    ("RGBA", "png webp tif bmp", (*ORANGE, 128), ORANGE),
    ("CMYK", "jpg tif", (55, 155, 205, 0), ORANGE),
    ("I;16", "png tif", 32768, (128,) * 3),
    ("I", "tif", 32768, (128,) * 3),
    ("F", "tif", 0.5, (128,) * 3),
]


@pytest.mark.parametrize(
    ("mode", "suffix", "stored", "rgb"),
    [(m, s, v, e) for m, kinds, v, e in MODES for s in kinds.split()],
)
def test_every_ordinary_mode(tmp_path, mode, suffix, stored, rgb):
    Image.new(mode, (8, 4), stored).save(path := tmp_path / f"a.{suffix}")
    pixels = read_image(path)
    assert (pixels.shape, pixels.dtype) == ((4, 8, 3), np.uint8)
    assert pixels[1, 1, ::-1].tolist() == pytest.approx(rgb, abs=3)


def test_sixteen_bits_are_scaled_not_clipped(tmp_path):
    Image.fromarray(np.uint16([[0, 256, 32768, 65535]])).save(tmp_path / "a.png")
    assert read_image(tmp_path / "a.png")[0, :, 0].tolist() == [0, 1, 128, 255]


def marked(path, orientation):
    image, exif = Image.new("RGB", (40, 20)), Image.Exif()
    image.paste((255, 255, 255), (0, 0, 16, 8))
    exif[0x0112] = orientation
    image.save(path, exif=exif)
    return path


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "tif"])
def test_exif_rotation_agrees_with_pillow(tmp_path, orientation, suffix):
    with Image.open(path := marked(tmp_path / f"a.{suffix}", orientation)) as image:
        upright = ImageOps.exif_transpose(image).convert("L")
    assert read_header(path).upright_size == upright.size
    assert ((read_image(path)[..., 1] > 127) == (np.asarray(upright) > 127)).all()


@pytest.mark.parametrize(("size", "box"), [((20, 40), [12, 0, 8, 16]), ((40, 20), [0, 0, 16, 8])])
def test_labels_decide_whether_rotation_applies(tmp_path, size, box):
    marked(tmp_path / "a.jpg", 6)
    dataset = edgeviewer.open_dataset(write(tmp_path, {"labels.json": coco([box], size=size)}))
    x1, y1, x2, y2 = dataset.truth.rows.boxes[0].astype(int)
    assert dataset.image(0).read()[y1:y2, x1:x2].min() > 200
    assert edgeviewer.open_dataset(tmp_path, exif="ignore").sizes.tolist() == [[40, 20]]


@pytest.mark.parametrize("suffix", ["jpg", "png", "bmp", "webp", "tif"])
@pytest.mark.parametrize("share", [0, 0.02, 0.5])
def test_a_cut_file_is_refused_by_name(tmp_path, suffix, share):
    noise = np.random.default_rng(0).integers(256, size=(64, 64, 3), dtype=np.uint8)
    Image.fromarray(noise).save(path := tmp_path / f"cut.{suffix}")
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * share)])
    with pytest.raises(EdgeviewerError, match=rf"cut\.{suffix}: .*damaged"):
        read_image(path)


NAMES = ["données 图片", "a b#c?%20'&"] + [os.fsdecode(b"latin-\xe9")] * (sys.platform == "linux")


@pytest.mark.parametrize("name", NAMES, ids=ascii)
def test_any_path_runs_reopens_and_exports(tmp_path, name):
    root = write(
        tmp_path / name,
        {
            f"{name}.png": (60, 40),
            f"{name}.txt": "0 .5 .5 .5 .5",
            "m.onnx": edgeviewer.DEMO_MODEL.read_bytes(),
        },
    )
    edgeviewer.run(root / "m.onnx", root, root / f"{name}.evrun")
    run = edgeviewer.open_run(root / f"{name}.evrun")
    assert (run.failures, list(objects_of(run.dataset).values())) == (
        {},
        [[("class 0", 15, 10, 45, 30)]],
    )
    edgeviewer.export(run, root / "out")
    assert read_image(root / "out" / f"{name}.png").shape == (40, 60, 3)
