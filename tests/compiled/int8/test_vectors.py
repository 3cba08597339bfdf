"""The ESP32-S3's vector kernels equal the reference bit for bit.

The interpreter fails on an address that is misaligned or outside every variable, and on a lane that
saturates.
"""

import random
from dataclasses import replace

import numpy as np
import pytest

from tests.compiled.int8.test_random_graphs import LAYERS, random_graph
from tests.support.compiled import files_of, needs_xtensa, run_on_xtensa, trial_inputs
from tests.support.graphs import Net, per_tensor
from tests.support.host import write_files
from tflm_gen.backends.compiled.engine import deploy
from tflm_gen.pipeline.chips import CHIPS
from tflm_gen.project.render.files import Role
from tflm_gen.reference.interpreter import run_model
from tflm_gen.verify.emulator.loading import load_folder


def assert_exact(graph, folder):
    inputs = trial_inputs(graph, 4)
    run = run_on_xtensa(graph, inputs, folder)
    np.testing.assert_array_equal(run.outputs, run_model(graph, inputs))
    return set(run.invokes[0].by_function)


def wide_graph(seed):
    """As `random_graph`, with channels enough for several vectors."""
    pick = random.Random(seed)
    size = pick.choice(
        [(1, pick.randint(4, 70)), (pick.randint(4, 70), 1), (9, pick.randint(2, 12))]
    )
    net = Net((pick.choice([1, 1, 2]), *size, pick.choice([4, 16, 22, 32, 48, 70])), "int8", seed)
    x = pick.choice(LAYERS)(pick, net, net.input)
    return net.finish(pick.choice(LAYERS)(pick, net, x) if 4 < x.size < 9000 else x)


@pytest.mark.parametrize("seed", [*range(11), 574])
@pytest.mark.parametrize("make", [random_graph, wide_graph])
def test_a_random_graph_is_exact(make, seed, tmp_path):
    assert_exact(make(seed), tmp_path)


def added(net, x):
    return net.binary("ADD", x, net.op("REVERSE_V2", x, [2]))


def self_product(net, x, transposed):
    other = net.op("RELU", net.op("REVERSE_V2", x, [2]))
    return net.op("BATCH_MATMUL", net.binary("ADD", x, 0.3), other, **{transposed: True})


# The input's shape, the layers, and a routine that must run.
CASES = {
    "22 filters, 3 channels, stride 2": (
        (9, 11, 3),
        lambda net, x: net.conv(x, 22, (3, 3), stride=(2, 2), activation="RELU"),
        "filter_3_relu",
    ),
    "6 channels and a pool": (
        (1, 40, 6),
        lambda net, x: net.pool(net.conv(x, 22, (1, 7)), (1, 2)),
        "filter_3_pool_2",
    ),
    "a pool of long sums": (
        (20, 1, 40),
        lambda net, x: net.pool(net.conv(x, 5, (3, 1)), (4, 1)),
        "filter_8_pool_4",
    ),
    "pixels that are their own patches": (
        (5, 7, 144),
        lambda n, x: n.conv(x, 9, (1, 1)),
        "filter_9",
    ),
    "a long dense layer": ((1, 1, 1001), lambda net, x: net.dense(x, 7), "row_64"),
    "depthwise": ((7, 9, 22), lambda n, x: n.depthwise(x, (5, 5), stride=(2, 2)), "taps_5x5"),
    "average pool": (
        (9, 9, 22),
        lambda n, x: n.pool(x, (3, 3), kind="AVERAGE_POOL_2D"),
        "pixels_sum",
    ),
    "max pool": ((9, 9, 6), lambda n, x: n.pool(x, (2, 2), padding="SAME"), "pixels_max"),
    "mean": ((4, 30, 22), lambda net, x: net.reduce("MEAN", x, (1, 2)), "pixels_sum"),
    "a bias": ((1, 67, 6), lambda n, x: n.binary("SUB", x, n.constant(x, (6,))), "combining_sums"),
    "a product of matrices": ((2, 37, 21), lambda net, x: self_product(net, x, "adj_y"), "row_2"),
    "a transposed product": (
        (2, 40, 9),
        lambda net, x: net.op("TRANSPOSE", self_product(net, x, "adj_x"), [0, 1, 3, 2]),
        "row_3",
    ),
    "a gain": ((1, 67, 6), lambda n, x: n.binary("MUL", x, (6,)), "combining_products"),
    "add": ((3, 7, 5), added, "combining_sums"),
}


