"""Whether a run may be continued: all that made its results so far must be as it was."""

from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from edgeviewer.core.backend import FASTEST, UsedBackend
from edgeviewer.core.dataset import Dataset, DatasetRequest
from edgeviewer.core.errors import EdgeviewerError
from edgeviewer.core.files import sha256
from edgeviewer.jobs.model_inputs import code_hashes, weights_hash, weights_of
from edgeviewer.jobs.predict import checksum
from edgeviewer.jobs.request import ModelRequest
from edgeviewer.jobs.watch import Progress, Watch, map_ahead, usable_cores
from edgeviewer.models.metadata import files_beside
from edgeviewer.models.settings import format_setting
from edgeviewer.models.spec import ModelSpec
from edgeviewer.models.spec_file import read_spec, spec_path
from edgeviewer.runs import file
from edgeviewer.runs.run import ModelRecord, Run

_NEW_RUN = "Start a new run, without --resume."
_CHANGED = "has changed since this run began"


def check_files(run: Run, model: ModelRequest) -> None:
    """Check the model's weights, and the code that runs with it."""
    record = run.info.model
    assert record
    if weights_hash(model) != record.sha256 and not _matches_hash_of_graph(run, model):
        cause = _CHANGED if model.path == run.info.source else "is not the model of this run"
        raise EdgeviewerError(model.path, cause, _NEW_RUN)
    for name, now in code_hashes(model).items():
        # Runs of edgeviewer 0.1 have no hashes of code.
        changed = (
            _is_newer(Path(name), run) if record.code is None else record.code.get(name) != now
        )
        if changed:
            raise EdgeviewerError(name, _CHANGED, _NEW_RUN)


def check_descriptions(run: Run, model: ModelRequest) -> None:
    """Check the files that gave the model its settings and class names, unless it has moved."""
    record = run.info.model
    assert record
    if record.descriptions is None or model.path != run.info.source:
        return
    for name, then in record.descriptions.items():
        path = Path(name)
        if path.is_file() and sha256([path]) != then:
            raise EdgeviewerError(path, _CHANGED, _NEW_RUN)
        if not path.is_file() and model.use_saved_spec and path.parent == model.path.parent:
            raise EdgeviewerError(path, "has gone since this run began", _NEW_RUN)
    if record.setup.source_of("labels") in ("assumed", "measured"):
        for path in files_beside(model.path):
            if str(path) not in record.descriptions:
                raise EdgeviewerError(path, "was added since this run began", _NEW_RUN)


def _matches_hash_of_graph(run: Run, model: ModelRequest) -> bool:
    """Judge a run of edgeviewer 0.1 that hashed the graph alone. Its weights go by their dates."""
    record = run.info.model
    assert record
    graph, *weights = weights_of(model)
    if record.code is not None or any(_is_newer(path, run) for path in weights):
        return False
    return sha256([graph]) == record.sha256


def _is_newer(path: Path, run: Run) -> bool:
    return path.stat().st_mtime > datetime.fromisoformat(run.info.created).timestamp()


def check_request(run: Run, given: ModelRequest) -> None:
    """Check what the user states now. What they leave out is taken from the run."""
    record = run.info.model
    assert record
    saved = spec_path(given.path)
    if given.use_saved_spec and saved.is_file() and _is_newer(saved, run):
        given = given.over(read_spec(saved, given.allow_outside))
    spec = ModelSpec().updated(given.settings)
    for name in given.settings:
        now = format_setting(name, getattr(spec, name))
        then = format_setting(name, getattr(record.setup.spec, name))
        _check_same(name, now, then)
    backend = given.backend
    asked = record.asked
    stated: list[tuple[str, object, object]] = [
        ("precision", backend.precision, asked.precision or "f32"),
        ("threads", backend.threads, asked.threads),
        ("libraries", backend.libraries, asked.libraries),
        ("python", backend.python, asked.python),
        ("target", backend.target, asked.target),
        ("runner", backend.runner, asked.runner),
        ("workers", given.workers, record.workers),
        ("batch", given.batch, record.batch),
    ]
    if backend.runtime != FASTEST or not record.choice:
        stated.append(("backend", backend.runtime, record.used.runtime or asked.runtime))
    if backend.devices != asked.devices:
        stated.append(("device", ",".join(backend.devices).upper(), record.used.device.upper()))
    for name, now_stated, before in stated:
        if now_stated:
            _check_same(name, now_stated, before)


