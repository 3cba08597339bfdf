"""Arguments that several commands take."""

from pathlib import Path

import click

PATH = click.Path(path_type=Path)

spec_argument = click.argument("spec", type=PATH)

output_option = click.option(
    "-o",
    "--output",
    "folder",
    type=PATH,
    metavar="DIR",
    help="The project's folder.  [default: generated/<name>]",
)
