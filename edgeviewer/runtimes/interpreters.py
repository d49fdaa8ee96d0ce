"""Which Python each runtime lives in."""

import importlib.util
import json
import os
import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from edgeviewer.core.documents import read_json
from edgeviewer.core.errors import EdgeviewerError
from edgeviewer.core.files import absolute, write_bytes
from edgeviewer.core.places import data_folder
from edgeviewer.runtimes.registry import (
    Availability,
    installed_builds,
    local_availability,
    runtime_called,
)
from edgeviewer.runtimes.remote import Worker, in_python

_DEBIAN_PYTHON, _DEBIAN_ARMNN = "/usr/bin/python3", Path("/usr/lib/python3/dist-packages/pyarmnn")


def _saved() -> dict[str, str]:
    path = data_folder() / "interpreters.json"
    return read_json(path, dict[str, str]) if path.is_file() else {}


def executable(python: str) -> str:
    """From a command, a path to one, or a virtual environment's folder."""
    inside = (Path(python, one) for one in ("bin/python", "Scripts/python.exe"))
    return str(
        absolute(
            Path(next((one for one in inside if one.is_file()), shutil.which(python) or python))
        )
    )


def interpreter_for(runtime: str, asked: str = "") -> str:
    """Empty for this one."""
    if (
        chosen := asked
        or os.environ.get(f"EDGEVIEWER_PYTHON_{runtime.upper()}")
        or _saved().get(runtime)
    ):
        return executable(chosen)
    if runtime == "armnn" and _DEBIAN_ARMNN.is_dir() and not importlib.util.find_spec("pyarmnn"):
        return _DEBIAN_PYTHON
    return ""


def availability(runtime: str, asked: str = "") -> Availability:
    title, _, _, install, formats = runtime_called(runtime)
    if not (python := interpreter_for(runtime, asked)):
        return local_availability(runtime)
    try:
        with Worker(in_python(python), title) as worker:
            return replace(Availability(**worker.ask("probe", runtime=runtime)[0]), python=python)
    except EdgeviewerError as error:
        return Availability(
            runtime, title, formats, False, reason=error.cause, install=install, python=python
        )


def builds_in(python: str, modules: Sequence[str]) -> list[str]:
    """Identify the modules that are installed in `python`, or in this one if that is empty."""
    if not python:
        return installed_builds(modules)
    with Worker(in_python(python), python) as worker:
        return list(worker.ask("builds", modules=modules)[0]["builds"])


def use_interpreter(runtime: str, python: str) -> None:
    """Remember it, once it is seen to work. An empty `python` forgets the choice."""
    saved = {name: one for name, one in _saved().items() if name != runtime}
    title = runtime_called(runtime).title
    if python:
        if not (found := availability(runtime, python)).available:
            raise EdgeviewerError(
                python, f"cannot run {title}: {found.reason}", f"There, run: {found.install}"
            )
        saved[runtime] = found.python
    write_bytes(data_folder() / "interpreters.json", json.dumps(saved).encode(), overwrite=True)
