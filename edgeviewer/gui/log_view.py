"""The Log tab, whose lines also go to a file that can be attached to a bug report."""

import logging
import platform
from contextlib import suppress
from datetime import datetime
from logging.handlers import RotatingFileHandler

from PySide6.QtWidgets import QPlainTextEdit

from edgeviewer.core import VERSION
from edgeviewer.core.files import storable
from edgeviewer.core.places import log_file


def _append(text: str) -> None:
    with suppress(OSError):  # the tab still has it
        log_file().parent.mkdir(parents=True, exist_ok=True)
        file = RotatingFileHandler(log_file(), maxBytes=1 << 20, backupCount=1, encoding="utf-8")
        file.emit(logging.makeLogRecord({"msg": f"{datetime.now():%Y-%m-%d %H:%M:%S}  {text}"}))
        file.close()


class LogView(QPlainTextEdit):
    def __init__(self) -> None:
        super().__init__(readOnly=True, maximumBlockCount=5000)
        system = f"{platform.system()} {platform.release()} {platform.machine()}"
        _append(f"edgeviewer {VERSION}, Python {platform.python_version()}, {system}")

    def add(self, text: str) -> None:
        self.appendPlainText(f"{datetime.now():%H:%M:%S}  {storable(text)}")
        _append(storable(text))
