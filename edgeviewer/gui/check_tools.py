"""The jobs that ask whether a model is still right: compare, validate and quantise."""

from pathlib import Path

from msgspec.structs import replace
from PySide6.QtWidgets import QDialog, QDoubleSpinBox, QFormLayout, QWidget

from edgeviewer.core.backend import Backend
from edgeviewer.core.dataset import Dataset
from edgeviewer.core.errors import NoLayersError
from edgeviewer.gui import commands, dialogs
from edgeviewer.gui.actions import Actions
from edgeviewer.gui.state import VALIDATE, Notice
from edgeviewer.gui.widgets import button, column, label, picker, row
from edgeviewer.gui.workbench import Workbench
from edgeviewer.jobs import apart
from edgeviewer.jobs.evaluate import evaluate
from edgeviewer.jobs.quantize import Quantised, quantize
from edgeviewer.jobs.request import ModelRequest
from edgeviewer.jobs.validate import ValidateRequest, validate
from edgeviewer.jobs.watch import Watch
from edgeviewer.models.spec import DATASET_BOUND
from edgeviewer.runs import file
from edgeviewer.runs.comparison import Comparison
from edgeviewer.runs.selection import Selection
from edgeviewer.runs.validation import Validation
from edgeviewer.runtimes.onnx_quantize import Variant
from edgeviewer.runtimes.registry import MODEL_SUFFIXES

_VARIANTS = {"int8": "8-bit", "qnn": "8-bit, ready for Qualcomm's QNN", "fp16": "float16"}


class QuantiseDialog(QDialog):
    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.setWindowTitle("Quantise")
        self.variant, self.max_drop = (
            picker("Kind"),
            QDoubleSpinBox(decimals=1, maximum=100, singleStep=0.5, value=1, suffix=" points"),
        )
        for name, title in _VARIANTS.items():
            self.variant.addItem(title, name)
        form = QFormLayout()
        form.addRow("Kind", self.variant)
        form.addRow("Accuracy may drop by", self.max_drop)
        about = label(
            "It is calibrated on a quarter of the open dataset and checked on the rest. "
            "Layers that lose too much stay in float.",
            "muted",
            wrap=True,
        )
        self.go = button("Choose the file…", self.accept, "accent")
        self.go.setDefault(True)
        layout = column(
            about, row(None, button("Cancel", self.reject), self.go), margins=(18, 16), spacing=14
        )
        layout.insertLayout(0, form)
        self.setLayout(layout)
        self.finished.connect(self.deleteLater)


class CheckTools:
    def __init__(self, window: QWidget, workbench: Workbench, actions: Actions) -> None:
        self._window, self._workbench, self._state = window, workbench, workbench.state
        runs, models = dialogs.kind("Runs", [file.SUFFIX]), dialogs.kind("Models", MODEL_SUFFIXES)
        for action, does in (
            (
                actions.compare_file,
                lambda: dialogs.choose_files(
                    window, "Compare with", runs, lambda paths: workbench.compare_with(paths[0])
                ),
            ),
            (
                actions.validate,
                lambda: dialogs.choose_files(
                    window,
                    "Choose the reference model",
                    models,
                    lambda paths: self._validate(ModelRequest(paths[0])),
                ),
            ),
            (
                actions.validate_files,
                lambda: dialogs.choose_folder(
                    window,
                    "Choose the folder of golden outputs",
                    lambda path: self._validate(str(path)),
                ),
            ),
            (actions.quantise, self._ask_how_to_quantise),
        ):
            action.triggered.connect(lambda _=False, does=does: does())

    def _inputs(self) -> tuple[ModelRequest, Dataset]:
        assert self._state.model and self._state.evaluation
        return self._workbench.with_options(self._state.model), self._state.evaluation.dataset

    def _validate(self, reference: ModelRequest | str, tested: ModelRequest | None = None) -> None:
        """Without `tested`, the open model is."""
        opened, dataset = self._inputs()
        model, layers = tested or opened, not isinstance(reference, str)

        def work(watch: Watch) -> Validation:
            try:
                return validate(
                    ValidateRequest(model, reference, dataset, layers=layers), watch=watch
                )
            except NoLayersError:
                return validate(ValidateRequest(model, reference, dataset), watch=watch)

        def failed(error: Exception) -> None:
            self._workbench.fail_or_ask(
                error,
                lambda code: self._validate(
                    reference if isinstance(reference, str) else reference.trusting(code), tested
                ),
            )

        against = reference if isinstance(reference, str) else str(reference.path)
        more = ["--against", against, "--layers"] if layers else ["--against", against]
        self._state.command = commands.on_dataset("validate", model, dataset, *more)
        self._workbench.start(VALIDATE, "Validating", work, self._state.set_validation, failed)

    def _ask_how_to_quantise(self) -> None:
        model, dataset = self._inputs()
        dialog = QuantiseDialog(self._window)

        def choose_file() -> None:
            variant, budget = dialog.variant.currentData(), dialog.max_drop.value()
            dialogs.choose_target(
                self._window,
                "Save the quantised model",
                f"{model.path.stem}-{variant}",
                {".onnx": "ONNX"},
                lambda path: self._quantise(model, dataset, path, variant, budget),
            )

        dialog.accepted.connect(choose_file)
        dialog.open()

    def _quantise(
        self,
        model: ModelRequest,
        dataset: Dataset,
        path: Path,
        variant: Variant,
        budget: float,
        overwrite: bool = False,
    ) -> None:
        model = replace(model, backend=Backend("onnxruntime", libraries=model.backend.libraries))
        made = replace(model, path=path, use_saved_spec=True, diagnose=False)

        def work(watch: Watch) -> tuple[Quantised, Selection]:
            today = apart.reread(dataset, watch)
            result = quantize(
                model,
                today,
                path,
                variant=variant,
                max_drop=budget,
                overwrite=overwrite,
                watch=watch,
            )
            before = evaluate(model, today, watch=watch)
            spec = result.guarded.setup.spec
            read_alike = made.stating({name: getattr(spec, name) for name in DATASET_BOUND})
            comparison = Comparison(before, evaluate(read_alike, today, watch=watch))
            # The banner stands above the comparison, so both speak of the same timings.
            result = result._replace(times_ms=comparison.inference_ms)
            return result, self._state.selected_from(comparison)

        def done(outcome: tuple[Quantised, Selection]) -> None:
            result, comparison = outcome
            self._state.show(comparison)
            self._workbench.refresh_runs()
            validate_it = "Validate it", lambda: self._validate(model, made)
            self._state.notify(
                Notice(
                    "info" if result.met else "warning",
                    f"Wrote {path}. {result.verdict}",
                    (validate_it,),
                )
            )

        def failed(error: Exception) -> None:
            if not dialogs.offered_to_replace(
                self._window,
                error,
                lambda: self._quantise(model, dataset, path, variant, budget, True),
            ):
                self._state.fail(error)

        self._state.command = commands.about_model(
            "quantize",
            model,
            dataset,
            "-o",
            str(path),
            "--variant",
            variant,
            "--max-drop",
            f"{budget:g}",
        )
        self._workbench.start("quantise", "Quantising", work, done, failed)
