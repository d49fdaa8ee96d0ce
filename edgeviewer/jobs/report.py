"""One HTML file that holds its own charts and pictures."""

import base64
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import cv2
import jinja2
import numpy as np

from edgeviewer.core.errors import EdgeviewerError
from edgeviewer.core.files import storable
from edgeviewer.core.images import encoded
from edgeviewer.core.objects import Array
from edgeviewer.core.places import RESOURCES
from edgeviewer.jobs.watch import Watch
from edgeviewer.metrics import latency
from edgeviewer.metrics.accuracy import METRIC_TITLES, RECALLS
from edgeviewer.metrics.findings import THRESHOLDS
from edgeviewer.render.style import Style
from edgeviewer.runs import file, filters
from edgeviewer.runs.comparison import Comparison
from edgeviewer.runs.evaluation import Evaluation
from edgeviewer.runs.selection import Query, Selection

_WORST_IMAGES, _WIDEST, _CONFUSIONS = 8, 1280, 10


def report(
    subject: Evaluation | Comparison,
    style: Style,
    annotated: Callable[[int], Array],
    watch: Watch,
) -> bytes:
    comparison = subject if isinstance(subject, Comparison) else None
    runs = subject.originals if isinstance(subject, Comparison) else (subject,)
    first = runs[0]
    threshold = style.threshold
    if comparison:
        badness = comparison.damage(threshold, label=style.label)
    else:
        badness = filters.tally(first, threshold, style.label).mistakes
    worst = [int(i) for i in np.argsort(-badness, kind="stable")[:_WORST_IMAGES] if badness[i]]
    stars = file.read_stars(first.run.path) if first.run.path else {}
    stars = {image: note for image, note in stars.items() if first.within[image]}
    finished = first.run.results.done[first.within[first.run.results.done]]

    def figure(image: int) -> dict[str, str]:
        watch.check()
        data = ""
        with suppress(EdgeviewerError):  # the figures are still worth having
            picture = annotated(image)
            if (shrink := _WIDEST / max(picture.shape[:2])) < 1:
                size = [max(1, round(side * shrink)) for side in picture.shape[1::-1]]
                picture = cv2.resize(picture, size, interpolation=cv2.INTER_AREA)
            data = base64.b64encode(encoded(picture, ".jpg")).decode()
        return {"name": first.dataset.files[image], "note": stars.get(image, ""), "jpeg": data}

    galleries = {
        "Starred images": list(stars),
        "Worst images": worst,
        "First images": [] if worst or stars else finished[:4].tolist(),
    }
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True
    )
    environment.filters["points"] = lambda one: "–" if one is None else f"{100 * one:.1f}"
    environment.filters["ms"] = lambda time: "–" if time is None else f"{time:.2f}"
    page = environment.from_string((RESOURCES / "report.html").read_text("utf-8")).render(
        comparison=comparison,
        changes=comparison and comparison.changes(threshold),
        runs=[_about(run, threshold) for run in runs],
        threshold=threshold,
        drawn_class=None if style.label is None else first.classes[style.label],
        titles=METRIC_TITLES,
        galleries={
            title: list(map(figure, images)) for title, images in galleries.items() if images
        },
    )
    return storable(page).encode()


def _line(across: Array, up: Array) -> str:
    """SVG points in a chart of 300 by 150."""
    points = [(x, y) for x, y in zip(across, up, strict=True) if not np.isnan(y)]
    return " ".join(f"{300 * x:.1f},{150 * (1 - y):.1f}" for x, y in points)


def _about(run: Evaluation, threshold: float) -> dict[str, Any]:
    accuracy = None if run.doubt else run.accuracy
    about: dict[str, Any] = run.summary() | {
        "evaluation": run,
        "info": run.run.info,
        "accuracy": accuracy,
    }
    about |= {"errors": [], "confusions": [], "charts": [], "histogram": None, "steps": run.steps}
    if accuracy:
        counts = Selection(run, None, Query(threshold=threshold)).counts
        about["errors"] = [
            (kind.word, counts.kinds[kind], cost) for kind, cost in run.findings.costs().items()
        ]
        about["confusions"] = [
            (run.classes[actual], run.classes[predicted], count)
            for (actual, predicted), count in list(counts.confused.items())[:_CONFUSIONS]
        ]
    if accuracy and accuracy.precision is not None and accuracy.objects.any():
        curves, mean = run.findings.curves(), accuracy.precision[accuracy.objects > 0].mean(axis=0)
        by_threshold = zip(("Precision", "Recall", "F1"), curves, strict=True)
        about["charts"] = [
            ("Recall", {"Precision, mean of the classes": _line(RECALLS, mean)}),
            (
                f"Score threshold; F1 is best at {curves.best:.2f}",
                {name: _line(THRESHOLDS, values) for name, values in by_threshold},
            ),
        ]
    alone = run.shows_timings_alone
    if len(timings := run.timings_ns(alone)):
        about |= {"alone": alone, "spreads": run.spreads(alone)}
        bars, edges = np.histogram(latency.step_ms(timings, "infer"), 30)
        about["histogram"] = (bars / bars.max()).tolist(), edges[0], edges[-1]
    return about
