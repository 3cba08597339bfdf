"""Counts the compiled engine's instructions, flash and RAM on emulated RISC-V.

    python -m benchmarks.speed                       every recorded row, from $TFLM_GEN_CORPUS
    python -m benchmarks.speed gru mlperf_ad         the rows whose names hold these words
    python -m benchmarks.speed my.tflite --layers    any model, with each layer's share

It exits with status 1 if an output is wrong or a figure is over its limit.
"""

import os
import statistics
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import click
import numpy as np

from benchmarks.recorded import ROWS, Row
from tflm_gen.backends.compiled.engine import deploy
from tflm_gen.backends.input_range import InputRange
from tflm_gen.errors import InputError
from tflm_gen.frontend.reader import read_model
from tflm_gen.ir.graph import Array, Graph
from tflm_gen.passes.repair import repair
from tflm_gen.pipeline.chips import CHIPS
from tflm_gen.project.output.scratch import scratch_folder
from tflm_gen.project.render.compiled import component_files
from tflm_gen.reference.equivalence import FLOAT_TOLERANCE
from tflm_gen.reference.interpreter import run_model
from tflm_gen.verify.emulator.component import run_component

CHIP_NAMES = {"rv32imac": "esp32c5", "rv32imafc": "esp32p4"}
CODE_ALLOWANCE = 12 * 1024
"""Flash that a model may take beyond the size of its file."""
INPUTS = 10
HEADINGS = (
    *("model", "ISA", "instructions", "target", "ceiling", "best peer", "times faster"),
    *("esp-tflite-micro", "flash (limit)", "RAM + stack (limit)", "verdict"),
)


@dataclass(frozen=True)
class Measurement:
    instructions: int
    layers: dict[str, int]
    flash: int
    ram: int
    is_right: bool


def measure(graph: Graph, isa: str, given: InputRange | None = None) -> Measurement:
    """`isa` is a RISC-V `-march`, or an Xtensa chip."""
    deployment = deploy(graph, CHIPS[CHIP_NAMES.get(isa, isa)].target, given)
    inputs = _random_inputs(graph)
    with scratch_folder(component_files("model", deployment, "static")) as folder:
        run = run_component(folder, "model", isa, inputs, graph.output)
    expected = run_model(graph, inputs).astype(np.float64)
    is_float = graph.output.dtype == "float32"
    allowed = FLOAT_TOLERANCE * max(1, np.abs(expected).max()) if is_float else 0
    median = statistics.median_low(call.instructions for call in run.invokes)
    typical = next(call for call in run.invokes if call.instructions == median)
    return Measurement(
        instructions=round(statistics.median(call.instructions for call in run.invokes)),
        layers={s.name: typical.by_function.get(s.name, 0) for s in deployment.program.steps},
        flash=run.machine.flash_bytes,
        ram=run.machine.ram_bytes + max(call.stack_bytes for call in run.invokes),
        is_right=bool(np.abs(run.outputs - expected).max() <= allowed),
    )


def _random_inputs(graph: Graph) -> Array:
    random, shape = np.random.default_rng(0), (INPUTS, graph.input.size)
    if graph.input.dtype == "float32":
        return random.normal(size=shape).astype(np.float32)
    limits = np.iinfo(graph.input.dtype)
    return random.integers(limits.min, limits.max + 1, shape).astype(graph.input.dtype)


def _cases(words: tuple[str, ...]) -> Iterator[tuple[Path, str, Row | None]]:
    files = [word for word in words if word.endswith(".tflite")]
    yield from ((Path(file), isa, None) for file in files for isa in CHIP_NAMES)
    for row in ROWS:
        if not words or any(word in row.model for word in words):
            yield corpus_model(row.model), row.isa, row


def corpus_model(name: str) -> Path:
    corpus = os.environ.get("TFLM_GEN_CORPUS")
    if not (found := corpus and sorted(Path(corpus).rglob(f"{name}.tflite"))):
        raise click.UsageError(f"set TFLM_GEN_CORPUS to a folder with {name}.tflite")
    return found[0]


def _faults(found: Measurement, flash_limit: int, row: Row | None) -> list[str]:
    checks = {
        "WRONG OUTPUT": not found.is_right,
        "OVER CEILING": row and found.instructions > row.ceiling,
        "OVER FLASH": found.flash > flash_limit,
        "OVER RAM": row and row.ram_limit and found.ram > row.ram_limit,
    }
    return [fault for fault, applies in checks.items() if applies]


def _figures(found: Measurement, flash_limit: int, row: Row | None) -> list[str]:
    recorded = ["-"] * 5
    if row:
        recorded = [f"{row.target:,}", f"{row.ceiling:,}", f"{row.best_peer:,} ({row.peer_name})"]
        recorded += [f"{row.best_peer / found.instructions:.1f}", f"{row.esp_tflm:,}"]
    ram = f"{found.ram:,}" + (f" ({row.ram_limit:,})" if row and row.ram_limit else "")
    return [f"{found.instructions:,}", *recorded, f"{found.flash:,} ({flash_limit:,})", ram]


def _print_row(*cells: str) -> None:
    click.echo(f"| {' | '.join(cells)} |")


@click.command(help=__doc__.replace("\n\n    ", "\n\n\b\n    "))
@click.argument("models", nargs=-1)
@click.option("--isa", type=click.Choice(list(CHIP_NAMES)), help="Measure for this one alone.")
@click.option("--layers", is_flag=True, help="Also print the instructions of each layer.")
def main(models: tuple[str, ...], isa: str | None, layers: bool) -> None:
    cases = [case for case in _cases(models) if isa in (None, case[1])]
    if not cases:
        raise click.UsageError("no recorded row has such a name, and none is a .tflite file")
    _print_row(*HEADINGS)
    _print_row(*["---"] * len(HEADINGS))
    failed = False
    for path, case_isa, row in cases:
        try:
            found = measure(repair(read_model(path)).graph, case_isa)
        except InputError as error:
            raise click.UsageError(str(error)) from error
        flash_limit = path.stat().st_size + CODE_ALLOWANCE
        faults = _faults(found, flash_limit, row)
        verdict = (
            "right"
            if not row
            else "target met"
            if found.instructions <= row.target
            else "under ceiling"
        )
        _print_row(
            path.stem, case_isa, *_figures(found, flash_limit, row), ", ".join(faults) or verdict
        )
        for name, instructions in found.layers.items() if layers else ():
            _print_row(f"  {name}", "", f"{instructions:,}")
        failed |= bool(faults)
    sys.exit(failed)


if __name__ == "__main__":
    main()
