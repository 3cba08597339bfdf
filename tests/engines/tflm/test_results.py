"""The bytes that we embed give the reference's results on TFLite Micro."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.graphs import Net, gesture_cnn, random_inputs
from tests.support.kernel_cases import KERNEL_CASES, LAYERS, TRAPS, build
from tests.support.micro import run_micro
from tflm_gen.backends.tflm.engine import deploy, refusals
from tflm_gen.backends.tflm.kernels import KERNELS
from tflm_gen.frontend.reader import parse_model, read_model
from tflm_gen.passes.repair import repair
from tflm_gen.pipeline.chips import CHIPS
from tflm_gen.reference.interpreter import run_model

PLAN = "OfflineMemoryAllocation"


def deploy_and_compare(graph, chip="esp32c5", count=3):
    deployment = deploy(graph, CHIPS[chip].target)
    inputs = random_inputs(graph, count)
    afresh = any(tensor.is_variable for tensor in graph.tensors())
    actual, expected = run_micro(deployment.content, inputs, afresh), run_model(graph, inputs)
    if graph.output.dtype == "float32":
        np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-5)
    else:
        np.testing.assert_array_equal(actual, expected)
    return deployment


@pytest.mark.parametrize(("kind", "dtype"), KERNEL_CASES)
def test_each_kernel(kind, dtype):
    if (kind, dtype) == ("SUB", "int16"):
        pytest.skip("the wheel rounds this unlike esp-tflite-micro, which the reference follows")
    assert kind in deploy_and_compare(build(LAYERS[kind], dtype)).ops


def test_the_cases_reach_every_kernel():
    graphs = (build(LAYERS[kind], dtype) for kind, dtype in dict(KERNEL_CASES).items())
    assert {op.kind for graph in graphs for op in graph.all_operators()} == set(KERNELS)


@pytest.mark.parametrize("name", TRAPS)
def test_each_rewrite_applies_and_changes_no_result(name):
    rewrite, chip, make_graph = TRAPS[name]
    graph = make_graph()
    before = [op.kind for op in graph.operators]
    assert rewrite.note in deploy_and_compare(graph, chip).notes
    assert [op.kind for op in graph.operators] == before


@pytest.mark.parametrize("name", [name for name in TRAPS if TRAPS[name][1] != "esp32c5"])
def test_a_fault_of_one_chip_costs_the_others_nothing(name):
    rewrite, _, make_graph = TRAPS[name]
    assert rewrite.note not in deploy(make_graph(), CHIPS["esp32c6"].target).notes


@given(
    chip=st.sampled_from(["esp32s3", "esp32p4"]),
    channels=st.sampled_from([1, 3, 8, 16]),
    size=st.tuples(st.integers(1, 7), st.integers(1, 9)),
    kernel=st.tuples(st.integers(1, 4), st.integers(1, 5)),
    stride=st.tuples(st.integers(1, 3), st.integers(1, 3)),
)
def test_rewritten_padding_changes_no_result(chip, channels, size, kernel, stride):
    net = Net((1, *size, channels), "int8")
    x = net.conv(net.depthwise(net.input, kernel, stride), 4, kernel, stride[::-1])
    deploy_and_compare(net.finish(x), chip)


@given(st.sampled_from(["float32", "int8"]), st.data())
def test_tensors_that_share_bytes_change_no_result(dtype, data):
    """Reshapes and elementwise layers in any tangle, each of which the plan may put in place."""
    net = Net((1, 8, 64), dtype)
    made = [net.input]
    for _ in range(data.draw(st.integers(2, 8))):
        x, y = (data.draw(st.sampled_from(made)) for _ in range(2))
        kind = data.draw(st.sampled_from(["RESHAPE", "TANH", "SOFTMAX", "SUB", "MUL"]))
        if kind == "RESHAPE":
            made.append(net.reshape(x, (1, *x.shape[:0:-1])))
        elif kind in ("SUB", "MUL"):
            made.append(net.op(kind, x, y if y.shape == x.shape else net.reshape(y, x.shape)))
        else:
            made.append(net.softmax(x) if kind == "SOFTMAX" else net.op(kind, x))
    flat = [net.reshape(x, (1, 512)) for x in (made[-1], data.draw(st.sampled_from(made)))]
    deploy_and_compare(net.finish(net.op("ADD", *flat)))


def test_a_loop_never_overwrites_a_result_that_it_reads_again():
    net = Net((1, 6, 200))
    deploy_and_compare(net.finish(net.recurrent(net.input, "lstm", 64)))


def test_the_embedded_model_has_no_names():
    graph = gesture_cnn()
    content = deploy_and_compare(graph).content
    assert not any(op.name.encode() in content for op in graph.operators)


def test_the_embedded_model_has_a_plan_only_where_it_wins():
    net = Net((1, 4096))
    planned = deploy_and_compare(net.finish(net.op("TANH", net.op("ABS", net.input))))
    assert PLAN in parse_model(planned.content, Path("model")).metadata
    assert planned.arena_bytes < 1.1 * net.input.nbytes
    net = Net((1, 4096))
    assert PLAN.encode() not in deploy_and_compare(net.finish(net.dense(net.input, 2))).content


def test_the_corpus(corpus):
    refused = []
    for path in sorted(corpus.glob("*/*.tflite")):
        if path.stem == "gru_flex_f32":
            continue
        graph = repair(read_model(path)).graph
        if refusals(graph, CHIPS["esp32c5"].target):
            refused.append(path.stem)
            continue
        for chip in ("esp32c5", "esp32s3", "esp32p4"):
            deploy_and_compare(graph, chip, count=2)
    assert refused == ["gelu_f32"]
