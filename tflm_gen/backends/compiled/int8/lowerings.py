"""Every int8 operator of the compiled engine."""

from tflm_gen.backends.compiled.int8 import (
    conversions,
    convolution,
    dense,
    depthwise,
    elementwise,
    functions,
    matmul,
    reductions,
    resizing,
)
from tflm_gen.backends.compiled.int8.activations import ACTIVATIONS
from tflm_gen.backends.compiled.lowering import Lowering
from tflm_gen.ir.definition import Trait, kinds_with

_INT8 = ("int8",)

LOWERINGS = (
    Lowering(
        ("CONV_2D",),
        _INT8,
        "A dense layer, when the kernel covers the whole input.",
        dense.lower_dense,
        dense.covers_its_input,
    ),
    Lowering(
        ("CONV_2D",),
        _INT8,
        "Any stride, dilation, padding and groups. A max pool after it is fused in.",
        convolution.lower_convolution,
    ),
    Lowering(("PAD",), _INT8, "Free just before a convolution.", convolution.lower_pad),
    Lowering(
        ("DEPTHWISE_CONV_2D",),
        _INT8,
        "Any stride, dilation, padding and depth multiplier.",
        depthwise.lower_depthwise,
    ),
    Lowering(
        ("FULLY_CONNECTED",),
        _INT8,
        "With one scale, or one for each output. Inputs that a ReLU made zero are skipped.",
        dense.lower_dense,
    ),
    Lowering(
        ("BATCH_MATMUL",),
        _INT8,
        "Either input may be transposed, or broadcast over the batches.",
        matmul.MULTIPLIER.lower,
    ),
    Lowering(
        ("MAX_POOL_2D", "AVERAGE_POOL_2D"),
        _INT8,
        "Any window, stride and padding.",
        reductions.lower_pool,
    ),
    Lowering(
        ("MEAN", "SUM", "REDUCE_MAX", "REDUCE_MIN"),
        _INT8,
        "Over any axes.",
        reductions.lower_reduction,
    ),
    Lowering(("RESIZE_BILINEAR",), _INT8, "To any size.", resizing.lower_bilinear),
    Lowering(("SOFTMAX",), _INT8, "From a table of exponentials.", reductions.lower_softmax),
    Lowering(tuple(elementwise.OPERATIONS), _INT8, "With broadcasting.", functions.lower_function),
    Lowering(
        tuple(kind for kind in ACTIVATIONS if kind != "QUANTIZE"),
        _INT8,
        "A table of 256 bytes, one for all neighbours that make a function of one value.",
        functions.lower_function,
    ),
    Lowering(
        kinds_with(Trait.COMPARISON),
        ("bool",),
        "Of int8, with the SELECT_V2 that it steers, within a function of one value such as SELU.",
        functions.lower_function,
    ),
    Lowering(
        ("QUANTIZE",),
        conversions.BYTES,
        "From float32; with no float arithmetic on a chip that has no FPU.",
        conversions.lower_quantize,
        lambda op: op.input().dtype == "float32",
    ),
    Lowering(
        ("QUANTIZE",), conversions.BYTES, "From int8 or uint8: a table.", functions.lower_function
    ),
    Lowering(
        ("CAST",),
        ("float32", "int32", *conversions.BYTES),
        "From int8, uint8 or bool: a table.",
        conversions.lower_cast,
        lambda op: op.input().dtype in (*conversions.BYTES, "bool"),
    ),
    Lowering(
        ("DEQUANTIZE",),
        ("float32",),
        "From int8 or uint8. Float functions between it and a QUANTIZE join one table.",
        functions.lower_function,
    ),
)
