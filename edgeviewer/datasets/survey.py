"""Which files all splits of a dataset use, and which new files they would take up."""

import os
from collections import defaultdict
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from msgspec.structs import replace

from edgeviewer.core.dataset import Dataset, DatasetRequest
from edgeviewer.core.errors import EdgeviewerError
from edgeviewer.core.files import entries_in, is_folder, on_disk
from edgeviewer.core.images import IMAGE_SUFFIXES
from edgeviewer.datasets.boundary import joined
from edgeviewer.datasets.draft import Draft
from edgeviewer.datasets.formats import WITHOUT_LABEL_FILES, Found, find_splits
from edgeviewer.datasets.image_index import Candidate, ImageIndex, Mention, split_of_folder
from edgeviewer.datasets.layouts import (
    folders_around,
    image_key,
    is_label_folder,
    is_name_file,
    is_usual_folder,
    stem_of,
    suffix_of,
)
from edgeviewer.datasets.listing import Listing, files_in, list_files, paths_in
from edgeviewer.datasets.strays import is_document
from edgeviewer.datasets.tree import Tree
from edgeviewer.datasets.unread import BINARY_SUFFIXES, TEXT_SUFFIXES, label_key, unread_labels
from edgeviewer.datasets.yolo_config import Config
from edgeviewer.datasets.yolo_labels import label_folder

LABEL_SUFFIXES = (*TEXT_SUFFIXES, *BINARY_SUFFIXES)
CONFIG_SUFFIXES = (".yaml", ".yml", ".data")


def surveys_of(dataset: Dataset) -> list["Survey"]:
    """Survey what was opened, and the dataset that it is a part of."""
    request = replace(dataset.request, limit=None)
    surveys = []
    with suppress(EdgeviewerError):  # it may have moved since the run
        surveys.append(Survey(Tree(request.path, request.images, request.only), request, dataset))
    is_loose = dataset.format == "images" and not (surveys and surveys[0].tree.is_whole_folder)
    if surveys and is_loose:
        return surveys
    # A label file's other splits lie beside it. A dataset that has moved is where its images are.
    starts = [surveys[0].tree.folder] if surveys else []
    if not starts or not dataset.root.is_relative_to(starts[0]):
        starts.append(dataset.root)
    homes = [(start, [start, *folders_around(start)][-1]) for start in starts]
    if not surveys:  # the images' folder may have any name, with the label files above it
        homes.append((dataset.root, homes[0][1].parent))
    for start, home in homes:
        is_surveyed = any(each.tree.is_folder and each.tree.folder == home for each in surveys)
        if not is_surveyed and is_folder(home) and on_disk(home).is_dir():
            with suppress(EdgeviewerError):
                tree = _Surroundings(home, start)
                surveys.append(Survey(tree, replace(request, path=home), dataset))
    return surveys


class _Surroundings(Tree):
    """A folder with `part` and with the usual parts of a dataset, but without its other folders."""

    def __init__(self, home: Path, part: Path) -> None:
        super().__init__(home)
        self.part = part

    @cached_property
    def files(self) -> Listing:
        listing = {str(self.folder): files_in(self.folder)}
        for name in filter(is_usual_folder, entries_in(self.folder).subfolders):
            listing |= list_files(self.folder / name)
        return listing | list_files(self.part)


class _RecordingIndex(ImageIndex):
    """Remembers what label files asked for, so that it can be asked again with a new image."""

    def __init__(self, images: Listing) -> None:
        super().__init__(images)
        self.mentions: dict[str, set[Mention]] = defaultdict(set)

    def locate(self, mention: Mention, newcomer: Candidate | None = None) -> list[str]:
        if newcomer is None:
            self.mentions[image_key(mention.written.rpartition("/")[2])].add(mention)
        return super().locate(mention, newcomer)

    def would_answer_differently(self, folder: str, name: str) -> bool:
        key = image_key(name)
        if (folder, name) in self.namesakes(key):
            return False
        return any(
            ImageIndex.locate(self, mention) != self.locate(mention, (folder, name))
            for mention in self.mentions.get(key, ())
        )


