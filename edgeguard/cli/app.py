"""The commands, as a typer application."""

from importlib import import_module
from typing import Annotated

import typer

import edgeguard
from edgeguard.errors import EdgeGuardError

PANELS = {
    "On the box": ("watch", "check", "info", "bench"),
    "On the workstation": ("train", "attack", "export", "calibrate", "evaluate"),
}


def run(words: list[str]) -> int:
    try:
        return _app("".join(words[:1]))(words, prog_name="edgeguard", standalone_mode=False) or 0
    except typer.TyperException as error:
        raise EdgeGuardError(f"{error.format_message()} See --help.") from None


def _app(wanted: str) -> typer.Typer:
    """With only the command that is wanted, since loading the others would delay its start."""
    app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)
    app.callback(invoke_without_command=True)(_edgeguard)
    panels = {name: panel for panel, names in PANELS.items() for name in names}
    for name in [wanted] if wanted in panels else panels:
        app.command(rich_help_panel=panels[name])(
            getattr(import_module(f"{__package__}.{name}"), name)
        )
    return app


def _edgeguard(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """Tell a vehicle or drone when its image classifier is being fooled."""
    if context.invoked_subcommand is None:
        typer.echo(edgeguard.__version__ if version else context.get_help())
