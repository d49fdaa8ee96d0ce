from pathlib import Path

import click

from edgeviewer.cli import options
from edgeviewer.cli.console import Answer, columns, subcommand, watched


@subcommand
@click.argument("files", nargs=-1, type=options.PATH)
def runs(files: tuple[Path, ...]) -> Answer:
    """Accuracy against latency for the run FILES, or for the latest in your data folder."""
    from edgeviewer.jobs.standings import standings
    from edgeviewer.runs import library

    with watched() as watch:
        found = standings(files or [header.path for header in library.recent(20)], watch)
    rows = [
        [
            one.path.name,
            one.model,
            one.backend,
            one.dataset,
            one.protocol_title,
            str(one.images),
            str(one.classes or "-"),
            "-" if one.accuracy is None else f"{one.accuracy:.3f}",
            "-" if one.p50_ms is None else f"{one.p50_ms:.2f}",
            str(one.threads or "-"),
        ]
        for one in found
    ]
    heading = [
        "Run",
        "Model",
        "Backend",
        "Dataset",
        "Protocol",
        "Images",
        "Classes",
        "Accuracy",
        "p50 ms",
        "Threads",
    ]
    return Answer(
        {"runs": [one._asdict() for one in found]}, lambda: columns([heading, *rows], right_from=5)
    )
