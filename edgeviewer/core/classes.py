"""Class names: the standard tables, and matching one list of names to another."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import cache, lru_cache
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
VISDRONE = (
    "pedestrian",
    "people",
    "bicycle",
    "car",
    "van",
    "truck",
    "tricycle",
    "awning-tricycle",
    "bus",
    "motor",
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
_MARKERS = frozenset({"", "???", "__background__", "_background_"})
_PLACEHOLDER_WORDS = frozenset({"n/a", "background"})
_NUMBERED = re.compile(r"(?:class|label)?[ _]?([0-9]{1,9})", re.IGNORECASE)
_SYNSET_PREFIX = re.compile(r"^n\d{8}[\s_]+")
_INDEXED_LINE = re.compile(r"([0-9]{1,6})(\s*:\s*|\s+)(.+)")
_COMMA = re.compile(r"(?<![0-9]),|,(?![0-9])")  # that of 1,5 is part of a number
_SEPARATORS = re.compile(r"(?<=[^\W_])[\s_\-']+(?=[^\W_])")


@cache
def imagenet() -> dict[str, str]:
    """Return the 1,000 ImageNet classes in model order, as WordNet id to name."""
    rows = (line.split("\t") for line in read_lines(RESOURCES / "imagenet1k.tsv"))
    return dict(rows)


def is_marker(name: str) -> bool:
    """Tell whether this is what label lists write in a slot that stands for no object."""
    return name.strip().casefold() in _MARKERS


def is_placeholder(name: str) -> bool:
    """Tell whether this may stand for no object. `background` may also be a real class."""
    return is_marker(name) or name.strip().casefold() in _PLACEHOLDER_WORDS


def parse_names(text: str) -> list[str]:
    """Read one name from each line, or `index name` from each line."""
    lines = [line.strip() for line in text.splitlines() if line.strip()]
    rows = [row for line in lines if (row := _INDEXED_LINE.fullmatch(line))]
    if rows and len(rows) == len(lines) and _are_indexes(rows):
        return names_by_index({row[1]: row[3] for row in rows})
    return [_SYNSET_PREFIX.sub("", line) for line in lines]


def _are_indexes(rows: list[re.Match[str]]) -> bool:
    """Tell `0 cat`, `1 dog` from `1 euro`, `2 euro`, whose numbers are part of their names."""
    numbers = {int(row[1]) for row in rows}
    if len(numbers) < len(rows) or min(numbers) > 1:
        return False
    units = [row[3].removesuffix("s") for row in rows if not is_placeholder(row[3])]
    # A long table may repeat a name or two, as ImageNet does.
    if len(set(units)) < 0.95 * len(units):
        return False
    is_dense = len(numbers) >= 0.8 * max(numbers)  # COCO's ids leave a few gaps
    is_table = all(row[2] != " " for row in rows)
    return is_dense or is_table or 0 in numbers


def names_by_index(names: Mapping[Any, Any] | Sequence[Any]) -> list[str]:
    """Return the names in a list, or in a map of index to name whose gaps become blanks."""
    if isinstance(names, str):
        raise ValueError("a list of names was expected")
    if not isinstance(names, Mapping):
        return [str(name) for name in names]
    by_index = {int(index): str(name) for index, name in names.items()}
    if max(by_index, default=0) > MAX_CLASSES:
        raise ValueError(f"class numbers go above the limit of {MAX_CLASSES}")
    return [by_index.get(index, "") for index in range(max(by_index, default=-1) + 1)]


def numbered(index: int | str) -> str:
    """Return the name of a class that is known only by its number."""
    return f"class {index}"


def are_numbered(names: Sequence[str]) -> bool:
    """Tell whether every name is a number, as `3` or `class 3`. They may still be real names."""
    return bool(names) and all(_NUMBERED.fullmatch(name) for name in names)


def number_in(numbered_name: str) -> int:
    return int(_NUMBERED.sub(r"\1", numbered_name))


@lru_cache(maxsize=1 << 16)
def _parts(name: str) -> tuple[str, ...]:
    """Return the texts between a name's commas, without what only separates their words."""

    def without(separator: re.Match[str]) -> str:
        before = separator.string[separator.start() - 1]
        after = separator.string[separator.end()]
        return " " if before.isdigit() and after.isdigit() else ""  # 1-2 is not 12

    text = unicodedata.normalize("NFKC", _SYNSET_PREFIX.sub("", name))
    return tuple(_SEPARATORS.sub(without, part.strip()) for part in _COMMA.split(text))


def _plain_parts(name: str) -> tuple[str, ...]:
    return tuple(part.casefold() for part in _parts(name))


