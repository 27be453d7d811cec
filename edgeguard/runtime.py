"""Running a guard file on images."""

import math
from collections.abc import Iterable
from itertools import compress, islice
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from edgeguard import self_test
from edgeguard.card import Card, find_model
from edgeguard.errors import DataError, EdgeGuardError, ModelError
from edgeguard.resize import Pixels, batch_size
from edgeguard.session import open_session, run
from edgeguard.verdict import Verdict

OUTPUTS = ["logits", "class_id", "gap", "score", "suspicious", "fired"]
NOT_FINITE = ("the classifier's output is not a finite number",)
EMPTY_BOX = ("the box is empty, outside the frame, or not in pixels",)


class Runtime:
    """A loaded guard. It is synchronous, owns no camera, and may be shared between threads.

    >>> guard = Runtime()
    >>> verdict = guard.check(cv2.imread("sign.png"))
    >>> verdict.label, verdict.suspicious
    ('stop', False)

    `model` is a guard file or the name of a bundled one. `color` is the channel order of the
    arrays that you pass. `provider` is auto, cpu, cuda or tensorrt.
    """

    def __init__(
        self,
        model: str | Path | None = None,
        *,
        color: Literal["bgr", "rgb"] = "bgr",
        provider: str = "auto",
        threads: int | None = None,
    ) -> None:
        if str(color).lower() not in ("bgr", "rgb"):
            raise EdgeGuardError(f"color must be 'bgr' or 'rgb', not {color!r}")
        self._bgr = color.lower() == "bgr"
        path = find_model(model)
        self._session = open_session(path, provider, threads)
        self.provider: str = self._session.get_providers()[0]
        self.card = Card.from_metadata(self._session.get_modelmeta().custom_metadata_map, path)
        if self.card.threshold is None:
            raise ModelError(
                f"{path} is not calibrated; run: edgeguard calibrate {path} DATA -o GUARD.onnx"
            )
        if not self_test.passes(self._session, self.card.input, self.card.self_test):
            raise ModelError(self_test.failure(path, self.provider))
        self._reasons = [signal.reason for signal in self.card.signals]
        self._batch_size = batch_size(self.card.input.height, self.card.input.width)

    def check(self, image: Pixels) -> Verdict:
        """Judge a uint8 image of any size: H×W, or H×W×C with 1, 3 or 4 channels."""
        return self._judge(self._prepare(image)[None])[0]

    def check_batch(self, images: Iterable[Pixels]) -> list[Verdict]:
        """Judge many images, which need not have one size."""
        if isinstance(images, np.ndarray) and images.ndim == 3 and images.shape[2] in (1, 3, 4):
            raise DataError("check_batch was given one image; pass a list of them, or use check")
        prepared = map(self._prepare, images)
        verdicts: list[Verdict] = []
        while batch := list(islice(prepared, self._batch_size)):
            verdicts += self._judge(np.array(batch))
        return verdicts

    def check_boxes(self, frame: Pixels, boxes: ArrayLike) -> list[Verdict]:
        """Judge each x1, y1, x2, y2 box, widened by the card's margin and clipped to the frame."""
        _validate(frame)
        crops = [_crop(frame, box, self.card.box_margin) for box in _as_boxes(boxes)]
        verdicts = iter(self.check_batch(crop for crop in crops if crop is not None))
        return [self._empty_box() if crop is None else next(verdicts) for crop in crops]

    def _prepare(self, image: Pixels) -> Pixels:
        _validate(image)
        return self.card.input.prepare(image, self._bgr)

    def _judge(self, images: Pixels) -> list[Verdict]:
        logits, *columns = run(self._session, OUTPUTS, {"image": images})
        with np.errstate(invalid="ignore", over="ignore"):
            confidences = 1 / np.exp(logits - logits.max(axis=1, keepdims=True)).sum(axis=1)
        return [
            Verdict(
                self.card.labels[class_id],
                class_id,
                confidence,
                row,
                gap,
                score,
                suspicious,
                tuple(compress(self._reasons, fired)) if score < math.inf else NOT_FINITE,
            )
            for row, confidence, class_id, gap, score, suspicious, fired in zip(
                logits, confidences.tolist(), *(column.tolist() for column in columns), strict=True
            )
        ]

    def _empty_box(self) -> Verdict:
        logits = np.full(len(self.card.labels), np.nan, np.float32)
        return Verdict("", -1, 0.0, logits, 0.0, math.inf, True, EMPTY_BOX)


def _validate(image: Pixels) -> None:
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


def _as_boxes(boxes: ArrayLike) -> list[list[float]]:
    try:
        array = np.asarray(boxes, float)
    except (TypeError, ValueError):
        raise DataError("boxes must be rows of four numbers: x1, y1, x2, y2") from None
    if array.size and (array.ndim != 2 or array.shape[1] != 4):
        raise DataError(f"boxes must be rows of x1, y1, x2, y2, not an array of {array.shape}")
    return array.reshape(-1, 4).tolist()


def _crop(frame: Pixels, box: list[float], margin: float) -> Pixels | None:
    left, top, right, bottom = box
    height, width = frame.shape[:2]
    # Boxes that run from 0 to 1 by mistake must not be judged by their single pixel.
    in_frame = min(right, width) - max(left, 0) > 1 and min(bottom, height) - max(top, 0) > 1
    if not (in_frame and math.isfinite((right - left) * (bottom - top))):
        return None
    across, down = margin * (right - left), margin * (bottom - top)
    return frame[
        max(0, math.floor(top - down)) : math.ceil(min(height, bottom + down)),
        max(0, math.floor(left - across)) : math.ceil(min(width, right + across)),
    ]
