"""What ESP-NN's int8 kernels ask of the arena and the stack.

It follows the path that each kernel takes for a shape, and holds for the pinned version only.
"""

import math

from tflm_gen.backends.memory import align
from tflm_gen.backends.target import Target
from tflm_gen.ir.graph import Operator
from tflm_gen.ir.window import Axis, Window

SIMD_KERNELS = (
    *("CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED", "AVERAGE_POOL_2D", "MAX_POOL_2D"),
    *("ADD", "MUL", "SOFTMAX"),
)
"""The int8 operators for which ESP-NN has vector code."""
VECTOR = 16
"""Bytes in a SIMD register."""
S3_WHOLE_INPUT = 40 * 1024
_S3_WHOLE_WIDENED_INPUT = 48 * 1024
_P4_WHOLE_INPUT = 32 * 1024
"""Bytes beyond which a kernel works in strips."""


def overhang(axis: Axis) -> int:
    """The pixels of padding that the S3's kernels append to an axis with none in front."""
    return max(0, axis.positions * axis.stride + axis.taps - 1 - axis.extent)


class EspNnWindow(Window):
    """The window geometry by which ESP-NN picks a kernel. It knows only the padding in front."""

    def __init__(self, op: Operator) -> None:
        super().__init__(**vars(Window.of(op)))
        self.output_pixels = math.prod(axis.positions for axis in self)
        self.padded_pixels = math.prod(axis.extent + 2 * axis.before for axis in self)
        self.overhung_pixels = math.prod(axis.extent + overhang(axis) for axis in self)
        self.is_padded_before = any(axis.before for axis in self)
        self.has_overhang = any(map(overhang, self))
        self.is_pointwise = all(axis.taps == axis.stride == 1 for axis in self)
        self.is_3_by_3 = all(axis.taps == 3 for axis in self)
        self.row_bytes = self.columns.taps * self.channels
        self.filter_bytes = self.taps * self.channels


def scratch_bytes(op: Operator, target: Target) -> int:
    """The scratch that a layer requests, as a dilated one does too, though it never uses it."""
    match target.simd, op.kind, op.input().dtype:
        case "s3", "CONV_2D", "int8":
            return _s3_convolution(EspNnWindow(op)) + 64
        case "s3", "DEPTHWISE_CONV_2D", "int8":
            return _s3_depthwise(EspNnWindow(op))
        case "p4", "CONV_2D", "int8":
            return _p4_convolution(EspNnWindow(op)) + 32
    return 0


def stack_bytes(op: Operator, target: Target) -> int:
    """The stack that the S3's kernels take for their variable-length arrays."""
    if target.simd != "s3" or not op.outputs or op.output.dtype != "int8":
        return 0
    if op.kind == "FULLY_CONNECTED":
        return 4 * op.output.shape[-1]
    if op.kind == "DEPTHWISE_CONV_2D" and op.output.shape[3] % VECTOR == 8:
        return 3 * 4 * align(op.output.shape[3], VECTOR)
    return 0


def s3_widens_in_strips(w: EspNnWindow) -> bool:
    return _widened_bytes(w) > _S3_WHOLE_WIDENED_INPUT


