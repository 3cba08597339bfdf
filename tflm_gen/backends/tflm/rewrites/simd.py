"""Rewrites that steer int8 layers round the faults of ESP-NN's S3 and P4 kernels."""

import numpy as np

from tflm_gen.backends.memory import align
from tflm_gen.backends.tflm import esp_nn
from tflm_gen.backends.tflm.esp_nn import VECTOR, EspNnWindow, overhang
from tflm_gen.backends.tflm.rewrites.general import in_parts
from tflm_gen.ir.builder import Builder
from tflm_gen.ir.graph import Operator
from tflm_gen.ir.rewriter import Replacement, Rewriter, rule

_P4_MOST_DEPTHWISE_CHANNELS = 256


@rule("CONV_2D", note="Padded ahead of a convolution, which the S3's kernel pads wrongly.")
def pad_s3_convolution(b: Rewriter, op: Operator) -> Replacement:
    """Pads explicitly where the S3's kernel would pad as much behind as in front."""
    w = EspNnWindow(op)
    is_uneven = w.is_padded_before and (w.rows.padding % 2 or w.columns.padding % 2)
    return _padded(b, op) if is_uneven and not esp_nn.s3_gathers_windows(w) else None


@rule(
    "DEPTHWISE_CONV_2D",
    note="Padded ahead of a depthwise layer, which the S3's kernel pads wrongly.",
)
def pad_s3_depthwise(b: Rewriter, op: Operator) -> Replacement:
    w = EspNnWindow(op)
    if w.filters != w.channels or w.channels % 8:
        return None
    if not w.is_3_by_3:
        # Strips get the wrong value in the rows above and below the input.
        return _padded(b, op) if w.rows.padding and esp_nn.s3_widens_in_strips(w) else None
    # In both cases the scratch is sized for another path than the one that runs.
    is_mixed = w.rows.before != w.columns.before
    is_large = w.has_overhang and w.overhung_pixels * w.channels > esp_nn.S3_WHOLE_INPUT
    is_wrong = is_mixed if w.is_padded_before else is_large
    return _padded(b, op) if is_wrong and w.channels % VECTOR == 0 else None


@rule("FULLY_CONNECTED", note="Padded a dense layer's rows to 16 bytes, or the S3 misreads them.")
def align_s3_rows(b: Rewriter, op: Operator) -> Replacement:
    source, weights = op.input(0), op.weights
    depth = weights.shape[-1]
    extra = align(depth, VECTOR) - depth
    if source.dtype != "int8" or source.size == depth or not extra or weights.data is None:
        return None
    shape = (*op.output.shape[:-1], depth)
    padding = [(0, 0)] * (len(shape) - 1) + [(0, extra)]
    padded = b.add("PAD", b.reshape(source, shape), padding)
    return b.clone(op, padded, weights.holding(np.pad(weights.data, padding[-2:])))


@rule("CONV_2D", note="Padded ahead of a convolution, whose last row the P4's kernel gets wrong.")
def pad_p4_convolution(b: Rewriter, op: Operator) -> Replacement:
    """Pads explicitly where the P4's kernel would assume a filter three rows high."""
    w = EspNnWindow(op)
    is_wrong = esp_nn.p4_reads_in_place(w) and w.rows.padding and w.rows.taps != 3
    return _padded(b, op) if is_wrong else None


@rule("CONV_2D", note="Lengthened a short filter with zeros, or the P4 would overrun its scratch.")
def lengthen_p4_filter(b: Rewriter, op: Operator) -> Replacement:
    w = EspNnWindow(op)
    is_short = w.is_padded_before and w.filter_bytes < VECTOR
    if not (is_short and _runs_on_esp_nn(op) and op.has_constant_parameters):
        return None
    # A zero at either end of a padded axis adds as much padding, and moves no other weight.
    zeros = [(0, 0)] * 4
    zeros[2 if w.columns.before else 1] = (1, 1)
    return b.clone(op, weights=op.weights.holding(np.pad(op.constant("weights"), zeros)))


@rule(
    "DEPTHWISE_CONV_2D", note="Split a depthwise layer, whose bias the P4 drops past 256 channels."
)
def split_p4_depthwise(b: Rewriter, op: Operator) -> Replacement:
    is_simd = _runs_on_esp_nn(op) and op.options["depth_multiplier"] == 1
    return in_parts(b, op, _P4_MOST_DEPTHWISE_CHANNELS, 3) if is_simd else None


def _runs_on_esp_nn(op: Operator) -> bool:
    w = EspNnWindow(op)
    return op.input().dtype == "int8" and w.rows.dilation == w.columns.dilation == 1


def _padded(b: Builder, op: Operator) -> Replacement:
    if not _runs_on_esp_nn(op):
        return None
    w = EspNnWindow(op)
    # Padding to the end of the last stride keeps the output's size, and spares the S3 a copy.
    sides = [(axis.before, overhang(axis) - axis.before) for axis in w]
    return b.clone(op, b.add("PAD", op.source, [(0, 0), *sides, (0, 0)]), padding="VALID")
