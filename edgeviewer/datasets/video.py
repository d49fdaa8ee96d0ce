"""Frames from a video file or a camera."""

from pathlib import Path

import cv2

from edgeviewer.core.errors import EdgeviewerError, reading
from edgeviewer.core.objects import Array
from edgeviewer.datasets.video_containers import Container, examine_container

VIDEO_SUFFIXES = (".mp4", ".m4v", ".mov", ".mkv", ".avi", ".webm", ".mpg", ".mpeg", ".wmv")
_USUAL_RATE = 30
# OpenCV fails alike at a damaged frame and at the end, so the end is a long run of failures.
_FEWEST_TRIES = 2_000
_MOST_TRIES = 100_000


def title_of(source: Path | int) -> str:
    return f"Camera {source}" if isinstance(source, int) else str(source)


class Video:
    """The frames of a file, or of the camera with that number. Damaged frames are passed over.

    `length` is the number of frames that the file states: an estimate in some containers, and 0
    where it is unknown. `lost_frames` is how many could not be read. It is final once the file has
    been read from its start to its end, and is 0 for a sound file.
    """

    def __init__(self, source: Path | int) -> None:
        self.source = source
        self.is_live = isinstance(source, int)
        self.position = 0
        self.lost_frames = 0
        self._failures = 0
        self._began_at_start = True
        if isinstance(source, int):
            self._capture = cv2.VideoCapture(source)
        else:
            with reading(source):
                source.open("rb").close()
            # FFmpeg lets a file that is opened by its path name only other files, so a playlist
            # that poses as a video cannot reach the network.
            self._capture = cv2.VideoCapture(str(source.absolute()), cv2.CAP_FFMPEG)
        if not self._capture.isOpened():
            raise self._unreadable()
        rate = self._capture.get(cv2.CAP_PROP_FPS)
        self.rate = rate if 0 < rate <= 1000 else _USUAL_RATE
        self.length = 0 if isinstance(source, int) else self._stated_length(source)

    def _stated_length(self, path: Path) -> int:
        count = int(self._capture.get(cv2.CAP_PROP_FRAME_COUNT))
        # A recording that was never finished may state a huge count in place of none.
        with reading(path):
            is_believable = 0 < count <= max(path.stat().st_size, _MOST_TRIES)
        return count if is_believable else 0

    def _unreadable(self) -> EdgeviewerError:
        if self.is_live:
            fix = "Plug it in, close other programs that use it, and allow edgeviewer to use it."
            return EdgeviewerError(title_of(self.source), "is missing or busy", fix)
        return EdgeviewerError(self.source, "is damaged or not a video", "Save it as H.264 in MP4.")

    def seek(self, position: int) -> None:
        if not self.is_live and position != self.position:
            self._capture.set(cv2.CAP_PROP_POS_FRAMES, position)
            self.position = position
            self._failures = 0
            self._began_at_start = position == 0

    def advance(self) -> bool:
        """Move to the next readable frame, without converting it. Return False at a file's end."""
        frames_left = self.length - self.position
        tries = 1 if self.is_live else min(max(frames_left, 0) + _FEWEST_TRIES, _MOST_TRIES)
        for failures in range(tries):
            if self._capture.grab():
                self.position += 1
                self._failures += failures
                self.lost_frames = max(self.lost_frames, self._failures)
                return True
        if isinstance(self.source, int) or not self.position:
            raise self._unreadable()
        if self._began_at_start:
            self.lost_frames = self._count_lost_frames(self.source)
        return False

    def _count_lost_frames(self, path: Path) -> int:
        shortfall = self.length - self.position
        if shortfall == 0:
            return self._failures
        with reading(path), path.open("rb") as file:
            container = examine_container(file)
        if container is Container.EXACT:
            return max(shortfall, 0)
        if container is Container.BROKEN:
            return max(shortfall, self._failures, 1)
        return max(shortfall, self._failures) if self._failures else 0

    def pixels(self) -> Array:
        done, frame = self._capture.retrieve()
        if not done:
            raise self._unreadable()
        return frame
