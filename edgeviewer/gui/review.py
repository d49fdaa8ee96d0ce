"""One banner for all that the user should know about a run."""

from collections.abc import Callable
from functools import partial

from edgeviewer.gui.state import Notice
from edgeviewer.jobs.apart import LABELS_GONE
from edgeviewer.models.spec import Settings
from edgeviewer.runs.evaluation import Evaluation

Then = Callable[[], object]


def review(
    evaluation: Evaluation,
    apply: Callable[[Settings], object],
    show_setup: Then,
    show_failed: Then,
    resume: Then,
) -> Notice | None:
    run, model = evaluation.run, evaluation.run.info.model
    diagnosis = model.diagnosis if model else None
    warnings = [evaluation.doubt, model.used.fallback if model else ""]
    warnings += [
        f"{note.file}: {note.detail}." for note in run.dataset.notes if note.kind == LABELS_GONE
    ]
    changes = [f"{check}." for check in diagnosis.having("changed")] if diagnosis else []
    remedies: list[tuple[str, Then]] = []
    if diagnosis and (fix := diagnosis.suggested_settings):
        warnings += [f"{check}." for check in diagnosis.having("suggested")]
        remedies.append(("Fix and run again", partial(apply, fix)))
    if evaluation.doubt or changes or remedies:
        remedies.append(("Set-up…", show_setup))
    if model and model.choice:
        changes.append(model.choice)
    if failures := evaluation.failures:
        count = f"{len(failures):,} image{'s' * (len(failures) != 1)}"
        warnings.append(
            f"{count} failed and {'is' if len(failures) == 1 else 'are'} left out. "
            f"{next(iter(failures.values()))}"
        )
        remedies.append(("Show failed", show_failed))
    if not run.complete:
        changes.append(
            f"This run is incomplete: {len(run.results.done):,} of {len(run.dataset):,} images."
        )
        remedies.append(("Resume", resume))
    text = " ".join(filter(None, warnings + changes))
    return Notice("warning" if any(warnings) else "info", text, tuple(remedies)) if text else None
