"""Frames from a video file or a camera."""

import os
from pathlib import Path

import cv2

from edgeviewer.core.errors import EdgeviewerError, reading
from edgeviewer.core.objects import Array

VIDEO_SUFFIXES = (".mp4", ".m4v", ".mov", ".mkv", ".avi", ".webm", ".mpg", ".mpeg", ".wmv")
_USUAL_RATE = 30


def title_of(source: Path | int) -> str:
    return f"Camera {source}" if isinstance(source, int) else str(source)


class Video:
    """`source` is a file, or a camera's number. `length` is 0 where it is unknown."""

    def __init__(self, source: Path | int) -> None:
        self.source, self.is_live, self.position = source, isinstance(source, int), 0
        if isinstance(source, int):
            self._capture = cv2.VideoCapture(source)
        else:
            with reading(source):
                source.open("rb").close()
            # A playlist that poses as a video must not reach the network.
            os.environ["OPENCV_FFMPEG_CAPTURE_OPTIONS"] = "protocol_whitelist;file"
            self._capture = cv2.VideoCapture(str(source.absolute()), cv2.CAP_FFMPEG)
        if not self._capture.isOpened():
            raise self._unreadable()
        rate = self._capture.get(cv2.CAP_PROP_FPS)
        self.rate = rate if 0 < rate <= 1000 else _USUAL_RATE
        self.length = (
            0 if self.is_live else max(0, int(self._capture.get(cv2.CAP_PROP_FRAME_COUNT)))
        )

    def _unreadable(self) -> EdgeviewerError:
        if self.is_live:
            fix = "Plug it in, close other programs that use it, and allow edgeviewer to use it."
            return EdgeviewerError(title_of(self.source), "is missing or busy", fix)
        return EdgeviewerError(self.source, "is damaged or not a video", "Save it as H.264 in MP4.")

    def seek(self, position: int) -> None:
        if not self.is_live and position != self.position:
            self._capture.set(cv2.CAP_PROP_POS_FRAMES, position)
            self.position = position

    def advance(self) -> bool:
        """To the next frame, without converting it. False at the end of a file."""
        if not self._capture.grab():
            if self.is_live or not self.position:
                raise self._unreadable()
            return False
        self.position += 1
        return True

    def pixels(self) -> Array:
        done, frame = self._capture.retrieve()
        if not done:
            raise self._unreadable()
        return frame
