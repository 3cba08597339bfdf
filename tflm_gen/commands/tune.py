"""`tflm-gen tune`: chooses a spec's decision from recordings."""

import json
from functools import partial
from pathlib import Path
from typing import Literal

import click

from tflm_gen.commands import options
from tflm_gen.errors import refuse


@click.command("tune")
@options.spec_argument
@options.data_argument
@options.false_limit_option("The most false triggers an hour.  [default: as many as there are now]")
@click.option("--write", is_flag=True, help="Update SPEC, and keep its comments.")
@options.json_option
@click.option("--plots", type=options.PATH, metavar="DIR", help="Draw trade-off.png here.")
@options.split_option
@options.label_option
def command(
    spec: Path,
    data: tuple[Path, ...],
    max_false_per_hour: float | None,
    write: bool,
    as_json: bool,
    plots: Path | None,
    split: Literal["training", "validation", "testing"] | None,
    label: str | None,
) -> None:
    """Find the decision that catches the most gestures under a limit on false triggers.

    DATA is recordings of the gestures and of ordinary life, as for `eval`, that the model was not
    trained on.
    """
    from tflm_gen.commands.evaluation.progress import score_files
    from tflm_gen.commands.evaluation.report import show
    from tflm_gen.commands.tuning import report
    from tflm_gen.commands.tuning.tune import tune
    from tflm_gen.commands.tuning.writing import write_decision
    from tflm_gen.project.checking import load_checked
    from tflm_gen.recordings.load import Loader
    from tflm_gen.verify.recognizer import Recognizer

    recognizer = Recognizer.of(load_checked(spec))
    loader = Loader(recognizer.spec, data, label, split)
    scores = score_files(recognizer, loader)
    # It would take every gesture but the first for a repeat, and tune those away.
    refuse(loader.pauses.undivided.problems())
    warnings = options.warn(loader.notes.problems())
    tuned = tune(scores, max_false_per_hour, lambda more: warnings.extend(options.warn(more)))
    if as_json:
        click.echo(json.dumps(report.as_json(tuned) | {"warnings": warnings}, indent=2))
    else:
        show(report.tuning_report(tuned))
    if plots:
        from tflm_gen.commands.evaluation.pictures import save_pictures

        save_pictures({"trade-off.png": partial(report.trade_off_picture, tuned)}, plots)
    if write:
        is_changed = write_decision(recognizer.spec, tuned.after.spec)
        click.echo(
            f"Updated {spec}" if is_changed else f"{spec} has this decision already", err=True
        )
