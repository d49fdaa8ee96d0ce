"""Models from Hugging Face, named `hf://org/repo[/file]`.

The only download that edgeviewer makes.
"""

from pathlib import Path, PurePosixPath

from edgeviewer.core.errors import EdgeviewerError
from edgeviewer.jobs import engine
from edgeviewer.jobs.engine import Channel
from edgeviewer.jobs.watch import Progress, Watch
from edgeviewer.runtimes import conversion
from edgeviewer.runtimes.model_files import files_of
from edgeviewer.runtimes.registry import MODEL_SUFFIXES, PARTNERS, PYTORCH_SUFFIXES
from edgeviewer.runtimes.session import blamed_on

_DESCRIPTIONS = ("config.json", "preprocessor_config.json", "metadata.yaml", "labels.txt")
_SECOND_FILES = (".weights", ".caffemodel", *PYTORCH_SUFFIXES)  # never the one to choose unasked


def is_address(path: Path) -> bool:
    return path.parts[:1] == ("hf:",)  # a Path drops the second slash


def shown(path: Path) -> str:
    return "hf://" + "/".join(path.parts[1:]) if is_address(path) else str(path)


def fetch(address: Path, watch: Watch) -> Path:
    return engine.call(_fetch, address, shown(address), watch)


def _fetch(request: Path, channel: Channel) -> Path:
    address, (_, *parts) = shown(request), request.parts
    if len(parts) < 2:
        raise EdgeviewerError(
            address, "names no repository", "Write it like hf://timm/resnet18.a1_in1k."
        )
    try:
        import huggingface_hub
    except ModuleNotFoundError as error:
        raise EdgeviewerError(
            address, "needs Hugging Face's client", "Install it: pip install huggingface-hub"
        ) from error
    repository, named = "/".join(parts[:2]), "/".join(parts[2:])
    channel.watch.report(Progress(f"Downloading {repository}"))
    with blamed_on(address, "cannot be fetched", "Check the name and the connection."):
        try:
            files, offline = huggingface_hub.list_repo_files(repository), False
        except Exception as unreachable:
            try:
                kept = Path(huggingface_hub.snapshot_download(repository, local_files_only=True))
            except Exception:
                raise unreachable from None
            files, offline = [one.relative_to(kept).as_posix() for one in kept.rglob("*")], True
        model, wanted = choose_files(address, files, named)
        folder = Path(
            huggingface_hub.snapshot_download(
                repository, allow_patterns=wanted, local_files_only=offline
            )
        )
        if model.lower().endswith(".onnx"):  # only the graph knows where its weights are
            weights = [path.relative_to(folder).as_posix() for path in files_of(folder / model)]
            huggingface_hub.snapshot_download(
                repository, allow_patterns=weights, local_files_only=offline
            )
    if model:
        return folder / model
    channel.watch.report(Progress(f"Exporting {repository} to ONNX"))
    return conversion.exported(folder, parts[1])


def choose_files(address: str, files: list[str], named: str) -> tuple[str, list[str]]:
    """The model file, or "" for a checkpoint to export; and all that must be downloaded."""
    models = [
        one for one in files if one.endswith(MODEL_SUFFIXES) and not one.endswith(_SECOND_FILES)
    ]
    plain = [one for one in models if PurePosixPath(one).name == "model.onnx"]
    weights = [one for one in files if one.endswith((".safetensors", ".safetensors.index.json"))]
    if named and named not in files:
        raise EdgeviewerError(
            address, "is not in the repository", f"It has {', '.join((models or files)[:12])}."
        )
    if model := named or next(iter(plain or (models if len(models) == 1 else [])), ""):
        path = PurePosixPath(model)
        partner = str(path.with_suffix(PARTNERS.get(path.suffix.lower(), path.suffix)))
        return model, [
            one
            for one in files
            if one in (model, partner, *(str(path.with_name(name)) for name in _DESCRIPTIONS))
        ]
    if weights and "config.json" in files:
        return "", [*weights, *_DESCRIPTIONS]
    fix = (
        f"Add one to the address: {', '.join(models[:12])}."
        if models
        else "It needs a model file, or safetensors with a config.json."
    )
    raise EdgeviewerError(address, "has no single model to open", fix)
