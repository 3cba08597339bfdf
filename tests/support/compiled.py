"""Compiles a graph with the compiled engine and runs it on this computer."""

import subprocess

import numpy as np
import pytest

from tests.support.graphs import random_inputs
from tests.support.host import SANITIZERS, WARNINGS, compile_c, write_files
from tflm_gen.backends.compiled.engine import deploy
from tflm_gen.pipeline.chips import CHIPS
from tflm_gen.project.render.compiled import component_files
from tflm_gen.reference.interpreter import run_model
from tflm_gen.verify.emulator.component import run_component
from tflm_gen.verify.emulator.xtensa.compiler import xtensa_compiler

MAIN = """
#include <stdio.h>
#include "net.h"

int main(void)
{
    if (net_init() != 0) {
        return 1;
    }
    while (fread(net_input(), sizeof(net_input_t), NET_INPUT_SIZE, stdin) == NET_INPUT_SIZE) {
        if (net_invoke() != 0) {
            return 1;
        }
        fwrite(net_output(), sizeof(net_output_t), NET_OUTPUT_SIZE, stdout);
    }
    return 0;
}
"""


def files_of(graph, chip="esp32c5", placement="static", given=None):
    return component_files("net", deploy(graph, CHIPS[chip].target, given), placement)


def step_names(graph, chip="esp32c5"):
    return [step.role for step in deploy(graph, CHIPS[chip].target).program.steps]


def run_compiled(graph, inputs, folder, chip="esp32c5", flags=("-O0", *SANITIZERS), given=None):
    """The outputs, a row each."""
    write_files(files_of(graph, chip, given=given), folder)
    (folder / "main.c").write_text(MAIN, encoding="utf-8")
    program = compile_c(sorted(folder.glob("*.c")), [folder / "include"], folder / "net", flags)
    content = np.asarray(inputs, graph.input.dtype).tobytes()
    done = subprocess.run([program], input=content, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    return np.frombuffer(done.stdout, graph.output.dtype).reshape(len(inputs), -1)


def trial_inputs(graph, count=6):
    """Random ones, and for an integer input its two extremes too."""
    inputs = random_inputs(graph, count)
    if graph.input.dtype != "float32":
        limits = np.iinfo(graph.input.dtype)
        inputs[0], inputs[1] = limits.min, limits.max
    return inputs


def assert_exact(graph, folder, inputs=None, **options):
    inputs = trial_inputs(graph) if inputs is None else inputs
    outputs = run_compiled(graph, inputs, folder, **options)
    np.testing.assert_array_equal(outputs, run_model(graph, inputs))


def needs_xtensa():
    if not xtensa_compiler("esp32s3"):
        pytest.skip("there is no Xtensa GCC on the PATH; .ci/xtensa/setup unpacks one")


def run_on_xtensa(graph, inputs, folder, chip="esp32s3"):
    """The run of the chip's own code, with its outputs and counts."""
    needs_xtensa()
    write_files(files_of(graph, chip), folder)
    inputs = np.asarray(inputs, graph.input.dtype)
    return run_component(folder, "net", chip, inputs, graph.output, WARNINGS)
