from pathlib import Path
from typing import Any

import click

from edgeviewer.cli import options
from edgeviewer.cli.console import Answer, subcommand, watched


@subcommand
@click.argument("model", type=options.PATH)
@click.argument("file", type=options.PATH)
@click.option("-o", "--output", type=options.PATH, required=True, help=".mp4 or .avi")
@options.threshold
@options.overwrite
@options.model
def video(model: Path, file: Path, output: Path, threshold: float, **given: Any) -> Answer:
    """Write the video FILE with MODEL's answers drawn on every frame."""
    from edgeviewer.jobs.video import VideoRequest, record
    from edgeviewer.render.style import Style

    with watched() as watch:
        request = VideoRequest(options.model_request(model, given), file)
        count = record(request, output, Style(threshold), given["overwrite"], watch)
    return Answer(
        {"output": output, "frames": count}, lambda: [f"Wrote {count:,} frames to {output}"]
    )
