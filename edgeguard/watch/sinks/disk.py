"""Leaving room on the disk."""

import errno
import os
import shutil
from pathlib import Path

from edgeguard.errors import EdgeGuardError

# Enough to finish a video's index, and for the rest of the box to go on working.
RESERVE = 16_000_000


def prepare_folder(folder: Path, option: str) -> None:
    if folder.exists() and not folder.is_dir():
        raise EdgeGuardError(f"{folder} is not a folder; choose another place for {option}")
    folder.mkdir(parents=True, exist_ok=True)
    if not os.access(folder, os.W_OK):
        raise EdgeGuardError(f"cannot write in {folder}; choose another place for {option}")


def check_room(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)  # someone may have cleared it away to make room
    if shutil.disk_usage(folder).free < RESERVE:
        raise OSError(errno.ENOSPC, "the disk is full")
