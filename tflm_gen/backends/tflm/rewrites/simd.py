"""Rewrites that steer int8 layers round the faults of ESP-NN's S3 and P4 kernels."""

from dataclasses import replace

import numpy as np

from tflm_gen.backends.memory import align
from tflm_gen.backends.tflm import esp_nn
from tflm_gen.backends.tflm.esp_nn import VECTOR
from tflm_gen.backends.tflm.rewrites.parts import has_constant_weights, holding, in_parts, pad
from tflm_gen.backends.tflm.window import Window
from tflm_gen.ir.graph import Operator
from tflm_gen.ir.rewriter import Replacement, Rewriter, like, reshape, rewired, rule

_P4_MOST_DEPTHWISE_CHANNELS = 256


@rule("Padded ahead of a convolution, which the S3's kernel pads wrongly.", "CONV_2D")
def pad_s3_convolution(_: Rewriter, op: Operator) -> Replacement:
    """Its copy of the input gets the same border behind as in front."""
    w = Window.of(op)
    is_uneven = w.is_padded_before and (w.y.padding % 2 or w.x.padding % 2)
    return _padded(op) if is_uneven and not esp_nn.s3_gathers_windows(w) else None


@rule("Padded ahead of a depthwise layer, which the S3's kernel pads wrongly.", "DEPTHWISE_CONV_2D")
def pad_s3_depthwise(_: Rewriter, op: Operator) -> Replacement:
    w = Window.of(op)
    if w.output_channels != w.channels or w.channels % 8:
        return None
    if not w.is_3_by_3:
        # Strips get the wrong value in the rows above and below the input.
        return _padded(op) if w.y.padding and esp_nn.s3_widens_in_strips(w) else None
    # In both cases the scratch is sized for another path than the one that runs.
    is_mixed = w.y.before != w.x.before
    is_large = w.has_overhang and w.overhung_pixels * w.channels > esp_nn.S3_WHOLE_INPUT
    is_wrong = is_mixed if w.is_padded_before else is_large
    return _padded(op) if is_wrong and w.channels % VECTOR == 0 else None


@rule("Padded a dense layer's rows to 16 bytes, or the S3 misreads them.", "FULLY_CONNECTED")
def align_s3_rows(_: Rewriter, op: Operator) -> Replacement:
    source, weights = op.input(0), op.input(1)
    depth = weights.shape[-1]
    extra = align(depth, VECTOR) - depth
    if source.dtype != "int8" or source.size == depth or not extra or weights.data is None:
        return None
    shape = (*op.output.shape[:-1], depth)
    reshapes = [] if source.shape == shape else [reshape(source, like(source, shape))]
    padding = [(0, 0)] * (len(shape) - 1) + [(0, extra)]
    padded = pad(reshapes[0].output if reshapes else source, padding)
    widened = holding(weights, np.pad(weights.data, padding[-2:]))
    return [*reshapes, padded, replace(op, inputs=[padded.output, widened, *op.inputs[2:]])]


@rule("Padded ahead of a convolution, whose last row the P4's kernel gets wrong.", "CONV_2D")
def pad_p4_convolution(_: Rewriter, op: Operator) -> Replacement:
    """It is written for a filter that is three high."""
    w = Window.of(op)
    is_wrong = esp_nn.p4_reads_in_place(w) and w.y.padding and w.y.taps != 3
    return _padded(op) if is_wrong else None


@rule("Lengthened a short filter with zeros, or the P4 would overrun its scratch.", "CONV_2D")
def lengthen_p4_filter(_: Rewriter, op: Operator) -> Replacement:
    w = Window.of(op)
    is_short = w.is_padded_before and w.filter_bytes < VECTOR
    if not (is_short and _runs_on_esp_nn(op) and has_constant_weights(op)):
        return None
    # A zero at either end of a padded axis adds as much padding, and moves no other weight.
    zeros = [(0, 0)] * 4
    zeros[2 if w.x.before else 1] = (1, 1)
    longer = holding(op.input(1), np.pad(op.constant(1), zeros))
    return [replace(op, inputs=[op.input(), longer, op.input(2)])]


@rule("Split a depthwise layer, whose bias the P4 drops past 256 channels.", "DEPTHWISE_CONV_2D")
def split_p4_depthwise(_: Rewriter, op: Operator) -> Replacement:
    is_simd = _runs_on_esp_nn(op) and op.options["depth_multiplier"] == 1
    return in_parts(op, _P4_MOST_DEPTHWISE_CHANNELS, 3) if is_simd else None


def _runs_on_esp_nn(op: Operator) -> bool:
    w = Window.of(op)
    return op.input().dtype == "int8" and w.y.dilation == w.x.dilation == 1


def _padded(op: Operator) -> Replacement:
    if not _runs_on_esp_nn(op):
        return None
    w = Window.of(op)
    # Padding to the end of the last stride keeps the output's size, and spares the S3 a copy.
    sides = [(axis.before, axis.overhang - axis.before) for axis in (w.y, w.x)]
    padded = pad(op.input(), [(0, 0), *sides, (0, 0)])
    return [padded, rewired(op, padded.output, op.output, padding="VALID")]
