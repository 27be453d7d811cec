"""What every attack is given: a victim, a task and its settings."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from edgeguard.errors import EdgeGuardError
from edgeguard.resize import Pixels
from edgeguard_export.classifier import Classifier
from edgeguard_train.onnx_gradients import differentiable

Floats = NDArray[Any]
"""float32 images from 0 to 1, or one number for each image."""

PIXEL_AXES = (1, 2, 3)
# Success must survive the rounding differences between one processor and another.
SAFETY = 1e-4


@dataclass(frozen=True)
class Settings:
    method: str = "cw"
    targeted: bool = False
    kappa: float = 0.0
    """By how much the wrong class must lead, in logits."""
    epsilon: float = 8 / 255
    """The largest change to a pixel, for attacks that are bounded in that way."""
    area: float | None = None
    """The share of the image that a patch or sticker covers."""
    steps: int | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        if not 0 <= self.kappa < math.inf:
            raise EdgeGuardError("--kappa must be 0 or more")
        if not 1 <= self.epsilon * 255 + 1e-3 <= 255.01:
            raise EdgeGuardError("--epsilon must be from 1/255 to 1, such as 8/255")
        if self.area is not None and not 0 < self.area <= 1:
            raise EdgeGuardError("--area is a share of the image, such as 0.0625")

    @property
    def levels(self) -> int:
        """`epsilon` in whole 8-bit steps."""
        return math.floor(self.epsilon * 255 + 1e-3)


@dataclass(frozen=True)
class Task:
    """Images to change until the model leaves `classes`, or if `targeted`, chooses them."""

    images: Pixels
    classes: NDArray[Any]
    targeted: bool = False
    kappa: float = 0.0
    tracks: NDArray[Any] | None = None
    """Equal numbers mark frames of one object."""

    def __len__(self) -> int:
        return len(self.images)

    def __getitem__(self, rows: Any) -> "Task":
        tracks = None if self.tracks is None else self.tracks[rows]
        return replace(self, images=self.images[rows], classes=self.classes[rows], tracks=tracks)

    @property
    def floats(self) -> Floats:
        return self.images / np.float32(255)

    @property
    def goal(self) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """As tensors, so that compiled code serves every goal without being traced again."""
        sign = -1.0 if self.targeted else 1.0
        return (
            tf.constant(self.classes, tf.int64),
            tf.constant(sign),
            tf.constant(self.kappa, tf.float32),
        )


def shortfall(logits: Any, goal: Any, softness: Any = 0.0) -> tf.Tensor:
    """How many logits the attack is from its goal: below 0 is success.

    With `softness`, all close rivals count, not just the closest, which steadies the gradient.
    """
    classes, sign, kappa = goal
    own = tf.one_hot(classes, tf.shape(logits)[1])
    rivals = logits - 1e30 * own
    weights = tf.stop_gradient(tf.nn.softmax(rivals / tf.maximum(softness, 1e-6)))
    blended = tf.reduce_sum(weights * logits, axis=1)
    rival = tf.stop_gradient(tf.reduce_max(rivals, axis=1) - blended) + blended
    return sign * (tf.reduce_sum(own * logits, axis=1) - rival) + kappa + SAFETY


class Victim:
    """A classifier as attacks see it: differentiable in TensorFlow, and judged in onnxruntime."""

    def __init__(self, classifier: Classifier) -> None:
        self.classifier = classifier
        self._compiled: dict[Callable[..., Any], Any] = {}

    @cached_property
    def _network(self) -> Callable[[tf.Tensor], list[tf.Tensor]]:
        with tf.init_scope():
            return differentiable(self.classifier.model)

    def logits(self, images: tf.Tensor) -> tf.Tensor:
        return self._network(255 * images)[0]

    def shortfall(self, images: tf.Tensor, goal: Any, softness: Any = 0.0) -> tf.Tensor:
        return shortfall(self.logits(images), goal, softness)

    def slope(
        self, images: tf.Tensor, goal: Any, softness: Any = 0.0
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """The shortfall and its gradient."""
        with tf.GradientTape() as tape:
            tape.watch(images)
            short = self.shortfall(images, goal, softness)
        return short, finite_gradient(tape, short, images)

    def constraints(
        self, images: tf.Tensor, goal: Any, softness: Any
    ) -> list[tuple[tf.Tensor, tf.Tensor]]:
        """Each value that must fall below 0, with its gradient."""
        return [self.slope(images, goal, softness)]

    def judge(self, pixels: NDArray[Any], task: Task) -> Floats:
        """The shortfall as deployed. `pixels` run from 0 to 255."""
        return np.array(shortfall(self.classifier.logits(pixels), task.goal))

    def compiled(self, step: Callable[..., Any]) -> Callable[..., Any]:
        """`step(victim, *tensors)` as a graph that is traced once, for any number of images."""

        def call(*arguments: Any) -> Any:
            tensors = tf.nest.map_structure(_as_tensor, arguments)
            if step not in self._compiled:
                self._compiled[step] = tf.function(
                    lambda *inputs: step(self, *inputs),
                    input_signature=tf.nest.map_structure(_any_batch, tensors),
                    autograph=False,
                )
            return self._compiled[step](*tensors)

        return call


def finite_gradient(tape: tf.GradientTape, value: tf.Tensor, images: tf.Tensor) -> tf.Tensor:
    gradient = tape.gradient(value, images, unconnected_gradients="zero")
    return tf.where(tf.math.is_finite(gradient), gradient, 0.0)


def _as_tensor(value: Any) -> tf.Tensor:
    return (
        tf.constant(value, tf.float32) if isinstance(value, float) else tf.convert_to_tensor(value)
    )


def _any_batch(tensor: tf.Tensor) -> tf.TensorSpec:
    return tf.TensorSpec([None, *tensor.shape[1:]] if tensor.shape.rank else [], tensor.dtype)


def dot(first: tf.Tensor, second: tf.Tensor) -> tf.Tensor:
    """One number for each image, shaped to broadcast over it."""
    return tf.reduce_sum(first * second, PIXEL_AXES, keepdims=True)


def length(images: tf.Tensor) -> tf.Tensor:
    return tf.sqrt(dot(images, images) + 1e-24)


def per_image(values: Any) -> Any:
    return values[:, None, None, None]


def cosine(start: float, end: float, step: int, steps: int) -> float:
    return end + (start - end) * (1 + math.cos(math.pi * step / max(1, steps - 1))) / 2


def to_pixels(images: Any) -> Pixels:
    return np.clip(np.rint(np.asarray(images) * 255), 0, 255).astype(np.uint8)
