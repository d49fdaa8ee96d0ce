"""Each family is given one object, coded by hand from its description, and must find it unaided."""

import itertools
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from onnx import helper

from edgeviewer import EdgeviewerError
from edgeviewer.core.objects import Detections
from edgeviewer.models.decoders import FAMILIES
from edgeviewer.models.postprocess import finish
from edgeviewer.models.preprocess import Placement
from edgeviewer.models.spec import ModelSpec
from support.models import detect, grey, save_graph, stub
from support.oracles import overlap

CORNERS, CENTRED = np.array([16.0, 24, 48, 40]), np.array([32.0, 32, 32, 16])
FLIPPED = CORNERS[[1, 0, 3, 2]]
DOG, DOG_ID = 16, 18
FOUND = [("dog", 0.9, CORNERS.tolist())]
SURE = math.log(9)  # the logit of 0.9


def logit(p):
    return np.log(p / (1 - p))


def table(rows, columns, row, values, rest=0.0):
    made = np.full((1, rows, columns), rest)
    for start, value in values.items():
        made[0, row, start : start + np.size(value)] = value
    return made


def v8(box=CENTRED, rows=84):
    return table(rows, 84, 5, {0: box, 4 + DOG: 0.9})


def v5(box=CENTRED, rows=252):
    return table(rows, 85, 5, {0: box, 4: 1, 5 + DOG: 0.9})


