from dataclasses import replace

import pytest

from tests.support.graphs import Net, per_tensor
from tests.support.kernel_cases import LAYERS, SHAPE, build, raw, simple, with_options
from tflm_gen.backends.tflm.engine import deploy, refusals
from tflm_gen.backends.tflm.resolver import kernel_problems
from tflm_gen.errors import InputError
from tflm_gen.pipeline.chips import CHIPS

CHIP = CHIPS["esp32c5"]


def changed(kind, dtype="float32", **given):
    return build(lambda net, x: with_options(net, LAYERS[kind](net, x), **given), dtype)


def requantized(kind, pick, scale, zero_point):
    graph = build(LAYERS[kind], "int8")
    pick(graph.operators[-1]).quantization = per_tensor(scale, zero_point)
    return graph


def with_peephole():
    graph = build(LAYERS["UNIDIRECTIONAL_SEQUENCE_LSTM"], "float32")
    graph.operators[-1].inputs[9] = graph.operators[-1].inputs[12]
    return graph


def growing_loop():
    graph = build(LAYERS["WHILE"], "float32")
    loop = next(op for op in graph.operators if op.kind == "WHILE")
    loop.subgraphs["body"].outputs[2].shape = (2, 1, 5)
    return graph


def computed_order(net, x):
    order = net.op("ARG_MAX", net.reshape(x, (4, 48)), 1, dtype="int32", output_type="INT32")
    return raw(net, "TRANSPOSE", [x, order], x)


def output(op):
    return op.output


FAULTS = {
    "cannot run NEG from int8 to int8": lambda: build(simple("NEG"), "int8"),
    "cannot run CONV_2D from uint8": lambda: build(LAYERS["CONV_2D"], "uint8"),
    "no peepholes": with_peephole,
    "needs a tanh activation": lambda: changed(
        "UNIDIRECTIONAL_SEQUENCE_LSTM", fused_activation_function="RELU"
    ),
    "needs a fused activation of": lambda: changed("CONV_2D", fused_activation_function="TANH"),
    "needs no fused activation": lambda: changed("CONCATENATION", fused_activation_function="RELU"),
    "needs no ellipsis": lambda: changed("STRIDED_SLICE", ellipsis_mask=1),
    "needs weights in the default": lambda: changed(
        "FULLY_CONNECTED", weights_format="SHUFFLED4x16INT8"
    ),
    "needs at most one of": lambda: changed(
        "RESIZE_BILINEAR", align_corners=True, half_pixel_centers=True
    ),
    "needs at most 4 dimensions": lambda: build(LAYERS["PRELU"], "float32", (1, *SHAPE)),
    "SLICE needs at most 4": lambda: build(
        simple("STRIDED_SLICE", [1] * 5, [3] * 5, [1] * 5), "float32", (3,) * 5
    ),
    "needs constant order": lambda: build(computed_order, "float32"),
    "needs neighbouring axes": lambda: build(simple("REVERSE_V2", [1, 3]), "float32"),
    "needs int8 dimensions below": lambda: build(LAYERS["FULLY_CONNECTED"], "int8", (1, 2**16)),
    "scale 1/256 and zero point -128": lambda: requantized("SOFTMAX", output, 0.01, 0),
    "MAX_POOL_2D needs the same quant": lambda: requantized("MAX_POOL_2D", output, 0.5, 0),
    "REDUCE_MAX needs the same quant": lambda: requantized("REDUCE_MAX", output, 0.5, 0),
    "not far finer": lambda: requantized("ADD", output, 1e-9, 0),
    "needs weights with zero point 0": lambda: requantized("CONV_2D", lambda op: op.input(1), 1, 3),
    "needs a bias whose scale": lambda: requantized(
        "FULLY_CONNECTED", lambda op: op.input(2), 1, 0
    ),
}


@pytest.mark.parametrize("words", FAULTS)
def test_what_a_kernel_would_refuse_or_get_wrong_is_refused(words):
    with pytest.raises(InputError, match=words):
        deploy(FAULTS[words](), CHIP.target)


def test_every_offending_layer_is_named_in_subgraphs_too():
    net = Net((1, 6, 4))
    last = net.op("SIGN", net.recurrent(net.op("GELU", net.op("GELU", net.input)), "rnn", 4))
    body = next(op for op in net.operators if op.subgraphs).subgraphs["body"]
    index = [op.kind for op in body.operators].index("TANH")
    body.operators[index] = replace(body.operators[index], kind="GELU")
    gelu, sign = refusals(net.finish(last), CHIP.target)
    assert gelu.cause == (
        "esp-tflite-micro has no kernel for GELU "
        f"(layers 'gelu_0', 'gelu_1', {body.operators[index].name!r})"
    )
    assert f"SIGN (layer {last.name!r})" in sign.cause


def test_a_loop_whose_values_grow_does_not_run_as_it_stands():
    """The verifier lets no such graph reach an engine, but `inspect` asks about the file itself."""
    assert any("keep their shapes" in problem.cause for problem in kernel_problems(growing_loop()))
