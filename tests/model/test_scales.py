"""Quantized operators are right at scales that their integer kernels cannot take."""

import numpy as np
import pytest

from tests.support.compiled import run_compiled
from tests.support.graphs import Net, as_model, per_tensor, random_inputs
from tests.support.kernel_cases import build, simple
from tests.support.micro import run_micro
from tflm_gen.backends.tflm.engine import deploy
from tflm_gen.errors import InputError
from tflm_gen.ir.evaluate import compute
from tflm_gen.ir.graph import constant
from tflm_gen.passes.repair import repair
from tflm_gen.pipeline.chips import CHIPS
from tflm_gen.reference.equivalence import verify_repair
from tflm_gen.reference.interpreter import run_model
from tflm_gen.reference.tensors import dequantize, quantize

CHIP = CHIPS["esp32c3"]
EVERY_INT8 = np.arange(-128, 128, dtype=np.int8).reshape(1, 1, 256)


def agreed_outputs(graph, inputs, folder=None):
    """Of the reference, TFLite Micro and, given a folder, the compiled engine, which must agree."""
    model = as_model(graph)
    repaired = repair(model).graph
    verify_repair(model, repaired, inputs)
    outputs = run_model(repaired, inputs)
    np.testing.assert_array_equal(run_micro(deploy(repaired, CHIP.target).content, inputs), outputs)
    if folder:
        np.testing.assert_array_equal(run_compiled(repaired, inputs, folder), outputs)
    return outputs.astype(int)


def exact(op, *stored):
    reals = [dequantize(op.input(i), x).astype(float) for i, x in enumerate(stored)]
    return quantize(op.output, compute(op, reals)[0]).reshape(len(stored[0]), -1)


@pytest.mark.parametrize("kind", ["LOGISTIC", "TANH"])
@pytest.mark.parametrize(
    ("scale", "zero_point"),
    [(3.9, 0), (4, 5), (8, -128), (8.1, 0), (700, 127), (1e7, 3), (1e30, 0)],
)
def test_int8_sigmoid_and_tanh_are_right_at_every_scale(kind, scale, zero_point, tmp_path):
    graph = build(simple(kind), "int8", (1, 256))
    graph.input.quantization = per_tensor(scale, zero_point)
    outputs = agreed_outputs(graph, EVERY_INT8, tmp_path)
    np.testing.assert_allclose(outputs, exact(graph.operators[0], EVERY_INT8), atol=1)
    assert outputs[0, zero_point + 128] == 0


@pytest.mark.parametrize("scale", [2.6, 2.7, 8, 300, 1e6])
@pytest.mark.parametrize(
    "layer", [simple("LOGISTIC"), simple("TANH"), simple("RELU6"), Net.softmax]
)
def test_int16_activations_are_right_at_every_scale(layer, scale):
    graph = build(layer, "int16", (3, 3))
    graph.input.quantization = per_tensor(scale, 0)
    inputs = np.int16([[[-1, 0, 1], [-32768, 0, 32767], [-2, 32000, 32001]]])
    expected = exact(graph.operators[0], inputs)
    # The kernels' tables are good to a thousandth of the output's range.
    np.testing.assert_allclose(agreed_outputs(graph, inputs), expected, atol=32)


@pytest.mark.parametrize("scale", [1 / 64, 1 / 63, 0.25, 8])
def test_small_int8_quotients_are_not_saturated(scale, tmp_path):
    net = Net((256, 1), "int8")
    net.input.quantization = per_tensor(0.5, 0)
    divisors = constant("divisors", np.int8([-128, -3, 1, 67, 127]), per_tensor(0.5, 0))
    graph = net.finish(net.op("DIV", net.input, divisors, quantization=per_tensor(scale, 0)))
    inputs = EVERY_INT8.reshape(1, 256, 1)
    expected = exact(graph.operators[0], inputs, divisors.data)
    np.testing.assert_allclose(agreed_outputs(graph, inputs, tmp_path), expected, atol=1)


