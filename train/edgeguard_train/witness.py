"""Training the witness: a small classifier that is hard to fool, and that notices tampering."""

import math
import tempfile
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from edgeguard.data.dataset import UNLABELLED, Dataset
from edgeguard.resize import Pixels
from edgeguard_export.classifier import Classifier
from edgeguard_export.conversion import open_classifier
from edgeguard_export.signals.witness import with_half_weights
from edgeguard_train.architectures import architecture_for
from edgeguard_train.attacks import shadow
from edgeguard_train.attacks.base import length, per_image, shortfall, to_pixels
from edgeguard_train.attacks.patch import place_patches
from edgeguard_train.augment import Augmentation, augmentation
from edgeguard_train.fitting import Checkpoint, cross_entropy, fit

WIDTH = 0.5
BATCH = 96
STEPS = 3000
MAX_EPOCHS = 100
MAX_IMAGES = 100_000
LABEL_SMOOTHING = 0.05
TAMPERING_WEIGHT = 0.5
# The share of a batch that each family of attack is imitated on. The rest stays clean.
SHARES = {"l2": 0.4, "linf": 0.1, "patch": 0.1, "shadow": 0.15}
UNAUGMENTED = 0.2
MAX_EPSILON = 10 / 255
USUAL_CONTRAST = 0.12
MAX_L2_PER_CONTRAST = 0.14
"""The root mean square of a change, over the standard deviation of the image."""
STEALTH = 0.3
"""How much an attack on the witness cares to look untampered with, beside fooling it."""


def train_witness(
    classifier: Classifier,
    dataset: Dataset,
    families: Collection[str],
    steps: int,
    seed: int,
    checkpoint: Path | None = None,
) -> Classifier:
    """Its outputs are the classifier's classes, then one logit for tampering."""
    card = classifier.card
    batch = dataset.sample(MAX_IMAGES, seed).load(card.input)
    labels = batch.labels
    if (labels == UNLABELLED).any():
        labels = np.where(
            labels == UNLABELLED, classifier.logits(batch.images).argmax(axis=1), labels
        )
    augment = augmentation(card.classifier.get("training", {}).get("augment", "upright"))
    architecture = architecture_for("compact", card.input.shape)
    settings = [sorted(set(families) & set(SHARES)), steps, seed, augment]
    model = fit(
        lambda: architecture.build(card.input.shape, len(card.labels) + 1, WIDTH),
        batch.images,
        labels,
        prepare=lambda images, labels, random: (
            *_tamper(images, augment, families, random),
            labels,
        ),
        loss=_loss,
        epochs=min(MAX_EPOCHS, math.ceil(steps * BATCH / max(BATCH, len(labels)))),
        batch_size=BATCH,
        seed=seed,
        checkpoint=Checkpoint.of(checkpoint, settings, batch.images, labels)
        if checkpoint
        else None,
    )
    with tempfile.TemporaryDirectory() as scratch:
        model.save(Path(scratch, "witness.keras"))
        witness = open_classifier(Path(scratch, "witness.keras"))
    return replace(witness, model=with_half_weights(witness.model))


def _tamper(
    originals: Pixels, augment: Augmentation, families: Collection[str], random: np.random.Generator
) -> tuple[NDArray[Any], ...]:
    """The images, and for each: how far a gradient's sign may then push each pixel, how far the
    gradient itself may push them in root mean square, and whether it is tampered with."""
    count = len(originals)
    # Resampling smooths an image, so without some raw ones, sharpness would pass for tampering.
    raw = per_image(random.random(count) < UNAUGMENTED)
    images = np.where(raw, originals / np.float32(255), augment(originals, random))
    spread = images.std(axis=(1, 2, 3), keepdims=True)
    contrast = np.clip(spread / USUAL_CONTRAST, 0.3, 1)
    kinds = np.array(
        [
            name
            for name, share in SHARES.items()
            for _ in range(round(share * count))
            if name in families
        ]
    )
    kinds = random.permutation(np.append(kinds, [""] * (count - len(kinds))))
    reach = np.zeros((*images.shape[:3], 1), np.float32)

    if (rows := np.flatnonzero(kinds == "shadow")).size:
        pixels = to_pixels(images[rows])
        corners = random.uniform(-shadow.OUTSIDE, 1 + shadow.OUTSIDE, (len(rows), 3, 2))
        cast = shadow.cast(pixels, shadow.darken(pixels, random.uniform(0.3, 0.6)), corners)
        covered = (cast != pixels).mean(axis=(1, 2, 3))
        kinds[rows[(covered < 0.05) | (covered > 0.9)]] = ""  # no edge to see
        images[rows] = cast / 255
    if (rows := np.flatnonzero(kinds == "patch")).size:
        masks = place_patches(images[rows].shape, random.uniform(0.03, 0.12), random)
        colours = random.random(images[rows].shape, np.float32)
        images[rows] += (
            masks * per_image(random.uniform(0.3, 1, len(rows))) * (colours - images[rows])
        )
        reach[rows] = masks * per_image(random.uniform(0, 0.5, len(rows)))
    if (rows := np.flatnonzero(kinds == "linf")).size:
        reach[rows] = contrast[rows] * per_image(random.uniform(0.1, 1, len(rows))) * MAX_EPSILON
    radius = (
        spread * per_image((kinds == "l2") * random.uniform(0.25, 1, count)) * MAX_L2_PER_CONTRAST
    )
    # A sensor's noise is no tampering.
    noise = (
        contrast * per_image(np.maximum(0, random.uniform(-8, 4, count)).astype(np.float32)) / 255
    )
    images += noise * random.standard_normal(images.shape, np.float32)
    return (
        np.round(255 * images.clip(0, 1)) / 255,
        reach,
        radius.astype(np.float32),
        (kinds != "").astype(np.float32),
    )


def _loss(
    model: keras.Model,
    images: tf.Tensor,
    reach: tf.Tensor,
    radius: tf.Tensor,
    tampered: tf.Tensor,
    labels: tf.Tensor,
) -> tf.Tensor:
    rows = tf.where(tf.reduce_max(reach + radius, axis=(1, 2, 3)) > 0)
    chosen, chosen_labels = (tf.gather_nd(tensor, rows) for tensor in (images, labels))
    with tf.GradientTape(watch_accessed_variables=False) as tape:
        tape.watch(chosen)
        outputs = model(chosen, training=False)
        safety = (
            shortfall(outputs[:, :-1], (chosen_labels, 1.0, 0.0), 1.0) + STEALTH * outputs[:, -1]
        )
    slope = tf.tensor_scatter_nd_update(tf.zeros_like(images), rows, tape.gradient(safety, chosen))
    push = reach * tf.sign(slope) + radius * math.sqrt(
        math.prod(images.shape[1:])
    ) * slope / length(slope)
    attacked = tf.stop_gradient(tf.round(255 * tf.clip_by_value(images - push, 0.0, 1.0)) / 255)
    outputs = model(attacked, training=True)
    noticing = tf.nn.sigmoid_cross_entropy_with_logits(0.01 + 0.98 * tampered, outputs[:, -1])
    return cross_entropy(outputs[:, :-1], labels, LABEL_SMOOTHING) + TAMPERING_WEIGHT * noticing
