"""Label files that each list their own images, and together describe one split.

They are parts of it, such as one file for each camera, or versions of the same labels. Only their
images tell which, so that is decided when the split is read, and other splits cost nothing.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

from edgeviewer.core.errors import EdgeviewerError, OutsideFileError
from edgeviewer.core.files import is_file
from edgeviewer.datasets.draft import Draft, Split
from edgeviewer.datasets.image_index import split_of_folder
from edgeviewer.datasets.joining import join
from edgeviewer.datasets.layouts import split_word, stem_of
from edgeviewer.datasets.tree import Tree

# What sets a file apart besides a plain split's word: trainLabels, val2017, fold_2 or a submission.
_PURPOSE = re.compile(
    r"(?<![a-z])(?:(?:mini|sub)?(?:train|test|val)(?:20\d\d(?!\d))?|(?:dev|eval)(?![a-z])"
    r"|hold.?out|calib|(?:fold|split)[-_ ]?\d+|submission|predict|preds?(?![a-z])|pseudo)"
)
_DATE = re.compile(r"(?<!\d)20\d\d[-_.]?[01]\d[-_.]?[0-3]\d(?:[-_T ]?[0-2]\d[-_.:]?[0-5]\d)?")
_VERSION = re.compile(r"(?<![a-z])(?:v|version|rev)[-_ ]?(\d{1,6})")
_OLDER = re.compile(r"(?<![a-z])(old|backup|bak|copy|orig|original|draft|previous)(?![a-z])")
_NEWER = re.compile(r"(?<![a-z])(new|fixed|corrected|final|latest|reviewed|updated)(?![a-z])")
_MOST_PARTS_OFFERED = 100
_SHARED_BY_VERSIONS = 0.9  # of a file's images; a later version may have dropped a few
_NAMES_SHOWN = 5


class _Part(NamedTuple):
    name: str
    file: Path
    draft: Draft


def with_wholes(tree: Tree, splits: Iterable[Split]) -> Iterator[Split]:
    """Put one split for all before the files of one format that have the same purpose."""
    groups = defaultdict(list)
    for split in splits:
        if split.per_image:
            yield split
        else:
            groups[split_word(split.name), split.subject, _purposes(tree, split)].append(split)
    for (word, _, _), group in groups.items():
        if len(group) == 1:
            yield from group
            continue
        names = _part_names(tree, group)
        parts = [split._replace(name=name) for split, name in zip(group, names, strict=True)]
        sources = [source for part in parts for source in part.sources]
        doubt = min(part.doubt for part in parts)
        yield Split(word or "all", partial(_read, parts), doubt, sources)
        if len(parts) <= _MOST_PARTS_OFFERED:
            yield from (part._replace(doubt=part.doubt + 1) for part in parts)


def _place(tree: Tree, split: Split) -> str:
    """Return where the split's file lies in the dataset, without its suffix."""
    path = split.sources[0].relative_to(tree.folder)
    return (path.parent / stem_of(path.name)).as_posix()


def _purposes(tree: Tree, split: Split) -> frozenset[str]:
    text = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", f"{_place(tree, split)}/{split.name}")
    return frozenset(_PURPOSE.findall(text.lower())) - {split_word(split.name)}


def _part_names(tree: Tree, group: list[Split]) -> list[str]:
    """Return the shortest kind of name that tells the parts apart."""
    places = [_place(tree, split) for split in group]
    own = [split.name for split in group]
    folders = [place.rpartition("/")[0] for place in places]
    for names in (own, folders, places):
        is_clear = all(names) and not {"all", split_word(own[0])} & set(names)
        if is_clear and len(set(names)) == len(names):
            return names
    files = [split.sources[0].relative_to(tree.folder).as_posix() for split in group]
    if len(set(files)) == len(files):
        return files
    return [f"{place}/{name}" for place, name in zip(places, own, strict=True)]


