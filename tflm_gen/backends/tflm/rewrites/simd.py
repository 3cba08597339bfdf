"""Rewrites that steer int8 layers round the faults of ESP-NN's S3 and P4 kernels."""

import numpy as np

from tflm_gen.backends.memory import align
from tflm_gen.backends.tflm import esp_nn
from tflm_gen.backends.tflm.esp_nn import VECTOR, EspNnWindow, overhang
from tflm_gen.backends.tflm.rewrites.general import in_parts
from tflm_gen.ir.builder import Builder
from tflm_gen.ir.definition import Trait
from tflm_gen.ir.graph import Operator, Tensor
from tflm_gen.ir.rewriter import Replacement, Rewriter, rule
from tflm_gen.ir.window import Window

_P4_MOST_DEPTHWISE_CHANNELS = 256
_S3_POOLED_CHANNELS = 4
"""esp-tflite-micro pools with vector code only if the channels are a multiple of this."""
_HALF_VECTOR = VECTOR // 2


@rule("CONV_2D", note="Padded ahead of a convolution, which the S3's kernel pads wrongly.")
def pad_s3_convolution(b: Rewriter, op: Operator) -> Replacement:
    w = EspNnWindow(op)
    if esp_nn.s3_gathers_windows(w):
        # The kernel takes a first window that starts inside the input to end inside it too.
        is_wrong = any(not axis.before and axis.extent < axis.taps for axis in w)
    else:
        # It pads as much behind as in front.
        is_wrong = w.is_padded_before and any(axis.padding % 2 for axis in w)
    return _padded(b, op) if is_wrong else None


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


@rule(
    "DEPTHWISE_CONV_2D",
    note="Split a depthwise layer by image, since the S3 misreads those that are not aligned.",
)
def split_s3_images(b: Rewriter, op: Operator) -> Replacement:
    w = EspNnWindow(op)
    is_unaligned = w.images > 1 and w.pixels * w.channels % VECTOR
    if not (is_unaligned and _runs_on_esp_nn(op) and esp_nn.s3_widens_with_vectors(w)):
        return None
    images = b.add_many(w.images, "SPLIT", 0, op.source, num_splits=w.images)
    return b.add("CONCATENATION", *(b.clone(op, image) for image in images), axis=0)


@rule("AVERAGE_POOL_2D", note="Laid an average pool's one column out as a row, for the S3.")
def turn_s3_average_pool(b: Rewriter, op: Operator) -> Replacement:
    """Keeps a pool along one axis on the vector code, which is right for a single row."""
    if not _is_pooled_wrongly(op) or op.source.shape[2] > 1:
        return None
    images, height, _, channels = op.source.shape
    turned = {"filter_width": op.options["filter_height"], "stride_w": op.options["stride_h"]}
    row = b.reshape(op.source, (images, 1, height, channels))
    return b.reshape(b.clone(op, row, filter_height=1, stride_h=1, **turned), op.output.shape)


@rule(
    Trait.POOL,
    note="Gave a pool a spare channel, which keeps it off vector code that the S3 gets wrong.",
)
def widen_s3_pool(b: Rewriter, op: Operator) -> Replacement:
    if not _is_pooled_wrongly(op):
        return None
    return _trimmed(b, b.clone(op, _extended(b, op.source, 1)), op.output.shape)


@rule("MUL", note="Padded a product to a multiple of 8 values, or the S3 misrounds the last ones.")
def align_s3_product(b: Rewriter, op: Operator) -> Replacement:
    size, factors = op.output.size, (op.input(0), op.input(1))
    extra = -size % _HALF_VECTOR
    if op.output.dtype != "int8" or not extra or any(x.size != size for x in factors):
        return None
    padded = {
        x: _extended(
            b, b.reshape(x, (size,)) if x.data is None else x.holding(x.data.ravel()), extra
        )
        for x in dict.fromkeys(factors)
    }
    product = b.clone(op, *(padded[x] for x in factors))
    return b.reshape(_trimmed(b, product, (size,)), op.output.shape)


@rule("FULLY_CONNECTED", note="Padded a dense layer's rows to 16 bytes, or the S3 misreads them.")
def align_s3_rows(b: Rewriter, op: Operator) -> Replacement:
    source, weights = op.input(0), op.weights
    depth = weights.shape[-1]
    extra = align(depth, VECTOR) - depth
    if source.dtype != "int8" or source.size == depth or not extra or weights.data is None:
        return None
    shape = (*op.output.shape[:-1], depth)
    return b.clone(op, *(_extended(b, x, extra) for x in (b.reshape(source, shape), weights)))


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


def _is_pooled_wrongly(op: Operator) -> bool:
    w = Window.of(op)
    if op.output.dtype != "int8" or w.channels % _S3_POOLED_CHANNELS:
        return False
    if op.kind == "AVERAGE_POOL_2D":
        # The kernel steps from one output row to the next by the output's height, not its width.
        return w.rows.positions not in (1, w.columns.positions)
    # The kernel for four channels at a time drops the activation's lower limit.
    return bool(w.channels % _HALF_VECTOR) and op.activation != "NONE"


def _extended(b: Builder, x: Tensor, extra: int) -> Tensor:
    """Appends `extra` zeros to the last axis of `x`."""
    padding = [(0, 0)] * (len(x.shape) - 1) + [(0, extra)]
    return b.add("PAD", x, padding) if x.data is None else x.holding(np.pad(x.data, padding))


def _trimmed(b: Builder, x: Tensor, shape: tuple[int, ...]) -> Tensor:
    return b.add("SLICE", x, [0] * len(shape), shape)


def _padded(b: Builder, op: Operator) -> Replacement:
    """Moves a convolution's padding into a PAD before it, if it runs on ESP-NN."""
    if not _runs_on_esp_nn(op):
        return None
    w = EspNnWindow(op)
    # Padding to the end of the last stride keeps the output's size, and spares the S3 a copy.
    sides = [(axis.before, overhang(axis) - axis.before) for axis in w]
    return b.clone(op, b.add("PAD", op.source, [(0, 0), *sides, (0, 0)]), padding="VALID")
