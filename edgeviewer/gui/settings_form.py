"""An editor for each setting of a spec, beside the evidence for its value."""

from functools import partial

import msgspec
from PySide6.QtCore import Signal
from PySide6.QtWidgets import QCheckBox, QComboBox, QLineEdit, QScrollArea, QWidget

from edgeviewer.gui.widgets import ShortLabel, column, frame, grid, label, with_role
from edgeviewer.models.decoders import FAMILIES
from edgeviewer.models.settings import format_setting
from edgeviewer.models.spec import ModelSpec, Setup

_ON_THE_CLASSES_TAB = ("labels", "class_map")
_SOURCES = {"user": "yours", "file": "from the file", "measured": "measured", "assumed": "assumed"}


def _choices(field: msgspec.inspect.Field) -> list[str]:
    if field.name == "decoder":
        return [*FAMILIES, "script"]
    if isinstance(field.type, msgspec.inspect.BoolType):
        return ["false", "true"]
    return (
        list(map(str, field.type.values))
        if isinstance(field.type, msgspec.inspect.LiteralType)
        else []
    )


class SettingsForm(QScrollArea):
    edited = Signal(str, str)  # a setting and its text

    def __init__(self) -> None:
        super().__init__(widgetResizable=True)
        self.editors: dict[str, QComboBox | QLineEdit] = {}
        self._rows: dict[str, tuple[QWidget, QWidget, ShortLabel, ShortLabel]] = {}
        self._setup: Setup | None = None
        self._everything = QCheckBox("Show the settings that this model does not use")
        self._everything.toggled.connect(lambda: self._setup and self.show_setup(self._setup))
        cells = grid(12, 4)
        cells.setColumnStretch(3, 1)
        spec = msgspec.inspect.type_info(ModelSpec)
        assert isinstance(spec, msgspec.inspect.StructType)
        for position, field in enumerate(spec.fields):
            if field.name not in _ON_THE_CLASSES_TAB:
                self.editors[field.name] = editor = self._editor(field)
                source = ShortLabel()
                source.setFixedWidth(self.fontMetrics().horizontalAdvance("from the file") + 8)
                self._rows[field.name] = label(field.name), editor, source, ShortLabel("muted")
                for across, widget in enumerate(self._rows[field.name]):
                    cells.addWidget(widget, position, across)
        layout = column(self._everything, None, margins=(12, 10), spacing=10)
        layout.insertLayout(0, cells)
        self.setWidget(frame(layout))

    def _editor(self, field: msgspec.inspect.Field) -> QComboBox | QLineEdit:
        editor: QComboBox | QLineEdit
        if choices := _choices(field):
            editor = QComboBox()
            editor.addItems(choices)
            editor.textActivated.connect(partial(self.edited.emit, field.name))
            editor.wheelEvent = lambda event: event.ignore()  # type: ignore[method-assign]
        else:
            editor = line = QLineEdit()
            line.editingFinished.connect(partial(self._typed, field.name, line))
        editor.setAccessibleName(field.name)
        editor.setFixedWidth(self.fontMetrics().horizontalAdvance("0" * 23))
        return editor

    def _typed(self, name: str, line: QLineEdit) -> None:
        if line.isModified():
            line.setModified(False)
            self.edited.emit(name, line.text())

    def show_setup(self, setup: Setup) -> None:
        self._setup = setup
        for name, (title, _, source, reason) in self._rows.items():
            editor, text = self.editors[name], format_setting(name, getattr(setup.spec, name))
            if isinstance(editor, QComboBox):
                editor.setCurrentText(text)
            elif not editor.isModified():
                editor.setText(text)
                editor.setCursorPosition(0)
            evidence = setup.evidence.get(name)
            source.setText(_SOURCES[evidence.source] if evidence else "")
            with_role(
                source,
                "strong" if evidence and evidence.source in ("user", "measured") else "muted",
            )
            reason.setText(evidence.reason if evidence else "")
            for widget in (title, editor, source, reason):
                widget.setVisible(evidence is not None or self._everything.isChecked())
