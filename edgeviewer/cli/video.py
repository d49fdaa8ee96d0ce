from pathlib import Path
from typing import Any

import click

from edgeviewer.cli import options
from edgeviewer.cli.console import CHECK_FAILED, Answer, subcommand, watched


@subcommand
@click.argument("model", type=options.PATH)
@click.argument("file", type=options.PATH)
@click.option("-o", "--output", type=options.PATH, required=True, help=".mp4 or .avi")
@click.option(
    "--dataset", type=options.PATH, help="Check the set-up on these images, as `run` does."
)
@options.threshold
@options.overwrite
@options.dataset
@options.model
def video(model: Path, file: Path, output: Path, dataset: Path | None, **given: Any) -> Answer:
    """Write the video FILE with MODEL's answers drawn on every frame."""
    from edgeviewer.cli import report
    from edgeviewer.jobs.video import VideoRequest, record
    from edgeviewer.render.style import Style

    with watched() as watch:
        images = options.optional_dataset(dataset, given)
        request = VideoRequest(options.model_request(model, given), file, dataset=images)
        recorded = record(request, output, Style(given["threshold"]), given["overwrite"], watch)
    diagnosis = recorded.diagnosis
    lines = [f"Wrote {recorded.frames:,} frames to {output}"]
    if diagnosis:
        lines += report.diagnosis_lines(diagnosis, everything=False)
    if recorded.damage:
        lines.append(recorded.damage)
    data = {
        "output": output,
        "frames": recorded.frames,
        "lost_frames": recorded.lost_frames,
        "diagnosis": diagnosis,
    }
    failed = recorded.lost_frames or (diagnosis and diagnosis.verdict == "no-fit")
    return Answer(data, lambda: lines, CHECK_FAILED if failed else 0)
