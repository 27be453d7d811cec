"""`edgeguard check`."""

from pathlib import Path
from typing import Annotated

import typer

from edgeguard import images
from edgeguard.card import DEFAULT_GUARD
from edgeguard.cli import options
from edgeguard.cli.output import describe_verdict, say, say_json
from edgeguard.data.listing import picture_files
from edgeguard.errors import DataError
from edgeguard.progress import log
from edgeguard.runtime import Runtime


def check(
    paths: Annotated[list[Path], typer.Argument(metavar="IMAGE_OR_FOLDER...")],
    model: options.GuardFile = DEFAULT_GUARD,
    provider: options.Provider = "auto",
    threads: options.Threads = None,
    json: options.Json = False,
) -> None:
    """Judge pictures. Exits with 1 if any is suspicious, and 2 if any cannot be read."""
    files = [file for path in paths for file in picture_files(path)]
    guard = Runtime(model, color="rgb", provider=provider, threads=threads)
    suspicious = unreadable = 0
    for file in files:
        try:
            verdict = guard.check(images.read_image(file)).to_dict()
        except DataError as error:
            log.error("error: %s", error)
            unreadable += 1
            continue
        suspicious += verdict["suspicious"]
        if json:
            say_json({"event": "image", "file": str(file), **verdict})
        else:
            say(f"{file}  {describe_verdict(verdict)}")
    if len(files) > 1:
        log.info("%d images: %d suspicious, %d unreadable", len(files), suspicious, unreadable)
    raise typer.Exit(2 if unreadable else 1 if suspicious else 0)
