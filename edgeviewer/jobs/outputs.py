"""Checks on where a job is about to write, made before the work starts."""

import os
import tempfile
from collections.abc import Iterable
from itertools import chain
from pathlib import Path

from edgeviewer.core.errors import EdgeviewerError, writing
from edgeviewer.core.files import refuse_existing
from edgeviewer.runs import file
from edgeviewer.runs.run import Run


def check_run_output(path: Path, overwrite: bool) -> None:
    if not overwrite:
        refuse_existing([path])
    elif path.exists() and path.suffix.lower() != file.SUFFIX:
        file.read_header(path)  # consent covers an earlier run, not a model named by a slip
    _check_writable(path)


def check_exports(paths: Iterable[Path], run: Run, overwrite: bool) -> None:
    """No consent lets an export replace the files that its run was made from."""
    paths = [path for path in paths if os.path.lexists(path)]
    if existing := {_identity(path) for path in paths if path.exists()}:
        images = map(run.dataset.path, range(len(run.dataset)))
        for source in chain((run.path, run.info.source, run.dataset.source), images):
            if source and source.exists() and _identity(source) in existing:
                raise EdgeviewerError(
                    source, "is one of the run's own files", "Export to another place."
                )
    if not overwrite:
        refuse_existing(paths)


def check_model_outputs(paths: list[Path], model: Path, overwrite: bool) -> None:
    for path in paths:
        if path.exists() and model.exists() and path.samefile(model):
            raise EdgeviewerError(path, "is the model itself", "Write to another file.")
        _check_writable(path)
    if not overwrite:
        refuse_existing(paths)


def _check_writable(path: Path) -> None:
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=path.parent).close()


def _identity(path: Path) -> tuple[int, int]:
    status = os.stat(path)  # noqa: PTH116
    return status.st_dev, status.st_ino
