"""How a job reports progress and learns that it should stop."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future
from dataclasses import dataclass, field
from typing import TypeVar

from msgspec import Struct

from edgeviewer.core.errors import StoppedError

T = TypeVar("T")
R = TypeVar("R")


class Progress(Struct, frozen=True):
    """A `total` of 0 means that the amount of work is unknown."""

    activity: str
    done: int = 0
    total: int = 0
    per_second: float = 0

    @property
    def figures(self) -> str:
        if not self.per_second:
            return ""
        minutes, seconds = divmod(round((self.total - self.done) / self.per_second), 60)
        rate = f"{self.per_second:.{int(self.per_second < 10)}f} images/s"
        return f"{self.done:,}/{self.total:,} · {rate} · {minutes}:{seconds:02} left"


@dataclass(frozen=True)
class Watch:
    report: Callable[[Progress], None] = lambda progress: None
    stop: threading.Event = field(default_factory=threading.Event)

    def check(self) -> None:
        if self.stop.is_set():
            raise StoppedError


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def map_ahead(
    pool: Executor, work: Callable[[T], R], items: Iterable[T], ahead: int, watch: Watch
) -> Iterator[R]:
    """Results in order, with at most `ahead` items submitted.

    After Stop, those begun are finished.
    """
    waiting: deque[Future[R]] = deque()
    try:
        for item in items:
            if watch.stop.is_set():
                break
            waiting.append(pool.submit(work, item))
            if len(waiting) >= ahead:
                yield waiting.popleft().result()
        while waiting:
            future = waiting.popleft()
            if not (watch.stop.is_set() and future.cancel()):
                yield future.result()
    finally:
        for future in waiting:
            future.cancel()
