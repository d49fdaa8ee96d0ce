"""The run file: one SQLite database, committed as it goes. docs/runs.md gives its layout."""

import os
import sqlite3
import uuid
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import msgspec
import numpy as np
from msgspec import Struct

from edgeviewer.core import codec
from edgeviewer.core.dataset import Dataset, DatasetRequest, Identifier, Note, Protocol
from edgeviewer.core.errors import EdgeviewerError, reading, writing
from edgeviewer.core.files import refuse_existing
from edgeviewer.core.objects import Array, Columns, Detections, PerImage, Task, Truth
from edgeviewer.metrics.latency import STEPS
from edgeviewer.runs.run import Results, Run, RunInfo

SUFFIX = ".evrun"
FORMAT_VERSION = 1
_APPLICATION_ID = int.from_bytes(b"EVRN")

_SCHEMA = f"""
PRAGMA application_id = {_APPLICATION_ID};
PRAGMA user_version = {FORMAT_VERSION};
CREATE TABLE meta (key TEXT PRIMARY KEY, json TEXT NOT NULL);
CREATE TABLE images (
    position INTEGER PRIMARY KEY, file TEXT NOT NULL, width INTEGER NOT NULL,
    height INTEGER NOT NULL, turned INTEGER NOT NULL, truth BLOB NOT NULL
);
CREATE TABLE results (
    position INTEGER PRIMARY KEY, decode_ns INTEGER NOT NULL, preprocess_ns INTEGER NOT NULL,
    infer_ns INTEGER NOT NULL, postprocess_ns INTEGER NOT NULL, alone INTEGER NOT NULL,
    stages_ns BLOB NOT NULL, detections BLOB NOT NULL
);
CREATE TABLE failures (position INTEGER PRIMARY KEY, error TEXT NOT NULL);
CREATE TABLE stars (position INTEGER PRIMARY KEY, note TEXT NOT NULL);
"""
# The runs of edgeviewer 0.1 lack this table.
_CHECKSUMS = (
    "CREATE TABLE IF NOT EXISTS checksums (position INTEGER PRIMARY KEY, crc32 INTEGER NOT NULL)"
)
_BOX = [("boxes", "<f8", 4), ("labels", "<i4")]
_RECORDS: dict[type[Columns], np.dtype[Any]] = {
    Detections: np.dtype([*_BOX, ("scores", "<f8")]),
    Truth: np.dtype([*_BOX, ("areas", "<f8"), ("crowd", "?"), ("difficult", "?")]),
}

_STORED_IN = {Detections: ("results", "detections"), Truth: ("images", "truth")}
_IMAGES_AT_ONCE = 250
_NOTE_SEPARATOR = " | "

Rows = TypeVar("Rows", bound=Columns)
T = TypeVar("T")


class _Origin(Struct):
    request: DatasetRequest
    format: str
    split: str
    splits: tuple[str, ...]
    task: Task | None
    protocol: Protocol
    root: Path
    one_based: bool
    pixel_range: tuple[float, float] | None = None
    unread_labels: str = ""
    doubt: str = ""


class _Identity(Struct):
    created: str  # to the microsecond


class _Details(Struct):
    ids: list[Identifier]
    bad_labels: dict[int, str]
    classes: list[str]
    class_ids: list[Identifier]
    notes: list[Note]
    class_aliases: dict[str, int] = {}


class RunHeader(NamedTuple):
    """Enough to list a run, without reading its rows."""

    path: Path
    info: RunInfo
    dataset: str
    images: int
    finished: int


def _blobs(table: PerImage[Rows], images: Array) -> list[bytes]:
    records = np.empty(len(table.rows), _RECORDS[type(table.rows)])
    for name in records.dtype.names or ():
        records[name] = getattr(table.rows, name)
    starts, ends = (
        np.searchsorted(table.images, images, side).tolist() for side in ("left", "right")
    )
    return [records[start:end].tobytes() for start, end in zip(starts, ends, strict=True)]


