"""Matrix products read and write through transposes, and attention runs a head at a time."""

import random

import numpy as np
import pytest

from tests.support.compiled import assert_exact, run_compiled, step_names
from tests.support.graphs import Net, random_inputs
from tflm_gen.backends.compiled.engine import deploy
from tflm_gen.backends.compiled.program import Loop
from tflm_gen.backends.tflm import engine as tflm
from tflm_gen.ir.graph import constant
from tflm_gen.pipeline.chips import CHIPS
from tflm_gen.reference.interpreter import run_model

STEPS, HEADS, WIDTH = 31, 3, 4
KINDS = [("int8", "esp32c5"), ("float32", "esp32c5"), ("float32", "esp32")]


def causal(net, scores):
    mask = constant("mask", np.broadcast_to(np.tri(STEPS, dtype=bool), scores.shape).copy())
    lowest = scores.holding(np.array(-128, scores.dtype))
    return net.op("SELECT_V2", mask, scores, lowest, quantization=scores.quantization)


ON_SCORES = {
    "nothing": lambda net, scores: scores,
    "a scale and a causal mask": lambda net, scores: causal(net, net.binary("MUL", scores, 0.5)),
    "a computed mask": lambda net, scores: net.op(
        "ADD", scores, net.reshape(net.reduce("MEAN", net.input, (0, 2)), (1, 1, 1, STEPS))
    ),
    "a bias for each head": lambda net, scores: net.binary("ADD", scores, (HEADS, STEPS, STEPS)),
}


def attention(dtype, on_scores="nothing", batch=1):
    """As Keras spells it."""
    net = Net((batch, STEPS, 6), dtype)

    def heads(order):
        projected = net.dense(net.input, HEADS * WIDTH)
        return net.op("TRANSPOSE", net.reshape(projected, (batch, STEPS, HEADS, WIDTH)), order)

    x = net.op("BATCH_MATMUL", heads([0, 2, 1, 3]), heads([0, 2, 3, 1]))
    x = ON_SCORES[on_scores](net, net.op("TRANSPOSE", x, [0, 1, 3, 2]))
    x = net.op("BATCH_MATMUL", net.softmax(x), heads([0, 2, 1, 3]))
    x = net.reshape(net.op("TRANSPOSE", x, [0, 2, 1, 3]), (batch, STEPS, HEADS * WIDTH))
    return net.finish(net.dense(x, 5))


def assert_right(graph, folder, chip):
    if graph.input.dtype == "int8":
        assert_exact(graph, folder, chip=chip)
        return
    inputs = random_inputs(graph, 3)
    expected = run_model(graph, inputs)
    allowed = 1e-4 * max(1, np.abs(expected).max())
    np.testing.assert_allclose(run_compiled(graph, inputs, folder, chip), expected, atol=allowed)


def loops_of(graph, chip):
    body = deploy(graph, CHIPS[chip].target).program.body
    return [item.index.count for item in body if isinstance(item, Loop)]


@pytest.mark.parametrize(("dtype", "chip"), KINDS)
@pytest.mark.parametrize("on_scores", ON_SCORES)
def test_attention_copies_nothing_and_takes_less_room_than_on_tflm(
    on_scores, dtype, chip, tmp_path
):
    graph, target = attention(dtype, on_scores), CHIPS[chip].target
    assert "transpose" not in step_names(graph, chip)
    assert loops_of(graph, chip) == ([] if "each head" in on_scores else [HEADS])
    assert deploy(graph, target).arena_bytes < tflm.deploy(graph, target).arena_bytes
    assert_right(graph, tmp_path, chip)


def test_a_batch_is_one_more_loop(tmp_path):
    graph = attention("int8", batch=2)
    assert loops_of(graph, "esp32c5") == [2]
    assert_exact(graph, tmp_path)


def test_a_product_can_end_one_attention_and_start_the_next(tmp_path):
    net = Net((4, 20, 2), "int8")
    x = net.op("BATCH_MATMUL", net.input, net.input, adj_y=True)
    for shape in ((20, 8), (8, 1)):
        x = net.op("BATCH_MATMUL", net.softmax(x), net.constant(x, shape))
    graph = net.finish(x)
    assert loops_of(graph, "esp32c5") == [4]
    assert_exact(graph, tmp_path)


def shuffled(pick, net, x):
    """Transposes and reshapes that end in the shape of `x`, whether or not strides can follow."""
    shape = x.shape
    for _ in range(pick.randint(0, 2)):
        order = pick.sample(range(len(shape)), len(shape))
        before = [shape[axis] for axis in np.argsort(order)]
        x = net.op("TRANSPOSE", net.reshape(x, pick.choice([before, before, shape])), order)
        x = x if x.shape == shape else net.reshape(x, shape)
    return x


def random_products(seed, dtype):
    pick = random.Random(seed)
    net = Net([pick.choice([1, 2, 3, 5, 6]) for _ in range(pick.randint(2, 4))], dtype, seed)
    x = net.input
    for _ in range(2):
        other = net.op("TANH", x)
        if len(x.shape) > 2 and pick.random() < 0.3:
            other = net.reduce("REDUCE_MAX", other, [0], keep_dims=True)
        is_flipped = pick.random() < 0.5
        factors = shuffled(pick, net, x), shuffled(pick, net, other)
        x = net.op("BATCH_MATMUL", *factors, adj_x=is_flipped, adj_y=not is_flipped)
    return net.finish(shuffled(pick, net, x))


@pytest.mark.parametrize("seed", range(6))
def test_products_among_random_transposes_are_right(seed, tmp_path):
    dtype, chip = KINDS[seed % len(KINDS)]
    assert_right(random_products(seed, dtype), tmp_path, chip)
