"""Settings that the user states: checking them, and reading and writing them as typed text."""

import difflib
import json
import re
from typing import Any

import msgspec

from edgeviewer.core.errors import EdgeviewerError
from edgeviewer.models.spec import ModelSpec, Settings

_NAMES = ModelSpec.__struct_fields__
_NAME_LISTS = ("labels", "outputs", "class_map", "libraries", "stages")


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
        if name == "labels" and isinstance(value, list | tuple):  # such as coins: [1, 2, 5]
            value = [str(label) if type(label) is int else label for label in value]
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


def _needs_quotes(name: str) -> bool:
    return not name or name != name.strip() or bool(re.search(r"[,:\[{]", name))


def format_setting(name: str, value: Any) -> str:
    if name == "stages":
        return msgspec.json.encode(value).decode() if value else ""
    value_names = [*value, *filter(None, value.values())] if isinstance(value, dict) else value
    if name in _NAME_LISTS and any(map(_needs_quotes, value_names)):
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
