"""tflm-gen convert"""

from pathlib import Path

import click

from tflm_gen.commands.options import PATH, spec_argument


@click.command("convert")
@spec_argument
@click.argument("keras_model", type=PATH)
@click.argument("data", type=PATH, nargs=-1)
@click.option(
    "--int8/--float",
    default=None,
    help="Quantize, calibrating on DATA, or do not.  [default: float, but int8 for an encoder]",
)
@click.option(
    "--max-loss",
    type=click.FloatRange(0, 100),
    default=2.0,
    show_default=True,
    metavar="POINTS",
    help="Fail, keeping the old model, if int8 loses more accuracy on DATA than this.",
)
@click.option(
    "--min-accuracy",
    type=click.FloatRange(0, 1),
    metavar="SHARE",
    help="Fail, keeping the old model, if its accuracy on DATA is below this.  "
    "[default: clearly above guessing]",
)
def command(
    spec: Path,
    keras_model: Path,
    data: tuple[Path, ...],
    int8: bool | None,
    max_loss: float,
    min_accuracy: float | None,
) -> None:
    """Convert a Keras model into the .tflite that SPEC names.

    KERAS_MODEL is a .keras or .h5 file, or a SavedModel folder. DATA is files or folders of
    labelled recordings. Needs the `tensorflow` extra.
    """
    from tflm_gen.api import load_spec
    from tflm_gen.commands.conversion.convert import convert

    converted = convert(
        load_spec(spec),
        keras_model,
        data,
        int8=int8,
        max_loss=max_loss,
        min_accuracy=min_accuracy,
        progress=lambda step: click.echo(f"{step} ...", err=True),
    )
    click.echo(converted)
