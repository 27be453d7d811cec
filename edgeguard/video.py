"""Opening videos, and reading their frames as the pictures of a data set."""

from pathlib import Path

import cv2

from edgeguard.errors import DataError, SourceError
from edgeguard.resize import Pixels

SUFFIXES = {".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".mpg", ".mpeg", ".ts", ".h264"}


def open_video(path: Path) -> cv2.VideoCapture:
    # An absolute path, so that FFmpeg takes no part of a file's name for a protocol.
    capture = cv2.VideoCapture(str(path.absolute()), cv2.CAP_FFMPEG)
    if not capture.isOpened():
        raise SourceError(f"{path} is not a video that can be read; convert it to H.264 MP4")
    return capture


def count_frames(path: Path) -> int:
    """Read to the end, since the count in a file's header is often wrong."""
    capture = open_video(path)
    count = 0
    while capture.grab():
        count += 1
    if not count:
        raise SourceError(f"{path} holds no frames that can be read")
    return count


class FrameReader:
    """Reads frames by number, holding one video open. Quick as long as numbers rise."""

    def __init__(self) -> None:
        self._path: Path | None = None
        self._next = 0

    def read(self, path: Path, index: int) -> Pixels:
        if path != self._path or index < self._next:  # seeking is not exact in most codecs
            self._capture, self._path, self._next = open_video(path), path, 0
        for _ in range(index - self._next):
            self._capture.grab()
        self._next = index + 1
        found, frame = self._capture.read()
        if not found:
            raise DataError(f"frame {index} of {path} cannot be read")
        return cv2.cvtColor(frame, cv2.COLOR_BGR2RGB)
