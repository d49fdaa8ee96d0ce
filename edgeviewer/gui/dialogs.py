"""File dialogs that leave the window running."""

from collections.abc import Callable, Sequence
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFileDialog, QInputDialog, QWidget

from edgeviewer.core.errors import OutputExistsError
from edgeviewer.gui.widgets import ask


def _dialog(parent: QWidget, title: str, kinds: Sequence[str] = ()) -> QFileDialog:
    dialog = QFileDialog(parent, title)
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    dialog.setNameFilters(kinds)
    return dialog


def _show(dialog: QFileDialog, then: Callable[[list[Path]], object]) -> None:
    dialog.filesSelected.connect(lambda names: then([Path(name) for name in names]))
    dialog.open()


def kind(title: str, suffixes: Sequence[str]) -> str:
    return f"{title} ({' '.join('*' + suffix for suffix in suffixes)})"


def choose_files(
    parent: QWidget, title: str, wanted: str, then: Callable[[list[Path]], object]
) -> None:
    dialog = _dialog(parent, title, [wanted, "All files (*)"])
    dialog.setFileMode(QFileDialog.FileMode.ExistingFiles)
    _show(dialog, then)


def choose_folder(parent: QWidget, title: str, then: Callable[[Path], object]) -> None:
    dialog = _dialog(parent, title)
    dialog.setFileMode(QFileDialog.FileMode.Directory)
    dialog.setOption(QFileDialog.Option.ShowDirsOnly)
    _show(dialog, lambda paths: then(paths[0]))


def choose_text(
    parent: QWidget,
    title: str,
    prompt: str,
    text: str,
    then: Callable[[str], object],
    choices: Sequence[str] = (),
) -> None:
    dialog = QInputDialog(parent)
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    dialog.setWindowTitle(title)
    dialog.setLabelText(prompt)
    dialog.setComboBoxItems(choices)
    dialog.setTextValue(text)
    dialog.textValueSelected.connect(lambda typed: then(typed.strip()))
    dialog.open()


def choose_target(
    parent: QWidget, title: str, name: str, kinds: dict[str, str], then: Callable[[Path], object]
) -> None:
    """`kinds` maps a suffix to its title. The caller asks before replacing a file."""
    filters = {kind(text, [suffix]): suffix for suffix, text in kinds.items()}
    dialog = _dialog(parent, title, list(filters))
    dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
    dialog.setOption(QFileDialog.Option.DontConfirmOverwrite)
    dialog.selectFile(name + next(iter(kinds)))

    def chosen(paths: list[Path]) -> None:
        path = paths[0]
        then(
            path
            if path.suffix.lower() in kinds
            else path.with_name(path.name + filters[dialog.selectedNameFilter()])
        )

    _show(dialog, chosen)


def offered_to_replace(parent: QWidget, error: Exception, again: Callable[[], object]) -> bool:
    """False if the error is not about a file that exists."""
    if isinstance(error, OutputExistsError):
        ask(parent, f"{error.source} {error.cause}.", "Replace", again)
    return isinstance(error, OutputExistsError)
