"""Rewrites for every chip."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from tflm_gen.backends.tflm.constraints import quantization
from tflm_gen.backends.tflm.kernels import KERNELS
from tflm_gen.ir.builder import Builder
from tflm_gen.ir.definition import Trait
from tflm_gen.ir.graph import Graph, Operator, Quantization, Tensor, constant
from tflm_gen.ir.rewriter import Replacement, Rewriter, rule
from tflm_gen.reference.interpreter import run_model

_MOST_CONCATENATED = 10


@rule(Trait.CONVOLUTION, note="Gave a convolution the zero bias that ESP-NN requires.")
def add_bias(b: Rewriter, op: Operator) -> Replacement:
    if op.bias:
        return None
    dtype = {"int8": "int32", "int16": "int64"}.get(op.output.dtype, op.output.dtype)
    bias = constant("bias", np.zeros(op.output.shape[-1], dtype))
    if weights := op.weights.quantization:
        scales = tuple(quantization(op.input()).scale * scale for scale in weights.scales)
        bias.quantization = Quantization(scales, (0,) * len(scales))
    return b.clone(op, bias=bias)


@rule(
    "DEPTHWISE_CONV_2D", note="Stated the depth multiplier, which the depthwise kernel relies on."
)
def state_multiplier(b: Rewriter, op: Operator) -> Replacement:
    multiplier = op.output.shape[3] // op.input().shape[3]
    if op.options["depth_multiplier"] == multiplier:
        return None
    return b.clone(op, depth_multiplier=multiplier)


@rule("CONV_2D", note="Split a grouped int8 convolution, on which esp-tflite-micro aborts.")
def split_groups(b: Rewriter, op: Operator) -> Replacement:
    return in_parts(b, op, op.weights.shape[3], 0) if op.output.dtype == "int8" else None


@rule(
    "FULLY_CONNECTED",
    note="Rewrote an int16 dense layer as a 1 x 1 convolution, which honours per-channel scales.",
)
def dense_as_convolution(b: Rewriter, op: Operator) -> Replacement:
    weights = op.weights
    if op.output.dtype != "int16" or len(quantization(weights).scales) == 1 or weights.data is None:
        return None
    depth = weights.shape[1]
    x, kernel = b.reshape(op.source, (1, 1, -1, depth)), weights.data[:, None, None]
    given = {"stride_w": 1, "stride_h": 1, "fused_activation_function": op.activation}
    product = b.add("CONV_2D", x, weights.holding(kernel), *op.inputs[2:], like=op.output, **given)
    return b.reshape(product, op.output.shape)


@rule("SOFTMAX", note="Reshaped an int8 softmax, or ESP-NN would overrun its scratch.")
def softmax_on_rows(b: Rewriter, op: Operator) -> Replacement:
    """Flattens a softmax to rows: ESP-NN sizes scratch by axis 1, but fills it by the last."""
    shape = op.input().shape
    if op.output.dtype != "int8" or (len(shape) > 1 and shape[1] >= shape[-1]):
        return None
    return b.reshape(b.clone(op, b.reshape(op.source, (-1, *shape[-1:]))), shape)


@rule(
    "CONCATENATION", note="A concatenation runs in stages, as its kernel takes at most ten inputs."
)
def concatenate_in_stages(b: Rewriter, op: Operator) -> Replacement:
    if len(op.inputs) <= _MOST_CONCATENATED:
        return None
    starts = range(0, len(op.inputs), _MOST_CONCATENATED)
    groups = [op.inputs[start : start + _MOST_CONCATENATED] for start in starts]
    stages = [b.add(op.kind, *group, like=op.output, axis=op.options["axis"]) for group in groups]
    return b.add(op.kind, *stages, **op.options)


@rule("RELU6", note="Put a ReLU before a ReLU6, whose kernel ignores a change of scale.")
def rescale_before_relu6(b: Rewriter, op: Operator) -> Replacement:
    if op.input().quantization == op.output.quantization:
        return None
    return b.clone(op, b.add("RELU", op.source, like=op.output))


@rule(
    *("COS", "EXP", "GELU", "LOG", "RELU_0_TO_1", "RELU_N1_TO_1", "SIN", "SQRT"),
    note="Rewrote an int8 function that has no kernel as a table of its 256 values.",
)
def look_up(b: Rewriter, op: Operator) -> Replacement:
    source = op.input()
    if source.dtype != "int8":
        return None
    every, alone = replace(source, shape=(256,)), Builder(op.output)
    graph = Graph([every], [alone.clone(op, every)], alone.operators)
    table = op.output.holding(run_model(graph, np.arange(-128, 128)[None])[0])
    return b.add("GATHER", table, b.add("ADD", b.cast(source, "int32"), 128))


@rule(
    *("DYNAMIC_UPDATE_SLICE", "GATHER", "GATHER_ND", "PACK", "PAD", "PADV2", "SELECT_V2"),
    *("SPLIT", "SPLIT_V", "TRANSPOSE", "UNPACK"),
    note="Moved a mask as float32, since the kernel takes no bool.",
)
def move_mask_as_float(b: Rewriter, op: Operator) -> Replacement:
    if op.output.dtype != "bool":
        return None
    masks = dict.fromkeys(tensor for operand, tensor in op.typed_inputs() if operand.type == "T")
    floats = {mask: b.cast(mask, "float32") for mask in masks}
    inputs = [floats[t] if operand.type == "T" else t for operand, t in op.typed_inputs()]
    moved = b.add_many(len(op.outputs), op.kind, *inputs, **op.options)
    return [b.cast(tensor, "bool") for tensor in moved]


@rule("CAST", note="Rewrote a cast to bool, which has no kernel, as NOT_EQUAL.")
def cast_as_comparison(b: Rewriter, op: Operator) -> Replacement:
    source = op.input()
    is_comparable = source.dtype in KERNELS["NOT_EQUAL"].types.split() and source.dtype != "int8"
    if op.output.dtype != "bool" or not is_comparable:
        return None
    return b.add("NOT_EQUAL", source, constant("zero", np.zeros((), source.dtype)))


@rule(
    "SPACE_TO_BATCH_ND",
    note="Padded ahead of SPACE_TO_BATCH_ND, whose kernel pads with stray bytes.",
)
def pad_before_batching(b: Rewriter, op: Operator) -> Replacement:
    padding = op.input("paddings").data
    if padding is None or not padding.any():
        return None
    untouched = [(0, 0)] * (len(op.output.shape) - 1 - len(padding))
    padded = b.add("PAD", op.source, [(0, 0), *padding.tolist(), *untouched])
    return b.clone(op, padded, paddings=np.zeros_like(padding))


@rule(
    "BATCH_MATMUL", note="Transposed ahead of a matrix product, whose kernel keeps a copy for good."
)
def transpose_before_product(b: Rewriter, op: Operator) -> Replacement:
    copied = op.options["adj_x"], not op.options["adj_y"]
    factors = [
        b.add("TRANSPOSE", factor, _matrix_transposition(factor)) if is_copied else factor
        for factor, is_copied in zip((op.input(0), op.input(1)), copied, strict=True)
    ]
    return b.clone(op, *factors, adj_x=False, adj_y=True) if any(copied) else None


@rule("TRANSPOSE", note="Swapped the factors of a matrix product, in place of transposing it.")
def swap_factors(b: Rewriter, op: Operator) -> Replacement:
    """Transposes a product's factors in place of its result, which in attention is the largest."""
    product = b.uses.private_producer(op.input(), "BATCH_MATMUL")
    if not product or op.input("order").data is None:
        return None
    if op.constant("order").tolist() != _matrix_transposition(op.input()):
        return None
    # Every product is by now one matrix times the transpose of another.
    return b.clone(product, *product.inputs[::-1], like=op.output)


