"""The corners of each int8 kernel."""

from dataclasses import replace

import numpy as np
import pytest

from tests.support.compiled import assert_exact, files_of, run_compiled, step_names
from tests.support.graphs import Net, gesture_cnn, per_tensor, random_inputs
from tests.support.micro import run_micro
from tflm_gen.backends.compiled.engine import deploy
from tflm_gen.frontend.writer import write_model
from tflm_gen.pipeline.chips import CHIPS
from tflm_gen.reference.interpreter import run_model

EVERY_BYTE = np.arange(-128, 128, dtype=np.int8)[None]


def rescale(tensor, times):
    found = tensor.quantization
    tensor.quantization = per_tensor(found.scale * times, found.zero_point)


HEAVY_LAYERS = {
    "convolution in stages": ((1, 3, 9, 40), lambda net, x: net.conv(x, 5, (3, 3))),
    "the longest line": ((1, 1, 70, 2), lambda net, x: net.conv(x, 4, (1, 63))),
    "a longer line": ((1, 1, 140, 1), lambda net, x: net.conv(x, 4, (1, 130))),
    "dense in lanes": ((1, 63), lambda net, x: net.dense(x, 6)),
    "dense in stages": ((1, 700), lambda net, x: net.dense(x, 27)),
    "a kernel as large as its input": (
        (1, 3, 5, 20),
        lambda net, x: net.conv(x, 8, (3, 5), padding="VALID"),
    ),
    "few outputs of many inputs": ((1, 2100), lambda net, x: net.dense(x, 5)),
}


@pytest.mark.parametrize("name", HEAVY_LAYERS)
def test_the_largest_products_overflow_no_lane(name, tmp_path):
    shape, layer = HEAVY_LAYERS[name]
    net = Net(shape, "int8")
    graph = net.finish(layer(net, net.input))
    weights = graph.operators[0].input(1).data
    weights[0::3], weights[1::3] = -128, 127
    rescale(graph.output, 1.5 * np.sqrt(weights[0].size))
    assert_exact(graph, tmp_path)


@pytest.mark.parametrize("chip", ["esp32c5", "esp32"])
def test_depthwise_filters_slide_along_a_line_in_place(chip, tmp_path):
    net = Net((1, 1, 101, 3), "int8")
    x = net.depthwise(net.input, (1, 9), activation="RELU")
    x = net.depthwise(x, (1, 7), (1, 2), multiplier=2)
    x = net.depthwise(x, (1, 3), dilation=(1, 3))
    x = net.depthwise(x, (1, 2), (1, 3), padding="VALID", activation="RELU6")
    x = net.depthwise(net.reshape(x, (1, 17, 1, 6)), (3, 1))
    rescale(x, 0.3)
    graph = net.finish(net.depthwise(net.reshape(x, (1, 1, 3, 34)), (1, 8)))
    assert "net_depthwise_line(" in files_of(graph, chip)["net_layers.c"].text
    assert_exact(graph, tmp_path, chip=chip)


@pytest.mark.parametrize("times", [1e-3, 1e5])
def test_factors_outside_the_quick_range(times, tmp_path):
    net = Net((1, 1, 40, 1), "int8")
    graph = net.finish(net.conv(net.input, 4, (1, 1)))
    op = graph.operators[0]
    op.input(1).data[:, 0, 0, 0] = [1, -1, 2, 127]
    op.input(2).data[:] = 0
    if times > 1:
        op.input(1).quantization = per_tensor(op.input(1).quantization.scale, 0)
        op.input(2).data[:] = [2**30, -(2**30), 3 * 2**23, -(2**23)]
    rescale(graph.output, times)
    assert ".is_quick = false" in files_of(graph)["net_parameters.h"].text
    assert_exact(graph, tmp_path)


def test_a_dead_channel_leaves_its_layer_quick(tmp_path):
    net = Net((1, 1, 12, 3), "int8")
    graph = net.finish(net.conv(net.input, 4, (1, 3), activation="RELU"))
    weights, bias = graph.operators[0].inputs[1:]
    for tensor in (weights, bias):
        first, *others = tensor.quantization.scales
        tensor.quantization = replace(tensor.quantization, scales=(first / 2**16, *others))
    bias.data[0] = 2**30
    assert ".is_quick = true" in files_of(graph)["net_parameters.h"].text
    assert_exact(graph, tmp_path)


