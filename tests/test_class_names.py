"""Class names are taken at their word, and two different classes never merge unasked."""

import random

import cv2
import numpy as np
import onnx
import pytest
import tomli_w
from onnx import helper, numpy_helper

import edgeviewer
from edgeviewer.core.classes import COCO, imagenet, match_names, numbered, parse_names
from edgeviewer.models.labels import class_pairs, map_classes, offset_for, says_nothing
from edgeviewer.models.settings import format_setting, parse_setting
from edgeviewer.models.spec import ModelSpec
from edgeviewer.models.spec_file import read_spec

COINS = ["1", "2", "5", "10", "20"]
AS_TEXT = sorted(str(number) for number in range(12))
AWKWARD = [
    *("p", "P", "bolt", "bolt, M6", "bolt, M8", "Bolt M8", "person", "people", "pedestrian"),
    *("1", "01", "1-2", "12", "-1", "1,5", "A", "A-", "background", "n/a", "1 euro", "a:b"),
]


def scored_as(labels, dataset_classes, **settings):
    """Return the index of the dataset's class for each output, or None."""
    spec = ModelSpec(labels=tuple(labels), **({"decoder": "yolov8"} | settings))
    indexes = map_classes(spec, dataset_classes).by_output[:-1].tolist()
    return [index if 0 <= index < len(dataset_classes) else None for index in indexes]


@pytest.mark.parametrize(
    ("names", "targets", "expected"),
    [
        (["bolt, M6", "bolt, M8"], ["bolt, M6"], [0, None]),
        (["bolt, M8"], ["bolt, M6"], [None]),
        (["bolt, M6", "bolt, M8"], ["bolt"], [None, None]),
        (["bolt, M8"], ["bolt", "Bolt M8"], [1]),
        (["p", "P"], ["P"], [None, 0]),
        (["a", "A", "p"], ["a", "A", "P"], [0, 1, None]),
        (["person", "pedestrian"], ["person"], [0, None]),
        (["people", "pedestrian"], ["person"], [None, None]),
        (["person"], ["pedestrian", "people"], [None]),
        (["person", "people"], ["person", "pedestrian"], [0, None]),
        (["1-2", "-5", "A-", "1,5"], ["12", "5", "A", "1"], [None] * 4),
        (["Traffic_Light", "person", "p"], ["pedestrian", "traffic light", "P"], [1, 0, 2]),
    ],
)
def test_a_loose_match_must_be_beyond_doubt(names, targets, expected):
    assert match_names(names, targets) == expected


def test_equal_names_match_and_different_names_never_share_a_target():
    generator = random.Random(0)
    for _ in range(500):
        names = generator.sample(AWKWARD, generator.randint(1, 10))
        targets = generator.sample(AWKWARD, generator.randint(1, 10))
        for found in (match_names(names, targets), scored_as(names, targets)):
            matched = [index for index in found if index is not None]
            assert len(set(matched)) == len(matched)
            for name, index in zip(names, found, strict=True):
                assert name not in targets or index == targets.index(name)


@pytest.mark.parametrize("table", [COCO, tuple(imagenet().values())], ids=len)
def test_a_replaced_class_in_a_long_table_is_not_paired_by_place(table):
    assert match_names([*table[:30], "drone", *table[31:]], table)[30] is None


def test_other_spellings_of_imagenet_are_paired():
    table = list(imagenet().values())
    spelled = [*table[:134], "crane bird", *table[135:]]
    spelled[639] = "maillot, tank suit"
    assert match_names(table, spelled) == match_names(spelled, table) == list(range(1000))


@pytest.mark.parametrize("names", [COINS, AS_TEXT, ["class 1", "class 2", "class 3"], ["2", "1"]])
@pytest.mark.parametrize("decoder", ["yolov8", "classifier"])
def test_numbers_are_names(names, decoder):
    generator = random.Random(0)
    for _ in range(20):
        in_dataset = generator.sample(names, generator.randint(1, len(names)))
        expected = [in_dataset.index(name) if name in in_dataset else None for name in names]
        assert not says_nothing(names, in_dataset)
        assert scored_as(names, in_dataset, decoder=decoder) == expected


def test_only_bare_counting_is_read_as_positions():
    animals = ["cat", "dog", "fox"]
    assert scored_as(animals, ["0", "1", "2"]) == [0, 1, 2]
    assert scored_as(animals, ["0", "2"], decoder="classifier") == [0, None, 1]
    assert scored_as(animals, ["1", "2", "3"], first_class_number=1) == [0, 1, 2]
    assert scored_as(COINS, [numbered(index) for index in range(5)]) == [0, 1, 2, 3, 4]
    assert scored_as(COINS, [numbered(index) for index in range(21)]) == [1, 2, 5, 10, 20]
    assert scored_as(COCO, COINS) == [None] * 80
    assert scored_as(["4", "5", "6"], ["0", "1", "2"]) == [None] * 3
    assert says_nothing(["LABEL_0", "LABEL_1", "LABEL_2"], animals)
    assert says_nothing(["0", "1", "2"], animals)


@pytest.mark.parametrize(
    "lines",
    [["1 euro", "2 euro"], ["1 euro", "2 euro", "10 km"], ["1 star", "2 stars"], COINS, AS_TEXT],
)
def test_a_name_may_begin_with_a_number(lines):
    assert parse_names("\n".join(lines)) == lines


