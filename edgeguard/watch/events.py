"""Checking each frame of a source, and saying what happened."""

import threading
import time
from collections.abc import Iterator
from contextlib import closing
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import cv2

from edgeguard import images
from edgeguard.errors import SourceError
from edgeguard.runtime import Runtime
from edgeguard.watch.camera import camera_frames
from edgeguard.watch.sources import Frame, Frames, picture_frames, video_frames

HEARTBEAT_SECONDS = 5.0

Event = dict[str, Any]
Region = tuple[int, int, int, int]
"""x, y, width and height."""


@dataclass
class Counters:
    frames: int = 0
    suspicious: int = 0
    dropped: int = 0
    unreadable: int = 0


def open_source(source: str | int, stall_timeout: float) -> Frames:
    """A camera's index, or the path of a device, a video, a picture or a folder."""
    if isinstance(source, int) or (source.isdecimal() and not Path(source).exists()):
        return camera_frames(
            f"camera {source}", lambda: cv2.VideoCapture(int(source)), stall_timeout
        )
    if "://" in source:  # not repeated in the message, since it may hold a password
        raise SourceError("watch reads no network streams; give a camera, a video or a folder")
    path = Path(source).expanduser()
    if not path.exists():
        raise SourceError(f"{source} does not exist; give a camera, a video or a folder")
    if path.is_dir() or path.suffix.lower() in images.SUFFIXES:
        return picture_frames(path)
    if path.is_file():
        return video_frames(path)
    backend = cv2.CAP_V4L2 if path.is_char_device() else cv2.CAP_FFMPEG
    return camera_frames(
        source, lambda: cv2.VideoCapture(str(path.absolute()), backend), stall_timeout
    )


def watch(
    guard: Runtime,
    frames: Frames,
    name: str,
    stop: threading.Event,
    roi: Region | None = None,
    max_frames: int | None = None,
) -> Iterator[Event]:
    counters = Counters()
    state, reported, frames_reported = "", time.monotonic(), 0

    def event(kind: str, **fields: Any) -> Event:
        return {"event": kind, "time": round(time.time(), 3), "source": name, **fields}

    def status(new_state: str) -> Event:
        nonlocal state, reported, frames_reported
        now = time.monotonic()
        rate = (counters.frames - frames_reported) / max(now - reported, 1e-6)
        state, reported, frames_reported = new_state, now, counters.frames
        return event("status", state=state, fps=round(rate, 1), **asdict(counters))

    with closing(frames):
        for frame in frames:
            if stop.is_set():
                break
            checked = _check(guard, frame, roi) if isinstance(frame, Frame) else None
            now = "ok" if checked else frame if frame in ("stalled", "lost") else state
            if now != state or (state and time.monotonic() - reported >= HEARTBEAT_SECONDS):
                yield status(str(now))
            counters.unreadable += frame == "unreadable"
            if checked:
                counters.frames += 1
                counters.dropped += checked["dropped"]
                counters.suspicious += checked["objects"][0]["suspicious"]
                yield event("frame", **checked)
            if counters.frames == max_frames:
                break
    yield status("ended")


def _check(guard: Runtime, frame: Frame, roi: Region | None) -> Event:
    rows, columns = frame.image.shape[:2]
    left, top, width, height = roi or (0, 0, columns, rows)
    if left + width > columns or top + height > rows:
        raise SourceError(
            f"--roi reaches outside the {columns}×{rows} frame; it is X,Y,WIDTH,HEIGHT"
        )
    verdict = guard.check(frame.image[top : top + height, left : left + width])
    return {
        "frame": frame.number,
        **({"file": frame.file} if frame.file else {}),
        "latency_ms": round(1000 * (time.monotonic() - frame.arrived), 2),
        "dropped": frame.dropped,
        "objects": [
            {**verdict.to_dict(), "box": [left, top, left + width, top + height], "track": None}
        ],
    }
