"""Layers in the forms that TensorFlow's converter gives them, before any repair."""

import numpy as np

from tests.support.graphs import as_model, per_tensor, random_inputs
from tests.support.micro import run_micro
from tflm_gen.frontend.writer import write_model
from tflm_gen.ir.graph import Quantization
from tflm_gen.passes.repair import repair
from tflm_gen.reference.equivalence import verify_repair
from tflm_gen.reference.interpreter import run_model


def in_2d(net, x, layer):
    y = layer(net.op("EXPAND_DIMS", x, -3))
    return net.reshape(y, (-1, *y.shape[2:]))


def conv1d(net, x, filters=4, kernel=3, **more):
    return in_2d(net, x, lambda image: net.conv(image, filters, (1, kernel), **more))


def pool1d(net, x, kind="MAX_POOL_2D"):
    return in_2d(net, x, lambda image: net.pool(image, (1, 2), padding="SAME", kind=kind))


def dilated1d(net, x, rate=2, margins=(0, 0)):
    extra = -(x.shape[1] + sum(margins)) % rate
    spread = net.op("SPACE_TO_BATCH_ND", x, [rate], [[margins[0], margins[1] + extra]])
    y = conv1d(net, spread, padding="VALID")
    return net.op("BATCH_TO_SPACE_ND", y, [rate], [[0, extra]])


def batch_norm(net, x):
    return net.binary("ADD", net.binary("MUL", x, x.shape[-1:]), x.shape[-1:])


def flatten(net, x):
    shape = net.op("SHAPE", x, dtype="int32", out_type="INT32")
    net.operators[-1].output.data = np.array(x.shape, np.int32)
    batch = net.op("STRIDED_SLICE", shape, [0], [1], [1], shrink_axis_mask=1)
    wanted = net.op("PACK", batch, x.size // x.shape[0], values_count=2)
    wanted.data = np.array([x.shape[0], x.size // x.shape[0]], np.int32)
    flat = net.reshape(x, wanted)
    shape.data = wanted.data = None
    return flat


def with_open_batch(graph):
    """As the converter stores it: each activation's first extent is a placeholder."""
    for tensor in graph.tensors():
        if tensor.data is None and tensor.dtype != "int32":
            tensor.shape, tensor.open_axes = (1, *tensor.shape[1:]), (0,)
    return graph


def quantize_lstm(graph, cell_scale=2**-11):
    """Turns a graph that is one float fused LSTM into the int8 form."""
    (op,) = graph.operators
    forms = {graph.input: (0.02, -7), graph.output: (1 / 140, 5), op.input(18): (1 / 140, 5)}
    for tensor in graph.tensors():
        tensor.dtype, tensor.quantization = "int8", per_tensor(*forms.get(tensor, (2**-6, 0)))
        if tensor.name.endswith("_bias"):
            tensor.dtype, tensor.quantization = "int32", per_tensor(0.02 * 2**-6, 0)
        if tensor.data is not None:
            steps = np.round(tensor.data / tensor.quantization.scale)
            tensor.data = steps.astype(np.int32).astype(tensor.dtype)
    op.input(19).dtype, op.input(19).quantization = "int16", Quantization((cell_scale,), (0,))
    return graph


def kinds(graph):
    return [op.kind for op in graph.operators]


def repaired(graph):
    """Repairs a graph, and proves the result on LiteRT and on TFLite Micro."""
    model = as_model(graph)
    result = repair(model)
    inputs = random_inputs(result.graph, 4)
    verify_repair(model, result.graph, inputs)
    assert_same_on_micro(result.graph, inputs)
    return result


def assert_same_on_micro(graph, inputs):
    afresh = any(tensor.is_variable for tensor in graph.tensors())
    actual, expected = run_micro(write_model(graph), inputs, afresh), run_model(graph, inputs)
    tolerance = 1e-5 if expected.dtype == np.float32 else 0
    np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance)
