"""A small graph for each kernel of esp-tflite-micro, and for each shape that one gets wrong."""

from dataclasses import replace

import numpy as np

from tests.support.graphs import Net, per_tensor
from tflm_gen.backends.tflm.kernels import KERNELS
from tflm_gen.backends.tflm.rewrites import general, simd
from tflm_gen.ir.graph import Graph, Operator, Quantization, Tensor, integers
from tflm_gen.ir.schema import options

SHAPE = (1, 4, 6, 8)


def other(net, x):
    """A second computed tensor like `x`."""
    return net.op("REVERSE_V2", x, [-1])


def positive(net, x):
    return net.binary("ADD", net.op("ABS", x), 0.5)


def mask(net, x, kind="LESS"):
    return net.op(kind, x, other(net, x))


def choose(net, condition, x):
    return net.op("SELECT_V2", condition, x, other(net, x))


def fill(net, x):
    return net.op("FILL", list(x.shape), net.constant(x, 1.5))


def pad_with_value(net, x):
    value = replace(net.constant(x, 1.0), quantization=x.quantization)
    return net.op("PADV2", x, [[0, 0], [1, 2], [0, 1], [0, 0]], value)


def transposed_convolution(net, x):
    weights, bias = net.weights(x, (5, 3, 3, 8))
    return net.op("TRANSPOSE_CONV", [1, 8, 12, 5], weights, x, bias, stride_w=2, stride_h=2)


def embedding(net, x):
    rows = net.op("ARG_MAX", net.reshape(x, (24, 8)), 1, dtype="int32", output_type="INT32")
    return net.op("EMBEDDING_LOOKUP", rows, net.constant(x, (8, 5)))


def raw(net, kind, inputs, like, subgraphs=None, **given):
    """An operator that the builder cannot try out."""
    outputs = [replace(like)] if like else []
    net.operators.append(Operator(kind, inputs, outputs, options(kind, **given), subgraphs or {}))
    return outputs[0] if like else None


def branch(net, x):
    def arm(kind):
        inner = Net(x.shape)
        return inner.finish(inner.op(kind, inner.input))

    condition = net.op("GREATER", net.reduce("MEAN", x, (1, 2, 3)), net.constant(x, 0.0))
    return raw(net, "IF", [condition, x], x, {"then": arm("TANH"), "else": arm("ABS")})


def running_sum(net, x):
    """Adds up all its inputs in a resource variable, which starts at one."""

    def handle(owner):
        resource = Tensor("handle", "resource", ())
        return raw(owner, "VAR_HANDLE", [], resource, container="", shared_name="sum")

    start = Net(x.shape)
    raw(start, "ASSIGN_VARIABLE", [handle(start), start.constant(x, np.ones(x.shape))], None)
    raw(net, "CALL_ONCE", [], None, {"init": Graph([], [], start.operators)})
    variable = handle(net)
    total = net.op("ADD", x, raw(net, "READ_VARIABLE", [variable], x))
    raw(net, "ASSIGN_VARIABLE", [variable, total], None)
    return total


def svdf(net, x):
    state = Tensor("state", "float32", (1, 18), is_variable=True)
    constants = [net.constant(x, shape) for shape in ((6, 192), (6, 3), (3,))]
    inputs = [net.reshape(x, (1, 192)), *constants, state]
    return raw(net, "SVDF", inputs, Tensor("svdf", "float32", (1, 3)), rank=2)


def shape_sum(net, x):
    shape = raw(net, "SHAPE", [x], Tensor("shape", "int32", (4,)), out_type="INT32")
    merged = raw(net, "BROADCAST_ARGS", [shape, integers("other", [3, 1, 1, 1])], shape)
    return raw(net, "CAST", [merged], Tensor("cast", "float32", (4,)))


def simple(kind, *inputs, **given):
    return lambda net, x: net.op(kind, x, *inputs, **given)


def for_each(kinds, build):
    return {kind: lambda net, x, kind=kind: build(net, x, kind) for kind in kinds.split()}


