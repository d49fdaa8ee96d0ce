"""What a model says about itself: inside its file, or in the files that exporters put beside it."""

import ast
import json
import zipfile
from contextlib import suppress
from pathlib import Path
from typing import Any

from edgeviewer.core import classes
from edgeviewer.core.documents import read_json, read_yaml
from edgeviewer.core.errors import reading
from edgeviewer.models.labels import read_labels
from edgeviewer.runtimes import tflite_file

_MAX_MEMBER_BYTES = 16 << 20
_LABEL_FILES = ("labels.txt", "labelmap.txt", "classes.txt")
_DESCRIPTIONS = ("metadata.yaml", "config.json", "preprocessor_config.json")

Metadata = dict[str, Any]


def read_metadata(model: Path, from_runtime: dict[str, str]) -> Metadata:
    """Keys as Ultralytics writes them, with `names` as a list, plus `mean` and `std` in 0..255."""
    found = {key: _literal(text) for key, text in from_runtime.items()}
    if model.suffix.lower() == ".tflite":
        found |= _from_appended_zip(model)
        if stated := tflite_file.normalisation(model):
            found["mean"], found["std"] = stated
    elif model.suffix.lower() != ".onnx" and (beside := model.with_name("metadata.yaml")).is_file():
        found |= {key: _literal(value) for key, value in read_yaml(beside).items()}
    found = _from_transformers_files(model) | found
    names: Any = found.pop("names", None) or found.get("labels")
    with suppress(ValueError, TypeError):
        found["names"] = classes.names_by_index(names.split() if isinstance(names, str) else names)
    return found


def label_files(model: Path) -> list[tuple[str, list[str]]]:
    """Return the name lists beside the model, those named after it first."""
    return [(path.name, read_labels(path)) for path in _label_paths(model)]


def _label_paths(model: Path) -> list[Path]:
    with reading(model.parent):
        files = {path.name.lower(): path for path in sorted(model.parent.iterdir())}
    own = [model.stem.lower() + end for end in (".names", ".labels", "_labels.txt", ".labels.txt")]
    shared = [name for name in files if name.endswith(".names") or name in _LABEL_FILES]
    return [files[name] for name in (*own, *shared) if name in files and files[name].is_file()]


def files_beside(model: Path) -> list[Path]:
    """Return the files beside the model that its names or its pre-processing may come from."""
    described = [path for name in _DESCRIPTIONS if (path := model.with_name(name)).is_file()]
    return [*_label_paths(model), *described]


def _literal(text: Any) -> Any:
    if isinstance(text, str):
        for parse in (json.loads, ast.literal_eval):
            with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                return parse(text)
    return text


def _from_appended_zip(model: Path) -> Metadata:
    found: Metadata = {}
    with suppress(zipfile.BadZipFile), zipfile.ZipFile(model) as archive:
        for member in archive.infolist():
            if member.file_size <= _MAX_MEMBER_BYTES:
                text = archive.read(member).decode("utf-8-sig", "replace")
                if isinstance(entries := _literal(text), dict):
                    found |= entries
                elif member.filename.lower().endswith(".txt"):
                    found.setdefault("names", classes.parse_names(text))
    return found


def _from_transformers_files(model: Path) -> Metadata:
    found: Metadata = {}
    if (path := model.with_name("preprocessor_config.json")).is_file():
        stated = read_json(path, dict[str, Any])
        if stated.get("do_normalize", True) and {"image_mean", "image_std"} <= stated.keys():
            with suppress(TypeError):
                found["mean"], found["std"] = (
                    [value * 255.0 for value in stated[key]] for key in ("image_mean", "image_std")
                )
        if (path := model.with_name("config.json")).is_file():
            found["names"] = read_json(path, dict[str, Any]).get("id2label")
    return found
