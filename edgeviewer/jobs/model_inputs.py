"""Every file that running a model reads: its weights, the code around it, and its descriptions."""

from collections.abc import Iterable
from pathlib import Path

from edgeviewer.core.files import sha256
from edgeviewer.jobs.request import ModelRequest
from edgeviewer.models.metadata import files_beside
from edgeviewer.models.spec import ModelSpec
from edgeviewer.models.spec_file import spec_path
from edgeviewer.runtimes.model_files import files_of
from edgeviewer.runtimes.runner_file import read_runner


def weights_of(request: ModelRequest) -> list[Path]:
    """Return the model's own files, in the order in which they are hashed."""
    stages = ModelSpec().updated(request.settings).stages
    if stages:
        return [path for stage in stages for path in files_of(Path(stage.file))]
    files = files_of(request.path)
    if request.backend.runner:
        compiled = read_runner(Path(request.backend.runner)).model
        if compiled and Path(compiled) not in files:
            files.append(Path(compiled))
    return files


def code_of(request: ModelRequest) -> list[Path]:
    """Return the decoder script, the libraries, and a runner with all that it carries."""
    names = [request.settings.get("script", ""), *request.backend.libraries]
    if request.backend.runner:
        runner = read_runner(Path(request.backend.runner))
        names += [request.backend.runner, runner.program, *runner.files]
    return [Path(name) for name in names if name]


def inputs_of(request: ModelRequest) -> list[Path]:
    """Return all of them, with the files that settings and class names may come from."""
    files = [
        request.path,
        *weights_of(request),
        *code_of(request),
        spec_path(request.path),
        *request.sources,
        *files_beside(request.path),
    ]
    return list(dict.fromkeys(files))


def weights_hash(request: ModelRequest) -> str:
    return sha256(weights_of(request))


def code_hashes(request: ModelRequest) -> dict[str, str]:
    return _hashes_of(code_of(request))


def description_hashes(request: ModelRequest) -> dict[str, str]:
    return _hashes_of([*request.sources, *files_beside(request.path)])


def _hashes_of(files: Iterable[Path]) -> dict[str, str]:
    """Hash each file that is there. Whatever loads a missing one says so better."""
    return {str(path): sha256([path]) for path in files if path.is_file()}
