"""`tflm-gen eval`: scores a spec's recognizer on recordings."""

import json
from pathlib import Path
from typing import Literal

import click

from tflm_gen.commands import options
from tflm_gen.errors import CheckFailed


def _share(context: click.Context, option: click.Parameter, value: float | None) -> float | None:
    if value is not None and not 0 <= value <= 1:
        raise click.BadParameter("give a share from 0 to 1, such as 0.9")
    return value


def _share_option(name: str, text: str) -> options.Decorator:
    return click.option(name, type=float, callback=_share, metavar="SHARE", help=text)


@click.command("eval")
@options.spec_argument
@options.data_argument
@options.json_option
@click.option(
    "--plots", type=options.PATH, metavar="DIR", help="Draw confusion.png and timeline.png here."
)
@_share_option(
    "--min-recall", "Exit with status 1 unless each gesture has this recall, from 0 to 1."
)
@options.false_limit_option("Exit with status 1 unless false triggers are shown to be this rare.")
@_share_option("--min-accuracy", "Exit with status 1 below this accuracy of windows, from 0 to 1.")
@options.split_option
@options.label_option
def command(
    spec: Path,
    data: tuple[Path, ...],
    as_json: bool,
    plots: Path | None,
    min_recall: float | None,
    max_false_per_hour: float | None,
    min_accuracy: float | None,
    split: Literal["training", "validation", "testing"] | None,
    label: str | None,
) -> None:
    """Score the events and the model on recordings, as the chip would run them.

    DATA is any number of files and folders: CSV, serial logs, .npz or Edge Impulse exports.
    Recordings of ordinary life go in a folder named `background`.
    """
    from tflm_gen.commands.evaluation.evaluate import evaluate, with_sensor
    from tflm_gen.project.checking import load_checked
    from tflm_gen.recordings.load import Loader
    from tflm_gen.verify.recognizer import Recognizer

    recognizer = with_sensor(Recognizer.of(load_checked(spec)))
    result = evaluate(recognizer, Loader(recognizer.spec, data, label, split), bool(plots))
    options.warn(result.warnings)
    if as_json:
        from tflm_gen.commands.evaluation import json_report

        click.echo(json.dumps(json_report.as_json(result), indent=2))
    else:
        from tflm_gen.commands.evaluation.report import evaluation_report, show

        show(evaluation_report(result))
    if plots:
        from tflm_gen.commands.evaluation.pictures import evaluation_pictures, save_pictures

        save_pictures(evaluation_pictures(result), plots)
    gates = (
        (min_recall, result.recall_failures),
        (max_false_per_hour, result.false_trigger_failures),
        (min_accuracy, result.accuracy_failures),
    )
    if failures := [text for limit, gate in gates if limit is not None for text in gate(limit)]:
        raise CheckFailed("\n".join(failures))
