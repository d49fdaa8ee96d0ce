"""Silence for libraries whose complaints we report in our own words."""

import os
import sys


def quieten_libraries() -> None:
    """Stop OpenCV and FFmpeg from logging, in this process and in those that it starts.

    This lasts, so it is for edgeviewer's own processes and never for a program that uses the API.
    """
    os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
    is_silent = os.environ.setdefault("OPENCV_LOG_LEVEL", "SILENT") == "SILENT"
    # OpenCV reads the variable as it loads. Loading it here would slow down every start.
    if is_silent and (cv2 := sys.modules.get("cv2")):
        cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)