def s3_widens_with_vectors(w: EspNnWindow) -> bool:
    """Whether a depthwise layer's input goes to 16 bits by vector loads, which need alignment."""
    if (multiplier := w.filters // w.channels) > 1:
        return multiplier % 4 == 0
    return w.channels == 8 if w.is_3_by_3 else w.channels % 8 == 0


def misreads_softmax(op: Operator, target: Target) -> bool:
    """Whether the S3 would look for a row's maximum with vector loads that are not aligned."""
    if (target.simd, op.kind) != ("s3", "SOFTMAX") or op.output.dtype != "int8":
        return False
    row = op.output.shape[-1]
    return op.output.size > row >= 2 * VECTOR and row % VECTOR > 0


def p4_reads_in_place(w: EspNnWindow) -> bool:
    return not w.is_padded_before and w.row_bytes >= VECTOR


def s3_gathers_windows(w: EspNnWindow) -> bool:
    return w.row_bytes < VECTOR <= w.filter_bytes


def _pointwise(w: EspNnWindow) -> int:
    channels = align(w.channels, 8)
    copied_input = w.pixels * channels if w.channels % 8 else 0
    transposed = 16 * channels if w.pixels >= 8 else 0
    return copied_input + transposed + channels * w.filters


def _aligned_filters(w: EspNnWindow) -> int:
    return w.taps * align(w.channels, VECTOR) * w.filters


def _s3_convolution(w: EspNnWindow) -> int:
    if w.is_pointwise:
        return _pointwise(w)
    sums = 4 * w.filters
    if s3_gathers_windows(w):
        return sums + (w.filters + 1) * align(w.filter_bytes, VECTOR) + 2 * VECTOR
    aligned_rows = align(w.row_bytes, VECTOR) * w.rows.taps * w.filters
    pixels = w.is_padded_before * w.padded_pixels + w.has_overhang * w.overhung_pixels
    return sums + _aligned_filters(w) + aligned_rows + pixels * w.channels


def _p4_convolution(w: EspNnWindow) -> int:
    sums = 4 * w.filters
    if w.is_pointwise:
        return sums + VECTOR * (w.filters + 2) if w.channels < VECTOR else _pointwise(w)
    if p4_reads_in_place(w):
        return sums + _aligned_filters(w)
    if w.filter_bytes >= VECTOR:
        return sums + w.filter_bytes
    # What is left has fewer channels than a vector holds, and is widened to one.
    fixed = sums + _aligned_filters(w)
    if not w.is_padded_before:
        return fixed + w.pixels * VECTOR
    if sums + w.padded_pixels * w.channels <= _P4_WHOLE_INPUT:
        return fixed + w.padded_pixels * w.channels
    row = (w.columns.extent + 2 * w.columns.before) * VECTOR
    spare_rows = max(0, (_P4_WHOLE_INPUT - fixed) // row - w.rows.taps)
    steps = min(spare_rows // w.rows.stride, w.rows.positions - 1)
    return fixed + (steps * w.rows.stride + w.rows.taps + 2 * w.rows.before) * row


def _widened_bytes(w: EspNnWindow) -> int:
    """The size of the filter and the input once both are widened to 16 bits."""
    return 2 * (w.taps * w.filters + w.pixels * w.channels)


def _s3_depthwise(w: EspNnWindow) -> int:
    multiplier = w.filters // w.channels
    if multiplier > 1 or w.channels <= 3:
        return 32 + (0 if multiplier % 4 else _widened_bytes(w))
    if w.channels % 8:
        channels = align(w.channels, 8)
        copies = 2 * (w.taps + w.pixels) * channels + align(w.output_pixels * channels, VECTOR)
        return copies + 3 * 4 * channels + 16
    if w.is_3_by_3 and w.channels > 8:
        return _s3_depthwise_3_by_3(w)
    if w.is_3_by_3 or not s3_widens_in_strips(w):
        return _widened_bytes(w) + 32
    return 2 * (w.taps + w.columns.extent * w.rows.taps) * w.channels + 32


def _s3_depthwise_3_by_3(w: EspNnWindow) -> int:
    if w.channels % VECTOR:
        height, width = (axis.extent + 2 * axis.before + overhang(axis) for axis in w)
        return (w.taps + height * width + w.output_pixels) * align(w.channels, VECTOR) + 64
    height, width = (
        axis.extent + (2 * axis.before if w.is_padded_before else overhang(axis)) for axis in w
    )
    if height * width == w.pixels:
        height = 0
    elif height * width * w.channels > S3_WHOLE_INPUT:
        height = w.rows.taps
    return (w.taps + height * width) * w.channels + 16
