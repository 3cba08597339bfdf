"""`tflm-gen collect`: records training data from a board."""

from pathlib import Path

import click

from tflm_gen.commands.options import PATH, spec_argument


@click.command("collect")
@spec_argument
@click.option("--port", required=True, help="The board's console, such as /dev/ttyUSB0 or COM3.")
@click.option(
    "--label",
    required=True,
    help="The gesture that you will make, or `background` for ordinary life.",
)
@click.option(
    "--count", type=click.IntRange(1), help="Stop after this many windows, not at Ctrl-C."
)
@click.option(
    "--button", is_flag=True, help="Take one window for each press of the board's button."
)
@click.option(
    "-o",
    "--output",
    "folder",
    type=PATH,
    metavar="DIR",
    help="Where the new file goes.  [default: recordings/<name>]",
)
@click.option(
    "--baud", type=click.IntRange(1), default=115_200, show_default=True, help="Of the console."
)
@click.option(
    "--wait",
    type=click.FloatRange(0),
    default=30,
    show_default=True,
    metavar="SECONDS",
    help="How long to wait for a board that is unplugged or does not answer.",
)
def command(
    spec: Path,
    port: str,
    label: str,
    count: int | None,
    button: bool,
    folder: Path | None,
    baud: int,
    wait: float,
) -> None:
    """Record windows of one gesture from a board, into a new file."""
    from tflm_gen.commands.collection.board import SerialLink
    from tflm_gen.commands.collection.session import collect
    from tflm_gen.pipeline.loader import load_spec

    loaded = load_spec(spec)
    connection = SerialLink(
        port, baud, patience_seconds=wait, command="collect" if button else "stream"
    )
    collect(loaded, connection, label, folder or Path("recordings", loaded.name), count)
