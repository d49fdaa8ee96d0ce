from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from edgeviewer.cli import options
from edgeviewer.cli.console import CHECK_FAILED, Answer, columns, subcommand

if TYPE_CHECKING:
    from edgeviewer.runs.comparison import Comparison


@subcommand
@click.argument("first", type=options.PATH)
@click.argument("second", type=options.PATH)
@click.option(
    "--max-drop",
    type=options.Number(-100, 100),
    metavar="POINTS",
    help="Fail if AP or top-1 falls by more.",
)
@click.option("--min-agreement", type=options.Number(0, 1), help="Fail if the objects agree less.")
@click.option(
    "--max-slowdown", type=options.Number(0), metavar="RATIO", help="Fail if p50 grows by more."
)
@options.threshold
@options.scoring
def compare(first: Path, second: Path, threshold: float, **given: Any) -> Answer:
    """Show what changed from the run FIRST to the run SECOND."""
    from edgeviewer.jobs.compare import Limits, breaches
    from edgeviewer.jobs.reopen import open_run
    from edgeviewer.runs.comparison import Comparison

    comparison = Comparison(
        open_run(first, None, *(given[name] for name in options.SCORING)), open_run(second)
    )
    broken = breaches(comparison, Limits(*(given[name] for name in Limits._fields)), threshold)
    data = comparison.summary(threshold) | {"passed": not broken, "failures": broken}
    return Answer(data, lambda: _lines(comparison, data), CHECK_FAILED if broken else 0)


def _lines(comparison: "Comparison", data: dict[str, Any]) -> list[str]:
    from edgeviewer.cli.report import joined

    def changed(counts: dict[str, Any]) -> str:
        return (
            ", ".join(
                f"{count} {kind}"
                for kind, count in counts.items()
                if count and kind not in ("same", "image")
            )
            or "no change"
        )

    rows = [["Runs", "{} → {}, on {:,} images".format(*comparison.titles, data["images"])]]
    by_class = []
    if comparison.accuracy:
        overall, per_class = comparison.accuracy
        rows.append(["Accuracy", f"{overall} ({comparison.first.protocol_title})"])
        real = sorted(
            (one for one in per_class.items() if one[1].is_real), key=lambda one: one[1].change
        )
        by_class = columns(
            [[f"  {comparison.first.classes[label]}", str(one)] for label, one in real[:10]]
        )
    rows.append(
        [
            "Objects",
            f"{changed(data['changes'])}; {data['changes']['same']} the same; "
            f"{data['agreement']:.1%} agreement",
        ]
    )
    if comparison.slowdown:
        before, after = data["p50_ms"]
        rows.append(["Inference", f"{before:.2f} → {after:.2f} ms: {comparison.speed_verdict}"])
    worst = columns([[f"  {one['image']}", changed(one)] for one in data["worst_images"][:5]])
    sections = [
        columns(rows),
        data["caveats"],
        by_class and ["Classes that changed beyond noise", *by_class],
        worst and ["Worst images", *worst],
    ]
    return joined([*sections, [f"FAILED: {why}" for why in data["failures"]]])
