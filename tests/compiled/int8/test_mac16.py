"""Convolutions on the MAC16 unit: the assembly in the interpreter, and the plain C on the host."""

import random
import re

import numpy as np
import pytest

from tests.compiled.int8.test_kernels import rescale
from tests.compiled.int8.test_random_graphs import convolution
from tests.support.compiled import assert_exact, files_of, run_on_xtensa, trial_inputs
from tests.support.graphs import Net, gesture_cnn
from tflm_gen.backends.compiled.engine import deploy
from tflm_gen.backends.compiled.int8.dot_convolution import uses_mac16
from tflm_gen.pipeline.chips import CHIPS
from tflm_gen.reference.interpreter import run_model


def is_on_mac16(graph, chip="esp32"):
    return uses_mac16(deploy(graph, CHIPS[chip].target).program)


def assert_exact_on_both(graph, folder):
    assert is_on_mac16(graph)
    inputs = trial_inputs(graph, 4)
    assert_exact(graph, folder / "host", inputs, chip="esp32")
    run = run_on_xtensa(graph, inputs, folder / "chip", "esp32")
    np.testing.assert_array_equal(run.outputs, run_model(graph, inputs))


def random_convolutions(seed):
    pick = random.Random(seed)
    size = pick.choice([(1, pick.randint(30, 200)), (pick.randint(6, 20), pick.randint(6, 20))])
    net = Net((pick.choice([1, 1, 2]), *size, pick.choice([1, 3, 6, 8, 21])), "int8", seed)
    return net.finish(convolution(pick, net, convolution(pick, net, net.input)))


@pytest.mark.parametrize("seed", range(6))
def test_random_convolutions_are_exact(seed, tmp_path):
    assert_exact_on_both(random_convolutions(seed), tmp_path)


def test_short_rows_share_a_patch(tmp_path):
    net = Net((1, 23, 4, 5), "int8")
    graph = net.finish(net.pool(net.conv(net.input, 18, (3, 3)), (1, 2)))
    rows = re.search(r"\.patch_rows = (\d+)", files_of(graph, "esp32")["net_layers.c"].text)
    assert 1 < int(rows[1]) < 23
    assert_exact_on_both(graph, tmp_path)


@pytest.mark.parametrize("terms", [4, 508, 512, 1500])
def test_the_largest_sums_survive_the_widening_of_weights(terms, tmp_path):
    net = Net((1, 40, terms), "int8")
    graph = net.finish(net.dense(net.input, 6))
    weights = graph.operators[0].weights.data
    weights[0::3], weights[1::3] = -128, 127
    rescale(graph.output, 1.5 * np.sqrt(terms))
    assert_exact_on_both(graph, tmp_path)


@pytest.mark.parametrize("taps", [(3, 3), (5, 5), (1, 8)])
def test_depthwise_sums_survive_the_widening_of_values(taps, tmp_path):
    net = Net((1, 9, 11, 6), "int8")
    x = net.depthwise(net.input, taps, (2, 1), multiplier=2)
    graph = net.finish(net.depthwise(x, (2, 3), dilation=(1, 2), activation="RELU"))
    weights = graph.operators[0].weights.data
    weights[..., 0], weights[..., 1] = -128, 127
    assert "net_mac16_depthwise(" in files_of(graph, "esp32")["net_layers.c"].text
    assert_exact_on_both(graph, tmp_path)


def test_a_core_without_the_unit_does_without(tmp_path):
    graph = gesture_cnn("int8")
    assert is_on_mac16(graph) and not is_on_mac16(graph, "esp32s2")
    inputs = trial_inputs(graph, 3)
    run = run_on_xtensa(graph, inputs, tmp_path, "esp32s2")
    np.testing.assert_array_equal(run.outputs, run_model(graph, inputs))
