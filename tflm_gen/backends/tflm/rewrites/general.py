"""Rewrites for every chip."""

from dataclasses import replace

import numpy as np

from tflm_gen.backends.tflm.constraints import quantization
from tflm_gen.backends.tflm.kernels import KERNELS
from tflm_gen.backends.tflm.rewrites.parts import between_reshapes, holding, in_parts, pad
from tflm_gen.ir.graph import Graph, Operator, Quantization, Tensor, constant, integers
from tflm_gen.ir.rewriter import Replacement, Rewriter, like, make, rewired, rule
from tflm_gen.reference.interpreter import run_model

_MOST_CONCATENATED = 10


@rule("Gave a convolution the zero bias that ESP-NN requires.", "CONV_2D", "DEPTHWISE_CONV_2D")
def add_bias(_: Rewriter, op: Operator) -> Replacement:
    if op.optional_input(2):
        return None
    dtype = {"int8": "int32", "int16": "int64"}.get(op.output.dtype, op.output.dtype)
    bias = constant("bias", np.zeros(op.output.shape[-1], dtype))
    if weights := op.input(1).quantization:
        scales = tuple(quantization(op.input()).scale * scale for scale in weights.scales)
        bias.quantization = Quantization(scales, (0,) * len(scales))
    return [replace(op, inputs=[*op.inputs[:2], bias])]


@rule("Stated the depth multiplier, which the depthwise kernel relies on.", "DEPTHWISE_CONV_2D")
def state_multiplier(_: Rewriter, op: Operator) -> Replacement:
    multiplier = op.output.shape[3] // op.input().shape[3]
    if op.options["depth_multiplier"] == multiplier:
        return None
    return [rewired(op, op.input(), op.output, depth_multiplier=multiplier)]


@rule("Split a grouped int8 convolution, on which esp-tflite-micro aborts.", "CONV_2D")
def split_groups(_: Rewriter, op: Operator) -> Replacement:
    return in_parts(op, op.input(1).shape[3], 0) if op.output.dtype == "int8" else None


@rule(
    "Rewrote an int16 dense layer as a 1 x 1 convolution, which honours per-channel scales.",
    "FULLY_CONNECTED",
)
def dense_as_convolution(_: Rewriter, op: Operator) -> Replacement:
    weights = op.input(1)
    if op.output.dtype != "int16" or len(quantization(weights).scales) == 1 or weights.data is None:
        return None
    units, depth = weights.shape
    rows = op.output.size // units
    convolution = make(
        "CONV_2D",
        [op.input(), holding(weights, weights.data.reshape(units, 1, 1, depth)), *op.inputs[2:]],
        op.output,
        stride_w=1,
        stride_h=1,
        fused_activation_function=op.options["fused_activation_function"],
    )
    return between_reshapes(convolution, (1, 1, rows, depth), (1, 1, rows, units))


