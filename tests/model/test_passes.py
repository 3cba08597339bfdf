"""Each repair gives the graph that it promises. `repaired` proves that it computes the same."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.model.keras_style import (
    batch_norm,
    conv1d,
    dilated1d,
    flatten,
    kinds,
    pool1d,
    repaired,
    with_open_batch,
)
from tests.support.graphs import Net, as_model, mlp, per_tensor, random_inputs
from tflm_gen.errors import CheckFailed
from tflm_gen.frontend.writer import write_model
from tflm_gen.ir.graph import Operator, constant
from tflm_gen.passes.repair import repair
from tflm_gen.reference.equivalence import verify_repair
from tflm_gen.reference.exact import run_exact
from tflm_gen.reference.interpreter import run_model

BOTH = pytest.mark.parametrize("dtype", ["float32", "int8"])


def repaired_kinds(build, dtype="float32", shape=(1, 12, 3)):
    net = Net(shape, dtype)
    return kinds(repaired(net.finish(build(net, net.input))).graph)


@BOTH
def test_a_conv1d_network_keeps_one_reshape(dtype):
    def build(net, x):
        x = net.op("LEAKY_RELU", conv1d(net, x), alpha=0.25)
        x = net.op(
            "ADD", x, conv1d(net, net.op("PAD", x, [[0, 0], [2, 0], [0, 0]]), padding="VALID")
        )
        x = pool1d(net, net.concatenate([x, x], -1))
        return net.dense(net.reduce("MEAN", x, 1), 3)

    found = repaired_kinds(build, dtype)
    assert found[0] == "RESHAPE"
    assert not {"RESHAPE", "EXPAND_DIMS"}.intersection(found[1:])


@BOTH
def test_shape_arithmetic_folds_away(dtype):
    assert repaired_kinds(lambda net, x: net.dense(flatten(net, x), 3), dtype) == [
        "FULLY_CONNECTED"
    ]


@BOTH
@pytest.mark.parametrize(
    ("margins", "expected"),
    [((0, 0), ["CONV_2D"]), ((5, 5), ["CONV_2D"]), ((10, 0), ["PAD", "CONV_2D"])],
)
def test_a_sandwich_with_stale_shapes_becomes_a_dilated_convolution(dtype, margins, expected):
    net = Net((1, 23, 3), dtype)
    result = repaired(with_open_batch(net.finish(dilated1d(net, net.input, 5, margins))))
    assert kinds(result.graph) == ["RESHAPE", *expected, "RESHAPE"]
    assert result.graph.operators[-2].options["dilation_w_factor"] == 5
    assert result.repairs[0] == "Fixed the open batch size at 1 and recomputed every shape."


def test_a_2d_sandwich_takes_its_bias_and_activation_back_in_float_only():
    def build(net, x):
        x = net.op("SPACE_TO_BATCH_ND", x, [2, 3], [[2, 2], [3, 3]])
        x = net.depthwise(x, (3, 3), padding="VALID")
        x = net.op("BATCH_TO_SPACE_ND", x, [2, 3], [[0, 0], [0, 0]])
        return net.binary("ADD", x, (2,), "RELU")

    assert repaired_kinds(build, "float32", (1, 6, 9, 2)) == ["DEPTHWISE_CONV_2D"]
    assert repaired_kinds(build, "int8", (1, 6, 9, 2)) == ["DEPTHWISE_CONV_2D", "ADD"]


def test_a_sandwich_around_a_pool_stays_with_its_shapes_mended():
    net = Net((1, 12, 3))
    x = pool1d(net, net.op("SPACE_TO_BATCH_ND", net.input, [2], [[0, 0]]))
    graph = with_open_batch(net.finish(net.op("BATCH_TO_SPACE_ND", x, [2], [[0, 0]])))
    assert repaired(graph).graph.operators[0].output.shape == (2, 6, 3)


@pytest.mark.parametrize(
    ("follower", "left"),
    [
        (lambda net, x: net.dense(flatten(net, x), 2), []),
        (lambda net, x: net.dense(net.reduce("MEAN", x, 1), 2), []),
        (lambda net, x: conv1d(net, pool1d(net, x, "AVERAGE_POOL_2D"), padding="VALID"), []),
        (lambda net, x: conv1d(net, x, padding="VALID", groups=2), []),
        (lambda net, x: conv1d(net, pool1d(net, x), padding="VALID"), ["MUL"]),
        (lambda net, x: conv1d(net, x, padding="SAME"), ["MUL", "ADD"]),
        (lambda net, x: net.dense(net.reduce("MEAN", x, 2), 2), ["MUL", "ADD"]),
    ],
)
def test_batch_norm_after_a_relu_goes_forward_where_that_is_exact(follower, left):
    found = repaired_kinds(lambda n, x: follower(n, batch_norm(n, conv1d(n, x, activation="RELU"))))
    assert [kind for kind in found if kind in ("MUL", "ADD")] == left


def test_batch_norm_before_a_relu_goes_back_in_float_only():
    def build(net, x):
        return net.op("RELU", batch_norm(net, net.dense(x, 5, bias=False)))

    assert repaired_kinds(build) == ["FULLY_CONNECTED"]
    assert repaired_kinds(build, "int8") == ["FULLY_CONNECTED", "MUL", "ADD", "RELU"]


def test_a_large_offset_is_still_subtracted_first():
    net = Net((1, 4))
    pressure = net.binary("MUL", net.binary("SUB", net.input, [101325.0] * 4), [0.3] * 4)
    model = as_model(net.finish(net.dense(pressure, 3)))
    graph = repair(model).graph
    assert kinds(graph) == ["SUB", "FULLY_CONNECTED"]
    verify_repair(model, graph, random_inputs(graph) + 101325)


def test_float16_and_sparse_weights_are_widened():
    graph = mlp(hidden=())
    weights = graph.operators[0].input(1)
    stored = constant("stored", weights.data.astype(np.float16))
    dense = replace(stored, data=None)
    weights.data = None
    unpacking = [Operator("DENSIFY", [stored], [dense]), Operator("DEQUANTIZE", [dense], [weights])]
    graph.operators[:0] = unpacking
    result = repaired(graph)
    assert result.repairs == ("Unpacked sparse weights.", "Widened float16 weights to float32.")
    np.testing.assert_array_equal(result.graph.operators[0].constant(1), stored.data)


def test_dynamic_range_weights_are_dequantized_and_stay_shared():
    net = Net((1, 2))
    weights = constant("weights", np.int8([[127, -4], [2, 6]]), per_tensor(0.5, 0))
    graph = net.finish(
        net.op("FULLY_CONNECTED", net.op("FULLY_CONNECTED", net.input, weights), weights)
    )
    first, second = repaired(graph).graph.operators
    assert first.constant(1).tolist() == [[63.5, -2], [1, 3]]
    assert first.input(1) is second.input(1)


@pytest.mark.parametrize(
    ("kind", "inputs"),
    [
        ("DEQUANTIZE", [np.zeros((1, 4), np.float16)]),
        ("FILL", [np.int32([1, 4]), np.zeros((), "f")]),
    ],
)
def test_a_fused_lstm_whose_state_is_filled_with_zeros_gets_its_own(kind, inputs):
    net = Net((1, 5, 3))
    graph = net.finish(net.fused_lstm(net.input, 4))
    expected = run_model(graph, random_inputs(graph))
    (lstm,) = graph.operators
    lstm.inputs[19] = lstm.inputs[18]
    graph.operators.insert(0, Operator(kind, [constant("c", x) for x in inputs], [lstm.input(18)]))
    result = repaired(graph).graph
    assert kinds(result) == [lstm.kind]
    np.testing.assert_array_equal(run_model(result, random_inputs(graph)), expected)


def test_uint8_and_float_edges_are_kept():
    net = Net((1, 6), "uint8")
    x = net.dense(net.op("QUANTIZE", net.input, dtype="int8"), 3)
    graph = repaired(
        net.finish(net.reshape(net.op("DEQUANTIZE", x, dtype="float32"), (1, 3)))
    ).graph
    assert (graph.input.dtype, graph.input.quantization) == ("uint8", net.input.quantization)
    assert (graph.output.dtype, graph.output.shape) == ("float32", (1, 3))


def test_an_old_reshape_gets_its_shape_as_an_input():
    net = Net((1, 6))
    (op,) = repaired(net.finish(net.op("RESHAPE", net.input, new_shape=(-1, 2)))).graph.operators
    assert op.constant(1).tolist() == [3, 2]


def positive(net, x):
    return net.binary("ADD", net.op("ABS", x), 0.5)


SUBSTITUTED = {
    "tile": lambda net, x: net.op("TILE", x, [1, 2, 3]),
    "cube": lambda net, x: net.binary("POW", x, 3.0),
    "root": lambda net, x: net.binary("POW", positive(net, x), -0.5),
    "clip": lambda net, x: net.op("RELU_0_TO_1", net.op("RELU_N1_TO_1", x)),
    "select": lambda net, x: net.op(
        "SELECT",
        net.binary("GREATER", net.reduce("MEAN", x, (0, 2)), 0.0),
        *(net.reshape(each, (12, 3)) for each in (x, net.op("NEG", x))),
    ),
    "any": lambda net, x: net.op(
        "SELECT_V2",
        net.reduce("REDUCE_ANY", net.binary("LESS", x, -1.0), 2, True), x, positive(net, x),
    ),
    "int64": lambda net, x: net.op("GATHER", x, constant("at", np.int64([2, 0])), axis=2),
    "ellipsis": lambda net, x: net.op(
        "STRIDED_SLICE", x, [0, 0, -1], [0, 0, 0], [1, 1, 1],
        new_axis_mask=1, ellipsis_mask=2, shrink_axis_mask=4,
    ),
    "five axes": lambda net, x: net.op(
        "STRIDED_SLICE", net.reshape(x, (1, 3, 2, 2, 3)), [0, 1, 0, 0, 2], [1, 3, 2, 2, 0],
        [1, 1, 1, 1, -1], end_mask=16,
    ),
}  # fmt: skip


@pytest.mark.parametrize("name", SUBSTITUTED)
def test_what_tflite_micro_lacks_is_rewritten(name):
    net = Net((1, 12, 3))
    assert repaired(net.finish(SUBSTITUTED[name](net, net.input))).repairs


BLOCKS = {
    "conv": conv1d,
    "relu conv": lambda net, x: conv1d(net, x, 6, 1, activation="RELU", padding="VALID"),
    "valid conv": lambda net, x: conv1d(
        net, net.op("PAD", x, [[0, 0], [2, 0], [0, 0]]), padding="VALID"
    ),
    "dilated": lambda net, x: dilated1d(net, x, 3, (3, 3)),
    "max pool": pool1d,
    "average pool": lambda net, x: pool1d(net, x, "AVERAGE_POOL_2D"),
    "batch norm": batch_norm,
    "shift": lambda net, x: net.binary("SUB", x, x.shape[-1:]),
    "scale by step": lambda net, x: net.binary("MUL", x, (x.shape[1], 1)),
    "relu": lambda net, x: net.op("RELU", x),
    "dense": lambda net, x: net.dense(x, 4),
    "rows": lambda net, x: net.reshape(net.dense(net.reshape(x, x.shape[1:]), 2), (1, -1, 2)),
    "residual": lambda net, x: net.op("ADD", x, conv1d(net, x, x.shape[2])),
    "branches": lambda net, x: net.concatenate([conv1d(net, x), conv1d(net, x, 2)], 2),
    "gate": lambda net, x: net.op("MUL", x, net.reduce("REDUCE_MAX", x, 1, True)),
    "transpose": lambda net, x: net.op("TRANSPOSE", x, [0, 2, 1]),
    "regroup": lambda net, x: net.reshape(x, (1, x.shape[2], x.shape[1])),
}


def chain(names, dtype, seed):
    net = Net((1, 12, 3), dtype, seed)
    x = net.input
    for name in names:
        x = BLOCKS[name](net, x)
    return net.finish(net.dense(flatten(net, x), 3))


@settings(max_examples=100)
@given(st.lists(st.sampled_from(list(BLOCKS)), max_size=6), st.sampled_from(["float32", "int8"]))
def test_any_chain_of_layers_is_repaired_alike_whatever_its_weights(names, dtype):
    graph = repaired(chain(names, dtype, 0)).graph
    if dtype == "float32":
        assert kinds(repair(as_model(chain(names, dtype, 1))).graph) == kinds(graph)
        inputs = random_inputs(graph, 2)
        np.testing.assert_allclose(run_exact(graph, inputs), run_model(graph, inputs), 1e-3, 1e-4)


def test_the_users_graph_is_left_alone():
    model = as_model(chain(list(BLOCKS), "float32", 0))
    repair(model)
    assert write_model(model.graph) == model.content


@BOTH
def test_a_wrong_repair_is_caught(dtype):
    model = as_model(mlp(dtype, softmax=False))
    graph = repair(model).graph
    bias = graph.operators[-1].input(2)
    bias.data = bias.data + (100 if dtype == "int8" else np.float32(1e-3))
    with pytest.raises(CheckFailed, match="after its repairs the model gives"):
        verify_repair(model, graph, random_inputs(graph))


def channels_last(net, x, layer):
    """As PyTorch's converter wraps a convolution or a pool of [1, channels, samples]."""
    x = net.op("TRANSPOSE", net.reshape(x, (1, x.shape[1], 1, x.shape[2])), [0, 2, 3, 1])
    x = net.op("TRANSPOSE", layer(x), [0, 3, 1, 2])
    return net.reshape(x, (1, x.shape[1], x.shape[3]))