def _check_same(name: str, now: object, then: object) -> None:
    if now != then:
        cause = f"is {now} now, but this run was made with {then or 'none'}"
        raise EdgeviewerError(name, cause, f"Leave it as it was. Or: {_NEW_RUN}")


def check_device(earlier: ModelRecord, now: ModelRecord) -> None:
    """Check what really runs the model, which is known only once it is loaded."""
    if (_place(earlier.used), earlier.machine) != (_place(now.used), now.machine):
        then, today = (
            f"{record.used} {record.used.version} ({record.machine})" for record in (earlier, now)
        )
        raise EdgeviewerError("This run", f"began on {then}, and would go on on {today}", _NEW_RUN)


def _place(used: UsedBackend) -> list[object]:
    stages = [_place(stage) for _, stage in used.stages]
    return [used.runtime, used.version, used.device, used.fallback, used.emulated, stages]


def request_for_today(run: Run, given: DatasetRequest | None) -> DatasetRequest:
    """Say how to read the run's dataset again."""
    earlier = run.dataset.request
    if given is None:
        return replace(earlier, split=run.dataset.split)
    is_same_place = given.path.resolve() == earlier.path.resolve()
    blank = DatasetRequest(given.path)
    stated = {
        name: getattr(given, name)
        for name in given.__struct_fields__
        if getattr(given, name) != getattr(blank, name)
    }
    if is_same_place:
        return replace(earlier, **({"split": run.dataset.split} | stated))
    kept = {name: getattr(earlier, name) for name in ("limit", "exif", "box_layout", "pixel_range")}
    if len(run.dataset.splits) > 1:
        kept["split"] = run.dataset.split
    return replace(blank, **(kept | stated))


def check_labels(run: Run, today: Dataset, is_named: bool) -> None:
    """Check the run's copy of the labels against the dataset as it is on disk.

    A dataset that the user names must also have the same images, and no others.
    """
    before = run.dataset
    is_same_place = today.source.resolve() == before.source.resolve()
    if today.task is None and before.task and not is_same_place:
        return  # it only says where the images are now
    cause = _CHANGED if is_same_place else "is not the dataset of this run"
    if is_named and today.files != before.files:
        raise EdgeviewerError(today.source, f"{cause}: it has other images", _NEW_RUN)
    if today.pixel_range != before.pixel_range and (before.pixel_range or is_named):
        raise EdgeviewerError(today.source, f"{cause}: its pixel range differs", _NEW_RUN)
    index_today = {name: index for index, name in enumerate(today.files)}
    done = set(run.results.done.tolist())
    for index, name in enumerate(before.files):
        other = index_today.get(name)
        # An image that was missing may have been restored, and only then can be measured.
        if other is None or not (before.sizes[index].all() and today.sizes[other].all()):
            continue
        if index in done and before.turned[index] != today.turned[other]:
            raise EdgeviewerError(today.source, f"{cause}: {name} is turned otherwise", _NEW_RUN)
        if not _same_labels(before, index, today, other):
            raise EdgeviewerError(today.source, f"{cause}: the labels of {name} differ", _NEW_RUN)


def _same_labels(first: Dataset, first_image: int, second: Dataset, second_image: int) -> bool:
    ours = first.truth.of(first_image)
    theirs = second.truth.of(second_image)
    return (
        (first_image in first.bad_labels) == (second_image in second.bad_labels)
        and [first.classes[i] for i in ours.labels] == [second.classes[i] for i in theirs.labels]
        and np.array_equal(ours.boxes, theirs.boxes)
        and np.array_equal(ours.crowd, theirs.crowd)
        and np.array_equal(ours.difficult, theirs.difficult)
    )


def check_images(run: Run, watch: Watch) -> None:
    """Check the files of the finished images, where they are still to be had."""
    assert run.path
    checksums = file.read_checksums(run.path)

    def check(index: int) -> None:
        image = run.dataset.image(index)
        if image.exists() and checksum(image) != checksums[index]:
            raise EdgeviewerError(image.path, "is not the image that this run has seen", _NEW_RUN)

    watch.report(Progress("Checking the finished images"))
    with ThreadPoolExecutor(usable_cores()) as pool:
        for _ in map_ahead(pool, check, checksums, 64, watch):
            pass
    watch.check()
