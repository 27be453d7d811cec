"""The one path from a picture to a model's input, for training, calibration and the camera."""

from dataclasses import dataclass
from typing import Any, Literal

import cv2
import numpy as np
from numpy.typing import NDArray

from edgeguard.errors import DataError, EdgeGuardError

Pixels = NDArray[Any]
"""uint8 pixels, height × width × channels, with or without a batch axis in front."""

MAX_SIDE = 4096
BATCH_PIXELS = 2**18
# Bilinear sampling at most this far apart leaves no small set of pixels in charge of the result.
MAX_STRIDE = 3.0
LARGE_PIXELS = 256 * 256
# In a smaller picture, with a halving to follow and without, these also let through at most half
# again as much noise as `INTER_AREA` does.
FINE_STRIDE, UNFILTERED_STRIDE = 2.0, 1.5

# By the channels that an image has, the channels wanted, and whether blue comes first.
_CONVERSIONS = {
    (1, 3, False): cv2.COLOR_GRAY2RGB,
    (1, 3, True): cv2.COLOR_GRAY2RGB,
    (1, 4, False): cv2.COLOR_GRAY2RGBA,
    (1, 4, True): cv2.COLOR_GRAY2RGBA,
    (3, 1, False): cv2.COLOR_RGB2GRAY,
    (3, 1, True): cv2.COLOR_BGR2GRAY,
    (3, 3, True): cv2.COLOR_BGR2RGB,
    (3, 4, False): cv2.COLOR_RGB2RGBA,
    (3, 4, True): cv2.COLOR_BGR2RGBA,
    (4, 1, False): cv2.COLOR_RGBA2GRAY,
    (4, 1, True): cv2.COLOR_BGRA2GRAY,
    (4, 3, False): cv2.COLOR_RGBA2RGB,
    (4, 3, True): cv2.COLOR_BGRA2RGB,
}


@dataclass(frozen=True)
class InputFormat:
    """The size that a model takes, and how a picture is brought to it.

    `crop` keeps the largest centred part that has the model's shape, times `crop_fraction`.
    """

    height: int
    width: int
    channels: int
    resize: Literal["stretch", "crop"] = "stretch"
    crop_fraction: float = 1.0

    def __post_init__(self) -> None:
        if not (1 <= self.height <= MAX_SIDE and 1 <= self.width <= MAX_SIDE):
            raise EdgeGuardError(f"an input side must be from 1 to {MAX_SIDE} pixels")
        if self.channels not in (1, 3) or self.resize not in ("stretch", "crop"):
            raise EdgeGuardError("an input has 1 or 3 channels and is resized by stretch or crop")
        if not 0 < self.crop_fraction <= 1:
            raise EdgeGuardError("--crop-fraction must be above 0 and at most 1")

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.height, self.width, self.channels

    def prepare(self, image: Pixels, bgr: bool = False) -> Pixels:
        """`image` at this size, in RGB or grey. One that has the size already is not cropped."""
        if image.shape[:2] != (self.height, self.width):
            if self.resize == "crop":
                image = self._centre(image)
            image = resize(image, self.height, self.width)
        return convert_colour(image, self.channels, bgr).reshape(self.shape)

    def _centre(self, image: Pixels) -> Pixels:
        rows, columns = image.shape[:2]
        zoom = min(rows / self.height, columns / self.width) * self.crop_fraction
        height, width = max(1, round(self.height * zoom)), max(1, round(self.width * zoom))
        top, left = (rows - height) // 2, (columns - width) // 2
        return image[top : top + height, left : left + width]


def validate(image: Pixels) -> None:
    if not isinstance(image, np.ndarray):
        kind = "None (did reading it fail?)" if image is None else type(image).__name__
        raise DataError(f"an image must be a uint8 numpy array, not {kind}")
    if image.dtype != np.uint8:
        raise DataError(
            f"an image must be uint8, not {image.dtype}; "
            "pass pixels from 0 to 255, since the guard scales them itself"
        )
    if not image.size or not (image.ndim == 2 or (image.ndim == 3 and image.shape[2] in (1, 3, 4))):
        raise DataError(f"an image must be H×W or H×W×C with 1, 3 or 4 channels, not {image.shape}")


def convert_colour(image: Pixels, channels: int, bgr: bool) -> Pixels:
    """`image` in grey, in RGB, or in RGB with a fourth channel of 255."""
    has = image.shape[2] if image.ndim == 3 else 1
    if has == channels == 4:
        return convert_colour(convert_colour(image, 3, bgr), 4, False)
    conversion = _CONVERSIONS.get((has, channels, bgr))
    return image if conversion is None else cv2.cvtColor(image, conversion)


def batch_size(height: int, width: int) -> int:
    """How many images to run at once, so that memory stays about level whatever their size."""
    return max(1, min(256, BATCH_PIXELS // (height * width)))


def resize(image: Pixels, height: int, width: int) -> Pixels:
    """Anti-aliased like `INTER_AREA`, and several times as quick."""
    rows, columns = image.shape[:2]
    large = rows * columns > LARGE_PIXELS and rows >= 4 * height and columns >= 4 * width
    if not (large or rows % height or columns % width):  # whole factors, at which it is quick
        return cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA)
    # Sample bilinearly, then halve: that is an exact box filter, and OpenCV vectorises it.
    stride = MAX_STRIDE if large else FINE_STRIDE
    down, across = _sampled(rows, height, stride), _sampled(columns, width, stride)
    image = cv2.resize(image, (across, down))
    while down > height or across > width:
        down, across = max(height, down // 2), max(width, across // 2)
        image = cv2.resize(image, (across, down))
    return image


def _sampled(source: int, side: int, stride: float) -> int:
    if source <= UNFILTERED_STRIDE * side:
        return side
    side *= 2
    while source > stride * side:
        side *= 2
    return side
