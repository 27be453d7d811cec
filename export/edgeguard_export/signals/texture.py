"""Grain that cameras do not make: strong from pixel to pixel, and unlike in each colour."""

from edgeguard.card import Signal
from edgeguard_export.classifier import PIXELS, Classifier
from edgeguard_export.graph import Graph, Tensor
from edgeguard_export.signals.base import Probe
import numpy as np

SIGNAL = Signal("texture", "the picture has an unnatural grain")


def _measure(graph: Graph, classifier: Classifier) -> Tensor:
    channels = classifier.card.input.channels
    colours = np.array([[1, 1, 1], [1, -2, 1], [1, 0, -1]]) if channels == 3 else np.ones((1, 1))
    fine = np.outer([1, -2, 1], [1, -2, 1]) / 6
    kernel = colours[:, :, None, None] * fine / np.linalg.norm(colours, axis=1)[:, None, None, None]
    planes = graph.op("Transpose", PIXELS, perm=[0, 3, 1, 2])
    grain = graph.op("Abs", graph.op("Conv", planes, kernel))
    local = graph.op("AveragePool", grain, kernel_shape=[4, 4], strides=[2, 2])
    found = graph.op(
        "Concat", graph.op("GlobalAveragePool", grain), graph.op("GlobalMaxPool", local), axis=1
    )
    found = graph.op("Log", graph.op("Add", graph.op("Flatten", found), 0.1))
    centred = graph.op("Sub", PIXELS, graph.reduce("ReduceMean", PIXELS, [1, 2, 3], keep=True))
    contrast = graph.op(
        "Flatten", graph.reduce("ReduceMean", graph.op("Abs", centred), [1, 2, 3], keep=True)
    )
    return graph.op("Concat", found, graph.op("Log", graph.op("Add", contrast, 1.0)), axis=1)


TEXTURE = Probe(SIGNAL, _measure)
