"""python -m edgeguard_train.locator GTSDB_FOLDER OUTPUT_FOLDER"""

import logging
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import keras
import numpy as np
import onnx
import typer
from numpy.typing import NDArray

from edgeguard.boxes import overlaps
from edgeguard.data.opening import open_dataset
from edgeguard.data.splits import split_for_training
from edgeguard.files import write_atomically
from edgeguard.locators.signs import CLOSE_UP, Network, network, propose
from edgeguard.progress import log
from edgeguard_export import keras_files
from edgeguard_export.graph import FLOAT, Graph, batched
from edgeguard_export.onnx_files import modernise
from edgeguard_export.quantisation import RANGE_IMAGES, chunks, quantise
from edgeguard_train.fitting import Checkpoint, Loss, fit
from edgeguard_train.locator import networks
from edgeguard_train.locator.examples import Examples
from edgeguard_train.locator.scenes import FIT, Scene, read_scenes

BATCH = 96
STEPS_PER_EPOCH = 500
MISTAKE_LOGIT = -6.0
Draw = Callable[[int, np.random.Generator], tuple[NDArray[Any], ...]]


def main(
    gtsdb: Path, out: Path, work: Path = Path("work"), epochs: int = 16, seed: int = 0
) -> None:
    """Train the sign locator. Run it again after a kill, and it resumes."""
    logging.basicConfig(format="%(message)s")
    log.setLevel(logging.INFO)
    scenes, gtsrb = read_scenes(gtsdb, FIT), open_dataset("gtsrb")
    signs = split_for_training(gtsrb).take(gtsrb, "fit").load(CLOSE_UP)
    examples = Examples(scenes, signs.images, signs.labels)

    def train(make_model: Callable[[], keras.Model], draw: Draw, loss: Loss) -> keras.Model:
        slots, name = np.arange(BATCH * STEPS_PER_EPOCH), make_model.__name__
        log.info("training the %s", name)
        return fit(
            make_model,
            slots,
            slots,
            prepare=lambda chosen, _, random: draw(len(chosen), random),
            loss=loss,
            epochs=epochs,
            batch_size=BATCH,
            seed=seed,
            checkpoint=Checkpoint(work / f"{name}.checkpoint", f"{name} {epochs} {seed}"),
        )

    proposer = train(networks.proposer, examples.views, networks.proposer_loss)
    random = np.random.default_rng(seed)
    _export(proposer, examples.views(RANGE_IMAGES, random)[0], out / "proposer.onnx")
    mistakes = _mistakes(network(out / "proposer.onnx"), scenes)
    verifier = train(
        networks.verifier,
        lambda count, random: examples.close_ups(count, mistakes, random),
        networks.verifier_loss,
    )
    _export(verifier, examples.close_ups(RANGE_IMAGES, mistakes, random)[0], out / "verifier.onnx")


def _export(model: keras.Model, typical: NDArray[Any], path: Path) -> None:
    """In 8 bits, from a uint8 `image`."""
    with tempfile.TemporaryDirectory() as scratch:
        model.save(Path(scratch, "network.keras"))
        body = modernise(keras_files.convert(Path(scratch, "network.keras"))[0])
    graph = Graph("locator")
    answers = graph.inline(body, graph.op("Cast", "image", to=FLOAT), "net/")
    image = batched("image", *model.input_shape[1:], kind=onnx.TensorProto.UINT8)
    whole = graph.to_model([image], [batched(answers, *model.output_shape[1:])])
    write_atomically(path, quantise(whole, chunks(typical)).SerializeToString())


def _mistakes(proposer: Network, scenes: Sequence[Scene]) -> NDArray[Any]:
    """A scene's number and a box for each proposal that is no sign, the likeliest first."""
    rows = []
    for number, scene in enumerate(scenes):
        boxes = propose(proposer, scene.image, bgr=False, least=MISTAKE_LOGIT)
        wrong = boxes[overlaps(boxes, scene.boxes).max(axis=1, initial=0) < 0.25]
        rows += [(rank, number, *box) for rank, box in enumerate(wrong)]
    return np.array(sorted(rows))[:, 1:]


if __name__ == "__main__":
    typer.run(main)
