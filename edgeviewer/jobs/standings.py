"""Accuracy against latency, across saved runs."""

import hashlib
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from edgeviewer.core import codec
from edgeviewer.core.errors import EdgeviewerError, reading
from edgeviewer.jobs.reopen import open_run
from edgeviewer.jobs.watch import Watch
from edgeviewer.runs.run import Run


class Standing(NamedTuple):
    """`accuracy` is the headline figure under `protocol`; None where there is none to trust.

    It is a mean over so many `classes`. Runs with one `basis` share images, labels and rule.
    """

    path: Path
    model: str
    backend: str
    threads: int
    dataset: str
    images: int
    protocol: str
    accuracy: float | None
    p50_ms: float | None
    protocol_title: str
    classes: int
    basis: str


def standings(paths: Iterable[Path], watch: Watch, skip_unreadable: bool = False) -> list[Standing]:
    found = []
    for path in paths:
        watch.check()
        try:
            with reading(path):
                found.append(_standing(path, path.stat().st_mtime_ns))
        except EdgeviewerError:
            if not skip_unreadable:
                raise
    return found


@lru_cache(maxsize=256)
def _standing(path: Path, modified: int) -> Standing:
    run = open_run(path)
    model, accuracy = run.run.info.model, None if run.doubt else run.accuracy
    return Standing(
        path,
        run.run.info.source.name,
        str(model.used) if model else "imported",
        model.used.threads if model else 0,
        run.dataset.name,
        len(run.run.results.done),
        run.protocol,
        accuracy.metrics[accuracy.headline] if accuracy else None,
        run.inference_p50_ms,
        run.protocol_title,
        int((accuracy.objects > 0).sum()) if accuracy else 0,
        basis_of(run.run),
    )


def basis_of(run: Run) -> str:
    dataset = run.dataset
    rule = (run.info.protocol, run.info.iou, run.info.max_detections)
    described = codec.pack((dataset.files, dataset.classes, dataset.truth, rule))
    return hashlib.sha256(described).hexdigest()[:12]
