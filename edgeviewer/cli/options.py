"""Options that several subcommands take, and the requests made from them."""

import math
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from edgeviewer.core.errors import EdgeviewerError

if TYPE_CHECKING:
    from edgeviewer.core.backend import Backend
    from edgeviewer.core.dataset import Dataset, DatasetRequest
    from edgeviewer.jobs.request import ModelRequest

PATH = click.Path(path_type=Path, readable=False)
COUNT = click.IntRange(min=1)

F = TypeVar("F", bound=Callable[..., Any])
Options = dict[str, Any]


def choice(*names: str) -> click.Choice[str]:
    return click.Choice(names, case_sensitive=False)


class Number(click.FloatRange):
    """A range that NaN and infinity do not slip through."""

    def convert(
        self, value: Any, param: click.Parameter | None, ctx: click.Context | None
    ) -> float:
        number: float = super().convert(value, param, ctx)
        if not math.isfinite(number):
            self.fail(f"{value} is not a finite number.", param, ctx)
        return number


def is_stated(name: str) -> bool:
    source = click.get_current_context().get_parameter_source(name)
    return source not in (None, click.core.ParameterSource.DEFAULT)


def refuse(names: Iterable[str], where: str) -> None:
    """Stop if the user has given one of these options, which would have no effect."""
    flags = {param.name: param.opts[-1] for param in click.get_current_context().command.params}
    for name in names:
        if is_stated(name):
            raise EdgeviewerError(flags[name], f"has no effect {where}", "Leave it out.")


def _group(*options: Callable[[Any], Any]) -> Callable[[F], F]:
    def decorate(function: F) -> F:
        for option in reversed(options):
            function = option(function)
        return function

    return decorate


overwrite = click.option("--overwrite", is_flag=True, help="Replace existing output.")
images = click.option("--images", type=PATH, help="The images' folder, if it is elsewhere.")
threshold = click.option(
    "--threshold", type=Number(0, 1), default=0.25, help="The lowest score that counts."
)
allow_outside = click.option(
    "--allow-outside",
    is_flag=True,
    help="Follow paths in a spec or label file that leave its own folder.",
)
labels = click.option("--labels", type=PATH, help="Class names, one a line.")
scoring = _group(
    click.option(
        "--protocol", type=choice("coco", "voc07", "voc12"), help="Default: the dataset's own."
    ),
    click.option("--iou", type=Number(0, 1, min_open=True), help="Score at this one IoU."),
    click.option(
        "--max-detections",
        type=click.IntRange(1, 100_000),
        metavar="N",
        help="Score so many for each image and class. Default for COCO: 100, or more in crowds.",
    ),
)
SCORING = ("protocol", "iou", "max_detections")
DATASET = ("split", "limit", "images", "exif", "box_layout", "pixel_range")
dataset = _group(
    click.option("--split", help="Default: val, else test, else any."),
    click.option("--limit", type=COUNT, metavar="N", help="Take the first N images."),
    images,
    click.option(
        "--exif", type=choice("auto", "apply", "ignore"), default="auto", help="EXIF rotation."
    ),
    click.option(
        "--box-layout",
        type=choice("xywh", "xyxy", "cxcywh"),
        help="Of text labels and predictions.",
    ),
    click.option(
        "--pixel-range",
        type=float,
        nargs=2,
        metavar="LOW HIGH",
        help="Black and white in images deeper than eight bits. Default: found from the images.",
    ),
    allow_outside,
)
BACKEND = "RUNTIME[:DEVICE,...]"
model_without_backend = _group(
    click.option("--precision", type=choice("f32", "f16", "bf16"), help="Default: f32."),
    click.option("--python", metavar="PATH", help="Another Python, in which the runtime lives."),
    click.option(
        "--library",
        "libraries",
        multiple=True,
        metavar="PATH",
        help="Load custom operators, an extension or a delegate.",
    ),
    click.option(
        "--compile-cache", is_flag=True, help="Keep the compiled model for the next load."
    ),
    click.option("--threads", type=COUNT, metavar="N", help="For each request."),
    click.option(
        "--workers", type=COUNT, metavar="N", help="Requests in flight; 1 gives true latency."
    ),
    click.option("--batch", type=COUNT, metavar="N"),
    click.option("--size", metavar="WxH", help="Reshape the input; `native` is each image's own."),
    click.option("--spec", type=PATH, help="Settings from a .toml spec or an MNN .json config."),
    click.option("--no-saved-spec", is_flag=True, help="Ignore the spec saved beside the model."),
    click.option(
        "--set", "assignments", multiple=True, metavar="NAME=VALUE", help="State one setting."
    ),
    labels,
    click.option("--decoder", metavar="NAME|FILE.py", help="A family, or your own decoder to run."),
    click.option(
        "--allow-code", is_flag=True, help="Run a PyTorch file, or code that a spec names."
    ),
    click.option("--diagnose/--no-diagnose", default=True, help="Try other set-ups first."),
)


