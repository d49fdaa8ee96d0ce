from pathlib import Path
from typing import Literal

import numpy as np
from msgspec import Struct

from edgeviewer.core.boxes import BoxLayout
from edgeviewer.core.classes import numbered
from edgeviewer.core.files import native, storable
from edgeviewer.core.images import ImageFile
from edgeviewer.core.objects import Array, PerImage, Task, Truth

Protocol = Literal["coco", "voc07", "voc12", "topk"]
Identifier = int | str
Exif = Literal["auto", "apply", "ignore"]


class DatasetRequest(Struct, frozen=True):
    """`images` is their folder, if it is not beside the labels. `only` picks files in `path`."""

    path: Path
    split: str | None = None
    limit: int | None = None
    images: Path | None = None
    exif: Exif = "auto"
    box_layout: BoxLayout | None = None
    only: tuple[Path, ...] = ()
    pixel_range: tuple[float, float] | None = None  # found from the images unless it is stated
    allow_outside: bool = False  # consent to follow paths that leave the dataset


class Note(Struct, frozen=True):
    """One repair, skip or assumption that reading a dataset took."""

    kind: str
    file: str
    detail: str = ""


class Dataset(Struct, frozen=True, eq=False, kw_only=True):
    """Images and their labels; every per-image field has one entry for each of `files`."""

    request: DatasetRequest
    format: str
    split: str
    splits: tuple[str, ...]
    task: Task | None  # None without labels
    protocol: Protocol
    root: Path
    files: list[str]
    ids: list[Identifier]
    sizes: Array  # [n, 2] width and height; zero where unknown
    turned: Array
    bad_labels: dict[int, str]  # images that cannot be scored, and why
    classes: list[str]
    class_ids: list[Identifier]
    truth: PerImage[Truth]
    one_based: bool  # the files number pixels from 1; `truth` is already shifted
    notes: list[Note]
    pixel_range: tuple[float, float] | None = None  # for images deeper than eight bits
    unread_labels: str = ""  # says which label files were seen but not understood
    doubt: str = ""  # says why its images may be misread
    class_aliases: dict[str, int] = {}  # further ids of classes, each with its class's index

    def __len__(self) -> int:
        return len(self.files)

    @property
    def source(self) -> Path:
        return self.request.path

    @property
    def name(self) -> str:
        return storable(self.source.name) + (f" ({self.split})" if len(self.splits) > 1 else "")

    @property
    def reason_for_doubt(self) -> str:
        """Say why no figure on this dataset can be trusted, or nothing."""
        return self.unread_labels or self.doubt

    @property
    def class_count(self) -> int:
        """Count the classes, without the stand-ins that only fill the gaps between numbers."""
        used = set(np.unique(self.truth.rows.labels).tolist())
        names = enumerate(self.classes)
        return sum(label in used or name != numbered(label) for label, name in names)

    @property
    def about(self) -> dict[str, object]:
        return {
            "source": self.source,
            "format": self.format,
            "split": self.split,
            "splits": self.splits,
            "notes": self.notes,
            "images": len(self),
            "objects": int((~self.truth.rows.crowd).sum()),
            "classes": self.class_count,
            "pixel_range": self.pixel_range,
            "unread_labels": self.unread_labels,
            "doubt": self.doubt,
        }

    def path(self, index: int) -> Path:
        return self.root / native(self.files[index])

    def image(self, index: int) -> ImageFile:
        is_stated = self.request.pixel_range is not None
        return ImageFile(self.path(index), bool(self.turned[index]), self.pixel_range, is_stated)
