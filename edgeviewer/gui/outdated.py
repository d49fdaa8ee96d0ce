"""Telling when the results in sight were made with something else than is chosen now."""

from pathlib import Path

from edgeviewer.core.backend import FASTEST
from edgeviewer.gui.state import RunOptions, State
from edgeviewer.runs.run import ModelRecord


def why_outdated(state: State) -> str:
    """Return a sentence for the user, or nothing if Run would repeat these results."""
    shown = state.comparison.originals[0] if state.comparison else state.evaluation
    if not shown or not shown.run.path or state.video is not None:
        return ""
    info = shown.run.info
    if not state.model or not state.model_record:
        return ""
    if info.source != state.model.path or not info.model:
        return f"The results below are of {info.source.name}, not of the open model."
    if info.model.sha256 != state.model_record.sha256:
        return f"The results below are of an earlier {info.source.name}; the file has changed."
    changed = _settings(info.model, state.model_record) + _options(info.model, state.options)
    changed += _switches(info.model, state.options_when_shown, state.options)
    if not changed:
        return ""
    return f"The results below were made with other settings than now: {', '.join(changed)}."


def _settings(then: ModelRecord, now: ModelRecord) -> list[str]:
    changed = [
        name
        for name in {**then.stated, **now.stated}
        if getattr(then.setup.spec, name) != getattr(now.setup.spec, name)
    ]
    script = now.setup.spec.script
    if then.code and now.code and then.code.get(script) != now.code.get(script):
        changed.append("the decoder's code")
    if then.descriptions is not None and now.descriptions is not None:
        names = {name for name, _ in then.descriptions.items() ^ now.descriptions.items()}
        # A spec counts by its settings, and so does a file that was imported.
        beside = [Path(name) for name in sorted(names) if not name.endswith(".toml")]
        changed += [path.name for path in beside if path.parent == now.files[0].parent]
    return changed


def _options(then: ModelRecord, options: RunOptions) -> list[str]:
    backend = options.backend
    asked = then.asked
    is_left_open = backend.runtime == FASTEST or (not backend.runtime and "backend" in then.stated)
    devices = (asked.devices, (then.used.device,))
    differs = {
        "backend": backend.runtime not in ("", FASTEST, then.used.runtime or asked.runtime),
        "device": bool(backend.devices) and backend.devices not in devices,
        "precision": not is_left_open
        and (backend.precision or "f32") != (asked.precision or "f32"),
        "threads": backend.threads not in (0, asked.threads),
        "target": (backend.target, backend.runner) != (asked.target, asked.runner),
        "libraries": bool(backend.libraries) and backend.libraries != asked.libraries,
        "batch": options.batch not in (0, then.batch),
        "one image at a time": options.workers not in (0, then.workers),
    }
    return [name for name, is_different in differs.items() if is_different]


def _switches(then: ModelRecord, when_shown: RunOptions, now: RunOptions) -> list[str]:
    """Name what was switched since the run was shown, so that opening one raises no banner."""
    changed = []
    if now.diagnose not in (when_shown.diagnose, then.diagnosis is not None):
        changed.append("the check of the set-up")
    if then.workers == when_shown.workers == 1 and not now.workers:
        changed.append("one image at a time")
    return changed
