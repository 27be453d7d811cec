"""`export` and `calibrate`: from a classifier to a guard."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

from edgeguard.data.dataset import Dataset
from edgeguard.data.labels import match_labels
from edgeguard.data.splits import THRESHOLD_SHARES, Ledger, Shares, split_for_calibration
from edgeguard.errors import EdgeGuardError
from edgeguard_export.calibration import Goal, set_threshold
from edgeguard_export.classifier import Classifier
from edgeguard_export.diagnosis import MIN_ACCURACY, check_accuracy
from edgeguard_export.guard import Guard, build_guard
from edgeguard_export.signals.gap import gap_vote
from edgeguard_export.signals.noise import noise_vote


@dataclass(frozen=True)
class Design:
    """A kind of guard: how it wants new data split, and how it is built from the parts."""

    shares: Shares
    build: Callable[[Classifier, Dataset, Ledger], Guard]


def gap_guard(classifier: Classifier, noise: float | None = None, seed: int | None = None) -> Guard:
    """The paper's detector, or with `noise`, its ensemble."""
    return build_guard(
        classifier, "gap", [gap_vote(), *([noise_vote(noise, seed)] if noise else [])]
    )


def gap_design(noise: float | None = None) -> Design:
    return Design(THRESHOLD_SHARES, lambda classifier, *_: gap_guard(classifier, noise))


def export(classifier: Classifier, threshold: float | None, noise: float | None = None) -> Guard:
    """`threshold` is the paper's T. Without one, the guard still has to be calibrated."""
    guard = gap_guard(classifier, noise)
    if threshold is None:
        return guard
    if not 0 < threshold < math.inf:
        raise EdgeGuardError("--threshold must be above 0, or nothing would ever be flagged")
    return guard.with_threshold(-threshold, {"method": "given"})


def calibrate(
    opened: Classifier | Guard,
    dataset: Dataset,
    goal: Goal,
    design: Design | None,
    min_accuracy: float = MIN_ACCURACY,
) -> Guard:
    """Build `design` around the classifier, or with none, give a guard a new threshold."""
    classifier = opened.classifier if isinstance(opened, Guard) else opened
    dataset = match_labels(dataset, classifier.card.labels)
    known = classifier.ledger if design else opened.ledger
    dealt = split_for_calibration(dataset, known, design.shares if design else THRESHOLD_SHARES)
    ledger = known | dealt
    threshold_part = ledger.take(dataset, "threshold")
    goal.check_enough(threshold_part, dataset)
    check_accuracy(classifier, threshold_part, min_accuracy)
    if design:
        guard = replace(design.build(classifier, dataset, ledger), calibration_ledger=dealt)
    else:
        assert isinstance(opened, Guard), "a bare classifier needs a design"
        guard = replace(opened, calibration_ledger=opened.calibration_ledger | dealt)
    # A model with no names of its own takes those of the data's folders.
    guard = replace(guard, card=replace(guard.card, labels=dataset.classes or guard.card.labels))
    return set_threshold(guard, dataset, goal)
