"""Settings that the user states: spec files, MNN's JSON config, and typed text."""

import difflib
import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import msgspec
import tomli_w
from msgspec.structs import replace

from edgeviewer.core.documents import read_json, read_toml
from edgeviewer.core.errors import EdgeviewerError
from edgeviewer.core.files import absolute, write_bytes
from edgeviewer.models.labels import read_labels
from edgeviewer.models.spec import ModelSpec, Settings

SPEC_VERSION = 1
_NAMES = ModelSpec.__struct_fields__
_NAME_LISTS = ("labels", "outputs", "class_map", "libraries", "stages")


def spec_path(model: Path) -> Path:
    if model.suffix.lower() == ".toml":  # a model of several stages is its spec
        return model
    return model.with_name(model.name + ".edgeviewer.toml")


def checked(settings: Settings, source: object) -> Settings:
    """The same settings in the spec's own types, or an error that names the wrong one."""
    stated = {}
    for typed_name, value in settings.items():
        name = typed_name.strip().lower().replace("-", "_")
        if name not in _NAMES:
            near = difflib.get_close_matches(name, _NAMES, 1)
            fix = f"Did you mean {near[0]}?" if near else f"The settings are {', '.join(_NAMES)}."
            raise EdgeviewerError(source, f"{typed_name} is not a setting", fix)
        if isinstance(value, str) and name != "script":
            value = value.strip().lower().replace("grey", "gray")
        if name in ("mean", "scale") and not isinstance(value, list | tuple):
            value = [value]
        stated[name] = value
    try:
        spec = ModelSpec().updated(stated)
    except msgspec.ValidationError as error:
        cause = str(error).replace("$.", "")
        raise EdgeviewerError(source, cause, "docs/models.md lists the allowed values.") from error
    return {name: getattr(spec, name) for name in stated}


def parse_setting(name: str, text: str) -> Settings:
    """A value as typed in a field or after --set; `format_setting` writes the same form."""
    name, text = name.strip().lower().replace("-", "_"), text.strip()
    value: Any = text
    try:
        if name in _NAME_LISTS and text.startswith(("[", "{")):
            value = json.loads(text)
        elif name == "anchors":
            value = [_numbers(level) for level in text.split(";") if level.strip()]
        elif name in ("mean", "scale", "strides", "variances"):
            value = _numbers(text)
        elif name in ("labels", "outputs", "libraries", "stages"):
            value = [part.strip() for part in text.split(",")] if text else []
        elif name == "class_map":
            pairs = (part.split(":") for part in text.split(",") if part.strip())
            value = {ours.strip(): theirs.strip() for ours, theirs in pairs}
    except (ValueError, ZeroDivisionError) as error:
        fix = "Write numbers as 0.5 or 1/255, lists with commas, and class_map as car:vehicle."
        raise EdgeviewerError(name, f"cannot be read from {text!r}", fix) from error
    return checked({name: value}, name)


def parse_size(text: str) -> Settings:
    """`640x480`, `640` for a square, or `native` for each image's own size."""
    if text.strip().lower() == "native":
        return {"resize": "native"}
    if not (sides := re.fullmatch(r"\s*(\d+)(?:\s*[x×,]\s*(\d+))?\s*", text.lower())):
        raise EdgeviewerError(text, "is not a size", "Write it like 640x480, or native.")
    return checked({"width": sides[1], "height": sides[2] or sides[1]}, text)


def as_arguments(settings: Settings) -> list[str]:
    """The command-line options that state these settings."""
    return [
        part
        for name, value in settings.items()
        for part in ("--set", f"{name}={format_setting(name, value)}")
    ]


def _numbers(text: str) -> list[float]:
    fractions = (part.partition("/") for part in re.findall(r"[^\s,\[\]()]+", text))
    return [float(above) / float(below or 1) for above, _, below in fractions]


def format_setting(name: str, value: Any) -> str:
    if name == "stages":
        return msgspec.json.encode(value).decode() if value else ""
    names = [*value, *value.values()] if isinstance(value, dict) else value
    if name in _NAME_LISTS and any(re.search(r"[,:\[{]|^ | $", one) for one in names):
        return json.dumps(value, ensure_ascii=False)
    if isinstance(value, dict):
        return ",".join(f"{ours}:{theirs}" for ours, theirs in value.items())
    if isinstance(value, list | tuple):
        return (";" if name == "anchors" else ",").join(
            format_setting(name if name == "scale" else "", part) for part in value
        )
    if isinstance(value, float):
        return f"1/{1 / value:.6g}" if name == "scale" and 0 < value < 0.5 else f"{value:.6g}"
    return str(value).lower() if isinstance(value, bool) else str(value)


def read_settings(path: Path) -> Settings:
    """From a spec file, or from the JSON config of MNN's picture recognition samples."""
    if path.suffix.lower() == ".json":
        return checked(_from_mnn_config(path), path)
    stated = read_toml(path)
    if stated.pop("version", SPEC_VERSION) != SPEC_VERSION:
        raise EdgeviewerError(path, "was saved by a newer edgeviewer", "Upgrade edgeviewer.")
    if isinstance(stated.get("labels"), str):
        stated["labels"] = read_labels(path.parent / stated["labels"])
    return _with_paths(checked(stated, path), lambda file: str(absolute(path.parent / file)))


def save_settings(settings: Settings, path: Path, *, overwrite: bool = False) -> None:
    folder = absolute(path.parent)

    def nearby(file: str) -> str:
        return (
            Path(file).relative_to(folder).as_posix() if Path(file).is_relative_to(folder) else file
        )

    stored = msgspec.to_builtins({"version": SPEC_VERSION} | _with_paths(settings, nearby))
    write_bytes(path, tomli_w.dumps(stored).encode(), overwrite=overwrite)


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