class Survey:
    """The splits in one tree. Their labels are read only for a question about an image."""

    def __init__(self, tree: Tree, request: DatasetRequest, dataset: Dataset) -> None:
        self.tree = tree
        self._request = request
        self._dataset = dataset
        self._verdicts: dict[Path, bool] = {}

    @cached_property
    def _index(self) -> _RecordingIndex:
        index = _RecordingIndex(self.tree.images)
        self.tree.index = index
        return index

    @cached_property
    def _found(self) -> dict[str, Found]:
        try:
            found = find_splits(self.tree)
        except EdgeviewerError:
            return {}
        # Loose images that lie around a dataset are no part of it.
        if isinstance(self.tree, _Surroundings) and self.tree.folder != self._dataset.root:
            return {name: each for name, each in found.items() if each.format != "images"}
        return found

    @cached_property
    def _uses_label_files(self) -> bool:
        return any(each.format not in WITHOUT_LABEL_FILES for each in self._found.values())

    @cached_property
    def _sources(self) -> dict[Path, str]:
        """Each label file or folder, with the suffix of the label files in a folder."""
        splits = [each.split for each in self._found.values()]
        sources = {source: split.per_image for split in splits for source in split.sources}
        if any(each.format == "YOLO" for each in self._found.values()):
            folders = {file.rpartition("/")[0] for file in self._dataset.files}
            places = [self._dataset.root / folder for folder in folders]
            places += map(Path, self.tree.images)
            sources |= {label_folder(place): ".txt" for place in places}
        return sources

    @cached_property
    def _name_folders(self) -> set[Path]:
        """Where readers look for lists of class names."""
        formats = {each.format for each in self._found.values()}
        if not formats & {"YOLO", "class list"}:
            return set()
        folders = {source if is_folder(source) else source.parent for source in self._sources}
        return {place for folder in folders for place in (folder, *folder.parents[:2])}

    @cached_property
    def _listing(self) -> Listing:
        listing = dict(self.tree.files)
        if self._uses_label_files:
            listing |= self.tree.image_places
        for source in self._sources:
            if str(source) not in listing and is_folder(source):
                listing |= list_files(source)
        return listing

    @cached_property
    def folders(self) -> set[str]:
        return {*self._listing, *map(str, self._name_folders)}

    @cached_property
    def files(self) -> set[str]:
        """Every file that the splits may use."""
        files = {*paths_in(self._listing), *map(str, self._sources)}
        for folder in self._name_folders:
            files |= {str(folder / name) for name in entries_in(folder).files}
        if self._request.allow_outside:
            files |= self._images
        return files

    @cached_property
    def _drafts(self) -> list[Draft]:
        _ = self._index  # installed before the readers ask it
        drafts = []
        for name, found in self._found.items():
            draft = Draft(self.tree, name, replace(self._request, limit=1))
            with suppress(EdgeviewerError):
                found.split.read(draft)
            drafts.append(draft)
        return drafts

    @cached_property
    def _images(self) -> set[str]:
        return {path for draft in self._drafts for path in draft.paths}

    @cached_property
    def _image_folders(self) -> set[str]:
        folders = {path.rpartition(os.sep)[0] for path in self._images}
        return {folder for folder in folders if self._listing.get(folder)}

    @cached_property
    def _whole_folders(self) -> list[Path]:
        return [folder for draft in self._drafts for folder in draft.whole_folders]

    @cached_property
    def _awaited_folders(self) -> list[Path]:
        """The folders that a YAML file names for splits which do not exist yet."""
        folders = []
        for path in self.tree.paths(*CONFIG_SUFFIXES):
            with suppress(EdgeviewerError):
                config = Config(path, self.tree)
                entries = [entry for split in config.splits().values() for entry in split]
                absent = [entry for entry in entries if config.inside(entry) is None]
                bases = (config.bases[0], path.parent)
                folders += [joined(base, entry) for base in bases for entry in absent]
        return folders

    def has_image(self, path: str) -> bool:
        return suffix_of(path) in IMAGE_SUFFIXES and path in self._images

    def has_label_file(self, path: Path) -> bool:
        name = path.name
        suffix = suffix_of(name)
        if path in self._sources or self._is_name_list(path.parent, name):
            return True
        if suffix not in LABEL_SUFFIXES and suffix not in CONFIG_SUFFIXES:
            return False
        if self._pairs_with_image(name):
            return True
        if is_document(name):
            return False
        if self._is_in_label_folder(path.parent, suffix) or is_label_folder(path.parent.name):
            return True
        # Labels that no reader understands are still the user's labels.
        if not self._uses_label_files and self._drafts:
            unread = unread_labels(self._drafts[0], ())
            return unread is not None and suffix == suffix_of(unread.source)
        return suffix in CONFIG_SUFFIXES or is_name_file(name)

    def would_take_labels(self, folder: Path, name: str) -> bool:
        suffix = suffix_of(name)
        if self._is_name_list(folder, name):
            return True
        if not self._is_listed(folder):
            return False
        if suffix in CONFIG_SUFFIXES or self._pairs_with_image(name):
            return True
        # Readers pass over edgeviewer's own JSON and CSV.
        if suffix not in (".txt", ".xml") or is_document(name):
            return False
        in_usual_place = any(is_label_folder(part) for part in folder.parts[-2:])
        return in_usual_place or self._is_in_label_folder(folder, suffix)

    def would_take_image(self, folder: Path, name: str) -> bool:
        if folder not in self._verdicts:
            self._verdicts[folder] = self._takes_any_image_in(folder)
        if self._verdicts[folder]:
            return True
        if not self._uses_label_files or not self._is_listed(folder):
            return False
        is_missing_image = f"{folder}{os.sep}{name}" in self._images
        return is_missing_image or self._index.would_answer_differently(str(folder), name)

    def _takes_any_image_in(self, folder: Path) -> bool:
        if not self._found or not self._is_listed(folder):
            return False
        if not self._uses_label_files:
            if isinstance(self.tree, _Surroundings):
                return any(map(folder.is_relative_to, self._whole_folders))
            return self.tree.is_whole_folder
        if any(map(folder.is_relative_to, (*self._whole_folders, *self._awaited_folders))):
            return True
        if str(folder) in self._image_folders:
            # A file that lists its images leaves other pictures beside it alone.
            lists = [source for source, suffix in self._sources.items() if not suffix]
            return folder in self._sources or all(source.parent != folder for source in lists)
        return self._would_mislead_search(folder)

    def _would_mislead_search(self, folder: Path) -> bool:
        """Say whether a first image in this folder would change where the others are sought."""
        if str(folder) in self.tree.images or not self._index.mentions:
            return False
        is_own = folder.is_relative_to(self.tree.folder)
        finds_images_beside = self.tree.images and not any(
            Path(place).is_relative_to(self.tree.folder) for place in self.tree.images
        )
        if is_own and finds_images_beside and not self.tree.images_elsewhere:
            return True
        mentions = [each for group in self._index.mentions.values() for each in group]
        written = {
            each.written.rpartition("/")[0].rpartition("/")[2].casefold() for each in mentions
        }
        present = {split_of_folder(place) for place in self.tree.images}
        awaited = {each.split for each in mentions} - present - {""}
        return folder.name.casefold() in written or split_of_folder(folder) in awaited

    def _is_listed(self, folder: Path) -> bool:
        """Say whether the readers would come across the files in a folder."""
        if not self.tree.is_whole_folder and not self._uses_label_files:
            return False
        if str(folder) in self._listing:
            return True
        above = next((place for place in folder.parents if str(place) in self._listing), None)
        if above == self.tree.folder and isinstance(self.tree, _Surroundings):
            return above == self.tree.part or is_usual_folder(folder.relative_to(above).parts[0])
        return above is not None

    def _is_name_list(self, folder: Path, name: str) -> bool:
        return is_name_file(name) and folder in self._name_folders

    def _is_in_label_folder(self, folder: Path, suffix: str) -> bool:
        return self._sources.get(folder) == suffix

    def _pairs_with_image(self, name: str) -> bool:
        return self._index.has(stem_of(name)) or self._index.has(label_key(name))
