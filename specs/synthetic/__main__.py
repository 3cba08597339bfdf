"""Writes made-up recordings, for trying tflm-gen without a board."""

from pathlib import Path

import click

from specs.synthetic.sets import MOVING, sessions, synthesize
from tflm_gen.api import load_spec, save_recordings
from tflm_gen.commands.options import PATH, spec_argument


@click.command()
@spec_argument
@click.argument("folder", type=PATH)
@click.option("--takes", default=50, show_default=True, help="How many for each label.")
@click.option("--sessions", "count", default=0, help="Write so many continuous recordings instead.")
@click.option("--seed", default=100, show_default=True, help="The examples were trained below 100.")
def command(spec: Path, folder: Path, takes: int, count: int, seed: int) -> None:
    """Write synthetic recordings for the example SPEC to FOLDER."""
    example = load_spec(spec)
    if count and example.name.partition("_")[0] not in MOVING:
        raise click.BadParameter("only `wand` and `motion` have them", param_hint="--sessions")
    made = sessions(example, count, seed) if count else synthesize(example, takes, seed)
    save_recordings(example, made, folder)


command()