def case(name, seed=0):
    shape, layers, routine = CASES[name]
    net = Net((1, *shape), "int8", seed)
    return net.finish(layers(net, net.input)), f"net_{routine}"


@pytest.mark.parametrize("name", CASES)
def test_each_kind_of_layer_runs_on_vectors(name, tmp_path):
    graph, routine = case(name)
    assert routine in assert_exact(graph, tmp_path)


@pytest.mark.parametrize("name", CASES)
def test_retraining_changes_no_logic(name):
    before, after = (files_of(case(name, seed)[0], "esp32s3") for seed in (0, 1))
    assert all(after[path] == file for path, file in before.items() if file.role is Role.LOGIC)


@pytest.mark.parametrize("taps", [31, 32])
def test_no_input_saturates_a_depthwise_sum(taps, tmp_path):
    net = Net((1, 1, 40, 16), "int8")
    graph = net.finish(net.depthwise(net.input, (1, taps), padding="VALID"))
    graph.operators[0].weights.data[:] = -128
    assert ("net_lanes" in assert_exact(graph, tmp_path)) == (taps == 31)


@pytest.mark.parametrize("pixels", [4095, 4096])
def test_no_input_saturates_a_mean(pixels, tmp_path):
    net = Net((1, 1, pixels, 4), "int8")
    graph = net.finish(net.reduce("MEAN", net.input, (1, 2)))
    assert ("net_pixels_sum" in assert_exact(graph, tmp_path)) == (pixels == 4095)


@pytest.mark.parametrize("gain", [0.5, 9], ids=["ties", "steep"])
def test_a_sum_is_a_line_unless_that_is_too_steep(gain, tmp_path):
    net = Net((1, 1, 64, 8), "int8")
    graph = net.finish(added(net, net.input))
    graph.output.quantization = per_tensor(graph.input.quantization.scale / gain, 0)
    assert ("net_combining_sums" in assert_exact(graph, tmp_path)) == (gain < 8)


@pytest.mark.parametrize(
    "zero_points, factor",
    [
        ((-128, -128, -128), 0.0037),
        ((127, -128, 127), 1e-4),
        ((-3, 20, 5), 2**-5),
        ((9, 0, 0), 0.7),
    ],
)
def test_the_product_of_every_pair_is_exact(zero_points, factor, tmp_path):
    net = Net((1, 256, 256), "int8")
    graph = net.finish(net.binary("MUL", net.input, (256,)))
    (op,) = graph.operators
    op.input(1).data[:] = np.arange(-128, 128)
    for tensor, scale, zero in zip(
        (*op.inputs, op.output), (factor, 1, 1), zero_points, strict=True
    ):
        tensor.quantization = per_tensor(scale, zero)
    inputs = np.arange(-128, 128, dtype=np.int8).repeat(256)[None]
    run = run_on_xtensa(graph, inputs, tmp_path)
    np.testing.assert_array_equal(run.outputs, run_model(graph, inputs))
    assert ("net_combining_products" in run.invokes[0].by_function) == (factor < 0.5)


def test_a_factor_that_the_routines_cannot_take_is_left_to_scalar_code(tmp_path):
    graph, routine = case("22 filters, 3 channels, stride 2")
    graph.output.quantization = replace(graph.output.quantization, scales=(1e-5,))
    assert routine not in assert_exact(graph, tmp_path)


def test_the_option_gives_scalar_code(tmp_path):
    needs_xtensa()
    graph, _ = case("depthwise")
    files, inputs = files_of(graph, "esp32s3"), trial_inputs(graph, 3)[2:]
    assert "config NET_SCALAR_KERNELS" in files["Kconfig"].text
    machine = load_folder(write_files(files, tmp_path), "esp32s3", ["-DCONFIG_NET_SCALAR_KERNELS"])
    machine.write(machine.run("net_input"), inputs)
    assert set(machine.call("net_invoke").by_function) == {"net_invoke", "layer_1_depthwise"}
    found = machine.read(machine.run("net_output"), "int8", graph.output.size)
    np.testing.assert_array_equal(found, run_model(graph, inputs)[0])


@pytest.mark.parametrize("placement", ["heap", "psram"])
def test_an_allocated_arena_is_aligned(placement):
    graph, _ = case("add")
    assert "heap_caps_aligned_alloc(" in files_of(graph, "esp32s3", placement)["net_layers.c"].text
    assert not any(at % 16 for at in deploy(graph, CHIPS["esp32s3"].target).offsets.values())