def _matrix_transposition(tensor: Tensor) -> list[int]:
    *batch, rows, columns = range(len(tensor.shape))
    return [*batch, columns, rows]


def in_parts(b: Builder, op: Operator, most: int, weights_axis: int) -> Replacement:
    """Builds a convolution for each `most` input channels, and joins their outputs."""
    channels, filters = op.source.shape[3], op.output.shape[3]
    if channels <= most or not op.has_constant_parameters:
        return None
    edges = np.array([*range(0, channels, most), channels])
    count = len(edges) - 1
    sources = b.add_many(count, "SPLIT_V", op.source, np.diff(edges), 3, num_splits=count)
    parts = [
        b.clone(op, x, _filters(op.weights, kept, weights_axis), _filters(op.bias, kept, 0))
        for x, kept in zip(sources, pairwise(edges * filters // channels), strict=True)
    ]
    return b.add("CONCATENATION", *parts, axis=3)


def _filters(tensor: Tensor | None, kept: tuple[int, int], axis: int) -> Tensor:
    """A constant with the filters in the range `kept`, and their scales."""
    assert tensor and tensor.data is not None
    part, cut = tensor.holding(tensor.data.take(range(*kept), axis)), slice(*kept)
    if (whole := part.quantization) and len(whole.scales) > 1:
        part.quantization = Quantization(whole.scales[cut], whole.zero_points[cut], axis)
    return part
