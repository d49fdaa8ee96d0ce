"""A run with its figures. They are derived on demand and never stored."""

import dataclasses
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import Any, Self, get_args

import numpy as np

from edgeviewer.core import classes
from edgeviewer.core.dataset import Protocol
from edgeviewer.core.errors import EdgeviewerError
from edgeviewer.core.objects import Array, Detections, Mark, Outcome, PerImage, Task, Truth
from edgeviewer.metrics import bootstrap, latency
from edgeviewer.metrics.accuracy import PROTOCOL_TITLES, Accuracy
from edgeviewer.metrics.bootstrap import Ranked, Verdicts
from edgeviewer.metrics.coco import coco_accuracy
from edgeviewer.metrics.findings import Findings
from edgeviewer.metrics.matching import Matches, match, match_classes, overlapping
from edgeviewer.metrics.topk import topk_accuracy
from edgeviewer.metrics.voc import voc_accuracy, voc_match
from edgeviewer.runs.run import Run

_NEAR_ZERO = 0.01
_ENOUGH_OBJECTS = 20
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


class Evaluation:
    def __init__(
        self, run: Run, protocol: Protocol | None = None, iou: float | None = None
    ) -> None:
        self.run, self.dataset, self.classes = run, run.dataset, run.info.classes
        self.task = run.info.task
        self.protocol = protocol_for(self.task, protocol, run.info.protocol)
        self.iou = iou or run.info.iou
        self.found = run.results.detections
        self.labelled = self.dataset.task == self.task

    def prepared(self) -> Self:
        """With every figure computed, so that the window's thread only has to read them."""
        with ThreadPoolExecutor(1) as pool:  # hotcoco and numpy both let go of the GIL
            _ = self._scored if self.protocol == "coco" else self.matches  # what both threads need
            errors = pool.submit(lambda: (self.findings.costs(), self.findings.curves()))
            _ = self.accuracy, self.doubt, self.classes_left_out, errors.result()
        return self

    @cached_property
    def failures(self) -> dict[int, str]:
        """Images that are left out of every figure, and why."""
        return dict(sorted((self.dataset.bad_labels | self.run.results.errors).items()))

    @cached_property
    def scored_images(self) -> Array:
        scored = np.zeros(len(self.dataset), bool)
        scored[self.run.results.done] = self.labelled
        scored[list(self.failures)] = False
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
            return match(*self._scored, self.iou or 0.5, voc=False)
        return voc_match(*self._scored, self.iou or 0.5, self.dataset.one_based)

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
        # The reference tools break ties between equal scores in the order of the image ids.
        ids = self.dataset.ids
        ranks = np.argsort(sorted(range(len(ids)), key=lambda i: (isinstance(ids[i], str), ids[i])))
        if self.protocol == "coco":
            return coco_accuracy(*self._scored, count, ranks, self.iou)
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
            stricter = (
                match(found, truth, iou, False, near) for iou in np.linspace(0.5, 0.95, 10)[1:]
            )
            verdicts += [Verdicts(one.outcomes, one.counted) for one in stricter]
        ranked, steps = (
            Ranked(found.rows.labels, found.rows.scores, found.images),
            _RECALL_STEPS.get(self.protocol),
        )
        per_class = bootstrap.resampled_ap(ranked, truth, verdicts, count, weights, steps).mean(
            axis=0
        )
        return per_class, bootstrap.mean_of_classes(per_class)

    @property
    def metrics(self) -> dict[str, float | None]:
        return self.accuracy.metrics if self.accuracy else {}

    @property
    def protocol_title(self) -> str:
        at = self.iou or (0.5 if self.protocol.startswith("voc") else None)
        return PROTOCOL_TITLES[self.protocol] + (f" at IoU {at:g}" if at else "")

    @cached_property
    def doubt(self) -> str:
        """Why the figures should not be taken as the model's own; empty if they can be."""
        model = self.run.info.model
        if not model or not self.accuracy:
            return ""
        present = np.unique(self.dataset.truth.rows.labels)
        if len(present) and not np.isin(present, self.run.info.known_classes).any():
            known = ", ".join(self.classes[label] for label in self.run.info.known_classes[:3])
            theirs = ", ".join(self.classes[label] for label in present[:3])
            return (
                f"The model's classes ({known}…) match none of the dataset's ({theirs}…). "
                "Map them in the set-up."
            )
        best = max(self.metrics.get(name) or 0 for name in ("ap", "ap50", "top1"))
        if best >= _NEAR_ZERO or self.accuracy.objects.sum() < _ENOUGH_OBJECTS:
            return ""
        if model.diagnosis and model.diagnosis.suggested_settings:
            return "One of your settings looks wrong, so the near-zero figures are not the model's."
        return (
            "No set-up that was tried fits, so the near-zero figures may not be the model's. "
            "Check its decoder and classes, and that it was trained for these images."
        )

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
        chosen: Array = results.timings_ns[(results.alone == alone) & bool(self.run.info.model)]
        return chosen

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
            name: {
                step: one._asdict()
                for step, one in latency.summarise(self.timings_ns(alone), self.steps).items()
            }
            for name, alone in (("one_at_a_time", True), ("under_load", False))
        }
        return {
            "images": len(self.dataset),
            "failed": len(self.failures),
            "complete": run.complete,
            "task": self.task,
            "protocol": self.protocol,
            "iou": self.iou,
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
