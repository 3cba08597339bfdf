"""tflm-gen init"""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING

import click

from tflm_gen.commands.options import PATH
from tflm_gen.errors import bad_file
from tflm_gen.pipeline.boards import BOARDS
from tflm_gen.pipeline.chips import CHIPS
from tflm_gen.pipeline.frameworks import FRAMEWORKS

if TYPE_CHECKING:
    from tflm_gen.ir.graph import Model


@click.command("init")
@click.argument("model", type=PATH)
@click.option("-o", "--output", "path", type=PATH, help="The spec.  [default: <model's name>.yaml]")
@click.option("--target", type=click.Choice(list(CHIPS)), help="The chip.  [default: esp32]")
@click.option("--board", type=click.Choice(list(BOARDS)), help="A preset, instead of a chip.")
@click.option(
    "--framework", type=click.Choice(list(FRAMEWORKS)), default="esp-idf", show_default=True
)
def command(
    model: Path, path: Path | None, target: str | None, board: str | None, framework: str
) -> None:
    """Write a first, commented spec for MODEL.

    MODEL is a .tflite file, a C array of one or, with the `tensorflow` extra, anything that
    `convert` takes.
    """
    from tflm_gen.commands.conversion.saved import GRAPH_FILE, saved_suffix
    from tflm_gen.commands.starter import name_for, write_starter
    from tflm_gen.frontend.reader import read_model, refuse_other_framework

    if board and target:
        raise click.UsageError("a board sets the chip, so give only one of --board and --target")
    chip = CHIPS[BOARDS[board].chip if board else target or "esp32"]
    if not path or path.is_dir() or not path.suffix:
        path = Path(path or "", f"{name_for(model)}.yaml")
    refuse_other_framework(model)
    steps: list[list[object]] = [["build", path]]
    if saved_suffix(model) or (model / GRAPH_FILE).is_file():
        found = _converted(model, path.with_name(f"{name_for(model)}.tflite"))
        steps.insert(0, ["convert", path, model])
    else:
        found = read_model(model)
    questions = write_starter(found, path, chip, board, FRAMEWORKS[framework])
    commands = " and ".join(f"`tflm-gen {shlex.join(map(str, step))}`" for step in steps)
    click.echo(f"Wrote {path}. Go through its comments, then run {commands}.")
    for question in questions:
        click.echo(question)


def _converted(source: Path, path: Path) -> "Model":
    """Converts a Keras model in memory, to learn its shapes. `convert` writes it later."""
    from tflm_gen.commands.conversion.export import export
    from tflm_gen.commands.conversion.network import load_network
    from tflm_gen.frontend.reader import parse_model

    network = load_network(source)
    if not all(network.input_shape):
        cause = "the model's input has a side of no fixed size, so it shows no window"
        cure = "write a spec like the README's, with `window.size`, and run `tflm-gen convert`"
        raise bad_file(source, cause, cure)
    return parse_model(export(network), path)
