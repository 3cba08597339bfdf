"""Runs the model bytes that a project embeds for TFLite Micro, which a host cannot do in C."""

import re
from pathlib import Path

import numpy as np

from tflm_gen.errors import InputError
from tflm_gen.frontend.reader import parse_model
from tflm_gen.reference.interpreter import run_model
from tflm_gen.verify.golden.cases import ModelGolden


def check_embedded(folder: Path, golden: ModelGolden) -> tuple[str, bool]:
    """A line of the report, and whether the bytes give the outputs of the spec's model."""
    path = folder / "components" / golden.model.name / "model_data.c"
    stage = f"embedded {golden.model.name}"
    try:
        digits = re.findall(rb"0x([0-9a-fA-F]{2})\b", path.read_bytes().partition(b"{")[2])
        graph = parse_model(bytes.fromhex(b"".join(digits).decode()), path).graph
        actual = run_model(graph, golden.inputs).reshape(golden.outputs.shape)
    except (OSError, InputError, RuntimeError, ValueError) as error:
        return f"FAIL {stage}: it does not run as the spec's model does: {error}", False
    errors = np.abs(actual.astype(np.float64) - golden.outputs)
    wrong = np.isfinite(golden.outputs) & ~(errors <= golden.tolerances[:, None])
    if not wrong.any():
        return f"ok   {stage}: {actual.size} values, on LiteRT", True
    case, index = np.argwhere(wrong)[0]
    return (
        f'FAIL {stage}: vector "{golden.names[case]}", index {index}: '
        f"expected {golden.outputs[case, index]:.9g}, actual {actual[case, index]:.9g}"
    ), False
