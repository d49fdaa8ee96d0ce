import os
import subprocess
import sys
import warnings

import numpy as np
import pytest
from PIL import Image, ImageFile, ImageOps

import edgeviewer
from edgeviewer import EdgeviewerError
from edgeviewer.core.images import read_header, read_image
from support.files import coco, objects_of, write

ORANGE = (200, 100, 50)
MODES = [
    ("1", "png bmp tif gif pbm", 1, (255,) * 3),
    ("L", "jpg png bmp tif webp avif gif pnm", 100, (100,) * 3),
    ("LA", "png tif", (100, 255), (100,) * 3),
    ("P", "png bmp tif", ORANGE, ORANGE),
    ("RGB", "jpg png bmp tif webp avif gif pnm", ORANGE, ORANGE),
    ("RGBA", "png webp tif bmp avif", (*ORANGE, 128), ORANGE),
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
    more = {"save_all": True, "append_images": [image.rotate(180)]} if path.suffix == ".mpo" else {}
    image.save(path, exif=exif, **more)
    return path


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "tif", "avif", "mpo"])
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


@pytest.mark.parametrize("suffix", ["jpg", "png", "bmp", "webp", "tif", "avif", "gif", "ppm"])
@pytest.mark.parametrize("share", [0, 0.02, 0.5])
def test_a_cut_file_is_refused_by_name(tmp_path, suffix, share):
    noise = np.random.default_rng(0).integers(256, size=(64, 64, 3), dtype=np.uint8)
    Image.fromarray(noise).save(path := tmp_path / f"cut.{suffix}")
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * share)])
    with pytest.raises(EdgeviewerError, match=rf"cut\.{suffix}: .*damaged"):
        read_image(path)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_heic_is_turned_once(tmp_path, orientation):
    pillow_heif = pytest.importorskip("pillow_heif")
    with Image.open(marked(tmp_path / "a.png", orientation)) as image:
        upright = ImageOps.exif_transpose(image).convert("L")
        pillow_heif.encode(
            "RGB", image.size, image.tobytes(), tmp_path / "a.heic", exif=image.info["exif"]
        )
    assert read_header(tmp_path / "a.heic").upright_size == upright.size
    assert ((read_image(tmp_path / "a.heic")[..., 1] > 127) == (np.asarray(upright) > 127)).all()
    assert "HEIF" not in Image.OPEN


def test_heic_without_its_reader_says_what_to_install(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    (tmp_path / "a.heic").write_bytes(b"\0\0\0\x18ftypheic\0\0\0\0mif1heic")
    with pytest.raises(EdgeviewerError, match="pip install pillow-heif"):
        read_image(tmp_path / "a.heic")


@pytest.mark.parametrize("format", ["PNG", "AVIF", "GIF", "PPM", "WEBP", "TIFF"])
def test_content_decides_the_format(tmp_path, format):
    Image.new("RGB", (8, 4), ORANGE).save(tmp_path / "a.jpg", format)
    assert read_image(tmp_path / "a.jpg")[1, 1, ::-1].tolist() == pytest.approx(ORANGE, abs=3)


def test_class_folders_keep_every_format(tmp_path):
    for name in ("cat/a.avif", "cat/b.ppm", "dog/c.gif", "dog/d.pgm", "dog/e.jpg"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        Image.new("L", (8, 4)).save(tmp_path / name)
    assert len(edgeviewer.open_dataset(tmp_path)) == 5


def test_a_gif_gives_its_first_frame_whatever_follows(tmp_path):
    noise = np.random.default_rng(0).integers(256, size=(32, 32, 3), dtype=np.uint8)
    first = Image.new("RGB", (32, 32), ORANGE).quantize()
    path = tmp_path / "a.gif"
    first.save(path, save_all=True, append_images=[Image.fromarray(noise)], transparency=0)
    path.write_bytes(path.read_bytes()[:-200])
    assert (read_image(path)[..., ::-1] == ORANGE).all()


@pytest.mark.parametrize("data", [b"P5 2 1 15\n\0\x0f", b"P2\n# a note\n2 1\n15\n0 15\n"])
def test_a_pgm_says_which_value_is_white(tmp_path, data):
    (tmp_path / "a.pgm").write_bytes(data)
    assert read_image(tmp_path / "a.pgm")[0, :, 0].tolist() == [0, 255]


@pytest.mark.parametrize("suffix", ["jpg", "png", "bmp", "webp", "tif", "avif", "gif", "ppm"])
def test_the_hosts_pillow_settings_do_not_matter(tmp_path, monkeypatch, suffix):
    path = tmp_path / f"a.{suffix}"
    Image.new("RGB", (64, 48), ORANGE).save(path, exif=b"Exif\0\0II*\0\x08\0\0\0\0\0\0\0\0\0")
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 100)
    monkeypatch.setattr(ImageFile, "LOAD_TRUNCATED_IMAGES", True)
    with warnings.catch_warnings(action="error"):
        assert read_image(path).shape == (48, 64, 3)


def test_a_damaged_exif_block_draws_no_warning(tmp_path):
    Image.new("RGB", (8, 4)).save(tmp_path / "a.jpg", exif=b"Exif\0\0II*\0\x08\0\0\0\x09\0ab")
    with warnings.catch_warnings(action="error"):
        assert read_header(tmp_path / "a.jpg").upright_size == (8, 4)


def test_reading_leaves_the_host_program_as_it_was(tmp_path):
    script = """
import os, pathlib, warnings, cv2, numpy
from PIL import Image

def state():
    level = cv2.utils.logging.getLogLevel()
    return Image.MAX_IMAGE_PIXELS, list(warnings.filters), level, dict(os.environ)

before = state()
from edgeviewer.core.images import read_image
from edgeviewer.datasets.video import Video
black = numpy.zeros((16, 16, 3), "u1")
cv2.imwrite("a.jpg", black)
writer = cv2.VideoWriter("a.avi", cv2.VideoWriter.fourcc(*"MJPG"), 5, (16, 16))
writer.write(black)
writer.release()
read_image(pathlib.Path("a.jpg"))
Video(pathlib.Path("a.avi")).advance()
assert state() == before
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)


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
