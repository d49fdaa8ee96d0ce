"""A run with its figures. They are derived on demand and never stored."""

import dataclasses
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import Any, Self, get_args

import numpy as np
from msgspec.structs import replace

from edgeviewer.core import classes
from edgeviewer.core.dataset import Protocol
from edgeviewer.core.errors import EdgeviewerError
from edgeviewer.core.objects import Array, Detections, Mark, Outcome, PerImage, Task, Truth
from edgeviewer.core.ranges import check_count, check_number
from edgeviewer.metrics import bootstrap, caps, latency
from edgeviewer.metrics.accuracy import PROTOCOL_TITLES, Accuracy
from edgeviewer.metrics.bootstrap import Ranked, Verdicts
from edgeviewer.metrics.coco import coco_accuracy
from edgeviewer.metrics.findings import Findings
from edgeviewer.metrics.matching import Matches, match, match_classes, overlapping
from edgeviewer.metrics.topk import topk_accuracy
from edgeviewer.metrics.voc import voc_accuracy, voc_match
from edgeviewer.runs.doubt import doubt_about
from edgeviewer.runs.run import Run

_RECALL_STEPS = {"coco": 100, "voc07": 10}


def protocol_for(task: Task, asked: Protocol | None, usual: Protocol) -> Protocol:
    allowed = [one for one in get_args(Protocol) if (one == "topk") == (task == "classify")]
    if asked and asked not in allowed:
        kind = "classifier" if task == "classify" else "detector"
        raise EdgeviewerError(
            asked, f"is not a protocol for a {kind}", f"Choose from {', '.join(allowed)}."
        )
    chosen: Protocol = asked or (usual if usual in allowed else allowed[0])
    return chosen


def check_scoring(task: Task, iou: float | None, max_detections: int | None) -> None:
    """Refuse options that a classifier's figures would ignore."""
    for name, value in (("iou", iou), ("max_detections", max_detections)):
        if task == "classify" and value is not None:
            raise EdgeviewerError(name, "is for detectors, and this classifies", "Leave it out.")


