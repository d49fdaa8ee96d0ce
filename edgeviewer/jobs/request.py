"""What the user asks of a model, and completing it from the spec saved beside it."""

import dataclasses
from collections.abc import Iterable
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from edgeviewer.core.backend import Backend
from edgeviewer.core.errors import ConsentNeededError, EdgeviewerError
from edgeviewer.core.files import absolute
from edgeviewer.jobs import hub
from edgeviewer.jobs.watch import Watch, usable_cores
from edgeviewer.models.settings import checked
from edgeviewer.models.spec import Evidence, ModelSpec, Settings, Setup
from edgeviewer.models.spec_file import SavedSpec, read_spec, spec_path

_MOST_WORKERS, _CHUNK, _IN_TRANSIT = 16, 16, 3


class ModelRequest(Struct, frozen=True):
    """`settings` are the user's own; they add to the spec saved beside the model.

    A `workers` or `batch` of 0 is automatic. `trusted` are the files of code that the user has
    agreed to run; `allow_code` agrees to any.
    """

    path: Path
    backend: Backend = Backend()
    settings: Settings = {}
    use_saved_spec: bool = True
    allow_code: bool = False
    trusted: tuple[str, ...] = ()
    diagnose: bool = True
    workers: int = 0
    batch: int = 0
    choice: str = ""  # how the backend was picked, where the user left that to us
    evidence: dict[str, Evidence] = {}  # for those of `settings` that the user did not state
    sources: tuple[Path, ...] = ()  # the files that `settings` were read from
    allow_outside: bool = False  # consent to read what a spec names outside its own folder
    max_detections: int | None = None  # what the caller will score, if it states that

    def stating(self, settings: Settings) -> "ModelRequest":
        """Add settings as the user's own."""
        evidence = {name: why for name, why in self.evidence.items() if name not in settings}
        return replace(self, settings=self.settings | settings, evidence=evidence)

    def over(self, saved: SavedSpec) -> "ModelRequest":
        """Add the settings of a spec file, where this request has none."""
        evidence = {name: why for name, why in saved.evidence.items() if name not in self.settings}
        return replace(
            self,
            settings=saved.settings | self.settings,
            evidence=evidence | self.evidence,
            sources=(*self.sources, *saved.files),
        )

    def repeating(self, setup: Setup, names: Iterable[str]) -> "ModelRequest":
        """Take exactly these settings from a set-up, with their evidence, and no saved spec."""
        settings = {name: getattr(setup.spec, name) for name in names}
        evidence = {
            name: why
            for name, why in setup.evidence.items()
            if name in settings and why.source != "user"
        }
        return replace(self, settings=settings, evidence=evidence, use_saved_spec=False)

    def trusts(self, code: str | Path) -> bool:
        return self.allow_code or str(code) in self.trusted

    def trusting(self, code: str) -> "ModelRequest":
        return replace(self, trusted=(*self.trusted, code))

    def require_trust(self, code: str, what: str) -> None:
        if not self.trusts(code):
            raise ConsentNeededError(code, what, "If you trust it, allow it to run (--allow-code).")

    def spread_over_cores(self, images: int) -> "ModelRequest":
        """One single-threaded request on each core beats one request on all of them."""
        if self.backend.runner or self.backend.target:  # the device's cores are its own affair
            usual = _CHUNK if self.backend.runner else _IN_TRANSIT
            return replace(self, workers=self.workers or max(1, min(usual, images)))
        cores = usable_cores()
        workers = self.workers or max(
            1, min(cores // (self.backend.threads or 1), images, _MOST_WORKERS)
        )
        threads = self.backend.threads or max(1, cores // workers)
        return replace(
            self, workers=workers, backend=dataclasses.replace(self.backend, threads=threads)
        )


def completed(request: ModelRequest, watch: Watch) -> ModelRequest:
    """With a local file, all stated settings, and the spec's backend where none was asked for."""
    path = (
        hub.fetch(request.path, watch) if hub.is_address(request.path) else absolute(request.path)
    )
    is_spec = path.suffix.lower() == ".toml"
    saved = path if is_spec else spec_path(path)
    request = replace(request, settings=checked(request.settings, path))
    wants_saved = request.use_saved_spec or (is_spec and "stages" not in request.settings)
    if wants_saved and (is_spec or saved.is_file()):
        request = request.over(read_spec(saved, request.allow_outside, path))
    spec = ModelSpec().updated(request.settings)
    asked = request.backend
    if is_spec and not spec.stages:
        raise EdgeviewerError(
            path, "lists no stages", "Open the model itself; its spec is found beside it."
        )
    for library in () if asked.libraries else spec.libraries:
        request.require_trust(library, "is a library that the model's spec asks to load")
    base = asked if asked.runtime else Backend.parse(spec.backend)
    backend = dataclasses.replace(
        asked,
        runtime=base.runtime,
        devices=base.devices,
        precision=asked.precision or base.precision,
        threads=asked.threads or spec.threads,
        compile_cache=asked.compile_cache or spec.compile_cache,
        libraries=asked.libraries or spec.libraries,
    )
    return replace(
        request,
        path=path,
        backend=backend,
        use_saved_spec=False,
        batch=request.batch or spec.batch,
    )