def test_a_division_by_zero_saturates_and_zero_over_zero_is_the_lowest_value(tmp_path):
    net = Net((3, 2), "int8")
    net.input.quantization = per_tensor(0.5, 0)
    pair = net.op("SPLIT", 1, net.input, outputs=2, num_splits=2)
    graph = net.finish(net.op("DIV", *pair, quantization=per_tensor(0.1, 7)))
    outputs = agreed_outputs(graph, np.int8([[[5, 0], [-5, 0], [0, 0]]]), tmp_path)
    assert outputs.tolist() == [[127, -128, -128]]


def test_int8_values_compare_rightly_at_a_scale_above_one(tmp_path):
    net = Net((1, 256), "int8")
    net.input.quantization = scaling = per_tensor(3, 0)
    least, other = (constant("c", np.array(value, np.int8), scaling) for value in (5, -100))
    is_above = net.op("GREATER", net.input, least)
    graph = net.finish(net.op("SELECT_V2", is_above, net.input, other, quantization=scaling))
    expected = np.where(EVERY_INT8 > 5, EVERY_INT8, -100)[0]
    np.testing.assert_array_equal(agreed_outputs(graph, EVERY_INT8, tmp_path), expected)


def test_a_causal_mask_runs_with_the_huge_scale_that_the_converter_gives_it(tmp_path):
    net, huge = Net((1, 6, 4), "int8"), per_tensor(9.3e35, 127)
    scores = net.op("BATCH_MATMUL", net.input, net.input, adj_y=True)
    scores = net.op("MUL", scores, net.constant(scores, 0.5), quantization=huge)
    mask = constant("mask", np.tri(6, dtype=bool)[None])
    lowest = constant("lowest", np.array(-128, np.int8), huge)
    graph = net.finish(net.softmax(net.op("SELECT_V2", mask, scores, lowest, quantization=huge)))
    shares = dequantize(graph.output, agreed_outputs(graph, random_inputs(graph, 1), tmp_path))
    np.testing.assert_allclose(shares[0], (np.tri(6) / np.arange(1, 7)[:, None]).ravel(), atol=4e-3)


def test_a_huge_scale_that_a_kernel_cannot_take_is_named_and_not_called_damage():
    graph = build(simple("RSQRT"), "int8")
    graph.input.quantization = per_tensor(1e20, -128)
    with pytest.raises(InputError, match=r"scales of layer .* out of the range of its integer"):
        repair(as_model(graph))


@pytest.mark.parametrize("depth", [511, 512, 5000])
def test_a_long_softmax_is_right_on_a_flat_row(depth, tmp_path):
    net = Net((1, depth), "int8")
    graph = net.finish(net.softmax(net.input))
    inputs = np.concatenate([random_inputs(graph, 2), np.zeros((2, 1, depth), np.int8)])
    inputs[3, 0, 7] = 127
    outputs = agreed_outputs(graph, inputs, tmp_path)
    np.testing.assert_allclose(outputs, exact(graph.operators[0], inputs), atol=1)


@pytest.mark.parametrize("scale", [1e3, 2e6, 1e7, 9e8])
@pytest.mark.parametrize("kind", ["MUL", "PRELU", "DIV", "MEAN", "SUM", "QUANTIZE", "RELU", "ABS"])
def test_a_huge_change_of_scale_saturates(kind, scale, tmp_path):
    net = Net((1, 4), "int8")
    net.input.quantization = per_tensor(scale, 0)
    factors = [constant("factors", np.int8([10, 20, 30, 40]), per_tensor(0.05, 0))]
    others = {"MUL": factors, "PRELU": factors, "DIV": factors, "MEAN": [[1]], "SUM": [[1]]}
    result = net.op(kind, net.input, *others.get(kind, []), quantization=per_tensor(0.1, 0))
    graph = net.finish(result)
    inputs = np.int8([[[-128, 127, 100, -100]], [[-2, -3, -2, -100]], [[5, 6, 90, 127]]])
    signs = {"MEAN": inputs.sum(-1), "SUM": inputs.sum(-1), "RELU": inputs > 0, "ABS": inputs != 0}
    expected = (np.sign(signs.get(kind, inputs).astype(int)) * 128).clip(max=127).reshape(3, -1)
    np.testing.assert_array_equal(agreed_outputs(graph, inputs, tmp_path), expected)