def selu(net, x):
    above, below = net.binary("MUL", x, 1.05), net.binary("SUB", net.op("EXP", x), 1.0)
    below = net.binary("MUL", below, 1.76)
    below.quantization = above.quantization = per_tensor(0.02, -40)
    return net.op("SELECT_V2", net.binary("GREATER", x, 0.0), above, below)


def in_float(net, x):
    real = net.binary("MUL", net.op("ELU", net.op("DEQUANTIZE", x, dtype="float32")), 0.7)
    return net.op("QUANTIZE", real, dtype="int8")


def on_magnitudes(kind):
    return lambda net, x: net.op(kind, net.binary("ADD", net.op("ABS", x), 0.1))


PLAIN = "RELU RELU6 RELU_N1_TO_1 RELU_0_TO_1 LOGISTIC TANH HARD_SWISH ABS ELU GELU EXP"
FUNCTIONS = {
    **{kind: lambda net, x, kind=kind: net.op(kind, x) for kind in PLAIN.split()},
    **{kind: on_magnitudes(kind) for kind in ("RSQRT", "SQRT", "LOG")},
    "leaky": lambda net, x: net.op("LEAKY_RELU", x, alpha=0.2),
    "swish": lambda net, x: net.binary("MUL", x, net.op("LOGISTIC", x)),
    "square": lambda net, x: net.binary("SQUARED_DIFFERENCE", x, 0.3),
    "selu": selu,
    "in float": in_float,
    "to uint8": lambda net, x: net.op("QUANTIZE", x, dtype="uint8"),
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_function_of_one_value_is_one_exact_table(name):
    for scale, zero_point in ((0.0176, -15), (0.004, 100), (0.031, -128), (0.09, 3), (0.3, 0)):
        net = Net((1, 256), "int8")
        net.input.quantization = per_tensor(scale, zero_point)
        graph = net.finish(FUNCTIONS[name](net, net.input))
        (table,) = deploy(graph, CHIPS["esp32c5"].target).program.tables
        expected = run_model(graph, EVERY_BYTE)
        np.testing.assert_array_equal(table.values[EVERY_BYTE.view(np.uint8)], expected)


def test_a_value_that_is_needed_elsewhere_ends_a_table(tmp_path):
    net = Net((1, 256), "int8")
    inner = net.op("TANH", net.op("ABS", net.input))
    outer = net.op("EXP", inner)
    graph = net.finish(net.binary("ADD", outer, net.op("REVERSE_V2", inner, [1])))
    assert step_names(graph) == ["function", "exp", "reverse_v2", "add"]
    assert_exact(graph, tmp_path, EVERY_BYTE)


@pytest.mark.parametrize("kind", ["ADD", "SUB", "MUL", "DIV", "SQUARED_DIFFERENCE", "PRELU"])
def test_every_pair_of_values(kind, tmp_path):
    net = Net((256, 256), "int8")
    other = net.constant(net.input, np.linspace(-1.1, 0.7, 256))
    other.data[other.data == other.quantization.zero_point] += 1
    graph = net.finish(net.op(kind, net.input, other, quantization=per_tensor(0.037, 9)))
    assert_exact(graph, tmp_path, EVERY_BYTE.T.repeat(256, axis=1)[None])


@pytest.mark.parametrize("depth, scale", [(2, 0.02), (3, 0.4), (40, 0.05), (300, 0.002)])
def test_softmax(depth, scale, tmp_path):
    net = Net((6000 // depth, depth), "int8")
    net.input.quantization = per_tensor(scale, 7)
    assert_exact(net.finish(net.softmax(net.input)), tmp_path)


@pytest.mark.parametrize("chip", ["esp32c5", "esp32p4"])
@pytest.mark.parametrize("dtype", ["int8", "uint8"])
def test_float_edges_round_as_the_reference_does(chip, dtype, tmp_path):
    net = Net((1, 1800))
    stored = net.op("QUANTIZE", net.input, dtype=dtype)
    graph = net.finish(net.op("DEQUANTIZE", stored, dtype="float32"))
    halves = np.arange(-300, 300, dtype=np.float32) / 2 * np.float32(stored.quantization.scale)
    around = [np.nextafter(halves, np.float32(toward)) for toward in (-np.inf, np.inf)]
    assert_exact(graph, tmp_path, np.concatenate([halves, *around])[None], chip=chip)
    extremes = np.resize(np.float32([-np.inf, -3e38, 3e38, np.inf]), (1, 1800))
    lowest, low, high, highest = run_compiled(graph, extremes, tmp_path, chip)[0, :4]
    assert lowest == low < 0 < high == highest


def test_raw_bytes_are_cast_to_float(tmp_path):
    net = Net((1, 256), "uint8")
    assert_exact(net.finish(net.op("CAST", net.input, dtype="float32")), tmp_path)


def test_padding_and_pooling_join_the_convolution():
    net = Net((1, 1, 40, 3), "int8")
    x = net.op("PAD", net.input, [[0, 0], [0, 0], [4, 0], [0, 0]])
    x = net.pool(net.conv(x, 8, (1, 3), dilation=(1, 2), padding="VALID"), (1, 4))
    assert step_names(net.finish(x)) == ["convolution"]


def test_half_of_a_square_pool_joins_the_convolution(tmp_path):
    net = Net((1, 9, 11, 2), "int8")
    graph = net.finish(net.pool(net.conv(net.input, 5, (3, 3)), (2, 3)))
    assert deploy(graph, CHIPS["esp32c5"].target).program.steps[1].operators[0].input().shape == (
        1,
        9,
        3,
        5,
    )
    assert_exact(graph, tmp_path)


def test_layers_that_share_weights_share_their_table():
    net = Net((1, 40), "int8")
    x = net.dense(net.input, 40)
    graph = net.finish(net.op("FULLY_CONNECTED", x, net.operators[0].input(1), None))
    assert files_of(graph)["net_parameters.h"].text.count("_weights[]") == 1


def test_the_steps_of_an_unrolled_layer_share_their_code(tmp_path):
    net = Net((1, 22), "int8")
    x = net.dense(net.input, 22)
    for _ in range(30):
        x = net.op("FULLY_CONNECTED", x, net.operators[0].input(1), None)
    graph = net.finish(x)
    assert files_of(graph)["net_layers.c"].text.count("net_shared_dense(") == 31
    assert_exact(graph, tmp_path)


def test_an_optimised_build_equals_tflite_micro(tmp_path):
    graph = gesture_cnn("int8")
    inputs = random_inputs(graph, 50)
    outputs = run_compiled(graph, inputs, tmp_path, flags=["-O2"])
    np.testing.assert_array_equal(outputs, run_micro(write_model(graph), inputs))


def channelwise_chain(kinds, zero_point, channels=40, seed=0):
    """With an input that gives every channel every value."""
    net = Net((1, 256, channels), "int8", seed)
    net.input.quantization = per_tensor(1 / 127, zero_point)
    x = net.input
    for kind in kinds:
        x = net.binary(kind, x, (channels,), "RELU6" if kind == "SUB" else "NONE")
    return net.finish(x), EVERY_BYTE.T.repeat(channels, axis=1)[None]


@pytest.mark.parametrize("zero_point", [-128, 11])
def test_constants_for_each_channel_become_exact_lines(zero_point, tmp_path):
    graph, inputs = channelwise_chain(["MUL", "ADD", "MUL", "SUB"], zero_point)
    assert step_names(graph) == ["channelwise", "subtract"]
    assert ".lines = NULL" not in files_of(graph)["net_parameters.h"].text
    assert_exact(graph, tmp_path, inputs)


def test_an_operator_without_exact_lines_changes_no_logic(tmp_path):
    graph, inputs = channelwise_chain(["MUL", "ADD"], 0)
    layers = files_of(graph)["net_layers.c"]
    rescale(graph.operators[0].output, 2**-22)
    files = files_of(graph)
    assert files["net_parameters.h"].text.count(".lines = NULL") == 1
    assert files["net_layers.c"] == layers
    assert_exact(graph, tmp_path, inputs)
