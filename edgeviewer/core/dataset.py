from pathlib import Path
from typing import Literal

from msgspec import Struct

from edgeviewer.core.boxes import BoxLayout
from edgeviewer.core.files import native, storable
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


class Note(Struct, frozen=True):
    """One repair, skip or assumption that reading a dataset took."""

    kind: str
    file: str
    detail: str = ""


class Sample(Struct, frozen=True):
    """One image. `turned` says whether its EXIF rotation applies."""

    id: Identifier
    path: Path
    turned: bool
    truth: Truth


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

    def __len__(self) -> int:
        return len(self.files)

    @property
    def source(self) -> Path:
        return self.request.path

    @property
    def name(self) -> str:
        return storable(self.source.name) + (f" ({self.split})" if len(self.splits) > 1 else "")

    @property
    def about(self) -> dict[str, object]:
        return {
            name: getattr(self, name) for name in ("source", "format", "split", "splits", "notes")
        }

    def path(self, index: int) -> Path:
        return self.root / native(self.files[index])

    def sample(self, index: int) -> Sample:
        turned = bool(self.turned[index])
        return Sample(self.ids[index], self.path(index), turned, self.truth.of(index))
