"""Runs a generated model component on the emulator."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tflm_gen.ir.graph import Array, Tensor
from tflm_gen.verify.emulator.emulator import Emulator, Measurement
from tflm_gen.verify.emulator.loading import load_folder


@dataclass(frozen=True)
class ModelRun:
    machine: Emulator
    invokes: list[Measurement]
    outputs: Array
    """One row for each input."""


def run_component(
    folder: Path, name: str, isa: str, inputs: Array, output: Tensor, flags: Iterable[str] = ()
) -> ModelRun:
    """Invoke the compiled component `name`, such as `wand_model`, on each row of `inputs`."""
    machine = load_folder(folder, isa, flags, f"{name}_*")
    machine.call(f"{name}_init")
    invokes, outputs = [], []
    for row in inputs:
        machine.write(machine.call(f"{name}_input").result, row)
        invokes.append(machine.call(f"{name}_invoke"))
        address = machine.call(f"{name}_output").result
        outputs.append(machine.read(address, output.dtype, output.size))
    return ModelRun(machine, invokes, np.array(outputs))
