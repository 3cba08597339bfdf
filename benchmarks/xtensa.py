"""Counts the compiled engine's instructions on the ESP32 and the ESP32-S3, against ESP-NN's.

    python -m benchmarks.xtensa                      every recorded row, from $TFLM_GEN_CORPUS
    python -m benchmarks.xtensa kws --layers         the rows whose names hold these words

It needs the Xtensa compilers on the PATH, and exits with status 1 if an output is wrong.
"""

import sys
from typing import NamedTuple

import click

from benchmarks.speed import CODE_ALLOWANCE, corpus_model, measure
from tflm_gen.frontend.reader import read_model
from tflm_gen.passes.repair import repair


class XtensaRow(NamedTuple):
    model: str
    chip: str
    esp_nn: int
    """ESP-NN 1.2.3's kernels alone, called layer by layer, without the interpreter and MEAN."""
    target: int


XTENSA_ROWS = (
    XtensaRow("gesture_cnn_int8", "esp32s3", 215_318, 43_000),
    XtensaRow("wide_cnn_int8", "esp32s3", 258_118, 64_000),
    XtensaRow("features_mlp_int8", "esp32s3", 5_615, 1_000),
    XtensaRow("landmarks_mlp_int8", "esp32s3", 317_571, 20_000),
    XtensaRow("mlperf_kws_int8", "esp32s3", 3_660_753, 1_220_000),
    XtensaRow("mlperf_resnet_int8", "esp32s3", 13_378_182, 3_340_000),
    XtensaRow("mlperf_vww_int8", "esp32s3", 11_456_199, 3_810_000),
    XtensaRow("mlperf_ad_int8", "esp32s3", 1_275_729, 60_000),
    XtensaRow("gesture_cnn_int8", "esp32", 991_544, 147_000),
    XtensaRow("wide_cnn_int8", "esp32", 2_261_473, 388_000),
    XtensaRow("mlperf_kws_int8", "esp32", 31_662_359, 6_630_000),
    XtensaRow("mlperf_vww_int8", "esp32", 82_503_770, 19_800_000),
)


@click.command(help=__doc__.replace("\n\n    ", "\n\n\b\n    "))
@click.argument("words", nargs=-1)
@click.option("--chip", help="Measure for this one alone.")
@click.option("--layers", is_flag=True, help="Also print the instructions of each layer.")
def main(words: tuple[str, ...], chip: str | None, layers: bool) -> None:
    click.echo("| model | chip | instructions | target | ESP-NN | times faster |", nl=False)
    click.echo(" flash (limit) | RAM + stack |\n" + "| --- " * 8 + "|")
    are_right = True
    for row in XTENSA_ROWS:
        if chip in (None, row.chip) and any(word in row.model for word in words or [""]):
            path = corpus_model(row.model)
            found = measure(repair(read_model(path)).graph, row.chip)
            counts = (f"{count:,}" for count in (found.instructions, row.target, row.esp_nn))
            flash = f"{found.flash:,} ({path.stat().st_size + CODE_ALLOWANCE:,})"
            ratio = f"{row.esp_nn / found.instructions:.1f}" if found.is_right else "WRONG OUTPUT"
            click.echo(
                f"| {' | '.join([row.model, row.chip, *counts, ratio, flash])} | {found.ram:,} |"
            )
            for name, instructions in found.layers.items() if layers else ():
                click.echo(f"|   {name} | | {instructions:,} |")
            are_right &= found.is_right
    sys.exit(not are_right)


if __name__ == "__main__":
    main()
