"""The spec that is saved beside a model, and MNN's JSON config. docs/models.md gives the format."""

from collections import defaultdict
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any, Literal, NamedTuple

import msgspec
import tomli_w
from msgspec.structs import replace

from edgeviewer.core.documents import read_json, read_toml
from edgeviewer.core.errors import EdgeviewerError, OutsideFileError
from edgeviewer.core.files import absolute, write_bytes
from edgeviewer.core.places import SPEC_SUFFIX
from edgeviewer.models.labels import read_labels
from edgeviewer.models.settings import checked
from edgeviewer.models.spec import DATASET_BOUND, Evidence, ModelSpec, Settings, Setup
from edgeviewer.runtimes.model_files import content_hash

_PLAIN_VERSION, _VERSION_WITH_FINDINGS = 1, 2
_OPEN_SETTINGS = "# These are worked out again each time. To state one, copy it to the top."


class _Finding(msgspec.Struct, forbid_unknown_fields=True):
    """Settings that edgeviewer found rather than the user stated, with their evidence.

    Those with a `sha256` hold only for the model file that has this hash.
    """

    source: Literal["file", "measured"]
    reason: str
    settings: Settings
    sha256: str = ""


class SavedSpec(NamedTuple):
    """`evidence` is for the settings that are not the user's own. `files` were read for it."""

    settings: Settings
    evidence: dict[str, Evidence]
    files: tuple[Path, ...]


def spec_path(model: Path) -> Path:
    if model.suffix.lower() == ".toml":  # a model of several stages is its spec
        return model
    return model.with_name(model.name + SPEC_SUFFIX)


def read_spec(path: Path, allow_outside: bool = False, model: Path | None = None) -> SavedSpec:
    """Read a spec file, or the JSON config of MNN's picture recognition samples.

    With `model`, what was found about another file of that name is left out.
    """
    files = [absolute(path)]
    if path.suffix.lower() == ".json":
        return SavedSpec(checked(_from_mnn_config(path), path), {}, tuple(files))
    stated = read_toml(path)
    if stated.pop("version", _PLAIN_VERSION) not in (_PLAIN_VERSION, _VERSION_WITH_FINDINGS):
        raise EdgeviewerError(path, "was saved by a newer edgeviewer", "Upgrade edgeviewer.")
    findings = _findings_in(stated.pop("found", []), path)
    if model and any(finding.sha256 for finding in findings):
        fitting = ("", content_hash(model))
        findings = [finding for finding in findings if finding.sha256 in fitting]
    if isinstance(stated.get("labels"), str):
        names = absolute(path.parent / stated["labels"])
        _check_inside(names, path, allow_outside)
        stated["labels"] = read_labels(names)
        files.append(names)
    own = checked(stated, path)
    found: Settings = {}
    evidence = {}
    for finding in findings:
        for name, value in checked(finding.settings, path).items():
            if name not in own:
                found[name] = value
                evidence[name] = Evidence(finding.source, finding.reason)
    settings = _with_paths(found | own, lambda file: str(absolute(path.parent / file)))
    for stage in settings.get("stages", ()):
        _check_inside(Path(stage.file), path, allow_outside)
    return SavedSpec(settings, evidence, tuple(files))


def _findings_in(table: object, path: Path) -> list[_Finding]:
    try:
        return msgspec.convert(table, list[_Finding])
    except msgspec.ValidationError as error:
        fix = "Each [[found]] needs a source, a reason and settings; or delete them."
        raise EdgeviewerError(path, f"has a faulty [[found]] table: {error}", fix) from error


def _check_inside(file: Path, spec: Path, allow_outside: bool) -> None:
    """A spec may come from anyone, and what it names ends up in runs and reports."""
    folders = (spec.parent.resolve(), spec.resolve().parent)
    if not allow_outside and not any(map(file.resolve().is_relative_to, folders)):
        cause = f"is named by {spec.name}, but lies outside that file's folder"
        raise OutsideFileError(
            file.resolve(), cause, "If it may be read, allow that (--allow-outside)."
        )


def save_spec(
    setup: Setup, model: Path, inherited: Collection[str], *, overwrite: bool = False
) -> None:
    """Save beside the model the user's settings, and what was measured with its evidence.

    `inherited` names the settings that another file gave and this one may not, as after a
    conversion. The other settings are listed in a comment.
    """
    path = spec_path(model)
    folder = absolute(path.parent)

    def nearby(file: str) -> str:
        is_inside = Path(file).is_relative_to(folder)
        return Path(file).relative_to(folder).as_posix() if is_inside else file

    own: Settings = {}
    left_open: Settings = {}
    found: dict[Evidence, Settings] = defaultdict(dict)
    for name, value in _with_paths(setup.settings, nearby).items():
        evidence = setup.evidence[name]
        if evidence.source == "user":
            own[name] = value
        elif name in DATASET_BOUND:
            left_open[name] = value
        elif evidence.source == "measured" or (evidence.source == "file" and name in inherited):
            found[evidence][name] = value
        else:
            left_open[name] = value
    document = {"version": _VERSION_WITH_FINDINGS if found else _PLAIN_VERSION} | own
    if found:
        document["found"] = _finding_tables(found, model)
    text = _as_toml(document)
    if left_open:
        comments = [f"# {line}".rstrip() for line in _as_toml(left_open).splitlines()]
        text += "\n".join(["", _OPEN_SETTINGS, *comments, ""])
    write_bytes(path, text.encode(), overwrite=overwrite)


def _finding_tables(found: dict[Evidence, Settings], model: Path) -> list[dict[str, Any]]:
    is_bound = spec_path(model) != model and any(why.source == "file" for why in found)
    binding = {"sha256": content_hash(model)} if is_bound else {}
    return [
        {"source": why.source, "reason": why.reason}
        | (binding if why.source == "file" else {})
        | {"settings": settings}
        for why, settings in found.items()
    ]


def _as_toml(document: dict[str, Any]) -> str:
    return tomli_w.dumps(msgspec.to_builtins(document))


def _with_paths(settings: Settings, change: Callable[[str], str]) -> Settings:
    """In a spec file, other files are named from its folder."""
    spec = ModelSpec().updated(settings)
    changed = {
        "script": spec.script and change(spec.script),
        "libraries": tuple(map(change, spec.libraries)),
        "stages": tuple(replace(stage, file=change(stage.file)) for stage in spec.stages),
    }
    return {name: changed.get(name, value) for name, value in settings.items()}


def _from_mnn_config(path: Path) -> Settings:
    config = {key.lower(): value for key, value in read_json(path, dict[str, Any]).items()}
    if not config.keys() & {"format", "width", "height", "mean", "normal", "cpu"}:
        fix = "Give a config with format, width, height, mean and normal, or a .toml spec."
        raise EdgeviewerError(path, "is not an MNN pre-processing config", fix)
    return {
        "channels": config.get("format", "BGR"),
        "width": config.get("width", 224),
        "height": config.get("height", 224),
        "mean": config.get("mean", 0.0),
        "scale": config.get("normal", 1.0),
        "resize": "stretch",
        "sampling": "corner",
    }
