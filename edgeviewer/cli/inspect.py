from pathlib import Path
from typing import Any

import click

from edgeviewer.cli import options
from edgeviewer.cli.console import CHECK_FAILED, Answer, columns, subcommand, watched

_LONGEST_VALUE = 36


@subcommand
@click.argument("model", type=options.PATH)
@click.argument("dataset", type=options.PATH, required=False)
@click.option("--save", is_flag=True, help="Write the spec beside the model.")
@options.overwrite
@options.dataset
@options.model
def inspect(model: Path, dataset: Path | None, **given: Any) -> Answer:
    """Show MODEL's spec with its evidence and, given DATASET, check both."""
    from edgeviewer.cli import report
    from edgeviewer.jobs.inspect import inspect_model
    from edgeviewer.models.labels import class_pairs
    from edgeviewer.models.settings import format_setting
    from edgeviewer.models.spec_file import save_spec, spec_path

    with watched() as watch:
        images = options.optional_dataset(dataset, given)
        found = inspect_model(options.model_request(model, given), images, watch=watch)
    model, record = found.path, found.model
    setup, diagnosis = record.setup, record.diagnosis
    if given["save"]:
        save_spec(setup, model, record.stated, overwrite=given["overwrite"])
    pairs = class_pairs(setup.spec, images.classes) if images and images.task else []
    doubt = images.reason_for_doubt if images else ""

    def lines() -> list[str]:
        about = [["Model", f"{model.name} on {record.used}"]]
        about += [["Input", str(one)] for one in setup.inputs] + [
            ["Output", str(one)] for one in setup.outputs
        ]
        about += [
            ["Run as", record.shapes_text],
            *([f"Stage {name}", str(used)] for name, used in record.used.stages),
        ]
        if images:
            counts = "{objects:,} objects, {classes:,} classes".format(**images.about)
            splits = ", ".join(images.splits)
            about.append(
                ["Dataset", f"{report.describe_dataset(images)}, {counts}; splits: {splits}"]
            )
        rows = [["Setting", "Value", "Source", "Evidence"]]
        for name, value in setup.settings.items():
            text, evidence = format_setting(name, value), setup.evidence[name]
            shown = text if len(text) <= _LONGEST_VALUE else text[: _LONGEST_VALUE - 1] + "…"
            rows.append([name, shown, evidence.source, evidence.reason])
        mapped = [
            f"{sum(bool(theirs) for _, theirs in pairs)} of the model's "
            f"{len(pairs)} classes are in the dataset."
        ]
        renamed = [f"  {ours} → {theirs}" for ours, theirs in pairs if theirs and theirs != ours]
        return report.joined(
            [
                columns(about),
                columns(rows),
                mapped + renamed[:20] if pairs else [],
                report.diagnosis_lines(diagnosis, everything=True) if diagnosis else [],
                report.note_lines(images, everything=True) if images else [],
                [doubt] if doubt else [],
                [f"Saved as {spec_path(model)}"] if given["save"] else [],
            ]
        )

    data = {
        "model": model,
        "sha256": record.sha256,
        "task": setup.spec.task,
        "backend": record.used,
        "inputs": setup.inputs,
        "outputs": setup.outputs,
        "shapes": record.shapes,
        "spec": setup.settings,
        "evidence": setup.evidence,
        "classes": [{"model": ours, "dataset": theirs} for ours, theirs in pairs],
        "diagnosis": diagnosis,
        "dataset": images and images.about,
    }
    wrong = diagnosis and (diagnosis.verdict == "no-fit" or diagnosis.suggested_settings)
    return Answer(data, lines, CHECK_FAILED if wrong or doubt else 0)
