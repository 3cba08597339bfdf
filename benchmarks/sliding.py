"""Counts a decision on sliding windows, with and without incremental inference, on RV32IMAC.

    python -m benchmarks.sliding                     every recorded row, from $TFLM_GEN_CORPUS
    python -m benchmarks.sliding wide --layers       the rows whose names hold these words

A count runs from pushing a hop's samples to the vote. It is the mean over steady noise, and over
the golden tests' gestures. The exit status is 1 if an output differs from the whole model's.
"""

import json
import sys
import tempfile
from collections import Counter
from collections.abc import Iterable
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import click
import numpy as np

from benchmarks.speed import CODE_ALLOWANCE, corpus_model
from tflm_gen.commands.profiling.inputs import samples
from tflm_gen.commands.profiling.program import build_program
from tflm_gen.frontend.reader import read_model
from tflm_gen.ir.graph import Array
from tflm_gen.project.output.scratch import scratch_folder
from tflm_gen.project.plan import Plan
from tflm_gen.project.planner import make_plan
from tflm_gen.project.render.project import model_files
from tflm_gen.verify.emulator.loading import load_folder

_WINDOWS = 30
_AXES = ["accel_x", "accel_y", "accel_z", "gyro_x", "gyro_y", "gyro_z"]


class SlidingRow(NamedTuple):
    model: str
    hop: int
    target: int


SLIDING_ROWS = (
    SlidingRow("espressif_gesture_f32", 32, 65_000),
    SlidingRow("espressif_gesture_f32", 30, 90_000),
    SlidingRow("gesture_cnn_int8", 16, 36_000),
    SlidingRow("wide_cnn_int8", 20, 55_000),
    SlidingRow("bmi270_conv1d_bn_f32", 12, 250_000),
    SlidingRow("bmi270_conv1d_bn_int8_floatio", 12, 230_000),
    SlidingRow("dilated_causal_int8", 8, 45_000),
)


class Run(NamedTuple):
    instructions: Array
    """Of each decision, like the next."""
    outputs: Array
    by_function: Counter[str]
    """Of the last."""
    ram_bytes: int


def plan_of(row: SlidingRow, is_incremental: bool) -> Plan:
    path = corpus_model(row.model)
    graph = read_model(path).graph
    _, size, channels = graph.input.shape
    sensor = {"type": "custom", "rate_hz": 100, "channels": _AXES[:channels]}
    sensor |= {"accel": {"range_g": 4, "unit": "g"}}
    sensor |= {"gyro": {"range_dps": 250, "unit": "rad/s"}} if channels > 3 else {}
    spec = {"name": "bench", "model": str(path), "target": "esp32c6", "engine": "compiled"}
    window = {"size": size, "hop": row.hop, "incremental": is_incremental}
    labels = [f"class_{number}" for number in range(graph.output.size)]
    with tempfile.TemporaryDirectory() as folder:
        text = json.dumps({**spec, "labels": labels, "sensor": sensor, "window": window})
        (spec_path := Path(folder, "bench.yaml")).write_text(text, encoding="utf-8")
        return make_plan(spec_path)


def run(plan: Plan, stream: Iterable[Array]) -> Run:
    machine, output = build_program(plan, "rv32imac"), plan.model.graph.output
    sample, result = (machine.place(np.zeros(16, np.int32)) for _ in range(2))
    machine.run("bench_pipeline_init")
    counts, outputs, pushing, last = [], [], 0, Counter[str]()
    for values in stream:
        machine.write(sample, values)
        push = machine.call("bench_pipeline_push", sample)
        pushing += push.instructions
        if push.result:
            call = machine.call("bench_pipeline_classify", result)
            counts.append(pushing + call.instructions)
            pushing, last = 0, Counter(call.by_function)
            outputs.append(
                machine.read(machine.run("bench_model_output"), output.dtype, output.size)
            )
    return Run(np.array(counts), np.array(outputs), last, machine.ram_bytes)


def model_flash(plan: Plan) -> int:
    """Without the pipeline."""
    with scratch_folder(model_files(plan)) as folder:
        return load_folder(folder, "rv32imac").flash_bytes


@click.command(help=__doc__.replace("\n\n    ", "\n\n\b\n    "))
@click.argument("words", nargs=-1)
@click.option("--layers", is_flag=True, help="Also print the instructions of each layer.")
def main(words: tuple[str, ...], layers: bool) -> None:
    click.echo(
        "| model | hop | whole | steady | times fewer | target | gestures | times fewer |", nl=False
    )
    click.echo(" after a gap | flash (limit) | RAM (whole) |\n" + "| --- " * 11 + "|")
    are_right = True
    for row in (row for row in SLIDING_ROWS if any(word in row.model for word in words or [""])):
        plans = plan_of(row, False), plan_of(row, True)
        window, reuse = plans[1].spec.window, plans[1].model.deployment.reuse
        first = reuse.phases if reuse else 1
        length = window.size + (first + _WINDOWS - 1) * row.hop
        gestures = np.array([*islice(samples(plans[0].pipeline), length)])
        noise = np.random.default_rng(0).integers(-8192, 8192, gestures.shape, np.int16)
        cells = []
        for stream in (noise, gestures):
            whole, found = (run(plan, stream) for plan in plans)
            before, after = (each.instructions[first:].mean() for each in (whole, found))
            cells += [f"{before:,.0f}"] * (stream is noise) + [
                f"{after:,.0f}",
                f"{before / after:.1f}",
            ]
            cells += [f"{row.target:,}"] * (stream is noise)
            if not np.array_equal(whole.outputs, found.outputs):
                are_right, cells[-1] = False, "WRONG OUTPUT"
            for name, count in found.by_function.items() if layers and stream is noise else ():
                click.echo(f"|   {name} | | | {count:,} |")
        gap = found.instructions[0] - whole.instructions[0] + before
        limit = corpus_model(row.model).stat().st_size + CODE_ALLOWANCE
        cells += [f"{gap:,.0f}", f"{model_flash(plans[1]):,} ({limit:,})"]
        cells += [f"{found.ram_bytes:,} ({whole.ram_bytes:,})"]
        click.echo(f"| {row.model} | {row.hop} | {' | '.join(cells)} |")
    sys.exit(not are_right)


if __name__ == "__main__":
    main()
