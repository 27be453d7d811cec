"""The command line. A command parses, calls the library and prints."""

import logging
import os
import sys
from typing import Annotated, NoReturn

import cv2
import typer

import edgeguard
from edgeguard.cli import attack, calibrate, check, evaluate, export, info, train, watch
from edgeguard.cli.output import printable
from edgeguard.errors import EdgeGuardError, first_line
from edgeguard.progress import log

ERROR = 2

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)
for command in (watch.watch, check.check, info.info):
    app.command(rich_help_panel="On the box")(command)
for command in (train.train, attack.attack, export.export, calibrate.calibrate, evaluate.evaluate):  # type: ignore[assignment]
    app.command(rich_help_panel="On the workstation")(command)


@app.callback(invoke_without_command=True)
def edgeguard_options(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """Tell a vehicle or drone when its image classifier is being fooled."""
    if context.invoked_subcommand is None:
        typer.echo(edgeguard.__version__ if version else context.get_help())


class _OneLine(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        print(printable(record.getMessage()), file=sys.stderr)


def main() -> NoReturn:
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    log.handlers, log.propagate = [_OneLine()], False
    log.setLevel(logging.INFO)
    os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
    getattr(cv2.utils, "logging", cv2).setLogLevel(0)  # it moved in OpenCV 4.13
    try:
        status = app(prog_name="edgeguard", standalone_mode=False)
    except EdgeGuardError as error:
        _fail(str(error))
    except typer.TyperException as error:
        _fail(f"{error.format_message()} See --help.")
    except OSError as error:
        _fail(f"{error.filename}: {error.strerror}" if error.filename else first_line(error))
    except Exception as error:  # Python's own status, 1, would read as "something is suspicious"
        if os.environ.get("EDGEGUARD_DEBUG"):
            raise
        _fail(f"{type(error).__name__}: {first_line(error)}; set EDGEGUARD_DEBUG=1 to see where")
    sys.exit(status)


def _fail(message: str) -> NoReturn:
    log.error("error: %s", message)
    sys.exit(ERROR)