class Evaluation:
    """The arguments replace those with which the run was saved."""

    def __init__(
        self,
        run: Run,
        protocol: Protocol | None = None,
        iou: float | None = None,
        max_detections: int | None = None,
    ) -> None:
        check_scoring(run.info.task, iou, max_detections)
        self.run = run
        self.dataset = run.dataset
        self.classes = run.info.classes
        self.task = run.info.task
        self.protocol = protocol_for(self.task, protocol, run.info.protocol)
        self.iou = iou or run.info.iou
        self.stated_cap = max_detections or run.info.max_detections
        self.found = run.results.detections
        self.labelled = self.dataset.task == self.task
        self.within = np.ones(len(self.dataset), bool)  # the images that its figures cover
        self._whole: Evaluation | None = None

    @property
    def whole(self) -> "Evaluation":
        """The evaluation of all images, which is this one unless it was `restricted`."""
        return self._whole or self

    @property
    def is_restricted(self) -> bool:
        return self._whole is not None

    def under(self, protocol: Protocol | None) -> "Evaluation":
        return Evaluation(self.whole.run, protocol, self.iou, self.stated_cap)

    def restricted(self, images: Array) -> "Evaluation":
        """Return the run with figures for the marked images alone, under the same rules."""
        if images.all():
            return self.whole
        results = self.whole.run.results
        found = results.detections.where(images[results.detections.images])
        run = self.whole.run._replace(results=replace(results, detections=found))
        part = Evaluation(run, self.protocol, self.iou, self.stated_cap)
        part.within = images
        part._whole = self.whole
        return part

    @property
    def coverage(self) -> str:
        """Say which images the figures cover."""
        total = len(self.dataset)
        if not self.is_restricted:
            return "all images"
        return f"{int(self.within.sum()):,} of {total:,} images"

    @cached_property
    def cap(self) -> int | None:
        """The number of detections that count for each image and class; None for all."""
        if self.stated_cap or self.protocol != "coco":
            return self.stated_cap
        return caps.coco_cap(self.dataset.truth)

    def prepared(self) -> Self:
        """With every figure computed, so that the window's thread only has to read them."""
        with ThreadPoolExecutor(1) as pool:  # hotcoco and numpy both let go of the GIL
            _ = self._scored if self.protocol == "coco" else self.matches  # what both threads need
            errors = pool.submit(lambda: (self.findings.costs(), self.findings.curves()))
            _ = self.accuracy, self.doubt, self.classes_left_out, self.cap_remark, errors.result()
        return self

    @cached_property
    def failures(self) -> dict[int, str]:
        """Images that are left out of every figure, and why."""
        failed = self.dataset.bad_labels | self.run.results.errors
        return {image: failed[image] for image in sorted(failed) if self.within[image]}

    @cached_property
    def scored_images(self) -> Array:
        scored = np.zeros(len(self.dataset), bool)
        scored[self.run.results.done] = self.labelled
        scored[list(self.failures)] = False
        scored &= self.within
        return scored

    @cached_property
    def scored_classes(self) -> Array:
        """A detector is not scored on classes for which it has no output."""
        scored = np.zeros(len(self.classes), bool)
        scored[self.run.info.known_classes] = True
        scored[len(self.dataset.classes) :] = False
        return scored | (self.task == "classify")

    @cached_property
    def classes_left_out(self) -> list[str]:
        present = np.unique(self.dataset.truth.rows.labels) if self.labelled else ()
        return [self.classes[label] for label in present if not self.scored_classes[label]]

    @cached_property
    def _scored_rows(self) -> tuple[Array, Array]:
        found, truth = (
            self.scored_images[table.images] & self.scored_classes[table.rows.labels]
            for table in (self.found, self.dataset.truth)
        )
        return found, truth

    @cached_property
    def _scored(self) -> tuple[PerImage[Detections], PerImage[Truth]]:
        return self.found.where(self._scored_rows[0]), self.dataset.truth.where(
            self._scored_rows[1]
        )

    @cached_property
    def _scored_matches(self) -> Matches:
        if self.task == "classify":
            return match_classes(*self._scored)
        if self.protocol == "coco":
            matches = match(*self._scored, self.iou or 0.5, voc=False)
        else:
            matches = voc_match(*self._scored, self.iou or 0.5, self.dataset.one_based)
        return caps.leave_out(matches, self._beyond_cap)

    @cached_property
    def _beyond_cap(self) -> Array:
        return caps.rows_beyond(self._scored[0], self.cap) if self.cap else np.zeros(0, np.int64)

    @cached_property
    def _image_ranks(self) -> Array:
        """The reference tools break ties between equal scores in the order of the image ids."""
        ids = self.dataset.ids
        return np.argsort(sorted(range(len(ids)), key=lambda i: (isinstance(ids[i], str), ids[i])))

    @cached_property
    def matches(self) -> Matches:
        """For all rows of the run, scored or not."""

        def spread(values: Array, rows: Array, rest: float) -> Array:
            if len(values) == len(rows):
                return values
            everywhere = np.full(len(rows), rest, values.dtype)
            everywhere[rows] = values
            return everywhere

        (found, truth), scored = self._scored_rows, self._scored_matches
        partners = np.append(np.flatnonzero(truth), -1).astype(np.int32)[scored.partners]
        return Matches(
            spread(scored.outcomes, found, Outcome.UNSCORED),
            spread(scored.ious, found, 0),
            spread(partners, found, -1),
            spread(scored.found_at, truth, -np.inf),
            spread(scored.counted, truth, False),
        )

    @cached_property
    def accuracy(self) -> Accuracy | None:
        if not self.scored_images.any():
            return None
        count = len(self.classes)
        if self.task == "classify":
            return topk_accuracy(*self._scored, self._scored_matches, count)
        ranks = self._image_ranks
        if self.protocol == "coco":
            return coco_accuracy(*self._scored, count, ranks, self.iou, self.cap or caps.COCO_CAP)
        return voc_accuracy(
            *self._scored, self._scored_matches, count, ranks, self.protocol == "voc07"
        )

    @cached_property
    def findings(self) -> Findings:
        iou = None if self.task == "classify" else self.iou or 0.5
        tables = self.found, self.dataset.truth, self.matches
        return Findings(*tables, len(self.classes), iou, _RECALL_STEPS.get(self.protocol))

    def resampled(self, weights: Array) -> tuple[Array, Array]:
        """The headline figure on each resample of the images: for each class, and overall."""
        (found, truth), count = self._scored, len(self.classes)
        if self.task == "classify":
            return bootstrap.resampled_top1(truth, self._scored_matches, count, weights)
        verdicts = [Verdicts(self._scored_matches.outcomes, self._scored_matches.counted)]
        if self.protocol == "coco" and not self.iou:
            near = overlapping(found, truth, 0.5)
            for iou in np.linspace(0.5, 0.95, 10)[1:]:
                stricter = caps.leave_out(match(found, truth, iou, False, near), self._beyond_cap)
                verdicts.append(Verdicts(stricter.outcomes, stricter.counted))
        ranked, steps = (
            Ranked(found.rows.labels, found.rows.scores, found.images),
            _RECALL_STEPS.get(self.protocol),
        )
        per_class = bootstrap.resampled_ap(
            ranked, truth, verdicts, count, weights, steps, self._image_ranks
        ).mean(axis=0)
        return per_class, bootstrap.mean_of_classes(per_class)

    @property
    def metrics(self) -> dict[str, float | None]:
        return self.accuracy.metrics if self.accuracy else {}

    @property
    def protocol_title(self) -> str:
        at = self.iou or (0.5 if self.protocol.startswith("voc") else None)
        title = PROTOCOL_TITLES[self.protocol] + (f" at IoU {at:g}" if at else "")
        return ", ".join(filter(None, (title, self.cap_remark)))

    @cached_property
    def cap_remark(self) -> str:
        """State a cap that is not the protocol's own, and a model's that is below the labels."""
        remarks = []
        if self.cap and (self.cap != caps.COCO_CAP or self.protocol != "coco"):
            remarks.append(f"up to {self.cap:,} detections for each image and class")
        model = self.run.info.model
        if model and self.labelled and self.task == "detect":
            kept = model.setup.spec.max_detections
            objects = caps.most_in_an_image(self.dataset.truth)
            if objects > kept:
                remarks.append(f"the run kept {kept:,} boxes of an image with {objects:,} objects")
        return "; ".join(remarks)

    @cached_property
    def doubt(self) -> str:
        """Why the figures should not be taken as the model's own; empty if they can be."""
        if self.is_restricted:
            return self.whole.doubt
        return doubt_about(self.run, self.accuracy, self.scored_images)

    def label_of(self, name: str) -> int:
        (label,) = classes.match_names([name], self.classes)
        if label is None:
            raise EdgeviewerError(
                name, "is not a class of this run", f"It has {', '.join(self.classes[:20])}."
            )
        return label

    @property
    def steps(self) -> dict[str, str]:
        """The title of each column of the timings."""
        return latency.STEPS | (self.run.info.model.used.extra_steps if self.run.info.model else {})

    @property
    def inference_p50_ms(self) -> float | None:
        timings = self.timings_ns(alone=True)
        return float(np.median(latency.step_ms(timings, "infer"))) if len(timings) else None

    def timings_ns(self, alone: bool) -> Array:
        results = self.run.results
        wanted = (results.alone == alone) & self.within[results.done]
        chosen: Array = results.timings_ns[wanted & bool(self.run.info.model)]
        return chosen

    def spreads(self, alone: bool) -> dict[str, latency.Spread]:
        """Summarise each step's timings; empty if there are none."""
        batch = self.run.info.model.batch if self.run.info.model else 1
        return latency.summarise(self.timings_ns(alone), self.steps, batch)

    @property
    def shows_timings_alone(self) -> bool:
        """Whether a histogram shows the timings taken one at a time, or the many under load."""
        alone = len(self.timings_ns(alone=True))
        return alone >= min(latency.FEWEST_SAMPLES["p99"], len(self.timings_ns(alone=False)))

    def mark(self, row: int) -> Mark:
        """Of one prediction."""
        rows, matches = self.found.rows, self.matches
        label, outcome = int(rows.labels[row]), Outcome(matches.outcomes[row])
        details = (row, float(matches.ious[row]), int(matches.partners[row]))
        return Mark(
            tuple(rows.boxes[row].tolist()),
            label,
            self.classes[label],
            float(rows.scores[row]),
            outcome,
            *details,
        )

    def truth_mark(self, row: int, threshold: float) -> Mark:
        outcome = Outcome.HIT if self.matches.found_at[row] >= threshold else Outcome.MISSED
        if not self.matches.counted[row]:
            outcome = Outcome.IGNORED if self._scored_rows[1][row] else Outcome.UNSCORED
        truth = self.dataset.truth.rows
        label = int(truth.labels[row])
        return Mark(
            tuple(truth.boxes[row].tolist()), label, self.classes[label], None, outcome, row
        )

    def marks(self, image: int, threshold: float, label: int | None = None) -> list[Mark]:
        """The predictions that reach the threshold, best first, and then the labelled objects."""
        check_count("image", image, 0, len(self.dataset) - 1)
        check_number("threshold", threshold, 0, 1)
        scores, span = self.found.rows.scores, self.found.span(image)
        classifies = self.task == "classify"
        shown = np.flatnonzero((scores[span] >= threshold) | classifies) + span.start
        marks = [
            self.mark(row) for row in shown[np.argsort(-scores[shown], kind="stable")].tolist()
        ]
        if self.labelled:
            span = self.dataset.truth.span(image)
            marks += [self.truth_mark(row, threshold) for row in range(span.start, span.stop)]
        return [mark for mark in marks if classifies or label in (None, mark.label)]

    def category_ids(self) -> list[int | str]:
        """For the first so many classes; a labelled dataset has none for the model's other
        classes."""
        if self.dataset.task == "detect":
            return self.dataset.class_ids
        own = self.classes[len(self.dataset.classes) :]
        return [*self.dataset.class_ids, *classes.usual_ids(own[:-1]), -1][: len(self.classes)]

    def summary(self) -> dict[str, Any]:
        """Plain data, as the command line prints it."""
        run, model, accuracy = self.run, self.run.info.model, self.accuracy
        per_class = [
            {"class": self.classes[label], "objects": int(accuracy.objects[label])}
            | {name: float(values[label]) for name, values in accuracy.per_class.items()}
            for label in np.flatnonzero(accuracy.objects)
        ] if accuracy else []  # fmt: skip
        times = {
            name: {step: spread._asdict() for step, spread in self.spreads(alone).items()}
            for name, alone in (("one_at_a_time", True), ("under_load", False))
        }
        return {
            "images": int(self.within.sum()),
            "failed": len(self.failures),
            "complete": run.complete,
            "task": self.task,
            "protocol": self.protocol,
            "iou": self.iou,
            "max_detections": self.cap,
            "protocol_title": self.protocol_title,
            "metrics": self.metrics,
            "doubt": self.doubt or None,
            "per_class": per_class,
            "classes_left_out": self.classes_left_out,
            "failures": [
                {"image": self.dataset.files[i], "error": why} for i, why in self.failures.items()
            ],
            "run": run.path,
            "dataset": self.dataset.about,
            "model": model
            and {
                "path": run.info.source,
                "sha256": model.sha256,
                "spec": model.setup.settings,
                "shapes": model.shapes,
            },
            "backend": model
            and dataclasses.asdict(model.used)
            | {"choice": model.choice or None, "workers": model.workers, "batch": model.batch},
            "diagnosis": model and model.diagnosis,
            "latency_ms": model
            and times | {"load": model.load_ns / 1e6, "first_call": model.first_call_ns / 1e6},
        }
