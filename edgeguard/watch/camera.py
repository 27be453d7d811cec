"""Live sources. A thread reads them, so that a read which hangs cannot hide a stall."""

import threading
import time
from collections.abc import Callable
from dataclasses import replace

import cv2
import numpy as np

from edgeguard.errors import SourceError
from edgeguard.watch.sources import Frame, Frames

POLL_SECONDS = 0.2
RECONNECT_SECONDS = 1.0


class _Reader(threading.Thread):
    """Keeps only the newest frame, and opens the camera again whenever it goes away."""

    def __init__(self, connect: Callable[[], cv2.VideoCapture]) -> None:
        super().__init__(daemon=True)
        self._connect = connect
        self.changed = threading.Condition()
        self.stopping = threading.Event()
        self.newest: Frame | None = None
        self.lost = False
        self._count = 0

    def run(self) -> None:
        previous = None
        while not self.stopping.is_set():
            capture = self._connect()
            while not self.stopping.is_set() and (image := capture.read()[1]) is not None:
                # A sensor's noise never repeats, but a driver's last frame does.
                if previous is None or not np.array_equal(image, previous):
                    with self.changed:
                        self.newest, self.lost = Frame(image, self._count), False
                        self.changed.notify()
                    self._count += 1
                previous = image
            capture.release()
            with self.changed:
                self.lost = True
                self.changed.notify()
            self.stopping.wait(RECONNECT_SECONDS)


def camera_frames(
    name: str, connect: Callable[[], cv2.VideoCapture], stall_timeout: float
) -> Frames:
    reader = _Reader(connect)
    reader.start()
    last_number, last_fresh = -1, time.monotonic()
    try:
        while True:
            with reader.changed:
                if reader.newest is None:
                    reader.changed.wait(min(POLL_SECONDS, stall_timeout))
                frame, reader.newest, lost = reader.newest, None, reader.lost
            if frame:
                last_fresh = frame.arrived
            if time.monotonic() - last_fresh > stall_timeout and not lost:
                yield "stalled"
            elif frame:
                yield replace(frame, dropped=frame.number - last_number - 1)
                last_number = frame.number
            elif lost and last_number < 0:
                raise SourceError(
                    f"{name} gives no frames; check that it is plugged in, that no other "
                    "program has it open, and that you are in the group 'video'"
                )
            else:
                yield "lost" if lost else "waiting"
    finally:
        reader.stopping.set()
        reader.join(POLL_SECONDS)