def torch_conv(net, x):
    return channels_last(net, x, lambda y: net.conv(y, 6, (1, 3)))


TORCH_LAYERS = {
    "convolution": torch_conv,
    "pool": lambda net, x: channels_last(net, x, lambda y: net.pool(y, (1, 2))),
    "batch norm": lambda net, x: net.binary("ADD", net.binary("MUL", x, (6, 1)), (1, 6, 1), "RELU"),
    "swish": lambda net, x: net.op("MUL", x, net.op("LOGISTIC", x)),
    "residual": lambda net, x: net.op("ADD", x, torch_conv(net, x)),
    "padding": lambda net, x: net.op("PAD", x, [[0, 0], [0, 0], [2, 0]]),
    "position": lambda net, x: net.binary("ADD", x, x.shape[2:]),
}


@BOTH
@settings(max_examples=40)
@given(
    layers=st.lists(st.sampled_from(list(TORCH_LAYERS)), max_size=4), samples=st.integers(32, 50)
)
def test_a_pytorch_network_keeps_only_the_transpose_of_its_input(dtype, layers, samples):
    def build(net, x):
        for layer in (torch_conv, *map(TORCH_LAYERS.get, layers)):
            x = layer(net, x)
        return net.dense(net.reduce("MEAN", x, 2), 3)

    found = repaired_kinds(build, dtype, (1, 3, samples))
    assert found.count("TRANSPOSE") == 1 or "position" in layers
    if dtype == "float32" and layers[:1] == ["batch norm"]:
        assert found[3] != "MUL" or layers[1:2] == ["batch norm"] or "swish" in layers
