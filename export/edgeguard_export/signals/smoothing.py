"""Does the answer survive a light smoothing? After Feature Squeezing (Xu, Evans and Qi 2018).

An attack relies on exact pixels and spends much of its change on fine colour detail, which cameras
hardly record. So the copy is moved by half a pixel, and its colour is blurred more than its
brightness. That is one convolution, and it caught more than a median filter did.
"""

import numpy as np
from numpy.typing import NDArray

from edgeguard.card import Signal
from edgeguard_export.classifier import PIXELS, Classifier
from edgeguard_export.graph import Graph, Tensor
from edgeguard_export.signals.base import GAP, Probe, chosen_margin, logits_of_copy

SIGNAL = Signal("smoothing", "the answer does not survive a light smoothing")
BRIGHTNESS_TAPS = np.array([0, 0, 1, 1, 0, 0]) / 2
COLOUR_TAPS = np.array([1, 3, 4, 4, 3, 1]) / 16


def _kernel(channels: int) -> NDArray[np.float64]:
    brightness = np.full((channels, channels), 1 / channels)
    parts = (brightness, BRIGHTNESS_TAPS), (np.eye(channels) - brightness, COLOUR_TAPS)
    return np.sum([np.multiply.outer(mix, np.outer(taps, taps)) for mix, taps in parts], axis=0)


def _smoothed(graph: Graph, classifier: Classifier) -> Tensor:
    planes = graph.op("Transpose", PIXELS, perm=[0, 3, 1, 2])
    padded = graph.op("Pad", planes, [0, 0, 2, 2, 0, 0, 3, 3], mode="edge")
    smoothed = graph.op("Conv", padded, _kernel(classifier.card.input.channels))
    return graph.op("Transpose", smoothed, perm=[0, 2, 3, 1])


def _measure(graph: Graph, classifier: Classifier) -> Tensor:
    margin = chosen_margin(graph, logits_of_copy(SIGNAL), len(classifier.card.labels))
    fall = graph.op("Sub", graph.op("Unsqueeze", GAP, [1]), margin)
    return graph.op("Concat", graph.op("Neg", margin), fall, axis=1)


SMOOTHING = Probe(SIGNAL, ("smoothing_doubt", "smoothing_fall"), _measure, _smoothed)
