"""Finding the set-up that fits: one factor at a time, dropping losers early, never on noise."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from edgeviewer.core import classes
from edgeviewer.core.boxes import iou
from edgeviewer.jobs.trials import BUDGET, Trials
from edgeviewer.metrics.fit import Fit, lead
from edgeviewer.models import class_numbers, variants
from edgeviewer.models.decoders import family_of
from edgeviewer.models.diagnosis import (
    CHANNEL_ORDER,
    CLASS_NUMBERING,
    Check,
    CheckOutcome,
    Diagnosis,
    Verdict,
)
from edgeviewer.models.spec import Settings, Setup
from edgeviewer.models.variants import Factor

LABELLED_ROUNDS, UNLABELLED_ROUNDS = (6, 16, 32), (4, 8, 16)
_POOR_FIT, _NO_FIT = 0.1, 0.03
_ENOUGH_IMAGES = 8
_STATED = ("file", "user")
_CONTRADICTED_FROM = 0.8  # share of the resamples that prefer the set-up without a correction


class _Bar(NamedTuple):
    """What an alternative must clear."""

    margin: float
    confidence: float


_AGAINST_A_GUESS, _AGAINST_A_STATEMENT, _WITHOUT_LABELS = (
    _Bar(0.015, 0.96),
    _Bar(0.025, 0.98),
    _Bar(0.04, 0.99),
)


class Search:
    def __init__(self, trials: Trials, setup: Setup, allow_code: bool) -> None:
        self._trials, self._start, self._setup = trials, setup, setup
        self._family = family_of(setup.spec, allow_code)
        rounds = LABELLED_ROUNDS if trials.labelled else UNLABELLED_ROUNDS
        self._rounds = sorted({min(images, len(trials.examples)) for images in rounds})
        self._checks: list[Check] = []

    def run(self, earlier: Sequence[Check] = ()) -> Diagnosis:
        """`earlier` are corrections that labels led to, for images that have none."""
        for check in earlier:
            self._carry_over(check)
        if not self._trials.labelled and len(self._trials.examples) < UNLABELLED_ROUNDS[0]:
            return Diagnosis("inconclusive", False, 0, self._checks, 0)
        # Box layout and class numbering need no inference, so they go before and after the rest.
        self._check_outputs()
        self._contest(variants.values(self._setup), any_class=True, rescue=self._fits_poorly())
        self._check_outputs()
        self._contest(variants.channels(self._setup))
        if self._trials.labelled:
            self._contest(variants.decoding(self._setup, self._family), any_class=True)
            self._contest(variants.geometry(self._setup))
        measured = [
            images for images in self._rounds if not self._trials.cost([self._setup.spec], images)
        ]
        fit = float(
            self._trials.fit(
                self._setup.spec, max(measured, default=self._rounds[0]), own_classes=True
            )[0]
        )
        verdict: Verdict = "fits" if fit >= _NO_FIT else "no-fit"
        too_few = len(self._trials.examples) < _ENOUGH_IMAGES and all(
            c.outcome == "kept" for c in self._checks
        )
        if too_few or (verdict == "no-fit" and not self._trials.labelled):
            verdict = "inconclusive"
        return Diagnosis(verdict, self._trials.labelled, fit, self._checks, self._trials.inferences)

    def _carry_over(self, check: Check) -> None:
        """Adopt a correction, unless these images speak against it."""
        if any(self._start.source_of(name) == "user" for name in check.settings):
            return
        spec = self._setup.spec
        images = self._rounds[-1]
        if images >= UNLABELLED_ROUNDS[0]:
            with_it = self._trials.fit(spec.updated(check.settings), images)
            without = self._trials.fit(spec, images)
            if lead(without, with_it).confidence >= _CONTRADICTED_FROM:
                return
        self._setup = self._setup.with_settings(check.settings, "measured", check.alternative)
        self._checks.append(check)

    def _output_factors(self) -> list[Factor]:
        factors = [variants.boxes(self._setup, self._family, self._trials.labelled)]
        if self._trials.labelled:
            factors.append(variants.numbering(self._setup, self._family, self._trials.classes))
        return factors

    def _check_outputs(self) -> None:
        boxes, *numbering = self._output_factors()
        self._contest(boxes, any_class=True)
        for factor in numbering:
            self._contest(factor._replace(options=factor.options | self._names_by_vote()))

    def _fits_poorly(self) -> bool:
        return bool(
            self._trials.fit(self._setup.spec, self._rounds[0], any_class=True)[0] < _POOR_FIT
        )

    def _contest(self, factor: Factor, *, any_class: bool = False, rescue: bool = False) -> None:
        """With `rescue`, each option gets its best reading of the outputs: two faults hide each
        other."""
        spec, trials = self._setup.spec, self._trials
        readings: list[Settings] = [{}]
        if rescue:
            readings += self._output_factors()[0 if spec.task == "detect" else -1].options.values()

        def fit_of(option: Settings, images: int) -> Fit:
            fits = (
                trials.fit(spec.updated(option | one), images, any_class=any_class)
                for one in readings
            )
            return max(fits, key=lambda fit: fit[0])

        alive, result = list(factor.options), None
        for images in self._rounds:
            while (
                alive
                and trials.inferences
                + trials.cost([spec, *(spec.updated(factor.options[t]) for t in alive)], images)
                > BUDGET
            ):
                alive.pop()
            if not alive:
                break
            held, fits = (
                fit_of({}, images),
                {title: fit_of(factor.options[title], images) for title in alive},
            )
            alive.sort(key=lambda title: -fits[title][0])
            best = alive[0]
            result = best, fits[best], held, images
            leader = max(held, fits[best], key=lambda fit: fit[0])
            alive = [title for title in alive if not _out_of_the_race(fits[title], leader, images)]
            if len(alive) == 1 and _routs(fits[best], held, trials.labelled):
                break
        if result:
            self._record(factor, *result)

    def _record(self, factor: Factor, title: str, fit: Fit, held: Fit, images: int) -> None:
        settings = factor.options[title]
        sources = {self._start.source_of(name) for name in settings}
        # Another way of resizing moves every box a little, which is mostly noise.
        is_open = sources == {"assumed"} and "resize" not in settings
        bar = _AGAINST_A_GUESS if is_open else _AGAINST_A_STATEMENT
        bar = bar if self._trials.labelled else _WITHOUT_LABELS
        margin, confidence = lead(fit, held)
        beyond_noise = (
            images >= _ENOUGH_IMAGES and margin >= bar.margin and confidence >= bar.confidence
        )
        beyond_noise = beyond_noise and not self._locates_less(factor, settings, images)
        wins = fit[0] >= _NO_FIT and (beyond_noise or _routs(fit, held, self._trials.labelled))
        outcome: CheckOutcome = "kept"
        if wins:
            needs_the_user = "user" in sources or self._could_hide_a_miscount(factor)
            outcome = "suggested" if needs_the_user else "changed"
            # Later factors are judged with the mistake put right, even where we may only suggest
            # it.
            self._setup = self._setup.with_settings(settings, "measured", title)
        elif any(check.factor == factor.name and check.outcome != "kept" for check in self._checks):
            return
        self._checks = [c for c in self._checks if c.factor != factor.name or c.outcome != "kept"]
        self._checks.append(
            Check(
                factor.name,
                factor.current,
                title,
                settings,
                float(held[0]),
                float(fit[0]),
                images,
                outcome,
            )
        )

    def _locates_less(self, factor: Factor, settings: Settings, images: int) -> bool:
        """Under wrong class names a wrong channel order gains, by making the model err."""
        spec = self._setup.spec
        if factor.name != CHANNEL_ORDER or spec.task != "detect" or not self._trials.labelled:
            return False
        held = self._trials.fit(spec, images, any_class=True)
        other = self._trials.fit(spec.updated(settings), images, any_class=True)
        return bool(lead(held, other).confidence >= _CONTRADICTED_FROM)

    def _could_hide_a_miscount(self, factor: Factor) -> bool:
        """Where classes are 1, 2, 3, a model that is always one out may simply be wrong."""
        if factor.name != CLASS_NUMBERING or self._start.source_of("labels") not in _STATED:
            return False
        return class_numbers.share_consecutive_numbers(
            self._start.spec.labels, self._trials.classes
        )

    def _names_by_vote(self) -> dict[str, Settings]:
        """For a model without names or a standard class list: what its boxes keep landing on."""
        spec, names = self._setup.spec, self._trials.classes
        guessed = classes.are_numbered(spec.labels) or list(spec.labels) == names
        source = self._start.source_of("labels")
        is_open = source == "measured" or (source == "assumed" and guessed)
        if not is_open or spec.task != "detect":
            return {}
        votes: dict[int, Counter[int]] = defaultdict(Counter)
        found = self._trials.unnamed(spec, self._rounds[-1])
        for detections, (_, truth) in zip(found, self._trials.examples, strict=True):
            confident = detections[detections.scores >= 0.3]
            for row, column in zip(
                *(iou(confident.boxes[:, None], truth.boxes) >= 0.5).nonzero(), strict=True
            ):
                votes[int(confident.labels[row]) + spec.class_offset][
                    int(truth.labels[column])
                ] += 1
        elected = {}
        for position, tally in votes.items():
            ((label, count),) = tally.most_common(1)
            if count >= max(2, 0.6 * tally.total()):
                elected[position] = names[label]
        if not elected or len(set(elected.values())) < len(elected):
            return {}
        spare = iter(name for name in spec.labels if name not in elected.values())
        labels = tuple(elected.get(i) or next(spare) for i in range(len(spec.labels)))
        return (
            {"the classes that its boxes land on": {"labels": labels}}
            if labels != spec.labels
            else {}
        )


def _routs(challenger: Fit, holder: Fit, labelled: bool) -> bool:
    """A gap so wide that a few images settle it."""
    margin, confidence = lead(challenger, holder)
    return bool(
        margin >= 0.15
        and holder[0] <= challenger[0] / (2 if labelled else 4)
        and confidence >= 0.95
    )


def _out_of_the_race(fit: Fit, leader: Fit, images: int) -> bool:
    margin, confidence = lead(leader, fit)
    if images < _ENOUGH_IMAGES:
        return bool(
            margin > 0 and (fit[0] < 0.6 * leader[0] or (margin > 0.06 and confidence > 0.95))
        )
    return margin > 0 and confidence > 0.8
