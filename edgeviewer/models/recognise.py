"""Work out a model's spec from its tensors, its metadata, and its answers to a few images."""

from collections.abc import Sequence
from contextlib import suppress

import msgspec
import numpy as np

from edgeviewer.core.errors import EdgeviewerError, UnknownFamilyError
from edgeviewer.core.objects import Array
from edgeviewer.models import labels
from edgeviewer.models.decoders import FAMILIES, family_of
from edgeviewer.models.decoders.family import Family, Findings, Probe, Usual, slice_batch
from edgeviewer.models.inputs import Feeder, ImageInput, find_image_input
from edgeviewer.models.metadata import Metadata, label_files, read_metadata
from edgeviewer.models.preprocess import fit
from edgeviewer.models.spec import ModelSpec, Settings, Setup, Source, value_range
from edgeviewer.runtimes.session import Session, TensorInfo

_SIDES_TO_TRY = (640, 224, 416, 384, 300, 512)
_ALWAYS_SHOWN = ("width", "height", "resize", "sampling", "channels", "mean", "scale")
_BY_RESIZE = {
    "letterbox": ("pad",),
    "letterbox-top-left": ("pad",),
    "crop": ("crop_fraction",),
    "native": ("pad", "size_multiple"),
}
_YOURS = "your setting"


def recognise(
    session: Session,
    stated: Settings,
    images: list[Array],
    dataset_classes: Sequence[str] = (),
    allow_code: bool = False,
) -> Setup:
    """`stated` settings win over everything found."""
    if stated.get("script"):
        stated = {"decoder": "script"} | stated
    image_input = find_image_input(session.model, session.inputs)
    metadata = read_metadata(session.model, session.metadata)
    if metadata.get("task") in ("obb", "semantic"):
        cause = f"is made for the task {metadata['task']}, which gives no upright boxes"
        raise EdgeviewerError(session.model, cause, "Open a detector or a classifier.")
    from_input = _from_input(image_input, metadata)
    blank = Setup(ModelSpec(), {}, session.inputs, session.outputs)
    provisional = _with(blank, from_input, "file").spec.updated(stated)
    size_is_free = "width" not in from_input and "width" not in stated
    sides = _SIDES_TO_TRY if size_is_free else ()
    probe = _probe(session, provisional, sides, images, metadata, len(dataset_classes))
    family, from_outputs = _identify(session, probe, provisional, allow_code)

    setup = blank.with_settings(
        _defaults(family, probe, image_input, sides), "assumed", _usual(family)
    )
    for findings in (from_outputs, from_input, _from_exporter(metadata, from_outputs)):
        setup = _with(setup, findings, "file")
    setup = _follow_channels(setup.with_settings(stated, "user", _YOURS))
    setup = _name_classes(setup, session, family, metadata, dataset_classes)
    shown = (*_ALWAYS_SHOWN, *_BY_RESIZE.get(setup.spec.resize, ()), "max_detections")
    if setup.spec.task == "detect":
        shown += ("box_layout", "box_units", "min_score", "nms_iou")
    rest = {name: getattr(setup.spec, name) for name in shown if name not in setup.evidence}
    return setup.with_settings(rest, "assumed", _usual(family))


def _usual(family: Family) -> str:
    return f"usual for {family.title}"


def _with(setup: Setup, findings: Findings, source: Source) -> Setup:
    for name, finding in findings.items():
        (value, reason), kind = finding, "assumed" if isinstance(finding, Usual) else source
        with suppress(msgspec.ValidationError):  # metadata is whatever an exporter wrote
            setup = setup.with_settings({name: value}, kind, reason)
    return setup


def _from_input(image_input: ImageInput, metadata: Metadata) -> Findings:
    tensor = image_input.tensor
    reason = f"input {tensor}"
    found: Findings = {"layout": (image_input.layout, reason)}
    match metadata.get("imgsz"):
        case [height, width]:
            found |= {"width": (width, "metadata"), "height": (height, "metadata")}
    for name, side in (("width", image_input.width), ("height", image_input.height)):
        if side:
            found[name] = (side, reason)
    if image_input.channels in (1, 4):
        found["channels"] = ("gray" if image_input.channels == 1 else "rgba", reason)
    if np.issubdtype(tensor.dtype, np.integer):
        found |= {name: (value, reason) for name, value in _integer_values(tensor).items()}
    elif "mean" in metadata and "std" in metadata:
        with suppress(TypeError, ZeroDivisionError):
            found["scale"] = ([1 / spread for spread in metadata["std"]], "metadata")
            found["mean"] = (metadata["mean"], "metadata")
    return found


def _integer_values(tensor: TensorInfo) -> Settings:
    """A quantised input was calibrated on real inputs, so its range gives theirs away."""
    limits = np.iinfo(tensor.dtype)
    if not tensor.scale:
        return {"mean": (128.0 if tensor.dtype == "int8" else 0.0,), "scale": (1.0,)}
    low, high = ((end - tensor.zero_point) * tensor.scale for end in (limits.min, limits.max))
    if -3 < low < -1.6 and 2 < high < 3:
        return value_range("ImageNet")
    if limits.bits > 8:
        return {}
    return {"mean": (float(tensor.zero_point - limits.min),), "scale": (tensor.scale,)}


