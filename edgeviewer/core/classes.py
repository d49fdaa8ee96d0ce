"""Class names: the standard tables, and matching one list of names to another."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

from edgeviewer.core.files import read_lines
from edgeviewer.core.places import RESOURCES

MAX_CLASSES = 100_000

# Indexed by COCO category id; the ids that COCO never used are blank.
COCO_BY_ID = tuple(
    ",person,bicycle,car,motorcycle,airplane,bus,train,truck,boat,traffic light,fire hydrant,,"  # noqa: SIM905
    "stop sign,parking meter,bench,bird,cat,dog,horse,sheep,cow,elephant,bear,zebra,giraffe,,"
    "backpack,umbrella,,,handbag,tie,suitcase,frisbee,skis,snowboard,sports ball,kite,"
    "baseball bat,baseball glove,skateboard,surfboard,tennis racket,bottle,,wine glass,cup,fork,"
    "knife,spoon,bowl,banana,apple,sandwich,orange,broccoli,carrot,hot dog,pizza,donut,cake,chair,"
    "couch,potted plant,bed,,dining table,,,toilet,,tv,laptop,mouse,remote,keyboard,cell phone,"
    "microwave,oven,toaster,sink,refrigerator,,book,clock,vase,scissors,teddy bear,hair drier,"
    "toothbrush".split(",")
)
COCO = tuple(filter(None, COCO_BY_ID))
VOC = tuple(
    "aeroplane bicycle bird boat bottle bus car cat chair cow diningtable dog horse motorbike "  # noqa: SIM905
    "person pottedplant sheep sofa train tvmonitor".split()
)

_SYNONYMS = {
    "aeroplane": "airplane",
    "motorbike": "motorcycle",
    "sofa": "couch",
    "tvmonitor": "tv",
    "television": "tv",
    "doughnut": "donut",
    "hairdryer": "hairdrier",
    "mobilephone": "cellphone",
    "fridge": "refrigerator",
    "remotecontrol": "remote",
    "people": "person",
    "pedestrian": "person",
}
_PLACEHOLDERS = frozenset({"", "???", "n/a", "background", "__background__", "_background_"})
_NUMBERED = re.compile(r"(?:class|label)?[ _]?([0-9]{1,9})", re.IGNORECASE)
_SYNSET_PREFIX = re.compile(r"^n\d{8}[\s_]+")


@cache
def imagenet() -> dict[str, str]:
    """The 1,000 ImageNet classes in model order: WordNet id to name."""
    rows = (line.split("\t") for line in read_lines(RESOURCES / "imagenet1k.tsv"))
    return dict(rows)


def is_placeholder(name: str) -> bool:
    """A slot in a label list that stands for no object."""
    return name.strip().casefold() in _PLACEHOLDERS


def parse_names(text: str) -> list[str]:
    """One name a line, or `index name` on every line."""
    lines = [line.strip() for line in text.splitlines() if line.strip()]
    indexed = [re.fullmatch(r"(\d{1,6})[\s:]+(.+)", line) for line in lines]
    by_index = {int(row[1]): row[2] for row in indexed if row}
    if lines and len(by_index) == len(lines) and min(by_index) <= 1:
        return names_by_index(by_index)
    return [_SYNSET_PREFIX.sub("", line) for line in lines]


def names_by_index(names: Mapping[Any, Any] | Sequence[Any]) -> list[str]:
    """From a list, or from a map of index to name whose gaps become blanks."""
    if isinstance(names, str):
        raise ValueError("a list of names was expected")
    if not isinstance(names, Mapping):
        return [str(name) for name in names]
    by_index = {int(index): str(name) for index, name in names.items()}
    if max(by_index, default=0) > MAX_CLASSES:
        raise ValueError(f"class numbers go above the limit of {MAX_CLASSES}")
    return [by_index.get(index, "") for index in range(max(by_index, default=-1) + 1)]


def numbered(index: int | str) -> str:
    """The name of a class that is known only by its number."""
    return f"class {index}"


def are_numbered(names: Sequence[str]) -> bool:
    return bool(names) and all(_NUMBERED.fullmatch(name) for name in names)


def number_in(numbered_name: str) -> int:
    return int(_NUMBERED.sub(r"\1", numbered_name))


def _plain(name: str) -> str:
    text = unicodedata.normalize("NFKC", _SYNSET_PREFIX.sub("", name)).casefold()
    return re.sub(r"[\s_\-']+", "", text)


def _usual(name: str) -> str:
    first = _plain(name).split(",")[0]
    return _SYNONYMS.get(first, first)


def match_names(names: Sequence[str], targets: Sequence[str]) -> list[int | None]:
    """For each name, the index of the target that means the same, if any."""
    found: list[int | None] = [None] * len(names)
    for key in (str, _plain, _usual):
        free = defaultdict(list)
        taken = set(found)
        for index, target in enumerate(targets):
            if index not in taken:
                free[key(target)].append(index)
        # Equal names pair off in order: ImageNet has two different classes called "crane".
        for index, name in enumerate(names):
            if found[index] is None and free[key(name)]:
                found[index] = free[key(name)].pop(0)
    # Two spellings of one long table, such as ImageNet's, differ in a few entries.
    in_place = sum(index == position for position, index in enumerate(found))
    if len(names) == len(targets) >= 20 and in_place >= 0.9 * len(names):
        taken = set(found)
        found = [i if index is None and i not in taken else index for i, index in enumerate(found)]
    shared = {_usual(target): index for index, target in enumerate(targets)}
    return [
        shared.get(_usual(name)) if index is None else index
        for name, index in zip(names, found, strict=True)
    ]


def share_known(names: Sequence[str], table: Sequence[str]) -> float:
    """The share of `names` that `table` also has."""
    return sum(index is not None for index in match_names(names, table)) / max(len(names), 1)


def usual_ids(names: Sequence[str]) -> list[int]:
    """Category ids for classes that have none: COCO's for COCO's list, else their positions."""
    if match_names(names, COCO) == list(range(len(COCO))):
        return [number for number, name in enumerate(COCO_BY_ID) if name]
    return list(range(len(names)))
