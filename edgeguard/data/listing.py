"""Turning files, with what is known about each, into a data set."""

import os
import re
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

from edgeguard import images, video
from edgeguard.data.dataset import UNLABELLED, Dataset, Picture, Published
from edgeguard.errors import DataError, SourceError
from edgeguard.progress import log

CLUTTER = {"__macosx", "thumbs.db", "desktop.ini", "@eadir"}
PUBLISHED_NAMES: dict[str, Published] = {
    **dict.fromkeys(["train", "training", "final_training"], "train"),
    **dict.fromkeys(["val", "valid", "validation", "dev"], "val"),
    **dict.fromkeys(["test", "testing", "final_test"], "test"),
}


class Entry(NamedTuple):
    path: Path
    name: str
    label: str = ""
    recording: str = ""
    published: Published = ""


def natural_order(text: str) -> list[str | int]:
    """A sort key that puts 2 before 10."""
    return [int(p) if p.isdecimal() else p for p in re.split(r"(\d+)", text.casefold())]


def walk(folder: Path, above: frozenset[Path] = frozenset()) -> Iterator[Path]:
    """Every file below `folder`, in natural order, less what file managers leave behind."""
    real = folder.resolve()
    if real in above:  # a link back up the tree
        return
    for entry in sorted(os.scandir(folder), key=lambda e: (natural_order(e.name), e.name)):
        if entry.name.startswith(".") or entry.name.lower() in CLUTTER:
            continue
        if entry.is_dir():
            yield from walk(folder / entry.name, above | {real})
        else:
            yield folder / entry.name


def keep_suffixes(files: Iterable[Path], suffixes: set[str]) -> list[Path]:
    """The files of these kinds. The others are counted aloud."""
    kept: list[Path] = []
    others: list[Path] = []
    for file in files:
        (kept if file.suffix.lower() in suffixes else others).append(file)
    if kept and others:
        log.info("passed over %d other file(s), such as %s", len(others), others[0])
    return kept


def picture_files(path: Path) -> list[Path]:
    """A file itself, or the pictures below a folder."""
    if not path.exists():
        raise DataError(f"{path} does not exist")
    if not (files := keep_suffixes(walk(path), images.SUFFIXES) if path.is_dir() else [path]):
        raise DataError(f"{path} holds no images")
    return files


def build_dataset(name: str, entries: list[Entry], box_margin: float = 0.0) -> Dataset:
    """A video stands for its frames, which form one recording."""
    labels = {entry.label for entry in entries} - {""}
    classes = tuple(sorted(labels, key=lambda label: (natural_order(label), label)))
    numbers = {label: number for number, label in enumerate(classes)}
    pictures: list[Picture] = []
    unreadable: set[str] = set()
    frames = video.FrameReader()
    for path, file, label, recording, published in entries:
        number = numbers.get(label, UNLABELLED)
        if path.suffix.lower() not in video.SUFFIXES:
            read = partial(images.read_image, path)
            pictures.append(Picture(file, read, number, recording, published))
            continue
        try:
            count = video.count_frames(path)
        except SourceError as error:
            log.warning("skipped: %s", error)
            unreadable.add(file)
            continue
        for index in range(count):
            read = partial(frames.read, path, index)
            pictures.append(Picture(f"{file}#{index}", read, number, recording or file, published))
    if not pictures:
        raise DataError(f"{name} holds no images or videos that can be read")
    return Dataset(name, pictures, classes, box_margin=box_margin, unreadable=unreadable)
