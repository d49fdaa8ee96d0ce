from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from edgeviewer.cli import options
from edgeviewer.cli.console import (
    CHECK_FAILED,
    INTERRUPTED,
    Answer,
    columns,
    milliseconds,
    subcommand,
    watched,
)
from edgeviewer.core.backend import FASTEST
from edgeviewer.core.errors import EdgeviewerError

if TYPE_CHECKING:
    from edgeviewer.runs.benchmark import Benchmark

_SLOWEST_LAYERS = 10


@subcommand
@click.argument("model", type=options.PATH)
@click.argument("dataset", type=options.PATH, required=False)
@click.option(
    "--backend",
    "backends",
    multiple=True,
    metavar=options.BACKEND,
    help="Repeatable; the first is the reference. Default: all.",
)
@click.option("--profile", is_flag=True, help="Time each layer too.")
@click.option(
    "--seconds", type=options.Number(0.01), default=2.0, help="Of timing, for each backend."
)
@click.option("--iterations", type=options.COUNT, help="Exactly so many, instead.")
@click.option("--timings", type=options.PATH, help="Write the raw timings to this JSON file.")
@click.option("--trace", type=options.PATH, help="Write a Chrome trace to this file.")
@options.overwrite
@options.dataset
@options.target
@options.model_without_backend
def bench(model: Path, dataset: Path | None, **given: Any) -> Answer:
    """Time MODEL on each backend in turn, and check that their answers agree."""
    from edgeviewer.jobs.benchmark import benchmark
    from edgeviewer.jobs.measure import Plan
    from edgeviewer.jobs.outputs import Inputs, check_outputs
    from edgeviewer.jobs.request import completed
    from edgeviewer.jobs.timings import write_benchmark

    targets: dict[Any, Path] = {name: given[name] for name in ("timings", "trace") if given[name]}
    if len({path.resolve() for path in targets.values()}) < len(targets):
        raise EdgeviewerError(given["trace"], "is also named by --timings", "Name two files.")
    named = [options.backend(text, given) for text in given["backends"]]
    plan = Plan(
        given["seconds"], min(1, given["seconds"]), given["iterations"] or 0, given["profile"]
    )
    with watched() as watch:
        images = options.optional_dataset(dataset, given)
        request = completed(options.model_request(model, given), watch)
        check_outputs(targets.values(), Inputs.of_model(request, images), given["overwrite"])
        result = benchmark(request, images, named, plan, watch)
    for format_name, path in targets.items():
        write_benchmark(result, path, format_name, given["overwrite"])
    # A sweep may meet backends that cannot run the model; one asked for by name must.
    asked_for = result.entries[: sum(backend.runtime != FASTEST for backend in named)]
    failed = not all(entry.agrees for entry in asked_for)
    return Answer(
        result.summary(),
        lambda: _lines(result),
        INTERRUPTED if watch.stop.is_set() else CHECK_FAILED if failed else 0,
    )


def _lines(result: "Benchmark") -> list[str]:
    from edgeviewer.cli.report import joined

    rows = [
        [
            "Backend",
            "",
            "p50 ms",
            "p90",
            "p99",
            "samples",
            "load",
            "first",
            "images/s",
            "peak MB",
            "agreement",
        ]
    ]
    sections, threads = [], set()
    for entry, one in zip(result.entries, result.summary()["backends"], strict=True):
        if entry.error:
            sections.append([f"{entry.title} failed: {entry.error}"])
            continue
        threads.add(one["used"].threads)
        rounded = (
            one[name]
            for name in ("load_ms", "first_call_ms", "images_per_second", "peak_memory_mb")
        )
        times = [milliseconds(one["latency_ms"][name]) for name in ("p50", "p90", "p99")]
        rows.append(
            [
                entry.title,
                one["verdict"],
                *times,
                str(one["iterations"]),
                *(f"{value:.0f}" if value else "-" for value in rounded),
                f"{one['agreement']:.1%}",
            ]
        )
        details = (
            [[f"  {name}", "", f"{times['p50']:.3f} ms"] for name, times in one["steps_ms"].items()]
            if one["used"].stages
            else []
        )
        details += [
            [f"  {layer.name[-60:]}", layer.kind, f"{layer.ms:.3f} ms"]
            for layer in one["layers"][:_SLOWEST_LAYERS]
        ]
        if details or one["used"].fallback:
            sections.append(
                [f"{entry.title}. {one['used'].fallback}", *columns(details, right_from=2)]
            )
    method = (
        f"Inference with one request in flight on {max(threads)} thread(s); "
        "images/s is the whole pipeline on all cores."
    )
    return joined([[*columns(rows, right_from=2), method], *sections])
