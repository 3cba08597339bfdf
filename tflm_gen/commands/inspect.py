"""tflm-gen inspect"""

import json
from dataclasses import asdict
from pathlib import Path

import click

from tflm_gen.commands.options import PATH, json_option
from tflm_gen.pipeline.chips import CHIPS


@click.command("inspect")
@click.argument("model", type=PATH)
@click.option(
    "--target",
    type=click.Choice(list(CHIPS), case_sensitive=False),
    default="esp32c5",
    show_default=True,
    help="The chip, on which the arena depends.",
)
@json_option
def command(model: Path, target: str, as_json: bool) -> None:
    """Show a MODEL's layers and cost, and what each engine can do."""
    from tflm_gen.frontend.reader import read_model

    # A bad file is refused before the engines are loaded.
    source = read_model(model)

    from tflm_gen.commands.inspection.report import report
    from tflm_gen.commands.inspection.summary import summarize

    summary = summarize(source, CHIPS[target])
    click.echo(json.dumps(asdict(summary), indent=2) if as_json else report(summary))
