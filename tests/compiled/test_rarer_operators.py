"""Transposed convolution, resizing, positions and resource variables."""

import numpy as np
import pytest

from tests.support.compiled import assert_exact, run_compiled, trial_inputs
from tests.support.graphs import Net
from tests.support.kernel_cases import LAYERS, build
from tflm_gen.reference.interpreter import run_model


def assert_right(graph, folder):
    inputs = trial_inputs(graph)
    allowed = 1e-4 if graph.output.dtype == "float32" else 0
    found, expected = run_compiled(graph, inputs, folder), run_model(graph, inputs)
    np.testing.assert_allclose(found, expected, rtol=0, atol=allowed)


def joined(net, parts):
    return net.finish(net.concatenate([net.reshape(part, (-1,)) for part in parts], 0))


@pytest.mark.parametrize("dtype", ["int8", "float32"])
def test_transposed_convolution(dtype, tmp_path):
    net, parts = Net((2, 3, 4, 2), dtype), []
    for size, kernel, (down, across), padding in (
        ((6, 12), (3, 7), (2, 3), "SAME"),
        ((9, 10), (2, 3), (3, 2), "VALID"),
        ((3, 7), (1, 2), (1, 2), "SAME"),
    ):
        weights, bias = net.weights(net.input, (3, *kernel, 2))
        given = {"stride_h": down, "stride_w": across, "padding": padding}
        parts.append(net.op("TRANSPOSE_CONV", [2, *size, 3], weights, net.input, bias, **given))
    assert_right(joined(net, parts), tmp_path)


@pytest.mark.parametrize("dtype", ["int8", "float32"])
def test_bilinear_resizing(dtype, tmp_path):
    net = Net((2, 3, 5, 2), dtype)
    parts = [
        net.op("RESIZE_BILINEAR", net.input, [6, 10], half_pixel_centers=True),
        net.op("RESIZE_BILINEAR", net.input, [7, 3], align_corners=True),
        net.op("RESIZE_BILINEAR", net.input, [3, 11]),
    ]
    assert_right(joined(net, parts), tmp_path)


@pytest.mark.parametrize("kind, dtype", [("ARG_MAX", "int8"), ("ARG_MIN", "float32")])
def test_the_first_of_equal_values_gives_the_position(kind, dtype, tmp_path):
    net = Net((2, 5, 3), dtype)
    graph = net.finish(net.op(kind, net.input, 1, dtype="int32", output_type="INT32"))
    assert_exact(graph, tmp_path, np.sign(trial_inputs(graph)))


def test_a_variable_starts_at_its_first_value_and_lasts_from_invoke_to_invoke(tmp_path):
    graph = build(LAYERS["READ_VARIABLE"], "float32")
    inputs = trial_inputs(graph)
    expected = 1 + inputs.cumsum(axis=0).reshape(len(inputs), -1)
    np.testing.assert_allclose(run_compiled(graph, inputs, tmp_path), expected, atol=1e-5)
