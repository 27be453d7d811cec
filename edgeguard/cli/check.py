"""`edgeguard check`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from edgeguard import images
from edgeguard.card import DEFAULT_GUARD
from edgeguard.cli import locating, options
from edgeguard.cli.describing import describe_verdict
from edgeguard.cli.output import say, say_json
from edgeguard.data.listing import picture_files
from edgeguard.errors import DataError
from edgeguard.locators import Finder
from edgeguard.progress import log
from edgeguard.resize import Pixels
from edgeguard.runtime import Runtime


@locating.locates
def check(
    context: typer.Context,
    paths: Annotated[list[Path], typer.Argument(metavar="IMAGE_OR_FOLDER...")],
    model: options.GuardFile = DEFAULT_GUARD,
    provider: options.Provider = "auto",
    threads: options.Threads = None,
    json: options.Json = False,
) -> None:
    """Judge pictures. Exits with 1 if any is suspicious, and 2 if any cannot be read."""
    locator, roi = locating.chosen_locator(context, "none"), locating.chosen_region(context)
    files = [file for path in paths for file in picture_files(path)]
    guard = Runtime(model, color="rgb", provider=provider, threads=threads)
    finder = Finder.of(guard, locator, roi)

    def judge(image: Pixels) -> dict[str, Any]:
        boxes = finder(image)
        verdicts = [each.to_dict() for each in guard.check_boxes(image, boxes, finder.margin)]
        if locator == "none":
            return verdicts[0]
        objects = [v | {"box": box} for v, box in zip(verdicts, boxes.tolist(), strict=True)]
        return {"suspicious": any(each["suspicious"] for each in objects), "objects": objects}

    suspicious = unreadable = 0
    for file in files:
        try:
            result = judge(images.read_image(file))
        except DataError as error:
            log.error("error: %s", error if str(file) in str(error) else f"{file}: {error}")
            unreadable += 1
            continue
        suspicious += result["suspicious"]
        if json:
            say_json({"event": "image", "file": str(file), **result})
        else:
            for line in _describe(result):
                say(f"{file}  {line}")
    if len(files) > 1:
        log.info("%d images: %d suspicious, %d unreadable", len(files), suspicious, unreadable)
    raise typer.Exit(2 if unreadable else 1 if suspicious else 0)


def _describe(result: dict[str, Any]) -> list[str]:
    if "objects" not in result:
        return [describe_verdict(result)]
    return [
        f"{','.join(f'{edge:.0f}' for edge in found['box'])}  {describe_verdict(found)}"
        for found in result["objects"]
    ] or ["nothing found"]
