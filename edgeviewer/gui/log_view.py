"""The Log tab, whose lines also go to the log file."""

from datetime import datetime

from PySide6.QtWidgets import QPlainTextEdit

from edgeviewer.core import log
from edgeviewer.core.files import storable


class LogView(QPlainTextEdit):
    def __init__(self) -> None:
        super().__init__(readOnly=True, maximumBlockCount=5000)
        log.write(log.versions())

    def add(self, text: str) -> None:
        self.show_line(text)
        log.write(text)

    def show_line(self, text: str) -> None:
        self.appendPlainText(f"{datetime.now():%H:%M:%S}  {storable(text)}")
