"""Work on the thread pool, with its results delivered on the window's thread."""

from collections.abc import Callable, Hashable
from typing import TypeVar

from PySide6.QtCore import QObject, Qt, QThreadPool, Signal

from edgeviewer.jobs.watch import Progress, Watch

T = TypeVar("T")
_THREADS = 12  # most only wait for an engine process
_CLOSING_MS = 5000


class Tasks(QObject):
    """Each task has a key. A new task takes over its key, and the old one's result is dropped."""

    _delivered = Signal(object)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._pool = QThreadPool(self, maxThreadCount=_THREADS)
        self._running: dict[Hashable, Watch] = {}
        self._closed = False
        self._delivered.connect(self._deliver, Qt.ConnectionType.QueuedConnection)

    def _deliver(self, call: Callable[[], object]) -> None:
        call()

    def post(self, key: Hashable, watch: Watch, call: Callable[[], object]) -> None:
        """From a task's thread: call this on the window's, unless the task has been replaced."""
        self._delivered.emit(lambda: self._running.get(key) is watch and call())

    def start(
        self,
        key: Hashable,
        work: Callable[[Watch], T],
        done: Callable[[T], object],
        failed: Callable[[Exception], object],
        progressed: Callable[[Progress], object] = lambda progress: None,
    ) -> None:
        if self._closed:
            return
        self.cancel(key)
        watch: Watch = Watch(lambda progress: self.post(key, watch, lambda: progressed(progress)))
        self._running[key] = watch

        def finish(handle: Callable[..., object], outcome: object) -> None:
            self.post(key, watch, lambda: (self._running.pop(key), handle(outcome)))

        def run() -> None:
            try:
                watch.check()
                finish(done, work(watch))
            except Exception as error:
                finish(failed, error)

        self._pool.start(run)

    def is_running(self, key: Hashable) -> bool:
        return key in self._running

    @property
    def idle(self) -> bool:
        return not self._running

    def stop(self, key: Hashable) -> None:
        """Ask it to end early; its result is still delivered."""
        if key in self._running:
            self._running[key].stop.set()

    def cancel(self, key: Hashable) -> None:
        self.stop(key)
        self._running.pop(key, None)

    @property
    def busy_threads(self) -> int:
        return self._pool.activeThreadCount()

    def close(self) -> None:
        """Engines and exports end in time. Only scoring, which writes nothing, may go on."""
        self._closed = True
        for key in list(self._running):
            self.cancel(key)
        self._pool.waitForDone(_CLOSING_MS)
