"""Counts the instructions of float models that know their sensor's range, on `rv32imac`.

    python -m benchmarks.fixed_point                 every model
    python -m benchmarks.fixed_point gru --layers    those whose names hold a word, layer by layer

The last is from $TFLM_GEN_CORPUS. It exits with status 1 if an output is wrong.
"""

# mypy: allow-untyped-calls

import statistics
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import click
import numpy as np

from benchmarks.speed import INPUTS, corpus_model
from tests.floating import sensor_models as models
from tests.floating.harness import error_and_limit, sensor_range
from tests.support.graphs import as_model
from tflm_gen.backends.compiled.engine import deploy
from tflm_gen.frontend.reader import read_model
from tflm_gen.ir.costs import total_macs
from tflm_gen.ir.graph import Graph
from tflm_gen.passes.repair import repair
from tflm_gen.pipeline.chips import CHIPS
from tflm_gen.project.output.scratch import scratch_folder
from tflm_gen.project.render.compiled import component_files
from tflm_gen.reference.exact import run_exact
from tflm_gen.reference.interpreter import run_model
from tflm_gen.verify.emulator.component import run_component

_FULL_SCALES = {3: (2000,) * 3, 6: (4,) * 3 + (2000,) * 3}
"""By the number of channels: a gyroscope in dps, after any accelerometer in g."""
_LIMIT, _RECURRENT_LIMIT = 4, 6
"""Instructions for each multiply-accumulate."""
MODELS: dict[str, Callable[[], Graph]] = {
    "wand": models.wand,
    "wand, 7 filters": partial(models.wand, filters=7),
    "wand, ReLU6": partial(models.wand, first="RELU6", second="RELU6"),
    "wand, one tanh": partial(models.wand, first="TANH"),
    "dilated residual network": models.temporal,
    "two layers of 3 taps": partial(models.stack, (8, 16), 3),
    "one layer of 10 filters, 3 taps": partial(models.stack, (10,), 3),
    "two layers of 6 filters, 2 taps": partial(models.stack, (6, 6), 2),
    "one layer of 13 filters, 2 taps": partial(models.stack, (13,), 2),
    "one layer of 27 filters, 1 tap": partial(models.stack, (27,), 1),
    "separable convolutions": models.separable,
    "ELU": partial(models.stack, (8, 16), 5, models.elu),
    "swish": partial(models.stack, (8, 16), 5, models.swish),
    "swish, 3 taps": partial(models.stack, (8, 16), 3, models.swish),
    "layer norm": partial(models.stack, (16, 16), 5, models.layer_norm),
    "ReLU, then batch norm": partial(models.stack, (16, 16), 5, models.relu_then_batch_norm),
    "convolution and GRU of 32": partial(models.recurrent, 32),
    "convolution and GRU of 16": models.recurrent,
    "convolution and GRU of 8": models.small_recurrent,
    "bmi270_conv1d_bn_f32": lambda: read_model(corpus_model("bmi270_conv1d_bn_f32")).graph,
}


@dataclass(frozen=True)
class Counts:
    macs: int
    from_floats: int
    from_counts: int
    layers: dict[str, int]
    """From counts."""
    flash: int
    is_right: bool


def count(model: Graph) -> Counts:
    """On noise of a twentieth of the sensor's full scale."""
    graph = repair(as_model(model)).graph
    full_scales = np.array(_FULL_SCALES[graph.input.shape[-1]])
    deployment = deploy(graph, CHIPS["esp32c5"].target, sensor_range(graph, full_scales))
    noise = np.random.default_rng(0).normal(size=(INPUTS, *graph.input.shape))
    inputs = np.float32(np.rint(noise * 32768 / 20) * full_scales / 32768)
    with scratch_folder(component_files("model", deployment, "static")) as folder:
        run = run_component(folder, "model", "rv32imac", inputs.reshape(INPUTS, -1), graph.output)
    calls, outputs = run.invokes, [run.outputs]
    if exponents := deployment.input_exponents:
        machine, calls = run.machine, []
        for row in np.ldexp(inputs.astype(float), np.negative(exponents)):
            machine.write(machine.call("model_mantissas").result, row.astype(np.int32) | 1)
            calls.append(machine.call("model_invoke_on_mantissas"))
            address = machine.call("model_output").result
            outputs.append(machine.read(address, "float32", graph.output.size))
        outputs[1:] = [np.array(outputs[1:])]
    rows = inputs.reshape(INPUTS, -1)
    error, limit = error_and_limit(
        np.array(outputs), run_exact(graph, rows), run_model(graph, rows)
    )
    typical = sorted(calls, key=lambda call: call.instructions)[INPUTS // 2]
    return Counts(
        macs=total_macs(graph),
        from_floats=statistics.median_high(call.instructions for call in run.invokes),
        from_counts=typical.instructions,
        layers={s.name: typical.by_function.get(s.name, 0) for s in deployment.program.steps},
        flash=run.machine.flash_bytes,
        is_right=bool(error <= limit),
    )


@click.command(help=__doc__.replace("\n\n    ", "\n\n\b\n    "))
@click.argument("words", nargs=-1)
@click.option("--layers", is_flag=True, help="Also print the instructions of each layer.")
def main(words: tuple[str, ...], layers: bool) -> None:
    click.echo("| Model | MACs | Instructions | For each MAC | From floats | Flash | Limit |")
    click.echo("|---|--:|--:|--:|--:|--:|--:|")
    is_right = True
    for name, make in MODELS.items():
        if words and not any(word.lower() in name.lower() for word in words):
            continue
        found, limit = count(make()), _RECURRENT_LIMIT if "GRU" in name else _LIMIT
        rate = found.from_counts / found.macs
        verdict = ", missed" * (rate > limit) + ", WRONG OUTPUT" * (not found.is_right)
        click.echo(
            f"| {name} | {found.macs:,} | {found.from_counts:,} | {rate:.2f} "
            f"| {found.from_floats / found.macs:.2f} | {found.flash:,} | {limit}{verdict} |"
        )
        for layer, instructions in found.layers.items() if layers else ():
            click.echo(f"|   {layer} | | {instructions:,} |")
        is_right &= found.is_right
    sys.exit(not is_right)


if __name__ == "__main__":
    main()
