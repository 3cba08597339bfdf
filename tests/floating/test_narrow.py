"""Weights that the file holds as int8 or float16 stay so in flash."""

import numpy as np
import pytest

from tests.floating.harness import FIXED, FORMS, assert_accurate, sensor_range
from tests.floating.random_graphs import RandomNet
from tests.support.graphs import as_model
from tflm_gen.backends.compiled.engine import deploy
from tflm_gen.ir.definition import Trait
from tflm_gen.ir.graph import Operator, Quantization, Tensor, constant
from tflm_gen.ir.operators.matrices import LSTM
from tflm_gen.passes.repair import repair
from tflm_gen.pipeline.chips import CHIPS


def compressed(graph, form):
    """The model as a converter would store it."""
    for op in [op for op in graph.operators if op.matches(Trait.LINEAR, LSTM)]:
        for index in range(1, 9 if op.kind == LSTM else 2):
            weights = op.input(index)
            if form == "float16":
                op.inputs[index] = Tensor(weights.name, "float32", weights.shape)
                half = constant("half", weights.data.astype(np.float16))
                graph.operators.insert(0, Operator("DEQUANTIZE", [half], [op.inputs[index]]))
                continue
            axis = 3 * (op.kind == "DEPTHWISE_CONV_2D")
            others = tuple(n for n in range(weights.data.ndim) if n != axis or form == "per tensor")
            scales = np.abs(weights.data).max(others, keepdims=True) / np.float32(127)
            found = Quantization(tuple(scales.ravel().tolist()), (0,) * scales.size, axis)
            op.inputs[index] = constant(
                weights.name, np.rint(weights.data / scales).astype(np.int8), found
            )
    return as_model(graph)


def convolutional(net):
    x = net.add_batch_norm(net.conv(net.input, 40, (1, 5), activation="RELU"))
    x = net.depthwise(net.pool(x, (1, 2)), (1, 27), activation="RELU")
    x = net.add_batch_norm(net.conv(x, 30, (1, 3), activation="RELU"))
    return net.dense(net.dense(net.reshape(x, (1, -1)), 70, "RELU"), 20)


def saturating(net):
    x = net.op("TANH", net.add_batch_norm(net.conv(net.input, 50, (1, 5))))
    return net.fused_lstm(net.reshape(x, (1, 12, 50)), 33)


@pytest.mark.parametrize("form", ["per channel", "per tensor", "float16"])
@pytest.mark.parametrize("layers", [convolutional, saturating])
def test_they_are_accurate_and_take_no_more_flash_than_the_file(tmp_path, layers, form):
    net = RandomNet((1, 1, 12, 6))
    model = compressed(net.finish(layers(net)), form)
    graph = repair(model).graph
    for chip in FORMS:
        tables = deploy(graph, CHIPS[chip].target).program.tables
        stored = sum(x.values.nbytes for x in tables if not x.role.endswith("segments"))
        assert stored < len(model.content) + 400
    assert_accurate(graph, tmp_path)
    assert_accurate(graph, tmp_path, chips=[FIXED], given=sensor_range(graph, 16))


@pytest.mark.parametrize("form", ["per channel", "float16"])
def test_pruned_dead_and_tiny_filters(tmp_path, form):
    net = RandomNet((1, 300))
    graph = net.finish(net.dense(net.op("RELU", net.input), 8))
    weights = graph.operators[-1].weights.data
    weights *= net.random.choice([0, 1], weights.shape, p=[0.8, 0.2])
    weights[0] *= 1e-3
    weights[1, 1:], weights[1, 0] = 0, 9
    assert_accurate(repair(compressed(graph, form)).graph, tmp_path)
