"""Values that one exponent for a whole tensor would serve badly."""

import numpy as np
import pytest

from tests.floating.harness import FIXED, FORMS, assert_accurate, input_sets, run
from tests.support.graphs import Net, as_model, gesture_cnn
from tflm_gen.backends.compiled.engine import deploy
from tflm_gen.passes.repair import repair
from tflm_gen.pipeline.chips import CHIPS
from tflm_gen.reference.exact import run_exact
from tflm_gen.reference.interpreter import run_model

SIZES = np.array([1e5, 1e4, 1, 1, 1e-3, 1e-5], np.float32)


def layers_of(graph):
    kinds = ("CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED")
    return [op for op in graph.all_operators() if op.kind in kinds]


def scale(tensor, factors):
    tensor.data = (tensor.data * factors).astype(np.float32)


def convolution_first(net):
    return net.conv(net.input, 5, (1, 3), activation="RELU")


def pooling_first(net):
    x = net.op(
        "PAD", net.pool(net.input, (1, 2), kind="AVERAGE_POOL_2D"), [[0, 0], [0, 0], [2, 0], [0, 0]]
    )
    return net.depthwise(x, (1, 3), multiplier=1)


def recurrent_first(net):
    return net.recurrent(net.reshape(net.input, (1, 12, 6)), "gru", 5)


def pooled_recurrent_first(net):
    x = net.pool(net.input, (1, 2), kind="AVERAGE_POOL_2D")
    return net.recurrent(net.reshape(x, (1, 6, 6)), "rnn", 5)


def statistics_first(net):
    parts = [net.reduce(kind, net.input, (1, 2)) for kind in ("MEAN", "REDUCE_MAX")]
    return net.dense(net.concatenate(parts, 1), 3)


def channels_as_columns(net):
    return net.conv(
        net.reshape(net.input, (1, 12, 6, 1)), 4, (3, 6), padding="VALID", activation="RELU6"
    )


@pytest.mark.parametrize(
    "head",
    [
        convolution_first,
        pooling_first,
        recurrent_first,
        pooled_recurrent_first,
        statistics_first,
        channels_as_columns,
    ],
)
def test_input_channels_of_very_different_size(tmp_path, head):
    net = Net((1, 1, 12, 6))
    graph = net.finish(head(net))
    weights = next(op.input(1) for op in layers_of(graph) if op.input(1).size % 6 == 0)
    scale(weights, np.resize(1 / SIZES, weights.shape))
    inputs = input_sets(graph)["normal"] * np.tile(SIZES, 12)
    assert_accurate(repair(as_model(graph)).graph, tmp_path, {"mixed": inputs}, [FIXED])


def test_a_normalization_layer_takes_raw_sensor_units(tmp_path):
    net = Net((1, 1, 12, 6))
    x = net.binary("DIV", net.binary("SUB", net.input, 10 * SIZES), SIZES)
    graph = net.finish(net.op("TANH", x))
    inputs = (input_sets(graph)["normal"] + 10) * np.tile(SIZES, 12)
    assert_accurate(graph, tmp_path, {"mixed": inputs}, [FIXED])


def test_hidden_channels_of_very_different_size(tmp_path):
    net = Net((1, 1, 16, 3))
    x = net.op("LEAKY_RELU", net.conv(net.input, 6, (1, 3)), alpha=0.1)
    x = net.op("ADD", net.pool(x, (1, 2)), net.conv(net.input, 6, (1, 1), stride=(1, 2)))
    graph = net.finish(net.dense(net.reshape(x, (1, -1)), 4))
    *writers, reader = layers_of(graph)
    for layer in writers:
        scale(layer.input(1), SIZES[:, None, None, None])
        scale(layer.input(2), SIZES)
    scale(reader.input(1), 1 / np.tile(SIZES, 8))
    assert_accurate(graph, tmp_path, chips=[FIXED])


def saturating(net, x):
    return net.op("TANH", net.conv(x, 8, (1, 9)))


def smallest(net, x):
    return net.reduce("REDUCE_MIN", net.op("ABS", net.conv(x, 9, (1, 9))), (2,), True)


def gated(net, x):
    x = net.conv(x, 8, (1, 9))
    return net.op("MUL", x, net.op("LOGISTIC", net.binary("MUL", net.op("ABS", x), -1.0)))


def gated_and_skipped(net, x):
    gate = net.op("LOGISTIC", net.dense(net.reduce("REDUCE_MAX", x, (1, 2), True), 1))
    x = net.op("MUL", x, net.op("MAXIMUM", gate, net.constant(x, np.array(0.5))))
    return net.op("SLICE", net.conv(x, 8, (1, 3)), [0, 0, 4, 0], [-1] * 4)


def negated(net, x):
    x = net.binary("MUL", net.conv(x, 8, (1, 9), activation="RELU"), np.float32([-2] * 8))
    return net.op("ELU", x)


def batch_norm_before_a_recurrent_layer(net, x):
    x = net.binary("MUL", net.conv(x, 6, (1, 9), activation="RELU"), np.float32([3, -3] * 3))
    return net.fused_lstm(net.reshape(net.binary("ADD", x, (6,)), (1, 16, 6)), 3)


@pytest.mark.parametrize(
    "layers",
    [saturating, smallest, gated, gated_and_skipped, negated, batch_norm_before_a_recurrent_layer],
)
def test_a_spike_that_the_model_discards_leaves_no_error_behind(tmp_path, layers):
    net = Net((1, 1, 16, 6))
    graph = net.finish(layers(net, net.input))
    inputs = input_sets(graph)["normal"]
    inputs[:, 0] = 1e7
    assert_accurate(repair(as_model(graph)).graph, tmp_path, {"spike": inputs}, [FIXED])


