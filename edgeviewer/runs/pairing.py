"""Two runs brought onto the images and classes that they share."""

from typing import Any

import numpy as np
from msgspec.structs import replace

from edgeviewer.core.classes import match_names
from edgeviewer.core.errors import EdgeviewerError
from edgeviewer.core.objects import Array, PerImage
from edgeviewer.models.spec import PRE_PROCESSING
from edgeviewer.runs import file
from edgeviewer.runs.evaluation import Evaluation
from edgeviewer.runs.run import Results, Run

_POST_PROCESSING = ("min_score", "nms_iou", "max_detections", "multi_label")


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


class Pairing:
    """`first` and `second` have the first run's dataset, class list and protocol."""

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
        wanted = ours.results.done[first.within[ours.results.done]]
        self.images = np.intersect1d(wanted, places[theirs.results.done])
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
        # A class that the second model has lost counts against it.
        known = ours.info.known_classes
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
                        max_detections=first.stated_cap,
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

    def caveats(self) -> list[str]:
        """Ways in which the runs differ besides their models."""
        first, second = self.originals
        found = []
        counts = [len(run.run.results.done) for run in self.originals]
        if set(counts) != {len(self.images)}:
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
        found += self._image_caveats()
        found += self._class_caveats()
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
        if not self.timed_alike:
            found.append("Their threads, batch or machine differ, so their times do not compare.")
        for position, run in zip(("first", "second"), self.originals, strict=True):
            if run.doubt:
                found.append(f"The {position} run's accuracy is in doubt. {run.doubt}")
        return found

    def _image_caveats(self) -> list[str]:
        first, second = (evaluation.run for evaluation in self.originals)
        theirs = np.flatnonzero(self._places >= 0)
        ours = self._places[theirs]
        found = []
        if first.dataset.pixel_range != second.dataset.pixel_range:
            found.append("Their range for images deeper than eight bits differs.")
        if (first.dataset.turned[ours] != second.dataset.turned[theirs]).any():
            found.append("They treat EXIF rotation differently.")
        pairs = zip(_checksums(first, ours), _checksums(second, theirs), strict=True)
        if changed := sum(None not in pair and pair[0] != pair[1] for pair in pairs):
            found.append(f"{changed:,} of the images have the same name but other contents.")
        return found

    def _class_caveats(self) -> list[str]:
        first, second = self.originals
        if first.task != "detect" or not first.labelled:
            return []
        present = set(np.unique(first.dataset.truth.rows.labels).tolist())
        ours = present.intersection(first.run.info.known_classes)
        theirs = present.intersection(self._labels[second.run.info.known_classes].tolist())
        found = []
        if lost := len(ours - theirs):
            found.append(f"The second model lacks {lost} of the classes, and scores 0 on them.")
        if gained := len(theirs - ours):
            found.append(f"The first model lacks {gained} of the classes, which are not scored.")
        return found

    @property
    def timed_alike(self) -> bool:
        first, second = (run.run.info.model for run in self.originals)
        if not first or not second:
            return True
        ours = (first.used.threads, first.batch, first.machine)
        return ours == (second.used.threads, second.batch, second.machine)


def _checksums(run: Run, images: Array) -> list[int | None]:
    recorded = file.read_checksums(run.path) if run.path and run.path.is_file() else {}
    return [recorded.get(image) for image in images.tolist()]


def _alike(first: Any, second: Any) -> bool:
    if isinstance(first, tuple):
        return bool(np.allclose(np.resize(first, 3), np.resize(second, 3), rtol=0.01))
    return bool(first == second)