LAYERS = {
    **for_each(
        "ABS CEIL COS ELU EXP FLOOR HARD_SWISH L2_NORMALIZATION LOG_SOFTMAX LOGISTIC NEG RELU "
        "RELU6 ROUND SIN SQUARE TANH ZEROS_LIKE",
        lambda net, x, kind: net.op(kind, x),
    ),
    **for_each("LOG RSQRT SQRT", lambda net, x, kind: net.op(kind, positive(net, x))),
    **for_each(
        "ADD MAXIMUM MINIMUM MUL PRELU SQUARED_DIFFERENCE SUB",
        lambda net, x, kind: net.binary(kind, x, (8,)),
    ),
    **for_each("DIV FLOOR_DIV FLOOR_MOD", lambda net, x, kind: net.op(kind, x, positive(net, x))),
    **for_each(
        "EQUAL GREATER GREATER_EQUAL LESS LESS_EQUAL NOT_EQUAL",
        lambda net, x, kind: choose(net, mask(net, x, kind), x),
    ),
    **for_each(
        "LOGICAL_AND LOGICAL_OR",
        lambda net, x, kind: choose(net, net.op(kind, mask(net, x), mask(net, x, "GREATER")), x),
    ),
    **for_each("MEAN REDUCE_MAX REDUCE_MIN SUM", lambda net, x, kind: net.reduce(kind, x, (1, 2))),
    **for_each(
        "AVERAGE_POOL_2D L2_POOL_2D MAX_POOL_2D",
        lambda net, x, kind: net.pool(x, (2, 3), (2, 2), "SAME", kind),
    ),
    **for_each(
        "ARG_MAX ARG_MIN",
        lambda net, x, kind: net.op(kind, x, 3, dtype="int32", output_type="INT32"),
    ),
    **for_each(
        "RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR", lambda net, x, kind: net.op(kind, x, [8, 12])
    ),
    **for_each("DEPTH_TO_SPACE SPACE_TO_DEPTH", lambda net, x, kind: net.op(kind, x, block_size=2)),
    "ADD_N": lambda net, x: net.op("ADD_N", x, other(net, x), x),
    "BATCH_MATMUL": lambda net, x: net.op("BATCH_MATMUL", x, net.reshape(x, (1, 4, 8, 6))),
    "BATCH_TO_SPACE_ND": lambda net, x: net.op(
        "BATCH_TO_SPACE_ND", net.reshape(x, (4, 1, 6, 8)), [2, 2], [[0, 0], [1, 0]]
    ),
    "BROADCAST_TO": simple("BROADCAST_TO", [2, 4, 6, 8]),
    "CAST": lambda net, x: net.op("CAST", mask(net, x), dtype="float32"),
    "CONCATENATION": lambda net, x: net.concatenate([x, other(net, x)], 2),
    "CONV_2D": lambda net, x: net.conv(x, 5, (3, 3), activation="RELU"),
    "CUMSUM": simple("CUMSUM", 2),
    "DEPTHWISE_CONV_2D": lambda net, x: net.depthwise(x, (3, 3), multiplier=2),
    "DEQUANTIZE": simple("DEQUANTIZE", dtype="float32"),
    "DYNAMIC_UPDATE_SLICE": lambda net, x: net.op(
        "DYNAMIC_UPDATE_SLICE", x, net.op("SLICE", x, [0] * 4, [1, 1, 6, 8]), [0, 2, 0, 0]
    ),
    "EMBEDDING_LOOKUP": embedding,
    "EXPAND_DIMS": simple("EXPAND_DIMS", 1),
    "FILL": fill,
    "FULLY_CONNECTED": lambda net, x: net.dense(x, 5, per_channel=False),
    "GATHER": simple("GATHER", [5, 0], axis=2),
    "GATHER_ND": simple("GATHER_ND", [[0, 3], [0, 1]]),
    "IF": branch,
    "LEAKY_RELU": simple("LEAKY_RELU", alpha=0.2),
    "LOGICAL_NOT": lambda net, x: choose(net, net.op("LOGICAL_NOT", mask(net, x)), x),
    "MIRROR_PAD": simple("MIRROR_PAD", [[0, 0], [1, 2], [2, 1], [0, 0]]),
    "PACK": lambda net, x: net.op("PACK", x, other(net, x), values_count=2, axis=1),
    "PAD": simple("PAD", [[0, 0], [1, 2], [2, 1], [0, 0]]),
    "PADV2": pad_with_value,
    "QUANTIZE": simple("QUANTIZE", dtype="int8", quantization=per_tensor(0.03, 7)),
    "READ_VARIABLE": running_sum,
    "REDUCE_ALL": lambda net, x: choose(net, net.reduce("REDUCE_ALL", mask(net, x), [1], True), x),
    "RESHAPE": simple("RESHAPE", [1, 192]),
    "REVERSE_V2": other,
    "SELECT_V2": lambda net, x: choose(net, mask(net, x), x),
    "SHAPE": shape_sum,
    "SLICE": simple("SLICE", [0, 1, 2, 0], [1, 2, -1, 5]),
    "SOFTMAX": lambda net, x: net.softmax(net.reshape(x, (24, 8))),
    "SPACE_TO_BATCH_ND": simple("SPACE_TO_BATCH_ND", [2, 2], [[1, 1], [0, 2]]),
    "SPLIT": lambda net, x: net.op("SPLIT", 3, x, outputs=2, num_splits=2)[1],
    "SPLIT_V": lambda net, x: net.op("SPLIT_V", x, [3, 5], 3, outputs=2, num_splits=2)[1],
    "SQUEEZE": simple("SQUEEZE", squeeze_dims=(0,)),
    "STRIDED_SLICE": simple("STRIDED_SLICE", [0, 1, 5, 0], [1, 3, 0, 8], [1, 1, -2, 3]),
    "SVDF": svdf,
    "TRANSPOSE": simple("TRANSPOSE", [0, 3, 1, 2]),
    "TRANSPOSE_CONV": transposed_convolution,
    "UNIDIRECTIONAL_SEQUENCE_LSTM": lambda net, x: net.fused_lstm(net.reshape(x, (1, 24, 8)), 5),
    "UNPACK": lambda net, x: net.op("UNPACK", x, outputs=4, num=4, axis=1)[2],
    "WHILE": lambda net, x: net.recurrent(net.reshape(x, (1, 24, 8)), "gru", 5),
}

