"""Keeps an engine playing the state's video, with whatever model and backend are chosen."""

import queue
import time
from collections import deque
from pathlib import Path

from msgspec.structs import replace
from PySide6.QtCore import QObject, Signal

from edgeviewer.gui.state import Notice
from edgeviewer.gui.workbench import Workbench
from edgeviewer.jobs import video
from edgeviewer.jobs.video import Frame, Opened, Order, VideoRequest
from edgeviewer.jobs.watch import Watch

_KEY, _RECENT = "video", 150


class Player(QObject):
    changed = Signal()

    def __init__(self, workbench: Workbench) -> None:
        super().__init__(workbench)
        self._workbench, self._state = workbench, workbench.state
        self.request: VideoRequest | None = None
        self.opened: Opened | None = None
        self.frame: Frame | None = None
        self.playing = False
        self.latencies: deque[float] = deque(maxlen=_RECENT)
        self._shown_at: deque[float] = deque(maxlen=_RECENT // 3)
        self._orders: queue.SimpleQueue[object] = queue.SimpleQueue()
        self._state.video_changed.connect(self._begin)
        self._state.inputs_changed.connect(self._follow_inputs)

    @property
    def frames_per_second(self) -> float:
        times = self._shown_at
        return (len(times) - 1) / max(times[-1] - times[0], 1e-3) if len(times) > 5 else 0

    def order(self, playing: bool, position: int | None = None) -> None:
        self.playing = playing
        self._shown_at.clear()
        if self._workbench.tasks.is_running(_KEY):
            self._orders.put(Order(playing, position))
        elif playing:  # after a failure, Play tries again
            self.request = None
            self._follow_inputs()
        self.changed.emit()

    def _begin(self) -> None:
        self._workbench.tasks.cancel(_KEY)
        self.request, self.opened, self.frame = None, None, None
        self.order(self._state.video is not None)

    def _follow_inputs(self) -> None:
        state, source = self._state, self._state.video
        if source is None or not state.model:
            return
        # After a run, the set-up is the one that its dataset led to.
        run = state.evaluation.run if state.evaluation else None
        has_run = run and run.info.source == state.model.path and run.dataset.task
        request = VideoRequest(
            self._workbench.with_options(state.model),
            dataset=run.dataset if run and has_run else None,
        )
        request = (
            replace(request, file=source)
            if isinstance(source, Path)
            else replace(request, camera=source)
        )
        if request != self.request:
            self.request = request
            self._start(request)

    def _start(self, request: VideoRequest) -> None:
        tasks, newest = self._workbench.tasks, deque[Frame](maxlen=1)
        self._orders = orders = queue.SimpleQueue[object]()
        orders.put(Order(self.playing, self.frame.position if self.frame else 0))

        def work(watch: Watch) -> None:
            def arrived(frame: Frame) -> None:
                newest.append(frame)  # a busy window skips frames instead of queueing them
                tasks.post(_KEY, watch, lambda: self._show(newest.pop()) if newest else None)

            video.play(
                request,
                orders,
                lambda one: tasks.post(_KEY, watch, lambda: self._open(one)),
                arrived,
                watch,
            )

        def failed(error: Exception) -> None:
            self.order(False)
            model = self._state.model
            self._workbench.fail_or_ask(
                error,
                lambda code: self._workbench.open_model(model.trusting(code)) if model else None,
            )

        tasks.start(_KEY, work, lambda _: None, failed)

    def _open(self, opened: Opened) -> None:
        self.opened, self.frame = opened, None
        self.latencies.clear()
        self._shown_at.clear()
        changes = opened.diagnosis.having("changed") if opened.diagnosis else []
        if changes:
            self._state.notify(Notice("info", " ".join(f"{check}." for check in changes)))

    def _show(self, frame: Frame) -> None:
        self.frame = frame
        self.latencies.append(frame.inference_ms)
        self._shown_at.append(time.monotonic())
        self.changed.emit()
