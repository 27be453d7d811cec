"""Turning a camera's footage into the crops that `watch` would judge in it."""

import tempfile
from dataclasses import replace
from functools import partial
from itertools import groupby

import numpy as np

from edgeguard import video
from edgeguard.boxes import crop
from edgeguard.data.dataset import Dataset, Picture
from edgeguard.errors import DataError
from edgeguard.locators import Finder
from edgeguard.progress import log, progress
from edgeguard.resize import InputFormat, Pixels
from edgeguard.tracking import Tracker

MAX_CROPS = 1_000_000
SIZES_SAMPLED = 1000


def is_footage(dataset: Dataset) -> bool:
    """Videos with no labels. With labels, each frame is taken to show its one object."""
    files = {picture.name.rpartition("#")[0].lower() for picture in dataset.pictures}
    return not dataset.labelled and all(file.endswith(tuple(video.SUFFIXES)) for file in files)


def located(footage: Dataset, finder: Finder, input_format: InputFormat) -> Dataset:
    """The crops wait, at the model's size, in a scratch file."""
    if footage.labelled:
        raise DataError(
            f"{footage.name} has labels, so its pictures are taken for crops; give --unlabelled "
            "to find objects in them, or leave out the locator"
        )
    found: list[Picture] = []
    sizes: list[tuple[int, ...]] = []

    def read(index: int) -> Pixels:
        return np.array(crops[index])

    with tempfile.TemporaryFile() as scratch, progress("locating", len(footage)) as advance:
        for recording, pictures in groupby(footage.pictures, lambda picture: picture.group):
            tracker = Tracker()
            for picture in pictures:
                advance(1)
                try:
                    frame = picture.read()
                except DataError as error:
                    log.warning("skipped: %s", error)
                    footage.unreadable.add(picture.name)
                    continue
                boxes = finder(frame)
                if (len(footage) * len(boxes) if finder.fixed else len(found)) > MAX_CROPS:
                    raise DataError(
                        f"{footage.name} has over {MAX_CROPS:,} crops; give a part of it"
                    )
                numbers = range(len(boxes)) if finder.fixed else tracker.update(boxes)
                for box, number in zip(boxes.tolist(), numbers, strict=True):
                    if (part := crop(frame, box, finder.margin)) is None:
                        continue
                    scratch.write(input_format.prepare(part).tobytes())
                    sizes += [part.shape[:2]] * (len(sizes) < SIZES_SAMPLED)
                    track = f"{recording}/{number}"
                    # The ground slides from tile to tile, so those of one video stay together.
                    together = track if picture.recording and not finder.fixed else recording
                    name, reader = f"{picture.name}/{number}", partial(read, len(found))
                    found.append(
                        Picture(
                            name,
                            reader,
                            recording=together,
                            published=picture.published,
                            track=track,
                        )
                    )
        if not found:
            raise DataError(
                f"the locator finds nothing in {footage.name}; give footage with objects in it, "
                "or --locator none to judge whole frames"
            )
        scratch.flush()
        crops = np.memmap(scratch, np.uint8, "r", shape=(len(found), *input_format.shape))
    log.info("found %d crops in %d frames", len(found), len(footage))
    height, width = np.median(sizes, axis=0).round().astype(int).tolist()
    return replace(footage, pictures=found, size_before_resizing=(height, width))
