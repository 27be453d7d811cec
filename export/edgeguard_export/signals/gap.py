"""The gap between the two highest logits (Kwon, Kim, Yoon and Choi 2021).

An attack of least distortion stops just past the decision boundary, where they nearly tie.
"""

from edgeguard.card import Signal
from edgeguard_export.classifier import Classifier
from edgeguard_export.graph import Graph
from edgeguard_export.signals.base import GAP, Vote, Voter

SIGNAL = Signal("gap", "the two likeliest classes nearly tie")


def gap_vote(slope: float = 1.0, at_tie: float = 0.0) -> Voter:
    """By default the vote is −gap, so that a threshold on it is the paper's T, negated."""

    def add(graph: Graph, _: Classifier) -> Vote:
        lead = graph.op("Mul", graph.op("Unsqueeze", GAP, [1]), slope)
        return Vote(graph.op("Sub", at_tie, lead), (SIGNAL,))

    return add
