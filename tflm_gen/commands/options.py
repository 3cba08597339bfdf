"""What several commands share: their arguments, and how they warn."""

import math
from collections.abc import Callable, Iterable
from pathlib import Path

import click

Decorator = Callable[[Callable[..., None]], Callable[..., None]]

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


def _rate(context: click.Context, option: click.Parameter, value: float | None) -> float | None:
    if value is not None and not 0 <= value < math.inf:
        raise click.BadParameter("give a number that is 0 or more, such as 2")
    return value


def false_limit_option(text: str) -> Decorator:
    return click.option("--max-false-per-hour", type=float, callback=_rate, metavar="N", help=text)


data_argument = click.argument("data", type=PATH, nargs=-1, required=True)

split_option = click.option(
    "--split",
    type=click.Choice(["training", "validation", "testing"]),
    help="Use only this part of the set.",
)

label_option = click.option(
    "--label", help="The label of files that hold none, in place of their names."
)

json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")


def warn(warnings: Iterable[object]) -> list[str]:
    """Prints each to standard error, and returns their texts."""
    texts = list(map(str, warnings))
    for text in texts:
        click.echo(f"warning: {text}", err=True)
    return texts
