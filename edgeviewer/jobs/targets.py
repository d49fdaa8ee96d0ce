"""The devices that the user has named, and what is on one."""

import json
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from edgeviewer.core.backend import Backend
from edgeviewer.core.documents import read_json
from edgeviewer.core.errors import EdgeviewerError
from edgeviewer.core.files import write_bytes
from edgeviewer.core.places import data_folder
from edgeviewer.jobs import engine
from edgeviewer.jobs.engine import Channel
from edgeviewer.jobs.watch import Watch
from edgeviewer.runtimes import runner_file
from edgeviewer.runtimes.deploy import backends_on
from edgeviewer.runtimes.links import Adb, Ssh, link_to
from edgeviewer.runtimes.registry import Availability


class Device(Struct, frozen=True):
    facts: str
    backends: list[Availability]


def _chosen() -> list[list[str]]:
    with suppress(EdgeviewerError):
        return read_json(data_folder() / "targets.json", list[list[str]])
    return []


def _key(backend: Backend) -> list[str]:
    return [backend.target, backend.python, backend.runner]


def remember(backend: Backend) -> None:
    """What the user has named once, a run's file may name again without asking."""
    if (backend.target or backend.runner) and _key(backend) not in (chosen := _chosen()):
        with suppress(EdgeviewerError):
            write_bytes(
                data_folder() / "targets.json",
                json.dumps([_key(backend), *chosen]).encode(),
                overwrite=True,
            )


def is_remembered(backend: Backend) -> bool:
    return _key(backend) in _chosen()


def known(watch: Watch | None = None, server: str = "adb://") -> dict[str, str]:
    """Addresses with a remark: those that adb lists, and those used before."""
    return engine.call(_known, server, server, watch)


def _known(request: str, channel: Channel) -> dict[str, str]:
    found, link = {}, link_to(request)
    try:
        found = link.devices() if isinstance(link, Adb) else {}
    except EdgeviewerError:
        if request != "adb://":  # adb need not be installed
            raise
    return found | {
        one[0]: "used before" for one in _chosen() if one and one[0] and one[0] not in found
    }


def test_connection(backend: Backend, watch: Watch | None = None) -> Device:
    return engine.call(_test, backend, backend.target, watch)


def _test(request: Backend, channel: Channel) -> Device:
    link = link_to(request.target)
    if request.runner:
        runner_file.read_runner(Path(request.runner))
    return Device(
        link.facts, backends_on(request) if isinstance(link, Ssh) and not request.runner else []
    )
