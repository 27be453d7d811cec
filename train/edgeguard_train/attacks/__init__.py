"""Attacks. Each is a function from a task to images; `attack` then judges every result alike."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgeguard.errors import EdgeGuardError
from edgeguard.resize import Pixels
from edgeguard_train.attacks import cw, ddn, deepfool, linf, patch, shadow, square, sticker
from edgeguard_train.attacks.base import Floats, Settings, Task, Victim, to_pixels
from edgeguard_train.attacks.rounding import onto_grid

__all__ = ["METHODS", "Outcome", "Settings", "Task", "Victim", "attack", "method_of"]

RETRY_MARGINS = (0.5, 3.0)


@dataclass(frozen=True)
class Method:
    run: Callable[[Victim, Task, Settings, np.random.Generator], Floats]
    least_distortion: bool = False
    can_target: bool = True
    whole_tracks: bool = False
    options: tuple[str, ...] = ()
    """Which of `epsilon`, `area` and `steps` it heeds."""


METHODS = {
    "cw": Method(cw.cw, least_distortion=True, options=("steps",)),
    "ddn": Method(ddn.ddn, least_distortion=True, options=("steps",)),
    "deepfool": Method(
        deepfool.deepfool, least_distortion=True, can_target=False, options=("steps",)
    ),
    "fgsm": Method(linf.fgsm, options=("epsilon",)),
    "pgd": Method(linf.pgd, options=("epsilon", "steps")),
    "square": Method(square.square, options=("epsilon", "steps")),
    "patch": Method(patch.patch, options=("area", "steps")),
    "sticker": Method(sticker.sticker, whole_tracks=True, options=("area", "steps")),
    "shadow": Method(shadow.shadow, options=("steps",)),
}


@dataclass(frozen=True)
class Outcome:
    originals: Pixels
    images: Pixels
    success: NDArray[Any]
    """Whether the 8-bit image fools the model as deployed, by the margin asked."""
    unrounded: Floats

    @property
    def l2(self) -> Floats:
        return np.asarray(np.linalg.norm(self._changes, axis=1))

    @property
    def linf(self) -> Floats:
        return np.asarray(np.abs(self._changes).max(axis=1, initial=0))

    @property
    def _changes(self) -> Floats:
        changes = (self.images.astype(np.float32) - self.originals) / 255
        return changes.reshape(len(changes), np.prod(changes.shape[1:]))


def method_of(settings: Settings) -> Method:
    if settings.method not in METHODS:
        raise EdgeGuardError(f"--method {settings.method} is not one of {', '.join(METHODS)}")
    method = METHODS[settings.method]
    if settings.targeted and not method.can_target:
        raise EdgeGuardError(f"{settings.method} is untargeted; leave out --targeted, or use cw")
    for option in ("epsilon", "area", "steps"):
        if option not in method.options and getattr(settings, option) != getattr(Settings, option):
            raise EdgeGuardError(f"--{option} has no effect on {settings.method}; leave it out")
    return method


def attack(victim: Victim, task: Task, settings: Settings, random: np.random.Generator) -> Outcome:
    method = method_of(settings)
    unrounded = np.array(method.run(victim, task, settings, random), np.float32)
    images = onto_grid(victim, task, unrounded) if method.least_distortion else to_pixels(unrounded)
    success = victim.judge(images, task) < 0
    for margin in RETRY_MARGINS if method.least_distortion else ():
        # Found but lost in rounding, as on a quantised model: aim further past the boundary.
        found = (unrounded != task.floats).any(axis=(1, 2, 3))
        if (rows := np.flatnonzero(found & ~success)).size:
            further = method.run(
                victim, replace(task[rows], kappa=task.kappa + margin), settings, random
            )
            images[rows] = onto_grid(victim, task[rows], further)
            success[rows] = victim.judge(images[rows], task[rows]) < 0
    return Outcome(task.images, images, success, unrounded)
