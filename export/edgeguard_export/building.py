"""`export` and `calibrate`: from a classifier to a guard."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import TypeVar

from edgeguard.data.dataset import Dataset
from edgeguard.data.labels import match_labels
from edgeguard.data.splits import (
    LIGHT_SHARES,
    THRESHOLD_SHARES,
    Ledger,
    Shares,
    split_for_calibration,
)
from edgeguard.errors import DataError, EdgeGuardError, ModelError
from edgeguard.locators import SIGNS, Locator
from edgeguard_export.calibration import Goal, set_threshold
from edgeguard_export.classifier import Classifier
from edgeguard_export.diagnosis import MIN_ACCURACY, check_accuracy
from edgeguard_export.fusion import fused_guard
from edgeguard_export.guard import Guard, build_guard
from edgeguard_export.int8 import quantise_classifier, with_range_images
from edgeguard_export.quantisation import is_quantised
from edgeguard_export.signals.base import Probe
from edgeguard_export.signals.features import features_probe
from edgeguard_export.signals.gap import gap_vote
from edgeguard_export.signals.noise import noise_vote
from edgeguard_export.signals.smoothing import SMOOTHING
from edgeguard_export.signals.witness import class_order, witness_probe

MIN_TUNE_IMAGES = 20
FIT_PER_CLASS = 10
# Signals are fitted on about this many pixels: 10,000 small images, and fewer large ones.
SAMPLE_PIXELS = 10_000 * 32 * 32
MIN_SAMPLE = 1000

Model = TypeVar("Model", bound=Classifier | Guard)


@dataclass(frozen=True)
class Design:
    """A kind of guard: how it wants new data split, and how it is built from the parts."""

    shares: Shares
    build: Callable[[Classifier, Dataset, Ledger], Guard]
    ledger: Ledger = field(default_factory=Ledger)
    """How the training data of a user's witness was split, if we trained it."""


def gap_guard(classifier: Classifier, noise: float | None = None, seed: int | None = None) -> Guard:
    """The paper's detector, or with `noise`, its ensemble."""
    return build_guard(classifier, "gap", [gap_vote, *([noise_vote(noise, seed)] if noise else [])])


def gap_design(noise: float | None = None) -> Design:
    return Design(THRESHOLD_SHARES, lambda classifier, *_: gap_guard(classifier, noise))


def clean_probes(
    classifier: Classifier, dataset: Dataset, ledger: Ledger
) -> tuple[list[Probe], Dataset]:
    """The signals that need only clean images, and the images on which to scale them."""
    card = classifier.card
    most = max(MIN_SAMPLE, SAMPLE_PIXELS // (card.input.height * card.input.width))
    fit, tune = (ledger.take(dataset, part) for part in ("fit", "tune"))
    if min(len(fit), len(tune)) < MIN_TUNE_IMAGES:
        raise DataError(
            f"{dataset.name} gives {len(fit):,} images to fit signals on and "
            f"{len(tune):,} to tune them, "
            f"and each needs {MIN_TUNE_IMAGES}; add images or recordings, or use --guard gap"
        )
    fit = fit.sample(max(most, FIT_PER_CLASS * len(card.labels)))
    features = features_probe(classifier, (batch.images for batch in fit.batches(card.input)))
    return [SMOOTHING, features], tune.sample(most)


def light_design(witness: Classifier | None = None) -> Design:
    def build(classifier: Classifier, dataset: Dataset, ledger: Ledger) -> Guard:
        probes, tune = clean_probes(classifier, dataset, ledger)
        probes += [own_witness(classifier, witness, tune)] if witness else []
        return fused_guard(classifier, "light", probes, tune.load(classifier.card.input).images)

    return Design(LIGHT_SHARES, build, witness.ledger if witness else Ledger())


def own_witness(classifier: Classifier, witness: Classifier, clean: Dataset) -> Probe:
    """A user's second classifier, once it is seen to agree with the first on clean images."""
    order, sample = class_order(classifier, witness), clean.sample(200)
    ours = classifier.logits(sample.load(classifier.card.input).images).argmax(axis=1)
    theirs = witness.logits(sample.load(witness.card.input).images)[:, order].argmax(axis=1)
    if (agreement := (ours == theirs).mean()) < MIN_ACCURACY:
        raise ModelError(
            f"the witness agrees with the model on {agreement:.0%} of clean images; describe its "
            "input and labels to edgeguard export, and give --witness the file that makes"
        )
    return witness_probe(witness)


def export(classifier: Classifier, threshold: float | None, noise: float | None = None) -> Guard:
    """`threshold` is the paper's T. Without one, the guard still has to be calibrated."""
    guard = gap_guard(classifier, noise)
    if threshold is None:
        return guard
    if not 0 < threshold < math.inf:
        raise EdgeGuardError("--threshold must be above 0, or nothing would ever be flagged")
    return guard.with_threshold(-threshold, {"method": "given"})


def with_locator(opened: Model, locator: Locator) -> Model:
    """A guard remembers the bundled locator, which `watch` then uses unasked."""
    return replace(opened, card=replace(opened.card, locator=SIGNS)) if locator == SIGNS else opened


def in_8_bits(classifier: Classifier, dataset: Dataset, min_accuracy: float) -> Classifier:
    """Checked first, since a mistake in its scaling cannot be mended afterwards."""
    check_accuracy(classifier, match_labels(dataset, classifier.card.labels), min_accuracy)
    return quantise_classifier(classifier, dataset, classifier.ledger)


def calibrate(
    opened: Classifier | Guard,
    dataset: Dataset,
    goal: Goal,
    design: Design | None,
    min_accuracy: float = MIN_ACCURACY,
    int8: bool = False,
) -> Guard:
    """Build `design` around the classifier, or with none, give a guard a new threshold."""
    classifier = opened.classifier if isinstance(opened, Guard) else opened
    dataset = match_labels(dataset, classifier.card.labels)
    known = opened.ledger
    if design:  # what either model was fitted on is spent
        known = design.ledger | classifier.ledger | design.ledger.only("fit")
    shares = design.shares if design else THRESHOLD_SHARES
    if int8 and "fit" not in shares and not is_quantised(classifier.model):
        known = with_range_images(known, dataset)
    dealt = split_for_calibration(dataset, known, shares)
    ledger = known | dealt
    threshold_part = ledger.take(dataset, "threshold")
    goal.check_enough(threshold_part, dataset)
    check_accuracy(classifier, threshold_part if threshold_part.labelled else dataset, min_accuracy)
    if design:
        classifier = quantise_classifier(classifier, dataset, ledger) if int8 else classifier
        added = Ledger(dict(ledger.parts.items() - classifier.ledger.parts.items()))
        guard = replace(design.build(classifier, dataset, ledger), calibration_ledger=added)
    else:
        assert isinstance(opened, Guard), "a bare classifier needs a design"
        guard = replace(opened, calibration_ledger=opened.calibration_ledger | dealt)
    # A model with no names of its own takes those of the data's folders.
    guard = replace(guard, card=replace(guard.card, labels=dataset.classes or guard.card.labels))
    return set_threshold(guard, dataset, goal)
