"""Where frames come from. A source yields frames, and the name of its state when it has none."""

import time
from collections.abc import Generator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import cv2

from edgeguard import images, video
from edgeguard.data.listing import picture_files
from edgeguard.errors import DataError, SourceError
from edgeguard.progress import log
from edgeguard.resize import Pixels

Gap = Literal["waiting", "stalled", "lost", "unreadable"]


@dataclass(frozen=True)
class Frame:
    image: Pixels
    """BGR."""
    number: int
    dropped: int = 0
    """How many frames came, unchecked, since the last one."""
    file: str | None = None
    arrived: float = field(default_factory=time.monotonic)


Frames = Generator[Frame | Gap, None, None]


def video_frames(path: Path) -> Frames:
    capture = video.open_video(path)
    number = 0
    while (image := capture.read()[1]) is not None:
        yield Frame(image, number)
        number += 1
    if not number:
        raise SourceError(f"{path} holds no frames that can be read")
    if number < 0.9 * (promised := capture.get(cv2.CAP_PROP_FRAME_COUNT)):
        log.warning("%s ended after %d of the %d frames in its header", path, number, promised)


def picture_frames(path: Path) -> Frames:
    for number, file in enumerate(picture_files(path)):
        try:
            image = cv2.cvtColor(images.read_image(file), cv2.COLOR_RGB2BGR)
        except DataError as error:
            log.warning("skipped: %s", error)
            yield "unreadable"
        else:
            yield Frame(image, number, file=str(file))
