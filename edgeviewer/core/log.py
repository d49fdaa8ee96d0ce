"""The log file, which a user can attach to a bug report, and how our own faults get there."""

import logging
import platform
import traceback
from contextlib import suppress
from datetime import datetime
from logging.handlers import RotatingFileHandler

from edgeviewer.core import VERSION
from edgeviewer.core.errors import InternalError
from edgeviewer.core.files import storable
from edgeviewer.core.places import log_file


def versions() -> str:
    system = f"{platform.system()} {platform.release()} {platform.machine()}"
    return f"edgeviewer {VERSION}, Python {platform.python_version()}, {system}"


def write(text: str) -> None:
    """Append to the log. Several processes share it, so none keeps it open."""
    line = f"{datetime.now():%Y-%m-%d %H:%M:%S}  {storable(text)}"
    with suppress(OSError):
        log_file().parent.mkdir(parents=True, exist_ok=True)
        file = RotatingFileHandler(log_file(), maxBytes=1 << 20, backupCount=1, encoding="utf-8")
        file.emit(logging.makeLogRecord({"msg": line}))
        file.close()


def traceback_of(error: BaseException) -> str:
    return storable("".join(traceback.format_exception(error)))


def own_fault(details: str) -> InternalError:
    """Log a traceback of our own, and return the error that tells the user of it."""
    write(f"{versions()}\n{details}")
    gist = details.strip().rpartition("\n")[2][:300]
    error = InternalError(
        "edgeviewer",
        f"met a fault of its own ({gist})",
        f"This is a bug, not a fault of your files. Please report it with {log_file()}",
    )
    error.add_note(details)
    return error
