"""Checks on where a job is about to write, made before the work starts.

No consent lets a job replace a file that it or its runs read, or change what a dataset holds.
"""

import tempfile
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from edgeviewer.core.dataset import Dataset
from edgeviewer.core.errors import EdgeviewerError, writing
from edgeviewer.core.files import as_written_to, identity_of, is_file, refuse_existing
from edgeviewer.datasets.footprint import Footprint
from edgeviewer.datasets.strays import is_output
from edgeviewer.jobs import moved
from edgeviewer.jobs.model_inputs import inputs_of
from edgeviewer.jobs.request import ModelRequest
from edgeviewer.models.spec_file import read_spec, spec_path
from edgeviewer.runs import file
from edgeviewer.runs.claim import refuse_claimed
from edgeviewer.runs.run import Run

_ELSEWHERE = "Write to another place; inputs are never changed."


@dataclass(frozen=True)
class Inputs:
    """What a job reads. A folder among `files` stands for all the files in it."""

    files: tuple[Path, ...] = ()
    datasets: tuple[Dataset, ...] = ()

    def __add__(self, other: "Inputs") -> "Inputs":
        return Inputs(self.files + other.files, self.datasets + other.datasets)

    @staticmethod
    def of_model(model: ModelRequest, dataset: Dataset | None = None) -> "Inputs":
        files = [model.path, *model.sources]
        # What is wrong with a model is for the job that loads it to say.
        with suppress(EdgeviewerError):
            files += inputs_of(model)
        with suppress(EdgeviewerError):
            # Nothing of it is used but the names of its files.
            saved = read_spec(spec_path(model.path), allow_outside=True)
            files += inputs_of(model.over(saved))
        return Inputs(tuple(files), (dataset,) if dataset else ())

    @staticmethod
    def of_run(run: Run) -> "Inputs":
        """Include the copies beside the run, in case its project was moved or copied."""
        record = run.info.model
        if record:
            # The model may have other files today than it had then.
            today = ModelRequest(run.info.source, record.asked, record.stated)
            recorded = Inputs(tuple(record.files)) + Inputs.of_model(today, run.dataset)
        else:
            predictions = [run.info.source] if run.info.source != run.dataset.source else []
            recorded = Inputs(tuple(predictions), (run.dataset,))
        recorded += Inputs(tuple(run.info.sources))
        if not run.path:
            return recorded
        folder = run.path.absolute().parent
        copies = [copy for path in recorded.files for copy in moved.namesakes(path, folder)]
        inputs = recorded + Inputs((run.path, *(copy for copy in copies if not is_output(copy))))
        root = moved.find_root(run.dataset, folder)
        if root and root != run.dataset.root:
            inputs += Inputs(datasets=(moved.dataset_at(run.dataset, root),))
        return inputs


def check_outputs(paths: Iterable[Path], inputs: Inputs, overwrite: bool) -> None:
    paths = list(paths)
    check_harmless(paths, inputs)
    if not overwrite:
        refuse_existing(paths)
    for path in paths:
        refuse_claimed(path)
    for path in {path.parent: path for path in paths}.values():  # one for each folder
        check_writable(path)


def check_harmless(paths: list[Path], inputs: Inputs) -> None:
    paths = [as_written_to(path) for path in paths]
    for dataset in inputs.datasets:
        footprint = Footprint(dataset)
        for path in paths:
            if harm := footprint.harm_of_writing(path):
                raise EdgeviewerError(path, harm, _ELSEWHERE)
    existing = {identity: path for path in paths if (identity := identity_of(path))}
    for source in _files_among(inputs.files) if existing else ():
        identity = identity_of(source)
        if identity in existing:
            target = existing[identity]
            alias = "" if target.name == source.name else f" as {source}"
            raise EdgeviewerError(target, f"is read{alias} by this job or its run", _ELSEWHERE)


def check_run_output(path: Path, overwrite: bool) -> None:
    """Make the checks that need no inputs, which take longer to read."""
    if not overwrite:
        refuse_existing([path])
    elif is_file(target := as_written_to(path)) and path.suffix.lower() != file.SUFFIX:
        try:
            file.read_header(target)
        except EdgeviewerError as error:  # consent does not cover a model named by a slip
            fix = f"A run replaces only a run; choose a name that ends in {file.SUFFIX}."
            raise EdgeviewerError(path, "exists and is not a run file", fix) from error


def check_writable(path: Path) -> None:
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=path.parent).close()
        path.exists()  # raises for a name that is too long


def _files_among(paths: Iterable[Path]) -> list[Path]:
    files: list[Path] = []
    for path in paths:
        if path.is_dir():
            files += filter(Path.is_file, path.rglob("*"))
        elif path.exists():
            files.append(path)
    return files