FLOAT_ONLY = {
    *("CAST", "IF", "READ_VARIABLE", "SHAPE", "SVDF", "UNIDIRECTIONAL_SEQUENCE_LSTM", "WHILE"),
    *("LOGICAL_AND", "LOGICAL_NOT", "LOGICAL_OR", "REDUCE_ALL"),
}


def types_of(kind):
    if kind in FLOAT_ONLY:
        return ["float32"]
    types = ["float32", "int8"] if kind == "SELECT_V2" else ["float32", "int8", "int16"]
    return [dtype for dtype in types if dtype in KERNELS[kind].types.split()]


NOT_IN_LITERT = {
    *(("ADD_N", "int8"), ("CUMSUM", "int8"), ("ZEROS_LIKE", "int8")),
    ("SQUARED_DIFFERENCE", "int16"),
}
KERNEL_CASES = sorted(
    {(kind, dtype) for kind in LAYERS for dtype in types_of(kind)} - NOT_IN_LITERT
)


def build(layer, dtype, shape=SHAPE):
    net = Net(shape, "int8" if dtype == "int16" else dtype, seed=3)
    graph = net.finish(layer(net, net.input))
    return widen(graph) if dtype == "int16" else graph


def widen(graph):
    """Gives an int8 graph int16 values and int64 biases. Its weights stay int8."""
    slopes = [op.input(1) for op in graph.operators if op.kind == "PRELU"]
    fixed = [op.output for op in graph.operators if op.kind in ("SOFTMAX", "LOGISTIC", "TANH")]
    for tensor in graph.tensors():
        old = tensor.quantization
        if tensor.name.endswith("_bias"):
            tensor.dtype, tensor.data = "int64", tensor.data.astype(np.int64) * 128
            tensor.quantization = replace(old, scales=tuple(s / 128 for s in old.scales))
        elif old and not tensor.name.startswith("weights") and tensor not in slopes:
            tensor.dtype = "int16"
            tensor.quantization = Quantization(
                (2**-15 if tensor in fixed else old.scale / 128,), (0,)
            )
            if tensor.data is not None:
                tensor.data = (tensor.data.astype(np.int16) - old.zero_point) * 128
    return graph


def with_options(net, result, **given):
    net.operators[-1].options |= given
    return result


def without_bias(net, x):
    result = net.depthwise(x, (3, 3))
    del net.operators[-1].inputs[2]
    return result


def conv(kernel, stride=(1, 1), **more):
    return lambda net, x: net.conv(x, 8, kernel, stride, **more)


def depthwise(size, stride=1):
    return lambda net, x: net.depthwise(x, (size, size), (stride, stride))


def average(size):
    return lambda net, x: net.pool(x, size, padding="SAME", kind="AVERAGE_POOL_2D")


