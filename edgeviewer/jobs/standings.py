"""Accuracy against latency, across saved runs."""

from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from edgeviewer.core.errors import EdgeviewerError, reading
from edgeviewer.jobs.reopen import open_run
from edgeviewer.jobs.watch import Watch


class Standing(NamedTuple):
    """`accuracy` is the headline figure under `protocol`; None where there is none to trust."""

    path: Path
    model: str
    backend: str
    threads: int
    dataset: str
    images: int
    protocol: str
    accuracy: float | None
    p50_ms: float | None


def standings(paths: Iterable[Path], watch: Watch, skip_unreadable: bool = False) -> list[Standing]:
    found = []
    for path in paths:
        watch.check()
        with suppress(*[EdgeviewerError] * skip_unreadable), reading(path):
            found.append(_standing(path, path.stat().st_mtime_ns))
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
    )