def _probe(
    session: Session,
    spec: ModelSpec,
    sides: Sequence[int],
    images: list[Array],
    metadata: Metadata,
    dataset_class_count: int,
) -> Probe:
    """Run the model. Where its size is free, `sides` are tried until one works."""
    if sides:
        spec = spec.updated({"width": sides[0], "height": sides[0]})
    spec = spec.updated({"resize": "stretch"})
    feeder = Feeder(session.model, session.inputs, spec)
    try:
        outputs = [session.real(session.infer(feeder([fit(one, spec)[0]]))) for one in images]
    except EdgeviewerError:
        if len(sides) > 1:
            with suppress(EdgeviewerError):
                return _probe(session, spec, sides[1:], images, metadata, dataset_class_count)
        raise
    frames = [slice_batch(one, 0, feeder.image.batch or 1) for one in outputs]
    size = (spec.width, spec.height)
    return Probe(frames, size, spec.layout, session.inputs, metadata, dataset_class_count)


def _identify(
    session: Session, probe: Probe, stated: ModelSpec, allow_code: bool
) -> tuple[Family, Findings]:
    with np.errstate(all="ignore"):
        if stated.decoder:
            family = family_of(stated, allow_code)
            return family, family.recognise(probe._replace(family_is_stated=True)) or {}
        for name, family in FAMILIES.items():
            if findings := family.recognise(probe):
                return family, findings | {"decoder": (name, findings["decoder"][1])}
    shapes = "; ".join(f"{name} {list(one.shape)}" for name, one in probe.frames[0].items())
    fix = "Choose a decoder (--set decoder=NAME) or write one (--decoder FILE.py): docs/models.md."
    raise UnknownFamilyError(session.model, f"has outputs of no known family ({shapes})", fix)


def _defaults(
    family: Family, probe: Probe, image_input: ImageInput, sides: Sequence[int]
) -> Settings:
    defaults = {"width": probe.size[0], "height": probe.size[1]} | family.defaults
    if image_input.layout == "nhwc":
        defaults |= family.nhwc_defaults
    if sides and probe.size[0] == sides[0]:
        defaults |= family.free_size_defaults
    return defaults


def _from_exporter(metadata: Metadata, from_outputs: Findings) -> Findings:
    if isinstance(stated := metadata.get("preprocessing"), dict):  # written by our own exports
        return {
            name: (stated[name], "metadata")
            for name in ("resize", "sampling", "crop_fraction")
            if name in stated
        }
    if "ultralytics" not in str(metadata.get("author", "")).lower():
        return {}
    settings: Settings = {"resize": "letterbox"}
    if metadata.get("task") == "classify":
        settings = {"resize": "crop", "crop_fraction": 1.0, **value_range("0..1")}
    elif "resize" in from_outputs or "rtdetr" in str(metadata.get("head", "")).lower():
        settings = {"resize": "stretch"}
    return {name: (value, "exported by Ultralytics") for name, value in settings.items()}


def _follow_channels(setup: Setup) -> Setup:
    """Keep an assumed ImageNet mean and scale in step with a channel order from elsewhere."""
    if setup.source_of("mean") != "assumed" or len(setup.spec.mean) != 3:
        return setup
    values = value_range("ImageNet", setup.spec.channels)
    assumed = {name: one for name, one in values.items() if setup.source_of(name) == "assumed"}
    return setup.with_settings(assumed, "assumed", setup.evidence["mean"].reason)


def _name_classes(
    setup: Setup,
    session: Session,
    family: Family,
    metadata: Metadata,
    dataset_classes: Sequence[str],
) -> Setup:
    count = setup.spec.class_count
    numbering = "ids" if setup.spec.background == "first" else family.numbering
    lists = [("metadata", metadata.get("names", []))]
    if not setup.spec.labels:
        beside = label_files(session.model)
        lists += [
            (name, names) for name, names in beside if not count or abs(len(names) - count) < 2
        ]
        lists = [
            (reason, names)
            for reason, names in lists
            if names and not labels.says_nothing(names, dataset_classes)
        ]
        if lists:
            setup = setup.with_settings({"labels": lists[0][1]}, "file", lists[0][0])
    if setup.spec.labels:
        offset = labels.offset_for(setup.spec.labels, count, numbering)
        reason = f"{count or 'an unstated number of'} classes for {len(setup.spec.labels)} names"
    else:
        names, offset, reason = labels.guess_naming(
            count, numbering, dataset_classes, setup.spec.task
        )
        setup = setup.with_settings({"labels": names}, "assumed", reason)
    if setup.source_of("class_offset") == "user":
        return setup
    return setup.with_settings({"class_offset": offset}, "assumed", reason)
