"""Does the answer survive a 3×3 median filter? After Feature Squeezing (Xu, Evans and Qi 2018)."""

from edgeguard.card import Signal
from edgeguard_export.classifier import PIXELS, Classifier
from edgeguard_export.graph import Graph, Tensor
from edgeguard_export.signals.base import GAP, Probe, chosen_margin

SIGNAL = Signal("smoothing", "the answer does not survive a light smoothing")


def median_filter(graph: Graph, pixels: Tensor, height: int, width: int) -> Tensor:
    """ONNX has no median, so it is taken from minima and maxima of shifted copies."""

    def middle(a: Tensor, b: Tensor, c: Tensor) -> Tensor:
        return graph.op("Max", graph.op("Min", a, b), graph.op("Min", graph.op("Max", a, b), c))

    def shifted(tensor: Tensor, axis: int, side: int) -> list[Tensor]:
        return [graph.op("Slice", tensor, [start], [start + side], [axis]) for start in range(3)]

    rows = shifted(graph.op("Pad", pixels, [0, 1, 1, 0] * 2, mode="edge"), 1, height)
    return middle(
        graph.op("Max", *shifted(graph.op("Min", *rows), 2, width)),
        middle(*shifted(middle(*rows), 2, width)),
        graph.op("Min", *shifted(graph.op("Max", *rows), 2, width)),
    )


def _measure(graph: Graph, classifier: Classifier) -> Tensor:
    smoothed = median_filter(graph, PIXELS, *classifier.card.input.shape[:2])
    logits = graph.inline(classifier.model, smoothed, "smoothed/")
    margin = chosen_margin(graph, logits, len(classifier.card.labels))
    fall = graph.op("Sub", graph.op("Unsqueeze", GAP, [1]), margin)
    return graph.op("Concat", graph.op("Neg", margin), fall, axis=1)


SMOOTHING = Probe(SIGNAL, _measure)
