"""Starting the window, or saying why it cannot start: Qt itself would abort."""

import ctypes
import gc
import importlib.util
import os
import signal
import sys
from pathlib import Path

from edgeviewer.core.errors import EdgeviewerError

_HEADLESS = "Without a window, use: edgeviewer run MODEL DATASET (or: edgeviewer run --demo)"


def check_display() -> None:
    platform = os.environ.get("QT_QPA_PLATFORM", "")
    if sys.platform != "linux" or platform not in ("", "xcb"):
        return
    if os.environ.get("WAYLAND_DISPLAY") and not platform:
        return
    if not os.environ.get("DISPLAY"):
        raise EdgeviewerError("The window", "cannot open, because there is no display", _HEADLESS)
    package = importlib.util.find_spec("PySide6")
    plugin = Path(str(package and package.origin)).parent / "Qt/plugins/platforms/libqxcb.so"
    try:
        if plugin.exists():
            ctypes.CDLL(str(plugin))
        xcb = ctypes.CDLL("libxcb.so.1")
    except OSError as error:
        fix = (
            "Install Qt's system libraries: "
            "`python3 packaging/bootstrap.py libraries` in the source does."
        )
        raise EdgeviewerError(
            "The window", f"cannot open ({error})", f"{fix} {_HEADLESS}"
        ) from error
    xcb.xcb_connect.restype = ctypes.c_void_p
    # Left open: an X server that loses its only client resets, and would turn Qt away meanwhile.
    if xcb.xcb_connection_has_error(ctypes.c_void_p(xcb.xcb_connect(None, None))):
        cause = f"cannot open, because the display {os.environ['DISPLAY']} does not answer"
        raise EdgeviewerError("The window", cause, _HEADLESS)


def favour_the_window() -> None:
    """Once it is built. Each of its calls from Qt into Python waits for the GIL."""
    sys.setswitchinterval(0.0002)
    gc.freeze()  # a full collection would otherwise walk every widget and module


def launch(files: list[Path], demo: bool) -> int:
    check_display()
    from PySide6.QtWidgets import QApplication

    from edgeviewer.gui.window import Window

    application = QApplication(sys.argv[:1])
    application.setApplicationName("edgeviewer")
    application.setDesktopFileName("edgeviewer")
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    window = Window()
    sys.excepthook = lambda kind, error, trace: window.state.fail(error)
    window.ready.connect(favour_the_window)
    window.ready.connect(window.runner.try_demo if demo else lambda: window.workbench.open(files))
    window.show()
    status = application.exec()
    if window.state.tasks.busy_threads:
        os._exit(status)  # Qt would wait for a result that nobody wants
    return status
