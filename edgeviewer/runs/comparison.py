"""Two runs on the images that both finished, scored against the first one's labels."""

from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from edgeviewer.core.objects import Array, Detections, Mark, Outcome, PerImage
from edgeviewer.core.ranges import check_number
from edgeviewer.metrics import bootstrap, latency
from edgeviewer.metrics.bootstrap import Interval
from edgeviewer.metrics.changes import Change, Changes, changes, top_answers
from edgeviewer.runs.evaluation import Evaluation
from edgeviewer.runs.pairing import Pairing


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


class Comparison:
    """`first` and `second` share a dataset, a class list and a protocol."""

    def __init__(self, first: Evaluation, second: Evaluation) -> None:
        self.originals, self._pairing = (first, second), Pairing(first, second)
        self.first, self.second, self.images = (
            self._pairing.first,
            self._pairing.second,
            self._pairing.images,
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
    def timed_alike(self) -> bool:
        return self._pairing.timed_alike

    @property
    def speed_verdict(self) -> str:
        return latency.speed_verdict(*self.inference_ms) if self.slowdown else ""

    @cached_property
    def caveats(self) -> list[str]:
        return self._pairing.caveats()

    def summary(self, threshold: float) -> dict[str, Any]:
        check_number("threshold", threshold, 0, 1)
        table, damage = self.changes(threshold), self.damage(threshold)
        worst = [int(i) for i in np.argsort(-damage, kind="stable")[:20] if damage[i]]
        overall, per_class = self.accuracy or (None, {})
        return {
            "runs": [run.run.path for run in self.originals],
            "images": len(self.images),
            "protocol": self.first.protocol,
            "max_detections": self.first.cap,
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