def select_masks(net, x):
    masks = [mask(net, x, kind) for kind in ("LESS", "EQUAL", "GREATER")]
    return choose(net, net.op("GATHER", net.op("SELECT_V2", *masks), [2], axis=1), x)


def attention(net, x):
    scores = net.op("BATCH_MATMUL", x, net.reshape(x, (1, 4, 8, 6)))
    return net.softmax(net.op("TRANSPOSE", scores, [0, 1, 3, 2]))


def trap(rewrite, layer, dtype="int8", shape=SHAPE, chip="esp32c5"):
    return rewrite, chip, lambda: build(layer, dtype, shape)


S3, P4 = "esp32s3", "esp32p4"

TRAPS = {
    "no bias": trap(general.add_bias, without_bias),
    "no multiplier": trap(
        general.state_multiplier,
        lambda net, x: with_options(net, net.depthwise(x, (3, 3)), depth_multiplier=0),
    ),
    "groups": trap(general.split_groups, conv((3, 3), groups=4)),
    "int16 scales": trap(general.dense_as_convolution, lambda net, x: net.dense(x, 5), "int16"),
    "softmax scratch": trap(general.softmax_on_rows, Net.softmax, shape=(1, 1, 40)),
    "many inputs": trap(
        general.concatenate_in_stages, lambda net, x: net.concatenate([x, other(net, x)] * 6, -1)
    ),
    "rescaling relu6": trap(general.rescale_before_relu6, simple("RELU6")),
    "int8 clamp": trap(general.look_up, simple("RELU_N1_TO_1")),
    "int8 gelu": trap(general.look_up, simple("GELU")),
    "int8 root": trap(general.look_up, lambda net, x: net.op("SQRT", positive(net, x))),
    "int8 logarithm": trap(general.look_up, lambda net, x: net.op("LOG", positive(net, x))),
    "masks": trap(general.move_mask_as_float, select_masks, "float32"),
    "cast to bool": trap(
        general.cast_as_comparison,
        lambda net, x: choose(net, net.op("CAST", net.op("RELU", x), dtype="bool"), x),
        "float32",
    ),
    "padded batches": trap(general.pad_before_batching, LAYERS["SPACE_TO_BATCH_ND"]),
    "product": trap(
        general.transpose_before_product, lambda net, x: net.op("BATCH_MATMUL", x, x, adj_x=True)
    ),
    "attention": trap(general.swap_factors, attention),
    "uneven padding": trap(simd.pad_s3_convolution, conv((1, 4)), chip=S3),
    "mixed padding": trap(simd.pad_s3_depthwise, depthwise(3, 2), shape=(1, 6, 7, 16), chip=S3),
    "large stride": trap(simd.pad_s3_depthwise, depthwise(3, 2), shape=(1, 52, 52, 16), chip=S3),
    "strips": trap(simd.pad_s3_depthwise, depthwise(5), shape=(1, 56, 56, 8), chip=S3),
    "small input": trap(simd.pad_s3_convolution, conv((3, 3), (2, 2)), shape=(1, 2, 9, 4), chip=S3),
    "unaligned images": trap(simd.split_s3_images, depthwise(3), shape=(12, 3, 5, 8), chip=S3),
    "average of a column": trap(
        simd.turn_s3_average_pool, average((3, 1)), shape=(2, 13, 1, 8), chip=S3
    ),
    "oblong average": trap(simd.widen_s3_pool, average((2, 2)), shape=(1, 6, 10, 8), chip=S3),
    "rectified maximum": trap(
        simd.widen_s3_pool,
        lambda net, x: net.pool(x, (2, 2), activation="RELU"),
        shape=(1, 4, 4, 12),
        chip=S3,
    ),
    "odd product": trap(
        simd.align_s3_product,
        lambda net, x: net.binary("MUL", net.op("MUL", x, x), x.shape),
        shape=(1, 3, 7),
        chip=S3,
    ),
    "unaligned rows": trap(simd.align_s3_rows, lambda net, x: net.dense(x, 5), chip=S3),
    "last row": trap(simd.pad_p4_convolution, conv((2, 2)), chip=P4),
    "short filter": trap(simd.lengthen_p4_filter, conv((1, 5)), shape=(1, 1, 40, 3), chip=P4),
    "many channels": trap(simd.split_p4_depthwise, depthwise(3), shape=(1, 3, 3, 272), chip=P4),
}
"""The rewrite that must apply, the chip, and a function that builds the graph."""
