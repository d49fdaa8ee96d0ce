"""Files that have an image's name and say how it was taken, not what it shows."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from edgeviewer.core.documents import read_json
from edgeviewer.core.errors import EdgeviewerError
from edgeviewer.datasets.layouts import suffix_of
from edgeviewer.datasets.listing import head

_LABEL_KEY = re.compile(
    r"label|class|categor|annot|box|object|shape|region|polygon|point|mask|segment|detect|truth"
    r"|target|defect|species|grade|verdict|result|choice|answer|rect"
    r"|\b(tags?|gt|cls|ok|ng|pass|[xy] ?(min|max|[0-2])?|c[xy]|left|top)\b"
)
_SETTING = re.compile(r"\s*([^\W\d][\w .()/-]*?)\s*[:=]\s*([^\[{]*)")
_NUMBER = re.compile(r"-?\d+(?:\.\d+)?")
_VALUES_OF_BOX = 4


def is_metadata(path: Path) -> bool:
    """Say whether a file holds only named settings, none of which sounds like a label."""
    try:
        if suffix_of(path.name) == ".json":
            keys = list(_json_keys(read_json(path, dict[str, Any])))
        else:
            keys = list(_text_keys(head(path)))
    except (EdgeviewerError, ValueError, RecursionError):
        return False
    words = (re.sub(r"(?<=[a-z])(?=[A-Z])|[_-]", " ", key).lower() for key in keys)
    return bool(keys) and not any(map(_LABEL_KEY.search, words))


def _json_keys(settings: dict[str, Any]) -> Iterator[str]:
    """Raise ValueError at a list that may hold objects, or be a box."""
    for key, value in settings.items():
        yield key
        if isinstance(value, dict):
            yield from _json_keys(value)
        elif isinstance(value, list):
            is_few_numbers = all(isinstance(each, int | float) for each in value)
            if len(value) >= _VALUES_OF_BOX or not is_few_numbers:
                raise ValueError("not flat")


def _text_keys(text: str) -> Iterator[str]:
    """Raise ValueError at a line that is not `key: value` or `key=value`, or may hold a box."""
    for line in filter(str.strip, text.splitlines()):
        setting = _SETTING.fullmatch(line)
        if not setting:
            raise ValueError("not a setting")
        values = re.split(r"[\s,;]+", setting[2].strip())
        if sum(bool(_NUMBER.fullmatch(value)) for value in values) >= _VALUES_OF_BOX:
            raise ValueError("not flat")
        yield setting[1]
