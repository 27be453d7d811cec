"""`edgeguard watch`."""

import signal
import sys
import threading
from collections.abc import Iterable, Iterator
from typing import Annotated

import typer

from edgeguard.card import DEFAULT_GUARD
from edgeguard.cli import options
from edgeguard.cli.output import describe_verdict, printable, say, say_json
from edgeguard.errors import EdgeGuardError
from edgeguard.progress import log
from edgeguard.runtime import Runtime
from edgeguard.watch import events
from edgeguard.watch.events import Event, Region


def watch(
    source: Annotated[
        str | None, typer.Argument(help="A camera's index or path, a video or a folder.")
    ] = None,
    camera: Annotated[int | None, typer.Option(min=0, help="A camera's index.")] = None,
    model: options.GuardFile = DEFAULT_GUARD,
    roi: Annotated[
        str | None, typer.Option(metavar="X,Y,W,H", help="Check only this part.")
    ] = None,
    max_frames: Annotated[int | None, typer.Option(min=1, help="Stop after this many.")] = None,
    stall_timeout: Annotated[
        float,
        typer.Option(min=0.01, help="Seconds without a fresh frame before a camera is stalled."),
    ] = 2.0,
    provider: options.Provider = "auto",
    threads: options.Threads = None,
    json: options.Json = False,
) -> None:
    """Judge every frame of a camera, a video or a folder."""
    chosen = source if camera is None else camera
    if chosen is None or (source is not None and camera is not None):
        raise EdgeGuardError("give one source: --camera 0, a device path, a video or a folder")
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())
    guard = Runtime(model, provider=provider, threads=threads)
    frames = events.open_source(chosen, stall_timeout)
    stream = events.watch(guard, frames, str(chosen), stop, _region(roi), max_frames)
    if sys.stdout.isatty() and not json:
        stream = _with_live_line(stream)
    for event in stream:
        if event["event"] == "status" and event["state"] == "ok" and not event["frames"]:
            log.info("watching %s with %s on %s", chosen, model, guard.provider)
        line = None if json else _worth_a_line(event)
        if not (say_json(event) if json else line is None or say(line)):
            stop.set()
    if event["unreadable"]:
        raise EdgeGuardError(f"{event['unreadable']} file(s) could not be read, and went unchecked")


def _region(text: str | None) -> Region | None:
    if (values := options.numbers(text, "--roi")) is None:
        return None
    if (
        len(values) != 4
        or not all(v.is_integer() for v in values)
        or min(values) < 0
        or 0 in values[2:]
    ):
        raise EdgeGuardError(f"--roi takes X,Y,WIDTH,HEIGHT in whole pixels, not '{text}'")
    left, top, width, height = map(int, values)
    return left, top, width, height


def _describe(event: Event) -> str:
    if event["event"] == "frame":
        return f"frame {event.get('file', event['frame'])}  {describe_verdict(event['objects'][0])}"
    state = (
        event["state"]
        if event["state"] in ("ok", "ended")
        else f"{event['state'].upper()}, nothing is being checked"
    )
    return (
        f"{state}: {event['frames']:,} frames, {event['suspicious']:,} suspicious, "
        f"{event['dropped']:,} dropped, {event['fps']:.0f} a second"
    )


def _worth_a_line(event: Event) -> str | None:
    if event["event"] == "frame":
        return _describe(event) if event["objects"][0]["suspicious"] else None
    return (
        _describe(event)
        if event["state"] != "ok" or (event["frames"] and not sys.stdout.isatty())
        else None
    )


def _with_live_line(stream: Iterable[Event]) -> Iterator[Event]:
    """Pass events on, keeping the newest at the foot of the terminal."""
    from rich.live import Live
    from rich.text import Text

    latest = {"status": Text("waiting for the first frame"), "frame": Text()}
    with Live(
        get_renderable=lambda: Text("\n").join(latest.values()),
        refresh_per_second=8,
        transient=True,
    ):
        for event in stream:
            well = (
                event.get("state") == "ok"
                or not event.get("objects", [{"suspicious": True}])[0]["suspicious"]
            )
            latest[event["event"]] = Text(
                printable(_describe(event)), "green" if well else "bold red"
            )
            if event.get("state", "ok") != "ok":
                latest["frame"] = Text()  # a verdict on a stale frame must not stay in view
            yield event
