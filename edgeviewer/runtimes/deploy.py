"""Our worker and the model on a device, sent once and then found by their content."""

import shlex
import tempfile
import uuid
import zipfile
from dataclasses import replace
from pathlib import Path, PurePosixPath

from edgeviewer.core.backend import Backend
from edgeviewer.core.errors import EdgeviewerError, reading
from edgeviewer.core.files import absolute, sha256
from edgeviewer.runtimes.links import Link, Ssh, link_to
from edgeviewer.runtimes.model_files import files_of
from edgeviewer.runtimes.native import Loading
from edgeviewer.runtimes.registry import RUNTIMES, Availability
from edgeviewer.runtimes.remote import LAUNCH, PACKAGE, Launch, RemoteSession, Worker


def _cached(link: Link, files: list[Path]) -> str:
    """Send what the device lacks, and return where the first file is there.

    The others keep their places relative to it.
    """
    folder = f"{link.scratch}/{sha256(files)[:32]}"
    for path in files:
        place = PurePosixPath(folder, *absolute(path).relative_to(absolute(files[0]).parent).parts)
        remote = shlex.quote(str(place))
        if "present" in link.run(f"test ! -f {remote} || echo present", "cannot be reached"):
            continue
        partial = shlex.quote(f"{folder}/{uuid.uuid4().hex}")
        with reading(path):
            size = path.stat().st_size
            content = path.open("rb")
        whole = f"test $(wc -c <{partial}) -eq {size}"  # a lost connection also ends cat
        script = (
            f"mkdir -p {shlex.quote(str(place.parent))} && cat >{partial} && {whole} "
            f"&& mv {partial} {remote} || {{ rm -f {partial}; exit 1; }}"
        )
        with content:
            link.run(script, f"cannot take {path.name}", content)
    return f"{folder}/{files[0].name}"


def _launch(backend: Backend) -> tuple[Link, Launch]:
    if not isinstance(link := link_to(backend.target), Ssh):
        raise EdgeviewerError(
            link.title, "runs models only through a native runner", "Give --runner."
        )
    with tempfile.TemporaryDirectory() as scratch:
        with zipfile.ZipFile(bundle := Path(scratch, "worker.zip"), "w") as archive:
            for path in sorted([*PACKAGE.glob("core/*.py"), *PACKAGE.glob("runtimes/*.py")]):
                # A bare ZipInfo has no date, so the same sources give the same hash.
                archive.writestr(
                    zipfile.ZipInfo(path.relative_to(PACKAGE).as_posix()), path.read_bytes()
                )
        remote = _cached(link, [bundle])
    python = backend.python.removeprefix("~/") or "python3"
    script = "exec " + shlex.join([python, "-B", "-c", LAUNCH, remote])
    advice = (
        f"{link.advice} Its Python (--python) must be 3.10 or newer, with numpy and the runtime."
    )
    return link, Launch(link.command(script), link.title, advice)


def backends_on(backend: Backend, names: list[str] | None = None) -> list[Availability]:
    with Worker(_launch(backend)[1], backend.target) as worker:
        return [Availability(**worker.ask("probe", runtime=name)[0]) for name in names or RUNTIMES]


def open_on_device(model: Path, backend: Backend, loading: Loading) -> RemoteSession:
    link, launch = _launch(backend)
    there = replace(
        backend, libraries=tuple("./" + _cached(link, [Path(one)]) for one in backend.libraries)
    )
    remote = _cached(link, files_of(model))
    try:
        session = RemoteSession(model, there, replace(loading, cache=""), launch, remote)
    except EdgeviewerError as error:
        source = model if error.source == remote else error.source
        raise type(error)(source, f"{error.cause}, on {link.title}", error.fix) from error
    session.used = replace(session.used, target=f"{link.title} ({link.facts})")
    return session
