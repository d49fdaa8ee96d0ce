"""A runner's inputs as a folder to run by hand, and its outputs read back as a run."""

import dataclasses
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from msgspec import DecodeError, Struct
from msgspec.structs import replace

from edgeviewer.core import codec
from edgeviewer.core.backend import Backend
from edgeviewer.core.dataset import Dataset
from edgeviewer.core.errors import EdgeviewerError, writing
from edgeviewer.core.files import read_bytes, refuse_existing
from edgeviewer.jobs import engine
from edgeviewer.jobs.engine import Channel
from edgeviewer.jobs.outputs import Inputs, check_harmless, check_outputs, check_run_output
from edgeviewer.jobs.predict import Answer, ImageWorker, as_results, run_info
from edgeviewer.jobs.prepare import prepare
from edgeviewer.jobs.request import ModelRequest, completed
from edgeviewer.jobs.score import save_whole
from edgeviewer.jobs.watch import Progress, Watch
from edgeviewer.models.labels import map_classes
from edgeviewer.models.pipeline import Pipeline
from edgeviewer.models.preprocess import fit
from edgeviewer.runs import library
from edgeviewer.runs.evaluation import Evaluation
from edgeviewer.runs.run import Results, Run, RunInfo
from edgeviewer.runtimes import runner_file
from edgeviewer.runtimes.opening import runner_for
from edgeviewer.runtimes.runner import copy_files, used_by
from edgeviewer.runtimes.runner_file import OUTPUTS, Runner
from edgeviewer.runtimes.session import Session, Tensors, Timed

_MANIFEST, _LOG = "bundle.msgpack", "log.txt"
_PARTS = (_MANIFEST, _LOG, OUTPUTS)


class _Manifest(Struct, frozen=True):
    info: RunInfo
    dataset: Dataset
    runner: Runner
    images: list[int]  # for each sample
    errors: dict[int, str]


def export_bundle(
    model: ModelRequest, dataset: Dataset, folder: Path, watch: Watch | None = None
) -> int:
    """The set-up is found by running the model here. Returns the number of samples."""
    refuse_existing([folder])
    model = completed(model, watch or Watch())
    check_harmless([folder / _LOG], Inputs.of_model(model, dataset))
    with writing(folder):
        folder.absolute().parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.absolute().parent, prefix=".") as scratch:
            (partial := Path(scratch, "bundle")).mkdir()
            count = engine.call(_export, (model, dataset, partial), model.path, watch)
            partial.rename(folder)
    return count


def _export(request: tuple[ModelRequest, Dataset, Path], channel: Channel) -> int:
    model, dataset, folder = request
    runner, _ = runner_for(model.path, model.backend, {}, model.trusts(model.path))
    here = replace(
        model, backend=dataclasses.replace(model.backend, runner="", target="")
    ).spread_over_cores(len(dataset))
    with ThreadPoolExecutor(here.workers) as pool:
        pipeline, record = prepare(here, dataset, pool, channel.watch)
    images, errors = list[int](), dict[int, str]()
    copy_files(runner, folder)
    for index in range(len(dataset)):
        channel.watch.check()
        channel.watch.report(Progress("Writing the inputs", index, len(dataset)))
        try:
            picture, _ = fit(dataset.image(index).read(), pipeline.spec)
        except EdgeviewerError as error:
            errors[index] = str(error)
            continue
        with writing(folder):
            runner_file.write_inputs(runner, folder, len(images), pipeline.feeder([picture]))
        images.append(index)
    record = replace(
        record,
        used=used_by(runner, "by hand"),
        asked=Backend(),
        load_ns=0,
        first_call_ns=0,
        machine="run by hand",
    )
    info = run_info(pipeline, record, dataset, None, None)
    script = (
        f'cd "$(dirname "$0")" || exit\nexec >{_LOG}\n{runner_file.script(runner, len(images))}'
    )
    with writing(folder):
        (folder / "run.sh").write_bytes(script.encode())
        (folder / _MANIFEST).write_bytes(
            codec.pack(_Manifest(info, dataset, runner, images, errors))
        )
    return len(images)


def import_bundle(
    folder: Path,
    output: Path | None = None,
    overwrite: bool = False,
    allow_code: bool = False,
    watch: Watch | None = None,
) -> Evaluation:
    try:
        manifest = codec.unpack(read_bytes(folder / _MANIFEST), _Manifest)
    except DecodeError as error:
        raise EdgeviewerError(
            folder, "is not a bundle of this edgeviewer", "Export it again."
        ) from error
    path = output or library.new_path(manifest.info.source)
    parts = tuple(folder.absolute() / name for name in _PARTS)
    check_run_output(path, overwrite)
    check_outputs([path], Inputs(parts, (manifest.dataset,)), overwrite)
    results = engine.call(_import, (manifest, folder, allow_code), folder, watch)
    info = replace(manifest.info, sources=list(parts))
    run = Run(path, info, manifest.dataset, results)
    save_whole(run, overwrite)
    return Evaluation(run)


class _Recorded(Session):
    """Gives `answer`, whatever it is fed."""

    answer: Timed

    @property
    def is_warm(self) -> bool:
        return True

    def _new_runner(self) -> Callable[[Tensors], Timed]:
        return lambda feeds: self.answer


def _import(request: tuple[_Manifest, Path, bool], channel: Channel) -> Results:
    manifest, folder, allow_code = request
    runner, record = manifest.runner, manifest.info.model
    assert record
    session = _Recorded(manifest.info.source)
    session.inputs, session.outputs, session.used = (
        list(runner.inputs),
        list(runner.outputs),
        record.used,
    )
    pipeline = Pipeline(session, record.setup.spec, allow_code)
    worker = ImageWorker(
        pipeline, map_classes(pipeline.spec, manifest.dataset.classes), manifest.dataset
    )
    log = read_bytes(folder / _LOG).decode(errors="replace")
    times = runner_file.read_timings_ns(runner, log, len(manifest.images))
    answers = [Answer(*failure) for failure in manifest.errors.items()]
    for sample, image in enumerate(manifest.images):
        channel.watch.check()
        names, most = runner_file.output_names(runner, sample), runner_file.output_bytes(runner)
        files = {name: read_bytes(folder / OUTPUTS / name, most) for name in names}
        session.answer = Timed(runner_file.read_outputs(runner, files, sample), (times[sample],))
        answers += worker.run([image], alone=True)
    return as_results(answers)
