"""Convert a model, check the result against its source, and write it with its spec."""

from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from edgeviewer.core.backend import Backend
from edgeviewer.core.dataset import Dataset
from edgeviewer.core.errors import EdgeviewerError
from edgeviewer.core.files import read_bytes, write_bytes
from edgeviewer.jobs import engine
from edgeviewer.jobs.benchmark import benchmark
from edgeviewer.jobs.engine import Channel
from edgeviewer.jobs.measure import Plan
from edgeviewer.jobs.outputs import Inputs, check_outputs
from edgeviewer.jobs.request import ModelRequest, completed
from edgeviewer.jobs.watch import Progress, Watch
from edgeviewer.metrics.changes import agreement
from edgeviewer.models.inputs import find_image_input
from edgeviewer.models.spec import FILE_BOUND, Setup, carried
from edgeviewer.models.spec_file import save_spec, spec_path
from edgeviewer.runs.benchmark import AGREES_FROM, Measurement
from edgeviewer.runtimes import conversion
from edgeviewer.runtimes.opening import check_consent, readers_of
from edgeviewer.runtimes.registry import PARTNERS
from edgeviewer.runtimes.session import Shape


class Converted(NamedTuple):
    files: list[Path]
    agreement: float
    images: int

    @property
    def agrees(self) -> bool:
        return self.agreement >= AGREES_FROM

    @property
    def verdict(self) -> str:
        share = f"{self.agreement:.1%} agreement on {self.images} images"
        return f"Its answers {'match' if self.agrees else 'DIFFER from'} the source's: {share}."


def travelling(setup: Setup) -> Setup:
    """Keep the evidence that holds for the same model in another file.

    What was only assumed stays open to a later diagnosis.
    """
    evidence = {name: why for name, why in setup.evidence.items() if name not in FILE_BOUND}
    return replace(setup, evidence=evidence)


def _check_not_another_models(weights: Path, output: Path) -> None:
    """OpenVINO and ncnn both call their weights .bin, so one's would break the other's model."""
    for suffix, partner in PARTNERS.items():
        owner = weights.with_suffix(suffix)
        if partner == weights.suffix and suffix != output.suffix.lower() and owner.is_file():
            raise EdgeviewerError(
                weights, f"holds the weights of {owner.name}", "Choose another name."
            )


def convert(
    model: ModelRequest,
    output: Path,
    dataset: Dataset | None = None,
    *,
    overwrite: bool = False,
    watch: Watch | None = None,
) -> Converted:
    """The format follows `output`'s suffix. A result that does not run is not written."""
    watch, suffix = watch or Watch(), output.suffix.lower()
    model = completed(model, watch)
    conversion.check_target(model.path, suffix)
    check_consent(model.path, model.trusts(model.path))
    files = [output, output.with_suffix(PARTNERS[suffix])] if suffix in PARTNERS else [output]
    if suffix in PARTNERS and files[1].exists():
        _check_not_another_models(files[1], output)
    check_outputs([*files, spec_path(output)], Inputs.of_model(model, dataset), overwrite)

    def answers(request: ModelRequest, backend: Backend) -> Measurement:
        (entry,) = benchmark(request, dataset, [backend], Plan(0, 0), watch).entries
        assert entry.measurement
        return entry.measurement

    # Libraries belong to the source's runtime, and the Python to the converter's.
    asked = model.backend
    source = answers(
        model,
        Backend(readers_of(model.path)[0], threads=asked.threads, libraries=asked.libraries),
    )
    setup = source.model.setup
    shapes = {one.name: one.shape for one in setup.inputs}
    image = find_image_input(model.path, setup.inputs).tensor
    if setup.spec.resize not in (
        "native",
        "short-side",
    ):  # a size that was free becomes the one used
        shapes[image.name] = (
            image.shape[0] or model.batch or 1,
            *source.model.shapes[image.name][1:],
        )
    watch.report(Progress(f"Converting to {suffix}"))
    made = engine.call(
        _convert, (model.path, suffix, shapes, model.backend.python), model.path, watch
    )

    try:
        result = answers(
            replace(
                model, path=made, backend=Backend(), settings=carried(setup.spec), diagnose=False
            ),
            Backend(
                readers_of(made)[0],
                precision=asked.precision,
                threads=asked.threads,
                python=asked.python,
            ),
        )
    except EdgeviewerError as error:
        raise EdgeviewerError(
            model.path, f"was converted, but the result does not run: {error.cause}", error.fix
        ) from error
    for path in files:
        write_bytes(path, read_bytes(made.with_suffix(path.suffix.lower())), overwrite=overwrite)
    save_spec(travelling(setup), output, setup.settings, overwrite=overwrite)
    share = agreement(source.found, result.found, setup.spec.task == "detect")
    return Converted([*files, spec_path(output)], share, min(len(source.found), len(result.found)))


def _convert(request: tuple[Path, str, dict[str, Shape], str], channel: Channel) -> Path:
    return conversion.converted(*request)
