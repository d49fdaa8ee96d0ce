"""The stars and notes of the run that is shown. An edit shows at once, and is saved behind it."""

from pathlib import Path
from typing import NamedTuple

from PySide6.QtCore import QObject, Signal

from edgeviewer.core import log
from edgeviewer.core.errors import EdgeviewerError
from edgeviewer.gui.tasks import Tasks
from edgeviewer.jobs.watch import Watch
from edgeviewer.runs import file
from edgeviewer.runs.run import Run, RunInfo

_Place = tuple[Path, int]  # a run's file, and an image in it


class _Edit(NamedTuple):
    """`seen` is the note as it was before the edit. None is no star."""

    info: RunInfo
    seen: str | None
    wanted: str | None


class SavedStars(QObject):
    changed = Signal()
    failed = Signal(object)  # an error

    def __init__(self, parent: QObject, tasks: Tasks) -> None:
        super().__init__(parent)
        self._tasks = tasks
        self._path: Path | None = None
        self._info: RunInfo | None = None
        self._unsaved: dict[_Place, _Edit] = {}
        self._saving: dict[_Place, _Edit] = {}  # those of them that a task has taken
        self.notes: dict[int, str] = {}

    def open(self, run: Run) -> None:
        is_same = (run.path, run.info.created) == (self._path, self._info and self._info.created)
        if not is_same:
            self._path = run.path
            self._info = run.info
            self.notes = {}
            self.reload()

    def set(self, image: int, note: str | None) -> None:
        """Star an image with this note; None takes the star away."""
        if not self._path or not self._info:
            return
        place = (self._path, image)
        earlier = self._unsaved.get(place)
        seen = earlier.seen if earlier else self.notes.get(image)
        self._unsaved[place] = _Edit(self._info, seen, note)
        self._show(self.notes)
        self.reload()

    def reload(self) -> None:
        """Save the edits, and then take in what other windows have written."""
        if self._tasks.is_running(self):
            return
        path = self._path
        self._saving = edits = dict(self._unsaved)

        def work(watch: Watch) -> tuple[list[EdgeviewerError], dict[int, str]]:
            errors = _save(edits)
            return errors, file.read_stars(path) if path and path.exists() else {}

        def done(outcome: tuple[list[EdgeviewerError], dict[int, str]]) -> None:
            errors, stored = outcome
            self._settle()
            if path == self._path:
                self._show(stored)
            for error in errors:
                self.failed.emit(error)
            if self._unsaved or path != self._path:
                self.reload()

        def failed(error: Exception) -> None:
            self._settle()
            self.failed.emit(error)

        self._tasks.start(self, work, done, failed)

    def _settle(self) -> None:
        for place, edit in self._saving.items():
            newest = self._unsaved.pop(place)
            if newest is not edit:
                self._unsaved[place] = newest._replace(seen=edit.wanted)
        self._saving = {}

    def _show(self, stored: dict[int, str]) -> None:
        unsaved = {
            image: edit.wanted
            for (path, image), edit in self._unsaved.items()
            if path == self._path
        }
        notes = {image: note for image, note in (stored | unsaved).items() if note is not None}
        if notes != self.notes:
            self.notes = notes
            self.changed.emit()

    def close(self) -> None:
        """Save what is left. The window's tasks must have ended."""
        errors = _save(self._saving)  # its task may or may not have got that far
        self._settle()
        for error in errors + _save(self._unsaved):
            log.write(str(error))
        self._unsaved = {}


def _save(edits: dict[_Place, _Edit]) -> list[EdgeviewerError]:
    errors = []
    for (path, image), edit in edits.items():
        try:
            file.change_star(path, edit.info, image, edit.seen, edit.wanted)
        except EdgeviewerError as error:
            note = f" Your note was not saved: {edit.wanted}" if edit.wanted else ""
            errors.append(EdgeviewerError(error.source, error.cause, error.fix + note))
    return errors