def _table(database: sqlite3.Connection, kind: type[Rows], class_count: int) -> PerImage[Rows]:
    """Filled a few images at a time, so that a large table is held only once."""
    record, (table, column) = _RECORDS[kind], _STORED_IN[kind]
    (size,) = database.execute(f"SELECT total(length({column})) FROM {table}").fetchone()
    count, done = int(size) // record.itemsize, 0
    columns = {name: np.empty(count, record[name]) for name in record.names or ()}
    owners = np.empty(count, np.int64)
    cursor = database.execute(f"SELECT position, {column} FROM {table} ORDER BY position")
    while batch := cursor.fetchmany(_IMAGES_AT_ONCE):
        images, blobs = zip(*batch, strict=True)
        records = np.frombuffer(b"".join(blobs), record)
        span = slice(done, done := done + len(records))
        owners[span] = np.repeat(images, [len(blob) // record.itemsize for blob in blobs])
        for name, values in columns.items():
            values[span] = records[name]
    rows = kind(*columns.values())
    if count and not 0 <= rows.labels.min() <= rows.labels.max() < class_count:
        raise ValueError("its rows do not fit its classes")
    return PerImage(rows, owners)


@contextmanager
def _connected(path: Path, shown_as: Path, *, write: bool = False) -> Iterator[sqlite3.Connection]:
    """One transaction. Readers ask for write access too, to roll back after a killed writer."""
    try:
        with closing(
            sqlite3.connect(f"{path.absolute().as_uri()}?mode=rw", 30, uri=True)
        ) as database:
            database.execute("PRAGMA synchronous = NORMAL")
            with database:
                database.execute("BEGIN IMMEDIATE" if write else "BEGIN")
                yield database
    except (sqlite3.Error, msgspec.MsgspecError, ValueError, TypeError, IndexError) as error:
        if write:
            fix = "Free some space or choose another folder; finished images are kept."
            raise EdgeviewerError(shown_as, f"cannot be written ({error})", fix) from error
        fix = "Open a file saved by edgeviewer, or repeat the run."
        raise EdgeviewerError(shown_as, f"is damaged or not a run file ({error})", fix) from error


def _put(database: sqlite3.Connection, key: str, record: object) -> None:
    database.execute("REPLACE INTO meta VALUES (?, ?)", (key, codec.to_json(record).decode()))


def _get(database: sqlite3.Connection, key: str, shape: type[T]) -> T:
    return codec.from_json(
        database.execute("SELECT json FROM meta WHERE key = ?", (key,)).fetchone()[0], shape
    )


def _part_of(dataset: Dataset, shape: type[Struct]) -> Struct:
    return shape(*(getattr(dataset, name) for name in shape.__struct_fields__))


def create(path: Path, info: RunInfo, dataset: Dataset, *, overwrite: bool = False) -> None:
    """The file appears under its name only once it can be opened."""
    if not overwrite:
        refuse_existing([path])
    partial = path.parent / f".{uuid.uuid4().hex}.partial"
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        partial.touch()
        try:
            with _connected(partial, path, write=True) as database:
                for statement in _SCHEMA.split(";"):
                    database.execute(statement)
                _put(database, "run", info)
                _put(database, "dataset", _part_of(dataset, _Origin))
                _put(database, "details", _part_of(dataset, _Details))
                columns = (dataset.files, *dataset.sizes.T.tolist(), dataset.turned.tolist())
                rows = zip(
                    range(len(dataset)),
                    *columns,
                    _blobs(dataset.truth, np.arange(len(dataset))),
                    strict=True,
                )
                database.executemany("INSERT INTO images VALUES (?, ?, ?, ?, ?, ?)", rows)
            # A journal left by a killed writer of the old file would be replayed into the new one.
            Path(f"{path}-journal").unlink(missing_ok=True)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)


@contextmanager
def _updating(path: Path, info: RunInfo) -> Iterator[sqlite3.Connection]:
    """Open a transaction on the file, provided that it still holds this run."""
    with _connected(path, path, write=True) as database:
        _check_identity(database, path, info)
        yield database


def _check_identity(database: sqlite3.Connection, path: Path, info: RunInfo) -> None:
    if _get(database, "run", _Identity).created != info.created:
        raise EdgeviewerError(path, "has been replaced by another run", "Open it again.")


def append(path: Path, info: RunInfo, results: Results) -> None:
    done = results.done.tolist()
    columns = (
        *results.timings_ns[:, : len(STEPS)].T.tolist(),
        results.alone.tolist(),
        [row.tobytes() for row in results.timings_ns[:, len(STEPS) :].astype("<i8")],
        _blobs(results.detections, results.done),
    )
    with _updating(path, info) as database:
        database.execute(_CHECKSUMS)
        database.executemany("REPLACE INTO checksums VALUES (?, ?)", results.checksums.items())
        database.executemany(
            "REPLACE INTO results VALUES (?, ?, ?, ?, ?, ?, ?, ?)", zip(done, *columns, strict=True)
        )
        database.executemany("DELETE FROM failures WHERE position = ?", zip(done))
        database.executemany("REPLACE INTO failures VALUES (?, ?)", results.errors.items())


def change_star(
    path: Path, info: RunInfo, image: int, seen: str | None, wanted: str | None
) -> None:
    """Change an image's note from `seen` to `wanted`, where None is no star.

    A note that another window has written meanwhile is kept, with this one's after it.
    """
    with _updating(path, info) as database:
        stored = _stars(database).get(image)
        if stored and stored not in (seen, wanted):
            theirs = stored
            for ours in filter(None, (seen, wanted)):  # as joined by an earlier call
                theirs = theirs.removesuffix(_NOTE_SEPARATOR + ours)
            wanted = theirs + _NOTE_SEPARATOR + wanted if wanted else theirs
        if wanted is None:
            database.execute("DELETE FROM stars WHERE position = ?", (image,))
        else:
            database.execute("REPLACE INTO stars VALUES (?, ?)", (image, wanted))


def _stars(database: sqlite3.Connection) -> dict[int, str]:
    query = "SELECT position, CAST(note AS TEXT) FROM stars JOIN images USING (position) ORDER BY 1"
    return dict(database.execute(query))


def read_stars(path: Path) -> dict[int, str]:
    """Return each starred image's note."""
    with _opened(path) as database:
        return _stars(database)


def read_checksums(path: Path) -> dict[int, int]:
    with _opened(path) as database:
        if not database.execute("SELECT 1 FROM sqlite_master WHERE name = 'checksums'").fetchone():
            return {}
        return dict(
            database.execute("SELECT position, crc32 FROM checksums JOIN images USING (position)")
        )


def check_holds(path: Path, info: RunInfo) -> None:
    """Raise an error unless the file still holds this run."""
    with _opened(path) as database:
        _check_identity(database, path, info)


def relocate(path: Path, dataset: Dataset) -> None:
    """Record where the run's images and labels are now."""
    with _connected(path, path, write=True) as database:
        origin = _get(database, "dataset", _Origin)
        origin.root = dataset.root.absolute()
        origin.request = dataset.request
        _put(database, "dataset", origin)


@contextmanager
def _opened(path: Path) -> Iterator[sqlite3.Connection]:
    with reading(path):
        os.close(os.open(path, os.O_RDONLY))
    with _connected(path, path) as database:
        if database.execute("PRAGMA application_id").fetchone()[0] != _APPLICATION_ID:
            raise ValueError("it lacks edgeviewer's mark")
        if database.execute("PRAGMA user_version").fetchone()[0] > FORMAT_VERSION:
            raise EdgeviewerError(path, "was saved by a newer edgeviewer", "Upgrade edgeviewer.")
        yield database


def read_header(path: Path) -> RunHeader:
    with _opened(path) as database:
        images, results, failures = database.execute(
            "SELECT (SELECT count(*) FROM images), (SELECT count(*) FROM results), "
            "(SELECT count(*) FROM failures)"
        ).fetchone()
        dataset = _get(database, "dataset", _Origin).request.path.name
        return RunHeader(path, _get(database, "run", RunInfo), dataset, images, results + failures)


def read(path: Path) -> Run:
    with _opened(path) as database:
        info = _get(database, "run", RunInfo)
        origin, details = _get(database, "dataset", _Origin), _get(database, "details", _Details)
        images = database.execute(
            "SELECT width, height, turned, file FROM images ORDER BY position"
        ).fetchall()
        measures = np.array([row[:3] for row in images], np.int32).reshape(-1, 3)
        # Consent is given by a user, and never by a file.
        origin.request = msgspec.structs.replace(origin.request, allow_outside=False)
        dataset = Dataset(
            **msgspec.structs.asdict(origin),
            **msgspec.structs.asdict(details),
            files=[row[3] for row in images],
            sizes=measures[:, :2],
            turned=measures[:, 2] > 0,
            truth=_table(database, Truth, len(details.classes)),
        )
        rows = database.execute(
            "SELECT position, decode_ns, preprocess_ns, infer_ns, postprocess_ns, alone, stages_ns "
            "FROM results ORDER BY position"
        ).fetchall()
        numbers = np.array([row[:-1] for row in rows], np.int64).reshape(-1, len(STEPS) + 2)
        done, stage_count = numbers[:, 0], len(info.model.used.extra_steps) if info.model else 0
        stages = np.frombuffer(b"".join(row[-1] for row in rows), "<i8").reshape(
            len(rows), stage_count
        )
        errors = dict(
            database.execute(
                "SELECT * FROM failures WHERE position NOT IN (SELECT position FROM results)"
            )
        )
        if len(details.ids) != len(images) or not all(
            0 <= i < len(images)
            for i in (
                *done[:1],
                *done[-1:],
                *errors,
                *dataset.truth.images[:1],
                *dataset.truth.images[-1:],
            )
        ):
            raise ValueError("its results do not fit its images")
        detections = _table(database, Detections, len(info.classes))
        return Run(
            path,
            info,
            dataset,
            Results(
                done, np.hstack([numbers[:, 1:-1], stages]), numbers[:, -1] > 0, detections, errors
            ),
        )
