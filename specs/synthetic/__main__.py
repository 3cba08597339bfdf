"""Writes made-up recordings, for trying tflm-gen without a board."""

from pathlib import Path

import click

from specs.synthetic.sets import synthesize
from tflm_gen.api import load_spec, save_recordings
from tflm_gen.commands.options import PATH, spec_argument


@click.command()
@spec_argument
@click.argument("folder", type=PATH)
@click.option("--takes", default=50, show_default=True, help="How many for each label.")
@click.option("--seed", default=100, show_default=True, help="The examples were trained below 100.")
def command(spec: Path, folder: Path, takes: int, seed: int) -> None:
    """Write synthetic recordings for the example SPEC to FOLDER."""
    example = load_spec(spec)
    save_recordings(example, synthesize(example, takes, seed), folder)


command()
