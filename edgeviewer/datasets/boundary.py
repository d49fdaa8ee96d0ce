"""Where the paths in a dataset's label files may lead without the user's consent."""

import os
from pathlib import Path

from edgeviewer.core.errors import OutsideFileError
from edgeviewer.core.files import exists
from edgeviewer.core.images import IMAGE_SUFFIXES
from edgeviewer.datasets.layouts import (
    folders_around,
    is_image_folder,
    is_label_folder,
    is_split_folder,
    suffix_of,
)
from edgeviewer.datasets.listing import leads_back_up


class Boundary:
    """Holds the opened folder, the images' folder, and what usual layouts keep beside them.

    A link inside the boundary counts as inside, wherever it leads: datasets are often built from
    links, and a link is on the user's disk and not in a label file's text.
    """

    def __init__(self, folder: Path, *others: Path) -> None:
        self._folder = folder
        self._roots = [folder, *others]
        self._real_roots = [Path(os.path.realpath(root)) for root in self._roots]
        self._judged: dict[Path, bool] = {}

    def including(self, folder: Path) -> "Boundary":
        return Boundary(*self._roots, folder)

    def holds_file(self, path: Path) -> bool:
        """Judge an absolute path without `..`."""
        beside_labels = is_label_folder(self._folder.name) and path.parent == self._folder.parent
        is_image = suffix_of(path.name) in IMAGE_SUFFIXES
        return (beside_labels and is_image) or self.holds_folder(path.parent)

    def holds_folder(self, folder: Path) -> bool:
        if folder not in self._judged:
            self._judged[folder] = self._is_under_root(folder) or self._is_usual_sibling(folder)
        return self._judged[folder]

    def _is_under_root(self, folder: Path) -> bool:
        if any(_lies_under(folder, root) for root in self._roots):
            return True
        if _is_on_another_machine(folder):
            return False
        real = Path(os.path.realpath(folder))
        return any(real.is_relative_to(root) for root in self._real_roots)

    def _is_usual_sibling(self, folder: Path) -> bool:
        for above in (self._folder.parent, *folders_around(self._folder)):
            if folder != above and _lies_under(folder, above):
                name = folder.relative_to(above).parts[0]
                # Any folder may have a neighbour called data.
                if name.lower() == "data":
                    return is_label_folder(self._folder.name)
                if is_image_folder(name) or is_split_folder(name):
                    return True
        return False


def _lies_under(folder: Path, root: Path) -> bool:
    if not folder.is_relative_to(root):
        return False
    steps = len(folder.relative_to(root).parts)
    return not any(leads_back_up(step) for step in (folder, *folder.parents)[:steps])


def _is_on_another_machine(path: Path) -> bool:
    """Merely looking for a file on a Windows share logs in to its server."""
    return path.drive.startswith("\\\\")


def may_exist_outside(path: Path) -> bool:
    return _is_on_another_machine(path) or exists(path)


def joined(folder: Path, written: str) -> Path:
    """Return where a written path leads. Its `..` is resolved as text, never through a link."""
    return Path(os.path.normpath(folder / written.replace("\\", "/").replace("\0", "")))


def consent_needed(path: Path, named_in: Path) -> OutsideFileError:
    cause = f"lies outside the dataset, and is named in {named_in}"
    fix = "If you trust the dataset, allow it (--allow-outside), or name the images' folder."
    return OutsideFileError(path, cause, fix)
