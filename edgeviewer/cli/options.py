"""Options that several subcommands take, and the requests made from them."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from edgeviewer.core.errors import EdgeviewerError

if TYPE_CHECKING:
    from edgeviewer.core.dataset import DatasetRequest
    from edgeviewer.jobs.prepare import ModelRequest

PATH = click.Path(path_type=Path, readable=False)
COUNT = click.IntRange(min=1)

F = TypeVar("F", bound=Callable[..., Any])
Options = dict[str, Any]


def choice(*names: str) -> click.Choice[str]:
    return click.Choice(names, case_sensitive=False)


def _group(*options: Callable[[Any], Any]) -> Callable[[F], F]:
    def decorate(function: F) -> F:
        for option in reversed(options):
            function = option(function)
        return function

    return decorate


overwrite = click.option("--overwrite", is_flag=True, help="Replace existing output.")
images = click.option("--images", type=PATH, help="The images' folder, if it is elsewhere.")
labels = click.option("--labels", type=PATH, help="Class names, one a line.")
scoring = _group(
    click.option(
        "--protocol", type=choice("coco", "voc07", "voc12"), help="Default: the dataset's own."
    ),
    click.option(
        "--iou", type=click.FloatRange(0, 1, min_open=True), help="Score at this one IoU."
    ),
)
dataset = _group(
    click.option("--split", help="Default: val, else test, else any."),
    click.option("--limit", type=COUNT, metavar="N", help="Take the first N images."),
    images,
    click.option(
        "--exif", type=choice("auto", "apply", "ignore"), default="auto", help="EXIF rotation."
    ),
    click.option(
        "--box-layout", type=choice("xywh", "xyxy", "cxcywh"), help="Of boxes in text files."
    ),
)
model = _group(
    click.option(
        "--backend", default="", metavar="RUNTIME[:DEVICE,...]", help="See `edgeviewer backends`."
    ),
    click.option("--precision", type=choice("f32", "f16", "bf16"), default="f32"),
    click.option("--threads", type=COUNT, metavar="N", help="For each request."),
    click.option(
        "--workers", type=COUNT, metavar="N", help="Requests in flight; 1 gives true latency."
    ),
    click.option("--batch", type=COUNT, metavar="N"),
    click.option("--size", metavar="WxH", help="For a model whose input size is free."),
    click.option("--spec", type=PATH, help="Settings from a .toml spec or an MNN .json config."),
    click.option("--no-saved-spec", is_flag=True, help="Ignore the spec saved beside the model."),
    click.option(
        "--set", "assignments", multiple=True, metavar="NAME=VALUE", help="State one setting."
    ),
    labels,
    click.option("--decoder", metavar="NAME|FILE.py", help="A family, or your own decoder to run."),
    click.option("--allow-code", is_flag=True, help="Run the decoder script that a spec names."),
    click.option("--diagnose/--no-diagnose", default=True, help="Try other set-ups first."),
)


def dataset_request(path: Path, given: Options) -> "DatasetRequest":
    from edgeviewer.core.dataset import DatasetRequest

    return DatasetRequest(
        path, *(given[name] for name in ("split", "limit", "images", "exif", "box_layout"))
    )


def model_request(path: Path, given: Options) -> "ModelRequest":
    from edgeviewer.core.backend import Backend
    from edgeviewer.jobs.prepare import ModelRequest
    from edgeviewer.models.labels import read_labels
    from edgeviewer.models.settings import parse_setting, parse_size, read_settings

    settings = read_settings(given["spec"]) if given["spec"] else {}
    for assignment in given["assignments"]:
        name, equals, value = assignment.partition("=")
        if not equals:
            raise EdgeviewerError(assignment, "has no value", "Write it like --set channels=bgr.")
        settings |= parse_setting(name, value)
    if given["size"]:
        settings |= parse_size(given["size"])
    if given["labels"]:
        settings["labels"] = read_labels(given["labels"])
    decoder = given["decoder"] or ""
    names_a_script = decoder.lower().endswith(".py")
    if names_a_script:
        settings |= {"decoder": "script", "script": str(Path(decoder).absolute())}
    elif decoder:
        settings["decoder"] = decoder
    return ModelRequest(
        path,
        Backend.parse(given["backend"], given["precision"], given["threads"] or 0),
        settings,
        use_saved_spec=not (given["spec"] or given["no_saved_spec"]),
        allow_code=given["allow_code"] or names_a_script,
        diagnose=given["diagnose"],
        workers=given["workers"] or 0,
        batch=given["batch"] or 0,
    )
