"""`--int8`: static quantisation, with onnxruntime's own tool, in standard QDQ form."""

import logging
import tempfile
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnxruntime import quantization

from edgeguard.data.dataset import UNLABELLED, Dataset
from edgeguard.data.labels import match_labels
from edgeguard.data.splits import RANGE_SHARES, Ledger, split_for_calibration
from edgeguard.errors import DataError, ModelError, first_line
from edgeguard.progress import log
from edgeguard_export import tuning
from edgeguard_export.classifier import Classifier
from edgeguard_export.graph import extract, rename

RANGE_IMAGES = 256
MIN_RANGE_IMAGES = 8
IMAGES_AT_ONCE = 8
JUDGED_IMAGES = 2000
MIN_AGREEMENT = 0.8
# Between two convolutions, these keep to 8 bits, which saves converting there and back.
FOLLOWERS = {
    *("Relu", "Clip", "MaxPool", "AveragePool", "GlobalAveragePool"),
    *("Add", "Concat", "Pad"),
}
LARGE_MATRIX = 50_000


def is_quantised(model: onnx.ModelProto) -> bool:
    return any(node.op_type.startswith(("QuantizeLinear", "QLinear")) for node in model.graph.node)


def quantise_classifier(classifier: Classifier, dataset: Dataset, known: Ledger) -> Classifier:
    """Its ranges come from images that then count as fitted on. Others show what it costs."""
    if is_quantised(classifier.model):
        log.info("the model is in 8 bits already")
        return classifier
    dataset, card = match_labels(dataset, classifier.card.labels), classifier.card
    spent = known.only("fit")
    if not spent.take(dataset, "fit"):
        spent |= split_for_calibration(dataset, known, RANGE_SHARES).only("fit")
    ledger = classifier.ledger | spent
    images = ledger.take(dataset, "fit").sample(RANGE_IMAGES).load(card.input).images
    if len(images) < MIN_RANGE_IMAGES:
        raise DataError(
            f"--int8 sets a tenth of the recordings aside and needs {MIN_RANGE_IMAGES} images in "
            f"them, but {dataset.name} gives {len(images)}; add images or recordings"
        )
    quantised = Classifier(quantise(classifier.model, chunks(images)), card, ledger)
    cost = _cost(classifier, quantised, (known | spent).take(dataset, "tune", "threshold", None))
    if cost["agreement"] < MIN_AGREEMENT:
        raise ModelError(
            f"in 8 bits, the model keeps only {cost['agreement']:.0%} of its answers; "
            "leave out --int8"
        )
    return replace(quantised, card=replace(card, classifier={**card.classifier, "int8": cost}))


def chunks(images: NDArray[Any]) -> list[NDArray[Any]]:
    return np.split(images, range(IMAGES_AT_ONCE, len(images), IMAGES_AT_ONCE))


def quantise(model: onnx.ModelProto, batches: Iterable[NDArray[Any]]) -> onnx.ModelProto:
    """Convolutions and large dense layers in 8 bits. The scores at the end stay floats."""
    ends = model.graph.input, model.graph.output
    model = tuning.with_four_input_channels(tuning.with_fused_normalisation(tuning.folded(model)))
    rename(model.graph, lambda name: name)  # names each node, which is how they are chosen
    if not (nodes := _worth_quantising(model)):
        raise ModelError(
            "the model has no float32 convolution or large dense layer that --int8 could speed up; "
            "leave it out"
        )
    log.info("quantising %d operators", len(nodes))
    with tempfile.TemporaryDirectory() as scratch:
        source, result = Path(scratch, "float.onnx"), Path(scratch, "int8.onnx")
        onnx.save(model, source)
        logging.disable(logging.WARNING)  # it advises, on the root logger, what is done above
        try:
            quantization.quantize_static(
                source,
                result,
                _Batches(model.graph.input[0], batches),
                nodes_to_quantize=[node.name for node in nodes],
                op_types_to_quantize=sorted({node.op_type for node in nodes}),
                activation_type=quantization.QuantType.QUInt8,
                per_channel=True,
                # Without VNNI, x86 adds two products in 16 bits, which 8-bit weights overflow.
                reduce_range=True,
                # The mean of each batch's extremes, so one outlier does not coarsen every step.
                extra_options={"CalibMovingAverage": True, "CalibMovingAverageConstant": 0.1},
            )
        except Exception as error:  # it raises many kinds
            raise ModelError(
                f"the model cannot be quantised ({first_line(error)}); leave out --int8"
            ) from None
        finally:
            logging.disable(logging.NOTSET)
        quantised = onnx.load(result)
    del quantised.opset_import[:]
    quantised.opset_import.extend(model.opset_import)
    # Its names would clash with those of a second quantised network in the same guard.
    kept = {value.name for end in ends for value in end}
    rename(quantised.graph, lambda name: name if name in kept else f"int8/{name}")
    return extract(quantised, *ends)


class _Batches(quantization.CalibrationDataReader):
    def __init__(self, image: onnx.ValueInfoProto, batches: Iterable[NDArray[Any]]) -> None:
        kind = onnx.helper.tensor_dtype_to_np_dtype(image.type.tensor_type.elem_type)
        self._feeds = ({image.name: batch.astype(kind)} for batch in batches)

    def get_next(self) -> dict[str, NDArray[Any]] | None:
        return next(self._feeds, None)


def _worth_quantising(model: onnx.ModelProto) -> list[onnx.NodeProto]:
    floats = {w.name: w for w in model.graph.initializer if w.data_type == onnx.TensorProto.FLOAT}
    weighted = [
        node
        for node in model.graph.node
        if node.op_type in ("Conv", "Gemm", "MatMul") and node.input[1] in floats
    ]
    # The last layer stays as it is: rounded logits would tie, and the gap is their difference.
    heavy = {
        node.name
        for node in weighted[:-1]
        if node.op_type == "Conv" or np.prod(floats[node.input[1]].dims) >= LARGE_MATRIX
    }
    chosen = []
    in_8_bits: set[str] = set()
    for node in model.graph.node:
        sources = node.input if node.op_type in ("Add", "Concat") else node.input[:1]
        if node.name in heavy or (node.op_type in FOLLOWERS and in_8_bits.issuperset(sources)):
            chosen.append(node)
            in_8_bits.update(node.output)
    return chosen


def _cost(before: Classifier, after: Classifier, unseen: Dataset) -> dict[str, Any]:
    rows = [
        np.column_stack(
            [batch.labels, *(each.logits(batch.images).argmax(axis=1) for each in (before, after))]
        )
        for batch in unseen.sample(JUDGED_IMAGES).batches(before.card.input)
    ]
    if not rows:
        raise DataError(f"{unseen.name} has no held-out images on which to check --int8; add some")
    labels, old, new = np.concatenate(rows).T
    known = labels != UNLABELLED
    return {
        "images": len(labels),
        "agreement": float(np.mean(old == new)),
        "accuracy_before": float(np.mean((old == labels)[known])) if known.any() else None,
        "accuracy_after": float(np.mean((new == labels)[known])) if known.any() else None,
    }
