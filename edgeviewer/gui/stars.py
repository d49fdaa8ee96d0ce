"""Starring the current image, and its note. Both are saved in the run as they change."""

from PySide6.QtWidgets import QFrame, QLineEdit

from edgeviewer.gui.actions import Actions
from edgeviewer.gui.state import State
from edgeviewer.gui.widgets import flat_button, row


class StarBar(QFrame):
    def __init__(self, state: State, actions: Actions) -> None:
        super().__init__()
        self._state, self._action = state, actions.star
        self.note = QLineEdit(placeholderText="Add a note")
        self.note.setAccessibleName("Note on this image")
        self.setLayout(row(flat_button(actions.star), self.note, margins=(6, 4), spacing=3))
        self.note.textEdited.connect(state.set_star)
        actions.edit_note.triggered.connect(self.note.setFocus)
        state.marks_changed.connect(self._refresh)

    def _refresh(self) -> None:
        self.setVisible(self._action.isEnabled())
        image = self._state.image
        if (note := "" if image is None else self._state.stars.get(image, "")) != self.note.text():
            self.note.setText(note)
