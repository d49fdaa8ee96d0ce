"""Raw timings as JSON, and as a trace for chrome://tracing or Perfetto."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

from edgeviewer.core import codec
from edgeviewer.core.errors import EdgeviewerError
from edgeviewer.core.files import write_bytes
from edgeviewer.runs.benchmark import Benchmark, Measurement, Samples
from edgeviewer.runs.evaluation import Evaluation

TimingFormat = Literal["timings", "trace"]


def write_benchmark(
    result: Benchmark, path: Path, format: TimingFormat, overwrite: bool = False
) -> None:
    measured = [(entry.title, entry.measurement) for entry in result.entries if entry.measurement]
    if format == "trace":
        events = [event for process, one in enumerate(measured) for event in _events(process, *one)]
        document: object = {"displayTimeUnit": "ms", "traceEvents": events}
    else:
        document = {
            "model": result.model,
            "unit": "ms",
            "backends": [_raw(*one) for one in measured],
        }
    write_bytes(path, codec.to_json(document), overwrite=overwrite)


def _columns(samples: Samples | None) -> dict[str, list[float]]:
    return (
        dict(zip(samples.names, (samples.parts_ns.T / 1e6).tolist(), strict=True))
        if samples
        else {}
    )


def _raw(title: str, measured: Measurement) -> dict[str, Any]:
    return {
        "backend": title,
        "threads": measured.model.used.threads,
        "batch": measured.model.batch,
        "load": measured.model.load_ns / 1e6,
        "first_call": measured.model.first_call_ns / 1e6,
        "inference": _columns(measured.inference),
        "pipeline": _columns(measured.pipeline),
        "layers": measured.layers,
    }


def _events(process: int, title: str, measured: Measurement) -> Iterator[dict[str, Any]]:
    """In microseconds. The parts of one repetition are laid end to end from its real start."""
    yield {"ph": "M", "pid": process, "name": "process_name", "args": {"name": title}}
    tracks = {"whole images": measured.pipeline, "inference loop": measured.inference}
    for thread, (track, samples) in enumerate(tracks.items()):
        if not samples:
            continue
        yield {
            "ph": "M",
            "pid": process,
            "tid": thread,
            "name": "thread_name",
            "args": {"name": track},
        }
        for start, parts in zip(
            (samples.starts_ns - measured.pipeline.starts_ns[0]).tolist(),
            samples.parts_ns.tolist(),
            strict=True,
        ):
            for name, span in zip(samples.names, parts, strict=True):
                yield {
                    "ph": "X",
                    "pid": process,
                    "tid": thread,
                    "name": name,
                    "ts": start / 1e3,
                    "dur": span / 1e3,
                }
                start += span


def of_run(evaluation: Evaluation) -> bytes:
    results, model = evaluation.run.results, evaluation.run.info.model
    if not model:
        raise EdgeviewerError(
            evaluation.run.info.source, "was not timed by edgeviewer", "Run the model here."
        )
    kept = evaluation.within[results.done]
    return codec.to_json(
        {
            "unit": "ms",
            "covers": evaluation.coverage,
            "backend": model.used,
            "images": [evaluation.dataset.files[index] for index in results.done[kept].tolist()],
            "one_at_a_time": results.alone[kept].tolist(),
            "steps": dict(
                zip(evaluation.steps, (results.timings_ns[kept].T / 1e6).tolist(), strict=False)
            ),
        }
    )
