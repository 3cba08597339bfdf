"""Layer norm, as each exporter spells it, runs in integers."""

import numpy as np
import pytest

from tests.floating.harness import FIXED, assert_accurate, sensor_range
from tests.support.compiled import files_of, step_names
from tests.support.graphs import Net, as_model
from tflm_gen.passes.repair import repair


def keras_3(net, x, mean_of, epsilon):
    mean = mean_of(x)
    centred = net.op("SUB", x, mean)
    rest = net.op("SQUARE", mean_of(centred))
    variance = net.op("RELU", net.op("SUB", mean_of(net.op("SQUARED_DIFFERENCE", x, mean)), rest))
    scale = net.binary("MUL", net.op("RSQRT", net.binary("ADD", variance, epsilon)), x.shape[-1:])
    return net.binary("ADD", net.op("MUL", centred, scale), x.shape[-1:])


def keras_2(net, x, mean_of, epsilon):
    mean = mean_of(x)
    variance = mean_of(net.op("SQUARED_DIFFERENCE", x, mean))
    scale = net.binary("MUL", net.op("RSQRT", net.binary("ADD", variance, epsilon)), x.shape[-1:])
    shift = net.op("SUB", net.constant(x, x.shape[-1:]), net.op("MUL", mean, scale))
    return net.op("ADD", net.op("MUL", x, scale), shift)


def onnx(net, x, mean_of, epsilon):
    centred = net.op("SUB", x, mean_of(x))
    variance = mean_of(net.op("MUL", centred, centred))
    return net.op("DIV", centred, net.op("SQRT", net.binary("ADD", variance, epsilon)))


def graph_of(spelling, axes, epsilon=1e-3, shape=(1, 1, 7, 5)):
    net = Net(shape)
    x = net.dense(net.input, shape[-1])
    x = spelling(net, x, lambda y: net.reduce("MEAN", y, axes, True), np.float32(epsilon))
    return repair(as_model(net.finish(x))).graph


@pytest.mark.parametrize("spelling", [keras_3, keras_2, onnx])
@pytest.mark.parametrize(("axes", "epsilon"), [((3,), 1e-3), ((2,), 1e-12), ((2, 3), 1e-5)])
def test_it_is_accurate_and_uses_no_floats(tmp_path, spelling, axes, epsilon):
    graph = graph_of(spelling, axes, epsilon)
    for given in (None, sensor_range(graph, 16)):
        assert_accurate(graph, tmp_path, chips=[FIXED], given=given)
        text = files_of(graph, given=given)["net_layers.c"].text
        assert "standardize" in text and "net_float_" not in text


@pytest.mark.parametrize("count", [1, 2, 3, 4, 1000])
def test_rows_of_any_length_and_rows_that_are_constant(tmp_path, count):
    net = Net((1, 3, count))
    x = onnx(net, net.input, lambda y: net.reduce("MEAN", y, (2,), True), np.float32(1e-6))
    graph = net.finish(x)
    rows = np.random.default_rng(0).normal(size=(6, 3, count)) * [[0], [1e-3], [4]] + 0.5
    sets = {"mixed": rows.reshape(6, -1).astype(np.float32)}
    for given in (None, sensor_range(graph, 32)):
        assert_accurate(graph, tmp_path, sets, [FIXED], given)


def test_statistics_along_different_axes_are_no_layer_norm(tmp_path):
    net = Net((1, 1, 5, 5))
    axes = iter([(3,), (2,)])
    x = onnx(net, net.input, lambda y: net.reduce("MEAN", y, next(axes), True), np.float32(1e-3))
    graph = net.finish(x)
    assert "layer_norm" not in step_names(graph)
    assert_accurate(graph, tmp_path, chips=[FIXED])
