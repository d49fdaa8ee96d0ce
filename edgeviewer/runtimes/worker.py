"""Serves one runtime over standard input and output, in a Python that has only it and numpy."""

import os
import sys
import traceback
from dataclasses import asdict
from pathlib import Path
from typing import Any

from edgeviewer.core.backend import Backend
from edgeviewer.core.errors import EdgeviewerError
from edgeviewer.core.processes import peak_memory
from edgeviewer.runtimes import converters, switch_telemetry_off, wire
from edgeviewer.runtimes.native import Loading
from edgeviewer.runtimes.registry import installed_builds, local_availability, session_class
from edgeviewer.runtimes.session import Session, TensorInfo, Tensors, blamed_on

Reply = tuple[dict[str, Any], Tensors]


def tuples(value: Any) -> Any:
    """JSON has only lists."""
    if isinstance(value, dict):
        return {key: tuples(one) for key, one in value.items()}
    return tuple(map(tuples, value)) if isinstance(value, list) else value


class _Worker:
    _session: Session

    def probe(self, feeds: Tensors, runtime: str) -> Reply:
        return asdict(local_availability(runtime)), {}

    def builds(self, feeds: Tensors, modules: tuple[str, ...]) -> Reply:
        return {"builds": installed_builds(modules)}, {}

    def convert(
        self, feeds: Tensors, converter: str, source: str, target: str, **options: Any
    ) -> Reply:
        with blamed_on(
            Path(source), f"cannot be converted to {Path(target).suffix}", "Try another format."
        ):
            getattr(converters, converter)(Path(source), Path(target), **options)
        return {}, {}

    def open(
        self, feeds: Tensors, model: str, backend: dict[str, Any], loading: dict[str, Any]
    ) -> Reply:
        loading["declared"] = tuple(TensorInfo(**one) for one in loading["declared"])
        backend["threads"] = backend["threads"] or os.cpu_count()
        self._session = session = session_class(backend["runtime"])(
            Path(model), Backend(**backend), Loading(**loading)
        )
        return {
            "inputs": list(map(asdict, session.inputs)),
            "outputs": list(map(asdict, session.outputs)),
            "used": asdict(session.used),
            "metadata": session.metadata,
            "load_ns": session.load_ns,
        }, {}

    def infer(self, feeds: Tensors) -> Reply:
        outputs, stage_ns, _ = self._session.timed(feeds)
        return {"stage_ns": stage_ns, "first_call_ns": self._session.first_call_ns}, outputs

    def profile(self, feeds: Tensors, runs: int) -> Reply:
        with blamed_on(self._session.model, "cannot be profiled", "Try another backend."):
            return {"layers": list(map(asdict, self._session.profile(feeds, runs)))}, {}

    def memory(self, feeds: Tensors) -> Reply:
        return {"bytes": peak_memory()}, {}

    def intermediates(self, feeds: Tensors) -> Reply:
        return {}, self._session.intermediates(feeds)


def serve() -> None:
    switch_telemetry_off()
    replies, worker = os.fdopen(os.dup(1), "wb"), _Worker()
    os.dup2(2, 1)  # runtimes print to standard output
    while True:
        try:
            request, feeds = wire.receive(sys.stdin.buffer)
        except EOFError:
            os._exit(0)
        try:
            reply = getattr(worker, request.pop("do"))(feeds, **tuples(request))
        except EdgeviewerError as error:
            reply = {"error": (type(error).__name__, error.source, error.cause, error.fix)}, {}
        except Exception:  # a runtime's own exceptions have become EdgeviewerErrors by now
            reply = {"fault": traceback.format_exc()}, {}
        wire.send(replies, *reply)
