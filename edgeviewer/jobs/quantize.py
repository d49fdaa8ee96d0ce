"""Quantise an ONNX model within an accuracy budget, and report honestly what was gained."""

import dataclasses
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

from msgspec.structs import replace

from edgeviewer.core.dataset import Dataset
from edgeviewer.core.errors import EdgeviewerError
from edgeviewer.core.files import read_bytes, write_bytes
from edgeviewer.core.objects import Array
from edgeviewer.jobs import engine
from edgeviewer.jobs.benchmark import benchmark
from edgeviewer.jobs.convert import travelling
from edgeviewer.jobs.guard import Guarded, GuardRequest, guard, needed_agreement
from edgeviewer.jobs.measure import Plan
from edgeviewer.jobs.outputs import Inputs, check_outputs
from edgeviewer.jobs.request import ModelRequest, completed
from edgeviewer.jobs.watch import Watch
from edgeviewer.metrics import latency
from edgeviewer.metrics.accuracy import METRIC_TITLES
from edgeviewer.models.spec import PRE_PROCESSING, carried
from edgeviewer.models.spec_file import save_spec, spec_path
from edgeviewer.runtimes.model_files import files_of
from edgeviewer.runtimes.onnx_quantize import Variant


class Quantised(NamedTuple):
    """Pairs are before and after."""

    path: Path
    guarded: Guarded
    max_drop: float | None
    sizes: tuple[int, int]
    times_ms: tuple[Array, Array]

    @property
    def met(self) -> bool:
        return self.guarded.met

    @property
    def p50_ms(self) -> list[float]:
        return [latency.spread(times).p50 for times in self.times_ms]

    @property
    def gain(self) -> str:
        share = self.sizes[1] / self.sizes[0]
        size = f"{'Smaller' if share < 1 else 'No smaller'} ({share:.0%} of the size)"
        return f"{size}, and on this CPU {latency.speed_verdict(*self.times_ms)}."

    @property
    def verdict(self) -> str:
        before, after, done = self.guarded.before, self.guarded.after, self.guarded
        figure = (
            f"{METRIC_TITLES[done.metric]} {100 * before.accuracy:.1f} "
            f"→ {100 * (after.accuracy or 0):.1f}, "
            if before.accuracy is not None
            else ""
        )
        checked = (
            f"{figure}{after.agreement:.1%} agreement on {len(done.check_images)} "
            "images not used for calibration"
        )
        kept = f"{len(after.in_float)} of {done.layers} layers stay in float"
        if done.doubt:
            return f"The result cannot be judged. {done.doubt}"
        if not self.met:
            wanted = (
                f"a drop of {self.max_drop:g} points and "
                f"{needed_agreement(self.max_drop or 0):.1%} agreement"
            )
            return f"The budget ({wanted}) cannot be met: {checked}, though {kept}. {self.gain}"
        return f"{self.gain} {checked}; {kept}."

    def summary(self) -> dict[str, Any]:
        done = self.guarded
        before, after = (
            {"accuracy": trial.accuracy, "bytes": size, "p50_ms": p50}
            for trial, size, p50 in zip(
                (done.before, done.after), self.sizes, self.p50_ms, strict=True
            )
        )
        return {
            "output": self.path,
            "met": self.met,
            "verdict": self.verdict,
            "max_drop": self.max_drop,
            "metric": done.metric or None,
            "before": before,
            "after": after,
            "agreement": done.after.agreement,
            "float_layers": done.after.in_float,
            "sensitivity": done.sensitivity,
            "calibration_images": len(done.calibration_images),
            "check_images": len(done.check_images),
        }


def quantize(
    model: ModelRequest,
    dataset: Dataset,
    output: Path,
    *,
    variant: Variant = "int8",
    max_drop: float | None = 1,
    overwrite: bool = False,
    watch: Watch | None = None,
) -> Quantised:
    """`max_drop` is in points; None quantises every layer.

    The best result is written even if it misses.
    """
    watch = watch or Watch()
    model = completed(model, watch)
    for path in (model.path, output):
        if path.suffix.lower() != ".onnx":
            raise EdgeviewerError(
                path,
                "is not an .onnx file",
                "Only ONNX is quantised; `edgeviewer convert` makes it.",
            )
    check_outputs([output, spec_path(output)], Inputs.of_model(model, dataset), overwrite)
    backend = dataclasses.replace(model.backend, runtime="onnxruntime", devices=(), precision=None)
    model = replace(model, backend=backend)
    with tempfile.TemporaryDirectory() as scratch:
        done = engine.call(
            guard, GuardRequest(model, dataset, Path(scratch), variant, max_drop), model.path, watch
        )
        same_setup = replace(model, settings=carried(done.setup.spec), diagnose=False)
        before, after = (
            benchmark(
                replace(same_setup, path=path),
                dataset,
                [dataclasses.replace(backend, threads=backend.threads or 1)],
                Plan(1, 0),
                watch,
            )
            .entries[0]
            .times_ms
            for path in (model.path, done.file)
        )
        write_bytes(output, read_bytes(done.file), overwrite=overwrite)
    calibrated = {
        name: value
        for name, value in done.setup.settings.items()
        if name in PRE_PROCESSING and done.setup.source_of(name) == "assumed"
    }
    setup = done.setup.with_settings(calibrated, "file", "as it was calibrated")
    save_spec(travelling(setup), output, setup.settings, overwrite=overwrite)
    sizes = sum(path.stat().st_size for path in files_of(model.path)), output.stat().st_size
    return Quantised(output, done, max_drop, sizes, (before, after))
