"""The reference gives what TFLite Micro gives, and the float64 yardstick what LiteRT gives."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from tests.floating.random_graphs import random_case
from tests.model.keras_style import assert_same_on_micro, quantize_lstm
from tests.support.graphs import Net, as_model, gesture_cnn, per_tensor, random_inputs
from tests.support.kernel_cases import KERNEL_CASES, LAYERS, build, running_sum
from tflm_gen.ir.costs import total_macs
from tflm_gen.ir.graph import Tensor, constant
from tflm_gen.passes.repair import repair
from tflm_gen.reference.batch_size import batch_size
from tflm_gen.reference.exact import run_exact
from tflm_gen.reference.interpreter import Interpreted, run_model
from tflm_gen.reference.tensors import dequantize, quantize

EVERY_INT8 = np.arange(-128, 128, dtype=np.int8).reshape(1, 1, 256)

NOT_IN_LITERT = {("ADD_N", "int8"), ("CUMSUM", "int8"), ("ZEROS_LIKE", "int8")}
NOT_IN_LITERT |= {("SQUARED_DIFFERENCE", "int16")}
WRONG_IN_THE_WHEEL = {"RELU6", "SPACE_TO_BATCH_ND"}
"""Kernels that the tflm engine works around."""
NEWER_IN_THE_WHEEL = {("DIV", "int8")} | {
    (k, "int16") for k in ("ABS", "LEAKY_RELU", "RELU", "SUB")
}
"""It works out these factors in float64, and the chip in float32."""


@pytest.mark.parametrize(
    ("kind", "dtype"),
    [
        (kind, dtype)
        for kind, dtype in KERNEL_CASES
        if dtype != "float32"
        and kind not in WRONG_IN_THE_WHEEL
        and (kind, dtype) not in NOT_IN_LITERT | NEWER_IN_THE_WHEEL
    ],
)
def test_each_quantized_kernel_rounds_as_tflite_micro_does(kind, dtype):
    graph = build(LAYERS[kind], dtype)
    assert_same_on_micro(graph, random_inputs(graph, 20))


@given(st.sampled_from(["LOGISTIC", "TANH"]), st.floats(-4, 0.5), st.integers(-128, 127))
@example("LOGISTIC", -2.408184728168357, -62)  # LiteRT's table differs here
def test_sigmoid_and_tanh_round_as_tflite_micro_does(kind, exponent, zero_point):
    net = Net((1, 256), "int8")
    net.input.quantization = per_tensor(10**exponent, zero_point)
    assert_same_on_micro(net.finish(net.op(kind, net.input)), EVERY_INT8)


@pytest.mark.parametrize("cell_scale", [1, 2**-4, 2**-9, 2**-11, 2**-12, 2**-14])
def test_the_int8_lstm_rounds_as_tflite_micro_does(cell_scale):
    net = Net((1, 20, 5))
    graph = quantize_lstm(net.finish(net.fused_lstm(net.input, 6)), cell_scale)
    assert_same_on_micro(repair(as_model(graph)).graph, random_inputs(graph))


def test_the_float_lstm_sums_as_tflite_micro_does():
    net = Net((1, 20, 5))
    graph = net.finish(net.fused_lstm(net.input, 6))
    weights = graph.operators[-1].input(1).data.astype(float)
    cancelling = np.linalg.svd(weights[:4])[2][-1]  # Four of the input gates are blind to it.
    inputs = np.float32(random_inputs(graph).reshape(-1, 20, 5) + 3e4 * cancelling)
    assert_same_on_micro(repair(as_model(graph)).graph, inputs[:, None])


@settings(max_examples=60)
@given(st.integers(0, 2**30), st.sampled_from([0, 1, 33]))
def test_the_fast_kernels_give_each_input_its_own_result(seed, count):
    graph = random_case(3 * seed, layers=2).graph
    inputs = random_inputs(graph, 33)[:count]
    expected = run_model(graph, inputs)
    found = Interpreted(graph, is_optimized=True).run(inputs)
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-4 * np.abs(expected).max(initial=1))


def test_only_a_graph_that_keeps_its_inputs_apart_gets_a_larger_batch():
    assert batch_size(gesture_cnn()) > 1
    net = Net((1, 4, 3))
    assert batch_size(net.finish(net.reduce("MEAN", net.input, (0, 1), True))) == 1
    net = Net((1, 4, 3))
    assert (
        batch_size(net.finish(net.op("ADD", net.input, net.reduce("MEAN", net.input, (1,))))) == 1
    )


def test_the_fast_kernels_print_nothing():
    script = (
        "from tests.support.graphs import mlp, random_inputs\n"
        "from tflm_gen.reference.interpreter import Interpreted\n"
        "for _ in range(2): Interpreted(mlp(), True).run(random_inputs(mlp()))"
    )
    root = Path(__file__).parents[2]
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, cwd=root, check=True)
    assert done.stdout + done.stderr == b""


CHIP_RESULTS = [
    ("FULLY_CONNECTED", (0.0107, 0.0043, 0.4651), (0, 1, 611574), 60),
    ("DIV", (0.0651, 0.0992, 0.0532), (-76, -125), 8),
    ("SUB", (0.0835, 0.035, 0.0698), (-67, -105), -28),
]
"""Kind, the scales of its operands, its inputs, and what esp-tflite-micro gives on 32 bits.
With its factor in float64, each comes out one step away."""


def single(kind, scales, values):
    net = Net((1, 1), "int8")
    net.input.quantization, *others, result = (per_tensor(scale, 0) for scale in scales)
    inputs = [constant("other", np.int8([[values[1]]]), other) for other in others]
    if kind == "FULLY_CONNECTED":
        inputs.append(constant("bias", np.int32([values[2]]), per_tensor(scales[0] * scales[1], 0)))
    return net.finish(net.op(kind, net.input, *inputs, quantization=result))


@pytest.mark.parametrize(("kind", "scales", "values", "expected"), CHIP_RESULTS)
def test_results_on_a_rounding_boundary_are_the_chips(kind, scales, values, expected):
    assert run_model(single(kind, scales, values), np.int8(values[:1])).item() == expected


NOT_IN_FLOAT64 = {"QUANTIZE", "DEQUANTIZE", "SVDF", "READ_VARIABLE", "WHILE"}
"""Loops must be repaired first, and have tests of their own."""


@pytest.mark.parametrize("kind", sorted(LAYERS.keys() - NOT_IN_FLOAT64))
def test_float64_agrees_with_litert(kind):
    graph = build(LAYERS[kind], "float32")
    inputs = random_inputs(graph, 3)
    np.testing.assert_allclose(run_exact(graph, inputs), run_model(graph, inputs), 1e-5, 1e-5)


@pytest.mark.parametrize("dtype", ["float32", "int8"])
def test_a_convolution_needs_no_bias(dtype):
    graph = build(LAYERS["CONV_2D"], dtype)
    graph.operators[0].inputs[2] = None
    assert_same_on_micro(graph, random_inputs(graph))


def test_a_fused_lstm_starts_afresh_at_each_input():
    net = Net((1, 6, 3))
    graph = net.finish(net.fused_lstm(net.input, 4))
    first, second = run_model(graph, random_inputs(graph, 1).repeat(2, axis=0))
    np.testing.assert_array_equal(first, second)


def test_resource_variables_persist_within_a_call_only():
    graph = repair(as_model(build(running_sum, "float32", (1, 1)))).graph
    for _ in range(2):
        assert run_model(graph, np.float32([2, 3, 4])).tolist() == [[3], [6], [10]]


def test_quantizing_rounds_halves_away_from_zero_and_saturates():
    tensor = Tensor("input", "int8", (6,), per_tensor(0.5, 3))
    stored = quantize(tensor, [0.25, -0.25, 0.74, 1e30, -np.inf, 0])
    assert stored.tolist() == [4, 2, 4, 127, -128, 3]
    assert dequantize(tensor, stored).tolist() == [0.5, -0.5, 0.5, 62, -65.5, 0]


def test_macs_count_every_tap_of_every_output():
    assert total_macs(gesture_cnn()) == 40 * 8 * 5 * 3 + 20 * 12 * 5 * 8 + 12 * 16 + 16 * 3
