"""Finding the image that a label file means, however it spells the path."""

import os
from collections import defaultdict
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from edgeviewer.datasets.layouts import (
    image_key,
    is_image_folder,
    is_split_folder,
    shared_end,
    shared_start,
    split_word,
    suffix_of,
)
from edgeviewer.datasets.listing import Listing

Candidate = tuple[str, str]  # an image's folder and its name


class Mention(NamedTuple):
    """An image's name as `written`, with `/`, by a label file in the folder `near`."""

    written: str
    near: Path
    split: str = ""  # the word of the label file's split, such as val


class ImageIndex:
    def __init__(self, images: Listing) -> None:
        self.images = images

    @cached_property
    def _by_name(self) -> dict[tuple[str, str], list[Candidate]]:
        index = defaultdict(list)
        for folder, names in self.images.items():
            last = Path(folder).name.casefold()
            for name in names:
                key = image_key(name)
                index["", key].append((folder, name))
                index[last, key].append((folder, name))
        return index

    def namesakes(self, key: str) -> list[Candidate]:
        return self._by_name.get(("", key), [])

    def has(self, name: str) -> bool:
        """Say whether any image has this name or stem."""
        return bool(self.namesakes(image_key(name)))

    def locate(self, mention: Mention, newcomer: Candidate | None = None) -> list[str]:
        """Return the images that may be meant; more than one is a tie.

        `newcomer` is an image of the same name that does not exist yet, and competes as if it did.
        """
        *folders, name = mention.written.split("/")
        key = image_key(name)
        parent = (folders[-1] if folders else mention.near.name).casefold()
        in_parent = self._by_name.get((parent, key), [])
        anywhere = self.namesakes(key)
        if newcomer:
            anywhere = [*anywhere, newcomer]
            if Path(newcomer[0]).name.casefold() == parent:
                in_parent = [*in_parent, newcomer]
        found = in_parent or anywhere
        if len(found) > 1:
            ranks = [likeness(candidate, mention) for candidate in found]
            best = max(ranks)
            found = [image for image, rank in zip(found, ranks, strict=True) if rank == best]
        # Frames of other sequences and splits often share a name with the one that is missing.
        return [
            folder + os.sep + name
            for folder, name in found
            if not self._belongs_elsewhere(folder, folders, mention.split)
        ]

    def _belongs_elsewhere(self, folder: str, written_folders: list[str], split: str) -> bool:
        if written_folders:
            wanted = written_folders[-1].casefold()
            if wanted in self._folder_names:
                return folder.rpartition(os.sep)[2].casefold() != wanted
        word = self._split_words.get(folder)
        return bool(split and word and word != split and split in self._present_splits)

    @cached_property
    def _folder_names(self) -> set[str]:
        return {Path(folder).name.casefold() for folder in self.images}

    @cached_property
    def _split_words(self) -> dict[str, str]:
        return {folder: split_of_folder(folder) for folder in self.images}

    @cached_property
    def _present_splits(self) -> set[str]:
        return set(self._split_words.values())


def split_of_folder(folder: str | Path) -> str:
    return split_word("/".join(os.fspath(folder).split(os.sep)[-2:]))  # noqa: PTH206


def likeness(candidate: Candidate, mention: Mention) -> tuple[int, ...]:
    """Rank an image as the meaning of a mention; the first difference decides."""
    folder, name = candidate
    parts = Path(folder).parts
    *written_folders, written_name = mention.written.split("/")
    near = mention.near.parts
    # KITTI keeps the labels of image_2 in label_2.
    twin = [part.replace("label", "image") for part in near]
    return (
        shared_end(parts, written_folders),
        bool(mention.split) and split_of_folder(folder) == mention.split,
        shared_start(parts, near),
        max(shared_end(parts, near), shared_end(parts, twin)),
        is_image_folder(parts[-1]),
        is_split_folder(parts[-1]),
        name == written_name,
        name.startswith(written_name),
        name.casefold() == written_name.casefold(),
        suffix_of(name) in (".jpg", ".jpeg"),
    )