target = _group(
    click.option("--target", metavar="ssh://HOST|adb://SERIAL", help="Run it on this device."),
    click.option("--runner", type=PATH, help="The .toml file that describes a native runner."),
)
model = _group(
    click.option("--backend", metavar=BACKEND, help="Or `fastest`. See `edgeviewer backends`."),
    target,
    model_without_backend,
)


def backend(text: str, given: Options) -> "Backend":
    from edgeviewer.core.backend import Backend

    libraries = tuple(str(Path(one).absolute()) for one in given["libraries"])
    shared = {name: given[name] for name in ("precision", "compile_cache")}
    if Backend.parse(text).precision not in (None, given["precision"]):
        refuse(["precision"], f"beside the precision in {text}")
    return Backend.parse(
        text,
        threads=given["threads"] or 0,
        python=given["python"] or "",
        libraries=libraries,
        target=(given.get("target") or "").strip(),
        runner=str(given["runner"].absolute()) if given.get("runner") else "",
        **shared,
    )


def named_code(given: Options) -> tuple[str, ...]:
    """Typing a file's name here is consent to run it."""
    files = [
        *given["libraries"],
        *filter(None, [given.get("runner")]),
        *[one for one in [given["decoder"]] if one and one.lower().endswith(".py")],
    ]
    return (
        *(str(Path(one).absolute()) for one in files),
        *filter(None, [given["python"], given.get("target")]),
    )


def dataset_request(path: Path, given: Options) -> "DatasetRequest":
    from edgeviewer.core.dataset import DatasetRequest

    return DatasetRequest(
        path,
        split=given["split"],
        limit=given["limit"],
        images=given["images"],
        exif=given["exif"],
        box_layout=given["box_layout"],
        pixel_range=given["pixel_range"],
        allow_outside=given["allow_outside"],
    )


def optional_dataset(path: Path | None, given: Options) -> "Dataset | None":
    from edgeviewer.datasets import open_dataset

    if path is None:
        refuse(DATASET, "without a dataset")
        return None
    return open_dataset(dataset_request(path, given))


def model_request(path: Path, given: Options) -> "ModelRequest":
    from edgeviewer.jobs.request import ModelRequest
    from edgeviewer.models.labels import read_labels
    from edgeviewer.models.settings import parse_setting, parse_size
    from edgeviewer.models.spec_file import read_spec

    settings: dict[str, Any] = {}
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
    if decoder.lower().endswith(".py"):
        settings |= {"decoder": "script", "script": str(Path(decoder).absolute())}
    elif decoder:
        settings["decoder"] = decoder
    request = ModelRequest(
        path,
        backend(given.get("backend") or "", given),
        settings,
        use_saved_spec=not (given["spec"] or given["no_saved_spec"]),
        allow_code=given["allow_code"],
        trusted=named_code(given),
        diagnose=given["diagnose"],
        workers=given["workers"] or 0,
        batch=given["batch"] or 0,
        sources=(given["labels"].absolute(),) if given["labels"] else (),
        allow_outside=given["allow_outside"],
        max_detections=given.get("max_detections"),
    )
    if given["spec"]:
        return request.over(read_spec(given["spec"], given["allow_outside"]))
    return request
