"""`tflm-gen eval`: scores a spec's model on recordings."""

import json
from pathlib import Path
from typing import Literal

import click

from tflm_gen.commands.options import PATH, spec_argument


def _share(context: click.Context, option: click.Parameter, value: float | None) -> float | None:
    if value is not None and not 0 <= value <= 1:
        raise click.BadParameter("give a share from 0 to 1, such as 0.9")
    return value


@click.command("eval")
@spec_argument
@click.argument("data", type=PATH, nargs=-1, required=True)
@click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
@click.option("--plots", type=PATH, metavar="DIR", help="Draw confusion.png and timeline.png here.")
@click.option(
    "--min-accuracy",
    type=float,
    callback=_share,
    metavar="SHARE",
    help="Exit with status 1 below this accuracy, from 0 to 1.",
)
@click.option(
    "--split",
    type=click.Choice(["training", "validation", "testing"]),
    help="Score only this part of the set.",
)
@click.option("--label", help="The label of files that hold none, in place of their names.")
def command(
    spec: Path,
    data: tuple[Path, ...],
    as_json: bool,
    plots: Path | None,
    min_accuracy: float | None,
    split: Literal["training", "validation", "testing"] | None,
    label: str | None,
) -> None:
    """Score the model on recordings, as the chip would run it.

    DATA is any number of files and folders: CSV, serial logs, .npz or Edge Impulse exports.
    """
    from rich.console import Console

    from tflm_gen.commands.evaluation import report
    from tflm_gen.commands.evaluation.evaluate import with_sensor
    from tflm_gen.commands.evaluation.progress import evaluate_files
    from tflm_gen.project.checking import load_checked
    from tflm_gen.recordings.load import Loader

    checked = with_sensor(load_checked(spec))
    result = evaluate_files(checked, Loader(checked.spec, data, label, split))
    for warning in result.warnings:
        click.echo(f"warning: {warning}", err=True)
    if as_json:
        click.echo(json.dumps(report.as_json(result), indent=2))
    else:
        report.show(result, Console())
    if plots:
        from tflm_gen.commands.evaluation.pictures import save_pictures

        for path in save_pictures(result, plots):
            click.echo(f"Wrote {path}", err=True)
    if min_accuracy is not None:
        result.require_accuracy(min_accuracy)