def _unpunctuated(name: str) -> str:
    text = ",".join(_plain_parts(name))
    return _COMMA.sub("", text)


def _first_part(name: str) -> str:
    return _parts(name)[0]


def _usual_word(name: str) -> str:
    first = _first_part(name).casefold()
    return _SYNONYMS.get(first, first)


# From the strictest reading of a name to the loosest.
_READINGS: tuple[Callable[[str], object], ...] = (_parts, _unpunctuated, _first_part, _usual_word)


def match_names(names: Sequence[str], targets: Sequence[str]) -> list[int | None]:
    """Return, for each name, the index of the target that is the same class, or None.

    Equal names always match. A looser reading counts only where it fits exactly one name and
    exactly one target, so two different names never share a target.
    """
    found = _match_equal_names(names, targets)
    for reading in _READINGS:
        if None in found:
            _match_loosely(names, targets, reading, found)
    if None in found and len(names) == len(targets) == len(imagenet()):
        _match_imagenet_spellings(names, targets, found)
    # Where only the names repeat one, each of its outputs is still that class.
    index_of = {target: index for index, target in enumerate(targets)}
    return [
        index_of.get(name) if index is None else index
        for name, index in zip(names, found, strict=True)
    ]


def _grouped(names: Sequence[str], reading: Callable[[str], object]) -> dict[object, list[int]]:
    groups = defaultdict(list)
    for index, name in enumerate(names):
        groups[reading(name)].append(index)
    return groups


def _match_equal_names(names: Sequence[str], targets: Sequence[str]) -> list[int | None]:
    """Pair repeated names in order, else by place: ImageNet has two classes called "crane"."""
    found: list[int | None] = [None] * len(names)
    targets_called = _grouped(targets, str)
    for name, indexes in _grouped(names, str).items():
        candidates = targets_called.get(name, [])
        is_uneven = len(indexes) != len(candidates)
        in_place = set(indexes) & set(candidates) if is_uneven else set()
        others = (index for index in candidates if index not in in_place)
        for index in indexes:
            found[index] = index if index in in_place else next(others, None)
    return found


def _match_loosely(
    names: Sequence[str],
    targets: Sequence[str],
    reading: Callable[[str], object],
    found: list[int | None],
) -> None:
    """Fill the gaps in `found` that this reading settles without doubt."""
    taken = set(found)
    targets_read_as = _grouped(targets, reading)
    letter_case_counts = _has_letter_in_both_cases(names) or _has_letter_in_both_cases(targets)
    for key, indexes in _grouped(names, reading).items():
        candidates = targets_read_as.get(key, [])
        if len(indexes) != 1 or len(candidates) != 1:
            continue
        name = names[indexes[0]]
        target = targets[candidates[0]]
        is_free = found[indexes[0]] is None and candidates[0] not in taken
        is_other_letter = letter_case_counts and len(name) == 1 and name == target.swapcase()
        if is_free and not is_other_letter and not _contradict(name, target):
            found[indexes[0]] = candidates[0]


def _has_letter_in_both_cases(names: Sequence[str]) -> bool:
    letters = {name for name in names if len(name) == 1}
    return len({letter.casefold() for letter in letters}) < len(letters)


def _contradict(name: str, other: str) -> bool:
    """Tell whether each says something after a comma that the other does not, as two sizes do."""
    details = set(_plain_parts(name)[1:])
    other_details = set(_plain_parts(other)[1:])
    return not (details <= other_details or other_details <= details)


def _match_imagenet_spellings(
    names: Sequence[str], targets: Sequence[str], found: list[int | None]
) -> None:
    """Fill the gaps where both lists hold some wording of ImageNet's class for that place."""

    def words(name: str) -> set[str]:
        return set(re.findall(r"[a-z]{3,}", name.casefold()))

    in_place = sum(index == place for place, index in enumerate(found))
    if in_place < 0.9 * len(names):
        return
    taken = set(found)
    for place, standard in enumerate(imagenet().values()):
        if found[place] is None and place not in taken:
            usual = words(standard)
            if usual & words(names[place]) and usual & words(targets[place]):
                found[place] = place


def share_known(names: Sequence[str], table: Sequence[str]) -> float:
    """Return the share of `names` that `table` also has."""
    return sum(index is not None for index in match_names(names, table)) / max(len(names), 1)


def usual_ids(names: Sequence[str]) -> list[int]:
    """Return ids for classes that have none: COCO's for COCO's list, else their positions."""
    if match_names(names, COCO) == list(range(len(COCO))):
        return [number for number, name in enumerate(COCO_BY_ID) if name]
    return list(range(len(names)))
