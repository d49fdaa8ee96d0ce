"""What writing a file would do to a dataset.

The answer comes from the files on disk, so it holds for every split, and for a dataset that was
read back from a run.
"""

import os
from collections import defaultdict
from functools import cached_property
from pathlib import Path

from edgeviewer.core.dataset import Dataset
from edgeviewer.core.files import FileIdentity, absolute, identity_of, native, on_disk
from edgeviewer.core.images import IMAGE_SUFFIXES
from edgeviewer.datasets.layouts import is_hidden_folder, is_name_file, suffix_of
from edgeviewer.datasets.strays import is_output
from edgeviewer.datasets.survey import CONFIG_SUFFIXES, LABEL_SUFFIXES, Survey, surveys_of

_IS_ZIP = "is the dataset's zip"
_IS_IMAGE = "is one of the dataset's images"
_IS_LABELS = "is one of the dataset's label files"
_BECOMES_IMAGE = "would become an image of the dataset"
_BECOMES_LABELS = "would be taken for one of the dataset's label files"


class Footprint:
    """Judges many outputs against one dataset, whose files it looks at only once."""

    def __init__(self, dataset: Dataset) -> None:
        self._dataset = dataset
        self._spellings: dict[str, list[Path]] = {}

    def harm_of_writing(self, path: Path) -> str:
        """Return why `path` must not be written, or nothing if the dataset would stay as it is.

        A new JSON or CSV file is taken to hold results, not labels.
        """
        holder = on_disk(path)
        if holder != path and identity_of(holder) in self._zips:
            return "lies in the dataset's zip"
        identity = identity_of(path)
        if identity and (harm := self._harm_of_replacing(path, identity)):
            return harm
        if os.path.islink(path):  # noqa: PTH114
            return self._harm_of_adding(path) or self._harm_of_adding(Path(os.path.realpath(path)))
        return self._harm_of_adding(path)

    def _harm_of_replacing(self, path: Path, identity: FileIdentity) -> str:
        if identity in self._zips:
            return _IS_ZIP
        if identity == identity_of(self._dataset.source):
            return _IS_IMAGE if suffix_of(path.name) in IMAGE_SUFFIXES else _IS_LABELS
        if suffix_of(path.name) not in IMAGE_SUFFIXES and is_output(path):
            return ""
        for file in self._files_by_identity.get(identity, ()):
            if file in self._own_images or any(each.has_image(file) for each in self._surveys):
                return _IS_IMAGE
            if any(survey.has_label_file(Path(file)) for survey in self._surveys):
                return _IS_LABELS
        return ""

    def _harm_of_adding(self, path: Path) -> str:
        name = path.name
        suffix = suffix_of(name)
        is_image = suffix in IMAGE_SUFFIXES
        matters = is_image or suffix in (*LABEL_SUFFIXES, *CONFIG_SUFFIXES) or is_name_file(name)
        if not matters or name.startswith("."):
            return ""
        for folder in self._spellings_of(os.path.dirname(path)):  # noqa: PTH120
            if is_image:
                if f"{folder}{os.sep}{name}" in self._own_images:
                    return _BECOMES_IMAGE
                if any(survey.would_take_image(folder, name) for survey in self._surveys):
                    return _BECOMES_IMAGE
            elif any(survey.would_take_labels(folder, name) for survey in self._surveys):
                # An earlier output does no harm there, so its successor will do none.
                return "" if is_output(path) else _BECOMES_LABELS
        return ""

    def _spellings_of(self, folder: str) -> list[Path]:
        """Return the paths under which the dataset would see a folder, which need not exist."""
        if folder not in self._spellings:
            real = Path(os.path.realpath(folder))
            found = []
            for place in dict.fromkeys((real, absolute(Path(folder)))):
                for above in (place, *place.parents):
                    rest = place.relative_to(above).parts
                    if not any(map(is_hidden_folder, rest)):
                        known = self._folders_by_identity.get(identity_of(above), ())
                        found += [Path(spelling, *rest) for spelling in known]
            self._spellings[folder] = list(dict.fromkeys(found))
        return self._spellings[folder]

    @cached_property
    def _surveys(self) -> list[Survey]:
        return surveys_of(self._dataset)

    @cached_property
    def _own_images(self) -> set[str]:
        root = str(self._dataset.root).rstrip(os.sep) + os.sep
        return {root + native(file).replace("/", os.sep) for file in self._dataset.files}

    @cached_property
    def _zips(self) -> set[FileIdentity]:
        dataset = self._dataset
        places = filter(None, (dataset.source, dataset.root, dataset.request.images))
        zips = [on_disk(place) for place in places if suffix_of(on_disk(place).name) == ".zip"]
        return {identity for path in zips if path.is_file() and (identity := identity_of(path))}

    @cached_property
    def _files_by_identity(self) -> dict[FileIdentity | None, list[str]]:
        files = self._own_images.union(*(survey.files for survey in self._surveys))
        return _by_identity(files)

    @cached_property
    def _folders_by_identity(self) -> dict[FileIdentity | None, list[str]]:
        own = {file.rpartition(os.sep)[0] for file in self._own_images}
        return _by_identity(own.union(*(survey.folders for survey in self._surveys)))


def _by_identity(paths: set[str]) -> dict[FileIdentity | None, list[str]]:
    found: dict[FileIdentity | None, list[str]] = defaultdict(list)
    for path in paths:
        if identity := identity_of(path):
            found[identity].append(path)
    return found
