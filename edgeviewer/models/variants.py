"""The plausible alternatives to a spec, one factor at a time."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, get_args

from edgeviewer.core.boxes import BoxLayout
from edgeviewer.models import class_numbers, labels
from edgeviewer.models.decoders.family import Family
from edgeviewer.models.diagnosis import CHANNEL_ORDER, CLASS_NUMBERING
from edgeviewer.models.settings import format_setting
from edgeviewer.models.spec import (
    VALUE_RANGES,
    ModelSpec,
    Settings,
    Setup,
    value_range,
    value_range_name,
)


class Factor(NamedTuple):
    """`options` maps a title to the settings that would change."""

    name: str
    current: str
    options: dict[str, Settings]


def _factor(
    name: str, spec: ModelSpec, describe: Callable[[ModelSpec], str], options: list[Settings]
) -> Factor:
    titled = {describe(spec.updated(option)): _changes(spec, option) for option in options}
    titled.pop(describe(spec), None)
    return Factor(name, describe(spec), titled)


def _changes(spec: ModelSpec, settings: Settings) -> Settings:
    return {name: value for name, value in settings.items() if getattr(spec, name) != value}


def describe_values(spec: ModelSpec) -> str:
    spelled = (format_setting(name, getattr(spec, name)) for name in ("mean", "scale"))
    return value_range_name(spec) or "mean {} scale {}".format(*spelled)


def values(setup: Setup) -> Factor:
    spec = setup.spec
    takes_bytes = any(
        len(one.shape) >= 3 and "int8" in one.dtype and not one.scale for one in setup.inputs
    )
    options = [] if takes_bytes else [value_range(name, spec.channels) for name in VALUE_RANGES]
    return _factor("Value range", spec, describe_values, options)


def channels(setup: Setup) -> Factor:
    spec = setup.spec
    swapped = {"rgb": "bgr", "bgr": "rgb", "rgba": "bgra", "bgra": "rgba"}.get(spec.channels)
    option: Settings = {"channels": swapped}
    for name in ("mean", "scale"):
        if len(per_channel := getattr(spec, name)) >= 3 and setup.source_of(name) != "user":
            option[name] = (*per_channel[2::-1], *per_channel[3:])
    return _factor(
        CHANNEL_ORDER, spec, lambda one: one.channels.upper(), [option] if swapped else []
    )


def geometry(setup: Setup) -> Factor:
    spec = setup.spec
    modes = (
        ["stretch", "letterbox", "letterbox-top-left"]
        if spec.task == "detect"
        else ["crop", "stretch"]
    )
    if spec.resize in ("native", "short-side") or setup.source_of("resize") == "file":
        modes = []
    return _factor("Resizing", spec, lambda one: one.resize, [{"resize": mode} for mode in modes])


def boxes(setup: Setup, family: Family, labelled: bool) -> Factor:
    spec = setup.spec
    units = ("pixels", "fractions") if labelled and spec.box_units != "auto" else (spec.box_units,)
    options = [
        {"box_layout": layout, "box_units": unit}
        for layout in get_args(BoxLayout)
        for unit in units
    ]
    if family.boxes_are_computed and "user" not in (
        setup.source_of("box_layout"),
        setup.source_of("box_units"),
    ):
        options = []
    return _factor(
        "Box layout",
        spec,
        lambda one: f"{one.box_layout} in {one.box_units}".removesuffix(" in auto"),
        options,
    )


def decoding(setup: Setup, family: Family) -> Factor:
    options = {title: _changes(setup.spec, option) for title, option in family.look_alikes.items()}
    return Factor(
        "Decoder", setup.spec.decoder, {title: one for title, one in options.items() if one}
    )


def numbering(setup: Setup, family: Family, dataset_classes: Sequence[str]) -> Factor:
    spec = setup.spec
    options = class_numbers.other_readings(dataset_classes, spec)
    for offset in dict.fromkeys((0, spec.class_offset - 1, spec.class_offset + 1, -1, 1)):
        options[f"class offset {offset:+d}"] = {"class_offset": offset}
    if setup.source_of("labels") in ("assumed", "measured"):
        namings = labels.standard_namings(spec.class_count, family.numbering)
        own = labels.dataset_naming(spec.class_count, family.numbering, dataset_classes)
        if own:
            namings.append(own)
        for naming in labels.sorted_namings(spec.class_count, family.numbering, dataset_classes):
            if own is None or naming.labels != own.labels:
                namings.append(naming)
        for naming in namings:
            options[naming.reason] = {"labels": naming.labels, "class_offset": naming.offset}
    changes = {title: _changes(spec, option) for title, option in options.items()}
    return Factor(
        CLASS_NUMBERING,
        f"class offset {spec.class_offset:+d}",
        {t: c for t, c in changes.items() if c},
    )
