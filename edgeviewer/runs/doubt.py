"""Why a run's figures should not be taken as the model's own."""

import numpy as np
from msgspec.structs import replace

from edgeviewer.core.objects import Array, Detections, PerImage, Truth
from edgeviewer.metrics import misreading
from edgeviewer.metrics.accuracy import Accuracy
from edgeviewer.metrics.changes import top_answers
from edgeviewer.models.diagnosis import CLASS_NUMBERING
from edgeviewer.runs.run import ModelRecord, Run

_NEAR_ZERO = 0.01
_ENOUGH_OBJECTS = 20
_ENOUGH_IMAGES = 20
_SAMPLE_IMAGES = 300
_LAYOUT_TITLES = {
    "xyxy": "corners (x1, y1, x2, y2)",
    "yxyx": "corners with y first (y1, x1, y2, x2)",
    "cxcywh": "a centre and a size",
}


def doubt_about(run: Run, accuracy: Accuracy | None, scored_images: Array) -> str:
    """Return the reason, or nothing if the figures can be trusted."""
    if run.dataset.reason_for_doubt:
        return run.dataset.reason_for_doubt
    if not accuracy:
        return ""
    best = max(accuracy.metrics.get(name) or 0 for name in ("ap", "ap50", "top1"))
    is_near_zero = best < _NEAR_ZERO and accuracy.objects.sum() >= _ENOUGH_OBJECTS
    if run.info.model:
        return _about_model(run, run.info.model, scored_images, is_near_zero)
    return _about_predictions(run, scored_images, is_near_zero)


def _about_model(run: Run, model: ModelRecord, scored_images: Array, is_near_zero: bool) -> str:
    names = run.info.classes
    present = np.unique(run.dataset.truth.rows.labels)
    if len(present) and not np.isin(present, run.info.known_classes).any():
        ours = ", ".join(names[label] for label in run.info.known_classes[:3])
        theirs = ", ".join(names[label] for label in present[:3])
        return (
            f"The model's classes ({ours}…) match none of the dataset's ({theirs}…). "
            "Map them in the set-up."
        )
    scored = {names[label] for label in run.info.known_classes}
    for label in np.setdiff1d(present, run.info.known_classes).tolist():
        if run.info.task == "detect" and names[label] in scored:
            return (
                f'The dataset has two classes called "{names[label]}", and the model only one. '
                "Give them one number in the labels, or two names."
            )
    diagnosis = model.diagnosis
    suggested = diagnosis.having("suggested") if diagnosis else []
    if any(check.factor == CLASS_NUMBERING for check in suggested):
        return (
            "The answers fit the labels far better under another class numbering. Either the "
            "model is wrong or its classes are numbered otherwise; the set-up has the fix for that."
        )
    if is_near_zero and suggested:
        return "One of your settings looks wrong, so the near-zero figures are not the model's."
    found, truth = _sample(run, scored_images)
    if model.setup.source_of("labels") == "assumed":
        if landings := _in_words(run, misreading.wrong_landings(found, truth)):
            return (
                f"The model names no classes, and the guessed names look wrong: {landings}. "
                "Give its class names in their order (--labels)."
            )
    elif landings := _in_words(run, misreading.exchanged_classes(found, truth)):
        return (
            f"The model and the labels seem to have exchanged class names: {landings}. "
            "Correct the labels, or give the model's names in their order (--labels)."
        )
    if is_near_zero or (diagnosis and diagnosis.verdict == "no-fit"):
        return (
            "No set-up that was tried fits, so the low figures may not be the model's. "
            "Check its decoder and classes, and that it was trained for these images."
        )
    return ""


def _about_predictions(run: Run, scored_images: Array, is_near_zero: bool) -> str:
    found, truth = _sample(run, scored_images)
    if landings := _in_words(run, misreading.wrong_landings(found, truth)):
        return (
            f"The predictions seem to number their classes otherwise than the labels: {landings}. "
            "Check whether they count from 0 or 1, or give their names in order (--labels)."
        )
    if layout := misreading.better_layout(found, truth):
        return (
            f"The predicted boxes fit the labels far better as {_LAYOUT_TITLES[layout]}. "
            "Write them as x, y, width, height, or state --box-layout."
        )
    if covered := _covers_only_a_part(run, scored_images, found, truth):
        return (
            f"The predictions cover only {covered} images with objects, and the others count as "
            "missed. Score them against their own split, or predict every image."
        )
    if is_near_zero:
        return (
            "Hardly a prediction matches a label, so the near-zero figures may not be the "
            "model's. Check that they are of these images, in pixels, with these classes."
        )
    return ""


def _covers_only_a_part(
    run: Run, scored_images: Array, found: PerImage[Detections], truth: PerImage[Truth]
) -> str:
    """Tell predictions that are good where there are any, and absent from many images."""
    count = len(scored_images)
    with_objects = scored_images & (np.bincount(run.dataset.truth.images, minlength=count) > 0)
    predicted = np.bincount(run.results.detections.images, minlength=count) > 0
    covered = int((with_objects & predicted).sum())
    lacks_most = with_objects.sum() - covered >= max(_ENOUGH_IMAGES, covered)
    if not lacks_most and not misreading.stops_short(predicted[with_objects]):
        return ""
    if not misreading.locates_most(found, truth.where(predicted[truth.images])):
        return ""
    return f"{covered:,} of the {int(with_objects.sum()):,}"


def _sample(run: Run, scored_images: Array) -> tuple[PerImage[Detections], PerImage[Truth]]:
    """Take images from all over the dataset, which may be sorted by class."""
    images = np.flatnonzero(scored_images)
    chosen = np.zeros(len(scored_images), bool)
    chosen[images[:: max(1, len(images) // _SAMPLE_IMAGES)]] = True
    found = run.results.detections.where(chosen[run.results.detections.images])
    truth = run.dataset.truth.where(chosen[run.dataset.truth.images])
    if run.info.task == "detect":
        return found, truth
    answers = top_answers(found)
    whole_images = np.tile([0.0, 0, 1, 1], (len(truth.rows), 1))
    labels = PerImage(replace(truth.rows, boxes=whole_images), truth.images)
    return answers.where(answers.rows.scores >= 0), labels


def _in_words(run: Run, landings: list[misreading.Landing]) -> str:
    names = run.info.classes
    return ", ".join(
        f'"{names[landing.predicted]}" mostly lands on "{names[landing.actual]}"'
        for landing in landings[:3]
    )