def test_relu_layers_before_a_softmax_keep_one_exponent():
    assert deploy(gesture_cnn(), CHIPS[FIXED].target).notes == ()
    net = Net((1, 1, 16, 6))
    (note,) = deploy(net.finish(saturating(net, net.input)), CHIPS[FIXED].target).notes
    assert "64-bit sums" in note and "`input_range`" in note


@pytest.mark.parametrize(
    ("activation", "biases"),
    [("RELU", [-1e9, -1e4, 0.1, 50]), ("TANH", [-1e9, 1e7, 0.1, 20]), ("ABS", [1e6, -1e6, 1, 0])],
)
def test_large_biases(tmp_path, activation, biases):
    net = Net((1, 7))
    graph = net.finish(net.dense(net.op(activation, net.dense(net.input, 4)), 3))
    layers_of(graph)[0].input(2).data = np.array(biases, np.float32)
    assert_accurate(graph, tmp_path, chips=[FIXED])


def test_classes_masked_by_a_bias_or_a_constant(tmp_path):
    net = Net((1, 7))
    mask = np.float32([0.5, -1e9, 0, -300])
    logits = [
        net.dense(net.input, 4),
        net.binary("ADD", net.op("ELU", net.dense(net.input, 4)), mask),
    ]
    graph = net.finish(net.concatenate([*map(net.softmax, logits)], 1))
    layers_of(graph)[0].input(2).data = mask
    assert_accurate(graph, tmp_path, chips=[FIXED])


@pytest.mark.parametrize("scores", ["SOFTMAX", "LOGISTIC"])
def test_a_class_with_large_weights_costs_the_others_no_accuracy(tmp_path, scores):
    net = Net((1, 40))
    logits = net.dense(net.input, 3)
    graph = net.finish(net.softmax(logits) if scores == "SOFTMAX" else net.op(scores, logits))
    (layer,) = layers_of(graph)
    layer.input(1).data[0] = -3
    scale(layer.input(1), np.array([[1], [1e-3], [1e-3]]))
    inputs = np.abs(input_sets(graph)["full scale"])
    assert_accurate(graph, tmp_path, {"full scale": inputs}, [FIXED])


def test_dead_and_pruned_weights(tmp_path):
    graph = gesture_cnn()
    for layer in layers_of(graph)[:-1]:
        weights = layer.input(1)
        scale(weights, np.random.default_rng(0).choice([0, 1e-30, 1], weights.shape))
        weights.data[0] = weights.data[..., 1] = 0
    assert_accurate(graph, tmp_path, chips=[FIXED])


def test_a_long_sum_is_no_worse_than_in_float(tmp_path):
    net = Net((1, 4001))
    graph = net.finish(net.dense(net.op("RELU", net.input), 7))
    inputs = input_sets(graph, 8)["full scale"]
    exact = run_exact(graph, inputs)
    error = np.abs(run(graph, inputs, tmp_path, FIXED) - exact).max()
    assert error <= np.abs(run_model(graph, inputs) - exact).max()


def test_a_long_memory_does_not_drift(tmp_path):
    net = Net((1, 1000, 2))
    graph = net.finish(net.recurrent(net.input, "lstm", 4))
    bias = next(
        op
        for op in graph.all_operators()
        if op.kind == "ADD" and op.input(1).size == 16 and op.input(1).data is not None
    )
    bias.input(1).data[4:8] = [12, 7, 5, 3]  # forget gates: one cell grows, the others linger
    inputs = {"normal": input_sets(graph, 1)["normal"]}
    assert_accurate(repair(as_model(graph)).graph, tmp_path, inputs, [FIXED])


def test_softmax_keeps_masked_logits_and_small_probabilities_apart(tmp_path):
    net = Net((2, 4))
    graph = net.finish(net.softmax(net.input))
    inputs = np.float32(
        [[0.3, -1e9, -20, 1, 1e8, 1e8 - 8, -3e38, 0], [-1e30] * 4 + [-70, -71, -90, -200]]
    )
    for chip in FORMS:
        outputs = run(graph, inputs, tmp_path, chip)
        np.testing.assert_allclose(outputs, run_exact(graph, inputs), rtol=5e-6, atol=1e-27)


@pytest.mark.parametrize("chip", FORMS)
def test_nan_and_infinity_are_not_undefined_and_leave_no_trace(tmp_path, chip):
    net = Net((1, 1, 8, 2))
    x = net.op("ELU", net.op("HARD_SWISH", net.conv(net.input, 3, (1, 3))))
    x = net.fused_lstm(net.reshape(net.pool(x, (1, 2), kind="AVERAGE_POOL_2D"), (1, 4, 3)), 2)
    graph = net.finish(net.softmax(net.op("BATCH_MATMUL", x, x, adj_x=True)))
    ordinary = input_sets(graph, 1)["normal"]
    awkward = [
        np.where(np.arange(16) % n == 0, value, ordinary[0])
        for value in (np.nan, np.inf, -np.inf, 3e38)
        for n in (1, 5)
    ]
    outputs = run(graph, [*awkward, ordinary[0]], tmp_path, chip)
    np.testing.assert_allclose(outputs[-1:], run_exact(graph, ordinary), atol=1e-6)
