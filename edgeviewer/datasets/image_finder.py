"""The images that one split's label files name: found, missing, or outside the dataset."""

import os
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from edgeviewer.core.errors import EdgeviewerError
from edgeviewer.core.files import is_file
from edgeviewer.core.images import IMAGE_SUFFIXES
from edgeviewer.datasets.boundary import consent_needed, joined, may_exist_outside
from edgeviewer.datasets.image_index import Mention, likeness
from edgeviewer.datasets.layouts import shared_end, suffix_of, without_upload_prefix
from edgeviewer.datasets.tree import Tree


class _Claim(NamedTuple):
    """The names that a label file offers for an image, and which of them found it."""

    names: tuple[str, ...]
    near: Path
    choice: int


class ImageFinder:
    def __init__(
        self, tree: Tree, split: str, allow_outside: bool, note: Callable[[str, object, str], None]
    ) -> None:
        self.split = split
        self.boundary = tree.boundary
        self._tree = tree
        self._allow_outside = allow_outside
        self._note = note
        self._found: dict[int, _Claim] = {}
        self._missing: dict[int, str] = {}
        self._has_noted_outside = False

    def find(self, image: int, names: Sequence[str], near: Path) -> str:
        """Return the path for the first findable of `names`. `image` is its index in the split."""
        written = tuple([name.strip().replace("\\", "/") for name in names if name.strip()])
        if written and "upload/" in written[0]:  # in any of Label Studio's exports
            written += (without_upload_prefix(written[0].rpartition("/")[2]),)
        for choice, name in enumerate(written):
            if path := self._locate(name, near):
                self._found[image] = _Claim(written, near, choice)
                return path
        return self._give_up(image, written, near)

    def _locate(self, name: str, near: Path) -> str | None:
        literal = self._as_written(name, near)
        allowed = literal and (self._allow_outside or self.boundary.holds_file(literal))
        if allowed and not self._tree.images_elsewhere:
            return str(literal)
        found = self._tree.index.locate(Mention(name, near, self.split))
        if len(found) > 1:
            cause = f"names the image {name}, which could be {found[0]} or {found[1]}"
            raise EdgeviewerError(near, cause, "Name the images' folder with --images.")
        if not found:
            return str(literal) if allowed else None
        if literal and not allowed and not self._has_noted_outside:
            self._has_noted_outside = True
            detail = f"images are taken from the dataset, such as this one in place of {literal}"
            self._note("path corrected", found[0], detail)
        return found[0]

    def _as_written(self, name: str, near: Path) -> Path | None:
        """Return the file that an absolute or climbing path leads to."""
        if not (name.startswith("/") or "../" in name or name[1:2] == ":"):
            return None
        for base in filter(None, (near, self._tree.folder, self._tree.images_elsewhere)):
            path = joined(base, name)
            if is_file(path) if self.boundary.holds_file(path) else may_exist_outside(path):
                return path
        return None

    def _give_up(self, image: int, names: tuple[str, ...], near: Path) -> str:
        for name in names:
            literal = self._as_written(name, near)
            if literal and not self.boundary.holds_file(literal):
                if self._allow_outside:
                    return str(literal)
                raise consent_needed(literal, near)
        written = names[0] if names else "unnamed"
        # A missing image must not get a path outside, where a run would look for it.
        parts = [part for part in written.split("/") if part not in ("", ".", "..")]
        name = "/".join(part for part in parts if not part.endswith(":")) or "unnamed"
        path = joined(self._tree.folder, name)
        if is_file(path) and not self.boundary.holds_file(path):
            if self._allow_outside:
                return str(path)
            raise consent_needed(Path(os.path.realpath(path)), near)
        self._missing[image] = name
        return str(path)

    def settle(self, paths: list[str]) -> None:
        """Correct `paths` in place, once all images have been sought."""
        if len(set(paths)) < len(paths):
            rivals = defaultdict(list)
            for image in self._found:
                rivals[paths[image]].append(image)
            for path, images in rivals.items():
                for image in self._false_claims(path, images):
                    claim = self._found.pop(image)
                    paths[image] = self._give_up(image, claim.names, claim.near)
        if self._found and self._missing:
            self._place_missing(paths)

    def _false_claims(self, path: str, images: list[int]) -> list[int]:
        """Return the images that were given this file although they mean a missing namesake."""
        claims = {self._found[image] for image in images}
        if len(claims) == 1:
            return []
        folder, _, file = path.rpartition(os.sep)
        ranks = {}
        for claim in claims:
            mention = Mention(claim.names[claim.choice], claim.near, self.split)
            ranks[claim] = (-claim.choice, likeness((folder, file), mention))
        best, second, *_ = sorted(claims, key=ranks.__getitem__, reverse=True)
        true = {claim for claim in claims if claim.near == best.near and _spells(claim, path)}
        if ranks[best] != ranks[second]:
            true.add(best)
        return [image for image in images if self._found[image] not in true]

    def _place_missing(self, paths: list[str]) -> None:
        """Put them beside those that were found, so that a run picks them up once restored."""
        example, claim = next(iter(self._found.items()))
        found = Path(paths[example])
        depth = shared_end(claim.names[claim.choice].split("/")[:-1], found.parts[:-1])
        for image, name in self._missing.items():
            suffix = "" if suffix_of(name) in IMAGE_SUFFIXES else found.suffix
            tail = (name + suffix).split("/")[-depth - 1 :]
            place = found.parents[min(depth, len(found.parents) - 1)].joinpath(*tail)
            if not is_file(place) and not is_file(paths[image]):
                paths[image] = str(place)


def _spells(claim: _Claim, path: str) -> bool:
    """Say whether the claim's first name is the end of `path`."""
    written = [part for part in claim.names[0].split("/") if part not in ("", ".", "..")]
    return shared_end(written, Path(path).parts) == len(written)
