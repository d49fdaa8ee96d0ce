"""Which of a dataset's images the ids and names in a file of predictions mean."""

from collections import defaultdict
from functools import cached_property
from pathlib import Path

from edgeviewer.core.dataset import Dataset
from edgeviewer.core.errors import EdgeviewerError
from edgeviewer.datasets.layouts import image_key, shared_end, stem_of

UNKNOWN = -1


class ImageLookup:
    def __init__(self, dataset: Dataset) -> None:
        self._dataset = dataset

    @cached_property
    def _by_key(self) -> dict[str, list[int]]:
        found = defaultdict(list)
        for index, file in enumerate(self._dataset.files):
            found[image_key(file.rpartition("/")[2])].append(index)
        return found

    @cached_property
    def _by_number(self) -> dict[str, int]:
        """Ultralytics writes the id 139 for 000139.jpg."""
        found: dict[str, list[int]] = defaultdict(list)
        for key, images in self._by_key.items():
            if key.isdecimal():
                found[key.lstrip("0") or "0"] += images
        return {number: images[0] for number, images in found.items() if len(images) == 1}

    def by_name(self, written: str) -> int:
        """Return the index of the image that a path, name or stem fits best."""
        *folders, name = written.replace("\\", "/").split("/")
        candidates = self._by_key.get(image_key(name), [])
        if len(candidates) < 2:
            return candidates[0] if candidates else UNKNOWN
        ranks = []
        for index in candidates:
            *own_folders, own_name = self._dataset.files[index].split("/")
            shared = shared_end(folders, own_folders)
            is_exact = name in (own_name, stem_of(own_name))
            ranks.append((shared, shared == len(own_folders), is_exact))
        best = max(ranks)
        return candidates[ranks.index(best)] if ranks.count(best) == 1 else UNKNOWN

    def by_names(self, names: list[str], source: Path) -> dict[str, int]:
        """Look up many names. Of those that lead to one image, only the best fit keeps it."""
        found = {name: self.by_name(name) for name in names}
        rivals = defaultdict(list)
        for name, index in found.items():
            rivals[index].append(name)
        for index, namesakes in rivals.items():
            if index != UNKNOWN and len(namesakes) > 1:
                fits = {name: self._fit(name, index) for name in namesakes}
                best, second, *_ = sorted(namesakes, key=fits.__getitem__, reverse=True)
                if fits[best] == fits[second]:
                    cause = f"has both {best} and {second} for {self._dataset.files[index]}"
                    raise EdgeviewerError(source, cause, "Give one model's predictions at a time.")
                found |= {name: UNKNOWN for name in namesakes if name != best}
        return found

    def _fit(self, written: str, index: int) -> tuple[int, bool]:
        *folders, name = written.replace("\\", "/").split("/")
        path = self._dataset.path(index)
        return shared_end(folders, path.parent.parts), name in (path.name, path.stem)

    def by_ids(self, ids: list[str]) -> tuple[dict[str, int], str]:
        """Read all ids as the dataset's, or all as its files' names; then remark on the choice."""
        own = {str(image_id): index for index, image_id in enumerate(self._dataset.ids)}
        as_ids = {written: own.get(written, UNKNOWN) for written in ids}
        as_names = {written: self._by_name_or_number(written) for written in ids}
        if as_ids == as_names:
            return as_ids, ""
        ids_fit = UNKNOWN not in as_ids.values()
        names_fit = UNKNOWN not in as_names.values()
        if ids_fit and names_fit:
            remark = "read as the dataset's ids; if they are the files' numbers, add file_name"
            return as_ids, remark
        if names_fit or set(as_ids.values()) == {UNKNOWN}:
            is_surprising = set(as_ids.values()) != {UNKNOWN}
            return as_names, "read as the files' names" if is_surprising else ""
        return as_ids, ""

    def _by_name_or_number(self, written: str) -> int:
        index = self.by_name(written)
        return self._by_number.get(written, UNKNOWN) if index == UNKNOWN else index