def test_an_index_before_a_name_is_still_read():
    assert parse_names("0 1 euro\n1 2 euro") == ["1 euro", "2 euro"]
    assert parse_names("1 cat\n2 dog") == ["", "cat", "dog"]
    assert parse_names("0: cat\n2: dog") == ["cat", "", "dog"]


@pytest.mark.parametrize("word", ["background", "n/a"])
@pytest.mark.parametrize("decoder", ["yolov8", "detr", "classifier"])
def test_a_real_background_class_is_scored(word, decoder):
    assert scored_as([word, "cat"], ["cat", word], decoder=decoder) == [1, 0]
    assert scored_as([word, "cat"], ["cat", "no"], decoder=decoder, class_map={word: "no"}) == [
        1,
        0,
    ]
    assert offset_for([word, "cat"], 0, "dense") == 0


def test_a_background_slot_is_not_scored():
    names = ["background", "cat"]
    assert scored_as(names, names, decoder="ssd", background="first") == [None, 1]
    assert scored_as(names, names, decoder="detection-output") == [None, 1]
    assert scored_as(names, [numbered(0)], decoder="ssd", background="first") == [None, 0]
    names = ["background", *imagenet().values()]
    assert scored_as(names, names, decoder="classifier")[:2] == [None, 1]
    spec = ModelSpec(decoder="detr", labels=("N/A", "cat", "N/A", "dog"))
    assert class_pairs(spec, ["cat", "dog"]) == [("cat", "cat"), ("dog", "dog")]


def test_class_map_asks_for_a_merge():
    bolts = ["bolt, M6", "bolt, M8"]
    assert scored_as(bolts, bolts[:1], class_map={"bolt, M8": "bolt, M6"}) == [0, 0]
    assert scored_as(["p", "P"], ["P"], class_map={"p": "P"}) == [0, 0]
    assert scored_as(["car", "van"], ["Car"], class_map={"van": "car"}) == [0, 0]
    assert scored_as(COINS, ["1", "5"], class_map={"2": "1", "5": ""}) == [0, 0, None, None, None]


def test_names_survive_typing_and_saving(tmp_path):
    generator = random.Random(0)
    for _ in range(50):
        names = generator.sample(AWKWARD, 3)
        settings = {"labels": tuple(names), "class_map": {names[0]: names[1]}}
        for name, value in settings.items():
            assert parse_setting(name, format_setting(name, value)) == {name: value}
        (tmp_path / "a.toml").write_text(tomli_w.dumps(settings), "utf-8")
        assert read_spec(tmp_path / "a.toml").settings == settings


def brightness_classifier(path, count, names):
    """Write a model whose output i wins for a plain image of grey level 20 i."""
    levels = np.arange(count, dtype="f4") * 20 / 255
    graph = helper.make_graph(
        [
            helper.make_node("ReduceMean", ["image"], ["mean"], axes=[1, 2, 3]),
            helper.make_node("Flatten", ["mean"], ["level"]),
            helper.make_node("Gemm", ["level", "slopes", "offsets"], ["logits"]),
        ],
        "brightness",
        [helper.make_tensor_value_info("image", 1, [1, 3, 16, 16])],
        [helper.make_tensor_value_info("logits", 1, [1, count])],
        [
            numpy_helper.from_array(200 * levels[None], "slopes"),
            numpy_helper.from_array(-100 * levels**2, "offsets"),
        ],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8)
    stated = {"author": "Ultralytics", "task": "classify", "names": str(dict(enumerate(names)))}
    helper.set_model_props(model, stated)
    onnx.save(model, path)
    return path


def grey_levels(root, folders):
    for output, folder in enumerate(folders):
        (root / folder).mkdir(parents=True)
        for copy in range(3):
            image = np.full((16, 16, 3), 20 * output + copy, np.uint8)
            cv2.imwrite(str(root / folder / f"{copy}.png"), image)
    return root


@pytest.mark.parametrize(
    ("names", "folders"),
    [
        (["background", "cat"], ["background", "cat"]),
        (COINS, COINS),
        (AS_TEXT, AS_TEXT),
        ([], AS_TEXT),
        ([], COINS),
        ([], sorted(AS_TEXT, key=int)),
        (list("abcdefghijkl"), sorted(AS_TEXT, key=int)),
        (COINS, list("01234")),
    ],
)
def test_a_perfect_classifier_scores_in_full(tmp_path, names, folders):
    model = brightness_classifier(tmp_path / "model.onnx", len(folders), names)
    assert edgeviewer.run(model, grey_levels(tmp_path / "set", folders)).metrics["top1"] == 1


@pytest.mark.parametrize(("names", "folders"), [("234", "123"), ("012345", "12345")])
def test_a_counter_that_is_one_out_is_not_renumbered(tmp_path, names, folders):
    model = brightness_classifier(tmp_path / "model.onnx", len(names), names)
    dataset = grey_levels(tmp_path / "set", folders)
    run = edgeviewer.run(model, dataset)
    assert run.metrics["top1"] == 0
    assert "another class numbering" in run.doubt
    fix = run.run.info.model.diagnosis.suggested_settings
    assert edgeviewer.run(model, dataset, settings=fix).metrics["top1"] == 1