def raw_heads(version, arrange):
    heads = {stride: np.full((3, 64 // stride, 64 // stride, 85), -12.0) for stride in (32, 8, 16)}
    extent = CENTRED[2:] / (33, 23)  # the third anchor of stride 8
    box = (
        [12, 12, *np.log(extent)]
        if version == 3
        else [logit(0.75)] * 2 + [*logit(np.sqrt(extent) / 2)]
    )
    heads[8][2, 3, 3, :5], heads[8][2, 3, 3, 5 + DOG] = [*box, 12], SURE
    return {f"head{stride}": arrange(head)[None] for stride, head in heads.items()}


def sides(distances):
    """Logits over 8 bins whose expectation is each distance."""
    shares = np.maximum(0, 1 - np.abs(np.arange(8) - np.array(distances)[:, None]))
    return np.log(shares + 1e-9).ravel()


def nanodet_levels():
    outputs = {}
    for stride in (8, 16, 32):
        rows, mine = (64 // stride) ** 2, stride == 8
        outputs[f"d{stride}"] = table(rows, 32, 27 * mine, {0: sides([1.5, 0.5, 2.5, 1.5])})
        outputs[f"c{stride}"] = table(rows, 80, 27 * mine, {DOG: 0.9 * mine})
    return outputs


def queries(classes, label, no_object):
    logits = table(300 if not no_object else 100, classes, 3, {label: SURE}, rest=-12.0)
    if no_object:
        logits[..., -1] = 0
        logits[0, 4:, -1] = 8
    return logits, table(logits.shape[1], 4, 3, {0: CENTRED / 64}, rest=0.1)


def named(names, tensors):
    return dict(zip(names.split(), tensors, strict=True))


SIZE_INPUT = {"more_inputs": {"image_shape": ("float32", (1, 2))}}
NHWC = {"shape": (1, 64, 64, 3), "dtype": "uint8"}
CASES = {
    "yolov8": ("yolov8", v8().mT, {}),
    "yolov8 in fractions": ("yolov8", v8(CENTRED / 64).mT, {}),
    "yolov8 transposed": ("yolov8", v8(), {}),
    "yolov8 with masks": (
        "yolov8",
        {"a": np.dstack([v8(), np.ones((1, 84, 32))]).mT, "b": np.ones((1, 32, 16, 16))},
        {"shape": (1, 3, 64, 64)},
    ),
    "yolov5": ("yolov5", v5(), {}),
    "yolov5 transposed": ("yolov5", v5().mT, {}),
    "yolov5 in fractions": ("yolov5", v5(CENTRED / 64), NHWC),
    "yolox decoded": ("yolox-decoded", v5(rows=84), {}),
    "yolox raw": (
        "yolox",
        table(84, 85, 27, {0: [1, 1, math.log(4), math.log(2), 1], 5 + DOG: 0.9}),
        {},
    ),
    "yolov3 raw": (
        "yolov3-raw",
        raw_heads(3, lambda one: one.transpose(0, 3, 1, 2).reshape(255, *one.shape[1:3])),
        {},
    ),
    "yolov3 raw nhwc": (
        "yolov3-raw",
        raw_heads(3, lambda one: one.transpose(1, 2, 0, 3).reshape(*one.shape[1:3], 255)),
        NHWC,
    ),
    "yolov5 raw": ("yolov5-raw", raw_heads(5, lambda one: one), {}),
    "yolov3 zoo": (
        "yolov3-indexed",
        {
            "b": table(9, 4, 5, {0: FLIPPED}),
            "s": table(9, 80, 5, {DOG: 0.9}).mT,
            "i": np.int32([[0, DOG, 5]]),
        },
        SIZE_INPUT,
    ),
    "yolov7 end to end": ("yolov7-end2end", [[0, *CORNERS, DOG, 0.9]], {}),
    "yolov10": ("yolo-end2end", table(300, 6, 0, {0: [*CORNERS, 0.9, DOG]}), {}),
    "yolov10 in fractions": ("yolo-end2end", table(300, 6, 0, {0: [*CORNERS / 64, 0.9, DOG]}), {}),
    "ultralytics rt-detr": ("yolo-end2end", table(300, 6, 0, {0: [*CENTRED / 64, 0.9, DOG]}), {}),
    "older ultralytics rt-detr": ("rt-detr-rows", v8(CENTRED / 64, rows=300), {}),
    "nanodet": ("nanodet", nanodet_levels(), {}),
    "nanodet plus": ("nanodet", table(85, 112, 27, {DOG: 0.9, 80: sides([1, 0, 3, 2])}), {}),
    "detection output": (
        "detection-output",
        [[[[0, DOG_ID, 0.9, *CORNERS / 64], [-1, 0, 0, 0, 0, 0, 0], [0, 1, 1, 0, 0, 1, 1]]]],
        {},
    ),
    "tf object detection": (
        "tf-object-detection",
        named(
            "detection_anchor_indices detection_classes num_detections "
            "detection_boxes detection_scores",
            ([[7.0]], [[18.0]], [1.0], [[FLIPPED / 64]], [[0.9]]),
        ),
        NHWC,
    ),
    "torchvision": (
        "torchvision",
        {"1": [DOG_ID], "2": [0.9], "3": [CORNERS]},
        {"shape": (3, 64, 64)},
    ),
    "detr": (
        "detr",
        named("logits pred_boxes", queries(92, DOG_ID, True)),
        {"more_inputs": {"pixel_mask": ("int64", (1, 64, 64))}},
    ),
    "rt-detr": ("rt-detr", named("logits pred_boxes", queries(80, DOG, False)), {}),
    "rf-detr": ("rf-detr", named("labels dets", queries(91, DOG_ID, False)), {}),
    "decoded pair": (
        "boxes-scores",
        {"a": table(84, 80, 5, {DOG: 0.9}), "b": table(84, 4, 5, {0: CORNERS})},
        {},
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_a_family_is_recognised_and_decoded(tmp_path, case):
    family, outputs, options = CASES[case]
    spec, found = detect(stub(tmp_path / "model.onnx", outputs, **options))
    assert (spec.decoder, found) == (family, FOUND)


@pytest.mark.parametrize(
    ("resize", "expected"),
    [
        ("letterbox", [32, 16, 96, 48]),
        ("letterbox-top-left", [32, 48, 96, 64]),
        ("stretch", [32, 24, 96, 40]),
    ],
)
def test_padding_is_undone(tmp_path, resize, expected):
    model = stub(tmp_path / "model.onnx", v8().mT)
    assert detect(model, grey(128, 64), resize=resize)[1] == [("dog", 0.9, expected)]


def test_one_class_raw_yolox(tmp_path):
    model = stub(tmp_path / "model.onnx", table(84, 6, 9, {0: [0.5, 0.5, 0, 0, 1, 1]}))
    assert detect(model, classes=["widget"])[1] == [("widget", 1, [8, 8, 16, 16])]


def test_one_class_yolov5_is_scored_by_objectness(tmp_path):
    model = stub(tmp_path / "model.onnx", table(252, 6, 9, {0: [*CENTRED, 0.9, 0.5]}))
    assert detect(model, classes=["dog"])[1] == FOUND


@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize(("rows", "columns"), [(252, 7), (84, 6)])
def test_two_classes_are_not_taken_for_a_table(tmp_path, rows, columns, transposed):
    output = table(rows, columns, 9, {0: [*CENTRED, *[1] * (columns - 6), 0, 0.9]})
    model = stub(
        tmp_path / "model.onnx", output.mT if transposed else output, names={0: "cat", 1: "dog"}
    )
    assert detect(model)[1] == FOUND


def test_a_spec_need_not_count_the_classes():
    found = FAMILIES["yolov5"].decode({"rows": v5()}, ModelSpec(decoder="yolov5"), (64, 64))
    assert found.labels.tolist() == [DOG]


def test_pose_key_points_are_not_classes(tmp_path):
    output = table(84, 11, 9, {0: [*CENTRED, 0.9, 30, 30, 1, 40, 40, 1]}).mT
    assert (
        detect(stub(tmp_path / "model.onnx", output, names={0: "dog"}, kpt_shape=[2, 3]))[1]
        == FOUND
    )


@pytest.mark.parametrize(
    ("count", "label", "expected"),
    [(1, DOG_ID - 1, FOUND), (1, 0, [("person", *FOUND[0][1:])]), (0, 0, [])],
)
def test_tflite_outputs_in_any_order(tmp_path, count, label, expected):
    beyond_count = [0.1, 0.1, 0.2, 0.2]
    tensors = (
        [[FLIPPED / 64, *[beyond_count] * 3]],
        [[label, 0.0, 0, 0]],
        [[0.9 * count, 0.8 * count, 0, 0]],
        [float(count)],
    )
    for order in itertools.permutations(tensors):
        spec, found = detect(stub(tmp_path / "model.onnx", named("a b c d", order), **NHWC))
        assert (spec.decoder, found) == ("tflite-postprocess", expected)


def test_rt_detr_is_told_its_width_first(tmp_path):
    nodes = [
        helper.make_node("Cast", ["orig_target_sizes"], ["size"], to=1),
        helper.make_node("Concat", ["size", "size"], ["twice"], axis=1),
        helper.make_node("Mul", ["shares", "twice"], ["boxes"]),
        helper.make_node("Identity", ["label"], ["labels"]),
        helper.make_node("Identity", ["score"], ["scores"]),
    ]
    model = save_graph(
        tmp_path / "model.onnx",
        nodes,
        {"images": ("float32", (1, 3, 32, 64)), "orig_target_sizes": ("int64", (1, 2))},
        {
            "labels": ("int64", (1, 1)),
            "boxes": ("float32", (1, 1, 4)),
            "scores": ("float32", (1, 1)),
        },
        {
            "shares": np.float32([[[0.25, 0.25, 0.75, 0.75]]]),
            "label": [[DOG]],
            "score": np.float32([[0.9]]),
        },
    )
    assert detect(model, grey(200, 100))[1] == [("dog", 0.9, [50, 25, 150, 75])]


def ssd300_priors():
    scales, priors = [0.1, 0.2, 0.375, 0.55, 0.725, 0.9], []
    for level, cells in enumerate([38, 19, 10, 5, 3, 1]):
        for row, column in itertools.product(range(cells), repeat=2):
            centre, scale = [(column + 0.5) / cells, (row + 0.5) / cells], scales[level]
            for ratio in [1, 2, 3, 0.5, 0.333] if level in (1, 2, 3) else [1, 2, 0.5]:
                priors.append([*centre, scale * math.sqrt(ratio), scale / math.sqrt(ratio)])
                if ratio == 1:
                    priors.append(
                        centre + [math.sqrt(scale * scales[level + 1]) if level < 5 else 1] * 2
                    )
    return np.clip(priors, 0, 1)


@pytest.mark.parametrize("row", [0, 1, 5775, 5781, 8000, 8551, 8700, 8730])
def test_ssd300_priors(tmp_path, row):
    prior, target = ssd300_priors()[row], CENTRED / 64
    offsets = np.random.default_rng(0).normal(size=(1, 8732, 4))
    offsets[0, row] = [
        *(target[:2] - prior[:2]) / prior[2:] * 10,
        *np.log(target[2:] / prior[2:]) * 5,
    ]
    logits = np.full((1, 8732, 21), -12.0)
    logits[..., 0], logits[0, row, 12] = 0, SURE
    spec, found = detect(
        stub(tmp_path / "model.onnx", {"a": offsets, "b": logits}, (1, 3, 300, 300))
    )
    assert found == FOUND
    assert (spec.decoder, spec.min_score, spec.nms_iou, spec.max_detections) == (
        "ssd",
        0.01,
        0.45,
        200,
    )


def test_batched_rows_go_to_their_own_image(tmp_path):
    rows = [[[[1, DOG_ID, 0.9, *CORNERS / 64], [2, 1, 0.9, 0, 0, 1, 1], [-1, 0, 0, 0, 0, 0, 0]]]]
    model = stub(tmp_path / "model.onnx", rows, (3, 3, 64, 64))
    assert detect(model, [grey(64, 64)] * 2)[1] == [[], FOUND]


@pytest.mark.parametrize(
    ("names", "outputs"),
    [("a b c", 4), ("background a b c", 4), ("background a b c", 3), ("a b c", 3)],
)
def test_a_background_class_shifts_nothing(tmp_path, names, outputs):
    scores = np.eye(outputs)[[outputs - 3]] * 0.9 + 0.1 / outputs
    (tmp_path / "labels.txt").write_text(names.replace(" ", "\n"))
    assert [row[0] for row in detect(stub(tmp_path / "model.onnx", scores))[1]] == ["a"]


@pytest.mark.parametrize("outputs", [1000, 1001])
def test_imagenet_classifiers_are_named(tmp_path, outputs):
    logits = np.eye(outputs)[[outputs - 999]] * 20
    assert detect(stub(tmp_path / "model.onnx", logits))[1][0][:2] == ("goldfish", 1)


def test_unknown_outputs_are_described(tmp_path):
    with pytest.raises(
        EdgeviewerError,
        match=r"model\.onnx: has outputs of no known family \(output \[1, 9, 5, 5\]",
    ):
        detect(stub(tmp_path / "model.onnx", np.ones((1, 9, 5, 5))))


@pytest.mark.parametrize("column", [0, 4, 5 + DOG])
def test_nan_is_an_error_not_an_empty_result(tmp_path, column):
    output = v5()
    output[0, 5, column] = np.nan
    with pytest.raises(EdgeviewerError, match="returned NaN"):
        detect(stub(tmp_path / "model.onnx", output))


@given(
    st.integers(0, 10**6),
    st.integers(0, 200),
    st.integers(1, 30),
    st.sampled_from([0.1, 0.45, 0.7]),
)
def test_nms_agrees_with_a_plain_greedy_loop(seed, count, most, iou):
    rng = np.random.default_rng(seed)
    corners = rng.uniform(0, 20, (count, 2))
    boxes = np.hstack([corners, corners + rng.uniform(20, 40, (count, 2))]).round(3)
    candidates = Detections(boxes, rng.integers(3, size=count), rng.integers(1, 20, count) / 20)
    kept = []
    for row in sorted(range(count), key=lambda row: -candidates.scores[row]):
        rivals = (other for other in kept if candidates.labels[other] == candidates.labels[row])
        if all(overlap(boxes[row], boxes[other]) <= iou for other in rivals):
            kept.append(row)
    spec = ModelSpec(nms_iou=iou, max_detections=most)
    found = finish(candidates, Placement((64, 64), (64, 64), (1, 1), (0, 0)), spec)
    assert found.boxes.tolist() == boxes[kept[:most]].tolist()
