"""What a set of filters leaves of a run, or of two compared runs, and how much of it there is."""

from collections import Counter
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from edgeviewer.core.objects import Array
from edgeviewer.metrics.changes import Changes
from edgeviewer.metrics.errors import NONE, ErrorKind
from edgeviewer.metrics.findings import Objects
from edgeviewer.runs import filters
from edgeviewer.runs.comparison import Comparison
from edgeviewer.runs.evaluation import Evaluation
from edgeviewer.runs.filters import ImageFilter, Tally

_MANY_ROWS = 300_000


class Query(NamedTuple):
    wanted: ImageFilter = ImageFilter()
    threshold: float = 0.25
    stars: frozenset[int] = frozenset()
    with_objects: bool = False


class Counts(NamedTuple):
    """Of the objects that pass every filter but those on the kind of error."""

    kinds: dict[ErrorKind, int]
    suspect: int
    cells: dict[tuple[int, int], int]  # of the confusion matrix, fullest first
    confused: dict[tuple[int, int], int]  # those between two classes
    classes: list[int]  # the matrix's: no match, and then the most confused first


class Selection:
    """While comparing, `evaluation` is the comparison's first run."""

    def __init__(self, evaluation: Evaluation, comparison: Comparison | None, query: Query) -> None:
        self.evaluation, self.comparison, self.query = evaluation, comparison, query
        self.figures: Evaluation | None = None

    @property
    def is_slow(self) -> bool:
        """Too slow for the window's own thread."""
        return (
            len(self.evaluation.found.rows) + len(self.evaluation.dataset.truth.rows) > _MANY_ROWS
        )

    def prepared(self) -> Self:
        _ = (
            self.within,
            self.images,
            self.badness,
            self.objects,
            self.counts,
            self.comparison and self.changes,
        )
        return self

    @cached_property
    def within(self) -> Array:
        """Marks the images that the figures cover."""
        return filters.whole_images(self.evaluation, self.query.wanted, self.query.stars)

    def with_figures(self) -> Self:
        """Score those images, which is too slow for the window's own thread."""
        self.figures = self.evaluation.restricted(self.within).prepared()
        return self

    @cached_property
    def tally(self) -> Tally:
        return filters.tally(self.evaluation, self.query.threshold, self.query.wanted.label)

    @cached_property
    def changes(self) -> Changes:
        assert self.comparison
        return self.comparison.changes(self.query.threshold)

    @cached_property
    def badness(self) -> Array:
        """For each image: its mistakes or, while comparing, how much it changed."""
        wanted, threshold, *_ = self.query
        if self.comparison:
            return self.comparison.damage(threshold, wanted.change, wanted.label)
        return self.tally.mistakes

    @cached_property
    def images(self) -> Array:
        """While comparing, those that changed most come first."""
        wanted = self.query.wanted
        listed = filters.select(self.evaluation, wanted, self.tally, self.query.stars)
        if not self.comparison:
            return listed
        kept, changed = np.zeros(len(self.badness), bool), self.badness > 0
        kept[listed] = True
        if wanted._replace(label=None, change=None) == ImageFilter():
            kept |= changed  # a class may show in the second run alone
        among = self.comparison.images if wanted.change is None else np.flatnonzero(changed)
        listed = among[kept[among]]
        return listed[np.argsort(-self.badness[listed], kind="stable")]

    @cached_property
    def objects(self) -> Objects | None:
        wanted, threshold, stars, with_objects = self.query
        if not with_objects:
            return None
        return filters.most_striking_first(
            filters.objects(self.evaluation, wanted, threshold, stars)
        )

    @cached_property
    def counts(self) -> Counts:
        wanted, threshold, stars, _ = self.query
        objects = filters.objects(self.evaluation, wanted.without_errors(), threshold, stars)
        kinds = {kind: int((objects.kinds == kind).sum()) for kind in ErrorKind}
        confused = objects.where(objects.kinds == ErrorKind.CLASS).confusions()
        cells, muddle = objects.confusions(), Counter[int]()
        for (actual, predicted), count in cells.items():
            between = count if actual != predicted and NONE not in (actual, predicted) else 0
            muddle[actual] += between
            muddle[predicted] += between
        classes = [NONE] * (muddle.pop(NONE, None) is not None) + [
            one for one, _ in muddle.most_common()
        ]
        return Counts(kinds, int(objects.suspect.sum()), cells, confused, classes)
