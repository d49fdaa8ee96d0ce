"""The Model and Backend menus' own jobs: benchmark, convert, and choosing what to load."""

from pathlib import Path

from PySide6.QtWidgets import QWidget

from edgeviewer.core.backend import Backend
from edgeviewer.core.dataset import Dataset
from edgeviewer.gui import commands, dialogs
from edgeviewer.gui.actions import Actions
from edgeviewer.gui.state import BENCHMARK, Notice
from edgeviewer.gui.targets_dialog import TargetsDialog
from edgeviewer.gui.widgets import ask
from edgeviewer.gui.workbench import Workbench
from edgeviewer.jobs.benchmark import benchmark
from edgeviewer.jobs.convert import Converted, convert
from edgeviewer.jobs.inspect import use_python
from edgeviewer.jobs.measure import Plan
from edgeviewer.jobs.request import ModelRequest
from edgeviewer.jobs.watch import Watch
from edgeviewer.runs.benchmark import Benchmark
from edgeviewer.runtimes.conversion import targets_of
from edgeviewer.runtimes.registry import RUNTIMES

_FORMATS = {
    ".mnn": "MNN",
    ".xml": "OpenVINO IR",
    ".param": "ncnn",
    ".onnx": "ONNX",
    ".pte": "ExecuTorch",
}
_PLAN = Plan(latency_seconds=1.5, throughput_seconds=0.7, profile=True)


class ModelTools:
    def __init__(self, window: QWidget, workbench: Workbench, actions: Actions) -> None:
        self._window, self._workbench, self._state = window, workbench, workbench.state
        for action, does in (
            (actions.benchmark, self._benchmark),
            (actions.targets, lambda: TargetsDialog(window, workbench).open()),
            (actions.convert, self._choose_conversion),
            (actions.open_hub, self._open_from_hub),
            (actions.device_list, self._list_devices),
            (actions.add_library, self._add_library),
            (actions.use_python, self._choose_python),
        ):
            action.triggered.connect(lambda _=False, does=does: does())

    @property
    def _dataset(self) -> Dataset | None:
        return self._state.evaluation.dataset if self._state.evaluation else None

    def _benchmark(self) -> None:
        if not (opened := self._state.model):
            return
        model, dataset, workbench = (
            self._workbench.with_options(opened),
            self._dataset,
            self._workbench,
        )

        def work(watch: Watch) -> Benchmark:
            def observe(so_far: Benchmark) -> None:
                workbench.tasks.post(BENCHMARK, watch, lambda: self._state.set_benchmark(so_far))

            return benchmark(model, dataset, plan=_PLAN, watch=watch, observe=observe)

        def failed(error: Exception) -> None:
            workbench.fail_or_ask(
                error, lambda code: workbench.open_model(opened.trusting(code), self._benchmark)
            )

        self._state.command = commands.about_model("bench", model, dataset, "--profile")
        workbench.start(BENCHMARK, "Finding the backends", work, self._state.set_benchmark, failed)

    def _choose_conversion(self) -> None:
        if self._state.model:
            model = self._workbench.with_options(self._state.model)
            kinds = {suffix: _FORMATS[suffix] for suffix in targets_of(model.path)}
            dialogs.choose_target(
                self._window,
                "Convert to",
                model.path.stem,
                kinds,
                lambda path: self._convert(model, path),
            )

    def _convert(self, model: ModelRequest, path: Path, overwrite: bool = False) -> None:
        dataset = self._dataset

        def done(result: Converted) -> None:
            show = ("Open it", lambda: self._workbench.open_model(ModelRequest(path)))
            self._state.notify(
                Notice(
                    "info" if result.agrees else "warning",
                    f"Wrote {path}. {result.verdict}",
                    (show,),
                )
            )

        def failed(error: Exception) -> None:
            if not dialogs.offered_to_replace(
                self._window, error, lambda: self._convert(model, path, True)
            ):
                self._workbench.fail_or_ask(
                    error, lambda code: self._convert(model.trusting(code), path, overwrite)
                )

        self._state.command = commands.about_model("convert", model, dataset, "-o", str(path))
        self._workbench.start(
            "convert",
            "Converting",
            lambda watch: convert(model, path, dataset, overwrite=overwrite, watch=watch),
            done,
            failed,
        )

    def _open_from_hub(self) -> None:
        def chosen(address: str) -> None:
            self._workbench.open([Path("hf://" + address.removeprefix("hf://"))])

        prompt = "Download a model, named org/repo or org/repo/file:"
        dialogs.choose_text(self._window, "Open from Hugging Face", prompt, "hf://", chosen)

    def _list_devices(self) -> None:
        def chosen(text: str) -> None:
            wanted = Backend.parse(text)
            self._state.set_backend(runtime=wanted.runtime, devices=wanted.devices)

        prompt = (
            "A runtime and its devices, best first, "
            "such as openvino:GPU,CPU or armnn:GpuAcc,CpuAcc,CpuRef"
        )
        dialogs.choose_text(
            self._window,
            "Device preferences",
            prompt,
            ":".join(self._state.chosen_backend()),
            chosen,
        )

    def _add_library(self) -> None:
        def load(paths: list[Path]) -> None:
            self._state.set_backend(
                libraries=(*self._state.options.backend.libraries, *map(str, paths))
            )
            unload = ("Unload all", lambda: self._state.set_backend(libraries=()))
            self._state.notify(
                Notice(
                    "info",
                    f"Runs will load {', '.join(self._state.options.backend.libraries)}.",
                    (unload,),
                )
            )

        def chosen(paths: list[Path]) -> None:
            question = (
                f"{', '.join(map(str, paths))} can run any code. Load it only if you trust it."
            )
            ask(self._window, question, "Load", lambda: load(paths))

        kind = dialogs.kind("Custom operators, extensions and delegates", (".so", ".dll", ".dylib"))
        dialogs.choose_files(self._window, "Load a library", kind, chosen)

    def _choose_python(self) -> None:
        def use(runtime: str, python: str) -> None:
            self._workbench.start(
                "python",
                f"Trying {python}",
                lambda watch: use_python(runtime, python, watch),
                lambda _: self._workbench.refresh_backends(),
            )

        def chosen(runtime: str) -> None:
            prompt = (
                f"The Python, or the virtual environment, that has {runtime}. "
                "Leave it empty for edgeviewer's own."
            )
            current = next(
                (one.python for one in self._state.backends if one.runtime == runtime), ""
            )
            dialogs.choose_text(
                self._window,
                "Use another Python",
                prompt,
                current,
                lambda python: use(runtime, python),
            )

        dialogs.choose_text(
            self._window, "Use another Python", "For which runtime?", "", chosen, list(RUNTIMES)
        )
