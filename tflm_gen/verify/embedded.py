"""Tests what a host cannot run as C: a model for TFLite Micro, and vector instructions."""

from pathlib import Path

import numpy as np

from tflm_gen.errors import CheckFailed, InputError
from tflm_gen.frontend.reader import read_model
from tflm_gen.ir.graph import Array
from tflm_gen.reference.interpreter import run_model
from tflm_gen.verify.emulator.component import run_component
from tflm_gen.verify.golden.cases import ModelGolden


def check_embedded(folder: Path, golden: ModelGolden) -> tuple[str, bool]:
    """Runs the embedded .tflite on the golden inputs. Returns a report line and the verdict."""
    path = folder / "components" / golden.model.name / "model_data.c"
    stage = f"embedded {golden.model.name}"
    try:
        actual = run_model(read_model(path).graph, golden.inputs).reshape(golden.outputs.shape)
    except (InputError, RuntimeError, ValueError) as error:
        return f"FAIL {stage}: it does not run as the spec's model does: {error}", False
    return _compared(stage, "on LiteRT", golden, actual)


def check_vector_code(folder: Path, golden: ModelGolden, core: str) -> tuple[str, bool]:
    """Runs a compiled model on an emulated Xtensa core. Returns a report line and the verdict."""
    name, graph = golden.model.name, golden.model.graph
    stage = f"vector code of {name}"
    try:
        run = run_component(folder, name, core, golden.inputs, graph.output)
    except (InputError, CheckFailed) as error:
        return f"FAIL {stage}: {error}", False
    return _compared(stage, f"on an interpreted {core}", golden, run.outputs)


def _compared(stage: str, where: str, golden: ModelGolden, actual: Array) -> tuple[str, bool]:
    errors = np.abs(actual.astype(np.float64) - golden.outputs)
    wrong = np.isfinite(golden.outputs) & ~(errors <= golden.tolerances[:, None])
    if not wrong.any():
        return f"ok   {stage}: {actual.size} values, {where}", True
    case, index = np.argwhere(wrong)[0]
    return (
        f'FAIL {stage}: vector "{golden.names[case]}", index {index}: '
        f"expected {golden.outputs[case, index]:.9g}, actual {actual[case, index]:.9g}"
    ), False
