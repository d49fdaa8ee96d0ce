"""Options that several subcommands take, and the requests made from them."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from edgeviewer.core.errors import EdgeviewerError

if TYPE_CHECKING:
    from edgeviewer.core.backend import Backend
    from edgeviewer.core.dataset import DatasetRequest
    from edgeviewer.jobs.request import ModelRequest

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
threshold = click.option(
    "--threshold", type=click.FloatRange(0, 1), default=0.25, help="The lowest score that counts."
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


def model_request(path: Path, given: Options) -> "ModelRequest":
    from edgeviewer.jobs.request import ModelRequest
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
    if decoder.lower().endswith(".py"):
        settings |= {"decoder": "script", "script": str(Path(decoder).absolute())}
    elif decoder:
        settings["decoder"] = decoder
    return ModelRequest(
        path,
        backend(given.get("backend") or "", given),
        settings,
        use_saved_spec=not (given["spec"] or given["no_saved_spec"]),
        allow_code=given["allow_code"],
        trusted=named_code(given),
        diagnose=given["diagnose"],
        workers=given["workers"] or 0,
        batch=given["batch"] or 0,
    )
