"""`edgeguard export`."""

from pathlib import Path
from typing import Annotated

import typer

from edgeguard.cli import options
from edgeguard.cli.output import say, say_json, say_next
from edgeguard.extras import needs_extra
from edgeguard.files import check_output


@options.describes_a_model
def export(
    context: typer.Context,
    model: options.Model,
    out: options.Out,
    threshold: Annotated[
        float | None, typer.Option(help="Flag a gap below this, in logits.")
    ] = None,
    noise: options.Noise = None,
    json: options.Json = False,
) -> None:
    """Turn a classifier into one ONNX file with the gap detector, checked against its source."""
    with needs_extra("export", "export"):
        from edgeguard_export import building, conversion

    check_output(out, ".onnx", Path(model))
    classifier = conversion.open_classifier(model, options.model_options(context))
    guard = building.export(classifier, threshold, noise)
    guard.save(out)
    if json:
        say_json({"event": "exported", "file": str(out), "card": guard.card.to_dict()})
        return
    say(f"Wrote {out} ({out.stat().st_size / 1e6:.2f} MB); its logits match those of {model}")
    if threshold is None:
        say_next("calibrate", out, "DATA", "-o", out)
    else:
        say_next("check", "IMAGE", "--model", out)
