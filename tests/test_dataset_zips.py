"""A zip opens as the folder that it would unpack to."""

import random
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pytest

import edgeviewer
from edgeviewer import DEMO_DATASET, DEMO_MODEL, EdgeviewerError, open_dataset
from edgeviewer.core import archives
from edgeviewer.core.files import read_bytes
from edgeviewer.jobs.opening import kind_of
from support.files import cli, objects_of, write, zipped
from test_datasets import EXPECTED, FORMATS, IMAGE, only_image


def pack(path, members, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(path, "w", method) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return path


@pytest.mark.parametrize("prefix", ["", "wrapping folder/", "../set/", "set\\"])
@pytest.mark.parametrize("name", FORMATS)
def test_every_format_in_a_zip(tmp_path, name, prefix):
    path = zipped(write(tmp_path / "files", FORMATS[name]), tmp_path / "Set.ZIP", prefix)
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr(prefix + "__MACOSX/._a.jpg", b"\0\5")
    dataset = open_dataset(path)
    assert (name.startswith(dataset.format), only_image(dataset)) == (True, EXPECTED)
    assert dataset.image(0).read().shape == (50, 100, 3)
    assert kind_of(path) == "dataset"


def test_labels_and_images_in_two_zips(tmp_path):
    write(tmp_path / "files", FORMATS["COCO"])
    labels = zipped(tmp_path / "files/annotations", tmp_path / "labels.zip")
    images = zipped(tmp_path / "files/val2017", tmp_path / "pictures.zip")
    assert open_dataset(labels, images=images).image(0).exists()


def test_a_zip_is_run_reopened_and_exported(tmp_path):
    path = zipped(DEMO_DATASET, tmp_path / "set.zip")
    saved = tmp_path / "run.evrun"
    done = cli("run", DEMO_MODEL, path, "--limit", 3, "--no-diagnose", "-o", saved, "--json")
    assert done.json["metrics"]["ap"] > 0.5
    assert edgeviewer.open_run(saved).dataset.image(2).exists()
    moved = path.rename(tmp_path / "moved.zip")
    assert cli("export", saved, "-o", tmp_path / "out", "--images", moved).status == 0
    assert len(list((tmp_path / "out").iterdir())) == 3


def test_threads_read_members_at_once(tmp_path):
    members = {f"{n}.bin": random.Random(n).randbytes(20_000) for n in range(200)}
    path = pack(tmp_path / "set.zip", members)
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(read_bytes, (path / name for name in members))) == [*members.values()]


def test_a_replaced_zip_is_read_anew(tmp_path):
    path = tmp_path / "set.zip"
    for name in ("a.jpg", "b.jpg"):
        zipped(write(tmp_path / name, {name: IMAGE}), tmp_path / "new.zip").replace(path)
        assert objects_of(open_dataset(path)) == {name: []}


def test_unusable_zips_say_why(tmp_path, monkeypatch):
    monkeypatch.setattr(archives, "MAX_EXPANDED_BYTES", 1 << 20)
    plain = pack(tmp_path / "plain.zip", {"a.jpg": b"?"}).read_bytes()
    flags = plain.index(b"PK\1\2") + 8
    write(tmp_path, {"cut.zip": plain[:-30], "key.zip": plain[:flags] + b"\1" + plain[flags + 1 :]})
    pack(tmp_path / "bomb.zip", {"a.json": bytes(2 << 20)})
    pack(tmp_path / "climbs.zip", {"a.jpg": b"?", "../b.jpg": b"?"})
    pack(tmp_path / "nested.zip", {"inner.zip": plain})
    pack(tmp_path / "bzip.zip", {"a.jpg": b"?"}, zipfile.ZIP_BZIP2)
    causes = {
        "cut": "is damaged",
        "key": "is encrypted",
        "bomb": "above the limit",
        "climbs": "leads out of the zip",
        "nested": "inner.zip",
        "bzip": "other than Deflate",
    }
    for name, cause in causes.items():
        with pytest.raises(EdgeviewerError, match=rf"{name}\.zip: .*{cause}"):
            open_dataset(tmp_path / f"{name}.zip")


def test_a_damaged_zip_gives_a_dataset_or_a_message(tmp_path):
    whole = zipped(write(tmp_path / "files", FORMATS["YOLO"]), tmp_path / "set.zip").read_bytes()
    rng = random.Random(0)
    for number in range(300):
        data = bytearray(whole)
        data[rng.randrange(len(data))] = rng.randrange(256)
        path = write(tmp_path, {f"{number}.zip": bytes(data)}) / f"{number}.zip"
        try:
            open_dataset(path).image(0).read()
        except EdgeviewerError as error:
            assert str(path) in error.source