def _read(splits: list[Split], draft: Draft) -> None:
    parts = _of_one_kind(_of_one_split(_readable(splits, draft), draft), draft)
    taken: dict[str, str] = {}  # each image's path, with the name of the part that labels it
    for part in sorted(parts, key=_precedence, reverse=True):
        paths = set(part.draft.paths)
        shared = [path for path in part.draft.paths if path in taken]
        if shared and len(shared) >= _SHARED_BY_VERSIONS * len(paths):
            detail = f"not read: {taken[shared[0]]} labels the same images, and is used"
            draft.note("other version", part.file, f"{detail}; --split {part.name} reads this one")
            continue
        if shared:
            detail = f"{len(shared)} of its images take their labels from {taken[shared[0]]}"
            draft.note("other version", part.file, detail)
        taken |= dict.fromkeys(paths - taken.keys(), part.name)
    names = set(taken.values())
    used = [part for part in parts if part.name in names]
    if len(used) > 1:
        shown = ", ".join(part.name for part in used[:_NAMES_SHOWN])
        more = f" and {len(used) - _NAMES_SHOWN} more" if len(used) > _NAMES_SHOWN else ""
        detail = f"{shown}{more} are read together; --split chooses one"
        draft.note("several label files", draft.tree.source, detail)
    pieces = [
        (part.draft, [at for at, path in enumerate(part.draft.paths) if taken[path] == part.name])
        for part in used
    ]
    join(pieces, draft)


def _readable(splits: list[Split], whole: Draft) -> list[_Part]:
    """Read each file by itself. One that cannot be read puts the whole in doubt."""
    parts = []
    errors = []
    for split in splits:
        draft = Draft(whole.tree, whole.split, whole.request)
        try:
            split.read(draft)
            draft.finder.settle(draft.paths)
        except OutsideFileError:
            raise
        except EdgeviewerError as error:
            errors.append(error)
        else:
            parts.append(_Part(split.name, split.sources[0], draft))
    if errors and not any(part.draft.paths for part in parts):
        raise errors[0]
    whole.unread = next(iter(errors), None)
    return parts


def _of_one_split(parts: list[_Part], whole: Draft) -> list[_Part]:
    """Where the label files name no split, let the folders of their images keep splits apart."""
    if split_word(whole.split):
        return parts
    words = {part.name: _split_of_images(part) for part in parts}
    wanted = next((word for word in ("val", "test") if word in words.values()), "")
    kept = []
    for part in parts:
        if wanted and words[part.name] not in ("", wanted):
            detail = f"not read: its images are in {words[part.name]}, not in {wanted}"
            whole.note("other label file", part.file, detail)
        else:
            kept.append(part)
    return kept


def _split_of_images(part: _Part) -> str:
    example = next(filter(is_file, part.draft.paths), None)
    return split_of_folder(Path(example).parent) if example else ""


def _of_one_kind(parts: list[_Part], whole: Draft) -> list[_Part]:
    """Keep the files with the task and the unit of boxes that most images have."""
    labelled = {part.name for part in parts if len(part.draft.table())}
    kinds = Counter[tuple[bool, bool]]()
    for part in parts:
        if part.name in labelled or not labelled:
            kinds[part.draft.task == "classify", part.draft.fractions] += len(part.draft.paths)
    (((classifies, whole.fractions), _),) = kinds.most_common(1)
    whole.task = "classify" if classifies else "detect"
    kept = []
    for part in parts:
        if part.draft.task != whole.task:
            detail = f"not read: its labels are for another task; --split {part.name} reads it"
            whole.note("other label file", part.file, detail)
        elif part.name in labelled and part.draft.fractions != whole.fractions:
            cause = "was not read: of the label files, some give pixels and some shares"
            fix = "Write all boxes in one unit, or choose one file with --split."
            whole.unread = EdgeviewerError(part.file, cause, fix)
        else:
            kept.append(part)
    return kept


def _precedence(part: _Part) -> tuple[object, ...]:
    """Rank the later file higher, or else the fuller. Copying changes times, so names decide."""
    name = part.file.relative_to(part.draft.tree.folder).as_posix().lower()
    return (
        not _OLDER.search(name),
        [re.sub(r"\D", "", date) for date in _DATE.findall(name)],
        [int(number) for number in _VERSION.findall(name)],
        bool(_NEWER.search(name)),
        len(part.draft.paths),
        len(part.draft.table()),
    )