@rule("Reshaped an int8 softmax, or ESP-NN would overrun its scratch.", "SOFTMAX")
def softmax_on_rows(_: Rewriter, op: Operator) -> Replacement:
    """The scratch is sized by the second dimension, and filled by the last."""
    shape = op.input().shape
    if op.output.dtype != "int8" or (len(shape) > 1 and shape[1] >= shape[-1]):
        return None
    rows = (op.output.size // shape[-1], shape[-1])
    return between_reshapes(op, rows, rows)


@rule("Split a concatenation, whose kernel takes at most ten inputs.", "CONCATENATION")
def concatenate_in_stages(_: Rewriter, op: Operator) -> Replacement:
    if len(op.inputs) <= _MOST_CONCATENATED:
        return None
    axis, inputs = op.options["axis"], list(filter(None, op.inputs))
    stages = []
    for start in range(0, len(inputs), _MOST_CONCATENATED):
        parts = inputs[start : start + _MOST_CONCATENATED]
        shape = list(op.output.shape)
        shape[axis] = sum(part.shape[axis] for part in parts)
        stages.append(make("CONCATENATION", parts, like(op.output, tuple(shape)), axis=axis))
    return [*stages, replace(op, inputs=[stage.output for stage in stages])]


@rule("Put a ReLU before a ReLU6, whose kernel ignores a change of scale.", "RELU6")
def rescale_before_relu6(_: Rewriter, op: Operator) -> Replacement:
    if op.input().quantization == op.output.quantization:
        return None
    rescaled = like(op.output)
    return [make("RELU", op.inputs, rescaled), rewired(op, rescaled, op.output)]


@rule(
    "Rewrote an int8 function that has no kernel as a table of its 256 values.",
    *("COS", "EXP", "GELU", "LOG", "RELU_0_TO_1", "RELU_N1_TO_1", "SIN", "SQRT"),
)
def look_up(_: Rewriter, op: Operator) -> Replacement:
    source = op.input()
    if source.dtype != "int8":
        return None
    every, image = like(source, (256,)), like(op.output, (256,))
    alone = Graph([every], [image], [rewired(op, every, image)])
    table = holding(op.output, run_model(alone, np.arange(-128, 128)[None])[0])
    signed, index = (Tensor(op.name, "int32", source.shape) for _ in range(2))
    return [
        make("CAST", [source], signed),
        make("ADD", [signed, integers("offset", 128)], index),
        make("GATHER", [table, index], op.output),
    ]


@rule(
    "Moved a mask as float32, since the kernel takes no bool.",
    *("DYNAMIC_UPDATE_SLICE", "GATHER", "GATHER_ND", "PACK", "PAD", "PADV2", "SELECT_V2"),
    *("SPLIT", "SPLIT_V", "TRANSPOSE", "UNPACK"),
)
def move_mask_as_float(_: Rewriter, op: Operator) -> Replacement:
    if op.output.dtype != "bool":
        return None
    values = op.inputs[1:] if op.kind == "SELECT_V2" else op.inputs
    masks = dict.fromkeys(tensor for tensor in values if tensor and tensor.dtype == "bool")
    floats = {mask: Tensor(mask.name, "float32", mask.shape) for mask in (*masks, *op.outputs)}
    inputs = [
        *op.inputs[: -len(values)],
        *(tensor and floats.get(tensor, tensor) for tensor in values),
    ]
    return [
        *(make("CAST", [mask], floats[mask]) for mask in masks),
        replace(op, inputs=inputs, outputs=[floats[mask] for mask in op.outputs]),
        *(make("CAST", [floats[mask]], mask) for mask in op.outputs),
    ]


@rule("Rewrote a cast to bool, which has no kernel, as NOT_EQUAL.", "CAST")
def cast_as_comparison(_: Rewriter, op: Operator) -> Replacement:
    source = op.input()
    is_comparable = source.dtype in KERNELS["NOT_EQUAL"].types.split() and source.dtype != "int8"
    if op.output.dtype != "bool" or not is_comparable:
        return None
    return [make("NOT_EQUAL", [source, constant("zero", np.zeros((), source.dtype))], op.output)]


@rule("Padded ahead of SPACE_TO_BATCH_ND, whose kernel pads with stray bytes.", "SPACE_TO_BATCH_ND")
def pad_before_batching(_: Rewriter, op: Operator) -> Replacement:
    padding = op.input(2).data
    if padding is None or not padding.any():
        return None
    untouched = [(0, 0)] * (len(op.output.shape) - 1 - len(padding))
    padded = pad(op.input(), [(0, 0), *padding.tolist(), *untouched])
    no_padding = holding(op.input(2), np.zeros_like(padding))
    return [padded, replace(op, inputs=[padded.output, op.input(1), no_padding])]


@rule("Transposed ahead of a matrix product, whose kernel keeps a copy for good.", "BATCH_MATMUL")
def transpose_before_product(_: Rewriter, op: Operator) -> Replacement:
    transposes, inputs = [], list(op.inputs)
    for index, is_copied in enumerate((op.options["adj_x"], not op.options["adj_y"])):
        if is_copied:
            source = op.input(index)
            order = _matrix_transposition(source)
            inputs[index] = result = like(source, tuple(source.shape[axis] for axis in order))
            transposes.append(make("TRANSPOSE", [source, integers("order", order)], result))
    settled = replace(op, inputs=inputs, options=op.options | {"adj_x": False, "adj_y": True})
    return [*transposes, settled] if transposes else None


@rule("Swapped the factors of a matrix product, in place of transposing it.", "TRANSPOSE")
def swap_factors(sweep: Rewriter, op: Operator) -> Replacement:
    """Attention transposes its scores, which would hold the model's largest tensor twice."""
    product = sweep.sole_writer(op.input(), "BATCH_MATMUL")
    if not product or op.input(1).data is None:
        return None
    if op.constant(1).tolist() != _matrix_transposition(op.input()):
        return None
    # Every product is by now one matrix times the transpose of another.
    return [replace(product, inputs=product.inputs[::-1], outputs=op.outputs)]


def _matrix_transposition(tensor: Tensor) -> list[int]:
    *batch, rows, columns = range(len(tensor.shape))
    return [*batch, columns, rows]
