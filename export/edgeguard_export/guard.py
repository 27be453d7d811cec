"""A guard: a classifier, unchanged, with signals, a threshold and a card appended."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

from edgeguard import self_test
from edgeguard.card import METADATA_KEY, STACKED_LOGITS, STACKED_PIXELS, Card
from edgeguard.data.splits import Ledger
from edgeguard.files import write_atomically
from edgeguard.resize import Pixels
from edgeguard.session import Session, open_session
from edgeguard_export.classifier import LOGITS, PIXELS, Classifier, run_in_batches
from edgeguard_export.graph import (
    FLOAT,
    Graph,
    Tensor,
    batched,
    extract,
    metadata_of,
    rename,
    untyped,
)
from edgeguard_export.signals.base import CLASS_ID, GAP, Probe, Vote, Voter, logits_of_copy

IMAGE = "image"
THRESHOLD = "threshold"
VOTES = "votes"
LEDGERS_KEY = "edgeguard.splits"


@dataclass(frozen=True)
class Guard:
    model: onnx.ModelProto
    card: Card
    training_ledger: Ledger = field(default_factory=Ledger)
    calibration_ledger: Ledger = field(default_factory=Ledger)

    @classmethod
    def from_model(cls, model: onnx.ModelProto, path: Path) -> "Guard":
        metadata = metadata_of(model)
        card = Card.from_metadata(metadata, path)
        return cls(model, card, *map(Ledger.from_json, json.loads(metadata.get(LEDGERS_KEY, "[]"))))

    @property
    def ledger(self) -> Ledger:
        return self.training_ledger | self.calibration_ledger

    @cached_property
    def classifier(self) -> Classifier:
        own = self.card
        card = Card(own.labels, own.input, own.box_margin, own.classifier, locator=own.locator)
        stacked = any(STACKED_LOGITS in node.output for node in self.model.graph.node)
        pixels, logits = (STACKED_PIXELS, STACKED_LOGITS) if stacked else (PIXELS, LOGITS)
        ends = [batched(pixels, *card.input.shape)], [batched(logits, len(card.labels))]
        model = _renamed(extract(self.model, *ends), {pixels: PIXELS, logits: LOGITS})
        return Classifier(model, card, self.training_ledger)

    def from_pixels(self, outputs: Sequence[onnx.ValueInfoProto]) -> onnx.ModelProto:
        """The graph cut where it turns to floats, for gradients and for unrounded images."""
        return extract(self.model, [batched(PIXELS, *self.card.input.shape)], outputs)

    def run(self, images: NDArray[Any]) -> dict[str, NDArray[Any]]:
        """Every output but the logits, for uint8 images or for floats from 0 to 255."""
        names = [output.name for output in self.model.graph.output if output.name != LOGITS]
        if images.dtype == np.uint8:
            return run_in_batches(self._session, names, IMAGE, images)
        return run_in_batches(self._unrounded_session, names, PIXELS, images)

    def with_threshold(self, threshold: float, calibration: dict[str, Any]) -> "Guard":
        model = onnx.ModelProto()
        model.CopyFrom(self.model)
        stored = np.array(threshold, np.float32)
        weight = next(weight for weight in model.graph.initializer if weight.name == THRESHOLD)
        weight.CopyFrom(numpy_helper.from_array(stored, THRESHOLD))
        card = replace(self.card, threshold=float(stored), calibration=calibration)
        return replace(self, model=model, card=card)

    def save(self, path: Path) -> None:
        card = replace(self.card, self_test=self_test.answers(self._session, self.card.input))
        ledgers = [self.training_ledger.to_json(), self.calibration_ledger.to_json()]
        metadata = {METADATA_KEY: json.dumps(card.to_dict()), LEDGERS_KEY: json.dumps(ledgers)}
        helper.set_model_props(self.model, metadata)
        write_atomically(path, self.model.SerializeToString())

    @cached_property
    def _session(self) -> Session:
        return open_session(self.model.SerializeToString())

    @cached_property
    def _unrounded_session(self) -> Session:
        return open_session(self.from_pixels(self.model.graph.output).SerializeToString())


def classify(classifier: Classifier, probes: Sequence[Probe] = ()) -> Graph:
    """The start of every guard: from `image` to `pixels`, `logits`, `class_id` and `gap`."""
    graph = Graph("guard", like=classifier.model)
    graph.op("Cast", IMAGE, to=FLOAT, name=PIXELS)
    if copies := {logits_of_copy(p.signal): p.copy(graph, classifier) for p in probes if p.copy}:
        graph.op("Concat", PIXELS, *copies.values(), axis=0, name=STACKED_PIXELS)
        graph.inline(_renamed(classifier.model, {LOGITS: STACKED_LOGITS}), STACKED_PIXELS)
        parts = graph.split(STACKED_LOGITS, 1 + len(copies))
        for name, part in zip([LOGITS, *copies], parts, strict=True):
            graph.op("Identity", part, name=name)
    else:
        graph.inline(classifier.model, PIXELS)
    top_two, classes = graph.multiple("TopK", 2, LOGITS, [2], axis=1)
    graph.op("Gather", classes, 0, axis=1, name=CLASS_ID)
    graph.op("MatMul", top_two, [1.0, -1.0], name=GAP)
    return graph


def _renamed(model: onnx.ModelProto, names: dict[Tensor, Tensor]) -> onnx.ModelProto:
    copy = onnx.ModelProto()
    copy.CopyFrom(model)
    rename(copy.graph, lambda name: names.get(name, name))
    return copy


def meter(
    graph: Graph, card: Card, tensors: list[Tensor]
) -> Callable[[Pixels], list[NDArray[Any]]]:
    """A function from images to the values of `tensors`, for fitting an unfinished graph."""
    ends = [_image_input(card)], [untyped(name) for name in tensors]
    session = open_session(extract(graph.to_model(*ends), *ends).SerializeToString())
    return lambda images: list(run_in_batches(session, tensors, IMAGE, images).values())


def _image_input(card: Card) -> onnx.ValueInfoProto:
    return batched(IMAGE, *card.input.shape, kind=TensorProto.UINT8)


def build_guard(
    classifier: Classifier, kind: str, voters: Sequence[Voter], probes: Sequence[Probe] = ()
) -> Guard:
    """An uncalibrated guard. Until it has a threshold, it finds every image suspicious."""
    graph = classify(classifier, probes)
    votes = [voter(graph, classifier) for voter in voters]
    _add_decision(graph, votes)
    card = replace(
        classifier.card, guard=kind, signals=tuple(s for vote in votes for s in vote.signals)
    )
    outputs = [
        batched(LOGITS, len(card.labels)),
        batched(CLASS_ID, kind=TensorProto.INT64),
        batched(GAP),
        batched("score"),
        batched("suspicious", kind=TensorProto.BOOL),
        batched("fired", len(card.signals), kind=TensorProto.BOOL),
        *(batched(name) for vote in votes for name in vote.shown),
    ]
    return Guard(graph.to_model([_image_input(card)], outputs), card, classifier.ledger)


def _add_decision(graph: Graph, votes: Sequence[Vote]) -> None:
    values = graph.op("Concat", *(vote.value for vote in votes), axis=1, name=VOTES)
    # x − x is 0, or NaN for both NaN and infinity. A sum keeps a NaN where a maximum may not.
    checked = graph.op("Concat", LOGITS, values, axis=1)
    broken = graph.op(
        "IsNaN", graph.reduce("ReduceSum", graph.op("Sub", checked, checked), [1], True)
    )
    score = graph.reduce("ReduceMax", graph.op("Where", broken, np.inf, values), [1], name="score")
    threshold = graph.constant(-np.inf, THRESHOLD)
    graph.op("Greater", score, threshold, name="suspicious")
    fired = []
    for vote in votes:
        over = graph.op("Greater", vote.value, threshold)
        fired.append(graph.op("And", over, vote.blame) if vote.blame else over)
    columns = graph.op("Concat", *fired, axis=1) if fired[1:] else fired[0]
    graph.op("Or", columns, broken, name="fired")
