"""Two runs on the images that both finished, scored against the first one's labels."""

from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from msgspec.structs import replace

from edgeviewer.core.classes import match_names
from edgeviewer.core.errors import EdgeviewerError
from edgeviewer.core.objects import Array, Detections, Mark, Outcome, PerImage
from edgeviewer.metrics import bootstrap, latency
from edgeviewer.metrics.bootstrap import Interval
from edgeviewer.metrics.changes import Change, Changes, changes, top_answers
from edgeviewer.models.spec import PRE_PROCESSING
from edgeviewer.runs.evaluation import Evaluation
from edgeviewer.runs.run import Results, Run

_POST_PROCESSING = ("min_score", "nms_iou", "max_detections", "multi_label")


class Difference(NamedTuple):
    """Of the headline figure, as fractions."""

    first: float
    second: float
    interval: Interval | None

    @property
    def change(self) -> float:
        return self.second - self.first

    @property
    def is_real(self) -> bool:
        return bool(self.interval and self.interval.excludes_zero)

    @property
    def change_text(self) -> str:
        """In points."""
        reach = (
            f" ({100 * self.interval.low:+.1f} to {100 * self.interval.high:+.1f})"
            if self.interval
            else ""
        )
        return f"{100 * self.change:+.1f}{reach}"

    def __str__(self) -> str:
        return f"{100 * self.first:.1f} → {100 * self.second:.1f}: {self.change_text}" + (
            ", within noise" if self.interval else ", on too few images to judge"
        ) * (not self.is_real)

    def as_data(self) -> dict[str, Any]:
        return {
            "first": self.first,
            "second": self.second,
            "difference": self.change,
            "interval": self.interval,
            "significant": self.is_real,
        }


def _same_images(first: Run, second: Run) -> Array:
    """For each image of the second run, its index in the first, or -1."""

    def by(key: Any) -> Array:
        index_of: dict[str, int] = {}
        for index, name in enumerate(map(key, first.dataset.files)):
            index_of[name] = -1 if name in index_of else index
        found = np.array([index_of.get(name, -1) for name in map(key, second.dataset.files)])
        return np.where(np.bincount(found + 1)[found + 1] == 1, found, -1)

    found = max(by(str), by(lambda file: file.rpartition("/")[2]), key=lambda one: (one >= 0).sum())
    ours, theirs = first.dataset.sizes[found], second.dataset.sizes
    return np.where(
        (ours == theirs).all(axis=1) | ~ours.all(axis=1) | ~theirs.all(axis=1), found, -1
    )


def _moved(results: Results, places: Array, labels: Array) -> Results:
    """With images and classes renumbered; an image whose place is -1 is left out."""
    kept = np.flatnonzero(places[results.done] >= 0)
    kept = kept[np.argsort(places[results.done[kept]])]
    found = results.detections.where(places[results.detections.images] >= 0)
    rows = replace(found.rows, labels=labels[found.rows.labels].astype(np.int32))
    return Results(
        places[results.done[kept]],
        results.timings_ns[kept],
        results.alone[kept],
        PerImage.grouped(rows, places[found.images]),
        {},
    )


class Comparison:
    """`first` and `second` share a dataset, a class list and a protocol."""

    def __init__(self, first: Evaluation, second: Evaluation) -> None:
        ours, theirs = first.run, second.run
        self.originals = first, second
        if first.task != second.task:
            raise EdgeviewerError(
                theirs.path,
                "is of another task than the first run",
                "Compare two detectors, or two classifiers.",
            )
        places = _same_images(ours, theirs)
        self.images = np.intersect1d(ours.results.done, places[theirs.results.done])
        if not len(self.images):
            raise EdgeviewerError(
                theirs.path,
                f"has no image in common with {ours.path}",
                "Run both models on one dataset.",
            )
        self._places = places = np.where(np.isin(places, self.images), places, -1)
        names = list(first.classes)
        labels = (
            match_names(second.classes, names) if second.classes != names else range(len(names))
        )
        extra = [name for name, label in zip(second.classes, labels, strict=True) if label is None]
        spare = iter(range(len(names), len(names) + len(extra)))
        self._labels = np.array(
            [next(spare) if label is None else label for label in labels], np.int32
        )
        known = np.intersect1d(
            ours.info.known_classes, self._labels[theirs.info.known_classes]
        ).tolist()
        own_places = np.where(
            np.isin(np.arange(len(ours.dataset)), self.images), np.arange(len(ours.dataset)), -1
        )
        self.first, self.second = (
            Evaluation(
                Run(
                    run.path,
                    replace(
                        run.info,
                        classes=names + extra,
                        known_classes=known,
                        protocol=first.protocol,
                        iou=first.iou,
                    ),
                    ours.dataset,
                    results,
                )
            )
            for run, results in (
                (ours, _moved(ours.results, own_places, np.arange(len(names)))),
                (theirs, _moved(theirs.results, places, self._labels)),
            )
        )
        self._changes: tuple[float, Changes] | None = None

    def prepared(self, threshold: float) -> Self:
        """With every figure computed, so that the window's thread only has to read them."""
        _ = (
            self.first.prepared(),
            self.second.prepared(),
            self.accuracy,
            self.caveats,
            self.changes(threshold),
        )
        return self

    @property
    def titles(self) -> tuple[str, str]:
        infos = self.first.run.info, self.second.run.info
        if infos[0].source.name != infos[1].source.name:
            return infos[0].source.name, infos[1].source.name
        ours, theirs = (str(info.model.used) if info.model else "imported" for info in infos)
        return (ours, theirs) if ours != theirs else ("first run", "second run")

    def changes(self, threshold: float) -> Changes:
        kept = self._changes  # read once: an export's threads may ask for another threshold
        if not kept or kept[0] != threshold:
            found = self._changes_among(self.first.found, self.second.found, threshold)
            self._changes = kept = threshold, found
        return kept[1]

    def _changes_among(
        self, before: PerImage[Detections], after: PerImage[Detections], threshold: float
    ) -> Changes:
        if self.first.task == "classify":
            return changes(top_answers(before), top_answers(after), 0)
        return changes(before, after, threshold)

    def damage(
        self, threshold: float, kind: Change | None = None, label: int | None = None
    ) -> Array:
        """For each image, from the objects that changed."""
        table = self.changes(threshold)
        kept = table.kinds != Change.SAME if kind is None else table.kinds == kind
        if label is not None:
            sides = (
                np.append(run.found.rows.labels, -1)[rows]
                for run, rows in ((self.first, table.before), (self.second, table.after))
            )
            kept &= np.any([side == label for side in sides], axis=0)
        return np.bincount(table.images[kept], table.damage[kept] + 1e-9, len(self.first.dataset))

    def marks(self, image: int, threshold: float, label: int | None = None) -> list[Mark]:
        """Worst first. What the first run found and the second did not keep is dashed."""
        runs = self.first, self.second
        ours, theirs = (run.found.between(image, image) for run in runs)
        marks, table = [], self._changes_among(ours, theirs, threshold)
        first_rows, second_rows = (
            np.where(rows < 0, -1, rows + run.found.span(image).start).tolist()
            for run, rows in zip(runs, (table.before, table.after), strict=True)
        )
        for kind, before, after in sorted(
            zip(table.kinds.tolist(), first_rows, second_rows, strict=True),
            key=lambda one: one[0] == Change.SAME,
        ):
            old, new = (
                run.mark(row) if row >= 0 else None
                for run, row in ((self.first, before), (self.second, after))
            )
            if label is not None and label not in (one.label for one in (old, new) if one):
                continue
            tag = Change(kind).word
            if new:
                was = f"was {old.name} {old.score:.2f}" if old else "not in the first run"
                marks.append(
                    new._replace(tag=tag, outcome=Outcome.UNSCORED, partner=before, remark=was)
                )
            if old and (not new or kind == Change.MOVED):
                marks.append(
                    old._replace(
                        tag=tag,
                        outcome=Outcome.UNSCORED,
                        score=None,
                        remark=f"scored {old.score:.2f} in the first run",
                    )
                )
        return marks

    @cached_property
    def accuracy(self) -> tuple[Difference, dict[int, Difference]] | None:
        """Overall, and for each class."""
        ours, theirs = self.first.accuracy, self.second.accuracy
        if not ours or not theirs or ours.metrics[ours.headline] is None:
            return None
        weights = bootstrap.image_weights(self.first.scored_images)
        with ThreadPoolExecutor(2) as pool:
            (our_classes, our_mean), (their_classes, their_mean) = pool.map(
                lambda run: run.resampled(weights), (self.first, self.second)
            )
        name, truth = ours.headline, self.first.dataset.truth
        shown = np.unique(
            np.column_stack([truth.rows.labels, truth.images])[
                self.first.scored_images[truth.images]
            ],
            axis=0,
        )
        images_with = np.bincount(shown[:, 0], minlength=len(self.first.classes))
        overall = Difference(
            ours.metrics[name] or 0,
            theirs.metrics[name] or 0,
            bootstrap.interval(their_mean - our_mean)
            if self.first.scored_images.sum() >= bootstrap.FEWEST_IMAGES
            else None,
        )
        return overall, {
            label: Difference(
                float(ours.per_class[name][label]),
                float(theirs.per_class[name][label]),
                bootstrap.interval(their_classes[label] - our_classes[label])
                if images_with[label] >= bootstrap.FEWEST_IMAGES
                else None,
            )
            for label in np.flatnonzero(ours.objects).tolist()
        }

    @property
    def inference_ms(self) -> tuple[Array, Array]:
        """With one request in flight."""
        ours, theirs = (
            latency.step_ms(run.timings_ns(alone=True), "infer") for run in self.originals
        )
        return ours, theirs

    @property
    def slowdown(self) -> float | None:
        ours, theirs = self.inference_ms
        return float(np.median(theirs) / np.median(ours)) if len(ours) and len(theirs) else None

    @property
    def speed_verdict(self) -> str:
        if not (ratio := self.slowdown):
            return ""
        if latency.within_noise(*self.inference_ms):
            return "the same speed, within noise"
        return f"{ratio:.2f}× slower" if ratio > 1 else f"{1 / ratio:.2f}× faster"

    @cached_property
    def caveats(self) -> list[str]:
        """Ways in which the runs differ besides their models."""
        first, second = self.originals
        found = []
        if (counts := [len(run.run.results.done) for run in self.originals]) != [
            len(self.images)
        ] * 2:
            found.append(
                f"The runs have {counts[0]:,} and {counts[1]:,} images; "
                f"only the {len(self.images):,} in both are compared."
            )
        ours, theirs = first.dataset.truth, second.dataset.truth
        ours, kept = ours.where(np.isin(ours.images, self.images)), self._places[theirs.images] >= 0
        theirs = PerImage.grouped(theirs.rows[kept], self._places[theirs.images[kept]])
        same_labels = np.array_equal(ours.rows.labels, self._labels[theirs.rows.labels])
        if not (same_labels and np.allclose(ours.rows.boxes, theirs.rows.boxes, atol=0.01)):
            found.append("Their labels differ; both are scored against the first run's.")
        if (
            (
                first.scored_classes.sum() != self.first.scored_classes.sum()
                or second.scored_classes.sum() != self.first.scored_classes.sum()
            )
            and first.task == "detect"
            and first.labelled
        ):
            found.append("Only the classes that both models have are scored.")
        a, b = first.run.info.model, second.run.info.model
        if a and b:
            for title, names in (
                ("pre-processing", PRE_PROCESSING),
                ("post-processing", _POST_PROCESSING),
            ):
                if different := [
                    name
                    for name in names
                    if not _alike(getattr(a.setup.spec, name), getattr(b.setup.spec, name))
                ]:
                    found.append(f"Their {title} differs: {', '.join(different)}.")
            if (a.used.threads, a.batch, a.machine) != (b.used.threads, b.batch, b.machine):
                found.append(
                    "Their threads, batch or machine differ, so their times do not compare."
                )
        return found

    def summary(self, threshold: float) -> dict[str, Any]:
        table, damage = self.changes(threshold), self.damage(threshold)
        worst = [int(i) for i in np.argsort(-damage, kind="stable")[:20] if damage[i]]
        overall, per_class = self.accuracy or (None, {})
        return {
            "runs": [run.run.path for run in self.originals],
            "images": len(self.images),
            "protocol": self.first.protocol,
            "metrics": [self.first.metrics, self.second.metrics],
            "accuracy": overall and overall.as_data(),
            "per_class": [
                {"class": self.first.classes[label]} | one.as_data()
                for label, one in per_class.items()
            ],
            "threshold": threshold,
            "agreement": table.agreement,
            "changes": table.counts(),
            "worst_images": [
                {"image": self.first.dataset.files[i]} | table.of(i).counts() for i in worst
            ],
            "p50_ms": [run.inference_p50_ms for run in self.originals],
            "slowdown": self.slowdown,
            "caveats": self.caveats,
        }


def _alike(first: Any, second: Any) -> bool:
    if isinstance(first, tuple):
        return bool(np.allclose(np.resize(first, 3), np.resize(second, 3), rtol=0.01))
    return bool(first == second)
